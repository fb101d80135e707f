"""The figure specification that both the window and the exporters render.

All text is literal, without markup. Coordinates are data values, also on log axes; dates are Unix
timestamps. A color is a role from `palette` or "#rrggbb". Sizes are in screen pixels.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

import numpy as np

from regstudio.arrays import Bools, Floats, Ints

Range = tuple[float, float]
Corner = Literal["upper left", "upper right", "lower left", "lower right"]
ViewRange = tuple[Range, Range]
"""The visible x range and y range."""
Symbol = Literal["dot", "ring", "square", "triangle", "diamond", "down", "plus", "cross", "star"]
SQUARE_EDGE_OPACITY = 0.35
CONTOUR_EDGE_OPACITY = 0.22
Tooltip = Callable[[int], str]
"""Maps the index of a point, segment or polygon to its hover text."""


def create_tooltip(text: str) -> Tooltip:
    """Return a tooltip that displays `text` for every index."""
    return lambda index: text


@dataclass(frozen=True, eq=False)
class Layer:
    _: KW_ONLY
    color: str = "ink"
    opacity: float = 1.0
    label: str = ""
    """The display text of the legend entry; empty for no entry."""
    name: str = ""
    """The key by which pointer tools identify the layer: an untranslated literal, or the name of
    the run, coefficient or network layer that it represents."""
    tooltip: Tooltip | None = None
    """Defaults to `name` or `label`, so a hoverable layer with a literal `name` needs one."""
    key: str = ""
    """The untranslated key by which users hide and rename the layer; see `overrides`."""
    level_key: str = ""
    """A second key, shared by the layers of one level of a category and by its legend entry."""


@dataclass(frozen=True, eq=False)
class Points(Layer):
    """Markers; rendered as a density image if their count exceeds `density.DENSITY_THRESHOLD`."""

    x: Floats
    y: Floats
    size: float = 7
    symbol: Symbol = "dot"
    row_ids: Ints | None = None
    """The table row id of each point."""
    get_row_name: Callable[[int], str] | None = field(default=None, repr=False)
    """Maps a row id to its name in the table's name column, or to the empty string."""
    is_hollow: bool = field(default=False, kw_only=True)
    is_y_jittered: bool = field(default=False, kw_only=True)
    """Whether each `y` is an integer plus an offset, which hover text omits."""
    marker_share: float = field(default=1.0, kw_only=True)
    """The layer's fraction of `DENSITY_THRESHOLD`. Below 1, its density image is translucent."""


@dataclass(frozen=True, eq=False)
class Line(Layer):
    """A polyline, with a gap at each non-finite value."""

    x: Floats
    y: Floats
    width: float = 2
    is_dashed: bool = False


@dataclass(frozen=True, eq=False)
class Segments(Layer):
    """Disconnected line segments; `x` and `y` have shape (segments, 2)."""

    x: Floats
    y: Floats
    width: float = 1
    cap_length: float = field(default=0, kw_only=True)
    """The length of a horizontal cap at each end, as on an error bar."""


@dataclass(frozen=True, eq=False)
class Polygons(Layer):
    """Filled shapes, such as bars or a band; `x` and `y` have shape (polygons, vertices)."""

    x: Floats
    y: Floats


