"""Rendering of cards to a static page or to animation frames."""

import io
import logging
import re
import textwrap
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Page
from matplotlib.text import Text
from numpy.typing import NDArray

from regstudio.export.drawing import fonts
from regstudio.export.drawing.frame import Frame, lay_out_frame
from regstudio.export.drawing.layers import LEGEND_ROW_HEIGHT_EM, draw_layer, draw_legend
from regstudio.export.drawing.painter import Box, Painter
from regstudio.export.page_layout import BANNER_HEIGHT_EM, Card, Layout
from regstudio.export.style import Style
from regstudio.figures.palette import resolve_color
from regstudio.figures.spec import Layer
from regstudio.i18n import gettext

Pixels = NDArray[np.uint8]
"""An RGBA image of shape (rows, columns, 4), with its origin at the top left."""

# A matplotlibrc file on this machine must not change what is exported.
matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "regstudio",
        "font.sans-serif": [fonts.BUNDLED_FAMILY],
        "agg.path.chunksize": 20_000,
        "image.composite_image": False,
    }
)
# Suppress warnings about fonts without a bold face and about tables that fontTools drops.
for _name in ("matplotlib.font_manager", "fontTools"):
    logging.getLogger(_name).setLevel(logging.ERROR)
_HINTING_FACTOR = 1.04
"""The ratio by which hinted text at a low resolution can exceed its measured width."""
_RC_PARAMS_LOCK = threading.Lock()
_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw_page(
    cards: Sequence[Card],
    layout: Layout,
    style: Style,
    file_format: str,
    summary_texts: tuple[str, str, str] | None = None,
) -> tuple[bytes, str]:
    """Return `cards` as a "png", "svg" or "pdf" file, and a warning about missing content.

    `summary_texts` are the equation, the position and the loss, for a banner below the title.
    """
    painter = _create_painter(layout.width, layout.height, layout.dpi, style)
    artists = _draw_banner(painter, Box(0, 0, layout.width, layout.height), layout.title, "", "")
    note = ""
    if summary_texts is not None:
        top = layout.height - BANNER_HEIGHT_EM * painter.em * bool(layout.title)
        banner = _draw_banner(painter, Box(0, 0, layout.width, top), *summary_texts, is_still=True)
        artists += banner
        if not any(
            isinstance(text, Text) and text.get_text() == summary_texts[0] for text in banner
        ):
            note = gettext("The equation is truncated. Use a wider figure or a smaller font.")
    for card, cell in zip(cards, layout.cells, strict=True):
        box = Box(*cell)
        frames, background_artists = _draw_frames(painter, box, card)
        artists += [
            *background_artists,
            *_draw_foreground(painter, box, card, frames, [0] * len(frames)),
        ]
    _add_artists(painter.page, artists)

    file = io.BytesIO()
    with _RC_PARAMS_LOCK:
        # Journals require TrueType fonts, but Matplotlib embeds PostScript ones only as Type 3.
        is_truetype = all(map(fonts.is_truetype, painter.used_families))
        matplotlib.rcParams["pdf.fonttype"] = 42 if is_truetype else 3
        painter.page.savefig(file, format=file_format, metadata=_METADATA[file_format])
    if fonts.LAST_RESORT_FAMILY in painter.used_families and file_format != "svg":
        return file.getvalue(), gettext("No installed font has some of these characters.")
    return file.getvalue(), note


class PaneRenderer:
    """Renders one card of an animation, caching the layers that are unchanged between frames."""

    def __init__(self, pixel_width: int, pixel_height: int, dpi: int, style: Style) -> None:
        self._box = Box(0, 0, pixel_width * 72 / dpi, pixel_height * 72 / dpi)
        self._painter = _create_painter(self._box.width, self._box.height, dpi, style)
        self._canvas = FigureCanvasAgg(self._painter.page)
        self._previous_card: Card | None = None
        self._frames: list[Frame] = []
        self._cached_layer_counts: list[int] = []
        self._background: Pixels | None = None

    def render_card(self, card: Card) -> Pixels:
        """Render `card`. The next call overwrites the returned buffer."""
        painter, plots = self._painter, card.figure.plots
        previous_plots = self._previous_card.figure.plots if self._previous_card else ()
        shared_counts = [0] * len(plots)
        if len(previous_plots) == len(plots):
            shared_counts = [
                _count_shared_layers(previous_plot.layers, plot.layers)
                for previous_plot, plot in zip(previous_plots, plots, strict=True)
            ]
        axes_changed = [(plot.x, plot.y, plot.has_equal_scales) for plot in plots] != [
            (plot.x, plot.y, plot.has_equal_scales) for plot in previous_plots
        ]
        if self._background is None or axes_changed or shared_counts != self._cached_layer_counts:
            self._frames, artists = _draw_frames(painter, self._box, card)
            for frame, plot, count in zip(self._frames, plots, shared_counts, strict=True):
                artists += _draw_layers(painter, frame, plot.layers[:count])
            self._background = self._draw_artists(artists, None).copy()
        self._previous_card, self._cached_layer_counts = card, shared_counts
        return self._draw_artists(
            _draw_foreground(painter, self._box, card, self._frames, shared_counts),
            self._background,
        )

    def render_banner(self, title: str, middle_text: str, right_text: str) -> Pixels:
        return self._draw_artists(
            _draw_banner(self._painter, self._box, title, middle_text, right_text), None
        )

    def _draw_artists(self, artists: Iterable[Artist], background: Pixels | None) -> Pixels:
        renderer = self._canvas.get_renderer()  # type: ignore[no-untyped-call]
        pixels: Pixels = np.asarray(renderer.buffer_rgba())
        if background is None:
            background_color = bytes.fromhex(self._painter.get_color("paper")[1:] + "ff")
            pixels.view(np.uint32)[:] = np.frombuffer(background_color, np.uint32)
        else:
            pixels[:] = background
        for artist in artists:
            artist.set_figure(self._painter.page)
            artist.draw(renderer)
        return pixels


