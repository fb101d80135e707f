"""Resident memory over cycles of training and deleting a run, with the default undo history.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.memory
"""

import math
from pathlib import Path

from regstudio.training.playback_speed import PlaybackSpeed
from tests.benchmarks.measuring import make_project, make_synthetic_data
from tests.benchmarks.window import open_window, wait_until_idle

REPORTED_CYCLES = (20, 50, 100, 150, 200)


def read_resident_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def benchmark_cycles(row_count, feature_count):
    with open_window(make_project(*make_synthetic_data(row_count, feature_count))) as window:
        session, readings = window.session, []
        window.player.set_pace(PlaybackSpeed(math.inf))
        for cycle in range(1, max(REPORTED_CYCLES) + 1):
            window.view_tabs.setCurrentIndex(cycle % window.view_tabs.count())
            window.trainer.start_run()
            wait_until_idle(window)
            session.apply_edit("Delete", session.project.without_run(session.run.number))
            wait_until_idle(window)
            if cycle in REPORTED_CYCLES:
                readings.append(f"{read_resident_megabytes():,.0f} MB after {cycle}")
        print(f"{row_count:,} x {feature_count}: {', '.join(readings)}", flush=True)


def main():
    benchmark_cycles(40, 1)
    benchmark_cycles(100_000, 10)


if __name__ == "__main__":
    main()
