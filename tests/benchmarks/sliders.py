"""The rate at which the panes show new previews while a slider is dragged.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.sliders [OPTION ...]
"""

import sys
import time

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest

from tests.benchmarks.measuring import make_project, make_synthetic_data, print_timing
from tests.benchmarks.window import open_window, wait_seconds, wait_until_idle

TARGET_FRAME_SECONDS = 1 / 30
SWEEP_SECONDS = 1.5
"""The time in which the pointer crosses the slider. A drag crosses it twice."""
POINTER_INTERVAL_MS = 8
CASES = (
    # option, model, feature count, other options
    ("learning_rate", "linear", 1, {"solver": "descent"}),
    ("learning_rate", "linear", 10, {"solver": "descent"}),
    ("learning_rate", "linear", 1, {"solver": "descent", "batch_size": 32}),
    ("degree", "linear", 1, {"solver": "exact"}),
    ("degree", "linear", 1, {"solver": "descent"}),
    ("penalty", "ridge", 1, {"degree": 10}),
    ("penalty", "lasso", 1, {"degree": 10}),
    ("penalty", "lasso", 10, {}),
)


def measure_drag(window, option_name):
    """Return the mean seconds per frame with a new value, and the mean CPU seconds per frame.

    Time in which the panes already show the slider's value, as between two degrees, is excluded.
    """
    session, slider = window.session, window.model_panel.get_editor(option_name).slider
    frame_values, waiting_seconds, waiting_since = [], 0.0, None

    def move_pointer():
        nonlocal waiting_since
        fraction = 1 - abs((time.perf_counter() - start_time) / SWEEP_SECONDS - 1)
        QTest.mouseMove(slider, QPoint(round(fraction * slider.width()), 5))
        if waiting_since is None and frame_values[-1:] != [slider.dragged_value]:
            waiting_since = time.perf_counter()

    def record_frame():
        nonlocal waiting_seconds, waiting_since
        if session.preview_run is None or waiting_since is None:
            return
        value, now = (
            getattr(session.preview_run.estimator.options, option_name),
            time.perf_counter(),
        )
        if frame_values[-1:] != [value]:
            frame_values.append(value)
            waiting_seconds += now - waiting_since
            waiting_since = None if value == slider.dragged_value else now

    timer = QTimer(interval=POINTER_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(move_pointer)
    connection = session.frame_scheduler.frame_finished.connect(record_frame)
    QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=QPoint(slider.width() // 5, 5))
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    timer.start()
    wait_seconds(2 * SWEEP_SECONDS)
    timer.stop()
    cpu_seconds = time.process_time() - start_cpu_time
    session.frame_scheduler.disconnect(connection)
    slider.cancel_drag()
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton)
    return np.array([waiting_seconds, cpu_seconds]) / max(len(frame_values), 1)


def main():
    for option_name, model, feature_count, options in CASES:
        if option_name not in (sys.argv[1:] or [option_name]):
            continue
        for row_count in (1_000, 100_000):
            project = make_project(*make_synthetic_data(row_count, feature_count))
            project = project.with_model(model).with_options(**options)
            with open_window(project) as window:
                window.trainer.start_run_with_edit("train", project, is_unpaced=True)
                wait_until_idle(window)
                seconds, cpu_seconds = measure_drag(window, option_name)
            settings = " ".join(map(str, [model, *options.values()]))
            label = f"{option_name}, {settings}, {row_count:,} x {feature_count}"
            label = f"{label:<48} (CPU {1000 * cpu_seconds:3.0f} ms)"
            print_timing(label, seconds, TARGET_FRAME_SECONDS, max_slowdown=1)


if __name__ == "__main__":
    main()
