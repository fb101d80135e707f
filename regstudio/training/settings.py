"""The options shared by iteratively trained models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from regstudio.data.design import Design
from regstudio.errors import InputError
from regstudio.families.gaussian import LOSSES
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.options import Options, declare_option, override_option
from regstudio.slider_scale import SliderScale
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import SCHEDULES

MAX_STEP_COUNT = 20_000_000
DEFAULT_MOMENTUM = 0.9
_IMPLIES_DESCENT = {"solver": "descent"}
_IMPLIES_EARLY_STOPPING = {**_IMPLIES_DESCENT, "early_stopping": True}


@dataclass(frozen=True)
class ModelOptions(Options):
    @property
    def uses_early_stopping(self) -> bool:
        return False

    def with_renamed_column(self, old_name: str, new_name: str, columns: Sequence[str]) -> Self:
        """Return these options after renaming `old_name`, one of `columns`, to `new_name`."""
        return self

    def validate_design(self, design: Design) -> None:
        """Raise `InputError` if these options cannot apply to `design`."""


@dataclass(frozen=True)
class EarlyStoppingOptions(ModelOptions):
    """Early stopping, with Keras' meaning of each option."""

    early_stopping: bool = declare_option(
        False,
        gettext("Stop early"),
        gettext("End the run once the loss on validation rows has stopped improving."),
        group="training",
        is_applicable=lambda options: options.is_iterative,
        implied_values=_IMPLIES_DESCENT,
    )
    patience: int = declare_option(
        10,
        gettext("Patience"),
        gettext("How many epochs in a row may pass without an improvement."),
        minimum=0,
        group="training",
        is_applicable=lambda options: options.uses_early_stopping,
        implied_values=_IMPLIES_EARLY_STOPPING,
    )
    min_delta: float = declare_option(
        0.0,
        gettext("Least gain"),
        gettext(
            "How far the validation loss must fall, in its own units, to count as an improvement."
        ),
        minimum=0,
        is_applicable=lambda options: options.uses_early_stopping,
        implied_values=_IMPLIES_EARLY_STOPPING,
    )
    restore_best: bool = declare_option(
        True,
        gettext("Restore best"),
        gettext("End with the parameters of the best epoch rather than the last."),
        is_applicable=lambda options: options.uses_early_stopping,
        implied_values=_IMPLIES_EARLY_STOPPING,
    )

    @property
    def is_iterative(self) -> bool:
        """Whether the model is trained in steps with these options."""
        return True

    @property
    def uses_early_stopping(self) -> bool:
        return self.is_iterative and self.early_stopping


def declare_descent_option(default: Any, label: str, help: str, **details: Any) -> Any:
    """Declare an option that applies only to gradient descent, and implies that solver."""
    details.setdefault("is_applicable", lambda options: options.is_iterative)
    details["implied_values"] = _IMPLIES_DESCENT | details.get("implied_values", {})
    return declare_option(default, label, help, **details)


