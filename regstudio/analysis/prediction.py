"""Predictions for new rows, in the user's units, with warnings for each row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from regstudio.analysis.computed_inputs import (
    add_computed_inputs,
    iterate_source_warnings,
    match_labels,
)
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.prediction_intervals import Interval, compute_intervals
from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.factors import evaluate_on_inputs
from regstudio.data.table import SECONDS_PER_DAY, Column, Table, format_date
from regstudio.data.weights import compute_weights
from regstudio.errors import InputError
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import PoissonFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.models.rounding import compute_extent
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

INTERVAL_DESCRIPTIONS = {
    "prediction": gettext("a new row"),
    "confidence": gettext("the mean of such rows"),
    "median": gettext("the median of such rows"),
}


@dataclass(frozen=True, eq=False)
class Prediction:
    values: Floats
    """Means, or quantiles. NaN for a row that cannot be predicted; its flag gives the reason."""
    flags: tuple[str, ...]
    """The distinct warning texts. The first is empty."""
    flag_codes: Ints
    """Each row's index into `flags`."""
    intervals: dict[str, Interval] = field(default_factory=dict)
    """Where inference is valid, by the keys of `INTERVAL_DESCRIPTIONS`."""
    confidence_label: str = ""
    medians: Floats | None = None
    """For a transformed target, the predictions with the transform inverted."""
    exposures: Floats | float = 1.0
    """The factor between the model's rates and `values`."""
    successes: Floats | None = None
    """The expected successes, if the rows have the column of trials."""
    outcomes: tuple[str, ...] = ()
    """If `values` are probabilities of a yes/no target, its two labels, the event last."""
    quantity: str = ""
    """What `values` are, as a phrase; empty for the mean of a measurement."""

    @property
    def columns(self) -> dict[str, Floats]:
        """The predictions and interval limits, by exported column name."""
        columns = {"prediction": self.values}
        if self.medians is not None:
            columns["prediction_median"] = self.medians
        for kind, (lower, upper) in self.intervals.items():
            columns |= {f"{kind}_lower": lower, f"{kind}_upper": upper}
        if self.successes is not None:
            columns["prediction_successes"] = self.successes
        return columns

    @property
    def outcome_codes(self) -> Floats:
        """The index into `outcomes` of each row's more probable label; NaN if it has none."""
        return np.where(np.isnan(self.values), np.nan, self.values > 0.5)

    @property
    def summary(self) -> str:
        sentences = [self._describe_row_counts()]
        if self.quantity:
            sentences.append(gettext("“prediction” is the {quantity}.", quantity=self.quantity))
        if flagged_count := int(np.count_nonzero(self.flag_codes)):
            sentences.append(
                gettext("{count:,} flagged: see the “flag” column.", count=flagged_count)
            )
        return " ".join(sentences)

    def _describe_row_counts(self) -> str:
        row_count, predicted_count = len(self.values), int(np.count_nonzero(~np.isnan(self.values)))
        if predicted_count == row_count and self.intervals:
            return ngettext(
                "Predicted {count:,} row, with {level} intervals.",
                "Predicted {count:,} rows, with {level} intervals.",
                row_count,
                level=self.confidence_label,
            )
        if predicted_count == row_count:
            return ngettext("Predicted {count:,} row.", "Predicted {count:,} rows.", row_count)
        if self.intervals:
            return ngettext(
                "Predicted {predicted_count:,} of {count:,} row, with {level} intervals.",
                "Predicted {predicted_count:,} of {count:,} rows, with {level} intervals.",
                row_count,
                predicted_count=predicted_count,
                level=self.confidence_label,
            )
        return ngettext(
            "Predicted {predicted_count:,} of {count:,} row.",
            "Predicted {predicted_count:,} of {count:,} rows.",
            row_count,
            predicted_count=predicted_count,
        )


