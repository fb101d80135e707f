"""The result that `regstudio fit` prints."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from regstudio.analysis.adjusted_means import compute_adjusted_means
from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import compute_fit_statistics
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import find_influential_row_ids
from regstudio.analysis.likelihood_statistics import compute_likelihood_statistics
from regstudio.analysis.marginal_effects import compute_marginal_effects
from regstudio.analysis.results import (
    build_result_summary,
    compute_coefficient_statistics,
    compute_ratio_statistics,
)
from regstudio.analysis.sentences.coefficients import describe_coefficients, list_sentence_lines
from regstudio.analysis.term_tests import compute_term_tests, requires_refits
from regstudio.data.fit_filter import count_filtered_rows
from regstudio.data.partitions import Partition
from regstudio.families.gaussian import GaussianFamily
from regstudio.project.summary import collect_notes, format_text_summary
from regstudio.training.protocols import HasPenalty, get_coefficient_names
from regstudio.training.run import Run

_MAX_LISTED_ROWS = 100


def precompute_statistics(run: Run) -> None:
    """Compute the scores, standard errors and tests of `run`, which count toward the fit's time."""
    _ = get_fit_result(run).scores
    if (inference := get_fit_result(run).inference) is not None:
        _ = inference.standard_errors
        if not requires_refits(get_fit_result(run)):
            compute_term_tests(get_fit_result(run))


def format_summary(
    run: Run, seconds: dict[str, float], as_json: bool, has_sentences: bool = False
) -> str:
    if not as_json:
        lines = list_sentence_lines(run) if has_sentences else []
        return "\n\n".join(filter(None, [format_text_summary(run), "\n".join(lines)]))
    summary: dict[str, Any] = build_json_summary(run) | {"seconds": seconds}
    if has_sentences:
        sentences = describe_coefficients(run)
        for coefficient in summary["coefficients"]:
            coefficient["sentence"] = sentences.get(coefficient["name"])
    return json.dumps(summary, indent=2)


def build_json_summary(run: Run) -> dict[str, Any]:
    estimator, design, inference = run.estimator, run.design, get_fit_result(run).inference
    statistics = compute_coefficient_statistics(run) | compute_ratio_statistics(run)
    result_summary = build_result_summary(run, includes_slow_tables=True)
    statistics.setdefault("standard_error", np.full(len(get_coefficient_names(estimator)), np.nan))
    scores = get_fit_result(run).scores
    penalty = estimator.get_penalty(run.recording) if isinstance(estimator, HasPenalty) else None
    adjusted = compute_adjusted_means(get_fit_result(run))
    condition = design.source.setup.where
    summary = {
        "outcome": run.outcome,
        "model": estimator.name,
        "family": design.family.name,
        "link": design.family.link.name,
        "event": design.target.outcomes[1] if design.target.outcomes else None,
        "target": design.target.column,
        "equation": result_summary.equation,
        "steps": run.last_step,
        "best_step": run.best_step,
        "parameter_count": estimator.count_parameters(run.recording),
        "penalty": penalty,
        "rows": {
            **{partition.key: design.row_counts[partition] for partition in Partition},
            "dropped": design.dropped_count,
            **({"filtered": count_filtered_rows(design.source)} if condition else {}),
        },
        "where": condition,
        "computed": {c.name: c.definition.text for c in design.computed_columns if c.definition},
        "coefficients": [
            {"name": name} | {key: float(values[index]) for key, values in statistics.items()}
            for index, name in enumerate(get_coefficient_names(estimator))
        ],
        "terms": list(map(asdict, compute_term_tests(get_fit_result(run)))),
        "marginal_effects": list(map(asdict, compute_marginal_effects(get_fit_result(run)))),
        "means": list(map(asdict, adjusted.means)),
        "contrasts": list(map(asdict, adjusted.contrasts)),
        "metrics": {
            partition.key: asdict(scores[partition]) if partition in scores else None
            for partition in Partition
        },
        "inference": inference and _describe_inference(run, inference),
        "findings": {finding.kind: finding.message for finding in compute_diagnostics(run)},
        "influential_rows": (
            find_influential_row_ids(get_fit_result(run))[:_MAX_LISTED_ROWS] + 1
        ).tolist(),
        "notes": collect_notes(run, result_summary),
    }
    return {key: _replace_non_finite(value) for key, value in summary.items()}


def _describe_inference(run: Run, inference: Inference) -> dict[str, Any]:
    statistics = {}
    if (likelihood := compute_likelihood_statistics(get_fit_result(run))) is not None:
        statistics = asdict(likelihood)
    elif isinstance(run.design.family, GaussianFamily):
        statistics = asdict(compute_fit_statistics(run, inference))
    return {
        "robust": run.estimator.options.robust,
        "covariance": inference.covariance_spec.name,
        **inference.covariance_spec.details,
        "confidence": inference.confidence,
        **({"centred": statistics.pop("is_centered")} if statistics else {}),
        **statistics,
    }


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with None throughout `value`."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
