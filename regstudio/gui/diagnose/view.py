"""The Diagnose tab."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QPushButton

from regstudio.analysis.diagnostics import compute_diagnostics, explain_empty_diagnostics
from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.exclusion_effect import (
    ExclusionEffect,
    compute_exclusion_effect,
    find_baseline_run,
)
from regstudio.analysis.family_suggestions import FamilySuggestion
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import find_influential_row_ids
from regstudio.analysis.term_suggestions import TermSuggestion
from regstudio.arrays import Ints
from regstudio.data.design import build_design
from regstudio.data.row_names import get_row_name
from regstudio.data.setup import Setup
from regstudio.families.quantile import QuantileFamily
from regstudio.figures.classification.series import is_binomial
from regstudio.figures.row_points import truncate_label
from regstudio.figures.scene import Scene
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.plots.pane_grid import PaneGrid
from regstudio.gui.results.run_result_view import RunResultView, format_run_heading
from regstudio.gui.results.standard_errors import StandardErrorEditor
from regstudio.gui.results.tables import ResultTableView
from regstudio.gui.session_state import NO_ROWS
from regstudio.gui.widgets import (
    Card,
    CollapsibleSection,
    ElidedLabel,
    TabBar,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_vbox,
    describe_widget,
    escape_mnemonics,
    set_label_text,
    set_object_names,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.catalog import create_estimator
from regstudio.project.restoring import with_settings
from regstudio.training.loop import TrainingLoop
from regstudio.training.playback_speed import PlaybackSpeed
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions

_MAX_BUTTON_LENGTH = 50
_MAX_LISTED_ROWS = 50
_MAX_ROW_NAME_LENGTH = 20
_PANES_BY_TAB = {
    "residuals": ("residuals", "qq", "scale-location", "leverage", "predicted"),
    "features": ("importance", "dependence", "residuals-feature"),
    "classification": ("confusion", "roc", "calibration"),
}
_QUANTILE_PANES = ("residuals", "residuals-feature", "predicted")
_AUTOCORRELATION_PANES = ("residuals", "autocorrelation", "qq", "leverage", "scale-location")


class DiagnoseFeature(QObject):
    """Adds the tab, and flags the selected run's influential rows in the table."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        view = DiagnoseView(window)
        window.add_view(
            "diagnose", gettext("Diagnose"), view, gettext("Check whether the fit can be trusted.")
        )
        window.add_card_container(view.pane_grid)
        self._session, self._table_model = window.session, window.data_panel.model
        self._flagged_run: Run | None = None
        self._influence_job = LatestJobRunner(window.session.jobs, self)
        self._influence_job.succeeded.connect(self._flag_rows)
        window.session.runs_changed.connect(self._on_runs_changed)

    def _on_runs_changed(self) -> None:
        run = self._table_model.residual_run
        run = run if run is not None and run.has_ended else None
        if run is not self._flagged_run:
            self._flagged_run = run
            self._influence_job.cancel_tasks()
            self._flag_rows(NO_ROWS)
            if run is not None:
                self._influence_job.submit_task(
                    lambda _: find_influential_row_ids(get_fit_result(run))
                )

    def _flag_rows(self, row_ids: Ints) -> None:
        self._table_model.flag_rows(
            row_ids, gettext("Influential: this row sways the fit. See Diagnose.")
        )


@dataclass(frozen=True, eq=False)
class _Diagnosis:
    messages: tuple[str, ...]
    influential_row_ids: Ints
    exclusion_effect: ExclusionEffect | None
    error_choices: dict[str, ErrorChoice | None]
    """For each finding's kind, the standard errors that allow for it."""
    term_suggestion: TermSuggestion | None
    family_suggestion: FamilySuggestion | None


def _format_row_label(run: Run, row_id: int) -> str:
    if name := truncate_label(get_row_name(run.design, row_id), _MAX_ROW_NAME_LENGTH):
        return gettext("row {row:,} ({name})", row=row_id + 1, name=name)
    return gettext("row {row:,}", row=row_id + 1)


def _diagnose_run(run: Run, previous_run: Run | None) -> _Diagnosis:
    diagnostics = compute_diagnostics(run)
    messages = tuple(diagnostic.message for diagnostic in diagnostics) or (
        explain_empty_diagnostics(run),
    )
    exclusion_effect = (
        compute_exclusion_effect(previous_run, run)
        if previous_run and run.outcome != "diverged"
        else None
    )
    return _Diagnosis(
        messages,
        find_influential_row_ids(get_fit_result(run))[:_MAX_LISTED_ROWS],
        exclusion_effect,
        {diagnostic.kind: diagnostic.error_choice for diagnostic in diagnostics},
        next(filter(None, (diagnostic.term_suggestion for diagnostic in diagnostics)), None),
        next(filter(None, (diagnostic.family_suggestion for diagnostic in diagnostics)), None),
    )


