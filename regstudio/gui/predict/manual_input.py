"""The prediction for one row of typed feature values."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from regstudio.analysis.computed_inputs import (
    add_computed_inputs,
    list_input_columns,
    list_training_labels,
)
from regstudio.analysis.prediction import (
    INTERVAL_DESCRIPTIONS,
    format_training_range,
    predict_rows,
)
from regstudio.analysis.prediction_input import parse_input_row
from regstudio.errors import InputError
from regstudio.figures.typed_prediction import TypedPrediction
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    Card,
    ElidedLabel,
    ValueComboBox,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    describe_widget,
    set_label_text,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.training.run import Run

MAX_FIELD_COUNT = 200
_GRID_COLUMN_COUNT = 3
_MAX_VISIBLE_ROWS = 5


class ManualInputCard(Card):
    prediction_changed = Signal(object)
    """Carries the `TypedPrediction`, or None if the typed values are invalid."""

    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._run: Run | None = None
        self.fields: dict[str, QLineEdit | ValueComboBox] = {}
        self.heading_label = ElidedLabel("muted")
        self.prediction_label = create_label(role="large", word_wrap=True)
        self.intervals_label = create_label(role="muted", word_wrap=True)
        self.warning_label = create_label(role="warning", word_wrap=True)
        self._scroll_area = create_scroll_area(create_vbox())
        header_row = create_hbox(
            create_label(gettext("Type values"), "heading"), (self.heading_label, 1)
        )
        layout_items = (
            header_row,
            self._scroll_area,
            self.prediction_label,
            self.intervals_label,
            self.warning_label,
        )
        self.setLayout(create_vbox(*layout_items, spacing=6, margin=10))
        self._prediction_job = LatestJobRunner(session.jobs, self)
        self._prediction_job.succeeded.connect(self._show_prediction)
        self._prediction_job.rejected.connect(self._show_error)

    def show_run(self, run: Run, default_values: Mapping[str, str]) -> None:
        """Create a field per input column of `run`, keeping typed values for comparison."""
        texts, design = {**default_values, **self._get_field_texts()}, run.design
        self._run, self.fields, grid = run, {}, QGridLayout()
        columns = list_input_columns(design)
        self._scroll_area.setVisible(len(columns) <= MAX_FIELD_COUNT)
        if len(columns) > MAX_FIELD_COUNT:
            message = gettext(
                "With over {limit} features, open a file of new rows.", limit=MAX_FIELD_COUNT
            )
            self._show_error(InputError(message))
            return
        feature_indices = {variable.column: i for i, variable in enumerate(design.variables)}
        for index, column in enumerate(columns):
            name = column.name
            if column.kind == "category":
                self.fields[name] = picker = ValueComboBox(name)
                levels = list_training_labels(design, column)
                selected_level = texts[name] if texts[name] in levels else default_values[name]
                picker.set_items({level: level for level in levels}, selected_level)
                picker.activated.connect(self._request_prediction)
            else:
                self.fields[name] = line_edit = QLineEdit(texts[name])
                tooltip = gettext("A feature is computed from {name}.", name=name)
                if name == design.source.setup.exposure:
                    tooltip = gettext("The exposure: the expected count is proportional to it.")
                if name in feature_indices:
                    training_range = format_training_range(design, feature_indices[name])
                    line_edit.setPlaceholderText(training_range)
                    tooltip = gettext(
                        "{name}: in training, from {range}.", name=name, range=training_range
                    )
                describe_widget(line_edit, name, tooltip)
                line_edit.textEdited.connect(self._request_prediction)
            caption = ElidedLabel("muted")
            caption.set_text(name)
            grid.addLayout(
                create_vbox(caption, self.fields[name], spacing=1),
                *divmod(index, _GRID_COLUMN_COUNT),
            )
        for column_index in range(_GRID_COLUMN_COUNT):
            grid.setColumnStretch(column_index, 1)
        grid.setContentsMargins(0, 0, 0, 0)
        content = set_style_role(QWidget(), "scrolled")
        content.setLayout(grid)
        height, row_count = content.sizeHint().height(), -(-len(self.fields) // _GRID_COLUMN_COUNT)
        self._scroll_area.setWidget(content)
        self._scroll_area.setFixedHeight(
            height * min(row_count, _MAX_VISIBLE_ROWS) // max(row_count, 1) + 2
        )
        self._request_prediction()

    def clear_fields(self) -> None:
        self._prediction_job.cancel_tasks()
        self.fields = {}

    def _get_field_texts(self) -> dict[str, str]:
        return {
            name: field.text() if isinstance(field, QLineEdit) else field.value
            for name, field in self.fields.items()
        }

    def _request_prediction(self) -> None:
        run, texts = self._run, self._get_field_texts()
        assert run is not None
        self._prediction_job.submit_task(lambda _: _predict_typed_row(run, texts))

    def _show_prediction(self, typed: TypedPrediction) -> None:
        self.prediction_changed.emit(typed)
        prediction, design = typed.prediction, typed.run.design
        value, target = float(prediction.values[0]), design.target
        format_number = design.source.table.get_column(target.column).format_number
        text = f"{target.column} = {format_number(value, 6)}"
        if quantity := prediction.quantity:
            text = gettext("{quantity}: {value}", quantity=quantity, value=format_number(value, 6))
        set_label_text(self.prediction_label, text)
        lines = [
            gettext(
                "{confidence} interval for {quantity}: {lower} to {upper}",
                confidence=prediction.confidence_label,
                quantity=INTERVAL_DESCRIPTIONS[kind],
                lower=format_number(lower[0], 5),
                upper=format_number(upper[0], 5),
            )
            for kind, (lower, upper) in prediction.intervals.items()
            if not np.isnan(value)
        ]
        if prediction.medians is not None and not np.isnan(value):
            median = format_number(prediction.medians[0], 6)
            lines.insert(0, gettext("This is the mean; the median is {median}.", median=median))
        if prediction.outcomes and not np.isnan(value):
            label = prediction.outcomes[int(prediction.outcome_codes[0])]
            lines.insert(0, gettext("The more probable outcome is “{label}”.", label=label))
        set_label_text(self.intervals_label, "\n".join(lines))
        flag = prediction.flags[prediction.flag_codes[0]]
        if not flag:
            warning = ""
        elif np.isnan(value):
            warning = gettext("Cannot predict: {reason}.", reason=flag)
        else:
            warning = gettext("Take care: {reason}.", reason=flag)
        set_label_text(self.warning_label, warning)

    def _show_error(self, error: InputError) -> None:
        self.prediction_changed.emit(None)
        set_label_text(self.prediction_label, "–")
        set_label_text(self.intervals_label, "")
        set_label_text(self.warning_label, str(error))


def _predict_typed_row(run: Run, texts: Mapping[str, str]) -> TypedPrediction:
    table = parse_input_row(run.design, texts)
    prediction = predict_rows(run, table)
    X = run.design.encode_rows(add_computed_inputs(run.design, table))
    return TypedPrediction(run, X, prediction)
