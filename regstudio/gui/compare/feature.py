"""Adds the Compare tab, and shows or trains the run of a clicked candidate."""

from typing import Any

from PySide6.QtCore import QObject

from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, Candidate
from regstudio.figures.comparison import find_nearest_entry
from regstudio.figures.spec import Points
from regstudio.gui.compare.view import CompareView
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.plots.pointer import PointerEvent, Tool
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.restoring import build_candidate_estimator, find_matching_run, with_candidate
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop


class CompareFeature(QObject, Tool):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self.view = CompareView(window.session, window.model_panel.commit_input)
        self._estimator_job = LatestJobRunner(window.session.jobs, self)
        window.add_view(
            "compare",
            gettext("Compare"),
            self.view,
            gettext("Rank the models, or try a range of one setting."),
        )
        window.add_card_container(self.view.pane_grid)
        window.menus.add_action(
            "experiment",
            "rank_models",
            gettext("Try all &models"),
            self._rank_models,
            "Ctrl+Shift+A",
            window.has_project,
        )
        window.menus.add_action(
            "timeline",
            "focus_run_list",
            gettext("Go to the run &list"),
            self._focus_run_list,
            "Ctrl+L",
            self._has_runs,
        )
        window.session.tools.append(self)
        self.view.candidate_selected.connect(self._open_candidate)
        self._estimator_job.succeeded.connect(self._show_or_train_run)
        self._estimator_job.rejected.connect(window.session.messages.show_error)
        window.session.project_closing.connect(self._estimator_job.cancel_tasks)

    def handle_click(self, pointer: PointerEvent) -> bool:
        comparison, hit = self._session.comparisons.get(pointer.pane_name), pointer.hit
        if pointer.pane_name not in (RANKING_KEY, SWEEP_KEY) or comparison is None:
            return False
        if hit is not None and isinstance(hit.layer, Points):
            self._open_candidate(find_nearest_entry(comparison, hit.x, hit.y).candidate)
        return True

    def _has_runs(self) -> bool:
        return bool(self._session.runs)

    def _focus_run_list(self) -> None:
        self._window.run_list.tree.setFocus()

    def _rank_models(self) -> None:
        self._window.view_tabs.setCurrentWidget(self.view)
        self.view.rank_models()

    def _open_candidate(self, candidate: Candidate) -> None:
        previous_project = self._session.project
        assert previous_project is not None
        project = with_candidate(previous_project, candidate)
        if (project.model, project.options) != (previous_project.model, previous_project.options):
            self._session.apply_edit(gettext("Use a compared model"), project)
        elif project.data is not previous_project.data:
            self._session.apply_edit(gettext("Hold out validation rows"), project)
        self._estimator_job.submit_task(lambda _: build_candidate_estimator(project, candidate))

    def _show_or_train_run(self, estimator: Estimator[Any]) -> None:
        session, window = self._session, self._window
        assert session.project is not None
        window.view_tabs.setCurrentWidget(window.train_view)
        if (run := find_matching_run(session.project, estimator)) is not None:
            session.show_run(run.number)
        else:
            run_number = session.allocate_run_number()
            window.trainer.start_group(lambda: [TrainingLoop(estimator, run_number)])
