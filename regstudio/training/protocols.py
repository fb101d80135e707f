"""Optional capabilities of an estimator. Other code tests for these, never for a model's class."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.terms import Basis, TermSpec
from regstudio.slider_scale import SliderScale
from regstudio.training.linearization import Linearization
from regstudio.training.loss_surface import LossSurface
from regstudio.training.recording import Recording, Track


@runtime_checkable
class HasCoefficients(Protocol):
    """Each parameter has a name and a meaning of its own."""

    @property
    def coefficient_names(self) -> tuple[str, ...]: ...

    @property
    def coefficient_symbols(self) -> tuple[str, ...]:
        """Short names, such as w and b."""

    def compute_coefficients(self, parameters: Floats) -> Floats:
        """Convert snapshots of shape (..., parameters) to the user's units."""


@runtime_checkable
class HasTerms(HasCoefficients, Protocol):
    """The linear predictor is a weighted sum of terms."""

    @property
    def term_spec(self) -> TermSpec: ...

    @property
    def basis(self) -> Basis: ...

    @property
    def has_constant(self) -> bool:
        """Whether the terms span a constant."""


class EquationTerms(NamedTuple):
    """The terms of a displayed equation, in the order of the coefficients."""

    names: tuple[str, ...]
    values: Floats
    digit_counts: Ints
    origin: Floats | None
    """The terms are powers of x − `origin`, or of x if it is None."""


@runtime_checkable
class HasEquationTerms(HasTerms, Protocol):
    def compute_equation_terms(self, parameters: Floats, digits: int) -> EquationTerms:
        """Return terms with at least `digits` significant digits, which reproduce the fit."""


@runtime_checkable
class HasCovariance(Protocol):
    def compute_linearization(self, parameters: Floats) -> Linearization | None:
        """Linearize the model at `parameters`; None unless they are a least-squares minimum."""


@runtime_checkable
class HasPenalty(Protocol):
    """The coefficients are shrunk by a penalty that the fit may choose."""

    def get_penalty(self, recording: Recording) -> float: ...


@runtime_checkable
class HasRegularizationPath(HasPenalty, Protocol):
    """A recording also holds the fits at other penalties; see `path_run.py`."""

    def list_path_penalties(self, recording: Recording) -> Floats:
        """Return the penalties of the path in ascending order, including `get_penalty`."""

    def build_path_recording(self, recording: Recording) -> Recording:
        """Return a recording with one step for each of `list_path_penalties`."""


@runtime_checkable
class HasLossSurface(Protocol):
    @property
    def loss_surface(self) -> LossSurface:
        """The training loss as a function of the coefficients."""


@runtime_checkable
class HasConvergenceTest(Protocol):
    def check_convergence(self, parameters: Floats) -> Bools:
        """Return, for each snapshot, whether it is within tolerance of the minimum."""


@runtime_checkable
class HasStabilityLimit(Protocol):
    @property
    def max_stable_rate(self) -> float | None:
        """The learning rate above which full-batch descent diverges, where it is known."""

    @property
    def is_unstable(self) -> bool:
        """Whether the options are certain to diverge."""


@runtime_checkable
class HasSliderScale(Protocol):
    def adapt_slider_scale(self, name: str, scale: SliderScale) -> SliderScale:
        """Return the declared `scale` of the option `name`, with the range that the data needs."""


@runtime_checkable
class HasOutOfBagPredictions(Protocol):
    def predict_out_of_bag(
        self, parameters: Floats, series: Mapping[str, Track], rows: slice
    ) -> Floats:
        """Predict the training `rows` without their own targets; NaN where that is impossible."""


def get_coefficient_names(estimator: object) -> tuple[str, ...]:
    return estimator.coefficient_names if isinstance(estimator, HasCoefficients) else ()


def get_coefficient_symbols(estimator: object) -> tuple[str, ...]:
    return estimator.coefficient_symbols if isinstance(estimator, HasCoefficients) else ()


def compute_coefficients(estimator: object, parameters: Floats) -> Floats:
    """Convert snapshots to coefficients. The last axis is empty if the estimator has none."""
    if isinstance(estimator, HasCoefficients):
        return estimator.compute_coefficients(parameters)
    return parameters[..., :0]


def get_loss_surface(estimator: object) -> LossSurface | None:
    return estimator.loss_surface if isinstance(estimator, HasLossSurface) else None


def is_unstable(estimator: object) -> bool:
    return isinstance(estimator, HasStabilityLimit) and estimator.is_unstable
