"""Layers, axes and choices shared by the panes that draw rows as points."""

from functools import partial

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.data.row_names import get_row_name
from regstudio.data.table import SECONDS_PER_DAY
from regstudio.figures.limits import compute_limits
from regstudio.figures.palette import PARTITION_COLORS, PARTITION_SYMBOLS
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Axis, Choice, Points
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize

MAX_ANIMATED_ROWS = 2_000
"""The maximum number of rows that are redrawn in every frame."""
_MAX_LABELED_LEVELS = 30


def build_partition_points(
    design: Design,
    partition: Partition,
    x: Floats,
    y: Floats,
    row_indices: Ints | slice | None = None,
) -> Points:
    """Return points in the style of `partition`, for its rows or the subset at `row_indices`."""
    row_count = len(design.y)
    return Points(
        x,
        y,
        size=7 if row_count <= 200 else 5 if row_count <= 1000 else 4,
        symbol=PARTITION_SYMBOLS[partition],
        row_ids=design.row_ids[design.get_slice(partition) if row_indices is None else row_indices],
        get_row_name=partial(get_row_name, design),
        color=PARTITION_COLORS[partition],
        opacity=0.9 if row_count <= 200 else 0.55,
        label=partition.label if len(design.partitions) > 1 else "",
        key="points" if partition is Partition.TRAIN else partition.key,
    )


@memoize
def sample_row_indices(design: Design, partition: Partition) -> Ints:
    """Return evenly spaced row indices of `partition`, for its share of `MAX_ANIMATED_ROWS`."""
    row_slice, partition_size = design.get_slice(partition), design.row_counts[partition]
    sample_size = min(partition_size, -(-MAX_ANIMATED_ROWS * partition_size // len(design.y)))
    return np.linspace(row_slice.start, row_slice.stop - 1, sample_size).round().astype(np.intp)


def format_row_caption(design: Design) -> str:
    excluded_count = len(design.source.table.get_row_indices(design.source.excluded_row_ids))
    if not excluded_count:
        return ngettext(
            "{count:,} row · none excluded", "{count:,} rows · none excluded", len(design.y)
        )
    return ngettext(
        "{count:,} row · {excluded_count:,} excluded",
        "{count:,} rows · {excluded_count:,} excluded",
        len(design.y),
        excluded_count=excluded_count,
    )


def truncate_label(label: str, max_length: int) -> str:
    """Return `label` on one line, with an ellipsis if it exceeds `max_length` characters."""
    label = " ".join(label.split())
    return label if len(label) <= max_length else label[: max_length - 1] + "…"


def create_feature_choice(design: Design, settings: PaneSettings) -> tuple[Choice, int]:
    """Return the feature choice, and the index of the selected feature in `design.variables`."""
    labels = {variable.column: variable.label for variable in design.variables}
    choice = settings.create_choice(
        "feature", gettext("Feature"), labels, _find_most_correlated_feature(design)
    )
    return choice, list(labels).index(choice.value)


@memoize
def _find_most_correlated_feature(design: Design) -> str:
    """Return the column name of the numeric feature most correlated with the target."""
    row_indices = sample_row_indices(design, Partition.TRAIN)
    with np.errstate(all="ignore"):
        X, y = design.X[row_indices], design.y[row_indices]
        X, y = X - X.mean(axis=0), y - y.mean()
        input_scores = np.nan_to_num(np.abs(y @ X) / np.linalg.norm(X, axis=0))
    input_slices = compute_input_slices(design.variables)
    scores = {
        variable.column: -1 if variable.levels else input_scores[input_slice.start]
        for variable, input_slice in zip(design.variables, input_slices, strict=True)
    }
    return max(scores, key=scores.__getitem__)


def get_feature_values(design: Design, index: int, X: Floats) -> Floats:
    """Return the axis coordinate of the variable at `index` for each row of `X`."""
    variable, inputs = design.variables[index], X[:, compute_input_slices(design.variables)[index]]
    if variable.levels:
        return inputs @ variable.encoded_indices
    return inputs[:, 0] * SECONDS_PER_DAY if variable.kind == "date" else inputs[:, 0]


def build_feature_axis(variable: Variable, *values: Floats) -> Axis:
    if variable.levels:
        level_count = len(variable.levels)
        ticks = tuple((float(index), level) for index, level in enumerate(variable.levels))
        stride = -(-level_count // _MAX_LABELED_LEVELS)
        return Axis(variable.label, (-0.5, level_count - 0.5), ticks=ticks[::stride])
    return Axis(variable.label, compute_limits(*values), is_date=variable.kind == "date")


def build_feature_grid(design: Design, index: int, x: Floats) -> Floats:
    """Return design rows with variable `index` at coordinates `x`, others at training means."""
    variable = design.variables[index]
    X = np.tile(_compute_training_means(design), (len(x), 1))
    numbers = x / SECONDS_PER_DAY if variable.kind == "date" else x
    variable.write_inputs(numbers, X[:, compute_input_slices(design.variables)[index]])
    return X


@memoize
def _compute_training_means(design: Design) -> Floats:
    """Return the means of the inputs, in which a row counts by its trials or exposure."""
    rows = design.get_slice(Partition.TRAIN)
    sizes = None if design.sizes is None else design.sizes[rows]
    means: Floats = np.average(design.X[rows], axis=0, weights=sizes)
    return means
