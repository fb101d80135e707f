"""Copying and saving rows of the log, at full precision and off the GUI thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from regstudio.analysis.step_log import StepLog
from regstudio.data.table import Column
from regstudio.export.destination import Destination
from regstudio.export.spreadsheet import (
    TABLE_SUFFIXES,
    create_number_column,
    deduplicate_names,
    format_columns_as_tsv,
    write_table,
)
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.i18n import gettext, ngettext

MAX_COPY_CELLS = 10_000_000


class LogCommands(QObject):
    def __init__(self, session: SessionState, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._widget = session, parent
        self._copy_job = LatestJobRunner(session.jobs, self)
        self._copy_job.succeeded.connect(self._set_clipboard_text)

    def copy_rows(self, log: StepLog, rows: range) -> None:
        """Copy the headers and `rows` as tab-separated text."""
        cell_count = len(rows) * len(log.headers)
        if cell_count > MAX_COPY_CELLS:
            self._session.messages.show_message(
                gettext(
                    "{count:,} cells are too many to copy (the limit is {limit:,}). "
                    "Right-click the log and choose Export all rows.",
                    count=cell_count,
                    limit=MAX_COPY_CELLS,
                )
            )
            return
        self._copy_job.submit_task(
            lambda _: (format_columns_as_tsv(_build_columns(log, rows), True), len(rows))
        )

    def export_rows(self, log: StepLog) -> None:
        project = self._session.project
        assert project is not None
        on_selected = partial(self._write_file, log)
        SaveDialog(self._widget.window(), project, "log", TABLE_SUFFIXES, on_selected).open()

    def _write_file(self, log: StepLog, path: Path) -> None:
        assert self._session.project is not None
        protected_paths = self._session.project.protected_paths

        def write_log(on_progress: Callable[[float], None]) -> str:
            columns = _build_columns(log, range(log.row_count))
            write_table(columns, Destination(path, protected_paths, on_progress))
            return gettext("Saved {path}.", path=path)

        self._session.write_requested.emit(path, write_log)

    def _set_clipboard_text(self, result: tuple[str, int]) -> None:
        text, row_count = result
        QGuiApplication.clipboard().setText(text)
        self._session.messages.show_message(
            ngettext("Copied {count:,} row.", "Copied {count:,} rows.", row_count)
        )


def _build_columns(log: StepLog, rows: range) -> list[Column]:
    names, values = deduplicate_names(log.headers), log.compute_values(rows)
    return list(map(create_number_column, names, values.T, strict=True))
