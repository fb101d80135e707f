"""Frame time with four panes: training compared with replay, and large with small data.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.window
"""

import gc
import math
import statistics
import tempfile
import time
from contextlib import contextmanager

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEventLoop, QSettings, QStandardPaths, Qt, QTimer
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from regstudio.__main__ import GC_ALLOCATION_THRESHOLD
from regstudio.gui.features import build_window
from regstudio.training.playback_speed import PlaybackSpeed
from tests.benchmarks.measuring import (
    make_project,
    make_synthetic_data,
    measure_min_seconds,
    print_timing,
)

SMALL_ROW_COUNT, LARGE_ROW_COUNT = 1_000, 1_000_000
SMALL_STEP_COUNT, DEFAULT_STEP_COUNT, LARGE_STEP_COUNT = 1_000, 300_000, 1_000_000
REPLAY_SECONDS = 3


def wait_until(predicate):
    """Run the event loop until `predicate`, which is polled every 5 ms, returns true."""
    loop, timer = QEventLoop(), QTimer(interval=5)

    def poll_predicate():
        if predicate():
            loop.quit()

    timer.timeout.connect(poll_predicate)
    timer.start()
    loop.exec()


def wait_seconds(seconds):
    deadline = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > deadline)


def wait_until_idle(window):
    wait_until(lambda: window.session.is_idle and not window.trainer.is_busy)


@contextmanager
def open_window(project=None):
    """Yield a window configured as the application's is, but with temporary settings."""
    application = QApplication.instance() or QApplication(["regstudio-benchmark"])
    QStandardPaths.setTestModeEnabled(True)
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    with tempfile.TemporaryDirectory() as settings_directory, threadpool_limits(1, "blas"):
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)
        window = build_window()
        window.close_guards.clear()
        window.show()
        gc.freeze()
        if project is not None:
            window.session.open_project(project)
        wait_until_idle(window)
        yield window
        window.close()
        window.deleteLater()
        application.processEvents()


def measure_frame_seconds(window, is_finished):
    """Return the median time to build and paint a frame, until `is_finished` returns true."""
    durations: list[float] = []
    connection = window.session.frame_scheduler.frame_finished.connect(durations.append)
    wait_until(is_finished)
    window.session.frame_scheduler.disconnect(connection)
    return statistics.median(durations)


def report_stall(window, label, action):
    """Print the longest interval between timer ticks, from `action` until `window` is idle."""
    tick_times = [time.perf_counter()]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: tick_times.append(time.perf_counter()))
    timer.start()
    QTimer.singleShot(0, action)
    for _ in range(2):
        wait_seconds(0.03)
        wait_until_idle(window)
    timer.stop()
    total_seconds, stall_seconds = tick_times[-1] - tick_times[0], np.diff(tick_times).max()
    print_timing(f"{label} ({total_seconds:.1f} s)", stall_seconds, 0.1, max_slowdown=1)


def measure_frames(row_count, feature_count, step_count):
    """Return the median frame seconds during unpaced training, and during the run's replay."""
    project = make_project(*make_synthetic_data(row_count, feature_count))
    project = project.with_options(solver="descent", learning_rate=3 / step_count, steps=step_count)
    with open_window(project) as window:
        window.player.set_pace(PlaybackSpeed(math.inf))
        window.trainer.start_run()
        live_seconds = measure_frame_seconds(window, lambda: not window.trainer.is_busy)
        wait_until_idle(window)
        window.player.set_pace(PlaybackSpeed(step_count / REPLAY_SECONDS))
        window.player.start_playback()
        return live_seconds, measure_frame_seconds(window, lambda: not window.player.is_playing)


def measure_frame_cpu_seconds(row_count, feature_count, family):
    """Return the GUI thread's median CPU time per frame, while stepping through a recording."""
    X, y = make_synthetic_data(row_count, feature_count)
    eta, generator = (y - y.mean()) / y.std(), np.random.default_rng(0)
    if family == "binomial":
        y = 2 * eta > generator.logistic(size=row_count)
    elif family == "poisson":
        y = generator.poisson(np.exp(eta))
    project = make_project(X, y)
    project = project.with_setup(project.data.setup.with_values(family=family))
    with open_window(project.with_options(solver="descent", steps=100)) as window:
        window.player.set_pace(PlaybackSpeed(math.inf))
        window.trainer.start_run()
        wait_until_idle(window)
        frame_times = []
        connection = window.session.frame_scheduler.frame_finished.connect(
            lambda _: frame_times.append(time.thread_time())
        )
        window.player.set_pace(PlaybackSpeed(100 / REPLAY_SECONDS))
        window.player.start_playback()
        wait_until(lambda: not window.player.is_playing)
        window.session.frame_scheduler.disconnect(connection)
        return statistics.median(np.diff(frame_times))


def compare_family_frames():
    for row_count in (SMALL_ROW_COUNT, 100_000):
        for feature_count in (1, 2, 10):
            line_seconds = measure_frame_cpu_seconds(row_count, feature_count, "gaussian")
            for family in ("binomial", "poisson"):
                print_timing(
                    f"{family} / least squares, CPU, {row_count:,} x {feature_count}",
                    measure_frame_cpu_seconds(row_count, feature_count, family),
                    line_seconds,
                    max_slowdown=1.5,
                )


def measure_scatter_frame(row_count, style):
    """Return the seconds to repaint a line over a pyqtgraph scatter plot."""
    X, y = make_synthetic_data(row_count, 1)
    plot = pg.PlotWidget()
    plot.addItem(pg.ScatterPlotItem(X[:, 0], y, **style))
    line = plot.plot([0, 1], [0, 1])
    plot.resize(430, 330)
    plot.show()
    wait_seconds(0.1)

    def paint_frame():
        line.setData([X.min(), X.max()], np.sort(y[:2]) + time.perf_counter() % 1)
        plot.viewport().repaint()

    seconds = measure_min_seconds(paint_frame, 3)
    plot.close()
    return seconds


def main():
    replay_seconds = {}
    for feature_count in (1, 10):
        for row_count in (SMALL_ROW_COUNT, LARGE_ROW_COUNT):
            live_seconds, seconds = measure_frames(row_count, feature_count, DEFAULT_STEP_COUNT)
            replay_seconds[row_count, feature_count] = seconds
            label = f"unpaced training / replay, {row_count:,} x {feature_count}"
            print_timing(label, live_seconds, seconds, max_slowdown=1.5)
        print_timing(
            f"{LARGE_ROW_COUNT:,} rows / {SMALL_ROW_COUNT:,} rows, {feature_count} features",
            replay_seconds[LARGE_ROW_COUNT, feature_count],
            replay_seconds[SMALL_ROW_COUNT, feature_count],
            max_slowdown=1.5,
        )
    print_timing(
        f"after {LARGE_STEP_COUNT:,} steps / after {SMALL_STEP_COUNT:,}",
        measure_frames(SMALL_ROW_COUNT, 1, LARGE_STEP_COUNT)[1],
        measure_frames(SMALL_ROW_COUNT, 1, SMALL_STEP_COUNT)[1],
        max_slowdown=1.5,
    )
    for name, style in (("default", {}), ("small dots", {"pen": None, "size": 4})):
        print_timing(
            f"four panes / one scatter ({name}), {LARGE_ROW_COUNT:,} rows",
            replay_seconds[LARGE_ROW_COUNT, 1],
            measure_scatter_frame(LARGE_ROW_COUNT, style),
            min_speedup=20,
        )
    compare_family_frames()


if __name__ == "__main__":
    main()
