"""The Predict tab."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QObject

from regstudio.analysis.prediction_input import compute_default_inputs
from regstudio.gui.predict.file_input import FileInputCard
from regstudio.gui.predict.manual_input import ManualInputCard
from regstudio.gui.predict.plot_panel import PredictionPlotPanel
from regstudio.gui.results.run_result_view import RunResultView, format_run_heading
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import create_vbox
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.rounding import compute_extent
from regstudio.training.run import Run


class PredictFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        view = PredictView(window.session)
        window.add_view(
            "predict", gettext("Predict"), view, gettext("Use the model on new values.")
        )
        window.add_card_container(view.plot_panel)


class PredictView(RunResultView):
    def __init__(self, session: SessionState) -> None:
        super().__init__(
            session, gettext("Press Train, or pick a run, to predict new values with it.")
        )
        self.manual_card, self.file_card = ManualInputCard(session), FileInputCard(session)
        self.plot_panel = PredictionPlotPanel(session)
        self.content.setLayout(
            create_vbox(self.manual_card, (self.plot_panel, 3), (self.file_card, 2))
        )
        self.manual_card.prediction_changed.connect(self.plot_panel.card.show_prediction)
        session.project_opened.connect(self.manual_card.clear_fields)

    def create_task(self, run: Run) -> Callable[[], Any]:
        def compute_defaults() -> Mapping[str, str]:
            compute_extent(run.design)
            return compute_default_inputs(run.design)

        return compute_defaults

    def show_result(self, run: Run, result: Mapping[str, str]) -> None:
        heading = gettext("with {run}", run=format_run_heading(self.session, run))
        self.manual_card.heading_label.set_text(heading)
        self.manual_card.show_run(run, result)
        self.file_card.show_run(run)
