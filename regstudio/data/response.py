"""The target of a model: its family, its encoding, and the values that the family allows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from regstudio.arrays import Floats, Ints, freeze_array
from regstudio.data.encoding import Variable, count_levels, get_transform
from regstudio.data.fit_filter import compute_filter_mask
from regstudio.data.label_order import sort_labels
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Table
from regstudio.data.value_labels import get_value_labels
from regstudio.data.weights import compute_weights
from regstudio.errors import InputError
from regstudio.expression.printer import format_expression
from regstudio.expression.tree import ColumnReference, Text, create_call
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.catalog import FAMILIES
from regstudio.families.counts import PoissonFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.families.links import IDENTITY_LINK, LINKS
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.memo import memoize


@dataclass(frozen=True)
class Target(Variable):
    """The encoding of the target as `y`: a transformed number, 0 or 1, a proportion or a rate."""

    outcomes: tuple[str, ...] = ()
    """For a yes/no target, the two values as text, the event last. A label's are `levels` too."""
    size_column: str | None = None
    """The trials or the exposure, by which the target is divided."""
    quantile: float | None = None
    """The quantile that is predicted in place of the mean."""

    @property
    def label(self) -> str:
        if self.size_column is not None:
            return f"{self.column} / {self.size_column}"
        return f"{self.column} = {self.outcomes[1]}" if self.outcomes else super().label

    @property
    def mean_label(self) -> str:
        """The name of the mean of `y`, or of its quantile."""
        if self.quantile is not None:
            return f"Q{self.quantile}({self.label})"
        return f"P({self.label})" if self.outcomes else self.label

    def encode_rows(self, table: Table, row_indices: Ints | slice = slice(None)) -> Floats:
        """Return `y` for rows of any `table` with these columns; not finite where it has none."""
        y = self.encode_column(table.get_column(self.column).take_rows(row_indices))
        if self.outcomes and not self.levels:
            other, event = map(float, self.outcomes)
            indicators: Floats = (y == event).astype(float)
            indicators[(y != other) & (y != event)] = np.nan
            return indicators
        if self.size_column is None:
            return y
        with np.errstate(all="ignore"):
            return y / table.get_column(self.size_column).values[row_indices]


def encode_response(
    source: Dataset, target: Target, rows: Ints | slice
) -> tuple[Floats, Floats | None]:
    """Return `y` and the weights of the table's `rows`. The weights include trials or exposure."""
    table, setup = source.table, source.setup
    y, weights = target.encode_rows(table, rows), None
    if setup.weight_column is not None:
        weights = compute_weights(
            setup, table.get_column(setup.weight_column).values[rows], target, y
        )
    if target.size_column is not None:
        sizes = table.get_column(target.size_column).values[rows]
        weights = sizes if weights is None else weights * sizes
    return freeze_array(y), None if weights is None else freeze_array(weights)


def get_family(source: Dataset) -> Family:
    """Return the family of the target of `source`, which may be inferred or still unchosen."""
    setup = source.setup
    return resolve_family(source, setup.target or get_current_roles(source.table, setup)[0])


@memoize
def resolve_family(source: Dataset, target_name: str | None) -> Family:
    """Return the family that the setup names or implies; otherwise, that which the target does."""
    setup = source.setup
    family: Family
    if setup.quantile is None:
        family_type = FAMILIES[setup.family] if setup.family else _infer_family(source, target_name)
        family = family_type.from_link(LINKS[setup.link] if setup.link else None)
    elif setup.family in (None, GaussianFamily.name) and setup.link in (None, IDENTITY_LINK.name):
        family = QuantileFamily(IDENTITY_LINK, setup.quantile)
    else:
        message = gettext("Quantile regression has no family and no link. Leave them automatic.")
        raise InputError(message, "quantile")
    for option, required_type in (
        ("trials", BinomialFamily),
        ("exposure", PoissonFamily),
        ("errors", GaussianFamily),
    ):
        if getattr(setup, option) is not None and not isinstance(family, required_type):
            message = gettext(
                "--{option} does not apply to the {family} family.",
                option=option,
                family=family.name,
            )
            raise InputError(message, option)
    return family


def _infer_family(source: Dataset, target_name: str | None) -> type[Family]:
    setup, table = source.setup, source.table
    if setup.exposure is not None:
        return PoissonFamily
    if setup.trials is not None or setup.event is not None or setup.link in ("logit", "probit"):
        return BinomialFamily
    if target_name is None or target_name not in table.column_names:
        return GaussianFamily
    column = table.get_column(target_name)
    if column.labels is not None:
        return BinomialFamily
    if column.kind != "number" or setup.errors or get_transform(column, setup):
        return GaussianFamily
    return BinomialFamily if list_outcomes(source, column) == ["0", "1"] else GaussianFamily


