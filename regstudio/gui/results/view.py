"""The Results tab."""

import weakref
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from regstudio.analysis.adjusted_means import (
    compute_adjusted_means,
    get_means_column,
    list_means_columns,
)
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.results import Cell, ResultSummary, ResultTable, build_result_summary
from regstudio.gui.results.deferred_tables import DeferredTablesCard
from regstudio.gui.results.pages import ResultPages
from regstudio.gui.results.paper_dialog import has_paper_runs, open_paper_dialog
from regstudio.gui.results.run_result_view import RunResultView, format_run_heading
from regstudio.gui.results.sentences import SentenceDisplay
from regstudio.gui.results.standard_errors import StandardErrorPicker
from regstudio.gui.results.tables import ResultTableView, copy_for_document, copy_for_spreadsheet
from regstudio.gui.session_state import SessionState
from regstudio.gui.training.trainer import Trainer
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
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.polynomial import MeansOptions
from regstudio.options import get_declared_options
from regstudio.training.linearization import InferenceOptions
from regstudio.training.recording import Recording
from regstudio.training.run import Run

_MAX_EQUATION_LENGTH = 400
_CONFIDENCE_LEVELS = (0.9, 0.95, 0.99)


class ResultsFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        view = ResultsView(window.session, window.trainer)
        window.add_view(
            "results", gettext("Results"), view, gettext("The equation, coefficients and scores.")
        )
        window.add_card_container(view.pages.pane_grid)


class _TableCard(Card):
    def __init__(self, title: str, *controls: QWidget, footer: QWidget | None = None) -> None:
        super().__init__()
        self.view = ResultTableView()
        self.title_label = create_label(title, "heading")
        header_row = create_hbox(self.title_label, None, *controls)
        self.note_label = create_label(role="muted", word_wrap=True)
        self.note_label.hide()
        footers = [self.note_label] if footer is None else [self.note_label, footer]
        self.setLayout(create_vbox(header_row, self.view, *footers, None, spacing=4, margin=10))

    def show_table(self, table: ResultTable | None, has_controls: bool) -> None:
        self.setVisible(table is not None or has_controls)
        self.view.setVisible(table is not None)
        if table is not None:
            self.view.show_table(table)


