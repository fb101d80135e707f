"""The options of the linear model, and what its estimators for all families share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.partitions import Partition
from regstudio.data.term_expansion import check_interaction_cells
from regstudio.data.terms import build_basis, parse_effects
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.models.linear_objective import LinearLoss
from regstudio.models.linear_plan import (
    estimate_convergence_steps,
)
from regstudio.models.polynomial import MeansOptions, PolynomialEstimator, TermOptions
from regstudio.options import declare_option
from regstudio.training.descent import iterate_descent
from regstudio.training.estimator import FitIterator
from regstudio.training.linearization import InferenceOptions
from regstudio.training.loss_surface import LossSurface
from regstudio.training.recording import OptimizerState
from regstudio.training.settings import DescentOptions, declare_descent_option, parse_initial_values

_LOSS_SURFACE_ROW_COUNT = 500
_MAX_INFERENCE_DISTANCE = 1e-6
"""The largest relative distance from the exact solution at which its inference applies."""


@dataclass(frozen=True)
class LinearOptions(MeansOptions, InferenceOptions, DescentOptions, TermOptions):
    solver: str = declare_option(
        "exact",
        gettext("Fit by"),
        gettext(
            "Solve for the answer directly (a likelihood by Newton's method), or walk down to it "
            "step by step."
        ),
        choices={"descent": gettext("Gradient descent"), "exact": gettext("Exact solution")},
        group="model",
    )
    tolerance: float = declare_descent_option(
        1e-9,
        gettext("Tolerance"),
        gettext("Converged means this close to the exact solution, as a share of its size."),
        exclusive_minimum=0,
        maximum=0.5,
        is_applicable=lambda options: options.is_iterative and options.loss == "mse",
    )
    start: str = declare_descent_option(
        "",
        gettext("Start"),
        gettext(
            "Starting values in your own units, such as w=1, b=-2. Any that you leave out are 0."
        ),
        placeholder=gettext("a flat line"),
    )
    newton_start: str = declare_option(
        "",
        gettext("Newton's start"),
        gettext("Starting values for Newton's method, written as for --start."),
        placeholder=gettext("a flat line"),
        group="hidden",
        is_applicable=lambda options: not options.is_iterative,
    )
    firth: bool = declare_option(
        False,
        gettext("Firth's correction"),
        gettext(
            "Penalize a binomial or Poisson likelihood so that estimates are less biased, and "
            "finite even if a feature separates the outcomes."
        ),
        group="hidden",
        is_applicable=lambda options: not options.is_iterative,
    )

    @property
    def is_iterative(self) -> bool:
        return self.solver == "descent"


class UnpenalizedEstimator(PolynomialEstimator[LinearOptions]):
    """The linear model. A subclass solves it for some families, and measures descent by that."""

    name = "linear"
    label = gettext("Linear")
    options_type = LinearOptions
    supports_weights = True

    @property
    def is_standardized(self) -> bool:
        return self.options.standardize or not self.options.is_iterative

    @property
    def uses_firth(self) -> bool:
        return self.options.firth and not self.options.is_iterative

    @property
    @abstractmethod
    def is_independent(self) -> Bools:
        """False for redundant terms, whose parameters are fixed at 0."""

    @property
    @abstractmethod
    def optimal_parameters(self) -> Floats:
        """The solution, in the standardized basis."""

    @property
    @abstractmethod
    def training_loss(self) -> LinearLoss: ...

    @property
    @abstractmethod
    def solver_label(self) -> str:
        """The label of `iterate_solution`."""

    @abstractmethod
    def iterate_solution(self) -> FitIterator:
        """Implement `iterate_fit` for the exact solver."""

    @property
    def method_label(self) -> str:
        return self.format_method_label(self.plan.label.lower() if self.plan else self.solver_label)

    @property
    def expected_step_count(self) -> int:
        if self.plan is None or self.options.has_fixed_length or self.plan.schedule != "constant":
            return self.step_limit
        estimate = estimate_convergence_steps(self.plan, self.training_loss, self.options.tolerance)
        return int(min(estimate, self.step_limit))

    @property
    def records_batch_loss(self) -> bool:
        return not (self.plan is None or self.plan.is_full_batch or self.training_loss.is_quadratic)

    @property
    def notes(self) -> tuple[str, ...]:
        terms = zip(self.coefficient_names, self.is_independent, strict=True)
        redundant_names = [name for name, is_independent in terms if not is_independent]
        if not redundant_names:
            return super().notes
        row_count, term_count = self.design.row_counts[Partition.TRAIN], len(self.coefficient_names)
        if row_count < term_count:
            note = ngettext(
                "Left out as redundant ({count:,} training row cannot determine "
                "{term_count:,} terms): {names}.",
                "Left out as redundant ({count:,} training rows cannot determine "
                "{term_count:,} terms): {names}.",
                row_count,
                term_count=term_count,
                names=quote_names(redundant_names),
            )
        else:
            note = gettext(
                "Left out as redundant (constant, or a combination of earlier terms): {names}.",
                names=quote_names(redundant_names),
            )
        return (*super().notes, note)

    def check_redundant_terms(self, is_independent: Bools) -> None:
        """Raise `InputError` if an empty cell of a stated interaction makes a term redundant."""
        if self.options.terms and not is_independent.all():
            check_interaction_cells(self.design, parse_effects(self.design, self.options.terms))

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        if self.plan is None:
            yield from self.iterate_solution()
        else:
            objective, start = self.training_loss.build_objective(), self.compute_start()
            yield from iterate_descent(objective, self.plan, start, state)

    def compute_flat_parameters(self) -> Floats:
        """Return the default start of descent."""
        return np.zeros(len(self.coefficient_names))

    def compute_start(self) -> Floats:
        """Return the parameters at step 0 of descent, or of Newton's method."""
        text = self.options.start if self.options.is_iterative else self.options.newton_start
        symbols, names = self.coefficient_symbols, self.coefficient_names
        initial_values = parse_initial_values(text, [*dict.fromkeys(symbols + names)])
        if not initial_values:
            return self.compute_flat_parameters()
        coefficients = [
            initial_values.get(symbol, initial_values.get(name, 0.0))
            for symbol, name in zip(symbols, names, strict=True)
        ]
        return self.basis.to_parameters(np.array(coefficients)) * self.is_independent

    def compute_relative_distance(self, parameters: Floats) -> Floats:
        """Return the standardized distance from the solution, divided by its norm."""
        if self.is_standardized:
            offsets = parameters - self.optimal_parameters
        else:
            basis = build_basis(self.design, self.term_spec, True)
            offsets = np.matvec(basis.scaling_matrix, parameters - self.optimal_coefficients)
        solution_norm = max(float(np.linalg.norm(self.optimal_parameters)), 1e-3)
        distances: Floats = np.sqrt(np.vecdot(offsets, offsets)) / solution_norm
        return distances

    @cached_property
    def optimal_coefficients(self) -> Floats:
        return build_basis(self.design, self.term_spec, True).to_coefficients(
            self.optimal_parameters
        )

    def is_at_optimum(self, parameters: Floats) -> bool:
        """Return whether the solution's inference applies to `parameters`."""
        with np.errstate(all="ignore"):
            return bool(self.compute_relative_distance(parameters) <= _MAX_INFERENCE_DISTANCE)

    @cached_property
    def loss_surface(self) -> LossSurface:
        """The loss on a sample of the training rows."""
        loss = self.training_loss
        sample = loss.training_rows[:: -(-len(loss.training_rows.y) // _LOSS_SURFACE_ROW_COUNT)]
        return LossSurface(
            lambda points: loss.compute_mean_loss(self.basis.to_parameters(points), sample)
        )