def _create_painter(width: float, height: float, dpi: int, style: Style) -> Painter:
    size = width / 72, height / 72
    return Painter(Page(size, dpi, facecolor=resolve_color("paper", style.dark)), style)


def _add_artists(page: Page, artists: Iterable[Artist]) -> None:
    for artist in artists:
        artist.set_zorder(1)
        page.add_artist(artist)


def _count_shared_layers(previous: Sequence[Layer], current: Sequence[Layer]) -> int:
    """Return the number of leading layers that are identical in `previous` and `current`."""
    return sum(
        1 for _ in takewhile(lambda pair: pair[0] is pair[1], zip(previous, current, strict=False))
    )


def _draw_layers(painter: Painter, frame: Frame, layers: Iterable[Layer]) -> list[Artist]:
    return [artist for layer in layers for artist in draw_layer(painter, frame, layer)]


def _draw_frames(painter: Painter, box: Box, card: Card) -> tuple[list[Frame], list[Artist]]:
    """Lay out the plots of `card` in a row. Return their frames and background artists."""
    margin, plots = 0.6 * painter.em, card.figure.plots
    top = box.top - margin - 1.6 * painter.em * bool(card.title)
    content_box = Box(box.left, box.bottom + margin, box.right, top)
    width = (box.width - margin) / max(len(plots), 1)
    frames, artists = [], []
    for index, plot in enumerate(plots):
        left = box.left + margin + index * width
        plot_box = replace(content_box, left=left, right=left + width - margin)
        if plot.has_legend_above and any(layer.label for layer in plot.layers):
            plot_box = replace(plot_box, top=top - LEGEND_ROW_HEIGHT_EM * painter.em)
        frame, frame_artists = lay_out_frame(
            painter, plot_box, plot.x, plot.y, plot.has_equal_scales
        )
        frames.append(frame)
        artists += frame_artists
    if card.title:
        title = painter.elide_text(card.title, box.width - 2 * margin, is_bold=True)
        artists.append(
            painter.create_text(
                box.left + margin, top + 0.7 * painter.em, title, "ink", is_bold=True
            )
        )
    return frames, artists


def _draw_foreground(
    painter: Painter, box: Box, card: Card, frames: list[Frame], cached_layer_counts: list[int]
) -> list[Artist]:
    """Draw the legends, the caption, and each plot's layers after its `cached_layer_counts`."""
    em, caption = painter.em, card.figure.caption
    artists: list[Artist] = []
    for frame, plot, count in zip(frames, card.figure.plots, cached_layer_counts, strict=True):
        artists += _draw_layers(painter, frame, plot.layers[count:])
        artists += draw_legend(painter, frame.box, plot)
    if not frames:
        center = box.left + box.width / 2, box.bottom + box.height / 2
        wrapped_caption = textwrap.fill(caption, max(int(1.6 * box.width / em), 1))
        artists.append(
            painter.create_text(*center, wrapped_caption, "muted", ha="center", va="center")
        )
    elif card.title and caption:
        left = box.left + 1.4 * em + painter.measure_text(card.title, is_bold=True)
        caption = painter.elide_text(caption, box.right - 0.6 * em - left)
        artists.append(painter.create_text(left, box.top - 1.5 * em, caption, "muted"))
    return artists


def _draw_banner(
    painter: Painter,
    box: Box,
    title: str,
    middle_text: str,
    right_text: str,
    is_still: bool = False,
) -> list[Artist]:
    """Draw a header line with a bold `title` and two right-aligned texts.

    Unless `is_still`, the texts have minimum widths, so that they do not move between frames.
    """

    def measure_width(text: str, min_em_count: float, is_bold: bool) -> float:
        if not text:
            return 0.0
        width = _HINTING_FACTOR * painter.measure_text(text, is_bold=is_bold) + painter.em
        return width if is_still else max(width, min_em_count * painter.em)

    em, y = painter.em, box.top - 1.5 * painter.em
    right = box.right - 1.2 * em
    middle_text_end = right - measure_width(right_text, 12, True)
    title_width = middle_text_end - measure_width(middle_text, 10.5, False) - 0.6 * em
    elided_title = painter.elide_text(title, title_width / _HINTING_FACTOR, is_bold=True)
    if elided_title != title:
        # The leading digits of a number would read as a different value.
        title = re.sub(r"\d[\d.,]*…$", "…", elided_title)
    artists = [
        painter.create_text(box.left + 0.6 * em, y, title, "ink", is_bold=True),
        painter.create_text(middle_text_end, y, middle_text, "muted", ha="right"),
        painter.create_text(right, y, right_text, "ink", is_bold=True, ha="right"),
    ]
    return [artist for artist in artists if artist.get_text()]