class ResultsView(RunResultView):
    def __init__(self, session: SessionState, trainer: Trainer) -> None:
        super().__init__(
            session, gettext("Press Train, and the coefficients and scores appear here.")
        )
        self.results = ResultSummary("", (), ())
        self.heading_label = ElidedLabel("muted")
        self.equation_label = create_label(role="large", word_wrap=True)
        self.notes_label = create_label(role="muted", word_wrap=True)
        for label in (self.equation_label, self.notes_label):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            label.setMinimumWidth(1)
        declared_options = get_declared_options(InferenceOptions)
        self.error_picker = StandardErrorPicker(session, trainer)
        self.confidence_picker = ValueComboBox(
            gettext("Confidence"), declared_options["confidence"].help
        )
        self.output_button = describe_widget(
            set_style_role(QPushButton(gettext("Copy or export")), "picker"),
            gettext("Copy or export"),
            gettext("Copy these tables, or lay out a table for a paper."),
        )
        self.output_button.setMenu(menu := QMenu(self.output_button))
        self.copy_cells_action = menu.addAction(
            gettext("Copy for a &spreadsheet"), self._copy_cells
        )
        self.copy_text_action = menu.addAction(gettext("Copy for a &paper"), self._copy_text)
        menu.addSeparator()
        self.paper_table_action = menu.addAction(gettext("Paper &table…"), self._show_paper_table)
        means_option = get_declared_options(MeansOptions)["means"]
        self.means_picker = ValueComboBox(means_option.label, means_option.help)
        self.means_picker.setMinimumContentsLength(16)
        self.sentences = SentenceDisplay(session, self)
        self.deferred_tables = DeferredTablesCard(session)
        self._completed_recording: Callable[[], Recording | None] = lambda: None
        """A weak reference for the run whose slow tables were asked for. They then stay."""
        self.cards = {
            "coefficients": _TableCard(
                gettext("Coefficients"),
                self.sentences.checkbox,
                self.error_picker,
                self.confidence_picker,
                footer=self.sentences.label,
            ),
            "ratios": _TableCard(""),
            "terms": _TableCard(gettext("Term tests (type II)")),
            "marginal_effects": _TableCard(gettext("Average marginal effects")),
            "means": _TableCard(means_option.label, self.means_picker),
            "contrasts": _TableCard(gettext("Contrasts (Tukey)")),
            "fit": _TableCard(gettext("Fit")),
            "scores": _TableCard(gettext("Scores")),
            "rows": _TableCard(gettext("Rows")),
        }

        equation_card, notes_card, cards = Card(), Card(), self.cards
        action_row = create_hbox((self.heading_label, 1), self.output_button)
        equation_card.setLayout(create_vbox(action_row, self.equation_label, margin=10))
        notes_card.setLayout(
            create_vbox(
                create_label(gettext("Notes"), "heading"), self.notes_label, spacing=4, margin=10
            )
        )
        card_row = create_hbox((cards["fit"], 3), (cards["rows"], 2))
        scroll_area = create_scroll_area(
            create_vbox(
                equation_card,
                cards["coefficients"],
                cards["ratios"],
                cards["terms"],
                cards["marginal_effects"],
                self.deferred_tables,
                cards["means"],
                cards["contrasts"],
                cards["scores"],
                card_row,
                notes_card,
                None,
            )
        )
        self.pages = ResultPages(session, scroll_area)
        self.content.setLayout(create_vbox(self.pages))
        self.means_picker.activated.connect(self._apply_means_column)
        self.confidence_picker.activated.connect(self._apply_inference_options)
        self.deferred_tables.computed.connect(self._show_deferred_tables)
        session.project_changed.connect(self._update_heading)

    def create_task(self, run: Run) -> Callable[[], Any]:
        includes_slow_tables = run.recording is self._completed_recording()
        return lambda: build_result_summary(run, includes_slow_tables)

    def show_result(self, run: Run, result: ResultSummary) -> None:
        self.results = result
        equation, inference = self.results.equation, get_fit_result(run).inference
        is_truncated = len(equation) > _MAX_EQUATION_LENGTH
        self.equation_label.setText(equation[:_MAX_EQUATION_LENGTH] + " …" * is_truncated)
        means_notes = compute_adjusted_means(get_fit_result(run)).notes
        notes = (line for line in self._list_notes(run) if line not in means_notes)
        self.notes_label.setText("\n".join(notes))
        set_label_text(self.cards["means"].note_label, "\n".join(means_notes))
        self.paper_table_action.setEnabled(has_paper_runs(self.session))
        tables = {table.key: table for table in result.tables}
        if "ratios" in tables:
            self.cards["ratios"].title_label.setText(tables["ratios"].title)
        self.deferred_tables.show_run(run if result.has_deferred_tables else None)
        columns = list_means_columns(run)
        for key, card in self.cards.items():
            card.show_table(tables.get(key), has_controls=key == "means" and bool(columns))
        if columns:
            labels = {"": gettext("none")} | {name: name for name in columns}
            self.means_picker.set_items(labels, get_means_column(run))
        self.pages.show_run(run)
        self.sentences.show_run(run)
        self.error_picker.show_run(None if inference is None else run)
        self.confidence_picker.setVisible(inference is not None)
        if inference is not None:
            confidence = inference.confidence
            self.confidence_picker.set_items(
                {
                    level: f"{100 * level:.4g}%"
                    for level in sorted({*_CONFIDENCE_LEVELS, confidence})
                },
                confidence,
            )
        self._update_heading()

    def _show_deferred_tables(self, run_and_summary: tuple[Run, ResultSummary]) -> None:
        run, summary = run_and_summary
        self._completed_recording = weakref.ref(run.recording)
        if run is self.run:
            self.show_result(run, summary)

    def _update_heading(self) -> None:
        if self.run is not None:
            self.heading_label.set_text(format_run_heading(self.session, self.run))

    def _get_summary_lines(self, run: Run) -> list[str]:
        return [self.results.equation, *self.sentences.lines, *self._list_notes(run)]

    def _list_notes(self, run: Run) -> list[str]:
        return [*run.notes, run.message, *self.results.notes]

    def _apply_inference_options(self) -> None:
        description = gettext("Change how errors are reported")
        self._apply_reporting_options(description, confidence=self.confidence_picker.value)

    def _apply_means_column(self) -> None:
        description = gettext("Change the adjusted means")
        self._apply_reporting_options(description, means=self.means_picker.value)

    def _apply_reporting_options(self, description: str, **option_values: Any) -> None:
        """Store `option_values` in the run for plots and exports, without a refit."""
        run, project = self.run, self.session.project
        assert run is not None and project is not None
        # A shallow copy keeps the estimator's cached values, which these options do not affect.
        estimator = copy(run.estimator)
        estimator.options = estimator.options.with_values(**option_values)
        project = project.with_run(replace(run, estimator=estimator))
        if project.model == estimator.name:
            project = project.with_options(**option_values)
        self.session.apply_edit(description, project)

    def _show_paper_table(self) -> None:
        open_paper_dialog(self.session, self, [self.run] if self.run else [])

    def _copy_cells(self) -> None:
        assert self.run is not None
        equation, *notes = self._get_summary_lines(self.run)
        rows: list[tuple[Cell, ...]] = [(equation,)]
        for table in self.results.tables:
            rows += [(), table.header, *table.rows]
        copy_for_spreadsheet([*rows, (), *((note,) for note in notes)])
        self.session.messages.show_message(gettext("Copied the results, with every digit."))

    def _copy_text(self) -> None:
        assert self.run is not None
        copy_for_document(self._get_summary_lines(self.run), self.results.tables)
        self.session.messages.show_message(gettext("Copied the results as formatted tables."))