@dataclass(frozen=True, eq=False)
class Squares(Layer):
    """Squares in device coordinates, regardless of the axis scales.

    Each has a vertical edge at `x` between the two values of `y`, whose shape is (squares, 2). It
    extends to the right of that edge, or to the left where `extends_left` is true.
    """

    x: Floats
    y: Floats
    extends_left: Bools

    def compute_corners(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return the (squares, 4) vertex coordinates for `x` and `y` in device coordinates."""
        opposite_x = x + np.abs(y[:, 1] - y[:, 0]) * np.where(self.extends_left, -1, 1)
        return np.column_stack([x, x, opposite_x, opposite_x]), y[:, [0, 1, 1, 0]]


@dataclass(frozen=True, eq=False)
class Rule(Layer):
    """A horizontal or vertical line that spans the plot."""

    value: float
    is_vertical: bool = False
    width: float = 1
    is_dashed: bool = False


@dataclass(frozen=True, eq=False)
class Span(Layer):
    """A shaded interval of the x axis."""

    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Contours(Layer):
    """Filled contours whose opacity increases with `z`; `x`, `y` and `z` are 2-D grids."""

    x: Floats
    y: Floats
    z: Floats
    levels: Floats
    level_labels: tuple[str, ...] = ()
    """The text on each level's contour; empty for no labels."""
    label_corner: Corner = "upper right"
    """The direction from the center of the plot in which labels are preferably placed."""

    @property
    def level_opacity(self) -> float:
        """The opacity of the fill that each level adds to the region where `z` exceeds it."""
        return float(1 - (1 - 0.45 * self.opacity) ** (1 / len(self.levels)))


@dataclass(frozen=True, eq=False)
class Image(Layer):
    """A raster on linear axes, with its origin at the bottom left.

    `values` are in [−1, 1]: the magnitude is the opacity, and the sign selects the color.
    """

    values: Floats
    view_range: ViewRange
    negative_color: str = "negative"


@dataclass(frozen=True, eq=False)
class Text(Layer):
    x: float
    y: float
    text: str
    anchor: tuple[float, float] = (0.5, 0.5)
    """The point of the bounding box at (x, y), from (0, 0) at bottom left to (1, 1)."""
    max_size: tuple[float, float] | None = None
    """The maximum width and height in data units. Larger text is scaled down or omitted."""


@dataclass(frozen=True)
class ZeroBreak:
    """A break in a log x axis, before which layers draw the value 0 at a positive coordinate."""

    zero_position: float
    position: float


@dataclass(frozen=True)
class Axis:
    label: str
    limits: Range
    is_log: bool = False
    is_date: bool = False
    ticks: tuple[tuple[float, str], ...] | None = None
    """Fixed (position, label) pairs that replace the automatic ticks."""
    is_integer: bool = False
    """Whether ticks are restricted to integers."""
    is_visible: bool = True
    zero_break: ZeroBreak | None = field(default=None, kw_only=True)
    default_label: str = field(default="", kw_only=True)
    """The pane's own `label`, if the user has replaced it."""


@dataclass(frozen=True, eq=False)
class Plot:
    """Layers are drawn in order. Leading and trailing ones of the last frame are cached."""

    x: Axis
    y: Axis
    layers: tuple[Layer, ...]
    legend_corner: Corner = "upper right"
    tooltip_at: Callable[[float, float], str] | None = None
    """Maps data coordinates (x, y) to hover text."""
    has_equal_scales: bool = field(default=False, kw_only=True)
    """Whether a unit has the same length on both axes, which must be linear. Renderers expand the
    limits of one axis to fill the frame."""
    is_rotatable: bool = field(default=False, kw_only=True)
    """Whether the plot is a 3-D projection, which takes the keyboard focus for the arrow keys."""
    accepts_keys: bool = field(default=False, kw_only=True)
    """Whether Tab reaches the plot, because the arrow keys change one of its settings."""
    has_legend_above: bool = field(default=False, kw_only=True)
    """Whether the legend is a row above the frame, because the layers leave no corner free."""
    legend_inset: float = field(default=0.0, kw_only=True)
    """The fraction of the frame's height, at its top and bottom, that the legend leaves clear."""

    @property
    def view_range(self) -> ViewRange:
        return self.x.limits, self.y.limits


@dataclass(frozen=True)
class Choice:
    """A setting of one pane. Without `values` it is a toggle, whose value is "on" or ""."""

    key: str
    label: str
    value: str
    values: Mapping[str, str] | None = None
    has_control: bool = field(default=True, kw_only=True)
    """False for a setting that a pointer tool changes, instead of a menu or combo box."""
    is_menu_only: bool = field(default=False, kw_only=True)
    """Whether the pane's menu lists the setting without adding a combo box or a button for it."""
    is_saved: bool = field(default=True, kw_only=True)
    """Whether the project stores the value that the user selects."""
    limits: Range | None = field(default=None, kw_only=True)
    """The range of a numeric setting, which has no `values` and no control."""


@dataclass(frozen=True, eq=False)
class Figure:
    """A row of plots. If `plots` is empty, `caption` is the placeholder text."""

    caption: str
    plots: tuple[Plot, ...] = ()
    choices: tuple[Choice, ...] = ()
    hint: str = ""
    """Replaces `caption` in the window, but not in exported files."""
    warning: str = field(default="", kw_only=True)
    """The part of `caption` that states which data cannot be drawn."""
    hidden_layers: tuple[Layer, ...] = field(default=(), kw_only=True)
