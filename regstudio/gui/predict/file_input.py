"""Predictions for a file of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtWidgets import QFileDialog, QSizePolicy, QTableView

from regstudio.analysis.prediction import Prediction, predict_rows
from regstudio.analysis.prediction_input import (
    PredictionInput,
    inherit_read_options,
    read_prediction_input,
)
from regstudio.data.reading import AmbiguityError, ReadOptions
from regstudio.data.table import Column
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.predictions import build_output_columns, write_predictions
from regstudio.formatting import format_number
from regstudio.gui.jobs import LatestJobRunner, ProgressReporter
from regstudio.gui.overrides import qt_override
from regstudio.gui.results.tables import ALIGN_LEFT, ALIGN_RIGHT, Index, Role, configure_table_view
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import (
    Card,
    ElidedLabel,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    describe_widget,
    format_tooltip,
    set_label_text,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.training.run import Run

_ROOT_INDEX = QModelIndex()
_PLACEHOLDER_TEXT = gettext(
    "Open a file with the same feature columns, in any order, to predict each of its rows."
)
_MAX_COLUMN_WIDTH = 260


@dataclass(frozen=True, eq=False)
class _PredictionResult:
    new_rows: PredictionInput
    prediction: Prediction
    display_columns: Sequence[Column]
    """The prediction columns come first, so that they are visible without scrolling."""


class _PredictionTableModel(QAbstractTableModel):
    result: _PredictionResult | None = None

    @qt_override
    def rowCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() or not self.result else self.result.new_rows.table.row_count

    @qt_override
    def columnCount(self, parent: Index = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() or not self.result else len(self.result.display_columns)

    @qt_override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role != Role.DisplayRole or self.result is None:
            return None
        is_vertical = orientation == Qt.Orientation.Vertical
        return str(section + 1) if is_vertical else self.result.display_columns[section].name

    @qt_override
    def data(self, index: Index, role: int = 0) -> Any:
        assert self.result is not None
        column, row_index = self.result.display_columns[index.column()], index.row()
        if role == Role.BackgroundRole and self.result.prediction.flag_codes[row_index]:
            return get_theme().get_color("warning")
        if role == Role.TextAlignmentRole:
            return ALIGN_LEFT if column.name == "flag" else ALIGN_RIGHT
        if role == Role.ToolTipRole:
            return format_tooltip(column.format_cell(row_index))
        if role != Role.DisplayRole:
            return None
        return (
            format_number(column.values[row_index], 6)
            if column.kind == "number"
            else column.format_cell(row_index)
        )


class FileInputCard(Card):
    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session = session
        self._run: Run | None = None
        self._path: Path | None = None
        self._read_options, self._ambiguous_option = ReadOptions(), ""
        self._model = _PredictionTableModel(self)
        self.table_view = describe_widget(QTableView(), gettext("Predicted rows"))
        self.table_view.setModel(self._model)
        configure_table_view(self.table_view)
        self.file_name_label = ElidedLabel("muted")
        self.status_label = create_label(_PLACEHOLDER_TEXT, "muted", word_wrap=True)
        self.answer_picker = ValueComboBox(
            gettext("Answer"), gettext("Say how the file is to be read.")
        )
        self.answer_picker.setPlaceholderText(gettext("Choose…"))
        self.open_button = create_button(
            gettext("Open…"), gettext("Open a file of new rows."), self._prompt_for_input_file
        )
        self.save_button = create_button(
            gettext("Save…"),
            gettext("Save the rows with their predictions."),
            self._prompt_for_output_file,
        )
        self.next_flag_button = create_button(
            gettext("Next flag"),
            gettext("Go to the next flagged row."),
            self._go_to_next_flagged_row,
        )
        header_row = create_hbox(
            create_label(gettext("From a file"), "heading"),
            (self.file_name_label, 1),
            self.next_flag_button,
            self.open_button,
            self.save_button,
        )
        self.setLayout(
            create_vbox(
                header_row,
                self.status_label,
                self.answer_picker,
                (self.table_view, 1),
                spacing=6,
                margin=10,
            )
        )

        self._prediction_job = LatestJobRunner(session.jobs, self)
        self._prediction_job.succeeded.connect(self._show_result)
        self._prediction_job.rejected.connect(self._show_error)
        self.answer_picker.activated.connect(self._on_answer_selected)
        session.project_opened.connect(self._reset_state)
        self._reset_state()

    def show_run(self, run: Run) -> None:
        self._run = run
        self._request_prediction()

    def open_path(self, path: Path) -> None:
        self._path, self._read_options = path, ReadOptions()
        self.file_name_label.set_text(path.name)
        self._request_prediction()

    def save_predictions(self, path: Path) -> None:
        result, project, input_path = self._model.result, self._session.project, self._path
        assert result is not None and project is not None and input_path is not None

        def write_file(on_progress: ProgressReporter) -> str:
            destination = Destination(path, (*project.protected_paths, input_path), on_progress)
            write_predictions(result.new_rows, result.prediction, destination)
            return gettext("Saved {path}.", path=path)

        self._session.write_requested.emit(path, write_file)

    def _prompt_for_input_file(self) -> None:
        file_name, _ = QFileDialog.getOpenFileName(self, gettext("Open new rows"))
        if file_name:
            self.open_path(Path(file_name))

    def _prompt_for_output_file(self) -> None:
        assert self._path is not None
        default_path = str(self._path.with_name(f"{self._path.stem} predicted.csv"))
        name_filter = gettext("Tables ({patterns})", patterns="*.csv *.xlsx")
        file_name, _ = QFileDialog.getSaveFileName(
            self, gettext("Save predictions"), default_path, name_filter
        )
        if file_name:
            self.save_predictions(Path(file_name))

    def _request_prediction(self) -> None:
        run, path, project = self._run, self._path, self._session.project
        if run is None or path is None or project is None:
            return
        read_options = inherit_read_options(
            self._read_options, project.source.read_options if project.source else None
        )

        def predict_file(on_progress: ProgressReporter) -> _PredictionResult:
            new_rows = read_prediction_input(run.design, path, read_options, on_progress)
            prediction = predict_rows(run, new_rows.table)
            *value_columns, flag_column = build_output_columns(prediction)
            flag_columns = [flag_column] if prediction.flag_codes.any() else []
            leading_count = 3 + bool(prediction.outcomes)
            display_columns = (
                *value_columns[:leading_count],
                *flag_columns,
                *new_rows.raw_columns,
                *value_columns[leading_count:],
            )
            return _PredictionResult(new_rows, prediction, display_columns)

        self._set_result(None, gettext("Reading {name}…", name=path.name), "muted")
        self._prediction_job.submit_task(predict_file)

    def _show_result(self, result: _PredictionResult) -> None:
        lines = (result.prediction.summary, *result.new_rows.table.notes[:3])
        self._set_result(result, " ".join(lines), "")
        for index in range(min(self._model.columnCount(), 30)):
            self.table_view.resizeColumnToContents(index)
            content_width = self.table_view.columnWidth(index) + 8
            is_flag_column = result.display_columns[index].name == "flag"
            self.table_view.setColumnWidth(
                index,
                _MAX_COLUMN_WIDTH if is_flag_column else min(content_width, _MAX_COLUMN_WIDTH),
            )

    def _go_to_next_flagged_row(self) -> None:
        assert self._model.result is not None
        flagged_indices = np.flatnonzero(self._model.result.prediction.flag_codes)
        next_index = flagged_indices.searchsorted(
            self.table_view.currentIndex().row(), side="right"
        )
        self.table_view.setCurrentIndex(
            self._model.index(int(flagged_indices[next_index % len(flagged_indices)]), 0)
        )

    def _show_error(self, error: InputError) -> None:
        question = error.question if isinstance(error, AmbiguityError) else None
        self._set_result(None, question.text if question else str(error), "error")
        if question is not None:
            self._ambiguous_option = question.option
            self.answer_picker.set_items(question.answers, None)
            self.answer_picker.show()

    def _on_answer_selected(self) -> None:
        option = get_declared_options(ReadOptions)[self._ambiguous_option]
        self._read_options = self._read_options.with_values(
            **{option.name: option.parse_value(self.answer_picker.value)}
        )
        self._request_prediction()

    def _reset_state(self) -> None:
        self._prediction_job.cancel_tasks()
        self._run = self._path = None
        self.file_name_label.set_text("")
        self._set_result(None, _PLACEHOLDER_TEXT, "muted")

    def _set_result(self, result: _PredictionResult | None, status: str, role: str) -> None:
        self._model.beginResetModel()
        self._model.result = result
        self._model.endResetModel()
        set_label_text(set_style_role(self.status_label, role), status)
        self.answer_picker.hide()
        # Until a file is open, the plot above takes the table's height.
        self.table_view.setVisible(has_file := self._path is not None)
        policy = QSizePolicy.Policy
        self.setSizePolicy(policy.Preferred, policy.Preferred if has_file else policy.Maximum)
        self.next_flag_button.setVisible(bool(result and result.prediction.flag_codes.any()))
        self.save_button.setEnabled(result is not None)