def predict_rows(run: Run, table: Table) -> Prediction:
    """Predict the rows of `table`, which has the columns of `list_input_columns` by name."""
    if run.outcome == "diverged":
        raise InputError(
            gettext("{name} diverged, so its predictions mean nothing.", name=run.name)
            if run.name
            else gettext(
                "Run {number} diverged, so its predictions mean nothing.", number=run.number
            )
        )
    design, result = run.design, get_fit_result(run)
    setup, target = design.source.setup, design.target
    table = add_computed_inputs(design, table)
    columns = tuple(
        match_labels(table.get_column(variable.column), variable.levels)
        for variable in design.variables
    )
    X = design.encode_rows(Table.from_columns(table.name, columns) if columns else table)
    is_valid = ~np.isnan(X).any(axis=1)
    domain_warnings = [(text, mask & is_valid) for text, mask in _iterate_domain_warnings(run, X)]
    domain_warnings += _iterate_exposure_warnings(design, table)
    for _, is_undefined in domain_warnings:
        is_valid &= ~is_undefined
    X = X if is_valid.all() else X[is_valid]

    def expand_rows(valid_values: Floats) -> Floats:
        values = np.full(table.row_count, np.nan)
        values[is_valid] = valid_values
        return np.where(np.isfinite(values), values, np.nan)

    eta = run.predict_eta(X, run.final_step) if len(X) else np.empty(0)
    with np.errstate(all="ignore"):
        fitted = design.family.link.compute_mean(eta)
    prediction = convert_means(design, table, expand_rows(result.smearing.compute_mean(fitted)))
    is_predicted = ~np.isnan(prediction.values)
    warning_masks = [
        warning_mask
        for index, column in enumerate(columns)
        for warning_mask in _iterate_warnings(design, index, column)
    ]
    warning_masks = [*iterate_source_warnings(design, table), *domain_warnings, *warning_masks]
    warning_masks.append((gettext("the model is undefined here"), is_valid & ~is_predicted))
    if run.outcome == "separated":
        warning = gettext("the outcomes are separated, so predictions may be too extreme")
        warning_masks.append((warning, is_predicted))
    if target.levels:
        is_outside = (prediction.values < 0) | (prediction.values > 1)
        warning_masks.append((gettext("the probability is outside 0 to 1"), is_outside))
    weights = None
    if (name := setup.weight_column) in table.column_names and name is not None:
        weights = compute_weights(setup, table.get_column(name).values[is_valid], target, fitted)
    exposures = np.broadcast_to(prediction.exposures, table.row_count)[is_valid]

    def expand_limits(limits: Floats) -> Floats:
        return np.where(is_predicted, expand_rows(limits), np.nan)

    intervals = compute_intervals(result, X, eta, weights, exposures)
    flags, flag_codes = _encode_flags(warning_masks, table.row_count)
    return replace(
        prediction,
        flags=flags,
        flag_codes=flag_codes,
        intervals={key: (expand_limits(a), expand_limits(b)) for key, (a, b) in intervals.items()},
        confidence_label=result.inference.confidence_label if result.inference else "",
        medians=expand_rows(target.inverse_transform(fitted)) if has_medians(design) else None,
    )


def has_medians(design: Design) -> bool:
    """Return whether inverting the target's transform gives a median that is not the prediction."""
    return design.target.transform is not None and design.target.quantile is None


def convert_means(design: Design, table: Table, means: Floats) -> Prediction:
    """Return the prediction, without flags or intervals, for the `means` of the rows of `table`.

    Rates become expected counts. A mean outside the family's range becomes NaN.
    """
    setup, family = design.source.setup, design.family

    def get_sizes(name: str) -> Floats:
        sizes = table.get_column(name).values
        return np.where(sizes > 0, sizes, np.nan)

    minimum, maximum = family.mean_limits
    exposures = 1.0 if setup.exposure is None else get_sizes(setup.exposure)
    with np.errstate(over="ignore"):
        values = np.where((means < minimum) | (means > maximum), np.nan, means) * exposures
    values[np.isinf(values)] = np.nan
    trials = setup.trials if setup.trials in table.column_names else None
    return Prediction(
        values,
        ("",),
        np.zeros(len(values), np.intp),
        exposures=exposures,
        successes=None if trials is None else values * get_sizes(trials),
        outcomes=design.target.outcomes if isinstance(family, BinomialFamily) else (),
        quantity=_describe_quantity(design),
    )


