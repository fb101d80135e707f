"""Frame time with a race of six runs, compared with one run in the same four panes.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.race
"""

import math

from regstudio.gui.experiment.racing import RaceFeature
from regstudio.project.examples import load_examples
from regstudio.training.playback_speed import PlaybackSpeed
from regstudio.training.racing import RaceOptions
from tests.benchmarks.measuring import make_project, make_synthetic_data, print_timing
from tests.benchmarks.window import measure_frame_seconds, open_window, wait_until_idle

PLAYBACK_SECONDS = 1.2
REPEAT_COUNT = 3


def measure_frames(window, project, race_options, steps_per_second):
    """Return the median frame seconds by phase, for one run if `race_options` is None."""
    window.session.open_project(project)
    wait_until_idle(window)
    window.player.set_pace(PlaybackSpeed(steps_per_second))
    if race_options is None:
        window.trainer.start_run()
    else:
        window.findChild(RaceFeature).start_race(race_options)
    live_seconds = measure_frame_seconds(window, lambda: not window.trainer.is_busy)
    wait_until_idle(window)
    assert len(window.session.runs) == (6 if race_options else 1)
    window.player.set_pace(PlaybackSpeed(window.player.last_step / PLAYBACK_SECONDS))
    window.player.start_playback()
    replay_seconds = measure_frame_seconds(window, lambda: not window.player.is_playing)
    return {"live": live_seconds, "replay": replay_seconds}


def benchmark_race(window, label, project, race_options, step_count, is_paced=True):
    project = project.with_options(solver="descent", steps=step_count)
    steps_per_second = step_count / PLAYBACK_SECONDS if is_paced else math.inf
    race_results, single_results = [], []
    for _ in range(REPEAT_COUNT):
        race_results.append(measure_frames(window, project, race_options, steps_per_second))
        single_results.append(measure_frames(window, project, None, steps_per_second))
    for phase in ("live", "replay"):
        seconds = min(result[phase] for result in race_results)
        baseline_seconds = min(result[phase] for result in single_results)
        print_timing(f"six / one, {phase}: {label}", seconds, baseline_seconds, max_slowdown=1.5)


def main():
    line_project = load_examples()["line"].open_project()
    large_project = make_project(*make_synthetic_data(200_000, 10))
    with open_window() as window:
        benchmark_race(window, "optimizers, line example", line_project, RaceOptions(), 200)
        benchmark_race(window, "rates, line example", line_project, RaceOptions(of="rates"), 1_000)
        label = "optimizers unpaced, 200,000 x 10"
        benchmark_race(window, label, large_project, RaceOptions(), 40_000, is_paced=False)


if __name__ == "__main__":
    main()
