"""Phrases for a change in one factor, and for the difference in the target that goes with it."""

import math
from typing import NamedTuple

import numpy as np

from regstudio.analysis.ratios import ODDS_RATIO, count_ratio_digits, get_ratio_kind
from regstudio.analysis.reference_grid import convert_to_response, format_predictor_label
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.factors import Factor
from regstudio.data.partitions import Partition
from regstudio.data.table import PERCENT, Column
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.tree import Call, ColumnReference
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext

_DIGITS = 3
_RELATIVE_STEP = 1.1
_LOGARITHMS = {"log": math.log, "log10": math.log10}
_DAYS_PER_YEAR = 365.25
_MAX_UNIT_STEP_RANGE = 1_000
_MAX_PERCENT_LOG_RATIO = math.log(10)
_MAX_LOG_RATIO = 700
"""Above this, the exponential overflows."""


class Change(NamedTuple):
    text: str
    size: float
    """The change in the term's value."""


def format_amount(value: float) -> str:
    return format_number(_round_to_digits(value), _DIGITS + 1)


def get_wrapping_function(factor: Factor) -> str | None:
    """Return f if `factor` is f(column), "" if it is a column, and otherwise None."""
    match factor.identity:
        case ColumnReference():
            return ""
        case Call(name, (ColumnReference(),)):
            return name
    return None


def describe_change(design: Design, factor: Factor, exponent: int, values: Floats) -> Change:
    """Choose a change of the numeric `factor`, which has the training `values`."""
    function, names = get_wrapping_function(factor), factor.component.columns
    column, span = design.source.table.get_column(names[0]), float(np.ptp(values))
    if exponent == 1:
        if function in _LOGARITHMS:
            text = gettext("10% more {name}", name=column.name)
            return Change(text, _LOGARITHMS[function](_RELATIVE_STEP))
        if function == "days_since_1970":
            return _describe_date_change(column.name, span)
        if function == "" and column.convention == PERCENT:
            return Change(gettext("1 percentage point more {name}", name=column.name), 0.01)
        if function == "":
            if span == 1 and ((values == 0) | (values == 1)).all():
                return Change(gettext("{name} = 1 rather than 0", name=column.name), 1)
            return _describe_step(column.name, span)
    is_single_number = len(names) == 1 and column.kind == "number"
    if is_single_number and (change := _describe_quartile_change(design, column, factor, exponent)):
        return change
    name = f"{factor.name}^{exponent}" if exponent > 1 else factor.name
    return _describe_step(name, float(np.ptp(values**exponent)))


def describe_difference(design: Design, difference: float) -> str:
    """Express `difference`, which is on the fitted scale, in the target's own terms."""
    if not difference:
        target = design.target
        name = target.column if target.transform else target.mean_label
        return gettext("no difference in {name}", name=name)
    if design.family.link is not IDENTITY_LINK:
        return _describe_link_difference(design, difference)
    text = _describe_target_difference(design, difference)
    if isinstance(family := design.family, QuantileFamily):
        template = gettext("{difference} at the {quantile} quantile")
        return template.format(difference=text, quantile=f"{family.quantile:g}")
    return text


def format_fitted_label(design: Design) -> str:
    """Return the name of what is fitted under the identity link."""
    return _qualify_quantile(design, design.target.label)


def _qualify_quantile(design: Design, name: str) -> str:
    if isinstance(family := design.family, QuantileFamily):
        return gettext("{quantile} quantile of {name}", quantile=f"{family.quantile:g}", name=name)
    return name


def _describe_link_difference(design: Design, difference: float) -> str:
    """Express `difference` in the linear predictor as a ratio, where the link allows that."""
    target, kind = design.target, get_ratio_kind(design)
    if kind is None or abs(difference) >= _MAX_LOG_RATIO:
        return _format_difference(
            format_amount(abs(difference)), difference, format_predictor_label(design)
        )
    digits = count_ratio_digits(math.exp(difference), _DIGITS)
    ratio = format_number(float(f"{math.exp(difference):.{digits}g}"), digits + 1)
    if kind is ODDS_RATIO:
        name = target.label if target.outcomes else target.column
        return gettext("{ratio} times the odds of {name}", ratio=ratio, name=name)
    if target.size_column is not None:
        return gettext(
            "{ratio} times the rate of {name} per unit of {exposure}",
            ratio=ratio,
            name=target.column,
            exposure=target.size_column,
        )
    return gettext("{ratio} times the mean of {name}", ratio=ratio, name=target.column)


