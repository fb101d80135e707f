"""The data model of a parsed and validated lesson.

Option labels are the keys of lesson files and help texts are not displayed: neither is translated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regstudio.analysis.manual_fit import ManualFit
from regstudio.options import Options, declare_option
from regstudio.project.project import Project
from regstudio.training.estimator import Estimator
from regstudio.training.racing import RaceOptions

MAX_PANE_COUNT = 6


@dataclass(frozen=True)
class LessonMetadata(Options):
    """The top-level keys of a lesson file."""

    title: str = declare_option("", "title", "The lesson's name.")
    summary: str = declare_option("", "summary", "A sentence for menus.")
    example: str = declare_option("", "example", "The example that provides the table.")
    data: str = declare_option("", "data", "A table's path, relative to the lesson's directory.")


@dataclass(frozen=True)
class LessonStepOptions(Options):
    """The keys of a step whose values are scalars or lists."""

    title: str = declare_option("", "title", "The step's heading.")
    text: str = declare_option("", "text", "The text displayed on entering the step.")
    result: str = declare_option("", "result", "The text appended when the step's runs end.")
    model: str = declare_option("", "model", "The model, from this step on.")
    exclude: tuple[int, ...] = declare_option(
        (), "exclude", "The rows excluded from this step on.", minimum=1
    )
    select: tuple[int, ...] = declare_option((), "select", "The rows to highlight.", minimum=1)
    train: str = declare_option("", "train", "The name of the run to train.")
    show: tuple[str, ...] = declare_option((), "show", "The earlier steps' runs to overlay.")
    at: int | None = declare_option(None, "at", "The training step of the cursor.", minimum=0)
    speed: float | None = declare_option(None, "speed", "Steps per second.", exclusive_minimum=0)
    view: str = declare_option("Train", "view", "The tab to show.")
    panes: tuple[str, ...] = declare_option((), "panes", "The panes of the Train view.")


@dataclass(frozen=True, eq=False)
class LessonStep:
    """The complete state of one step, independent of the order in which steps are visited."""

    options: LessonStepOptions
    """With the template variables in `text` substituted."""
    project: Project
    estimator: Estimator[Any]
    race: RaceOptions | None
    manual_fit: ManualFit | None
    pane_settings: Mapping[str, Mapping[str, str]]
    """Pane name -> `PaneSettings.values`."""


@dataclass(frozen=True, eq=False)
class Lesson:
    title: str
    steps: tuple[LessonStep, ...]

    def find_training_step(self, run_name: str) -> LessonStep:
        """Return the step whose `train` key equals `run_name`."""
        return next(step for step in self.steps if step.options.train == run_name)
