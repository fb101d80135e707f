"""Render the playback of a run and its overlay runs to a GIF or MP4 file."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from regstudio.analysis.penalty_summary import format_step_penalty
from regstudio.analysis.step_summary import summarize_step
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.page_layout import Layout, View, build_cards, compute_layout, require_run
from regstudio.export.style import Style
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext
from regstudio.options import Options, declare_option
from regstudio.training.path_run import PathRun, list_path_penalties
from regstudio.training.playback_speed import TARGET_DURATION_SECONDS, PlaybackSpeed

if TYPE_CHECKING:
    from regstudio.export.drawing.page import Pixels

ANIMATION_SUFFIXES = (".gif", ".mp4")
DEFAULT_DPI = 100
MAX_PIXEL_COUNT = 4096 * 2304
FINAL_PAUSE_SECONDS = 1.5
"""The duration of the final frame."""


@dataclass(frozen=True)
class Timing(Options):
    seconds: float = declare_option(
        TARGET_DURATION_SECONDS,
        gettext("Seconds"),
        gettext(
            "How long a film's steps take, unless they are very few. The first get the most time."
        ),
        minimum=1,
        maximum=300,
    )
    fps: int = declare_option(
        20, gettext("Frame rate"), gettext("A film's frames per second."), minimum=1, maximum=50
    )


def compute_animation_layout(pane_count: int, style: Style) -> Layout:
    dpi = style.dpi or DEFAULT_DPI
    return compute_layout(pane_count, style, dpi, MAX_PIXEL_COUNT, has_banner=style.headings)


def get_last_step(scene: Scene) -> int:
    """Return the last step of the regularization path or, without one, of the longest run."""
    if (penalties := list_path_penalties(require_run(scene))) is not None:
        return len(penalties) - 1
    return max(run.last_step for run in (require_run(scene), *scene.get_overlay_runs()))


def schedule_frames(scene: Scene, timing: Timing) -> list[tuple[int | None, int]]:
    """Return `(step, frame_count)` pairs that follow the GUI's automatic playback speed.

    The step of the last pair is None, which selects each run's `final_step`.
    """
    run, last_step = require_run(scene), get_last_step(scene)
    if last_step < 1:
        raise InputError(gettext("This run has no steps to film. Train one step by step."))
    total_frame_count = max(round(timing.seconds * timing.fps), 2)
    final_frames = None, math.ceil(FINAL_PAUSE_SECONDS * timing.fps)
    if list_path_penalties(run) is not None:
        # Penalties are evenly spaced on a log scale, so each is shown for the same time.
        steps = np.rint(np.linspace(0, last_step, total_frame_count)).astype(int).tolist()
        return [*_count_repeats(steps), final_frames]
    times = np.linspace(0, TARGET_DURATION_SECONDS, total_frame_count)[:-1].tolist()
    # A run of a few steps, such as Newton's, would otherwise end before `timing.seconds`.
    pace = PlaybackSpeed()
    if pace.compute_step_after(0, TARGET_DURATION_SECONDS, last_step) > last_step + 1:
        pace = PlaybackSpeed(last_step / TARGET_DURATION_SECONDS)
    fractional_steps = (pace.compute_step_after(0, seconds, last_step) for seconds in times)
    steps = [math.floor(step) for step in fractional_steps if step < last_step]
    if run.final_step != run.last_step:
        # Skip `final_step`: there the panes draw the whole run, including later steps.
        steps = [step + (step == run.final_step) for step in steps] + [last_step] * timing.fps
    return [*_count_repeats(steps), final_frames]


def _count_repeats(steps: list[int]) -> list[tuple[int, int]]:
    return [(step, len(list(repeats))) for step, repeats in groupby(steps)]


class FrameRenderer:
    """Renders the page at an arbitrary step to RGBA pixels."""

    def __init__(self, views: Sequence[View], scene: Scene, style: Style) -> None:
        from regstudio.export.drawing.page import PaneRenderer

        self._views, self._scene, self._style = views, scene.with_path_step(0), style
        self._layout = layout = compute_animation_layout(len(views), style)
        # Video codecs require an even width and height.
        width, height = (count + count % 2 for count in layout.pixel_size)
        self._page: Pixels = np.zeros((height, width, 4), np.uint8)
        x_scale, y_scale = width / layout.width, height / layout.height
        self._areas = [
            self._page[
                height - round(top * y_scale) : height - round(bottom * y_scale),
                round(left * x_scale) : round(right * x_scale),
            ]
            for left, bottom, right, top in layout.cells
        ]
        if layout.banner_count:
            banners = self._page[: height - round(layout.cells[0][3] * y_scale)]
            self._areas += np.array_split(banners, layout.banner_count)
        self._pane_renderers = [
            PaneRenderer(area.shape[1], area.shape[0], layout.dpi, style) for area in self._areas
        ]

    def render_frame(self, overlay_step: int | None) -> Pixels:
        run = require_run(self._scene)
        step = run.final_step if overlay_step is None else min(overlay_step, run.last_step)
        # The steps of a regularization path do not apply to overlay runs.
        is_path = isinstance(run, PathRun)
        scene = replace(self._scene, step=step, overlay_step=None if is_path else overlay_step)
        cards = build_cards(self._views, scene, self._style)
        for card, renderer, area in zip(cards, self._pane_renderers, self._areas, strict=False):
            area[:] = renderer.render_card(card)
        if self._layout.banner_count:
            summary = summarize_step(run, step)
            step_label = format_step_penalty(run, step) or gettext(
                "step {step:,} of {last_step:,}",
                step=step if overlay_step is None else overlay_step,
                last_step=get_last_step(self._scene),
            )
            banners = self._list_banner_texts(summary.equation, step_label, summary.loss)
            for index, texts in enumerate(banners, len(cards)):
                self._areas[index][:] = self._pane_renderers[index].render_banner(*texts)
        return self._page.copy()

    def _list_banner_texts(
        self, equation: str, position: str, loss: str
    ) -> list[tuple[str, str, str]]:
        """Return each banner's texts. A title replaces the equation, unless `show_equation`."""
        title, style = self._layout.title, self._style
        if style.show_equation:
            return [(title, "", "")] * bool(title) + [(equation, position, loss)]
        return [(title or equation, position, loss) if style.headings else (title, "", "")]


def write_animation(
    views: Sequence[View], scene: Scene, style: Style, timing: Timing, destination: Destination
) -> None:
    from regstudio.export.encoders import write_gif, write_mp4

    suffix = destination.validate_path(ANIMATION_SUFFIXES)
    schedule, renderer = schedule_frames(scene, timing), FrameRenderer(views, scene, style)

    def iterate_frames() -> Iterator[tuple[Pixels, int]]:
        for index, (step, count) in enumerate(schedule):
            destination.on_progress(index / len(schedule))
            yield renderer.render_frame(step), count

    with destination.write_atomically() as temporary_path:
        if suffix == ".mp4":
            write_mp4(iterate_frames(), timing.fps, temporary_path)
        else:
            sample_steps = [schedule[i * (len(schedule) - 1) // 3][0] for i in range(4)]
            samples = [renderer.render_frame(step) for step in sample_steps]
            write_gif(iterate_frames(), timing.fps, temporary_path, samples)
