"""Background export jobs, each with a progress bar and Cancel button in an overlay."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QLayout, QMessageBox, QProgressBar, QWidget

from regstudio.errors import InputError
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    SPACING,
    ElidedLabel,
    create_button,
    create_hbox,
    create_vbox,
    describe_widget,
    set_style_role,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext

ExportTask = Callable[[Callable[[float], None]], Any]
"""A background task whose argument is a progress callback."""
_PROGRESS_MAXIMUM = 1000
_SHOW_DELAY_MS = 400
"""The delay before a progress row is shown, so that short exports show none."""


class ExportProgressRow(QFrame):
    """One export in progress."""

    finished = Signal(object)
    """Emitted with this row."""

    def __init__(
        self,
        session: SessionState,
        description: str,
        task: ExportTask,
        on_success: Callable[[Any], None],
    ) -> None:
        super().__init__()
        self._session, self._on_success = session, on_success
        description_label = ElidedLabel(
            sample_text=gettext("Writing {name}…", name="a long name.gif")
        )
        description_label.set_text(description)
        self.progress_bar = describe_widget(
            QProgressBar(maximum=_PROGRESS_MAXIMUM, textVisible=False), description
        )
        self.cancel_button = create_button(
            gettext("Cancel"),
            gettext("Stop, and leave any older file as it was."),
            self._cancel_job,
        )
        set_style_role(self, "notice").setLayout(
            create_hbox(
                create_vbox(description_label, self.progress_bar, spacing=4),
                self.cancel_button,
                margin=7,
            )
        )
        self._job = session.jobs.start_job(
            task, self._on_job_succeeded, self._on_job_rejected, self._set_progress
        )
        self._job.ended.connect(self._on_job_finished)
        self._show_timer = QTimer(self, singleShot=True)
        self._show_timer.timeout.connect(self.show)
        self._show_timer.start(_SHOW_DELAY_MS)
        self.hide()

    @property
    def is_cancelled(self) -> bool:
        return self._job.is_cancelled

    def _set_progress(self, fraction: float) -> None:
        self.progress_bar.setValue(round(fraction * _PROGRESS_MAXIMUM))

    def _cancel_job(self) -> None:
        self.cancel_button.setEnabled(False)
        self._job.request_cancellation()

    def _on_job_succeeded(self, result: Any) -> None:
        self._on_success(result)

    def _on_job_rejected(self, error: InputError) -> None:
        self._session.messages.show_message(str(error), is_warning=True, is_persistent=True)

    def _on_job_finished(self) -> None:
        self._show_timer.stop()
        self.setParent(None)
        self.finished.emit(self)
        self.deleteLater()


class ExportJobManager(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._close_prompt: QMessageBox | None = None
        self._is_close_confirmed = False
        self.progress_rows: list[ExportProgressRow] = []
        # An overlay, because resizing the panes would make them all redraw.
        self._overlay = QWidget(window)
        self._row_layout = create_vbox(spacing=4)
        self._row_layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self._overlay.setLayout(self._row_layout)
        self._overlay.installEventFilter(self)
        window.installEventFilter(self)
        window.session.write_requested.connect(self.write_file)

    def start_export(
        self, description: str, task: ExportTask, on_success: Callable[[Any], None]
    ) -> None:
        row = ExportProgressRow(self._window.session, description, task, on_success)
        row.finished.connect(self._on_export_finished)
        self.progress_rows.append(row)
        self._row_layout.addWidget(row)
        self._overlay.raise_()

    def write_file(self, path: Path, task: ExportTask) -> None:
        """Run `task`, which writes `path`, and show the message that it returns."""
        description = gettext("Writing {name}…", name=path.name)
        self.start_export(description, task, self._window.session.messages.show_message)

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            free_size = self._window.size() - self._overlay.size()
            self._overlay.move(free_size.width() - 2 * SPACING, free_size.height() - 2 * SPACING)
        # Closing the window would cancel an export, so ask first.
        if event.type() != QEvent.Type.Close or self._is_close_confirmed or not self._is_busy():
            return False
        self._close_prompt = message_box = QMessageBox(self._window)
        message_box.finished.connect(self._on_close_prompt_finished)
        message_box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        message_box.setText(
            gettext("An export is still being written. Closing now would cancel it.")
        )
        close_button = message_box.addButton(
            gettext("Close anyway"), QMessageBox.ButtonRole.AcceptRole
        )
        close_button.clicked.connect(self._close_window, Qt.ConnectionType.QueuedConnection)
        message_box.setDefaultButton(
            message_box.addButton(gettext("Wait"), QMessageBox.ButtonRole.RejectRole)
        )
        message_box.open()
        event.ignore()
        return True

    def _is_busy(self) -> bool:
        return not all(row.is_cancelled for row in self.progress_rows)

    def _on_export_finished(self, row: ExportProgressRow) -> None:
        self.progress_rows.remove(row)
        if self._close_prompt is not None and not self._is_busy():
            self._close_prompt.reject()

    def _on_close_prompt_finished(self) -> None:
        self._close_prompt = None

    def _close_window(self) -> None:
        """Close the window, which cancels the exports unless another close guard refuses."""
        self._is_close_confirmed = True
        self._window.close()
        self._is_close_confirmed = False
