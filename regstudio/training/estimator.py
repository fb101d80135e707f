"""The interface of every model. Optional capabilities are in `protocols.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.setup import Dataset
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.loss import Loss
from regstudio.i18n import gettext
from regstudio.training.plan import Plan
from regstudio.training.protocols import get_coefficient_symbols, get_loss_surface
from regstudio.training.recording import OptimizerState, Recording, Track
from regstudio.training.settings import ModelOptions

Outcome = Literal[
    "solved",
    "converged",
    "separated",
    "step_limit",
    "stopped_early",
    "diverged",
    "stopped",
    "failed",
]
_MAX_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Progress:
    """One yield of `iterate_fit`. If `chunk` is empty, `status` says what the fit is doing."""

    chunk: Recording = field(default_factory=Recording)
    outcome: Outcome | None = None
    """Set by an estimator that ends its own run, at the last step of `chunk`."""
    status: str = ""
    """The current activity or, with an `outcome`, the reason for it."""
    fitted_values: Mapping[int, Floats] = field(default_factory=dict)
    """By step, predictions for all design rows that would be slow to compute again."""


@dataclass(frozen=True, eq=False)
class Termination:
    """The state in which a run ended."""

    outcome: Outcome
    last_step: int
    best_step: int | None
    parameters: Floats
    """The snapshot at the final step."""
    loss: float
    """The training loss at the final step."""


type FitIterator = Generator[Progress, int]
type Predictor = Callable[[Floats], Floats]
"""Maps rows of a design matrix to the linear predictor, in the units of `design.y`."""


class Estimator[OptionsT: ModelOptions](ABC):
    """A model bound to a design and options. It holds no state of a fit, and is cheap to create.

    Cached properties and `memo` hold only functions of `design` and `options`.
    """

    name: ClassVar[str]
    label: ClassVar[str]
    options_type: ClassVar[type[Any]]
    supports_weights: ClassVar[bool] = False
    is_nonparametric: ClassVar[bool] = False
    """Whether it can follow any curvature with its default options."""
    min_chunk_seconds: ClassVar[float] = 0.0
    """Raised by an estimator whose chunks each cost a round trip to another process."""

    def __init__(self, design: Design, options: OptionsT) -> None:
        self.design = design
        self.options = options
        self.memo: dict[Any, Any] = {}
        options.validate_design(design)
        option_name = design.source.setup.weight_option
        if design.weights is not None and not self.supports_weights:
            message = gettext("Row weights do not apply to the {model} model.", model=self.name)
            raise InputError(message, option_name)
        if design.weights is not None and design.weights.max() > _MAX_WEIGHT:
            message = gettext("Some weights are too large (over 1e100). Rescale them.")
            raise InputError(message, option_name)
        if not self.supports_family(design.family):
            message = gettext(
                "The {model} model does not fit the {family} family with the {link} link.",
                link=design.family.link.name,
                model=self.name,
                family=design.family.name,
            )
            raise InputError(message, "family")

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        """Return whether it can minimize the loss of `family`; by default, only squared error."""
        return family.loss.is_quadratic

    @classmethod
    def get_unavailable_reason(cls) -> str:
        """Return why the model cannot be trained on this machine; empty if it can."""
        return ""

    @classmethod  # noqa: B027 - an optional hook
    def preload_backend(cls) -> None:
        """Start any slow initialization without blocking."""

    @classmethod
    def prepare_dataset(cls, source: Dataset, options: OptionsT) -> Dataset:
        """Return the dataset that `options` use. A formula names its own features."""
        return source

    @abstractmethod
    def iterate_fit(self, state: OptimizerState | None) -> FitIterator:
        """Yield step 0 (no step if resuming from `state`), then at most the step count sent.

        The steps must not depend on how they are divided into chunks.
        """

    @abstractmethod
    def build_predictor(self, parameters: Floats, series: Mapping[str, Track]) -> Predictor:
        """Return the predictor for the snapshot `parameters` of a recording with `series`."""

    def validate_recording(self, recording: Recording) -> None:  # noqa: B027 - an optional hook
        """Raise `InputError` if a `recording` from a file is unsafe to predict from."""

    def precompute_properties(self) -> None:
        """Fill the caches that the GUI thread reads."""
        _ = self.notes, self.summary, self.expected_step_count
        _ = get_coefficient_symbols(self), get_loss_surface(self)

    @property
    @abstractmethod
    def method_label(self) -> str:
        """A short label for the list of runs."""

    @property
    def plan(self) -> Plan | None:
        """The gradient descent that trains this model, if any."""
        return None

    @property
    def step_limit(self) -> int:
        return self.plan.step_limit if self.plan else 0

    @property
    def expected_step_count(self) -> int:
        """An estimate of the run's length, which sets the playback speed."""
        return self.step_limit

    @property
    def loss(self) -> Loss:
        """The recorded loss."""
        return self.design.family.loss

    @property
    def minimizes_squared_error(self) -> bool:
        """Whether the objective is the squared error, with or without a penalty."""
        return self.loss.is_quadratic

    @property
    def is_separated(self) -> bool:
        """Whether the loss keeps falling as some parameters grow, and so has no minimum."""
        return False

    @property
    def is_slow_to_predict(self) -> bool:
        """Whether predicting a few thousand rows can take longer than a frame."""
        return False

    @property
    def records_batch_loss(self) -> bool:
        """Whether a step's loss is that of one batch rather than of all training rows."""
        return False

    @property
    def is_standardized(self) -> bool:
        """Whether the optimizer's parameters are in standardized units."""
        return True

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    @property
    def summary(self) -> str:
        """Plain text shown under the options while they are edited."""
        return ""

    def count_parameters(self, recording: Recording) -> int:
        return int(recording.snapshots.values.shape[1])

    def format_equation(self, parameters: Floats, digits: int) -> str:
        return f"{self.design.target.label} = {self.label}"

    def explain_outcome(self, termination: Termination) -> str:
        """Return what this model adds to the message of a run that has ended."""
        return ""
