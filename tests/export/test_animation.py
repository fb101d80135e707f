from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from regstudio.errors import InputError
from regstudio.export.animation import (
    FINAL_PAUSE_SECONDS,
    FrameRenderer,
    Timing,
    schedule_frames,
    write_animation,
)
from regstudio.export.destination import Destination
from regstudio.export.page_layout import View
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.export import runs

STYLE = Style(width=14, height=6, dpi=71)
SHORT_TIMING = Timing(seconds=1, fps=8)
VIEWS = [View(PANES["fit"]), View(PANES["loss"])]


@pytest.fixture(scope="module")
def scene():
    return Scene.from_final_step(
        runs.train_model(runs.make_simple_table(), features=("x",), steps=200)
    )


def test_schedule_includes_initial_steps_and_final_pause():
    schedule = schedule_frames(
        Scene.from_final_step(runs.train_model(runs.make_simple_table(), steps=10_000)), Timing()
    )
    assert [step for step, _ in schedule[:10]] == list(range(10))
    assert schedule[0][1] >= 5
    assert schedule[-1] == (None, FINAL_PAUSE_SECONDS * 20)
    assert sum(count for _, count in schedule) / 20 == pytest.approx(
        10 + FINAL_PAUSE_SECONDS, abs=0.2
    )


def test_early_stopped_schedule_ends_with_last_step_then_best_step():
    run = TrainingLoop(
        load_examples()["curve"].open_project().build_estimator()
    ).run_to_completion()
    steps = [
        step for step, _ in schedule_frames(Scene.from_final_step(run), Timing(fps=50, seconds=60))
    ]
    assert steps[-2:] == [run.last_step, None]
    assert steps[:-1] == sorted(set(steps[:-1]) - {run.best_step})


def test_frame_is_independent_of_render_order(scene):
    views = [View(pane) for pane in PANES.values() if pane.is_applicable(scene)][:6]
    renderer = FrameRenderer(views, scene, Style(dpi=40))
    for step in (0, 1, 2, 200, 50):
        frame = renderer.render_frame(step)
    assert np.array_equal(frame, FrameRenderer(views, scene, Style(dpi=40)).render_frame(50))


def test_gif_frames_and_durations_match_schedule(scene, tmp_path):
    write_animation(VIEWS, scene, STYLE, SHORT_TIMING, Destination(tmp_path / "a.gif"))
    renderer = FrameRenderer(VIEWS, scene, STYLE)
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.info["loop"] == 0
        frames = ImageSequence.Iterator(animation)
        for frame, (step, count) in zip(frames, schedule_frames(scene, SHORT_TIMING), strict=True):
            decoded = np.asarray(frame.convert("RGB")).astype(int)
            errors = np.abs(decoded - renderer.render_frame(step)[..., :3])
            assert errors.mean() < 0.3
            assert errors.max() < 60
            assert frame.info["duration"] == pytest.approx(count * 125, abs=10)


def test_mp4_frames_match_rendered_frames(scene, tmp_path):
    write_animation(VIEWS, scene, STYLE, SHORT_TIMING, Destination(tmp_path / "a.mp4"))
    with av.open(tmp_path / "a.mp4") as animation:
        codec = animation.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        frames = [
            frame.to_ndarray(format="rgb24").astype(int) for frame in animation.decode(video=0)
        ]
    assert len(frames) == sum(count for _, count in schedule_frames(scene, SHORT_TIMING))
    start, end = (
        FrameRenderer(VIEWS, scene, STYLE).render_frame(step)[..., :3] for step in (0, 200)
    )
    assert np.abs(frames[0] - start).mean() < min(3, np.abs(frames[0] - end).mean())
    assert np.abs(frames[-1] - end).mean() < min(3, np.abs(frames[-1] - start).mean())


def test_overlay_run_is_rendered_and_extends_schedule(scene):
    assert schedule_frames(scene, Timing())[-2][0] < 200
    estimator = type(scene.estimator)(
        scene.design, scene.estimator.options.with_implied_values(steps=900)
    )
    overlay_run = replace(TrainingLoop(estimator, 2).run_to_completion(), color="#ff0000")
    assert schedule_frames(replace(scene, runs=(scene.run, overlay_run)), Timing())[-2][0] > 800
    for overlay_runs, is_visible in (((), False), ((overlay_run,), True)):
        frame = FrameRenderer(
            VIEWS, replace(scene, runs=(scene.run, *overlay_runs)), STYLE
        ).render_frame(20)
        assert (frame[..., 0].astype(int) - frame[..., 1] > 100).any() == is_visible


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
def test_cancellation_preserves_existing_file(scene, tmp_path, name):
    def cancel_export(fraction):
        if fraction > 0.2:
            raise KeyboardInterrupt

    (tmp_path / name).write_text("older")
    with pytest.raises(KeyboardInterrupt):
        write_animation(
            VIEWS,
            scene,
            STYLE,
            SHORT_TIMING,
            Destination(tmp_path / name, on_progress=cancel_export),
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


def test_run_without_steps_raises_input_error(tmp_path):
    scene = Scene.from_final_step(runs.train_model(runs.make_simple_table()))
    with pytest.raises(InputError, match="no steps"):
        write_animation(VIEWS, scene, STYLE, SHORT_TIMING, Destination(tmp_path / "a.gif"))
