"""Pane definitions and their inputs: the scene and the pane settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from regstudio.analysis.compare.results import Comparison
from regstudio.analysis.manual_fit import ManualFit
from regstudio.analysis.refits import RefitsByKey
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.figures.overrides import apply_overrides
from regstudio.figures.spec import Axis, Choice, Figure, Range, ViewRange
from regstudio.i18n import gettext
from regstudio.project.pane_values import list_choice_aliases
from regstudio.training.estimator import Estimator
from regstudio.training.path_run import get_path_run
from regstudio.training.run import Run

MAX_OVERLAY_COUNT = 7


@dataclass(frozen=True, eq=False)
class Scene:
    """The project state at the cursor: the input of the live view, replay and export."""

    estimator: Estimator[Any]
    """The estimator of `run` or, if `run` is None, the one that Train would fit."""
    run: Run | None = None
    """The run under the cursor. It has at least step 0."""
    step: int = 0
    runs: tuple[Run, ...] = ()
    """All ended and live runs with at least one recorded step."""
    overlay_step: int | None = None
    """The step at which overlay runs are drawn; None for their final steps. In a race it may
    exceed the last step of `run`."""
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)
    """By `Comparison.key`."""
    manual_fit: ManualFit | None = None
    is_training: bool = field(default=False, kw_only=True)
    """Whether a run is live, even if it has no recorded step yet."""
    refits: RefitsByKey | None = field(default=None, kw_only=True)
    """The refits that the window has computed so far. If None, a pane computes its own."""
    is_preview: bool = field(default=False, kw_only=True)
    """Whether `run` is the preview of a slider drag, which belongs to no project."""
    pane_values: Mapping[str, Mapping[str, str]] = field(default_factory=dict, kw_only=True)
    """The project's settings by pane name, which `PaneSettings.values` override."""

    @classmethod
    def from_final_step(cls, run: Run) -> Scene:
        return cls(run.estimator, run, run.final_step, (run,))

    def with_path_step(self, step: int) -> Scene:
        """Return the scene at `step` of the regularization path of `run`, or `self` without one.

        `run` is replaced by its `PathRun`, and overlay runs stay at their final steps.
        """
        if self.run is None or (path_run := get_path_run(self.run)) is None:
            return self
        runs = tuple(path_run if run is self.run else run for run in self.runs)
        step = min(step, path_run.last_step)
        return replace(self, run=path_run, step=step, runs=runs, overlay_step=None)

    def with_path(self) -> Scene:
        """Return the scene at the same penalty on the regularization path, if `run` has one."""
        path_run = None if self.run is None else get_path_run(self.run)
        if path_run is None or path_run is self.run:
            return self
        return self.with_path_step(path_run.chosen_step)

    @property
    def design(self) -> Design:
        return self.estimator.design

    @property
    def partitions(self) -> tuple[Partition, ...]:
        """The visible partitions: test rows are hidden until the run has ended."""
        has_ended = self.run is not None and self.run.has_ended
        return tuple(
            partition
            for partition in self.design.partitions
            if has_ended or partition is not Partition.TEST
        )

    @property
    def is_at_final_step(self) -> bool:
        """Whether the cursor is at the final step of a run that has ended.

        It is false for a preview, so that panes skip inference and draw a sample of the rows.
        """
        if self.is_preview:
            return False
        return self.run is not None and self.run.has_ended and self.step == self.run.final_step

    @property
    def race_runs(self) -> list[Run]:
        """The visible runs that share the `race_id` of `run`. They exclude all other overlays."""
        race_id = self.run.race_id if self.run else None
        race_runs = (run for run in self.runs if race_id is not None and run.race_id == race_id)
        return [run for run in race_runs if run is self.run or not run.is_hidden]

    def get_overlay_runs(self, require_same_rows: bool = True) -> list[Run]:
        """Return the latest visible runs, other than `run`, with the same target and inputs.

        If `require_same_rows` is true, their data sources must also be equivalent.
        """

        def is_comparable(design: Design) -> bool:
            if require_same_rows:
                return design is self.design or design.source.is_equivalent(self.design.source)
            return (design.target, design.input_names) == (
                self.design.target,
                self.design.input_names,
            )

        visible_runs = (
            run for run in self.race_runs or self.runs if run is not self.run and not run.is_hidden
        )
        return [run for run in visible_runs if is_comparable(run.design)][-MAX_OVERLAY_COUNT:]

    def get_display_step(self, run: Run) -> int:
        """Return the step at which `run` is drawn."""
        if run is self.run:
            return self.step
        return (
            run.final_step if self.overlay_step is None else min(self.overlay_step, run.last_step)
        )