@dataclass(frozen=True)
class StepOptions(ModelOptions):
    """The update rule and the number of updates."""

    optimizer: str | None = declare_descent_option(
        None,
        gettext("Optimizer"),
        gettext(
            "The rule that turns a gradient into a step. Automatic is plain descent, with "
            "momentum where that would crawl."
        ),
        choices={name: optimizer.label for name, optimizer in OPTIMIZERS.items()},
        placeholder=gettext("automatic"),
        group="training",
    )
    learning_rate: float | None = declare_descent_option(
        None,
        gettext("Learning rate"),
        gettext("The size of each step. Too small crawls; too large diverges."),
        exclusive_minimum=0,
        placeholder=gettext("automatic"),
        slider=SliderScale(0.001, 2, is_log=True),
        group="training",
    )
    batch_size: int | None = declare_descent_option(
        None,
        gettext("Batch size"),
        gettext("How many rows each step looks at: all of them, a mini-batch such as 32, or 1."),
        minimum=1,
        placeholder=gettext("all rows"),
        suggestions=("256", "32", "8", "1"),
        group="training",
    )
    steps: int | None = declare_descent_option(
        None,
        gettext("Steps"),
        gettext("Make exactly this many updates."),
        minimum=0,
        maximum=MAX_STEP_COUNT,
        placeholder=gettext("until converged"),
        group="training",
        implied_values={"epochs": None},
    )
    epochs: int | None = declare_descent_option(
        None,
        gettext("Epochs"),
        gettext("Pass over the training rows exactly this many times, instead of counting steps."),
        minimum=1,
        maximum=MAX_STEP_COUNT,
        placeholder=gettext("not set"),
        implied_values={"steps": None},
    )
    standardize: bool = declare_descent_option(
        True,
        gettext("Standardize"),
        gettext("Train on columns scaled to mean 0 and deviation 1. Results stay in your units."),
        group="training",
    )
    momentum: float | None = declare_descent_option(
        None,
        gettext("Momentum"),
        gettext("The share of the last step that carries into the next."),
        minimum=0,
        maximum=0.999999,
        placeholder=str(DEFAULT_MOMENTUM),
        is_applicable=lambda options: options.is_iterative and options.uses_momentum,
    )
    loss: str = declare_descent_option(
        "mse",
        gettext("Loss"),
        gettext("What is minimized. MAE and Huber give less weight to outliers."),
        choices={name: loss.label for name, loss in LOSSES.items()},
    )
    huber_delta: float | None = declare_descent_option(
        None,
        gettext("Huber delta"),
        gettext("The error, in the target's units, past which the loss grows in a straight line."),
        exclusive_minimum=0,
        placeholder=gettext("1 standardized unit"),
        is_applicable=lambda options: options.is_iterative and options.loss == "huber",
    )
    schedule: str | None = declare_descent_option(
        None,
        gettext("Schedule"),
        gettext(
            "How the learning rate falls during the run. A rate that you set stays constant "
            "unless you choose otherwise."
        ),
        choices=SCHEDULES,
        placeholder=gettext("automatic"),
    )
    seed: int = declare_option(
        0,
        gettext("Seed"),
        gettext("The same seed gives the same random choices, and so the same run."),
        minimum=0,
        maximum=2**31 - 1,
        is_applicable=lambda options: options.is_iterative,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and self.epochs is not None:
            raise InputError(gettext("Set steps or epochs, not both."), "epochs")

    @property
    def uses_momentum(self) -> bool:
        return self.optimizer is not None and OPTIMIZERS[self.optimizer].uses_momentum

    @property
    def has_fixed_length(self) -> bool:
        return self.steps is not None or self.epochs is not None

    def get_batch_size(self, row_count: int) -> int:
        return min(self.batch_size or row_count, row_count)

    def compute_step_limit(self, row_count: int, default: int) -> int:
        """Return the step count from `steps`, from `epochs` of `row_count` rows, or `default`."""
        if self.epochs is None:
            return default if self.steps is None else self.steps
        step_count = self.epochs * -(-row_count // self.get_batch_size(row_count))
        if step_count > MAX_STEP_COUNT:
            message = gettext(
                "With Epochs set to {epochs:,}, the run has {step_count:,} steps; "
                "the limit is {limit:,}. Use fewer epochs or larger batches.",
                epochs=self.epochs,
                step_count=step_count,
                limit=MAX_STEP_COUNT,
            )
            raise InputError(message, "epochs")
        return step_count


@dataclass(frozen=True)
class DescentOptions(EarlyStoppingOptions, StepOptions):
    """Gradient descent with early stopping."""

    # Momentum and Adam overshoot the minimum for dozens of steps, so a lower `patience` would
    # stop the run during the first oscillation.
    patience: int = override_option(EarlyStoppingOptions, "patience", 100)


def parse_initial_values(text: str, names: Sequence[str]) -> dict[str, float]:
    """Parse `text` such as "w=1, b=-2" into initial values of the parameters in `names`."""
    values, prefix = {}, ""
    for token in text.split(","):
        # A comma inside a name does not end the entry.
        entry = prefix + token
        is_incomplete = any(name.startswith(f"{entry.lstrip()},") for name in names)
        prefix = f"{entry}," if is_incomplete else ""
        if is_incomplete or not entry.strip():
            continue
        name, _, value_text = map(str.strip, entry.rpartition("="))
        if name not in names:
            message = gettext(
                "Write starting values as NAME=NUMBER, not “{entry}”. The names are {names}.",
                entry=entry.strip(),
                names=quote_names(names),
            )
            raise InputError(message, "start")
        try:
            values[name] = float(value_text.replace("−", "-"))
        except ValueError:
            values[name] = math.nan
        if not math.isfinite(values[name]):
            message = gettext(
                "The start of {name} must be a number, not “{text}”.", name=name, text=value_text
            )
            raise InputError(message, "start")
    return values
