"""The wall time and peak memory of commands, from process start to exit.

xvfb-run python -m tests.benchmarks.commands
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import regstudio
from tests.benchmarks.measuring import print_timing

BASELINE_FIT_SCRIPT = """
import sys
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

table = pd.read_csv(sys.argv[1]).dropna()
if "x2" in table:
    table["x2"] = (pd.to_datetime(table["x2"]) - pd.Timestamp(0)).dt.days
y = table.pop("y")
X = pd.get_dummies(table, drop_first=True, dtype=float)
predicted = LinearRegression().fit(X, y).predict(X)
print(mean_squared_error(y, predicted), mean_absolute_error(y, predicted), r2_score(y, predicted))
"""
BASELINE_WINDOW_SCRIPT = """
import os
import pyqtgraph as pg

application = pg.mkQApp()
plot = pg.plot([1, 2, 3])
plot.resize(1500, 900)
application.processEvents()
plot.repaint()
os._exit(0)
"""
WINDOW_SCRIPT = """
import os, sys
from PySide6.QtCore import QEventLoop
from regstudio.__main__ import main
from regstudio.gui import application

class ExitingApplication(application.QApplication):
    def exec(self):
        window = next(widget for widget in self.topLevelWidgets() if hasattr(widget, "session"))
        self.processEvents()
        while len(sys.argv) > 1 and not (window.session.next_estimator and window.session.is_idle):
            self.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        window.repaint()
        os._exit(0)

application.QApplication = ExitingApplication
sys.exit(main())
"""
ROW_COUNTS = (40, 10_000, 1_000_000)
FEATURE_COUNTS = (1, 10, 200)
TIME_BUDGET_SECONDS = 6
"""A command is not repeated once its runs have taken this long in total."""


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    stdout: bytes


def measure_command(*arguments, max_repeat_count=3):
    """Return the measurement of the fastest run of `python ARGUMENTS`."""
    measurements = []
    for _ in range(max_repeat_count):
        start_time = time.perf_counter()
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            stdout = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, arguments
        seconds = time.perf_counter() - start_time
        measurements.append(Measurement(seconds, usage.ru_maxrss / 1024, stdout))
        if sum(measurement.seconds for measurement in measurements) >= TIME_BUDGET_SECONDS:
            break
    return min(measurements)


def create_csv(directory, row_count, feature_count):
    """Write the file in a subprocess, since children's `ru_maxrss` starts from this process's."""
    path = Path(directory) / "table.csv"
    arguments = ["-m", "tests.benchmarks.files", str(path), str(row_count), str(feature_count)]
    subprocess.check_call([sys.executable, *arguments])
    return path


def measure_fit(path):
    return measure_command("-m", "regstudio", "fit", path, "--json")


def benchmark_startup(directory):
    baseline = measure_command("-c", BASELINE_WINDOW_SCRIPT, max_repeat_count=5)
    cases = {"startup": [], "startup with a file": [create_csv(directory, 40, 1)]}
    for name, arguments in cases.items():
        seconds = measure_command("-c", WINDOW_SCRIPT, *arguments, max_repeat_count=5).seconds
        print_timing(f"{name} / pyqtgraph window", seconds, baseline.seconds, max_slowdown=2)


def print_comparison(label, measurement, baseline, **target):
    memory = f"{measurement.peak_megabytes:,.0f} / {baseline.peak_megabytes:,.0f} MB"
    print_timing(f"{label} ({memory})", measurement.seconds, baseline.seconds, **target)


def benchmark_fits(directory):
    measurements = {}
    for row_count, feature_count in product(ROW_COUNTS, FEATURE_COUNTS):
        path = create_csv(directory, row_count, feature_count)
        measurement = measurements[row_count, feature_count] = measure_fit(path)
        baseline = measure_command("-c", BASELINE_FIT_SCRIPT, path)
        if row_count > feature_count:
            mse = json.loads(measurement.stdout)["metrics"]["train"]["mse"]
            assert abs(mse / float(baseline.stdout.split()[0]) - 1) < 1e-6
        label = f"fit {row_count:,} x {feature_count} / pandas"
        print_comparison(label, measurement, baseline, min_speedup=2)

    row_count = max(ROW_COUNTS)
    measurement = measure_fit(create_csv(directory, 10 * row_count, 10))
    label = f"fit {10 * row_count:,} / {row_count:,} rows"
    print_comparison(label, measurement, measurements[row_count, 10], max_slowdown=10)


def main():
    compileall.compile_dir(regstudio.__path__[0], quiet=1)  # An installed package has bytecode.
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"XDG_CONFIG_HOME": directory, "XDG_DATA_HOME": directory}
        benchmark_startup(directory)
        benchmark_fits(directory)


if __name__ == "__main__":
    main()
