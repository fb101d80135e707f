"""The linear model: a line, a plane or a polynomial, solved exactly or by descent."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.errors import InputError
from regstudio.families.loss import Loss
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.least_squares import LeastSquaresSolution, solve_least_squares
from regstudio.models.linear_objective import LinearLoss
from regstudio.models.linear_plan import (
    compute_max_stable_rate,
    plan_descent,
)
from regstudio.models.unpenalized import LinearOptions, UnpenalizedEstimator
from regstudio.slider_scale import SliderScale
from regstudio.training.estimator import FitIterator, Progress, Termination
from regstudio.training.linearization import Linearization
from regstudio.training.loss_surface import LossSurface
from regstudio.training.plan import Plan
from regstudio.training.recording import Recording, Track

_MAX_CONVERGED_DISTANCE = 1e-3
_MAX_CONVERGED_MSE_EXCESS = 1e-6
"""As a fraction of the minimum MSE."""
_MAX_CONVERGED_VARIANCE_EXCESS = 1e-9
"""As a fraction of the target's variance, for exact fits, whose minimum MSE is 0."""


class LinearEstimator(UnpenalizedEstimator):
    """Least squares, and descent on its robust alternatives."""

    def __init__(self, design: Design, options: LinearOptions) -> None:
        super().__init__(design, options)
        if self.uses_firth:
            message = gettext("Firth's correction applies to the binomial and Poisson families.")
            raise InputError(message, "firth")

    @property
    def is_independent(self) -> Bools:
        return self.exact_solution.is_independent

    @property
    def optimal_parameters(self) -> Floats:
        return self.exact_solution.parameters

    @cached_property
    def optimal_coefficients(self) -> Floats:
        return self.exact_solution.coefficients

    @property
    def solver_label(self) -> str:
        return gettext("exact")

    @cached_property
    def exact_solution(self) -> LeastSquaresSolution:
        solution = solve_least_squares(self.design, self.options.term_spec)
        self.check_redundant_terms(solution.is_independent)
        return solution

    @property
    def loss(self) -> Loss:
        family = self.design.family
        return family.select_loss(self.options.loss) if self.options.is_iterative else family.loss

    @cached_property
    def training_loss(self) -> LinearLoss:
        return LinearLoss(
            self.design,
            self.options.term_spec,
            self.is_standardized,
            self.loss,
            self.options.huber_delta,
            self.exact_solution.is_independent,
        )

    @cached_property
    def plan(self) -> Plan | None:
        return plan_descent(self.options, self.training_loss) if self.options.is_iterative else None

    def iterate_solution(self) -> FitIterator:
        objective = self.training_loss.build_objective()
        steps, snapshots = np.zeros(1, np.int64), self.exact_solution.parameters[None]
        loss, validation = Track(steps, objective.compute_losses(snapshots, [None])), Track()
        if objective.compute_validation_losses is not None:
            validation = Track(steps, objective.compute_validation_losses(snapshots))
        yield Progress(Recording(loss, Track(steps, snapshots), validation), "solved")

    def compute_coefficients(self, parameters: Floats) -> Floats:
        if self.options.is_iterative:
            return self.exact_solution.eliminate_redundant_terms(
                super().compute_coefficients(parameters)
            )
        return np.broadcast_to(self.exact_solution.coefficients, parameters.shape)

    def compute_linearization(self, parameters: Floats) -> Linearization | None:
        if self.loss.is_quadratic and self.is_at_optimum(parameters):
            return self.exact_solution.linearization
        return None

    def check_convergence(self, parameters: Floats) -> Bools:
        is_within_tolerance = self.compute_relative_distance(parameters) <= self.options.tolerance
        return is_within_tolerance & self.training_loss.is_quadratic

    @cached_property
    def max_stable_rate(self) -> float | None:
        """The learning rate above which full-batch descent diverges, or None if it is unknown."""
        return compute_max_stable_rate(self.plan, self.training_loss) if self.plan else None

    def adapt_slider_scale(self, name: str, scale: SliderScale) -> SliderScale:
        """Express the learning rate's range in units of the stability limit."""
        if name != "learning_rate" or self.plan is None:
            return scale
        # Setting a rate also turns off the automatic optimizer's momentum.
        plan = self.plan if self.options.optimizer else replace(self.plan, optimizer="plain")
        return scale.scale_range(compute_max_stable_rate(plan, self.training_loss) or 1)

    @property
    def is_unstable(self) -> bool:
        plan, max_rate = self.plan, self.max_stable_rate
        return bool(
            plan and max_rate and plan.learning_rate > max_rate and plan.schedule == "constant"
        )

    @cached_property
    def loss_surface(self) -> LossSurface:
        loss, solution = self.training_loss, self.exact_solution
        if loss.is_quadratic:
            scale = solution.basis.target_scaler.scale[0]

            def compute_squared_errors(points: Floats) -> Floats:
                offsets = np.matvec(solution.basis.scaling_matrix, points - solution.coefficients)
                losses: Floats = (
                    solution.factor.compute_losses(solution.parameters + offsets) * scale**2
                )
                return losses

            return LossSurface(
                compute_squared_errors, solution.coefficients, solution.original_inverse_factor
            )
        return super().loss_surface

    def explain_outcome(self, termination: Termination) -> str:
        plan, max_rate = self.plan, self.max_stable_rate
        if plan is None or termination.outcome not in ("diverged", "step_limit", "stopped_early"):
            return ""
        if max_rate is not None and (termination.outcome == "diverged" or self.is_unstable):
            return _explain_instability(plan, max_rate, self.is_standardized)
        if termination.outcome != "step_limit" or not self.training_loss.is_quadratic:
            return ""
        excess_mse = max(termination.loss - self.exact_solution.mse, 0)
        distance = float(self.compute_relative_distance(termination.parameters))
        max_excess_mse = max(
            _MAX_CONVERGED_MSE_EXCESS * self.exact_solution.mse,
            _MAX_CONVERGED_VARIANCE_EXCESS * self.exact_solution.basis.target_scaler.scale[0] ** 2,
        )
        if excess_mse <= max_excess_mse and distance <= _MAX_CONVERGED_DISTANCE:
            return self._explain_convergence(plan, excess_mse)
        return gettext(
            "It has not converged: its MSE is {excess_mse} above the lowest possible, and "
            "its standardized coefficients are {percentage}% from the exact answer.",
            excess_mse=format_number(excess_mse, 2),
            percentage=format_number(100 * distance, 2),
        )

    def _explain_convergence(self, plan: Plan, excess_mse: float) -> str:
        """Describe a run that ended at its step limit with a negligible `excess_mse`."""
        options = self.options
        if plan.is_full_batch and not (options.has_fixed_length or options.uses_early_stopping):
            template = gettext(
                "It has converged, though not to the tolerance of {tolerance}: "
                "its MSE is only {excess_mse} above the lowest possible."
            )
        elif excess_mse:
            template = gettext(
                "It has converged: its MSE is only {excess_mse} above the lowest possible."
            )
        else:
            template = gettext("It has converged: its MSE is the lowest possible.")
        return template.format(
            excess_mse=format_number(excess_mse, 2), tolerance=format_number(options.tolerance)
        )


def _explain_instability(plan: Plan, max_stable_rate: float, is_standardized: bool) -> str:
    cause = gettext(
        "At learning rate {rate} each step overshoots further than the last.",
        rate=format_number(plan.learning_rate),
    )
    if is_standardized and plan.is_full_batch:
        template = gettext("On these standardized columns the largest stable rate is {rate}.")
    elif is_standardized:
        template = gettext(
            "On these standardized columns the largest stable rate is {rate} with all rows, "
            "and less with batches this small."
        )
    elif plan.is_full_batch:
        template = gettext("On these unscaled columns the largest stable rate is {rate}.")
    else:
        template = gettext(
            "On these unscaled columns the largest stable rate is {rate} with all rows, "
            "and less with batches this small."
        )
    return f"{cause} {template.format(rate=format_number(max_stable_rate))}"
