"""Startup of the Qt application and the main window."""

import gc
import os
import signal
import sys

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from regstudio.cli.request import ProjectRequest
from regstudio.errors import InputError
from regstudio.i18n import gettext

NO_DISPLAY_MESSAGE = gettext(
    "There is no display to open a window on. “regstudio fit FILE” works without one; "
    "see “regstudio fit --help”."
)


def open_window(request: ProjectRequest) -> int:
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in display_variables):
        raise InputError(NO_DISPLAY_MESSAGE)
    gc.disable()
    qInstallMessageHandler(_handle_qt_message)
    application = QApplication(["regstudio"])
    qInstallMessageHandler(None)
    application.setOrganizationName("regstudio")
    application.setApplicationName("regstudio")
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    from regstudio.gui.error_reporting import ErrorReporter
    from regstudio.gui.features import build_window

    window = build_window(request)
    sys.excepthook = ErrorReporter(window).report_exception
    if request.arguments.pace is not None:
        window.player.set_pace(request.arguments.pace)
    window.show()
    # Objects allocated so far live until exit. Traversing them in garbage collections would slow
    # startup and later stall the GUI thread.
    gc.freeze()
    gc.enable()
    return application.exec()


def _handle_qt_message(message_type: QtMsgType, context: QMessageLogContext, text: str) -> None:
    """Exit with code 2 on a fatal message: Qt aborts if it cannot connect to the display, and has
    no API to check beforehand."""
    if message_type == QtMsgType.QtFatalMsg:
        print(f"regstudio: {NO_DISPLAY_MESSAGE}", file=sys.stderr, flush=True)
        os._exit(2)
    if message_type != QtMsgType.QtInfoMsg:
        print(text, file=sys.stderr)
