"""Export one pane, or a grid of panes, as a PNG, SVG or PDF file."""

from collections.abc import Sequence
from dataclasses import dataclass

from regstudio.analysis.penalty_summary import format_step_penalty
from regstudio.analysis.step_summary import summarize_step
from regstudio.export.destination import Destination
from regstudio.export.page_layout import Layout, View, build_cards, compute_layout, require_run
from regstudio.export.style import Style
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
DEFAULT_DPI = 300
MAX_PIXEL_COUNT = 80_000_000


@dataclass(frozen=True)
class RenderedFigure:
    data: bytes
    note: str
    """A warning about content that could not be rendered, or empty."""


def compute_figure_layout(pane_count: int, style: Style) -> Layout:
    return compute_layout(pane_count, style, style.dpi or DEFAULT_DPI, MAX_PIXEL_COUNT)


def _build_summary_texts(scene: Scene) -> tuple[str, str, str]:
    """Return the equation, the cursor's position (empty at an unpenalized result) and the loss."""
    run, step = require_run(scene), scene.step
    summary, position = summarize_step(run, step), format_step_penalty(run, step)
    if not (position or scene.is_at_final_step):
        position = gettext("step {step:,} of {last_step:,}", step=step, last_step=run.last_step)
    return summary.equation, position, summary.loss


def render_figure(
    views: Sequence[View], scene: Scene, style: Style, file_format: str
) -> RenderedFigure:
    """Render `views` in `file_format`, which is "png", "svg" or "pdf"."""
    from regstudio.export.drawing.page import draw_page

    layout = compute_figure_layout(len(views), style)
    summary_texts = _build_summary_texts(scene) if style.show_equation else None
    cards = build_cards(views, scene, style)
    data, note = draw_page(cards, layout, style, file_format, summary_texts)
    warnings = [f"{card.figure.warning}." for card in cards if card.figure.warning]
    return RenderedFigure(data, " ".join(filter(None, [*warnings, note])))


def write_figure(
    views: Sequence[View], scene: Scene, style: Style, destination: Destination
) -> str:
    """Write `views` to `destination`, and return `RenderedFigure.note`."""
    figure = render_figure(views, scene, style, destination.validate_path(FIGURE_SUFFIXES)[1:])
    destination.on_progress(1)
    with destination.write_atomically() as temporary_path:
        temporary_path.write_bytes(figure.data)
    return figure.note