def list_outcomes(source: Dataset, column: Column) -> list[str]:
    """Return the sorted labels in the included rows or, of numbers, all if two and else none."""
    is_included = compute_filter_mask(source) & ~source.table.get_row_mask(source.excluded_row_ids)
    if column.labels is not None:
        return sort_outcomes(column, column.labels.filter(count_levels(column, is_included) > 0))
    values = column.values if is_included.all() else column.values[is_included]
    values = values[~np.isnan(values)] if column.missing_count else values
    # The first rows rule out most columns.
    if not len(values) or len(np.unique_values(values[:100])) > 2:
        return []
    limits = sorted({float(values.min()), float(values.max())})
    if not ((values == limits[0]) | (values == limits[-1])).all():
        return []
    return [repr(limit + 0.0).removesuffix(".0") for limit in limits]


def sort_outcomes(column: Column, labels: Iterable[str]) -> list[str]:
    """Sort `labels` of `column` in natural order or, if they label the codes 0 and 1, by code."""
    labels = sort_labels(labels, ignores_case=True)
    coded_labels = [get_value_labels(column).get(code, "") for code in (0.0, 1.0)]
    return coded_labels if set(labels) == set(coded_labels) else labels


def is_binary_target(source: Dataset, column: Column) -> bool:
    """Return whether `column`, as the target, is binomial with two outcomes and no trials."""
    return (
        isinstance(resolve_family(source, column.name), BinomialFamily)
        and source.setup.trials is None
        and len(list_outcomes(source, column)) == 2
    )


def create_target(source: Dataset, column: Column) -> Target:
    setup, family = source.setup, resolve_family(source, column.name)
    transform = get_transform(column, setup)
    if transform and not family.allows_target_scaling:
        message = gettext(
            "The {family} family with the {link} link takes the target as it is. "
            "Remove the transform of “{name}”, or choose the gaussian family.",
            family=family.name,
            link=family.link.name,
            name=column.name,
        )
        raise InputError(message, transform)
    is_binary = isinstance(family, BinomialFamily) and setup.trials is None
    if column.labels is not None and (setup.size_column or not _accepts_labels(family)):
        message = gettext("“{name}” is a category, not a number.", name=column.name)
        raise InputError(message, "target")
    if not is_binary and column.labels is None:
        if setup.event is not None:
            raise InputError(gettext("--event applies only to a yes/no target."), "event")
        return Target(
            column.name,
            column.kind,
            transform,
            size_column=setup.size_column,
            quantile=setup.quantile,
        )
    outcomes = _order_outcomes(column, list_outcomes(source, column), setup)
    levels = () if column.labels is None else outcomes
    return Target(column.name, "category" if levels else "number", levels=levels, outcomes=outcomes)


def _accepts_labels(family: Family) -> bool:
    return isinstance(family, BinomialFamily | GaussianFamily)


def _order_outcomes(column: Column, outcomes: list[str], setup: Setup) -> tuple[str, ...]:
    """Require two `outcomes`, and return them with the event last."""
    name = column.name
    if len(outcomes) > 2:
        message = gettext(
            "“{name}” has {count:,} labels ({labels}), and a target may have two. Choose one under "
            "Event, or compute a yes/no column (--compute), such as: {example}",
            name=name,
            count=len(outcomes),
            labels=quote_names(outcomes, 4),
            example=_format_example(name, outcomes[-1]),
        )
    elif len(outcomes) == 1:
        message = gettext(
            "Every row of “{name}” holds “{value}”, so there is no other outcome to tell it from.",
            name=name,
            value=outcomes[0],
        )
    elif not outcomes:
        message = gettext(
            "For the binomial family, “{name}” must hold two values, or count the successes in a "
            "column of trials (--trials).",
            name=name,
        )
    elif setup.event is None or setup.event in outcomes:
        return tuple(sorted(outcomes, key=lambda outcome: outcome == setup.event))
    else:
        message = gettext(
            "“{name}” never holds “{event}”. Its values are {values}.",
            name=name,
            event=setup.event,
            values=quote_names(outcomes),
        )
        raise InputError(message, "event")
    raise InputError(message, "target")


def _format_example(name: str, label: str) -> str:
    return f"event = ({format_event_condition(name, label)})"


def format_event_condition(name: str, label: str) -> str:
    """Return the expression of a computed column that is 1 where column `name` holds `label`."""
    return format_expression(create_call("=", ColumnReference(name), Text(label)), "plain").text


def prefer_least_squares(source: Dataset) -> Dataset:
    """Return `source` with the gaussian family, if only its target's values imply the binomial."""
    setup = source.setup
    choices = (setup.family, setup.link, setup.event, setup.size_column)
    if any(choices) or not isinstance(get_family(source), BinomialFamily):
        return source
    gaussian_setup = setup.with_values(family=GaussianFamily.name)
    target = get_current_roles(source.table, setup)[0]
    if get_current_roles(source.table, gaussian_setup)[0] != target:
        gaussian_setup = gaussian_setup.with_values(target=target)
    return replace(source, setup=gaussian_setup)
