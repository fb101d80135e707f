"""The longest event loop stall during each user action, on a large table of mixed types.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.stalls
"""

import math
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QFileDialog

from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.persistence.recovery import CrashRecovery
from regstudio.gui.persistence.saver import ProjectSaver
from regstudio.training.playback_speed import PlaybackSpeed
from tests.benchmarks.files import write_table
from tests.benchmarks.window import (
    open_window,
    report_stall,
    wait_seconds,
    wait_until,
    wait_until_idle,
)

ROW_COUNT = 1_000_000
IDLE_SECONDS = 3


def iterate_actions(window, directory):
    """Yield (label, action) pairs. Each action must have completed before the next is requested."""
    session, opener, menu_actions = (
        window.session,
        window.findChild(FileOpener),
        window.menus.actions,
    )

    def export_file(open_dialog, file_name):
        open_dialog()
        dialog = next(dialog for dialog in window.findChildren(QFileDialog) if dialog.isVisible())
        dialog.fileSelected.emit(str(directory / file_name))
        dialog.reject()

    def save_project():
        window.findChild(ProjectSaver).path = directory / "work.regstudio"
        menu_actions["save"].trigger()

    def select_model(model, **options):
        project = session.project.with_model(model).with_options(**options)
        session.apply_edit("Change the model", project)

    def scrub_timeline():
        for step in range(0, session.run.last_step, 4):
            window.player.seek_step(step)
            wait_seconds(0.016)
        window.player.seek_end()

    def exclude_rows():
        session.apply_edit("Exclude", session.project.with_excluded_rows(np.arange(1000), True))

    yield "open", partial(opener.open_path, directory / "table.csv")
    yield "train by descent", window.trainer.start_run
    yield "scrub", scrub_timeline
    for index in (*range(1, window.view_tabs.count()), 0):
        select_tab = partial(window.view_tabs.setCurrentIndex, index)
        yield f"switch to {window.view_tabs.tabText(index)}", select_tab
    yield "autosave", window.findChild(CrashRecovery).start_autosave
    yield "save", save_project
    yield "open the export dialog", menu_actions["export_figure"].trigger
    save_button = window.findChild(FigureDialog).save_button
    yield "export: figure", partial(export_file, save_button.click, "figure.png")
    for name, file_name in (("report", "report.html"), ("predictions", "predictions.csv")):
        open_dialog = menu_actions[f"export_{name}"].trigger
        yield f"export: {name}", partial(export_file, open_dialog, file_name)
    yield "exclude rows", exclude_rows
    yield "undo", session.undo_edit
    for model, options in (
        ("lasso", {}),
        ("formula", {"formula": "a*tanh(b*x0)+c*x4"}),
        ("boosting", {"steps": 20}),
        ("network", {"epochs": 1}),
    ):
        yield f"select {model}", partial(select_model, model, **options)
        yield f"first {model} run", window.trainer.start_run
    yield "save five runs", save_project
    yield "reopen the project", partial(opener.open_path, directory / "work.regstudio")


def measure_idle_cpu(window):
    """Return the fraction of one core that the process uses without input."""
    window.findChild(ProjectSaver).save_project()
    wait_until(lambda: window.session.is_idle)
    start_time = time.process_time()
    # `wait_seconds` polls, which would add CPU time.
    loop = QEventLoop()
    QTimer.singleShot(1000 * IDLE_SECONDS, loop.quit)
    loop.exec()
    return (time.process_time() - start_time) / IDLE_SECONDS


def main():
    with tempfile.TemporaryDirectory() as directory, open_window() as window:
        write_table(Path(directory) / "table.csv", ROW_COUNT, 10)
        window.player.set_pace(PlaybackSpeed(math.inf))
        for label, action in iterate_actions(window, Path(directory)):
            report_stall(window, label, action)
        print(f"idle: {measure_idle_cpu(window):.2%} of a core")
        window.findChild(FileOpener).open_example("line")
        wait_until_idle(window)
        window.findChild(ProjectSaver).path = Path(directory) / "line.regstudio"
        window.player.set_pace(PlaybackSpeed(10))
        window.trainer.start_run()
        wait_until(lambda: window.session.step > 3)
        window.player.pause_playback()
        print(f"paused during a run: {measure_idle_cpu(window):.2%} of a core")


if __name__ == "__main__":
    main()
