"""Training with the penalty clicked on the cross-validation curve."""

from functools import partial

from regstudio.figures.penalty_path import CROSS_VALIDATION_PANE, round_penalty
from regstudio.formatting import format_number
from regstudio.gui.experiment.click_tool import ClickToTrainTool
from regstudio.gui.plots.pointer import PointerEvent
from regstudio.i18n import gettext
from regstudio.models.penalized.base import PenaltyOptions
from regstudio.project.restoring import with_settings
from regstudio.training.estimator import Estimator


class PenaltyChoiceTool(ClickToTrainTool):
    def handle_click(self, pointer: PointerEvent) -> bool:
        scene = self._window.session.build_scene()
        if (
            pointer.pane_name != CROSS_VALIDATION_PANE.name
            or scene is None
            or (penalty := round_penalty(scene, pointer.x)) is None
        ):
            return False
        start_run = partial(self._start_run, scene.estimator, penalty)
        self._schedule_run(self._find_clicked_card(pointer), start_run)
        return True

    def _start_run(self, estimator: Estimator[PenaltyOptions], penalty: float) -> None:
        """Train with `penalty` and the other settings of `estimator`, which the curve describes."""
        window = self._window
        if not window.model_panel.commit_input():
            return
        project = window.session.project
        assert project is not None
        options = estimator.options.with_values(penalty=penalty)
        window.trainer.start_run_with_edit(
            gettext("Choose penalty {penalty}", penalty=format_number(penalty)),
            with_settings(project, estimator.name, options, estimator.design.source.setup),
        )
