"""The plot of the typed row's prediction on the fit."""

from regstudio.figures.scene import PaneSettings
from regstudio.figures.typed_prediction import TypedPrediction, create_pane
from regstudio.gui.plots.card import CardContainer, PaneCard
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import create_vbox


class _PredictionCard(PaneCard):
    def __init__(self, session: SessionState) -> None:
        super().__init__(session, create_pane(None))
        self.title_button.hide()
        self.maximize_button.hide()

    def show_prediction(self, typed: TypedPrediction | None) -> None:
        """Draw `typed`. The choices are kept; the zoom is reset, since it may exclude the point."""
        self.pane = create_pane(typed)
        self._set_pane_state(PaneSettings(self.pane_state.values))


class PredictionPlotPanel(CardContainer):
    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self.card = _PredictionCard(session)
        self.add_card(self.card)
        self.setLayout(create_vbox(self.card))
