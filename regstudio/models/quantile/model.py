"""The linear model of a quantile, solved as a linear program or by descent on the pinball loss."""

from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.least_squares import LeastSquaresSolution, solve_least_squares
from regstudio.models.linear_objective import LinearLoss
from regstudio.models.linear_plan import plan_descent
from regstudio.models.linear_scores import compute_mean_losses
from regstudio.models.mean import compute_best_constant
from regstudio.models.quantile.solution import QuantileSolution, solve_quantile_regression
from regstudio.models.quantile.sparsity import SparsityEstimate, estimate_sparsity
from regstudio.models.quantile.surface import build_quantile_surface
from regstudio.models.unpenalized import LinearOptions, UnpenalizedEstimator
from regstudio.training.estimator import FitIterator, Progress, Termination
from regstudio.training.linearization import Linearization
from regstudio.training.loss_surface import LossSurface
from regstudio.training.plan import Plan
from regstudio.training.recording import Recording, Track

_MAX_INFERENCE_DISTANCE = 0.01
"""In standard errors. Descent never reaches the vertex itself."""
_MIN_RELATIVE_DENSITY = 0.03
"""Below it, the automatic learning rate would be so large that one row could undo the fit."""


class _PinballLoss(LinearLoss):
    """The loss is piecewise linear. Its expectation curves with the density at the quantile."""

    @cached_property
    def relative_density(self) -> float:
        """The logistic distribution's density at the quantile, over that at the median."""
        family = self.design.family
        assert isinstance(family, QuantileFamily)
        return max(4 * family.quantile * (1 - family.quantile), _MIN_RELATIVE_DENSITY)

    @cached_property
    def curvatures(self) -> Floats:
        return super().curvatures * self.relative_density / 2


class QuantileEstimator(UnpenalizedEstimator):
    def __init__(self, design: Design, options: LinearOptions) -> None:
        super().__init__(design, options)
        if options.is_iterative and options.loss != "mse":
            message = gettext("Quantile regression has its own loss. Remove --loss or --quantile.")
            raise InputError(message, "loss")
        if self.uses_firth:
            message = gettext("Firth's correction applies to the binomial and Poisson families.")
            raise InputError(message, "firth")

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        return isinstance(family, QuantileFamily)

    @cached_property
    def _least_squares(self) -> LeastSquaresSolution:
        """The factorization that finds redundant terms."""
        solution = solve_least_squares(self.design, self.term_spec)
        self.check_redundant_terms(solution.is_independent)
        return solution

    @cached_property
    def solution(self) -> QuantileSolution:
        return solve_quantile_regression(self.design, self.term_spec)

    @property
    def is_independent(self) -> Bools:
        return self._least_squares.is_independent

    @property
    def optimal_parameters(self) -> Floats:
        return self.solution.parameters

    @property
    def solver_label(self) -> str:
        return gettext("exact")

    @cached_property
    def training_loss(self) -> _PinballLoss:
        return _PinballLoss(
            self.design, self.term_spec, self.is_standardized, self.loss, None, self.is_independent
        )

    @cached_property
    def plan(self) -> Plan | None:
        if not self.options.is_iterative:
            return None
        return plan_descent(self.options, self.training_loss, self.training_loss.relative_density)

    @property
    def step_limit(self) -> int:
        return self.plan.step_limit if self.plan else len(self.solution.trajectory) - 1

    @property
    def notes(self) -> tuple[str, ...]:
        notes = super().notes
        if self.solution.is_unique:
            return notes
        note = gettext(
            "The solution may not be unique: as with the median of an even number of values, "
            "other coefficients can have the same pinball loss."
        )
        return (*notes, note)

    def iterate_solution(self) -> FitIterator:
        design, trajectory = self.design, self.solution.trajectory
        steps = np.arange(len(trajectory))
        loss, validation = (
            Track(steps, compute_mean_losses(design, self.basis, trajectory, partition))
            if design.row_counts[partition]
            else Track()
            for partition in (Partition.TRAIN, Partition.VALIDATION)
        )
        snapshots, start, end = Track(steps, trajectory), 0, 1
        while True:
            chunk = Recording(loss[start:end], snapshots[start:end], validation[start:end])
            step_count = yield Progress(chunk)
            start, end = end, end + step_count

    @cached_property
    def loss_surface(self) -> LossSurface:
        return build_quantile_surface(self.design, self._least_squares, self.solution.trajectory)

    def compute_flat_parameters(self) -> Floats:
        parameters = super().compute_flat_parameters()
        if self.basis.has_intercept:
            constant = np.array([compute_best_constant(self.design)])
            parameters[:1] = self.basis.target_scaler.transform(constant)
        return parameters

    def compute_coefficients(self, parameters: Floats) -> Floats:
        return self._least_squares.eliminate_redundant_terms(self.basis.to_coefficients(parameters))

    def check_convergence(self, parameters: Floats) -> Bools:
        if self.plan is None:
            is_within_tolerance = (parameters == self.optimal_parameters).all(axis=-1)
        else:
            is_within_tolerance = (
                self.compute_relative_distance(parameters) <= self.options.tolerance
            )
        return np.asarray(is_within_tolerance & self.solution.has_converged)

    @cached_property
    def sparsity(self) -> SparsityEstimate | str:
        """The density estimate for standard errors, or why there is none."""
        return estimate_sparsity(self.design, self.term_spec)

    def precompute_properties(self) -> None:
        super().precompute_properties()
        _ = self.sparsity

    def compute_linearization(self, parameters: Floats) -> Linearization | None:
        if self.explain_missing_linearization(parameters):
            return None
        assert isinstance(self.sparsity, SparsityEstimate)
        return self.sparsity.linearization

    def explain_missing_linearization(self, parameters: Floats) -> str:
        """Return why `compute_linearization` gives None; empty if it does not."""
        if isinstance(self.sparsity, str):
            return self.sparsity
        distance = self.sparsity.measure_distance(self._standardize_parameters(parameters))
        if self.solution.has_converged and distance <= _MAX_INFERENCE_DISTANCE:
            return ""
        return gettext(
            "No standard errors, tests or bands: they hold only at the minimum of the pinball "
            "loss, which the exact solution reaches (--solver exact)."
        )

    def _standardize_parameters(self, parameters: Floats) -> Floats:
        if self.is_standardized:
            return parameters
        return self._least_squares.basis.to_parameters(parameters)

    def explain_outcome(self, termination: Termination) -> str:
        if termination.outcome != "step_limit":
            return ""
        if not self.solution.has_converged:
            return gettext("The exact solver did not converge. Use fewer terms.")
        basis = self._least_squares.basis
        parameters = self._standardize_parameters(termination.parameters)
        fits = np.array([parameters, self.optimal_parameters])
        loss, min_loss = compute_mean_losses(self.design, basis, fits, Partition.TRAIN)
        return gettext(
            "Its pinball loss is {excess_loss} above the lowest possible, {min_loss}.",
            excess_loss=format_number(max(loss - min_loss, 0), 2),
            min_loss=format_number(min_loss),
        )
