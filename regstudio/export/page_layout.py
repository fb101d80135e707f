"""The panes to export, and their grid layout on the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from regstudio.errors import InputError
from regstudio.export.style import POINTS_PER_UNIT, Style
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Figure
from regstudio.i18n import gettext
from regstudio.training.run import Run

BANNER_HEIGHT_EM = 2.2
"""The height of the banner above the grid, as a multiple of the font size."""
_DEFAULT_WIDTHS_CM = (16, 24, 33)
"""The page width for one, two, and three or more columns of panes."""
_DEFAULT_ASPECT_RATIO = 0.68
_MAX_SIDE_PIXELS = 2**15 - 1
_MAX_PAGE_POINTS = 200 * 72
"""The maximum page width and height in PDF."""


@dataclass(frozen=True)
class View:
    """A pane with its user settings."""

    pane: Pane
    settings: PaneSettings = field(default_factory=PaneSettings)


@dataclass(frozen=True)
class Card:
    """A figure with its heading. If `title` is empty, the caption is omitted too."""

    title: str
    figure: Figure


def require_run(scene: Scene) -> Run:
    if scene.run is None:
        raise InputError(gettext("There is no run to export yet. Press Train first."))
    return scene.run


def build_cards(views: Sequence[View], scene: Scene, style: Style) -> list[Card]:
    """Build a card per view. For a single view, `style` overrides the title and axis labels."""
    cards = [
        Card(view.pane.title * style.headings, view.pane.build_figure(scene, view.settings))
        for view in views
    ]
    if len(cards) > 1:
        return cards
    title, figure = cards[0].title, cards[0].figure
    plots = tuple(
        replace(
            plot,
            x=replace(plot.x, label=style.x_label or plot.x.label),
            y=replace(plot.y, label=(index == 0 and style.y_label) or plot.y.label),
        )
        for index, plot in enumerate(figure.plots)
    )
    caption = figure.caption if style.headings or not plots else ""
    return [Card(style.title or title, replace(figure, caption=caption, plots=plots))]


@dataclass(frozen=True)
class Layout:
    """Lengths are in points."""

    width: float
    height: float
    dpi: int
    title: str
    """The text of the banner above the grid."""
    banner_count: int
    """The number of text lines above the grid: the title and the equation have one each."""
    cells: tuple[tuple[float, float, float, float], ...]
    """Each card's left, bottom, right and top."""

    @property
    def pixel_size(self) -> tuple[int, int]:
        return round(self.width * self.dpi / 72), round(self.height * self.dpi / 72)


def compute_layout(
    pane_count: int, style: Style, dpi: int, max_pixel_count: int, has_banner: bool = False
) -> Layout:
    """Compute a grid of `pane_count` cells. The cells of the last row expand to the full width."""
    title = style.title or "" if pane_count > 1 else ""
    banner_count = max(bool(title) + style.show_equation, int(has_banner))
    banner_height = BANNER_HEIGHT_EM * style.font_size * banner_count
    column_count = math.ceil(math.sqrt(pane_count))
    width = _DEFAULT_WIDTHS_CM[min(column_count, 3) - 1] * POINTS_PER_UNIT["cm"]
    if style.width is not None:
        width = style.width * POINTS_PER_UNIT[style.unit]
        column_count = min(column_count, max(int(width / (20 * style.font_size)), 1))
    row_count = math.ceil(pane_count / column_count)
    height = banner_height + row_count * _DEFAULT_ASPECT_RATIO * width / column_count
    if style.height is not None:
        height = style.height * POINTS_PER_UNIT[style.unit]
    if max(width, height) > _MAX_PAGE_POINTS:
        raise InputError(
            gettext("A figure measures at most 200 inches (508 cm) each way."), "width"
        )
    pixel_width, pixel_height = (max(round(length * dpi / 72), 1) for length in (width, height))
    if (
        pixel_width * pixel_height > max_pixel_count
        or max(pixel_width, pixel_height) > _MAX_SIDE_PIXELS
    ):
        raise InputError(
            gettext(
                "That is {width:,} × {height:,} pixels; the limit is {max_pixel_count:,} in all "
                "and {max_side_length:,} each way. Use a smaller size or fewer dots per inch.",
                width=pixel_width,
                height=pixel_height,
                max_pixel_count=max_pixel_count,
                max_side_length=_MAX_SIDE_PIXELS,
            ),
            "dpi",
        )
    cells, cell_height = [], (height - banner_height) / row_count
    for index in range(pane_count):
        row, column = divmod(index, column_count)
        cell_width = width / min(column_count, pane_count - row * column_count)
        bottom = (row_count - row - 1) * cell_height
        cells.append((column * cell_width, bottom, (column + 1) * cell_width, bottom + cell_height))
    return Layout(width, height, dpi, title, banner_count, tuple(cells))
