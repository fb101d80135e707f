"""Races: runs from the same initial parameters that differ in optimizer or learning rate."""

from dataclasses import dataclass
from typing import Any

from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.i18n import gettext
from regstudio.options import Options, declare_option, get_declared_options
from regstudio.training.estimator import Estimator
from regstudio.training.loop import TrainingLoop
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.settings import MAX_STEP_COUNT, ModelOptions, StepOptions

MAX_RACE_RUN_COUNT = 8
_RATE_MULTIPLIERS = (0.03, 0.1, 0.3, 1, 3, 10)
_STEP_COUNT_CHOICES = (100, 200, 500, 1_000)


@dataclass(frozen=True)
class RaceOptions(Options):
    of: str = declare_option(
        "optimizers",
        gettext("Race"),
        gettext("What differs between the racers. All else is as the model's settings have it."),
        choices={"optimizers": gettext("All optimizers"), "rates": gettext("Learning rates")},
    )
    same_rate: bool = declare_option(
        False,
        gettext("Same rate"),
        gettext(
            "Give every optimizer the current learning rate, rather than its own automatic one."
        ),
        is_applicable=lambda race: race.of == "optimizers",
    )
    rates: tuple[float, ...] = declare_option(
        (),
        gettext("Rates"),
        gettext("The learning rates to race, such as 0.001, 0.01, 0.1."),
        exclusive_minimum=0,
        placeholder=gettext("six around the current one"),
        is_applicable=lambda race: race.of == "rates",
    )
    steps: int | None = declare_option(
        None,
        gettext("Steps"),
        gettext("How many steps each racer takes."),
        minimum=1,
        maximum=MAX_STEP_COUNT,
        placeholder=gettext("automatic"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rates and not 2 <= len(set(self.rates)) <= MAX_RACE_RUN_COUNT:
            message = gettext("Give from 2 to {limit} different rates.", limit=MAX_RACE_RUN_COUNT)
            raise InputError(message, "rates")

    @property
    def includes_newton(self) -> bool:
        return False

    @property
    def run_count(self) -> int:
        return len(self.run_names) or len(_RATE_MULTIPLIERS)

    @property
    def run_names(self) -> list[str]:
        """The untranslated names by which lesson files refer to the runs.

        Empty while the learning rates are automatic.
        """
        if self.of == "optimizers":
            names = [optimizer.name for optimizer in OPTIMIZERS.values()]
            return names + ["Newton"] * self.includes_newton
        return [f"rate {rate:.10g}" for rate in sorted(set(self.rates))]

    @property
    def run_labels(self) -> list[str]:
        """The translations of `run_names`."""
        if self.of == "optimizers":
            labels = [optimizer.label for optimizer in OPTIMIZERS.values()]
            return labels + [gettext("Newton")] * self.includes_newton
        return [gettext("rate {rate:.10g}", rate=rate) for rate in sorted(set(self.rates))]


@dataclass(frozen=True)
class NewtonRaceOptions(RaceOptions):
    """The options of a race for a model whose exact solver is Newton's method."""

    newton: bool = declare_option(
        True,
        gettext("With Newton"),
        gettext("Add Newton's method to the race, from the same start."),
        is_applicable=lambda race: race.of == "optimizers",
    )

    @property
    def includes_newton(self) -> bool:
        return self.newton and self.of == "optimizers"


def get_race_options_type(options: ModelOptions, family: Family) -> type[RaceOptions]:
    has_newton = "newton_start" in get_declared_options(type(options))
    return NewtonRaceOptions if has_newton and not family.allows_target_scaling else RaceOptions


def can_race(options: ModelOptions) -> bool:
    return isinstance(options, StepOptions)


def create_race_loops(
    estimator: Estimator[Any], race: RaceOptions, first_run_number: int
) -> list[TrainingLoop]:
    """Create a loop for each variant of `estimator` in `race`, numbered from `first_run_number`."""
    if not can_race(estimator.options):
        raise InputError(gettext("Only a model that is trained by descent can race."))
    if not estimator.options.is_iterative:
        estimator = type(estimator)(
            estimator.design, estimator.options.with_values(solver="descent")
        )
    plan, options = estimator.plan, _apply_common_step_count(estimator, race)
    assert plan is not None
    if race.of == "optimizers":
        rate = plan.learning_rate if race.same_rate else None
        if race.same_rate:
            options = options.with_values(schedule=plan.schedule)
        variants = [options.with_values(optimizer=name, learning_rate=rate) for name in OPTIMIZERS]
        if race.includes_newton:
            start = estimator.options.start
            variants.append(options.with_values(solver="exact", newton_start=start, firth=False))
    else:
        default_rates = tuple(
            float(f"{plan.learning_rate * factor:.2g}") for factor in _RATE_MULTIPLIERS
        )
        race = race.with_values(rates=race.rates or default_rates)
        momentum = plan.momentum if OPTIMIZERS[plan.optimizer].uses_momentum else None
        common_options = options.with_values(
            optimizer=plan.optimizer, momentum=momentum, schedule=plan.schedule
        )
        variants = [
            common_options.with_values(learning_rate=rate) for rate in sorted(set(race.rates))
        ]
    loops = []
    for index, (label, variant) in enumerate(zip(race.run_labels, variants, strict=True)):
        loop = TrainingLoop(type(estimator)(estimator.design, variant), first_run_number + index)
        loops.append(loop.set_run_name(label, first_run_number))
    return loops


def _apply_common_step_count(estimator: Estimator[Any], race: RaceOptions) -> ModelOptions:
    """Return the options of `estimator` with one step count for all runs of `race`.

    Run to convergence, one slow variant could lengthen the step axis a thousandfold.
    """
    options: StepOptions = estimator.options
    if race.steps is not None:
        return options.with_implied_values(steps=race.steps)
    if options.has_fixed_length or options.uses_early_stopping:
        return options
    assert estimator.plan is not None
    if not estimator.plan.is_full_batch:
        return options.with_implied_values(steps=estimator.step_limit)
    # The visible change in the loss occurs in about the first fifth of the steps to convergence.
    min_step_count = estimator.expected_step_count / 5
    step_counts = (count for count in _STEP_COUNT_CHOICES if count >= min_step_count)
    return options.with_implied_values(steps=next(step_counts, _STEP_COUNT_CHOICES[-1]))
