"""ROC curves, confusion matrices and calibration bins of a binomial target's predictions."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from regstudio.arrays import Floats
from regstudio.families.binomial import count_outcomes

_NORMAL_QUANTILE = 1.959963984540054
"""For two-sided 95% intervals."""


class ConfusionMatrix(NamedTuple):
    """Weighted counts. A rate whose denominator is 0 is NaN."""

    true_negatives: float
    false_positives: float
    false_negatives: float
    true_positives: float

    @property
    def sensitivity(self) -> float:
        return _compute_share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        return _compute_share(self.true_negatives, self.false_positives)

    @property
    def precision(self) -> float:
        return _compute_share(self.true_positives, self.false_positives)

    @property
    def accuracy(self) -> float:
        return _compute_share(
            self.true_positives + self.true_negatives, self.false_positives + self.false_negatives
        )


def _compute_share(part: float, remainder: float) -> float:
    return part / ((part + remainder) or math.nan)


class CalibrationBins(NamedTuple):
    mean_probabilities: Floats
    event_rates: Floats
    counts: Floats

    def compute_wilson_intervals(self) -> Floats:
        """Return the (bins, 2) limits of the event rates' 95% intervals (Wilson, 1927)."""
        rates, k = self.event_rates, _NORMAL_QUANTILE**2 / self.counts
        margins = np.sqrt(k * rates * (1 - rates) + k * k / 4)
        return np.asarray(((rates + k / 2 + np.outer([-1, 1], margins)) / (1 + k)).T)


@dataclass(frozen=True, eq=False)
class OutcomeCounts:
    """Weighted outcomes by predicted probability. The event is predicted above a threshold."""

    probabilities: Floats
    """Distinct and ascending."""
    cumulative_events: Floats
    """Entry i is the count of events at `probabilities[:i]`, so the last one is their total."""
    cumulative_non_events: Floats
    trial_count: float
    """The count of rows or trials, without case weights."""

    @classmethod
    def from_predictions(
        cls, y: Floats, mu: Floats, weights: Floats | None, trial_count: float
    ) -> Self:
        probabilities, *counts = count_outcomes(y, mu, weights)
        events, non_events = (np.cumulative_sum(c, include_initial=True) for c in counts)
        return cls(probabilities, events, non_events, trial_count)

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.cumulative_events[-1] > 0 and self.cumulative_non_events[-1] > 0)

    def compute_confusion_matrix(self, threshold: float) -> ConfusionMatrix:
        index = self.probabilities.searchsorted(threshold, "right")
        non_events, events = self.cumulative_non_events, self.cumulative_events
        return ConfusionMatrix(
            float(non_events[index]),
            float(non_events[-1] - non_events[index]),
            float(events[index]),
            float(events[-1] - events[index]),
        )

    def compute_roc_curve(self) -> tuple[Floats, Floats]:
        """Return the false and the true positive rates, from (1, 1) to (0, 0).

        At vertex i, the event is predicted at `probabilities[i:]`. Needs both outcomes.
        """
        non_events, events = self.cumulative_non_events, self.cumulative_events
        return 1 - non_events / non_events[-1], 1 - events / events[-1]

    def compute_vertex_threshold(self, vertex_index: int) -> float:
        """Return a threshold with few decimals that gives this vertex of the ROC curve."""
        if vertex_index == 0:
            return 0.0
        if vertex_index == len(self.probabilities):
            return 1.0
        low, high = self.probabilities[vertex_index - 1 : vertex_index + 1].tolist()
        candidates = (round((low + high) / 2, decimals) for decimals in range(1, 17))
        return float(next((value for value in candidates if low <= value < high), low))

    def compute_histograms(self, edges: Floats) -> tuple[Floats, Floats]:
        """Return the non-events and events in bins, closed above, whose `edges` span 0 to 1."""
        indices = np.append(0, self.probabilities.searchsorted(edges[1:], "right"))
        non_events, events = self.cumulative_non_events, self.cumulative_events
        return np.diff(non_events[indices]), np.diff(events[indices])

    def compute_calibration_bins(self, bin_count: int) -> CalibrationBins:
        """Return up to `bin_count` bins of equal weight. Equal probabilities share a bin."""
        cumulative = self.cumulative_events + self.cumulative_non_events
        ranks = cumulative[:-1] * (self.trial_count / cumulative[-1])
        bin_indices = np.ceil(ranks * bin_count / max(self.trial_count - 1, 1) - 1e-9) - 1
        codes, counts = bin_indices.clip(0, bin_count - 1).astype(np.intp), np.diff(cumulative)
        totals, expected, observed = (
            np.bincount(codes, values)
            for values in (counts, counts * self.probabilities, np.diff(self.cumulative_events))
        )
        is_used = totals > 0
        totals = totals[is_used].astype(float)
        rates = (observed[is_used] / totals).clip(0, 1)
        return CalibrationBins(expected[is_used] / totals, rates, totals)
