"""Matplotlib artists for shapes and literal text, in the colors and sizes of a `Style`."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from matplotlib.figure import Figure as Page
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from numpy.typing import ArrayLike

from regstudio.export.drawing import fonts
from regstudio.export.style import Style
from regstudio.figures.palette import resolve_color

_SCREEN_FONT_PIXELS = 12.5


@dataclass(frozen=True)
class Box:
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom


class Painter:
    """An artist factory for one page. The caller draws each artist or adds it to the page."""

    def __init__(self, page: Page, style: Style) -> None:
        self.page = page
        self.style = style
        self.em = style.font_size
        self.points_per_pixel = style.font_size / _SCREEN_FONT_PIXELS
        self.transform = Affine2D().scale(1 / 72) + page.dpi_scale_trans
        self.font_family = fonts.resolve_family(style.font)
        self.used_families: set[str] = set()
        """The font families used by `create_text` so far."""

    def get_color(self, role: str) -> str:
        return resolve_color(role, self.style.dark)

    def to_bbox(self, box: Box) -> TransformedBbox:
        corners = Bbox.from_extents(box.left, box.bottom, box.right, box.top)
        return TransformedBbox(corners, self.transform)

    def create_line(
        self, x: ArrayLike, y: ArrayLike, color: str, width: float = 1, **properties: Any
    ) -> Line2D:
        return Line2D(
            x,
            y,
            color=self.get_color(color),
            linewidth=width * self.points_per_pixel,
            solid_capstyle="butt",
            transform=self.transform,
            **properties,
        )

    def create_rectangle(self, box: Box, color: str, opacity: float = 1) -> Rectangle:
        return Rectangle(
            (box.left, box.bottom),
            box.width,
            box.height,
            facecolor=self.get_color(color),
            alpha=opacity,
            linewidth=0,
            transform=self.transform,
        )

    def create_text(
        self, x: float, y: float, text: str, color: str, is_bold: bool = False, **properties: Any
    ) -> Text:
        """Create text whose baseline starts at (x, y), unless `properties` set the alignment."""
        text = fonts.sanitize_text(text)
        families = fonts.select_families(text, self.font_family)
        self.used_families.update(families)
        return Text(
            x,
            y,
            text,
            color=self.get_color(color),
            # The generic family is the fallback for SVG viewers that lack the others.
            fontproperties=_create_font_properties((*families, "sans-serif"), self.em, is_bold),
            parse_math=False,
            rotation_mode="anchor",
            transform=self.transform,
            **properties,
        )

    def measure_text(self, text: str, is_bold: bool = False) -> float:
        return _measure_text_width(text, self.font_family, is_bold) * self.em

    def elide_text(
        self, text: str, max_width: float, is_bold: bool = False, keeps_end: bool = False
    ) -> str:
        """Return `text` on one line, with an ellipsis if it is wider than `max_width`.

        The ellipsis replaces the end of `text` or, with `keeps_end`, its middle.
        """
        full_text = text = " ".join(text.split())
        character_count = len(full_text)
        while character_count and (width := self.measure_text(text, is_bold)) > max_width:
            character_count = max(
                min(character_count - 1, int(character_count * max_width / width)), 0
            )
            end_count = character_count // 2 if keeps_end else 0
            text = full_text[: character_count - end_count].rstrip() + "…" * bool(character_count)
            text += full_text[len(full_text) - end_count :]
        return text


def _create_font_properties(
    families: tuple[str, ...], size: float, is_bold: bool
) -> FontProperties:
    return FontProperties(family=list(families), weight="bold" if is_bold else "normal", size=size)


@lru_cache(4096)
def _measure_text_width(text: str, primary_family: str, is_bold: bool) -> float:
    """Return the width of the widest line of `text`, in ems."""
    widths = [0.0]
    for line in filter(None, fonts.sanitize_text(text).splitlines()):
        font = _create_font_properties(fonts.select_families(line, primary_family), 1, is_bold)
        widths.append(text_to_path.get_text_width_height_descent(line, font, False)[0])
    return max(widths)
