"""The formula model: nonlinear regression by a trust-region solver or by gradient descent."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.response import prefer_least_squares
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.families.loss import Loss
from regstudio.formatting import format_number, quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.models.formula.bounds import parse_bounds
from regstudio.models.formula.convergence import ConvergenceStatus, assess_convergence
from regstudio.models.formula.descent import FormulaLoss
from regstudio.models.formula.initialization import find_initial_values
from regstudio.models.formula.objective import LeastSquaresObjective, LocalModel
from regstudio.models.formula.options import FormulaOptions, read_formula
from regstudio.models.formula.trust_region import (
    MAX_ITERATION_COUNT,
    iterate_trust_region,
    minimize_objective,
)
from regstudio.models.least_squares import compute_total_weight
from regstudio.models.linear_plan import plan_descent
from regstudio.models.rounding import compute_extent, count_digits
from regstudio.parallel import iterate_cooperatively
from regstudio.training.background import run_in_thread
from regstudio.training.estimator import Estimator, FitIterator, Predictor, Progress, Termination
from regstudio.training.linearization import Linearization
from regstudio.training.loss_surface import LossSurface
from regstudio.training.plan import Plan
from regstudio.training.recording import OptimizerState, Recording, Track
from regstudio.training.settings import parse_initial_values

MAX_AUTOMATIC_STEP_COUNT = 50_000
_SAMPLE_ROW_COUNT = 2_000
_LOSS_SURFACE_ROW_COUNT = 500
_SAMPLE_TRIAL_COUNT = 300
_MAX_INITIAL_PREDICTION = 1e150


class FormulaEstimator(Estimator[FormulaOptions]):
    """Snapshots are the formula's parameters, in the user's units."""

    name = "formula"
    label = gettext("Formula")
    options_type = FormulaOptions
    supports_weights = True

    def __init__(self, design: Design, options: FormulaOptions) -> None:
        super().__init__(design, options)
        expression = read_formula(design.source, options)
        columns = [variable.column for variable in design.variables for _ in variable.input_names]
        if missing_columns := [name for name in expression.columns if name not in columns]:
            message = gettext(
                "The formula needs {names} as a feature.", names=quote_names(missing_columns)
            )
            raise InputError(message, "formula")
        self.expression = expression.with_columns(columns)
        names = self.coefficient_names
        self.bounds = parse_bounds(options.bounds, names)
        user_values = parse_initial_values(options.start, names)
        self._user_initial_values = np.array([user_values.get(name, np.nan) for name in names])
        for name, value, lower, upper in zip(
            names, self._user_initial_values, *self.bounds, strict=True
        ):
            if value < lower or value > upper:
                message = gettext(
                    "The start of {name}, {value:.15g}, is outside its bounds.",
                    name=name,
                    value=value,
                )
                raise InputError(message, "start")
        if (row_count := design.row_counts[Partition.TRAIN]) < len(names):
            message = ngettext(
                "{count:,} training row cannot determine {parameter_count} parameters.",
                "{count:,} training rows cannot determine {parameter_count} parameters.",
                row_count,
                parameter_count=len(names),
            )
            raise InputError(message, "formula")

    @classmethod
    def prepare_dataset(cls, source: Dataset, options: FormulaOptions) -> Dataset:
        features = read_formula(source, options).columns
        return prefer_least_squares(
            replace(source, setup=source.setup.with_values(features=features))
        )

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        return self.expression.parameters

    @property
    def coefficient_symbols(self) -> tuple[str, ...]:
        return self.coefficient_names

    def compute_coefficients(self, parameters: Floats) -> Floats:
        return parameters

    @property
    def method_label(self) -> str:
        return self.plan.label.lower() if self.plan else gettext("trust region")

    @property
    def is_standardized(self) -> bool:
        return False

    @property
    def loss(self) -> Loss:
        family = self.design.family
        return family.select_loss(self.options.loss) if self.options.is_iterative else family.loss

    @cached_property
    def plan(self) -> Plan | None:
        if not self.options.is_iterative:
            return None
        plan = plan_descent(self.options, self.descent_loss)
        if self.options.has_fixed_length:
            return plan
        return replace(plan, step_limit=min(plan.step_limit, MAX_AUTOMATIC_STEP_COUNT))

    @property
    def step_limit(self) -> int:
        return self.plan.step_limit if self.plan else MAX_ITERATION_COUNT

    @property
    def expected_step_count(self) -> int:
        if self.plan is None:
            return 20
        return self.step_limit if self.options.has_fixed_length else min(self.step_limit, 2_000)

    @property
    def records_batch_loss(self) -> bool:
        return self.plan is not None and not self.plan.is_full_batch

    @property
    def notes(self) -> tuple[str, ...]:
        curve = self.expression.format_source(
            "plain", self.coefficient_names, self.design.input_names
        )
        note = gettext(
            "The curve is {curve}, with parameters {parameters} and data {columns}.",
            curve=curve,
            parameters=", ".join(self.coefficient_names),
            columns=quote_names([variable.column for variable in self.design.variables]),
        )
        return (note,)

    @property
    def summary(self) -> str:
        pairs = zip(self.coefficient_names, self.initial_values, strict=True)
        values = ", ".join(f"{name}={format_number(value)}" for name, value in pairs)
        return gettext("Starts at {values}.", values=values)

    @cached_property
    def initial_values(self) -> Floats:
        """The values in `options.start`, with the omitted ones estimated from the training rows."""
        if self.options.is_iterative and self.expression.is_linear.all():
            # `find_initial_values` would return the minimum, so descent would take no steps.
            start: Floats = np.clip(np.nan_to_num(self._user_initial_values), *self.bounds)
        else:
            start = find_initial_values(self._training_objective, self._user_initial_values)
        with np.errstate(all="ignore"):
            predictions = self.expression.compute_values(start, self._training_objective.X)
            is_invalid = ~(np.abs(predictions) < _MAX_INITIAL_PREDICTION)
        if is_invalid.any():
            raise self._create_undefined_error(is_invalid)
        return start

    def _create_undefined_error(self, is_invalid: Bools) -> InputError:
        """Return the error for the training rows `is_invalid`, which names the first of them."""
        row_index, invalid_count = int(is_invalid.argmax()), int(is_invalid.sum())
        pairs = zip(self.design.input_names, self.design.X[row_index], strict=True)
        fields = {
            "row": self.design.row_ids[row_index] + 1,
            "values": ", ".join(f"{name} = {format_number(x)}" for name, x in pairs),
        }
        if np.isnan(self._user_initial_values).any():
            message = ngettext(
                "The formula is undefined or overflows at row {row:,} ({values}; "
                "{count:,} such row in all), at all starting values tried. "
                "Change the formula or its start, or exclude those rows.",
                "The formula is undefined or overflows at row {row:,} ({values}; "
                "{count:,} such rows in all), at all starting values tried. "
                "Change the formula or its start, or exclude those rows.",
                invalid_count,
                **fields,
            )
            return InputError(message, "formula")
        message = ngettext(
            "The formula is undefined or overflows at row {row:,} ({values}; "
            "{count:,} such row in all), at these starting values. "
            "Change the formula or its start, or exclude those rows.",
            "The formula is undefined or overflows at row {row:,} ({values}; "
            "{count:,} such rows in all), at these starting values. "
            "Change the formula or its start, or exclude those rows.",
            invalid_count,
            **fields,
        )
        return InputError(message, "start")

    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        return partial(self.expression.compute_values, parameters)

    def format_equation(self, parameters: Floats, digits: int) -> str:
        probe_rows = compute_extent(self.design).probe_rows
        predictions, jacobian = self.expression.compute_derivatives(parameters, probe_rows)
        sensitivities = np.abs(jacobian).max(axis=1)
        digit_counts = count_digits(self.design, parameters, sensitivities, predictions, digits)
        values = [format_number(*pair) for pair in zip(parameters, digit_counts, strict=True)]
        curve = self.expression.format_source("plain", values, self.design.input_names)
        return f"{self.design.target.label} = {curve}"

    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        if self.plan is None:
            yield from self._fit_trust_region()
            return
        status = gettext("Finding the minimum that descent should reach…")
        yield from run_in_thread(status, lambda: self._descent_minimum)
        yield from self.descent_loss.iterate_fit(
            self._training_objective, self._validation_objective, self.plan, state
        )

    @cached_property
    def _descent_minimum(self) -> LocalModel | None:
        """The trust-region solver's result, against which descent on squared error is tested."""
        if self.plan is None or not self.loss.is_quadratic:
            return None
        return deque(iterate_cooperatively(self._iterate_trials()), maxlen=1)[0]

    def check_convergence(self, parameters: Floats) -> Bools:
        minimum = self._descent_minimum
        if minimum is None or not self._assess_convergence(minimum).has_converged:
            return np.zeros(len(parameters), bool)
        distances = np.linalg.norm(np.matvec(minimum.R, parameters - minimum.point), axis=-1)
        tolerance = self.options.tolerance * self._sample_objective.y.std()
        return np.asarray(distances <= tolerance + minimum.rounding_error)

    def explain_outcome(self, termination: Termination) -> str:
        if termination.outcome == "diverged":
            return gettext("The formula overflowed or became undefined: lower the learning rate.")
        if termination.outcome not in ("converged", "step_limit") or not self.loss.is_quadratic:
            return ""
        final_model = _compute_local_model(self, tuple(termination.parameters))
        if final_model is None:
            return ""
        if termination.outcome == "converged":
            return self._check_local_minimum(final_model)
        status = self._assess_convergence(final_model)
        if status.has_converged:
            return " ".join([gettext("It has reached a minimum."), status.note]).strip()
        suggestion, minimum = status.suggestion, self._descent_minimum or final_model
        if self.plan and self._assess_convergence(minimum).has_converged:
            suggestion = gettext("The trust-region solver gets there in fewer steps.")
        return " ".join([gettext("It did not converge."), status.note, suggestion])

    def compute_linearization(self, parameters: Floats) -> Linearization | None:
        if not self.loss.is_quadratic:
            return None
        model = _compute_local_model(self, tuple(parameters))
        if model is None or not self._assess_convergence(model).has_converged:
            return None
        total_weight = compute_total_weight(self.design)
        inverse_factor = model.gauss_newton_solution[1] / np.sqrt(total_weight)

        def project_rows(X: Floats) -> Floats:
            _, jacobian = self.expression.compute_derivatives(model.point, X)
            return np.asarray(jacobian.T @ inverse_factor)

        return Linearization(
            model.is_identifiable, inverse_factor, project_rows, model.loss * total_weight
        )

    @cached_property
    def loss_surface(self) -> LossSurface:
        objective = self._sample_objective.sample_rows(_LOSS_SURFACE_ROW_COUNT)
        minimum = self.descent_loss.endpoint_models[1]
        is_minimum_exact = (
            self._sample_objective is self._training_objective
            and self.loss.is_quadratic
            and self._assess_convergence(minimum).has_converged
        )
        compute_losses = (
            partial(self.descent_loss.compute_mean_loss, objective=objective)
            if self.plan
            else objective.compute_losses
        )
        return LossSurface(compute_losses, minimum.point if is_minimum_exact else None)

    @cached_property
    def _training_objective(self) -> LeastSquaresObjective:
        return LeastSquaresObjective.from_design(
            self.expression, self.bounds, self.design, Partition.TRAIN
        )

    @cached_property
    def _validation_objective(self) -> LeastSquaresObjective | None:
        if not self.design.row_counts[Partition.VALIDATION]:
            return None
        return LeastSquaresObjective.from_design(
            self.expression, self.bounds, self.design, Partition.VALIDATION
        )

    @cached_property
    def _sample_objective(self) -> LeastSquaresObjective:
        return self._training_objective.sample_rows(_SAMPLE_ROW_COUNT)

    @cached_property
    def descent_loss(self) -> FormulaLoss:
        sample, initial = self._sample_objective, self._initial_model
        minimum = minimize_objective(sample, initial, _SAMPLE_TRIAL_COUNT)
        return FormulaLoss(self.design, self.options, sample, (initial, minimum))

    @cached_property
    def _initial_model(self) -> LocalModel:
        return self._linearize_at_start(self._sample_objective)

    def _linearize_at_start(self, objective: LeastSquaresObjective) -> LocalModel:
        if (model := objective.compute_local_model(self.initial_values)) is None:
            message = gettext("The formula's derivatives overflow at its starting values.")
            raise InputError(message, "start")
        return model

    def _assess_convergence(self, final_model: LocalModel) -> ConvergenceStatus:
        return assess_convergence(self._training_objective, self._initial_model, final_model)

    def _iterate_trials(self) -> Iterator[LocalModel]:
        """Yield the initial iterate, then the iterate after each trust-region trial."""
        objective = self._training_objective
        initial = self._linearize_at_start(objective)
        yield initial
        yield from islice(iterate_trust_region(objective, initial), 4 * MAX_ITERATION_COUNT)

    def _fit_trust_region(self) -> FitIterator:
        step, previous = -1, None
        for current in self._iterate_trials():
            if current is previous:
                yield Progress()
                continue
            step, previous = step + 1, current
            steps, points, validation = np.array([step]), current.point[None], Track()
            if self._validation_objective is not None:
                validation = Track(steps, self._validation_objective.compute_losses(points))
            loss = Track(steps, np.array([current.loss]))
            yield Progress(Recording(loss, Track(steps, points), validation))
        status = self._assess_convergence(current)
        if status.has_converged:
            yield Progress(outcome="converged")
        message = ngettext(
            "Did not converge in {count:,} step.", "Did not converge in {count:,} steps.", step
        )
        yield Progress(outcome="step_limit", status=f"{message} {status.note} {status.suggestion}")

    def _check_local_minimum(self, final_model: LocalModel) -> str:
        """Return a warning if automatic initial values reach a lower loss than `options.start`.

        Otherwise return the convergence note. Only a fit with R² below 0.95 is checked.
        """
        status, sample = self._assess_convergence(final_model), self._sample_objective
        has_user_start = not np.isnan(self._user_initial_values).all()
        if has_user_start and final_model.loss > 0.05 * sample.y.var():
            unset_values = np.full(len(self.coefficient_names), np.nan)
            automatic_values = find_initial_values(self._training_objective, unset_values)
            initial = sample.compute_local_model(automatic_values)
            max_loss = 0.8 * sample.compute_losses(final_model.point)
            if initial and minimize_objective(sample, initial, 100).loss < max_loss:
                return gettext(
                    "This is only a local minimum: automatic starting values reach a lower loss. "
                    "Clear the start to use them."
                )
        return status.note if status.has_converged else ""


@memoize
def _compute_local_model(
    estimator: FormulaEstimator, point: tuple[float, ...]
) -> LocalModel | None:
    return estimator._training_objective.compute_local_model(np.array(point))