def _format_difference(amount: str, difference: float, name: str) -> str:
    if difference > 0:
        return gettext("{amount} more {name}", amount=amount, name=name)
    return gettext("{amount} less {name}", amount=amount, name=name)


def _describe_target_difference(design: Design, difference: float) -> str:
    target, amount = design.target, format_amount(abs(difference))
    name = target.column
    if target.transform == "log" and abs(difference) < _MAX_LOG_RATIO:
        if abs(difference) > _MAX_PERCENT_LOG_RATIO:
            ratio = format_amount(math.exp(difference))
            return gettext("{ratio} times as much {name}", ratio=ratio, name=name)
        amount = format_amount(abs(100 * math.expm1(difference))) + "%"
    elif target.transform or target.size_column is not None:
        name = target.label
    elif design.source.table.get_column(name).convention == PERCENT:
        amount = gettext("{amount} percentage points", amount=format_amount(abs(100 * difference)))
    text = _format_difference(amount, difference, name)
    if target.transform != "sqrt":
        return text
    start = _round_to_digits(float(np.mean(design.y[design.get_slice(Partition.TRAIN)])) ** 2)
    if (end_root := math.sqrt(start) + difference) < 0:
        return text
    return gettext(
        "{difference} (such as {end} rather than {start})",
        difference=text,
        end=format_number(end_root**2, _DIGITS + 1),
        start=format_amount(start),
    )


def describe_prediction(design: Design, fitted: float) -> str:
    """Return a clause that states the prediction `fitted`, which is on the fitted scale."""
    target = design.target
    if design.family.link is not IDENTITY_LINK:
        mean = format_amount(float(convert_to_response(design, np.array(fitted))))
        if target.outcomes:
            template = gettext("The predicted probability of {name} is {value}")
            return template.format(name=target.label, value=mean)
        return gettext("The predicted {name} is {value}", name=target.label, value=mean)
    is_invertible = abs(fitted) < _MAX_LOG_RATIO if target.transform == "log" else fitted >= 0
    if target.transform and is_invertible:
        median = format_amount(float(target.inverse_transform(np.array(fitted))))
        if isinstance(design.family, QuantileFamily):
            name = _qualify_quantile(design, target.column)
            return gettext("The predicted {name} is {value}", name=name, value=median)
        return gettext("The predicted median {name} is {value}", name=target.column, value=median)
    value = format_amount(fitted)
    return gettext("The predicted {name} is {value}", name=format_fitted_label(design), value=value)


def _describe_step(name: str, span: float) -> Change:
    """Return a step of 1 or, if that is out of proportion to `span`, another power of 10."""
    step = 1.0
    if 0 < span < 1 or _MAX_UNIT_STEP_RANGE <= span < math.inf:
        step = 10.0 ** (math.floor(math.log10(span)) - (span > 1))
    return Change(gettext("{amount} more {name}", amount=format_number(step), name=name), step)


def _describe_date_change(name: str, day_count: float) -> Change:
    if day_count >= 2 * _DAYS_PER_YEAR:
        return Change(gettext("{name} one year later", name=name), _DAYS_PER_YEAR)
    if day_count >= 2:
        return Change(gettext("{name} one day later", name=name), 1)
    return Change(gettext("{name} one hour later", name=name), 1 / 24)


def _describe_quartile_change(
    design: Design, column: Column, factor: Factor, exponent: int
) -> Change | None:
    """Compare the rounded quartiles of `column`, of which `factor` is a nonlinear function."""
    values = column.values[design.row_indices[design.get_slice(Partition.TRAIN)]]
    ends = np.array([_round_to_digits(value) for value in np.nanquantile(values, [0.25, 0.75])])
    with np.errstate(all="ignore"):
        start, end = np.asarray(evaluate_expression(factor.identity, lambda _: ends)) ** exponent
        size = float(end - start)
    if not (size and math.isfinite(size)):
        return None
    first, second = map(format_amount, ends)
    text = gettext("{name} = {end} rather than {start}", name=column.name, end=second, start=first)
    return Change(text, size)


def _round_to_digits(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