def _describe_quantity(design: Design) -> str:
    target, setup = design.target, design.source.setup
    name = target.column
    if target.quantile is not None:
        return gettext("{quantile} quantile of {name}", quantile=target.quantile, name=name)
    if target.outcomes and (target.levels or isinstance(design.family, BinomialFamily)):
        return gettext("probability that {event}", event=target.label)
    if setup.trials is not None:
        return gettext("proportion of {name} in {trials}", name=name, trials=setup.trials)
    if isinstance(design.family, PoissonFamily):
        return gettext("expected count of {name}", name=name)
    return ""


def _iterate_exposure_warnings(design: Design, table: Table) -> Iterator[tuple[str, Bools]]:
    if (name := design.source.setup.exposure) is not None:
        exposures = table.get_column(name).values
        yield gettext("no number for the exposure {name}", name=name), np.isnan(exposures)
        yield gettext("the exposure {name} is not above 0", name=name), exposures <= 0


def format_training_range(design: Design, variable_index: int) -> str:
    """Format the training range of a numeric or date variable, in its column's units."""
    variable, extent = design.variables[variable_index], compute_extent(design)
    index = compute_input_slices(design.variables)[variable_index].start
    limits = variable.inverse_transform(np.array([extent.minimum[index], extent.maximum[index]]))
    if variable.kind == "date":
        lower, upper = (format_date(round(limit * SECONDS_PER_DAY)) for limit in limits)
    else:
        lower, upper = (format_number(limit, 6) for limit in limits)
    return gettext("{lower} to {upper}", lower=lower, upper=upper)


def _iterate_warnings(
    design: Design, variable_index: int, column: Column
) -> Iterator[tuple[str, Bools]]:
    variable = design.variables[variable_index]
    name, values = variable.column, variable.encode_column(column)
    is_missing = np.isnan(column.values)
    # For a computed feature, `iterate_source_warnings` names the cause.
    if variable.fill_value is not None or not design.source.table.get_column(name).definition:
        yield _describe_missing_value(variable), is_missing
    is_invalid = ~is_missing & ~np.isfinite(values)
    if variable.levels:
        yield gettext("{name} has a category that was not seen in training", name=name), is_invalid
        return
    yield gettext("{name} is undefined", name=variable.label), is_invalid
    extent = compute_extent(design)
    index = compute_input_slices(design.variables)[variable_index].start
    is_out_of_range = (values < extent.minimum[index]) | (values > extent.maximum[index])
    message = gettext(
        "{name} is outside the training range ({range})",
        name=name,
        range=format_training_range(design, variable_index),
    )
    yield message, ~is_invalid & ~is_missing & is_out_of_range


def _iterate_domain_warnings(run: Run, X: Floats) -> Iterator[tuple[str, Bools]]:
    """Yield, for each function in the terms of `run`, the rows of `X` outside its domain."""
    if not isinstance(run.estimator, HasTerms):
        return
    labels = {variable.column: variable.label for variable in run.design.variables}
    arguments = {
        replace(factor.component, spline_df=0): factor.argument
        for factor in run.estimator.basis.factors
    }
    for component, argument in arguments.items():
        if component.plain_column is None:
            message = gettext("{name} is undefined", name=component.format_text(labels))
            yield message, ~np.isfinite(evaluate_on_inputs(argument, X))


def _describe_missing_value(variable: Variable) -> str:
    if variable.levels:
        message = gettext("no value for {name}", name=variable.column)
    elif variable.kind == "date":
        message = gettext("no date for {name}", name=variable.column)
    else:
        message = gettext("no number for {name}", name=variable.column)
    if variable.fill_value is None:
        return message
    return gettext("{warning} (filled in, as in training)", warning=message)


def _encode_flags(
    warning_masks: list[tuple[str, Bools]], row_count: int
) -> tuple[tuple[str, ...], Ints]:
    """Return the text of each combination of warnings, and each row's index into those texts."""
    texts, codes = [""], np.zeros(row_count, np.intp)
    for text, mask in warning_masks:
        previous_codes, inverse = np.unique(codes[mask], return_inverse=True)
        codes[mask] = len(texts) + inverse
        texts += [f"{texts[code]}; {text}" if code else text for code in previous_codes]
    return tuple(texts), codes
