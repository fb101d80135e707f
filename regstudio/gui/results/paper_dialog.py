"""The dialog that arranges, previews, copies and exports the paper table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QPushButton, QTextBrowser, QWidget

from regstudio.analysis.paper.options import PaperColumn, PaperTableOptions, PaperTableSpec
from regstudio.analysis.paper.table import (
    PaperTable,
    build_paper_table,
    can_tabulate,
    resolve_columns,
)
from regstudio.analysis.ratios import get_coefficient_ratio_kind
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.paper.files import PAPER_SUFFIXES, write_paper_table
from regstudio.export.paper.html import format_clipboard_html, format_paper_html
from regstudio.export.paper.latex import format_paper_latex
from regstudio.export.paper.text import format_paper_tsv
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.gui.forms import OptionsForm
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.results.paper_columns import PaperColumnList
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    ElidedLabel,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    describe_widget,
    set_label_text,
    set_object_names,
)
from regstudio.i18n import gettext, ngettext
from regstudio.options import get_declared_options
from regstudio.training.run import Run

_MAX_PREVIEW_ROW_COUNT = 200
"""Qt lays out a rich-text table in the GUI thread."""
_SIDE_COLUMN_WIDTH = 270


def has_paper_runs(session: SessionState) -> bool:
    return session.project is not None and any(map(can_tabulate, session.project.runs))


def open_paper_dialog(session: SessionState, parent: QWidget, runs: Sequence[Run] = ()) -> None:
    """Open the project's paper table. Several `runs` replace its columns; one is added to them."""
    project = session.project
    assert project is not None
    columns = resolve_columns(project.paper_table, project.runs)
    columns_by_number = {column.run_number: column for column in columns}
    numbers = [run.number for run in runs if can_tabulate(run)]
    if len(numbers) < 2:
        numbers = [*columns_by_number, *numbers]
    numbers = [*(number for number in columns_by_number if number in numbers), *numbers]
    chosen = [
        columns_by_number.get(number, PaperColumn(number)) for number in dict.fromkeys(numbers)
    ]
    PaperTableDialog(session, chosen, parent).open()


