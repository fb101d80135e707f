"""A network's options, and the `Plan` that they determine."""

from dataclasses import dataclass

from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.models.network.activations import ACTIVATIONS
from regstudio.options import declare_option, override_option
from regstudio.slider_scale import SliderScale
from regstudio.training.optimizers import OPTIMIZERS
from regstudio.training.plan import Plan
from regstudio.training.settings import DEFAULT_MOMENTUM, DescentOptions

MAX_LAYER_COUNT = 12
MAX_UNIT_COUNT = 2_048
DEFAULT_LEARNING_RATES = {
    "plain": 0.05,
    "momentum": 0.01,
    "nesterov": 0.01,
    "adagrad": 0.05,
    "rmsprop": 0.002,
    "adam": 0.01,
}
"""The automatic learning rates, for standardized columns and a few hundred to thousand rows."""
_DEFAULT_BATCH_SIZE, _REFERENCE_STEPS_PER_EPOCH, _REFERENCE_INPUT_COUNT = 32, 300, 16
AUTOMATIC_EPOCH_COUNTS = {True: 1_000, False: 100}
"""The default epoch count, by the value of `early_stopping`."""
AUTOMATIC_STEP_RANGE = (2_000, 250_000)
"""The bounds on the default step count. `_MIN_EPOCH_COUNT` overrides the upper bound."""
_MIN_EPOCH_COUNT = 5


@dataclass(frozen=True)
class NetworkOptions(DescentOptions):
    layers: tuple[int, ...] = declare_option(
        (64, 64),
        gettext("Layer sizes"),
        gettext("The number of units in each hidden layer, such as 52, 39, 26."),
        minimum=1,
        maximum=MAX_UNIT_COUNT,
        placeholder=gettext("none"),
        suggestions=("6", "32", "64, 64", "52, 39, 26", "256, 256"),
        group="model",
    )
    activation: str = declare_option(
        "relu",
        gettext("Activation"),
        gettext("The bend that each hidden unit gives to its weighted sum."),
        choices={name: activation.label for name, activation in ACTIVATIONS.items()},
        group="model",
        is_applicable=lambda options: bool(options.layers),
    )
    l2: float = declare_option(
        0.0,
        gettext("L2 penalty"),
        gettext(
            "This times the sum of the squared weights is added to the loss that the optimizer "
            "sees, which keeps weights small. Try 0.001."
        ),
        minimum=0,
        maximum=1_000_000,
    )
    dropout: float = declare_option(
        0.0,
        gettext("Dropout"),
        gettext(
            "The share of hidden units that is silenced at random in each training step. Try 0.1."
        ),
        minimum=0,
        maximum=0.95,
        is_applicable=lambda options: bool(options.layers),
    )
    optimizer: str = override_option(
        DescentOptions,
        "optimizer",
        "adam",
        help=gettext("The rule that turns a gradient into a step."),
    )
    learning_rate: float | None = override_option(
        DescentOptions,
        "learning_rate",
        None,
        slider=SliderScale(0.0001, 1, is_log=True, has_preview=False),
    )
    batch_size: int | None = override_option(DescentOptions, "batch_size", _DEFAULT_BATCH_SIZE)
    steps: int | None = override_option(
        DescentOptions, "steps", None, placeholder=gettext("not set"), group="more"
    )
    epochs: int | None = override_option(
        DescentOptions,
        "epochs",
        None,
        help=gettext("How many times to pass over the training rows, unless the run stops early."),
        placeholder=gettext("automatic"),
        group="training",
    )
    schedule: str = override_option(
        DescentOptions,
        "schedule",
        "constant",
        help=gettext("How the learning rate falls during the run."),
    )
    early_stopping: bool = override_option(DescentOptions, "early_stopping", True)
    patience: int = override_option(DescentOptions, "patience", 50)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.layers) > MAX_LAYER_COUNT:
            message = gettext(
                "That is {count:,} hidden layers; the limit is {limit}.",
                count=len(self.layers),
                limit=MAX_LAYER_COUNT,
            )
            raise InputError(message, "layers")

    def build_plan(self, row_count: int, input_count: int) -> Plan:
        """Return the plan for `row_count` training rows and `input_count` input columns."""
        batch_size = self.get_batch_size(row_count)
        steps_per_epoch = -(-row_count // batch_size)
        min_epochs, max_epochs = (steps // steps_per_epoch for steps in AUTOMATIC_STEP_RANGE)
        default_epochs = AUTOMATIC_EPOCH_COUNTS[self.early_stopping]
        epoch_count = max(min(default_epochs, max_epochs), min_epochs, _MIN_EPOCH_COUNT)
        # A full batch has no sampling noise, so a small `row_count` does not lower the rate.
        effective_batch_size = (
            batch_size if batch_size < row_count else max(batch_size, _DEFAULT_BATCH_SIZE)
        )
        rate = self.learning_rate or _compute_automatic_rate(
            self.optimizer, effective_batch_size, steps_per_epoch, input_count
        )
        return Plan(
            self.optimizer,
            rate,
            DEFAULT_MOMENTUM if self.momentum is None else self.momentum,
            self.schedule,
            row_count,
            batch_size,
            self.compute_step_limit(row_count, epoch_count * steps_per_epoch),
            self.seed,
        )


def _compute_automatic_rate(
    optimizer: str, batch_size: int, steps_per_epoch: int, input_count: int
) -> float:
    """Return the default rate, lowered if it would be unstable or noisy, rounded to one digit."""
    batch_ratio = batch_size / _DEFAULT_BATCH_SIZE
    # At the default rate, thousands of steps per epoch leave most ReLU units dead, and the
    # loss does not converge.
    factor = min(batch_ratio, _REFERENCE_STEPS_PER_EPOCH / steps_per_epoch, 1) ** 0.5
    if OPTIMIZERS[optimizer].compute_stability_limit is not None:
        # A non-adaptive update is proportional to the gradient, which is larger with more inputs
        # and in smaller batches.
        factor = min(factor, batch_ratio) * min(_REFERENCE_INPUT_COUNT / input_count, 1)
    return float(f"{DEFAULT_LEARNING_RATES[optimizer] * factor:.1g}")
