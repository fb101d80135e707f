"""The design rows at which an effect plot evaluates a model. They do not depend on the step."""

import math
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from regstudio.analysis.reference_grid import build_reference_rows
from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.data.table import SECONDS_PER_DAY, format_date
from regstudio.data.terms import TermSpec, build_basis
from regstudio.expression.tree import Call, iterate_postfix
from regstudio.figures.fit_curves import DENSE_CURVE_POINT_COUNT
from regstudio.figures.levels import MAX_LEGEND_LEVELS, has_descriptive_levels
from regstudio.figures.row_points import sample_row_indices
from regstudio.formatting import format_number
from regstudio.memo import memoize, memoize_per_degree

type VariableIndices = tuple[int, ...]
"""Indices in `Design.variables`: the variable on the x axis, then those that select a curve."""

_GRID_POINT_COUNT = 101
_QUANTILES = (0.1, 0.5, 0.9)
_MAX_DISTINCT_VALUE_COUNT = 4
"""A numeric variable with no more distinct values than this gets a curve for each."""


@dataclass(frozen=True, eq=False)
class EffectGrid:
    x: Floats
    """The axis coordinates that all curves share."""
    curve_keys: tuple[str, ...]
    curve_labels: tuple[str, ...]
    total_curve_count: int
    """It exceeds the length of `curve_keys` if curves are omitted."""
    X: Floats
    """(curves · len(x), inputs), with `x` varying fastest."""
    row_indices: Ints
    """A sample of the training rows, without those of omitted curves."""
    row_curve_indices: Ints
    """The nearest curve to each of those rows."""
    row_x: Floats
    row_X: Floats
    """The design rows on that curve at `row_x`."""


@memoize_per_degree
def list_effect_variables(design: Design, term_spec: TermSpec) -> dict[VariableIndices, bool]:
    """Return the effects' variables, and whether no interaction contains them; those come first.

    All powers, functions and splines of the same variables share one entry.
    """
    variables = design.variables
    indices = {variable.column: index for index, variable in enumerate(variables)}
    groups: dict[frozenset[int], VariableIndices] = {}
    for effect in build_basis(design, term_spec, True).effects:
        # The x axis gets a numeric variable, or else the category with the most levels.
        group = sorted(
            (indices[name] for name in effect.columns),
            key=lambda index: -(len(variables[index].levels) or math.inf),
        )
        groups.setdefault(frozenset(group), tuple(group))
    interactions = [key for key in groups if len(key) > 1]
    is_maximal = {group: not any(map(key.__lt__, interactions)) for key, group in groups.items()}
    return dict(sorted(is_maximal.items(), key=lambda item: (not item[1], -len(item[0]))))


@memoize_per_degree
def list_periodic_columns(design: Design, term_spec: TermSpec) -> frozenset[str]:
    """Return the columns within a sine or a cosine, whose curves the default grid would alias."""
    return frozenset(
        name
        for effect in build_basis(design, term_spec, True).effects
        for component in effect.components
        for node in iterate_postfix(component.expression)
        if isinstance(node, Call) and node.name in ("sin", "cos")
        for name in component.columns
    )


@memoize
def build_effect_grid(design: Design, indices: VariableIndices, is_dense: bool) -> EffectGrid:
    x_index, *curve_indices = indices
    variable, rows = design.variables[x_index], sample_row_indices(design, Partition.TRAIN)
    grid = np.arange(len(variable.levels), dtype=float)
    if not variable.levels:
        values = _get_encoded_values(design, x_index, design.get_slice(Partition.TRAIN))
        point_count = DENSE_CURVE_POINT_COUNT if is_dense else _GRID_POINT_COUNT
        grid = np.linspace(values.min(), values.max(), point_count)

    settings = {index: _choose_curve_values(design, index, rows) for index in curve_indices}
    combinations = list(islice(product(*settings.values()), MAX_LEGEND_LEVELS))
    curve_values = dict(zip(settings, np.array(combinations).T, strict=True))
    # In the row-major order of `product`; a float cannot overflow for many variables.
    positions = np.zeros(len(rows))
    for index, values in settings.items():
        distances = np.abs(_get_encoded_values(design, index, rows)[:, None] - values)
        positions = positions * len(values) + distances.argmin(axis=1)
    is_shown = positions < len(combinations)
    rows, row_curve_indices = rows[is_shown], positions[is_shown].astype(np.intp)
    row_values = _get_encoded_values(design, x_index, rows)

    def build_rows(x_values: Floats, curves: Ints) -> Floats:
        values = {index: values[curves] for index, values in curve_values.items()}
        return build_reference_rows(design, {x_index: x_values, **values})

    curve_variables = [design.variables[index] for index in curve_indices]
    texts = [list(map(_describe_value, curve_variables, row, strict=True)) for row in combinations]
    unit = SECONDS_PER_DAY if variable.kind == "date" else 1
    return EffectGrid(
        grid * unit,
        tuple(",".join(key for key, _ in pairs) for pairs in texts),
        tuple(", ".join(label for _, label in pairs) for pairs in texts),
        math.prod(map(len, settings.values())),
        build_rows(np.tile(grid, len(texts)), np.arange(len(texts)).repeat(len(grid))),
        rows,
        row_curve_indices,
        row_values * unit,
        build_rows(row_values, row_curve_indices),
    )


def _get_encoded_values(design: Design, index: int, rows: slice | Ints) -> Floats:
    """Return the inputs of the variable at `index` or, for a category, its level indices."""
    variable = design.variables[index]
    inputs = design.X[rows, compute_input_slices(design.variables)[index]]
    return inputs @ variable.encoded_indices if variable.levels else inputs[:, 0]


def _choose_curve_values(design: Design, index: int, rows: Ints) -> Floats:
    """Return a category's level indices, or a few round values within a numeric range."""
    if levels := design.variables[index].levels:
        return np.arange(len(levels), dtype=float)
    values = _get_encoded_values(design, index, rows)
    if len(distinct := np.unique(values)) <= _MAX_DISTINCT_VALUE_COUNT:
        return distinct
    quantiles = np.unique(np.quantile(values, _QUANTILES, method="nearest"))
    if len(quantiles) == 1:
        quantiles = distinct[[0, -1]]
    rounded = quantiles.round(1 - math.floor(math.log10(np.diff(quantiles).min())))
    return np.where((distinct[0] <= rounded) & (rounded <= distinct[-1]), rounded, quantiles)


def _describe_value(variable: Variable, value: float) -> tuple[str, str]:
    """Return the key and the legend label of a curve at the encoded `value`."""
    if variable.levels:
        text = variable.levels[int(value)]
        if has_descriptive_levels(variable):
            return f"{variable.column}:{text}", text
    elif variable.kind == "date":
        text = format_date(round(value * SECONDS_PER_DAY))
    else:
        text = format_number(value, 10)
    return f"{variable.column}:{text}", f"{variable.label} = {text}"
