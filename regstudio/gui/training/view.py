"""The Train view: the readout, the panes and the timeline."""

from PySide6.QtWidgets import QWidget

from regstudio.figures.catalog import PANES
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.probability_map import find_map_axes
from regstudio.figures.scene import Scene
from regstudio.gui.plots.pane_grid import PaneGrid
from regstudio.gui.session_state import SessionState
from regstudio.gui.training.player import Player
from regstudio.gui.training.readout import ReadoutBar
from regstudio.gui.training.timeline import Timeline
from regstudio.gui.widgets import create_vbox
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import get_coefficient_symbols

_MODEL_SPECIFIC_PANES = ("path", "penalty")
"""Panes that apply to one model type only, and take priority for it."""
_PAIRED_PANES = (*_MODEL_SPECIFIC_PANES, "surface", "loss")
"""The candidates for the second pane when only two are shown."""


class _StablePanePreference:
    """Keeps the preferred panes during a slider drag, although they depend on the term count."""

    def __init__(self) -> None:
        self._fit_kind: tuple[str, bool, bool] | None = None
        self._pane_names: list[str] = []

    def __call__(self, scene: Scene) -> list[str]:
        fit_kind = (scene.estimator.name, _is_direct_fit(scene), bool(get_manual_fit(scene)))
        if not scene.is_preview or fit_kind != self._fit_kind:
            self._fit_kind, self._pane_names = fit_kind, _list_preferred_panes(scene)
        return self._pane_names


def _is_direct_fit(scene: Scene) -> bool:
    run = scene.run
    return isinstance(run, PathRun) or (run is not None and run.has_ended and run.last_step == 0)


def _list_preferred_panes(scene: Scene) -> list[str]:
    if get_manual_fit(scene):
        return ["fit", "surface", "slices"]
    if PANES["network"].is_applicable(scene):
        shows_all_features = len(scene.design.variables) == 1 or find_map_axes(scene.design)
        data_panes = ["fit", "predicted"] if shows_all_features else ["predicted", "fit"]
        run_pane = "units" if len(scene.design.variables) <= 2 else "norms"
        layer_pane = run_pane if scene.run else "activations"
        return [data_panes[0], "network", "loss", layer_pane, data_panes[1], "activations", "norms"]
    if _is_direct_fit(scene):
        # A run without steps has no loss curve or parameter trajectory.
        return ["fit", *_MODEL_SPECIFIC_PANES, "surface", "predicted", "residuals", "qq", "slices"]
    if len(scene.design.variables) > 1 or len(get_coefficient_symbols(scene.estimator)) > 4:
        return [
            "fit",
            *_MODEL_SPECIFIC_PANES,
            "predicted",
            "loss",
            "parameters",
            "surface",
            "slices",
            "residuals",
        ]
    return [
        "fit",
        *_MODEL_SPECIFIC_PANES,
        "surface",
        "loss",
        "parameters",
        "slices",
        "predicted",
        "residuals",
    ]


class TrainView(QWidget):
    def __init__(self, session: SessionState, player: Player) -> None:
        super().__init__()
        self.readout = ReadoutBar(session)
        self.pane_grid = PaneGrid(session, _StablePanePreference(), paired_panes=_PAIRED_PANES)
        self.timeline = Timeline(session, player)
        self.body_layout = create_vbox(self.readout, (self.pane_grid, 1), self.timeline)
        self.setLayout(self.body_layout)
