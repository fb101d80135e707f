"""Score tests of Poisson and binomial variance, and of a count's frequency of zeros."""

import math

import numpy as np

from regstudio.arrays import Floats

_MIN_DISPERSION = 1.2
_MIN_ZERO_RATIO, _MIN_EXCESS_ZERO_SHARE = 1.1, 0.02


def is_overdispersed(
    residuals: Floats,
    means: Floats,
    trials: Floats | None,
    rank: int,
    significance_level: float,
) -> bool:
    """Test Pearson `residuals` for a variance above 1 (Dean, 1992), by a large enough factor.

    `means` are expected counts or, with `trials`, probabilities. `rank` counts the coefficients.
    Rows with a small variance are downweighted, and the null distribution is a chi-square with
    the statistic's first three cumulants, so that sparse counts keep the level.
    """
    from scipy.special import chdtrc

    variances = means if trials is None else trials * means * (1 - means)
    variances = np.maximum(variances, 1e-100)
    skewnesses = (1 if trials is None else 1 - 2 * means) / np.sqrt(variances)
    # A single trial carries no information about its variance.
    information = 1 if trials is None else 1 - 1 / trials
    weights, shrinkage = variances / (1 + variances) * (information > 0), 1 - rank / len(means)
    statistic = float(
        weights @ (residuals * (residuals - skewnesses) - 1 + information * (1 - shrinkage))
    )
    variance = 2 * shrinkage * float(np.sum(weights**2 * information))
    if not variance > 0:
        return False
    third_cumulant = shrinkage * float(np.sum(weights**3 * (8 + 4 / variances) * information))
    df = 8 * variance**3 / third_cumulant**2
    p_value = chdtrc(df, max(df + statistic * math.sqrt(2 * df / variance), 0))
    dispersion = 1 + statistic / (shrinkage * float(weights.sum()))
    return bool(p_value < significance_level and dispersion >= _MIN_DISPERSION)


def compute_zero_probabilities(means: Floats, theta: float | None) -> Floats:
    """Return the probabilities of a Poisson count of 0 or, with `theta`, a negative binomial's."""
    return np.asarray(np.exp(-means if theta is None else -theta * np.log1p(means / theta)))


def has_excess_zeros(zero_count: int, probabilities: Floats, significance_level: float) -> bool:
    """Test the count of zeros against its Poisson-binomial distribution, by a normal tail.

    The test is conservative, since the fit has already adapted to the zeros.
    """
    observed, expected = zero_count, float(probabilities.sum())
    excess, variance = observed - expected, float(probabilities @ (1 - probabilities))
    # The added 1 guards the approximation where few zeros are expected.
    p_value = math.erfc(excess / math.sqrt(2 * (variance + 1))) / 2
    is_large = observed >= _MIN_ZERO_RATIO * expected
    return (
        p_value < significance_level
        and is_large
        and excess >= _MIN_EXCESS_ZERO_SHARE * len(probabilities)
    )
