"""Standard errors, tests and intervals, for runs that ended at the minimum of their loss."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.analysis.covariance import ClassicalCovariance, CovarianceSpec
from regstudio.analysis.studentized_range import compute_range_p_values, compute_range_quantile
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.i18n import gettext
from regstudio.models.blocked_qr import split_row_blocks
from regstudio.models.least_squares import compute_total_weight
from regstudio.training.linearization import Linearization

_SINGULARITY_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Inference:
    """Arrays have an entry per coefficient: NaN for one that is not estimable."""

    design: Design
    linearization: Linearization
    coefficients: Floats
    covariance_spec: CovarianceSpec
    direction_covariance_root: Floats | float
    """The result of `covariance_spec.compute_root`."""
    confidence: float

    @property
    def residual_df(self) -> int:
        return compute_residual_df(self.design, self.linearization)

    @property
    def degrees_of_freedom(self) -> float:
        """Of t tests, intervals and the denominator of Wald's F: clusters − 1 if clustered.

        Otherwise infinite, which gives z and χ² tests, if the dispersion is known.
        """
        is_known = self.design.family.has_known_dispersion
        return self.covariance_spec.compute_test_df(math.inf if is_known else self.residual_df)

    @property
    def is_classical(self) -> bool:
        """Whether the covariance is the model's own, so that likelihood ratios are valid."""
        return isinstance(self.covariance_spec, ClassicalCovariance)

    @property
    def statistic_name(self) -> str:
        """The symbol of `t_values`."""
        return "z" if math.isinf(self.degrees_of_freedom) else "t"

    @property
    def joint_statistic_name(self) -> str:
        """The symbol of the result of `convert_f`."""
        return "χ²" if math.isinf(self.degrees_of_freedom) else "F"

    @property
    def sigma(self) -> float:
        """The square root of the dispersion: the residual standard error of a row of weight 1."""
        return math.sqrt(compute_dispersion(self.design, self.linearization))

    @cached_property
    def covariance_root(self) -> Floats:
        """C such that C·Cᵀ is the coefficients' covariance. Clustering can make it singular."""
        return self._scale_directions(self.linearization.covariance_factor)

    @cached_property
    def standard_errors(self) -> Floats:
        norms = np.hypot.reduce(self.covariance_root, axis=1, initial=0)
        is_estimable = self.linearization.is_estimable
        if self.covariance_spec.can_be_singular:
            # Residuals sum to 0 in a cluster with its own intercept, whatever their variance.
            factors = np.hypot.reduce(self.linearization.covariance_factor, axis=1, initial=0)
            is_estimable = is_estimable & (norms >= _SINGULARITY_TOLERANCE * self.sigma * factors)
        return np.where(is_estimable, norms, np.nan)

    @cached_property
    def t_values(self) -> Floats:
        errors = self.standard_errors
        with np.errstate(over="ignore"):
            return self.coefficients / np.where(errors > 0, errors, np.nan)

    @cached_property
    def p_values(self) -> Floats:
        return compute_p_values(self.t_values, self.degrees_of_freedom)

    @cached_property
    def critical_t(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, (1 + self.confidence) / 2))

    @property
    def covariance_notes(self) -> tuple[str, ...]:
        """The kind of standard errors, and what it cannot estimate."""
        spec, root = self.covariance_spec, self.direction_covariance_root
        if isinstance(root, float) or not spec.can_be_singular or root.any(axis=0).all():
            return spec.notes
        note = gettext(
            "The covariance is singular, because there are too few clusters or time points for "
            "the coefficients, or a term singles one out. Joint tests may be undefined, and the "
            "errors of such terms are not valid."
        )
        return (*spec.notes, note)

    @property
    def confidence_label(self) -> str:
        return f"{100 * self.confidence:.4g}%"

    @property
    def confidence_intervals(self) -> tuple[Floats, Floats]:
        margins = self.critical_t * self.standard_errors
        return self.coefficients - margins, self.coefficients + margins

    def compute_direction_errors(self, gradients: Floats) -> Floats:
        """Return the standard errors of values with `gradients` (values, directions)."""
        return np.asarray(np.hypot.reduce(self._scale_directions(gradients), axis=1, initial=0))

    def compute_wald_f(self, hypothesis: Floats, coordinates: Floats) -> float:
        """Return Wald's F for `hypothesis`·`coordinates` = 0, in the linearization's directions."""
        return compute_wald_f(hypothesis @ coordinates, self._scale_directions(hypothesis))

    def compute_deviance_f(self, deviance_increase: float, numerator_df: int) -> float:
        """Return the likelihood-ratio statistic divided by `numerator_df`; NaN if that is 0."""
        return max(deviance_increase, 0) / (numerator_df * self.sigma**2 or math.nan)

    def convert_f(self, f: float, numerator_df: int) -> float:
        """Return `f`, or the equivalent χ² if the degrees of freedom are infinite."""
        return f * numerator_df if math.isinf(self.degrees_of_freedom) else f

    def compute_f_p_value(self, f: float, numerator_df: int) -> float:
        from scipy.special import chdtrc, fdtrc

        if math.isinf(self.degrees_of_freedom):
            return float(chdtrc(numerator_df, f * numerator_df))
        return float(fdtrc(numerator_df, self.degrees_of_freedom, f))

    def compute_tukey_p_values(self, t: Floats, group_count: int) -> Floats:
        """Return the p-values of pairwise `t` statistics, adjusted for all pairs of the groups."""
        q = math.sqrt(2) * np.abs(t)
        return compute_range_p_values(q, group_count, self.degrees_of_freedom)

    def compute_tukey_critical_t(self, group_count: int) -> float:
        """Return the critical value of simultaneous intervals for all pairs of the groups."""
        q = compute_range_quantile(self.confidence, group_count, self.degrees_of_freedom)
        return q / math.sqrt(2)

    def compute_prediction_root(self, X: Floats) -> Floats:
        """Return C such that C·Cᵀ is the covariance of the predictions for design rows `X`."""
        return self._scale_directions(self.linearization.project_rows(X))

    def compute_mean_limits(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Return the confidence limits of the fitted values at design rows `X`, given `eta` there.

        They are symmetric on the scale of the link, and so lie within the range of the mean.
        """
        family, margins = self.design.family, self.compute_margins(X)[0]
        with np.errstate(all="ignore"):
            lower, upper = (family.link.compute_mean(eta + sign * margins) for sign in (-1, 1))
        return lower.clip(*family.mean_limits), upper.clip(*family.mean_limits)

    def compute_margins(self, X: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the half-widths of the confidence and prediction intervals for design rows `X`.

        A row without a positive entry in `weights` has the training rows' mean weight. The first
        is on the scale of the link, and the second holds only for least squares.
        """
        variances = np.empty(len(X))
        with np.errstate(all="ignore"):
            for rows in split_row_blocks(slice(0, len(X)), len(self.coefficients)):
                projections = self.compute_prediction_root(X[rows])
                variances[rows] = np.einsum("ij,ij->i", projections, projections)
        mean_weight = compute_total_weight(self.design) / self.design.row_counts[Partition.TRAIN]
        row_weights = (
            mean_weight if weights is None else np.where(weights > 0, weights, mean_weight)
        )
        noise_variances = self.sigma**2 / row_weights
        t = self.critical_t
        return t * np.sqrt(variances), t * np.sqrt(variances + noise_variances)

    def _scale_directions(self, directions: Floats) -> Floats:
        root = self.direction_covariance_root
        return directions * root if isinstance(root, float) else directions @ root


def compute_p_values(t: Floats, degrees_of_freedom: float) -> Floats:
    """Return the two-sided p-values of the statistics `t`."""
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(degrees_of_freedom, -np.abs(t)))


def compute_wald_f(estimates: Floats, covariance_root: Floats) -> float:
    """Return Wald's F for the hypothesis that all `estimates` are 0.

    `covariance_root` has a row per estimate. The result is NaN if their covariance is singular,
    as it is with no more clusters than estimates.
    """
    scales = np.hypot.reduce(covariance_root, axis=1, initial=0)
    if not len(estimates) or not (scales > 0).all():
        return math.nan
    whitened, _, rank, _ = np.linalg.lstsq(
        covariance_root / scales[:, None], estimates / scales, rcond=_SINGULARITY_TOLERANCE
    )
    return float(whitened @ whitened) / rank if rank == len(estimates) else math.nan


def compute_residual_df(design: Design, linearization: Linearization) -> int:
    return design.row_counts[Partition.TRAIN] - int(linearization.covariance_factor.shape[1])


def compute_dispersion(design: Design, linearization: Linearization) -> float:
    """Return 1 where the family fixes it, and otherwise Pearson's estimate; NaN if it has none."""
    if design.family.has_known_dispersion:
        return 1.0
    return linearization.residual_sum_of_squares / (
        compute_residual_df(design, linearization) or math.nan
    )
