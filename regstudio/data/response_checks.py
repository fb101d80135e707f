"""The values of a target that its family refuses, and the notes on its outcomes."""

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.data.response import Target, resolve_family
from regstudio.data.setup import Dataset
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.families.counts import PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.formatting import join_items
from regstudio.i18n import gettext, ngettext

_MAX_LISTED_ROW_COUNT = 5


def check_response(source: Dataset, target: Target, is_usable: Bools, is_training: Bools) -> None:
    """Raise `InputError`, with the rows, for values of the target that its family cannot have."""
    table, setup, family = source.table, source.setup, resolve_family(source, target.column)
    name, values = target.column, table.get_column(target.column).values

    def check_rows(is_invalid: Bools, column_name: str, rule: str, option: str) -> None:
        if len(rows := np.flatnonzero(is_usable & is_invalid)):
            raise InputError(f"{rule} {_describe_rows(table, column_name, rows)}", option)

    if (size_name := target.size_column) is not None:
        size_column = table.get_column(size_name, setup.size_option)
        if size_column.kind != "number" or size_name == name:
            message = gettext(
                "“{name}” must be a column of numbers besides the target.", name=size_name
            )
            raise InputError(message, setup.size_option)
        sizes = size_column.values
        if setup.trials is None:
            rule = gettext(
                "The exposure “{name}” must be above 0. To leave other rows out, filter them "
                "(--where).",
                name=size_name,
            )
            check_rows(sizes <= 0, size_name, rule, "exposure")
        else:
            rule = gettext("The trials “{name}” must be whole numbers above 0.", name=size_name)
            check_rows((sizes <= 0) | (sizes != np.rint(sizes)), size_name, rule, "trials")
            rule = gettext(
                "“{name}” cannot exceed its trials, “{trials}”.", name=name, trials=size_name
            )
            check_rows(values > sizes, name, rule, "trials")
    if isinstance(family, PoissonFamily) or setup.trials is not None:
        rule = gettext("“{name}” must hold counts: whole numbers, 0 or more.", name=name)
        check_rows((values < 0) | (values != np.rint(values)), name, rule, "target")
    if isinstance(family, GammaFamily):
        rule = gettext("For the gamma family, “{name}” must be above 0.", name=name)
        check_rows(values <= 0, name, rule, "target")
    if family.has_known_dispersion:
        y = target.encode_rows(table)
        is_other = is_usable & (y != y[is_training.argmax()])
        y = y if is_training.all() else y[is_training]
        if y.min() == y.max() and y[0] in family.mean_limits:
            message = gettext(
                "All {count:,} training rows have the same outcome of “{name}”, so there is "
                "nothing to fit. Both outcomes must occur among the training rows.",
                count=len(y),
                name=name,
            )
            if isinstance(family, PoissonFamily):
                message = gettext("“{name}” is 0 in every training row.", name=name)
            if is_other.any():
                message += " " + gettext(
                    "The rows with another outcome are all held out: {rows}.",
                    rows=_format_row_numbers(table.row_ids[is_other]),
                )
            raise InputError(message, "target")


def _describe_rows(table: Table, column_name: str, rows: Ints) -> str:
    column = table.get_column(column_name)
    cells = [
        gettext(
            "row {row:,} holds {value}", row=table.row_ids[row] + 1, value=column.format_cell(row)
        )
        for row in rows[:_MAX_LISTED_ROW_COUNT]
    ]
    return ngettext(
        "But {cells} ({count:,} such row in all).",
        "But {cells} ({count:,} such rows in all).",
        len(rows),
        cells=join_items(cells),
    )


def _format_row_numbers(row_ids: Ints) -> str:
    numbers = ", ".join(str(row_id + 1) for row_id in np.sort(row_ids)[:_MAX_LISTED_ROW_COUNT])
    if len(row_ids) > _MAX_LISTED_ROW_COUNT:
        return gettext("rows {numbers}, … ({count:,} in all)", numbers=numbers, count=len(row_ids))
    return ngettext("row {numbers}", "rows {numbers}", len(row_ids), numbers=numbers)


def describe_missing_outcomes(
    target: Target, y: Floats, row_ids: Ints, row_counts: tuple[int, ...]
) -> list[str]:
    """Return a note per partition that lacks an outcome. `y` is ordered by partition."""
    notes = []
    for partition, values in zip(Partition, np.split(y, np.cumsum(row_counts[:-1])), strict=True):
        if target.outcomes and len(values) and values.min() == values.max():
            notes.append(
                gettext(
                    "No {partition} row has {name} = “{outcome}”, so the {partition} scores judge "
                    "one outcome only. It occurs in {rows}.",
                    partition=partition.label,
                    name=target.column,
                    outcome=target.outcomes[1 - int(values[0])],
                    rows=_format_row_numbers(row_ids[y != values[0]]),
                )
            )
    return notes


def describe_response(target: Target) -> list[str]:
    """Return a note that names the event of a yes/no target."""
    if not target.outcomes:
        return []
    note = gettext(
        "The event is {name} = “{event}”, against “{other}”: predictions are its probability.",
        name=target.column,
        event=target.outcomes[1],
        other=target.outcomes[0],
    )
    return [note]
