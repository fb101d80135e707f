"""The two pages of the Results tab: tables, and plots of a linear model's effects."""

from PySide6.QtWidgets import QWidget

from regstudio.figures.effect import has_effects
from regstudio.figures.scene import Scene
from regstudio.gui.plots.pane_grid import PaneGrid
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import TabWidget
from regstudio.i18n import gettext
from regstudio.training.run import Run

_PAGE_SHAPES = ((2, 2), (2, 1), (1, 2))
"""Two panes are stacked, because the coefficients' names need the width."""


class ResultPages(TabWidget):
    """The tab bar is visible only if the plots show more than the fit pane does."""

    def __init__(self, session: SessionState, tables: QWidget) -> None:
        super().__init__(gettext("Tables or plots"))
        self.pane_grid = PaneGrid(session, _get_pane_names, page_shapes=_PAGE_SHAPES)
        self.add_page("tables", gettext("Tables"), tables, gettext("The results as numbers."))
        self.add_page(
            "effects",
            gettext("Effect plots"),
            self.pane_grid,
            gettext("Each term's effect, and the coefficients with their intervals."),
        )

    def show_run(self, run: Run) -> None:
        variables = run.design.variables
        has_plots = has_effects(run.estimator) and (len(variables) > 1 or bool(variables[0].levels))
        if not has_plots:
            self.show_page("tables")
        self.tabBar().setVisible(has_plots)


def _get_pane_names(scene: Scene) -> tuple[str, ...]:
    return ("effect", "coefficients", "means", "contrasts")
