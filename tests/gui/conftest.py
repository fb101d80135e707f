import pytest
from PySide6.QtCore import QSettings, QThread

from regstudio.gui.features import build_window
from tests.gui.user import User


@pytest.fixture
def user(qtbot, qapp, tmp_path, monkeypatch):
    """Yield a `User` for a new window, with settings and data isolated in `tmp_path`."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    qapp.setOrganizationName("regstudio")
    qapp.setApplicationName("regstudio-tests")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path))
    window = build_window()
    window.close_guards.clear()  # Disable the prompt about unsaved changes.
    window.resize(1400, 850)
    window.show()
    window.activateWindow()
    qtbot.waitActive(window)
    yield User(qtbot, window)
    window.close_guards.clear()
    window.close()
    # Qt's offscreen clipboard would destroy its content after interpreter shutdown, and crash.
    qapp.clipboard().clear()
    assert not any(thread.isRunning() for thread in window.findChildren(QThread))
    window.deleteLater()
