"""The mean of a target that was fitted as its logarithm or square root.

Inverting the transform gives a median. Duan's smearing estimate (JASA 78, 1983) of the mean
averages the inverse over the residuals, and assumes only that they share one distribution.
"""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats


@dataclass(frozen=True, eq=False)
class Smearing:
    """The mean is `exp(fitted + shift)`, or `max(fitted + shift, 0) ** 2 + variance`."""

    transform: str | None = None
    shift: float = 0.0
    variance: float = 0.0
    """The residuals' variance."""
    residuals: Floats | None = None

    def compute_mean(self, fitted: Floats) -> Floats:
        """Convert predictions on the fitted scale to means in the target's units."""
        with np.errstate(all="ignore"):
            if self.transform == "log":
                return np.exp(fitted + self.shift)
            if self.transform == "sqrt":
                return np.asarray(np.maximum(fitted + self.shift, 0) ** 2 + self.variance)
        return fitted

    def compute_interval(
        self, fitted: Floats, margin: Floats, critical_value: float
    ) -> tuple[Floats, Floats]:
        """Return the mean's confidence limits, given the half-width `margin` of `fitted`.

        The delta method adds the sampling variance of the smearing itself.
        """
        if self.residuals is None:
            return fitted - margin, fitted + margin
        centered = self.residuals - self.residuals.mean()
        scale, mean = critical_value**2 / len(centered), self.compute_mean(fitted)
        with np.errstate(all="ignore"):
            if self.transform == "log":
                excess_variance = max(
                    float(np.exp(self.residuals - self.shift).var()) - self.variance, 0
                )
                factor = np.exp(np.sqrt(margin**2 + scale * excess_variance))
                return mean / factor, mean * factor
            slope, squares = 2 * np.maximum(fitted + self.shift, 0), centered**2
            added_variance = np.maximum(squares.var() + 2 * slope * np.mean(centered * squares), 0)
            half_width = np.sqrt((slope * margin) ** 2 + scale * added_variance)
            return np.maximum(mean - half_width, 0), mean + half_width


def estimate_smearing(transform: str, residuals: Floats) -> Smearing:
    """Estimate the correction from training `residuals` on the transformed scale."""
    with np.errstate(all="ignore"):
        shift = residuals.mean()
        if transform == "log":
            max_residual = residuals.max()
            shift = max_residual + np.log(np.exp(residuals - max_residual).mean())
        return Smearing(transform, float(shift), float(residuals.var()), residuals)


def calibrate_mean(transform: str, actual: Floats, out_of_bag: Floats) -> Smearing:
    """Match the mean of `actual`. A forest's training residuals are too small for smearing."""
    with np.errstate(all="ignore"):
        if transform == "log":
            return Smearing("log", float(np.log(actual.mean() / np.exp(out_of_bag).mean())))
        return Smearing("sqrt", variance=max(float(np.mean(actual - out_of_bag**2)), 0.0))