class PaperTableDialog(QDialog):
    """Its edits are stored in the project, as one undo step."""

    def __init__(
        self, session: SessionState, columns: Sequence[PaperColumn], parent: QWidget
    ) -> None:
        super().__init__(parent)
        assert session.project is not None
        self.setWindowTitle(gettext("Paper table"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._options = session, session.project.paper_table.options
        self._runs = {run.number: run for run in session.project.runs if can_tabulate(run)}
        self._has_edits = False
        self.column_list = PaperColumnList(list(self._runs.values()), columns)
        self.column_list.setFixedWidth(_SIDE_COLUMN_WIDTH)
        option_names = list(get_declared_options(PaperTableOptions))
        if not any(map(get_coefficient_ratio_kind, self._runs.values())):
            option_names.remove("ratios")
        self.form = OptionsForm(option_names)
        self.form.setFixedWidth(_SIDE_COLUMN_WIDTH)
        self.form.show_options(self._options)
        self.preview = describe_widget(QTextBrowser(), gettext("Preview of the table"))
        self.preview.setTabChangesFocus(True)
        self.remarks_label = create_label(role="notice", word_wrap=True)
        self.status_label = ElidedLabel("muted")
        self._output_buttons = {
            "copy_table": create_button(
                gettext("Copy"),
                gettext("Copy the table for a word processor."),
                self._copy_table,
                "primary",
            ),
            "copy_latex": create_button(
                gettext("Copy LaTeX"),
                gettext("Copy the table as LaTeX, for booktabs."),
                self._copy_latex,
            ),
            "export_table": create_button(
                gettext("Export…"), gettext("Write LaTeX, HTML, xlsx or text."), self._choose_path
            ),
        }
        set_object_names(paper_preview=self.preview, **self._output_buttons)
        close_button = create_button(gettext("Close"), gettext("Close this window."), self.reject)
        content_row = create_hbox(
            create_vbox((self.column_list, 1), self.form),
            (create_vbox((self.preview, 1), self.remarks_label), 1),
            spacing=12,
        )
        button_row = create_hbox(
            (self.status_label, 1), *self._output_buttons.values(), close_button
        )
        self.setLayout(create_vbox((content_row, 1), button_row, margin=12))
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)  # Enter commits a field.
        self.resize(1180, 660)

        self._table_job = LatestJobRunner(session.jobs, self)
        self._table_job.succeeded.connect(self._show_table)
        self._table_job.rejected.connect(self._show_error)
        self._copy_job = LatestJobRunner(session.jobs, self)
        self._copy_job.succeeded.connect(self._set_clipboard)
        self.finished.connect(self._table_job.cancel_tasks)
        self.column_list.edited.connect(self._apply_edit)
        self.form.edited.connect(self._set_options)
        self.remarks_label.hide()
        self._request_table()

    def _set_options(self, options: PaperTableOptions) -> None:
        self._options = options
        self.form.show_options(options)
        self._apply_edit()

    def _apply_edit(self) -> None:
        project = self._session.project
        assert project is not None
        spec = PaperTableSpec(self.column_list.columns or None, self._options)
        if spec != project.paper_table:
            label = gettext("Change the paper table")
            self._session.apply_edit(label, replace(project, paper_table=spec), self._has_edits)
            self._has_edits = True
        self._request_table()

    def _create_table_builder(self) -> Callable[[], PaperTable]:
        columns = self.column_list.columns
        runs = [self._runs[column.run_number] for column in columns]
        titles = [column.title for column in columns]
        return partial(build_paper_table, runs, titles, self._options)

    def _request_table(self) -> None:
        build_table = self._create_table_builder()
        self.status_label.set_text("")
        self._table_job.submit_task(lambda _: build_table())

    def _show_table(self, table: PaperTable) -> None:
        remarks = list(table.remarks)
        coefficient_rows, *other_sections = table.sections
        if (omitted_count := len(coefficient_rows) - _MAX_PREVIEW_ROW_COUNT) > 0:
            sections = (coefficient_rows[:_MAX_PREVIEW_ROW_COUNT], *other_sections)
            table = replace(table, sections=sections)
            remarks.append(
                ngettext(
                    "The preview leaves out {count:,} line of coefficients.",
                    "The preview leaves out {count:,} lines of coefficients.",
                    omitted_count,
                )
            )
        scroll_bar = self.preview.verticalScrollBar()
        scroll_position = scroll_bar.value()
        self.preview.setHtml(format_paper_html(table, self.preview.palette().text().color().name()))
        scroll_bar.setValue(scroll_position)
        set_label_text(self.remarks_label, "\n".join(remarks))
        self._enable_outputs(True)

    def _show_error(self, error: InputError) -> None:
        self.preview.clear()
        set_label_text(self.remarks_label, str(error))
        self._enable_outputs(False)

    def _enable_outputs(self, is_enabled: bool) -> None:
        for button in self._output_buttons.values():
            button.setEnabled(is_enabled)

    def _copy_table(self) -> None:
        self._submit_copy(
            lambda table: (format_paper_tsv(table), format_clipboard_html(table)),
        )

    def _copy_latex(self) -> None:
        self._submit_copy(lambda table: (format_paper_latex(table), ""))

    def _submit_copy(self, format_table: Callable[[PaperTable], tuple[str, str]]) -> None:
        """Copy the (plain text, HTML) of the current settings, which the preview may lag behind."""
        build_table = self._create_table_builder()
        self._copy_job.submit_task(lambda _: format_table(build_table()))

    def _set_clipboard(self, content: tuple[str, str]) -> None:
        mime_data, (text, html) = QMimeData(), content
        mime_data.setText(text)
        if html:
            mime_data.setHtml(html)
        QGuiApplication.clipboard().setMimeData(mime_data)
        self.status_label.set_text(gettext("Copied the table."))

    def _choose_path(self) -> None:
        project = self._session.project
        assert project is not None
        SaveDialog(self, project, "paper-table", PAPER_SUFFIXES, self._write_file).open()

    def _write_file(self, path: Path) -> None:
        project, build_table = self._session.project, self._create_table_builder()
        assert project is not None

        def write_file(on_progress: Callable[[float], None]) -> str:
            write_paper_table(
                build_table(), Destination(path, project.protected_paths, on_progress)
            )
            return gettext("Saved {path}.", path=path)

        self._session.write_requested.emit(path, write_file)
