"""Starting a run from the coefficients clicked on the loss surface."""

from functools import partial
from typing import Any

from regstudio.arrays import Floats
from regstudio.figures import surface
from regstudio.gui.experiment.click_tool import ClickToTrainTool
from regstudio.gui.plots.pointer import PointerEvent
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import get_coefficient_names, get_coefficient_symbols


def train_from_coefficients(
    window: MainWindow, estimator: Estimator[Any], coefficients: Floats
) -> None:
    """Train from `coefficients`, restoring the settings of `estimator` if the model differs."""
    session = window.session
    if not window.model_panel.commit_input():
        return
    project, next_estimator = session.project, session.next_estimator
    assert project is not None
    if (
        project.model != estimator.name
        or next_estimator is None
        or get_coefficient_names(next_estimator) != get_coefficient_names(estimator)
    ):
        project = project.with_setup(estimator.design.source.setup)
        project = project.with_model(estimator.name, estimator.options)
    entries = zip(
        get_coefficient_names(estimator),
        get_coefficient_symbols(estimator),
        coefficients.tolist(),
        strict=True,
    )
    sorted_entries = sorted(entries, key=lambda entry: entry[0] == "intercept")
    start = ", ".join(f"{symbol}={value:.15g}" for _, symbol, value in sorted_entries)
    options = project.options.with_implied_values(start=start)
    session.apply_edit(gettext("Choose the start"), project.with_model(project.model, options))
    window.trainer.start_run()


class StartPointTool(ClickToTrainTool):
    def handle_click(self, pointer: PointerEvent) -> bool:
        scene = self._window.session.build_scene()
        if (
            pointer.pane_name != surface.PANE.name
            or scene is None
            or not surface.has_start_option(scene)
        ):
            return False
        card = self._find_clicked_card(pointer)
        coefficients = surface.compute_coefficients_at(
            scene, card.pane_state, pointer.plot.view_range, pointer.x, pointer.y
        )
        start_run = partial(train_from_coefficients, self._window, scene.estimator, coefficients)
        self._schedule_run(card, start_run)
        return True