def _show_suggestion(
    button: QPushButton, suggestion: TermSuggestion | FamilySuggestion | None
) -> None:
    button.setVisible(suggestion is not None)
    if suggestion is not None:
        text = gettext("{action} and refit", action=suggestion.label)
        button.setText(escape_mnemonics(truncate_label(text, _MAX_BUTTON_LENGTH)))
        describe_widget(button, text)


class DiagnoseView(RunResultView):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(
            window.session, gettext("Press Train, and the checks of the fit appear here.")
        )
        self._window = window
        self._saved_pace: PlaybackSpeed | None = None
        self.heading_label, self.findings_label = ElidedLabel("muted"), create_label(word_wrap=True)
        self.plot_tabs = TabBar(gettext("Which plots to show"))
        self.plot_tabs.add_tab(
            "residuals", gettext("Residuals"), gettext("What the model gets wrong.")
        )
        self.plot_tabs.add_tab(
            "features", gettext("Features"), gettext("What the model relies on.")
        )
        self.plot_tabs.add_tab(
            "classification",
            gettext("Classification"),
            gettext("The confusion matrix, the ROC curve and calibration."),
        )
        self._classification_tab_index = self.plot_tabs.count() - 1
        self.plot_tabs.setTabVisible(self._classification_tab_index, False)
        self.row_picker = ValueComboBox(
            gettext("Influential row"), gettext("The influential rows, the strongest first.")
        )
        self.row_picker.setMinimumContentsLength(10)
        self.exclude_button = create_button(
            gettext("Exclude and refit"),
            gettext("Fit again without this row, and see what changes."),
            self._exclude_row_and_refit,
        )
        self._error_choices: dict[str, ErrorChoice | None] = {}
        self._error_editor = StandardErrorEditor(self.session, window.trainer, self)
        self.cluster_button = create_button(
            gettext("Cluster the errors"),
            gettext("Report standard errors that allow for related rows."),
            self._apply_clustered_errors,
        )
        self.newey_west_button = create_button(
            gettext("Use Newey-West errors"),
            gettext("Report standard errors that allow for correlation over time."),
            self._apply_newey_west_errors,
        )
        self.robust_button = create_button(
            gettext("Use robust errors"),
            gettext("Report standard errors that allow for the extra variation."),
            self._apply_robust_errors,
        )
        self._family_suggestion: FamilySuggestion | None = None
        self.family_button = create_button("", "", self._apply_family_suggestion)
        set_object_names(robust_button=self.robust_button, family_button=self.family_button)
        self._term_suggestion: TermSuggestion | None = None
        self.term_button = create_button("", "", self._apply_term_suggestion)
        self.change_label = create_label(role="notice", word_wrap=True)
        self.changes_table = ResultTableView()
        self.details_section = CollapsibleSection(gettext("All that changed"), self.changes_table)
        self.pane_grid = PaneGrid(self.session, self._get_pane_names)

        card = Card()
        header_row = create_hbox(
            create_label(gettext("Findings"), "heading"),
            (self.heading_label, 1),
            self.row_picker,
            self.exclude_button,
        )
        card.setLayout(
            create_vbox(
                header_row,
                self.findings_label,
                create_hbox(self.family_button, self.term_button, None),
                create_hbox(self.robust_button, self.cluster_button, self.newey_west_button, None),
                self.change_label,
                self.details_section,
                spacing=4,
                margin=10,
            )
        )
        self.content.setLayout(create_vbox(card, self.plot_tabs, (self.pane_grid, 1), spacing=2))
        self.plot_tabs.currentChanged.connect(self.pane_grid.reset_panes)
        self.row_picker.activated.connect(self._select_row)
        window.trainer.training_finished.connect(self._restore_pace)

    def create_task(self, run: Run) -> Callable[[], Any]:
        baseline_run = find_baseline_run(run, self.session.runs)
        return lambda: _diagnose_run(run, baseline_run)

    def show_result(self, run: Run, result: _Diagnosis) -> None:
        self.heading_label.set_text(format_run_heading(self.session, run))
        self.findings_label.setText("\n".join(result.messages))
        row_ids = result.influential_row_ids.tolist()
        row_labels = {row_id: _format_row_label(run, row_id) for row_id in row_ids}
        self.row_picker.set_items(row_labels, row_ids[0] if row_ids else None)
        self.row_picker.setVisible(bool(row_ids))
        self.exclude_button.setVisible(bool(row_ids))
        self._error_choices, self._term_suggestion = result.error_choices, result.term_suggestion
        self._family_suggestion = result.family_suggestion
        _show_suggestion(self.term_button, result.term_suggestion)
        _show_suggestion(self.family_button, result.family_suggestion)
        self.plot_tabs.setTabVisible(self._classification_tab_index, is_binomial(run.design))
        if self.plot_tabs.current_name == "classification" and not is_binomial(run.design):
            self.plot_tabs.select_tab("residuals")
        self.robust_button.setVisible(self._error_choices.get("overdispersion") is not None)
        self.cluster_button.setVisible(self._error_choices.get("clustering") is not None)
        self.newey_west_button.setVisible(self._error_choices.get("autocorrelation") is not None)
        self.session.frame_scheduler.request_frame()
        effect = result.exclusion_effect
        set_label_text(self.change_label, effect.message if effect else "")
        self.details_section.setVisible(effect is not None)
        if effect is not None:
            self.changes_table.show_table(effect.table)

    def _get_pane_names(self, scene: Scene) -> tuple[str, ...]:
        tab_name = self.plot_tabs.current_name
        if tab_name == "residuals" and "autocorrelation" in self._error_choices:
            return _AUTOCORRELATION_PANES
        if tab_name == "residuals" and isinstance(scene.design.family, QuantileFamily):
            return _QUANTILE_PANES
        if tab_name == "residuals" and is_binomial(scene.design):
            return (*_PANES_BY_TAB[tab_name][:-1], "calibration")
        return _PANES_BY_TAB[tab_name]

    def _apply_robust_errors(self) -> None:
        self._apply_error_choice("overdispersion")

    def _apply_clustered_errors(self) -> None:
        self._apply_error_choice("clustering")

    def _apply_newey_west_errors(self) -> None:
        self._apply_error_choice("autocorrelation")

    def _apply_error_choice(self, kind: str) -> None:
        if self.run is not None and (choice := self._error_choices.get(kind)) is not None:
            self._error_editor.apply_choice(self.run, choice)

    def _apply_term_suggestion(self) -> None:
        """Train with the run's settings and the suggested terms."""
        run, suggestion = self.run, self._term_suggestion
        assert run is not None and suggestion is not None
        options = run.estimator.options.with_implied_values(terms=suggestion.term_spec.terms)
        self._train_with_settings(suggestion.label, options, run.design.source.setup)

    def _apply_family_suggestion(self) -> None:
        suggestion = self._family_suggestion
        assert suggestion is not None
        self._train_with_settings(suggestion.label, suggestion.options, suggestion.setup)

    def _train_with_settings(self, label: str, options: ModelOptions, setup: Setup) -> None:
        run, project = self.run, self.session.project
        assert run is not None and project is not None
        if not self._warn_if_stale(run):
            edited = with_settings(project, run.estimator.name, options, setup)
            self._window.trainer.start_run_with_edit(label, edited, is_unpaced=True)

    def _warn_if_stale(self, run: Run) -> bool:
        """Return whether the data of `run` has changed, and show a warning if so."""
        if is_stale := self.session.is_stale(run):
            self.session.messages.show_message(
                gettext("The data has changed since this run. Train again first."), is_warning=True
            )
        return is_stale

    def _remove_pace_limit(self) -> None:
        """Train at unlimited playback speed, since only the final result matters here."""
        self._saved_pace = self._saved_pace or self._window.player.pace
        self._window.player.set_pace(PlaybackSpeed(math.inf))

    def _restore_pace(self) -> None:
        if self._saved_pace is not None:
            self._window.player.set_pace(self._saved_pace)
            self._saved_pace = None

    def _select_row(self) -> None:
        self.session.select_rows(np.array([self.row_picker.value]))

    def _exclude_row_and_refit(self) -> None:
        """Exclude the selected row and refit with the run's options, not the form's."""
        run, session = self.run, self.session
        assert run is not None and session.project is not None
        if self._warn_if_stale(run):
            return
        project = session.project.with_excluded_rows(np.array([self.row_picker.value]), True)
        session.apply_edit(gettext("Exclude row {row:,}", row=self.row_picker.value + 1), project)
        source = replace(run.design.source, excluded_row_ids=project.data.excluded_row_ids)
        model, options = run.estimator.name, run.estimator.options
        run_number = session.allocate_run_number()
        self._remove_pace_limit()
        self._window.trainer.start_group(
            lambda: [
                TrainingLoop(create_estimator(model, build_design(source), options), run_number)
            ]
        )
