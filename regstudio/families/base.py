"""The interface of a family of distributions, and of its scores."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.errors import InputError
from regstudio.families.links import Link
from regstudio.families.loss import Loss
from regstudio.formatting import join_items
from regstudio.i18n import gettext

type ResidualKind = Literal["response", "pearson"]


@dataclass(frozen=True)
class Scores(ABC):
    """A subclass has a float field per metric, named as in JSON. Runs are ranked by the first."""

    labels: ClassVar[tuple[str, ...]]
    """A display label for each field."""
    column_keys: ClassVar[tuple[str, ...]] = ()
    """`labels` untranslated, for exported files. By default, the field names are used."""

    @classmethod
    def get_column_key(cls, label: str) -> str:
        """Return the untranslated heading for `label`, which is one of `labels`."""
        return (cls.column_keys or [field.name for field in fields(cls)])[cls.labels.index(label)]

    @classmethod
    @abstractmethod
    def from_predictions(cls, y: Floats, mu: Floats, weights: Floats | None = None) -> Self:
        """Score the predicted means `mu` against `y`."""

    @property
    def error(self) -> float:
        """The first metric, for which lower is better."""
        return float(getattr(self, fields(self)[0].name))

    @property
    def labeled_values(self) -> dict[str, float]:
        return dict(zip(self.labels, (getattr(self, f.name) for f in fields(self)), strict=True))

    @property
    def headline(self) -> dict[str, float]:
        """The labeled values to quote where there is no room for all, an error first."""
        return self.labeled_values

    @classmethod
    def summarize_folds(cls, folds: Sequence[Self], null_error: float) -> dict[str, float]:
        """Return, by label, what a comparison shows beside the error. NaN without `folds`.

        `null_error` is the error of the scored rows' own mean. A fold in which a metric is NaN,
        such as the AUC of one outcome, does not count toward that metric.
        """

        def compute_mean(label: str) -> float:
            values = (fold.labeled_values[label] for fold in folds)
            return statistics.fmean([v for v in values if not math.isnan(v)] or [math.nan])

        return {label: compute_mean(label) for label in cls.labels[1:]}


@dataclass(frozen=True)
class Family(ABC):
    """A distribution of the target, with a link. `delta` is any further parameter, per row."""

    name: ClassVar[str]
    label: ClassVar[str]
    losses: ClassVar[Mapping[Link, Loss]]
    """The loss per row for each allowed link, the default link first."""
    scores_type: ClassVar[type[Scores]]
    loss_scale: ClassVar[float] = 2
    """The loss is this multiple of the negative log-likelihood, up to a constant."""
    has_known_dispersion: ClassVar[bool] = False
    """Whether the dispersion is 1 rather than estimated, so that tests use z rather than t."""
    mean_limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    link: Link

    @classmethod
    def from_link(cls, link: Link | None = None) -> Self:
        if link is not None and link not in cls.losses:
            message = gettext(
                "The {family} family has no {link} link. Its links are {links}.",
                family=cls.name,
                link=link.name,
                links=join_items([allowed.name for allowed in cls.losses]),
            )
            raise InputError(message, "link")
        return cls(link or next(iter(cls.losses)))

    @property
    def loss(self) -> Loss:
        """The loss by which any model fits the mean."""
        return self.losses[self.link]

    @property
    def likelihood_loss(self) -> Loss:
        """The loss of a model that also estimates `delta`."""
        return self.loss

    @property
    def allows_target_scaling(self) -> bool:
        """Whether shifting and scaling the target gives an equivalent model."""
        return False

    @property
    def allows_firth(self) -> bool:
        """Whether Firth's correction applies, which needs a canonical link and no dispersion."""
        return False

    @property
    def error_label(self) -> str:
        """The label of `Scores.error`."""
        return self.scores_type.labels[0]

    def compute_scores(self, y: Floats, mu: Floats, weights: Floats | None = None) -> Scores:
        return self.scores_type.from_predictions(y, mu, weights)

    def select_loss(self, name: str) -> Loss:
        """Return the loss for the value `name` of the option `loss`, whose default is "mse"."""
        if name != "mse":
            message = gettext(
                "The {family} family with the {link} link has its own loss. For {loss}, "
                "choose the gaussian family (--family gaussian).",
                family=self.name,
                link=self.link.name,
                loss=name,
            )
            raise InputError(message, "loss")
        return self.loss

    @abstractmethod
    def compute_variance(self, mu: Floats, delta: Any = None) -> Floats | float:
        """Return the variance at the mean `mu` for a weight of 1, up to the dispersion."""

    def compute_information(self, eta: Floats, delta: Any = None) -> Floats:
        """Return a row's Fisher information about `eta`, for a weight and a dispersion of 1."""
        slopes = self.link.compute_slope(eta)
        variances = self.compute_variance(self.link.compute_mean(eta), delta)
        return np.where(slopes == 0, 0, slopes * (slopes / variances))

    def compute_working_values(
        self, y: Floats, eta: Floats, weights: Floats | float, delta: Any = None
    ) -> tuple[Floats, Floats]:
        """Return the square roots of the working weights, and the weighted Pearson residuals."""
        with np.errstate(all="ignore"):
            roots = np.sqrt(self.compute_information(eta, delta) * weights)
            slopes = self.likelihood_loss.compute_derivative(y, eta, delta, np) * weights
            return roots, np.where(slopes == 0, 0, -slopes / self.loss_scale / roots)

    def compute_deviances(self, y: Floats, eta: Floats, delta: Any = None) -> Floats:
        """Return each row's deviance, for a weight of 1."""
        return np.asarray(self.likelihood_loss.compute_value(y, eta, delta, np))

    def compute_log_likelihood(
        self, deviance: float, y: Floats, sizes: Floats, weights: Floats, theta: float | None
    ) -> float:
        """Return the log-likelihood of a fit with the total `deviance`, as R's `logLik`.

        `sizes` are the trials or exposures, which `weights` exclude. NaN if there is none.
        """
        return math.nan

    def compute_residuals(self, y: Floats, mu: Floats, kind: ResidualKind = "response") -> Floats:
        """Return `y - mu`; for Pearson residuals, over the standard deviation at `mu`."""
        with np.errstate(all="ignore"):
            residuals = y - mu
            if kind == "pearson":
                residuals /= np.sqrt(self.compute_variance(mu))
        return residuals
