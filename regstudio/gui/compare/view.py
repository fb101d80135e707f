"""The Compare tab: its controls, its progress, and the results as a table and a pane."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from regstudio.analysis.compare.folds import DEFAULT_FOLD_COUNT, DEFAULT_MAX_ROWS
from regstudio.analysis.compare.model_ranking import rank_models
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, Comparison
from regstudio.analysis.compare.sweeps import get_sweep_parameters, run_sweep, uses_holdout_split
from regstudio.analysis.results import Cell
from regstudio.gui.compare.runner import ComparisonRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.pane_grid import PaneGrid
from regstudio.gui.results.tables import ResultTableView
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    Card,
    ElidedLabel,
    Placeholder,
    TabBar,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    describe_widget,
    set_label_text,
)
from regstudio.i18n import gettext, ngettext

_FOLD_COUNT_LABELS = {
    count: ngettext("{count:,} fold", "{count:,} folds", count)
    for count in (3, DEFAULT_FOLD_COUNT, 10)
}
_SAMPLE_SIZE_LABELS = {
    DEFAULT_MAX_ROWS: ngettext("{count:,} row", "{count:,} rows", DEFAULT_MAX_ROWS),
    0: gettext("all rows"),
}
_PLACEHOLDER_TEXTS = {
    RANKING_KEY: gettext(
        "Try all trains every kind of model on the same folds of your rows, and ranks "
        "them by their error on rows that they did not train on. Test rows stay unseen."
    ),
    SWEEP_KEY: gettext(
        "A sweep trains the model on the right at a range of values of one setting. Where "
        "validation error rises while training error falls, the model is overfitting."
    ),
}
_START_BUTTON_TEXTS = {
    RANKING_KEY: (
        gettext("Try all"),
        gettext("Rank every kind of model by cross-validation, or cancel."),
    ),
    SWEEP_KEY: (
        gettext("Sweep"),
        gettext("Train the model at a range of values of this setting, or cancel."),
    ),
}


class _ComparisonTable(ResultTableView):
    row_activated = Signal(int)
    """Emitted with the index of the row that was clicked or activated with Enter."""

    def __init__(self) -> None:
        super().__init__()
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.clicked.connect(self._activate_row)

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._activate_row(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _activate_row(self, index: QModelIndex) -> None:
        self.row_activated.emit(index.row())


class CompareView(QWidget):
    candidate_selected = Signal(object)
    """Emitted with the `Candidate` to train."""

    def __init__(self, session: SessionState, commit_options: Callable[[], bool]) -> None:
        """`commit_options` commits pending form input and returns whether it is valid."""
        super().__init__()
        self._session, self._commit_options = session, commit_options
        self.runner = ComparisonRunner(session, self)
        self._displayed_state: tuple[Comparison | None, bool] = (None, False)
        self.mode_tabs = TabBar(gettext("What to compare"))
        self.mode_tabs.add_tab(
            RANKING_KEY, gettext("All models"), gettext("Rank every kind of model.")
        )
        self.mode_tabs.add_tab(
            SWEEP_KEY, gettext("One setting"), gettext("Try a range of its values.")
        )
        self.setting_picker = ValueComboBox(gettext("Setting"), gettext("The setting to sweep."))
        self.setting_picker.setMinimumContentsLength(11)
        self.fold_count_picker = ValueComboBox(
            gettext("Folds"), gettext("How many parts of the rows take turns at judging.")
        )
        self.fold_count_picker.set_items(_FOLD_COUNT_LABELS, DEFAULT_FOLD_COUNT)
        self.sample_size_picker = ValueComboBox(
            gettext("Rows"),
            gettext("Cross-validate on a random sample, which is quicker, or on all."),
        )
        self.sample_size_picker.setMinimumContentsLength(9)
        self.sample_size_picker.set_items(_SAMPLE_SIZE_LABELS, DEFAULT_MAX_ROWS)
        self.start_button = create_button("", "", self._toggle_comparison, "primary")
        self.progress_bar = describe_widget(
            QProgressBar(textVisible=False), gettext("Progress of the comparison")
        )
        self.status_label = ElidedLabel("muted")
        self.description_label = create_label(role="muted", word_wrap=True)
        self.warning_label = create_label(role="warning", word_wrap=True)
        self.table_view = _ComparisonTable()
        self.pane_grid = PaneGrid(session, lambda scene: [self.comparison_key], 1)
        self.pane_grid.setMinimumHeight(280)
        self.pane_grid.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

        card = Card()
        controls = (
            self.setting_picker,
            self.sample_size_picker,
            self.fold_count_picker,
            self.start_button,
        )
        control_row = create_hbox(*controls, (self.status_label, 1))
        card.setLayout(
            create_vbox(
                control_row,
                self.progress_bar,
                self.warning_label,
                self.description_label,
                spacing=6,
                margin=10,
            )
        )
        self._table_card = Card()
        self._table_card.setLayout(create_vbox(self.table_view, margin=8))
        self.placeholder = Placeholder()
        self._page_layout = create_vbox(
            self._table_card, (self.pane_grid, 1), (self.placeholder, 1)
        )
        self.setLayout(
            create_vbox(
                self.mode_tabs,
                (create_vbox(card, (create_scroll_area(self._page_layout), 1)), 1),
                spacing=2,
            )
        )

        self.mode_tabs.currentChanged.connect(self._on_mode_changed)
        self.table_view.row_activated.connect(self._on_row_activated)
        self.runner.progress_changed.connect(self._show_progress)
        for signal in (
            self.runner.state_changed,
            session.project_changed,
            session.next_estimator_changed,
        ):
            signal.connect(self._update_view)

    @property
    def comparison_key(self) -> str:
        return self.mode_tabs.current_name

    @property
    def comparison(self) -> Comparison | None:
        return self._session.comparisons.get(self.comparison_key)

    def rank_models(self) -> None:
        self.mode_tabs.select_tab(RANKING_KEY)
        self._start_comparison()

    @qt_override
    def showEvent(self, event: QShowEvent) -> None:
        self._update_view()

    @property
    def _is_running(self) -> bool:
        return self.runner.is_busy and self.runner.comparison_key == self.comparison_key

    def _toggle_comparison(self) -> None:
        if self._is_running:
            self.runner.cancel_comparison()
        else:
            self._start_comparison()

    def _start_comparison(self) -> None:
        if not self._commit_options() or (project := self._session.project) is None:
            return
        data = project.data
        user_model = (project.model, project.options)
        parameter_name = self.setting_picker.value
        fold_settings = self.fold_count_picker.value, self.sample_size_picker.value or None
        if self.comparison_key == RANKING_KEY:
            self.runner.start_comparison(
                RANKING_KEY,
                lambda callback: rank_models(data, user_model, *fold_settings, callback),
            )
        else:
            self.runner.start_comparison(
                SWEEP_KEY,
                lambda callback: run_sweep(
                    data, *user_model, parameter_name, *fold_settings, callback
                ),
            )

    def _on_mode_changed(self) -> None:
        # The table is above the pane for a ranking, and below it for a sweep.
        self._page_layout.removeWidget(self._table_card)
        self._page_layout.insertWidget(int(self.comparison_key == SWEEP_KEY), self._table_card)
        self.pane_grid.reset_panes()
        self._update_view()

    def _on_row_activated(self, row_index: int) -> None:
        if (comparison := self._displayed_state[0]) is not None:
            self.candidate_selected.emit(comparison.display_entries[row_index].candidate)

    def _show_progress(self, status: str, fraction: float) -> None:
        self.progress_bar.setValue(round(100 * fraction))
        self.status_label.set_text(status if self._is_running else "")

    def _update_view(self) -> None:
        project, next_estimator = self._session.project, self._session.next_estimator
        if project is None or not self.isVisible():
            return
        key, comparison, is_running = self.comparison_key, self.comparison, self._is_running
        parameter_labels = {
            parameter_name: parameter.title
            for parameter_name, parameter in get_sweep_parameters(project.options).items()
        }
        selected_name = self.setting_picker.value
        self.setting_picker.set_items(
            parameter_labels,
            selected_name if selected_name in parameter_labels else next(iter(parameter_labels)),
        )
        self.setting_picker.setVisible(key == SWEEP_KEY)
        uses_folds = (
            key == RANKING_KEY
            or next_estimator is None
            or not uses_holdout_split(next_estimator.design)
        )
        self.fold_count_picker.setVisible(uses_folds)
        self.sample_size_picker.setVisible(
            uses_folds and project.table.row_count > DEFAULT_MAX_ROWS
        )
        for picker in (self.setting_picker, self.fold_count_picker, self.sample_size_picker):
            picker.setEnabled(not is_running)
        start_text, tooltip = _START_BUTTON_TEXTS[key]
        button_text = gettext("Cancel") if is_running else start_text
        describe_widget(self.start_button, button_text, tooltip).setText(button_text)
        self.progress_bar.setVisible(is_running)
        if not is_running:
            self.status_label.set_text("")

        warning = self.runner.error_message if self.runner.comparison_key == key else ""
        if comparison is not None and not warning:
            stale_warning = gettext(
                "The data or its columns' roles have changed since this comparison."
            )
            warning = comparison.warning if comparison.matches_data(project.data) else stale_warning
        set_label_text(self.warning_label, warning)
        self._table_card.setVisible(comparison is not None)
        self.pane_grid.setVisible(comparison is not None)
        self.description_label.setVisible(comparison is not None)
        self.placeholder.setVisible(comparison is None)
        self.placeholder.message_label.setText(_PLACEHOLDER_TEXTS[key])
        if comparison is not None:
            self.description_label.setText(
                gettext(
                    "{title}: {description} Click a row to train it.",
                    title=comparison.title,
                    description=comparison.description,
                )
            )
            self._show_table(comparison, is_running)

    def _show_table(self, comparison: Comparison, is_running: bool) -> None:
        if (comparison, is_running) != self._displayed_state:
            self._displayed_state = comparison, is_running
            table = comparison.to_table("" if is_running else gettext("cancelled"))
            rows = tuple(tuple(map(_round_cell, cells)) for cells in table.rows)
            self.table_view.show_table(replace(table, rows=rows))


def _round_cell(cell: Cell) -> Cell:
    """Round a float to 4 significant digits; further digits depend on the fold assignment."""
    return float(f"{cell:.4g}") if isinstance(cell, float) else cell
