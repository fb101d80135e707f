"""The linearization of a least-squares fit at its minimum: a model's input to inference."""

from collections.abc import Callable
from dataclasses import dataclass

from regstudio.arrays import Bools, Floats
from regstudio.data.design import Design
from regstudio.data.row_groups import find_clusters, find_periods
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.options import declare_option
from regstudio.training.settings import ModelOptions

MIN_CLUSTER_COUNT = 3
"""The scores of two clusters cancel, so their covariance rests on a single number."""


@dataclass(frozen=True, eq=False)
class Linearization:
    """The derivatives of predictions and coefficients along k independent directions.

    The directions are orthonormal over the weighted training rows. A row's leverage is therefore
    its weight times the squared norm of its `project_rows`, and the coefficients' covariance is
    σ²·S·Sᵀ, where S is `covariance_factor`. This is exact for a linear model, and a first-order
    approximation for a formula.
    """

    is_estimable: Bools
    """False for a coefficient that is aliased, collinear with an aliased one, or at a bound."""
    covariance_factor: Floats
    """(coefficients, k), in the user's units."""
    project_rows: Callable[[Floats], Floats]
    """Design rows (rows, inputs) -> (rows, k)."""
    residual_sum_of_squares: float
    """The weighted sum of squared training residuals: for a likelihood, Pearson's χ²."""
    compute_working_values: Callable[[slice], tuple[Floats, Floats]] | None = None
    """For a likelihood: design rows -> `Family.compute_working_values`. The working weights then
    replace the row weights, and predictions are on the scale of the link."""


@dataclass(frozen=True)
class InferenceOptions(ModelOptions):
    """Options for standard errors and intervals. They do not change the fit."""

    robust: bool = declare_option(
        False,
        gettext("Robust errors"),
        gettext("Report HC3 standard errors, which stay right when the scatter is unequal."),
        group="hidden",
    )
    lags: int | None = declare_option(
        None,
        gettext("Newey-West lags"),
        gettext(
            "Report Newey-West standard errors, which allow for correlation between rows up to "
            "this far apart in time: by a date column, or else in file order."
        ),
        minimum=0,
        placeholder=gettext("none"),
        group="hidden",
    )
    confidence: float = declare_option(
        0.95,
        gettext("Confidence"),
        gettext("The level of intervals and bands, such as 0.95."),
        minimum=0.5,
        maximum=0.9999,
    )

    def validate_design(self, design: Design) -> None:
        super().validate_design(design)
        clusters = find_clusters(design)
        is_selected = {
            "cluster": clusters is not None,
            "lags": self.lags is not None,
            "robust": self.robust,
        }
        if len(names := [name for name in is_selected if is_selected[name]]) > 1:
            message = gettext(
                "Choose one kind of standard error: --{first} or --{second}. Clustered and "
                "Newey-West errors already allow for unequal variance.",
                first=names[0],
                second=names[1],
            )
            raise InputError(message, names[1])
        if clusters is not None and clusters.group_count < MIN_CLUSTER_COUNT:
            message = gettext(
                "Too few clusters: clustered errors need at least {minimum}, and “{name}” has "
                "{count} in the training rows. Use it as a feature instead.",
                minimum=MIN_CLUSTER_COUNT,
                name=clusters.column_name,
                count=clusters.group_count,
            )
            raise InputError(message, "cluster")
        if self.lags is not None and self.lags >= (count := find_periods(design).group_count):
            message = gettext(
                "Newey-West lags must be below the number of time points in the training rows, "
                "which is {count:,}, but are {lags:,}.",
                count=count,
                lags=self.lags,
            )
            raise InputError(message, "lags")
