"""Means with error bars for replicates: rows with the same x and the same level."""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.figures.row_points import get_feature_values
from regstudio.figures.scene import PaneSettings
from regstudio.figures.spec import Choice
from regstudio.i18n import gettext
from regstudio.memo import memoize

MAX_MEAN_COUNT = 2_000
_MAX_INSPECTED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class ReplicateSummary:
    """One entry per distinct x, in ascending order."""

    x: Floats
    means: Floats
    margins: Floats
    """The half-length of each error bar; NaN for a single row."""
    counts: Ints


def create_replicates_choice(
    design: Design, index: int, settings: PaneSettings, confidence: float
) -> Choice | None:
    """Return the choice of error bars, or None if the feature at `index` repeats no value."""
    if not _has_repeated_values(design, index):
        return None
    labels = {
        "": gettext("none"),
        "sd": gettext("mean ± SD"),
        "sem": gettext("mean ± SEM"),
        "ci": gettext("mean and {level} CI", level=f"{100 * confidence:.4g}%"),
    }
    return settings.create_menu_choice("replicates", gettext("Replicates"), labels)


@memoize
def _has_repeated_values(design: Design, index: int) -> bool:
    """Inspect the leading rows only, so that the choice is cheap to offer for any row count."""
    x = get_feature_values(design, index, design.X[:_MAX_INSPECTED_ROWS])
    return len(np.unique(x)) < len(x)


def summarize_replicates(x: Floats, y: Floats, kind: str, confidence: float) -> ReplicateSummary:
    """Return the unweighted mean of `y` at each `x`, with margins of `kind` "sd", "sem" or "ci".

    The standard deviation has n − 1 degrees of freedom, and the interval is Student's t.
    """
    distinct_x, indices, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(indices, y, len(counts)) / counts
    with np.errstate(all="ignore"):
        squares = np.bincount(indices, (y - means[indices]) ** 2, len(counts))
        margins = np.sqrt(squares / (counts - 1))
    if kind != "sd":
        margins /= np.sqrt(counts)
    if kind == "ci":
        from scipy.special import stdtrit

        distinct_counts, count_indices = np.unique(counts, return_inverse=True)
        margins *= stdtrit(distinct_counts - 1, (1 + confidence) / 2)[count_indices]
    return ReplicateSummary(distinct_x, means, margins, counts)
