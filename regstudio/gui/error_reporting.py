"""The dialog that reports unhandled exceptions with their tracebacks."""

import traceback
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from regstudio.i18n import gettext


class ErrorReporter(QObject):
    _error_occurred = Signal(str, str)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.message_box = QMessageBox(QMessageBox.Icon.Warning, "regstudio", "", parent=window)
        self.message_box.setTextFormat(Qt.TextFormat.PlainText)
        self.message_box.setStandardButtons(QMessageBox.StandardButton.Close)
        # Modeless, so that an exception raised on every frame does not block saving.
        self.message_box.setModal(False)
        self._reported_tracebacks: set[str] = set()
        self._error_occurred.connect(self._show_error, Qt.ConnectionType.QueuedConnection)

    def report_exception(
        self,
        error_type: type[BaseException],
        error: BaseException,
        error_traceback: TracebackType | None,
    ) -> None:
        """Report `error` from any thread. The signature is that of `sys.excepthook`."""
        details = "".join(traceback.format_exception(error_type, error, error_traceback))
        traceback.print_exception(error_type, error, error_traceback)
        self._error_occurred.emit(f"{error_type.__name__}: {error}", details)

    def _show_error(self, summary: str, details: str) -> None:
        if details not in self._reported_tracebacks:
            self._reported_tracebacks.add(details)
            heading = gettext("Something unexpected went wrong. Your work is intact.")
            self.message_box.setText(f"{heading}\n\n{summary}")
            self.message_box.setDetailedText(details)
            self.message_box.show()
