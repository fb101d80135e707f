"""The division of a design's rows by the category that colors them."""

import re
from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Ints
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, fit_variable
from regstudio.data.setup import Setup
from regstudio.figures.palette import LEVEL_COLORS, LEVEL_SYMBOLS
from regstudio.figures.row_points import get_feature_values
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Choice, Symbol
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize

REMAINDER_COLOR = "faint"
"""The color of the rows whose level is missing or pooled."""
MAX_LEGEND_LEVELS = 12
MAX_STYLED_LEVELS = 40
"""Above this count, the largest levels get a color each, and the others are pooled in gray."""
_MAX_CODE_LENGTH = 5


@dataclass(frozen=True)
class Level:
    key: str
    name: str
    color: str
    symbol: Symbol
    model_index: int | None
    """The index in `Variable.levels`; None if the model has no such level."""
    has_legend_entry: bool

    @property
    def label(self) -> str:
        return self.name if self.has_legend_entry else ""


@dataclass(frozen=True, eq=False)
class Grouping:
    column: str
    levels: tuple[Level, ...]
    codes: Ints
    """Each design row's index in `levels`."""
    variable_index: int | None
    """The index of `column` in `Design.variables`; None if it is not a feature."""


def create_color_choice(
    design: Design, settings: PaneSettings, default_column: str = ""
) -> Choice | None:
    """Return the choice of the category that colors the rows, or None if the table has none."""
    labels = {
        column.name: column.name
        for column in design.source.table.columns
        if column.kind == "category" and column.name != design.target.column
    }
    if not labels:
        return None
    return settings.create_menu_choice(
        "color", gettext("Color by"), {"": gettext("none"), **labels}, default_column
    )


def find_default_color_column(design: Design, feature_index: int) -> str:
    """Return the category that is the only feature besides the one at `feature_index`."""
    if len(design.variables) != 2:
        return ""
    other = design.variables[1 - feature_index]
    limit = MAX_LEGEND_LEVELS if design.variables[feature_index].levels else MAX_STYLED_LEVELS
    return other.column if 1 < len(other.levels) <= limit else ""


@memoize
def build_grouping(design: Design, column_name: str) -> Grouping:
    feature_names = [variable.column for variable in design.variables]
    variable_index = feature_names.index(column_name) if column_name in feature_names else None
    if variable_index is None:
        names, codes = _encode_unused_column(design, column_name)
    else:
        names = design.variables[variable_index].levels
        codes = get_feature_values(design, variable_index, design.X).astype(np.intp)
    counts = np.bincount(codes, minlength=len(names) + 1)
    indices = np.flatnonzero(counts[:-1])
    level_count = len(indices)
    if level_count > MAX_STYLED_LEVELS:
        largest = np.argsort(-counts[indices], kind="stable")[: len(LEVEL_COLORS) - 1]
        indices = indices[np.sort(largest)]
    levels = [
        Level(
            f"{column_name}:{names[index]}",
            _format_level_name(column_name, names[index], design.target.outcomes),
            LEVEL_COLORS[position % len(LEVEL_COLORS)],
            LEVEL_SYMBOLS[position % len(LEVEL_SYMBOLS)],
            None if variable_index is None else index,
            len(indices) <= MAX_LEGEND_LEVELS,
        )
        for position, index in enumerate(indices.tolist())
    ]
    if (pooled_count := level_count - len(indices)) or counts[-1]:
        name = gettext("missing")
        if pooled_count:
            name = ngettext("{count:,} other level", "{count:,} other levels", pooled_count)
        levels.append(Level(f"{column_name}:", name, REMAINDER_COLOR, "dot", None, True))
    positions = np.full(len(counts), len(indices))
    positions[indices] = np.arange(len(indices))
    return Grouping(column_name, tuple(levels), positions[codes], variable_index)


def has_descriptive_levels(variable: Variable) -> bool:
    """Return whether the levels are clear without the column's name, unlike yes and no."""
    return max(map(len, variable.levels), default=0) > _MAX_CODE_LENGTH


def _format_level_name(column_name: str, level: str, outcomes: tuple[str, ...]) -> str:
    """Return `level`, preceded by `column_name` if it is a number, yes, no or in `outcomes`."""
    is_ambiguous = level in outcomes or re.fullmatch(r"(?i)[-+.\d]+|yes|no|true|false", level)
    return f"{column_name} {level}" if is_ambiguous else level


def _encode_unused_column(design: Design, column_name: str) -> tuple[tuple[str, ...], Ints]:
    """Return the level names and each design row's index in them; their count if it is missing."""
    column = design.source.table.get_column(column_name).take_rows(design.row_indices)
    if column.missing_count == len(design.y):
        return (), np.zeros(len(design.y), np.intp)
    variable = fit_variable(column, Setup(), np.ones(len(design.y), bool))
    codes = np.nan_to_num(variable.encode_column(column), nan=len(variable.levels))
    return variable.levels, codes.astype(np.intp)


def describe_grouping(grouping: Grouping) -> str:
    """Return a caption for a grouping whose levels have no legend entries, or ""."""
    if not (count := sum(not level.has_legend_entry for level in grouping.levels)):
        return ""
    return ngettext(
        "{count:,} level of {column}", "{count:,} levels of {column}", count, column=grouping.column
    )
