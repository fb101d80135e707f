"""Constant axes for the successive figures of a slider drag."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Figure, Plot
from regstudio.training.protocols import get_coefficient_names


@dataclass(eq=False)
class _LockState:
    settings: PaneSettings
    coefficient_names: tuple[str, ...]
    plots: tuple[Plot, ...] = ()
    """The plots whose view ranges and legend corners are kept; empty until there are any."""


class AxisLock:
    """Keeps the view ranges of the first preview that did not diverge.

    A preview with other coefficients, such as those of another degree, gets its own ranges.
    """

    def __init__(self) -> None:
        self._state: _LockState | None = None

    def create_builder(
        self, pane: Pane, scene: Scene, settings: PaneSettings
    ) -> Callable[[], Figure]:
        """Return a function that builds the figure of `scene`, and may be called in a job."""
        if not scene.is_preview:
            self._state = None
            return partial(pane.build_figure, scene, settings)
        state, names = self._state, get_coefficient_names(scene.estimator)
        # A card replaces its `settings` whenever its pane, a choice or the zoom changes.
        if state is None or state.settings is not settings or state.coefficient_names != names:
            state = self._state = _LockState(settings, names)
        return partial(_build_locked_figure, pane, scene, state)


def _build_locked_figure(pane: Pane, scene: Scene, state: _LockState) -> Figure:
    settings, locked_plots = state.settings, state.plots
    zoom = {index: plot.view_range for index, plot in enumerate(locked_plots)}
    figure = pane.build_figure(scene, replace(settings, zoom={**zoom, **settings.zoom}))
    if len(figure.plots) != len(locked_plots):
        if scene.run is not None and scene.run.outcome != "diverged":
            state.plots = figure.plots
        return figure
    pairs = zip(figure.plots, locked_plots, strict=True)
    plots = (replace(plot, legend_corner=locked.legend_corner) for plot, locked in pairs)
    return replace(figure, plots=tuple(plots))
