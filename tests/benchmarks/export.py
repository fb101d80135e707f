"""Export of a scatter plot and of an animation, compared with Matplotlib."""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.figure import Figure

from regstudio.export.animation import (
    Timing,
    compute_animation_layout,
    schedule_frames,
    write_animation,
)
from regstudio.export.destination import Destination
from regstudio.export.figure import compute_figure_layout, write_figure
from regstudio.export.page_layout import View
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.benchmarks.measuring import make_project, measure_min_seconds, print_timing

MIN_SPEEDUP = 2
POINT_COUNT = 1_000_000
FRAME_COUNT = 200


def create_figure(layout):
    return Figure((layout.width / 72, layout.height / 72), layout.dpi)


def benchmark_figure(output_directory):
    generator = np.random.default_rng(0)
    x = generator.normal(size=POINT_COUNT)
    y = 2 * x + generator.normal(size=len(x))
    project = make_project(x[:, None], y)
    # One run per repetition, so that none benefits from the caches of the previous one.
    scenes = [
        Scene.from_final_step(TrainingLoop(project.build_estimator()).run_to_completion())
        for _ in range(3)
    ]

    def export_figure():
        destination = Destination(output_directory / "regstudio.png")
        write_figure([View(PANES["fit"])], scenes.pop(), Style(), destination)

    def export_baseline_figure():
        figure = create_figure(compute_figure_layout(1, Style()))
        axes = figure.add_subplot(xlabel="x", ylabel="y")
        axes.scatter(x, y, s=8)
        axes.plot([-5, 5], [-10, 10], label="fit")
        axes.legend(loc="upper left")
        figure.savefig(output_directory / "baseline.png")

    seconds = measure_min_seconds(export_figure, 3)
    baseline_seconds = measure_min_seconds(export_baseline_figure, 3)
    print_timing(f"{POINT_COUNT:,} points to PNG", seconds, baseline_seconds, MIN_SPEEDUP)


def write_baseline_animation(run, steps, path):
    """Animate four panes by updating their artists, as Matplotlib's examples do."""
    figure = create_figure(compute_animation_layout(4, Style()))
    (fit_axes, surface_axes), (loss_axes, parameter_axes) = figure.subplots(2, 2)
    x, y, losses = run.design.X[:, 0], run.design.y, run.recording.loss.values
    b, w = run.estimator.compute_coefficients(run.recording.snapshots.values).T
    all_steps, title = np.arange(len(w)), figure.suptitle("")

    fit_axes.scatter(x, y)
    fit_axes.plot(x, w[-1] * x + b[-1], "--", label="least squares")
    (fit_line,) = fit_axes.plot(x, y, label="run 1")
    residual_lines = fit_axes.vlines(x, y, y)
    w_grid, b_grid = np.meshgrid(np.linspace(-1, 5, 80), np.linspace(-1, 8, 80))
    loss_grid = ((w_grid[..., None] * x + b_grid[..., None] - y) ** 2).mean(axis=-1)
    surface_axes.contourf(w_grid, b_grid, loss_grid, 14)
    (trajectory_line,) = surface_axes.plot(w, b)
    (loss_line,) = loss_axes.semilogy(all_steps, losses, label="run 1")
    loss_axes.axhline(losses[-1], linestyle="--", label="lowest possible")
    (w_line,) = parameter_axes.plot(all_steps, w, label="w")
    (b_line,) = parameter_axes.plot(all_steps, b, label="b")
    fit_axes.set(title="Fit", xlabel="x", ylabel="y")
    surface_axes.set(title="Loss surface", xlabel="w", ylabel="b")
    loss_axes.set(title="Loss", xlabel="step", ylabel="mean squared error")
    parameter_axes.set(title="Parameters", xlabel="step", ylabel="value")
    for axes in (fit_axes, loss_axes, parameter_axes):
        axes.legend(loc="upper right")

    def update_artists(step):
        prefix, predictions = slice(step + 1), w[step] * x + b[step]
        title.set_text(f"y = {w[step]:.4g} x + {b[step]:.4g}, step {step}, MSE {losses[step]:.5g}")
        fit_line.set_ydata(predictions)
        residual_lines.set_segments(np.stack([np.c_[x, y], np.c_[x, predictions]], axis=1))
        trajectory_line.set_data(w[prefix], b[prefix])
        for line, values in ((loss_line, losses), (w_line, w), (b_line, b)):
            line.set_data(all_steps[prefix], values[prefix])

    FuncAnimation(figure, update_artists, steps).save(path, PillowWriter(20))


def benchmark_animation(output_directory):
    project = load_examples()["line"].open_project()
    run = TrainingLoop(project.build_estimator()).run_to_completion()
    scene = Scene.from_final_step(run)
    timings = (Timing(seconds=count / 20) for count in range(FRAME_COUNT, 2 * FRAME_COUNT))
    timing = next(
        timing for timing in timings if len(schedule_frames(scene, timing)) >= FRAME_COUNT
    )
    steps = [run.last_step if step is None else step for step, _ in schedule_frames(scene, timing)]
    views = [View(PANES[name]) for name in ("fit", "surface", "loss", "parameters")]
    destination = Destination(output_directory / "regstudio.gif")
    seconds = measure_min_seconds(
        lambda: write_animation(views, scene, Style(), timing, destination), 1
    )
    baseline_seconds = measure_min_seconds(
        lambda: write_baseline_animation(run, steps, output_directory / "baseline.gif"), 1
    )
    label = f"{len(steps)} distinct frames of four panes to GIF"
    print_timing(label, seconds, baseline_seconds, MIN_SPEEDUP)


def main():
    with tempfile.TemporaryDirectory() as output_directory:
        benchmark_figure(Path(output_directory))
        benchmark_animation(Path(output_directory))


if __name__ == "__main__":
    main()
