"""What the exponential of a coefficient means under a logit or log link."""

import math
from typing import NamedTuple

import numpy as np

from regstudio.arrays import Bools
from regstudio.data.design import Design
from regstudio.data.terms import Basis
from regstudio.families.counts import PoissonFamily
from regstudio.families.links import LOG_LINK, LOGIT_LINK
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run

_MIN_RATIO_DISTANCE = 1e-9


class RatioKind(NamedTuple):
    key: str
    """`label` untranslated, for exported files."""
    label: str
    title: str


ODDS_RATIO = RatioKind("odds ratio", gettext("odds ratio"), gettext("Odds ratios"))
RATE_RATIO = RatioKind("rate ratio", gettext("rate ratio"), gettext("Rate ratios"))
MEAN_RATIO = RatioKind("mean ratio", gettext("mean ratio"), gettext("Mean ratios"))


def get_ratio_kind(design: Design) -> RatioKind | None:
    """Return None under a link whose differences are not logarithms of ratios."""
    family = design.family
    if family.link is LOG_LINK:
        return RATE_RATIO if isinstance(family, PoissonFamily) else MEAN_RATIO
    return ODDS_RATIO if family.link is LOGIT_LINK else None


def get_coefficient_ratio_kind(run: Run) -> RatioKind | None:
    """Return None unless the coefficients of `run` are finite logarithms of ratios."""
    has_estimates = isinstance(run.estimator, HasTerms) and run.outcome != "separated"
    return get_ratio_kind(run.design) if has_estimates else None


def count_ratio_digits(ratio: float, min_digits: int) -> int:
    """Return enough significant digits for `ratio` to show two of its distance from 1."""
    distance = max(abs(ratio - 1), _MIN_RATIO_DISTANCE)
    return max(min_digits, 2 - math.floor(math.log10(distance)))


def find_baseline_terms(basis: Basis) -> Bools:
    """Return the mask of the intercept, or of the levels of a category that stand in for it."""
    mask = np.array([not indices for indices in basis.factor_indices])
    level_counts = {variable.column: len(variable.levels) for variable in basis.spec.variables}
    for effect, indices in basis.effects.items():
        mask[list(indices)] = [level_counts[name] for name in effect.columns] == [len(indices)]
    return mask
