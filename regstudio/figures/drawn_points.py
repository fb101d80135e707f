"""The fit pane for drawn points, and the conversion of plot coordinates to cell values."""

import math
from dataclasses import replace

import numpy as np

from regstudio.data.design import Design
from regstudio.data.encoding import Variable
from regstudio.data.reading.limits import MAX_TIMESTAMP, MIN_TIMESTAMP
from regstudio.data.table import SECONDS_PER_DAY, Table
from regstudio.data.target_cells import convert_to_target_cells
from regstudio.figures import fit
from regstudio.figures.log_axes import to_data_values
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Plot, Points, Text
from regstudio.i18n import gettext
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.linear import LinearEstimator
from regstudio.models.polynomial import get_term_spec

DEFAULT_AXIS_LIMITS = (0.0, 10.0)
_AXIS_RESOLUTION = 500
"""The approximate axis length in pixels. Cell values are rounded to the size of one pixel."""


def is_drawn_table(table: Table) -> bool:
    """Return whether `table` has exactly two numeric columns and no rows from a file."""
    return (
        not table.source_row_count and [column.kind for column in table.columns] == ["number"] * 2
    )


def build_points_figure(table: Table, settings: PaneSettings, caption: str) -> Figure:
    """Return a figure with only the points of `table`, for when no model can be fitted."""
    x_range, y_range = settings.zoom.get(0, (DEFAULT_AXIS_LIMITS, DEFAULT_AXIS_LIMITS))
    x, y = table.columns[0], table.columns[-1]
    layer: Layer = Points(x.values, y.values, row_ids=table.row_ids, color="point")
    if not table.row_count:
        layer = Text(
            sum(x_range) / 2, sum(y_range) / 2, gettext("Click to draw a point"), color="muted"
        )
        caption = gettext("no points yet")
    return Figure(caption, (Plot(Axis(x.name, x_range), Axis(y.name, y_range), (layer,)),))


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    """Return the fit figure, with `DEFAULT_AXIS_LIMITS` if they contain all points."""
    design = scene.design
    is_within_limits = all(
        ((values >= DEFAULT_AXIS_LIMITS[0]) & (values <= DEFAULT_AXIS_LIMITS[1])).all()
        for values in (design.X, design.y)
    )
    if is_within_limits and not settings.zoom and not design.target.outcomes:
        settings = replace(settings, zoom={0: (DEFAULT_AXIS_LIMITS, DEFAULT_AXIS_LIMITS)})
    figure, estimator = fit.PANE.build_figure(scene, settings), scene.estimator
    if scene.run is not None or get_manual_fit(scene) or not isinstance(estimator, LinearEstimator):
        return figure
    parameters = estimator.basis.to_parameters(
        solve_least_squares(design, get_term_spec(estimator)).coefficients
    )
    hint = gettext("Least squares: {equation}", equation=estimator.format_equation(parameters, 4))
    return replace(figure, hint=f"{hint} · {figure.caption}")


PANE = Pane("fit", gettext("Fit"), build_figure)


def compute_cell_values(
    table: Table,
    variables: tuple[Variable, Variable],
    plot: Plot,
    x: float,
    y: float,
    design: Design | None = None,
    row_id: int | None = None,
) -> dict[str, float]:
    """Return the cell values by column name for the point (x, y), clamped to the axis limits.

    Categorical features are omitted. The target of `design` gets a value that its family allows in
    the row `row_id`, or in a new row if that is None.
    """
    values = {}
    for variable, axis, position in zip(variables, (plot.x, plot.y), (x, y), strict=True):
        if variable.levels:
            continue
        low, high = axis.limits
        position, step = min(max(position, low), high), (high - low) / _AXIS_RESOLUTION
        if axis.is_log:
            step = position * math.log(high / low) / _AXIS_RESOLUTION
            position = float(to_data_values(axis, np.array(position)))
        value, next_value = variable.inverse_transform(
            np.array([position, position + step])
        ).tolist()
        if variable.kind == "date":
            has_time = (
                table.get_column(variable.column).values[:1_000] % SECONDS_PER_DAY > 0
            ).any()
            resolution = 1 if has_time else SECONDS_PER_DAY
            value = float(
                round(min(max(value, MIN_TIMESTAMP), MAX_TIMESTAMP - resolution) / resolution)
                * resolution
            )
        elif 0 < next_value - value < math.inf:
            value = round(value, -math.floor(math.log10(next_value - value)))
        if design and variable is design.target and value <= design.family.mean_limits[0]:
            value = float(f"{step:.1g}")
        values[variable.column] = value
    if design is not None:
        y_value = values.get(design.target.column, y)
        values |= convert_to_target_cells(design, table, y_value, row_id)
    return values