@dataclass(frozen=True)
class PaneSettings:
    """One pane's choice values by key, and its zoomed view ranges by plot index."""

    values: Mapping[str, str] = field(default_factory=dict)
    zoom: Mapping[int, ViewRange] = field(default_factory=dict)

    def create_choice(
        self, key: str, label: str, values: Mapping[str, str], default: str = ""
    ) -> Choice:
        value = next((v for v in list_choice_aliases(self.values, key) if v in values), None)
        if value is None:
            value = default or next(iter(values))
        return Choice(key, label, value, values)

    def create_menu_choice(
        self, key: str, label: str, values: Mapping[str, str], default: str = ""
    ) -> Choice:
        return replace(self.create_choice(key, label, values, default), is_menu_only=True)

    def create_menu_toggle(self, key: str, label: str, default: bool) -> Choice:
        return replace(self.create_toggle(key, label, default), is_menu_only=True)

    def create_toggle(self, key: str, label: str, default: bool) -> Choice:
        return Choice(key, label, self.values.get(key, "on" if default else ""))


@dataclass(frozen=True)
class Pane:
    name: str
    title: str
    builder: Callable[[Scene, PaneSettings], Figure]
    is_applicable: Callable[[Scene], bool] = lambda scene: True
    """Whether the pane supports the scene. Inapplicable panes are not offered."""
    is_slow: Callable[[Scene], bool] = lambda scene: False
    """Whether the window should build the figure off the GUI thread."""
    is_in_report: Callable[[Scene], bool] = field(default=lambda scene: True, kw_only=True)
    has_two_plots: Callable[[Scene], bool] = field(default=lambda scene: False, kw_only=True)
    """Whether the pane needs a page of its own when the window is small."""
    list_report_values: Callable[[Scene], Sequence[Mapping[str, str]]] = field(
        default=lambda scene: [{}], kw_only=True
    )
    """Returns the settings of each figure that the report draws."""
    complete_scene: Callable[[Scene, PaneSettings, Callable[[float], None]], Scene] = field(
        default=lambda scene, settings, on_progress: scene, kw_only=True
    )
    """Adds the results that the window computes incrementally, all of which an export needs."""
    needs_run: bool = field(default=True, kw_only=True)
    """Whether its placeholder for a scene without a run asks the user to train."""
    needs_features: bool = field(default=False, kw_only=True)
    """Whether it shows a message for a model that has only an intercept."""
    debounces_previews: bool = field(default=False, kw_only=True)
    """Whether the window postpones the figure while a slider drag changes the model's terms."""

    def build_figure(self, scene: Scene, settings: PaneSettings | None = None) -> Figure:
        """Return the pane's figure, with `settings.zoom` overriding the axis limits."""
        if not self.is_applicable(scene):
            return Figure(
                gettext(
                    "“{title}” does not apply to this {model} model.",
                    title=self.title,
                    model=scene.estimator.name,
                )
            )
        if self.needs_features and not scene.design.variables:
            return Figure(gettext("This model has no features to plot, only an intercept."))
        settings = settings or PaneSettings()
        if saved_values := scene.pane_values.get(self.name):
            settings = replace(settings, values={**saved_values, **settings.values})
        figure = apply_overrides(self.builder(scene, settings), settings.values)
        if self.needs_run and not figure.plots and scene.is_training and scene.run is None:
            return Figure(gettext("Training. Waiting for the first step…"))
        plots = list(figure.plots)
        for index, (x_range, y_range) in settings.zoom.items():
            if index < len(plots):
                plot = plots[index]
                plots[index] = replace(
                    plot, x=zoom_axis(plot.x, x_range), y=zoom_axis(plot.y, y_range)
                )
        return replace(figure, plots=tuple(plots))


def zoom_axis(axis: Axis, limits: Range) -> Axis:
    """Return `axis` with `limits`, unless it is logarithmic and they are not positive."""
    return axis if axis.is_log and limits[0] <= 0 else replace(axis, limits=limits)
