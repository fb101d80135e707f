"""The import preview: the parsed table, any ambiguity to resolve, and the read options."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QFrame,
    QPlainTextEdit,
    QTableView,
    QWidget,
)

from regstudio.data.profile import precompute_display_properties
from regstudio.data.reading import (
    AmbiguityError,
    Question,
    ReadOptions,
    ReadResult,
    get_source_name,
    read_cells,
    read_source,
)
from regstudio.data.reading.file_preview import read_preview
from regstudio.data.reading.options import ENCODINGS
from regstudio.errors import InputError
from regstudio.gui.forms import (
    FieldLabel,
    OptionEditor,
    OptionsForm,
    create_default_editor,
    create_form_layout,
)
from regstudio.gui.jobs import JobManager, ProgressReporter
from regstudio.gui.opening.loading_bar import LoadingBar, format_reading_status
from regstudio.gui.opening.preview_model import PreviewModel
from regstudio.gui.table.labels import KIND_TITLES, format_table_size
from regstudio.gui.widgets import (
    TabWidget,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    describe_widget,
    set_label_text,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.options import Option, get_declared_options


@dataclass(frozen=True)
class ReadAttempt:
    """The result or error of reading `source` with `options`."""

    source: Path | str
    options: ReadOptions
    reading: ReadResult | None = None
    error: InputError | None = None
    preview_text: str = ""

    @classmethod
    def from_source(
        cls, source: Path | str, options: ReadOptions, on_progress: ProgressReporter
    ) -> ReadAttempt:
        attempt = cls(source, options, preview_text=read_preview(source, options.encoding))
        try:
            reading = read_source(source, options, on_progress)
        except InputError as error:
            if error.option_name == "column_types":
                # Retry without the kind overrides of columns that no longer exist.
                names = {cells.name for cells in read_cells(source, options)}
                for name in options.column_kinds.keys() - names:
                    options = options.with_kind(name, None)
                return cls.from_source(source, options, on_progress)
            return replace(attempt, error=error.with_traceback(None))
        precompute_display_properties(reading.table)
        return replace(attempt, reading=reading)

    @property
    def question(self) -> Question | None:
        if isinstance(self.error, AmbiguityError):
            return self.error.question
        questions = self.reading.questions if self.reading else ()
        return min(questions, key=self._is_answered, default=None)

    @property
    def needs_user_input(self) -> bool:
        question = self.question
        return self.error is not None or (question is not None and not self._is_answered(question))

    def _is_answered(self, question: Question) -> bool:
        return getattr(self.options, question.option) is not None


class ImportPreviewDialog(QDialog):
    attempt_accepted = Signal(object)
    """Emitted with the accepted `ReadAttempt`."""

    def __init__(self, attempt: ReadAttempt, jobs: JobManager, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(gettext("Read {name}", name=get_source_name(attempt.source)))
        self._attempt, self._options = attempt, attempt.options
        self._question: Question | None = None
        self._loading_bar = LoadingBar(jobs)
        self._loading_bar.cancel_button.hide()

        self.question_label = create_label(word_wrap=True)
        self.answer_picker = ValueComboBox(
            gettext("Answer"), gettext("The table below follows your answer.")
        )
        self.answer_picker.setPlaceholderText(gettext("Choose…"))
        self.answer_picker.setMinimumContentsLength(24)
        self._question_frame = QFrame()
        self._question_frame.setLayout(
            create_hbox((self.question_label, 1), self.answer_picker, margin=10, spacing=16)
        )
        self.error_label = create_label(role="warning", word_wrap=True)

        self.form = OptionsForm(("more",), _create_editor)
        self.column_picker = ValueComboBox(
            gettext("Column"), gettext("The column whose type is set below.")
        )
        self.type_picker = ValueComboBox(
            gettext("Type"),
            gettext("How the column is read. Cells that do not fit become missing."),
        )
        kind_layout = create_form_layout()
        kind_layout.addRow(FieldLabel(gettext("Column")), self.column_picker)
        kind_layout.addRow(FieldLabel(gettext("Type")), self.type_picker)
        headings = (
            create_label(gettext("Reading"), "heading"),
            create_label(gettext("Column types"), "heading"),
        )
        settings_area = create_scroll_area(
            create_vbox(headings[0], self.form, headings[1], kind_layout, None)
        )
        settings_area.setFixedWidth(21 * self.fontMetrics().height())

        self.model = PreviewModel(self)
        self.table_view = QTableView(showGrid=False)
        self.table_view.setAlternatingRowColors(True)
        self.table_view.setTabKeyNavigation(False)
        describe_widget(
            self.table_view, gettext("The first rows"), gettext("Click a column to set its type.")
        )
        self.table_view.setModel(self.model)
        self.table_view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectColumns)
        self.table_view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table_view.horizontalHeader().setResizeContentsPrecision(10)
        self.table_view.horizontalHeader().setHighlightSections(False)
        self.table_view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.raw_text_view = describe_widget(
            QPlainTextEdit(readOnly=True), gettext("The file's first lines")
        )
        self.raw_text_view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.raw_text_view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.tabs = TabWidget(gettext("Preview"))
        self.tabs.add_page(
            "parsed",
            gettext("As read"),
            self.table_view,
            gettext("The table that these settings give."),
        )
        self.tabs.add_page(
            "raw",
            gettext("As in the file"),
            self.raw_text_view,
            gettext("The first lines, untouched."),
        )
        self.notes_label = create_label(role="notice", word_wrap=True)
        self._notes_area = create_scroll_area(create_vbox(self.notes_label))
        self.size_label = create_label(role="muted")
        self.open_button = create_button(
            gettext("Open"), gettext("Open the table as shown."), self._accept_attempt, "primary"
        )
        cancel_button = create_button(
            gettext("Cancel"), gettext("Leave everything as it was."), self.reject
        )
        for button in (self.open_button, cancel_button):
            button.setAutoDefault(False)  # Enter updates the preview and keeps the dialog open.

        body = create_hbox(
            settings_area, (create_vbox((self.tabs, 1), self._notes_area), 1), spacing=14
        )
        footer = create_hbox(
            self.size_label, (self._loading_bar, 3), None, cancel_button, self.open_button
        )
        self.setLayout(
            create_vbox(
                self._question_frame, self.error_label, (body, 1), footer, margin=14, spacing=10
            )
        )
        self.resize(min(980, parent.width()), min(620, parent.height()))

        self._loading_bar.succeeded.connect(self._show_attempt)
        self.finished.connect(self._loading_bar.cancel_loading)
        self.form.edited.connect(self._read_source)
        self.answer_picker.activated.connect(self._on_answer_selected)
        self.column_picker.activated.connect(self._on_column_selected)
        self.table_view.selectionModel().currentColumnChanged.connect(
            self._on_current_column_changed
        )
        self.type_picker.activated.connect(self._on_type_selected)
        self._show_attempt(attempt)
        (self.answer_picker if self._question else self.open_button).setFocus()

    def _read_source(self, options: ReadOptions) -> None:
        source, self._options = self._attempt.source, options
        self.form.show_options(options)
        self.open_button.setEnabled(False)
        self._loading_bar.start_loading(
            format_reading_status(source),
            lambda on_progress: ReadAttempt.from_source(source, options, on_progress),
        )

    def _show_attempt(self, attempt: ReadAttempt) -> None:
        had_table = self.model.table is not None
        self._attempt, self._options = attempt, attempt.options
        table = attempt.reading.table if attempt.reading else None
        self.form.show_options(attempt.options)
        self._show_question(attempt)
        shows_error = attempt.error is not None and attempt.question is None
        set_label_text(self.error_label, str(attempt.error) if shows_error else "")

        self.model.set_table(table)
        for section in range(min(self.model.columnCount(), 20)):
            self.table_view.resizeColumnToContents(section)
            self.table_view.setColumnWidth(section, self.table_view.columnWidth(section) + 24)
        self.raw_text_view.setPlainText(attempt.preview_text)
        self.tabs.setTabVisible(1, bool(attempt.preview_text))
        if table is None or not had_table:
            self.tabs.setCurrentIndex(int(table is None and bool(attempt.preview_text)))
        date_order_flag = get_declared_options(ReadOptions)["date_order"].flag
        notes = [note for note in table.notes if date_order_flag not in note] if table else []
        self.notes_label.setText("\n".join(notes))
        self._notes_area.setVisible(bool(notes))
        self._notes_area.setFixedHeight((min(len(notes), 4) + 2) * self.fontMetrics().height())
        self.size_label.setText(format_table_size(table) if table else "")
        self.open_button.setEnabled(table is not None)

        names = table.column_names if table else ()
        current_name = self.column_picker.value
        if current_name not in names:
            current_name = next(iter(names), None)
        self.column_picker.set_items({name: name for name in names}, current_name)
        self._update_type_picker()

    def _show_question(self, attempt: ReadAttempt) -> None:
        """Show the question of `attempt`, or keep the last one so that its answer can change."""
        self._question = question = attempt.question or self._question
        self._question_frame.setVisible(question is not None)
        if question is not None:
            set_style_role(self._question_frame, "warning" if attempt.error else "notice")
            self.question_label.setText(question.text)
            answer = getattr(attempt.options, question.option) or question.default_answer
            self.answer_picker.set_items(question.answers, answer)

    def _on_answer_selected(self) -> None:
        assert self._question is not None
        self._read_source(
            self._options.with_values(**{self._question.option: self.answer_picker.value})
        )

    def _on_column_selected(self) -> None:
        self.table_view.selectColumn(self.column_picker.currentIndex())

    def _on_current_column_changed(self) -> None:
        if self.table_view.currentIndex().isValid():
            self.column_picker.setCurrentIndex(self.table_view.currentIndex().column())
            self._update_type_picker()

    def _update_type_picker(self) -> None:
        labels = {None: gettext("Automatic")} | KIND_TITLES
        self.type_picker.set_items(labels, self._options.column_kinds.get(self.column_picker.value))
        for picker in (self.column_picker, self.type_picker):
            picker.setEnabled(self.model.table is not None)

    def _on_type_selected(self) -> None:
        self._read_source(self._options.with_kind(self.column_picker.value, self.type_picker.value))

    def _accept_attempt(self) -> None:
        if self.form.commit_input() and self.open_button.isEnabled():
            options, question = self._options, self._attempt.question
            if question is not None and question.default_answer is not None:
                options = options.with_values(**{question.option: question.default_answer})
            self.hide()
            self.attempt_accepted.emit(replace(self._attempt, options=options))
            self.accept()


def _create_editor(option: Option) -> OptionEditor:
    suggestions = {
        "encoding": ("utf-8", "utf-16", *ENCODINGS),
        "separator": ("comma", "semicolon", "tab", "bar", "space"),
    }
    return create_default_editor(replace(option, suggestions=suggestions.get(option.name, ())))
