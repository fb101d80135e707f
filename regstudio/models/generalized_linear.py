"""The linear model under a family other than least squares, by Newton's method or by descent."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.counts import NegativeBinomialFamily
from regstudio.families.loss import Loss
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.models.likelihood_plan import LikelihoodLoss, plan_likelihood_descent
from regstudio.models.likelihood_surface import build_likelihood_surface
from regstudio.models.maximum_likelihood import (
    LikelihoodSolution,
    compute_flat_start,
    maximize_likelihood,
    solve_likelihood,
)
from regstudio.models.negative_binomial import MAX_THETA
from regstudio.models.unpenalized import LinearOptions, UnpenalizedEstimator
from regstudio.slider_scale import SliderScale
from regstudio.training.estimator import FitIterator, Progress, Termination
from regstudio.training.linearization import Linearization
from regstudio.training.loss_surface import LossSurface
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import Plan
from regstudio.training.recording import Recording, Track


@memoize
def _get_surface(design: Design, solution: LikelihoodSolution) -> LossSurface:
    """Return the surface that all estimators with this `solution` share."""
    return build_likelihood_surface(solution)


class GeneralizedLinearEstimator(UnpenalizedEstimator):
    def __init__(self, design: Design, options: LinearOptions) -> None:
        super().__init__(design, options)
        design.family.select_loss(options.loss if options.is_iterative else "mse")
        if self.uses_firth and not design.family.allows_firth:
            message = gettext(
                "Firth's correction applies to the binomial family with the logit link, and to "
                "the Poisson family with the log link."
            )
            raise InputError(message, "firth")

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        return not family.allows_target_scaling

    @cached_property
    def solution(self) -> LikelihoodSolution:
        solution = solve_likelihood(self.design, self.term_spec, self.uses_firth)
        self.check_redundant_terms(solution.is_independent)
        return solution

    @property
    def is_independent(self) -> Bools:
        return self.solution.is_independent

    @property
    def loss(self) -> Loss:
        return self.design.family.likelihood_loss

    @property
    def solver_label(self) -> str:
        return gettext("Newton, Firth") if self.uses_firth else gettext("Newton")

    @cached_property
    def training_loss(self) -> LikelihoodLoss:
        return LikelihoodLoss(
            self.design,
            self.term_spec,
            self.is_standardized,
            self.loss,
            None,
            self.is_independent,
            self.solution,
            self.compute_start(),
        )

    @cached_property
    def plan(self) -> Plan | None:
        if not self.options.is_iterative:
            return None
        return plan_likelihood_descent(self.options, self.training_loss)

    def adapt_slider_scale(self, name: str, scale: SliderScale) -> SliderScale:
        """Express the learning rate's range in units of the stability limit near the solution."""
        if name != "learning_rate" or self.plan is None:
            return scale
        compute_limit = OPTIMIZERS[self.options.optimizer or "plain"].compute_stability_limit
        if compute_limit is None:
            return scale
        max_curvature = float(self.training_loss.curvatures[0])
        return scale.scale_range(compute_limit(self.plan.momentum) / max_curvature)

    @cached_property
    def loss_surface(self) -> LossSurface:
        return _get_surface(self.design, self.solution)

    @cached_property
    def newton_steps(self) -> tuple[Floats, Floats]:
        """The coordinates and the mean loss at each step of Newton's method."""
        solution, likelihood = self.solution, self.solution.likelihood
        if not self.options.newton_start.strip():
            return solution.trajectory, solution.losses
        start = self.compute_start()
        if likelihood.axes is not None:
            start = np.linalg.lstsq(likelihood.axes, start)[0]
        if not likelihood.evaluate_at(start).is_finite:
            raise InputError(gettext("The loss is not finite at the starting values."), "start")
        path = maximize_likelihood(likelihood, start)
        trajectory = np.array([iterate.coordinates for iterate in path.iterates])
        if path.has_converged and solution.path.has_converged:
            # Results then do not depend on the start, unless it leads to another local minimum.
            offset = np.linalg.norm(trajectory[-1] - solution.coordinates)
            if offset <= 1e-5 * (np.linalg.norm(solution.coordinates) + 1e-3):
                trajectory[-1] = solution.coordinates
        losses = np.array([iterate.loss for iterate in path.iterates])
        return trajectory, losses / likelihood.total_weight

    @property
    def step_limit(self) -> int:
        return self.plan.step_limit if self.plan else len(self.newton_steps[1]) - 1

    @property
    def notes(self) -> tuple[str, ...]:
        solution, notes = self.solution, list(super().notes)
        if isinstance(self.design.family, NegativeBinomialFamily) and (
            solution.likelihood.theta == MAX_THETA
        ):
            notes.append(
                gettext("The counts are not overdispersed, so this fit equals the Poisson fit.")
            )
        if self.plan is None and len(solution.sample_losses) and not self.options.newton_start:
            notes.append(
                ngettext(
                    "Newton's first step used a sample of the rows, and shows its loss.",
                    "Newton's first {count:,} steps used a sample of the rows, and show its loss.",
                    len(solution.sample_losses),
                )
            )
        return tuple(notes)

    def iterate_solution(self) -> FitIterator:
        likelihood, (trajectory, losses) = self.solution.likelihood, self.newton_steps
        validation = likelihood.with_partition(Partition.VALIDATION)
        start, end = 0, 1
        while True:
            steps, coordinates = np.arange(start, end), trajectory[start:end]
            # One step at a time, so that rounding does not depend on the size of the chunk.
            snapshots = Track(steps, np.array([likelihood.to_parameters(v) for v in coordinates]))
            recording = Recording(Track(steps, losses[start:end]), snapshots)
            if self.design.row_counts[Partition.VALIDATION]:
                validation_losses = np.array(list(map(validation.compute_mean_losses, coordinates)))
                recording = replace(recording, validation=Track(steps, validation_losses))
            step_count = yield Progress(recording)
            start, end = end, min(end + step_count, len(losses))

    @property
    def is_separated(self) -> bool:
        return self.solution.path.separation is not None

    def compute_flat_parameters(self) -> Floats:
        likelihood = self.solution.likelihood
        parameters = likelihood.to_parameters(compute_flat_start(likelihood))
        return parameters if self.is_standardized else likelihood.basis.to_coefficients(parameters)

    def compute_coefficients(self, parameters: Floats) -> Floats:
        return self.solution.eliminate_redundant_terms(self.basis.to_coefficients(parameters))

    @cached_property
    def optimal_parameters(self) -> Floats:
        solution = self.solution
        step = solution.path.iterates[-1].step * solution.path.has_converged
        return solution.likelihood.to_parameters(solution.coordinates + step)

    def check_convergence(self, parameters: Floats) -> Bools:
        if self.plan is None:
            is_within_tolerance = (parameters == self.solution.parameters).all(axis=-1)
        else:
            is_within_tolerance = (
                self.compute_relative_distance(parameters) <= self.options.tolerance
            )
        return np.asarray(is_within_tolerance & self.solution.path.has_converged)

    def compute_linearization(self, parameters: Floats) -> Linearization | None:
        has_answer = self.solution.path.has_converged and self.is_at_optimum(parameters)
        return self.solution.linearization if has_answer else None

    def explain_outcome(self, termination: Termination) -> str:
        path, family = self.solution.path, self.design.family
        if termination.outcome in ("diverged", "stopped", "failed"):
            return ""
        if path.separation is not None:
            advice = gettext("Firth's correction (--firth) gives finite estimates.")
            return " ".join([path.separation.description, *[advice] * family.allows_firth])
        if not path.has_converged:
            return gettext(
                "It has not converged. The likelihood may have no maximum inside the range of "
                "the {link} link: use fewer terms, or another link.",
                link=family.link.name,
            )
        if termination.outcome != "step_limit" or self.is_at_optimum(termination.parameters):
            return ""
        return gettext(
            "Its standardized coefficients are {percentage}% from the maximum-likelihood answer.",
            percentage=format_number(
                100 * float(self.compute_relative_distance(termination.parameters)), 2
            ),
        )
