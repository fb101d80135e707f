import gc
import os
import subprocess
import sys
import threading
import weakref

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QObject, QThread

from regstudio.gui.error_reporting import ErrorReporter
from regstudio.gui.persistence.recovery import CrashRecovery
from tests.gui.random_user import RandomUser


@pytest.mark.parametrize("seed", range(2))
def test_random_actions_preserve_invariants_and_leak_no_thread(user, tmp_path, seed):
    (directory := tmp_path / "files").mkdir()
    initial_threads = set(threading.enumerate())
    user.open_example(("line", "curve")[seed])
    RandomUser(user.window, seed, directory).run_actions(200)
    user.wait_until_idle()  # The window does not close while an export is being written.
    assert user.window.close()
    user.wait_until(
        lambda: all(thread.daemon for thread in set(threading.enumerate()) - initial_threads)
    )


def test_deleted_runs_leak_no_recordings_or_qobjects(user, monkeypatch):
    monkeypatch.setattr("regstudio.project.history.MAX_UNDO_DEPTH", 2)
    user.open_example("population")
    session, recordings, object_counts = user.session, [], []
    for _ in range(12):
        recordings.append(weakref.ref(user.train_model().recording))
        session.apply_edit("Delete", session.project.without_run(session.run.number))
        user.wait_until_idle()
        # An autosave job may have started since, and widgets may be awaiting deletion.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        children = user.window.findChildren(QObject)
        object_counts.append(sum(not (isinstance(c, QThread) and c.isRunning()) for c in children))
    gc.collect()
    assert [reference() for reference in recordings[:-3]] == [None] * 9
    assert max(object_counts[6:]) <= max(object_counts[:6])


def test_autosave_does_not_retain_deleted_run(user, monkeypatch):
    monkeypatch.setattr("regstudio.project.history.MAX_UNDO_DEPTH", 1)
    monkeypatch.setattr("regstudio.gui.persistence.recovery.AUTOSAVE_DELAY_SECONDS", 60)
    user.open_example("population")
    session, recording = user.session, weakref.ref(user.train_model().recording)
    user.window.findChild(CrashRecovery).start_autosave()
    user.wait_until_idle()
    session.apply_edit("Delete", session.project.without_run(session.run.number))
    user.train_model()
    user.train_model()
    gc.collect()
    assert recording() is None


def test_worker_exception_is_reported_and_runs_are_preserved(user, monkeypatch):
    user.open_example("line")
    run, reporter = user.train_model(), ErrorReporter(user.window)
    monkeypatch.setattr(sys, "excepthook", reporter.report_exception)
    monkeypatch.setattr("regstudio.training.loop.TrainingLoop.advance_steps", lambda *_: 1 / 0)
    user.train_model()
    user.wait_until(reporter.message_box.isVisible)
    assert "ZeroDivisionError" in reporter.message_box.text()
    assert "worker.py" in reporter.message_box.detailedText()
    assert user.session.project.runs == (run,)
    reporter.message_box.close()


PAINT_ERROR_SCRIPT = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from regstudio.gui.error_reporting import ErrorReporter
from regstudio.gui.features import build_window
from regstudio.gui.plots import canvas
from regstudio.project.examples import load_examples

application = QApplication(["regstudio-tests"])
window = build_window()
window.close_guards.clear()
sys.excepthook = (reporter := ErrorReporter(window)).report_exception
canvas.Canvas._build_highlight_layers = lambda *_: [][0]
window.show()
window.session.open_project(load_examples()["line"].open_project())
timer = QTimer(interval=20)
timer.timeout.connect(lambda: reporter.message_box.isVisible() and application.quit())
timer.start()
application.exec()
print(reporter.message_box.text())
"""


def test_paint_exception_is_reported_without_crash(tmp_path):
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", PAINT_ERROR_SCRIPT],
        env=environment,
        capture_output=True,
        timeout=120,
    )
    assert (process.returncode, b"IndexError" in process.stdout) == (0, True), process.stderr
