import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtWidgets import QFileDialog, QMessageBox

from regstudio.gui.opening import opener
from regstudio.gui.persistence import saver
from regstudio.gui.persistence.autosave_directory import AutosaveDirectory
from regstudio.gui.persistence.recovery import CrashRecovery
from regstudio.gui.persistence.saver import ProjectSaver
from regstudio.project.file import load_project

Button = QMessageBox.StandardButton


class DialogStub:
    """Stub for `QMessageBox.question` and `QFileDialog.getSaveFileName`."""

    def __init__(self, path):
        self.path, self.answers, self.questions = path, [], []

    def answer_question(self, parent, title, text, buttons, default):
        self.questions.append(text)
        return self.answers.pop(0)


@pytest.fixture
def dialogs(user, tmp_path, monkeypatch):
    stub = DialogStub(tmp_path / "work.regstudio")
    monkeypatch.setattr(QMessageBox, "question", stub.answer_question)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(stub.path or ""), ""))
    user.window.close_guards[:] = [user.window.findChild(ProjectSaver).confirm_close]
    user.open_example("line")
    return stub


def exclude_row(user, row=0):
    user.session.apply_edit(
        "Exclude", user.session.project.with_excluded_rows(np.array([row]), True)
    )
    user.wait_until_idle()


def test_saved_project_reopens_with_recorded_steps(user, dialogs, tmp_path):
    run = user.train_model()
    assert user.window.isWindowModified()
    dialogs.path = tmp_path / "work"
    user.trigger_action("save")
    assert not user.window.isWindowModified() and "work.regstudio" in user.window.windowTitle()
    user.open_example("population")
    user.open_file(tmp_path / "work.regstudio")
    assert not dialogs.questions and not user.window.isWindowModified()
    np.testing.assert_array_equal(user.session.run.get_parameters(5), run.get_parameters(5))
    exclude_row(user)
    dialogs.path = None
    user.trigger_action("save")
    assert load_project(tmp_path / "work.regstudio").data.excluded_row_ids.tolist() == [0]


def test_closing_modified_project_prompts_to_save(user, dialogs):
    exclude_row(user)
    edited_project, dialogs.answers = (
        user.session.project,
        [Button.Cancel, Button.Cancel, Button.Save],
    )
    user.open_example("population")
    assert not user.window.close() and user.session.project is edited_project
    assert user.window.close()
    assert load_project(dialogs.path).data.excluded_row_ids.tolist() == [0]


def test_undoing_all_edits_clears_modified_state(user, dialogs):
    exclude_row(user)
    user.session.undo_edit()
    assert user.window.close() and not dialogs.questions


@pytest.mark.parametrize("action", ["quit", "new_blank_sheet"])
def test_failure_of_pending_save_keeps_project_open(user, dialogs, tmp_path, action):
    project, dialogs.path = user.session.project, tmp_path / "absent" / "work.regstudio"
    user.window.findChild(ProjectSaver).save_project_as()
    user.trigger_action(action)
    assert user.window.isVisible() and user.session.project is project
    assert "Not saved" in user.window.banner.message_label.text()


def test_a_failed_save_keeps_the_window_open(user, dialogs, tmp_path):
    exclude_row(user)
    dialogs.path, dialogs.answers = tmp_path / "gone" / "work.regstudio", [Button.Save]
    assert not user.window.close()
    assert "Not saved" in user.window.banner.message_label.text() and user.window.isWindowModified()


def test_overwriting_externally_modified_file_requires_confirmation(user, dialogs):
    user.trigger_action("save")
    dialogs.path.write_text("Someone else's")
    os.utime(dialogs.path, (0, 0))
    dialogs.answers = [Button.Cancel]
    user.trigger_action("save")
    assert dialogs.path.read_text() == "Someone else's"


@pytest.mark.parametrize(
    ("module", "function_name", "operation"),
    [(opener, "open_file", "open"), (saver, "_write_project_file", "save")],
)
def test_external_write_just_after_file_access_is_detected(
    user, dialogs, monkeypatch, module, function_name, operation
):
    user.trigger_action("save")
    access_file = getattr(module, function_name)

    def access_then_overwrite(*arguments):
        result = access_file(*arguments)
        dialogs.path.write_text("external")
        os.utime(dialogs.path, (0, 0))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(module, function_name, access_then_overwrite)
        user.open_file(dialogs.path) if operation == "open" else user.trigger_action("save")
    dialogs.answers = [Button.Cancel]
    user.trigger_action("save")
    assert len(dialogs.questions) == 1 and dialogs.path.read_text() == "external"


def test_autosave_is_written_after_edit_and_deleted_after_save(user, dialogs):
    recovery = user.window.findChild(CrashRecovery)
    exclude_row(user)
    user.wait_until(recovery.autosave_directory.project_path.exists)
    user.wait_until_idle()
    autosaved = load_project(recovery.autosave_directory.project_path)
    assert autosaved.data.excluded_row_ids.tolist() == [0]
    assert AutosaveDirectory.lock_orphaned_directories() == []
    user.trigger_action("save")
    assert not recovery.autosave_directory.path.exists()


AUTOSAVE_SCRIPT = """
import sys
import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from regstudio.gui.persistence import recovery
from regstudio.gui.features import build_window
from regstudio.project.examples import load_examples
from regstudio.project.file import load_project
from regstudio.training.playback_speed import PlaybackSpeed

recovery.AUTOSAVE_DELAY_SECONDS = 0.1
application = QApplication([])
window = build_window()
window.show()
session = window.session
session.open_project(load_examples()["line"].open_project())
project = session.project.with_excluded_rows(np.array([7]), True).with_options(steps=10**6)
session.apply_edit("Edit", project)
window.player.set_pace(PlaybackSpeed(100))
window.trainer.start_run()

def report_autosave():
    path = window.findChild(recovery.CrashRecovery).autosave_directory.project_path
    if path.exists() and any(run.last_step > 5 for run in load_project(path).runs):
        print(flush=True)

timer = QTimer(interval=100, timeout=report_autosave)
timer.start()
QTimer.singleShot(50_000, lambda: application.exit(1))
application.exec()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Isolation requires XDG_DATA_HOME")
def test_autosave_is_recovered_after_process_is_killed_during_run(tmp_path, request):
    environment = {"XDG_DATA_HOME": str(tmp_path / "data"), "XDG_CONFIG_HOME": str(tmp_path)}
    command = [sys.executable, "-c", AUTOSAVE_SCRIPT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        assert process.stdout.readline()
        process.kill()

    user = request.getfixturevalue("user")
    recovery = user.window.findChild(CrashRecovery)
    assert recovery.prompt_bar.isVisible() and "line.csv" in recovery.message_label.text()
    user.click_widget(recovery.restore_button)
    project = user.session.project
    assert project.data.excluded_row_ids.tolist() == [7] and user.window.isWindowModified()
    assert project.runs[0].outcome == "stopped" and project.runs[0].last_step > 5
    assert recovery.autosave_directory.project_path.exists() and not recovery.prompt_bar.isVisible()
    user.window.close()
    assert not list((tmp_path / "data/regstudio/unsaved").iterdir())
