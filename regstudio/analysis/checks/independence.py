"""Findings that rows are clustered or serially correlated."""

import math

import numpy as np

from regstudio.analysis.checks.diagnostic import SIGNIFICANCE_LEVEL, Diagnostic
from regstudio.analysis.dependence import (
    ClusterEvidence,
    is_correlated_across_groups,
    order_by_time,
    suggest_lag_count,
)
from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.fit_result import FitResult
from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.row_groups import find_periods
from regstudio.i18n import gettext


def check_clusters(evidence: ClusterEvidence | None) -> list[Diagnostic]:
    if evidence is None:
        return []
    message = gettext(
        "Rows with the same “{name}” have similar residuals (correlation {correlation:.2f}), so "
        "they are not independent: cluster the standard errors by it (--cluster).",
        name=evidence.column_name,
        correlation=evidence.correlation,
    )
    return [Diagnostic("clustering", message, ErrorChoice(cluster=evidence.column_name))]


def check_autocorrelation(
    result: FitResult, rows: Ints, residuals: Floats, evidence: ClusterEvidence | None
) -> list[Diagnostic]:
    """Test the `residuals` of the design's `rows` in time order, and failing that in file order."""
    design, options = result.design, result.run.estimator.options
    time_order = order_by_time(design, rows)
    file_order = np.argsort(design.row_indices[rows], kind="stable")
    for order in (time_order, file_order)[: 2 - np.array_equal(time_order, file_order)]:
        series = residuals[order] - residuals.mean()
        if (statistic := _test_durbin_watson(design, rows[order], series)) is not None:
            break
    else:
        return []
    cluster_name = evidence.column_name if evidence else design.source.setup.cluster
    is_within_clusters = cluster_name is not None and not is_correlated_across_groups(
        series, design.source.table.get_column(cluster_name).values[design.row_indices[rows[order]]]
    )
    error_choice = None
    if result.inference is not None and order is time_order and not is_within_clusters:
        error_choice = ErrorChoice(lags=suggest_lag_count(result))
    is_allowed_for = result.inference is not None and is_within_clusters and evidence is None
    if (
        error_choice
        and error_choice.lags
        and options.lags is not None
        and 2 * options.lags >= error_choice.lags
    ):
        error_choice, is_allowed_for = None, True
    if is_allowed_for:
        template = gettext(
            "Residuals of neighbouring rows are autocorrelated (Durbin-Watson {statistic:.2f}, "
            "where 2 means none). The standard errors allow for that."
        )
    elif statistic < 2:
        template = gettext(
            "Residuals of neighbouring rows are autocorrelated (Durbin-Watson {statistic:.2f}, "
            "where 2 means none): the rows are not independent, and errors and scores look better "
            "than they are."
        )
    else:
        template = gettext(
            "Residuals of neighbouring rows are autocorrelated (Durbin-Watson {statistic:.2f}, "
            "where 2 means none): they alternate in sign."
        )
    sentences = [template.format(statistic=statistic)]
    if error_choice is not None:
        if find_periods(design).column_name is None:
            advice = gettext(
                "If the rows are in time order, use Newey-West errors (--lags {lags})."
            )
        else:
            advice = gettext("Use Newey-West errors (--lags {lags}).")
        sentences.append(advice.format(lags=error_choice.lags))
    return [Diagnostic("autocorrelation", " ".join(sentences), error_choice)]


def _test_durbin_watson(design: Design, rows: Ints, series: Floats) -> float | None:
    """Return the statistic of the centered `series` of `rows`, if it is significant and large."""
    y_diffs = np.diff(design.y[rows])
    if (y_diffs >= 0).all() or (y_diffs <= 0).all():
        # Rows sorted by the target have correlated residuals under any model. A monotonic time
        # series is the exception, and is sorted by a feature too.
        if design.target.outcomes:
            return None
        x_diffs = np.diff(design.X[rows], axis=0)
        if not ((x_diffs >= 0).all(axis=0) | (x_diffs <= 0).all(axis=0)).any():
            return None
    differences = np.diff(series)
    statistic = float(differences @ differences / (series @ series))
    correlation = 1 - statistic / 2
    # Unequal variance widens the null distribution, so White's variance applies if it is larger.
    scores = (series[1:] - correlation * series[:-1]) * series[:-1]
    variance = max(1 / len(series), float(scores @ scores / (series @ series) ** 2))
    p_value = math.erfc(abs(correlation) / math.sqrt(2 * variance))
    return statistic if p_value < SIGNIFICANCE_LEVEL and abs(correlation) >= 0.15 else None
