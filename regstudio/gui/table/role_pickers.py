"""Combo boxes for the target, the features and the hold-out."""

from PySide6.QtWidgets import QMenu, QWidget, QWidgetAction

from regstudio.data.design import Design
from regstudio.data.partitions import Partition, is_split_column
from regstudio.data.role_editing import with_role
from regstudio.data.setup import Dataset, Setup
from regstudio.gui.forms import OptionsForm, create_form_layout
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.feature_list import FeatureList, FeatureListModel
from regstudio.gui.table.model import TableModel
from regstudio.gui.table.response_pickers import ResponsePickers
from regstudio.gui.widgets import (
    CollapsibleSection,
    ValueComboBox,
    create_label,
    create_scroll_area,
    create_vbox,
)
from regstudio.i18n import gettext, ngettext

_HoldoutFractions = tuple[float | None, float | None]
_HOLDOUT_LABELS: dict[_HoldoutFractions, str] = {
    (None, None): gettext("automatic"),
    (0.0, 0.0): gettext("nothing"),
    (0.0, 0.2): gettext("20% test"),
    (0.2, 0.0): gettext("20% validation"),
    (0.2, 0.2): gettext("20% validation, 20% test"),
}
_MAX_SPLIT_LABELS = 8
_MAX_SUMMARY_LENGTH = 26


class _FeaturePicker(ValueComboBox):
    """A combo box whose popup is a list of checkboxes."""

    def __init__(self, feature_model: FeatureListModel) -> None:
        super().__init__(gettext("Features"), gettext("The columns to predict from."))
        self.feature_list, self._menu = FeatureList(feature_model), QMenu(self)
        self._widget_action = QWidgetAction(self._menu)
        self._widget_action.setDefaultWidget(self.feature_list)

    @qt_override
    def showPopup(self) -> None:
        view = self.feature_list.view
        row_count = min(view.model().rowCount(), 16)
        view.setFixedSize(self.width() - 18, row_count * view.sizeHintForRow(0) + 4)
        # QMenu computes the size of an action only when it is added.
        self._menu.removeAction(self._widget_action)
        self._menu.addAction(self._widget_action)
        self._menu.popup(self.mapToGlobal(self.rect().bottomLeft()))
        view.setFocus()


class RolePickers(QWidget):
    def __init__(self, session: SessionState, model: TableModel, editor: TableEditor) -> None:
        super().__init__()
        self._session, self._model, self._editor = session, model, editor
        self.feature_model = FeatureListModel(session, model, editor)
        self.target_picker = ValueComboBox(gettext("Target"), gettext("The column to predict."))
        self.feature_picker = _FeaturePicker(self.feature_model)
        self.holdout_picker = ValueComboBox(
            gettext("Hold out"), gettext("Rows kept from training, to judge the model fairly.")
        )
        self.form = OptionsForm(["more"])

        form_layout = create_form_layout()
        form_layout.addRow(create_label(gettext("Predict"), "muted"), self.target_picker)
        self.response_pickers = ResponsePickers(session, model, editor, form_layout)
        form_layout.addRow(create_label(gettext("From"), "muted"), self.feature_picker)
        form_layout.addRow(create_label(gettext("Hold out"), "muted"), self.holdout_picker)
        self.advanced_section = CollapsibleSection(
            gettext("Split and missing values"), create_scroll_area(create_vbox(self.form))
        )
        self.setLayout(create_vbox(form_layout, self.advanced_section, spacing=2))

        self.target_picker.activated.connect(self._on_target_selected)
        self.holdout_picker.activated.connect(self._on_holdout_selected)
        self.form.edited.connect(self._on_form_edited)
        model.roles_changed.connect(self._update_pickers)
        session.next_estimator_changed.connect(self._update_holdout_picker)

    @property
    def _dataset(self) -> Dataset:
        assert self._session.project is not None
        return self._session.project.data

    def _on_form_edited(self, setup: Setup, option_label: str) -> None:
        self._editor.apply_setup(gettext("Change “{option}”", option=option_label), setup)

    def _on_target_selected(self) -> None:
        setup = with_role(self._dataset, self.target_picker.value, "target")
        self._editor.apply_setup(gettext("Change the target"), setup)

    def _on_holdout_selected(self) -> None:
        holdout, setup = self.holdout_picker.value, self._dataset.setup
        if not isinstance(holdout, str):
            setup = setup.with_values(validation=holdout[0], test=holdout[1], split_column=None)
        elif holdout != setup.split_column:
            setup = with_role(self._dataset, holdout, "split")
            setup = setup.with_values(validation=None, test=None)
        self._editor.apply_setup(gettext("Change the hold-out"), setup)

    def _update_pickers(self) -> None:
        columns, roles = self._dataset.table.columns, self._model.roles
        target = next((name for name, role in roles.items() if role == "target"), None)
        self.target_picker.set_items(
            {c.name: c.name for c in columns if c.kind in ("number", "category")}, target
        )
        feature_names = self.feature_model.selected_names
        text = ", ".join(feature_names[:_MAX_SUMMARY_LENGTH])
        if len(feature_names) > 1 and len(text) > _MAX_SUMMARY_LENGTH:
            text = ngettext("{count:,} column", "{count:,} columns", len(feature_names))
        self.feature_picker.set_items({None: text or gettext("choose…")}, None)
        self.form.show_options(self._dataset.setup)
        self._update_holdout_picker()

    def _update_holdout_picker(self) -> None:
        setup, estimator = self._dataset.setup, self._session.next_estimator
        holdout = setup.split_column or (setup.validation, setup.test)
        labels: dict[_HoldoutFractions | str, str] = dict(_HOLDOUT_LABELS.items())
        for column in self._dataset.table.columns:
            has_few_labels = column.labels is not None and len(column.labels) <= _MAX_SPLIT_LABELS
            if column.name == holdout or (has_few_labels and is_split_column(column)):
                labels[column.name] = gettext("as “{name}” says", name=column.name)
        if not isinstance(holdout, str) and (holdout not in labels or holdout == (None, None)):
            labels.setdefault(holdout, gettext("as set below"))
            if estimator is not None:
                text = _format_holdout_counts(estimator.design)
                if holdout == (None, None):
                    text = gettext("{holdout} (automatic)", holdout=text)
                labels[holdout] = text
        self.holdout_picker.set_items(labels, holdout)


def _format_holdout_counts(design: Design) -> str:
    texts = [
        gettext("{count:,} {partition}", count=count, partition=partition.label)
        for partition, count in zip(Partition, design.row_counts, strict=True)
        if count and partition is not Partition.TRAIN
    ]
    return ", ".join(texts) or gettext("nothing")
