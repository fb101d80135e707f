"""Ranking the default models by cross-validation."""

from dataclasses import replace
from math import comb

from regstudio.analysis.compare.evaluation import ProgressCallback, evaluate_candidates
from regstudio.analysis.compare.folds import DEFAULT_FOLD_COUNT, DEFAULT_MAX_ROWS, build_cv_folds
from regstudio.analysis.compare.results import Candidate, Comparison
from regstudio.analysis.run_diff import has_same_fit_options
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS, find_estimator_type
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.settings import ModelOptions

_DEFAULT_MODELS = ("ridge", "lasso", "elastic-net", "huber", "forest", "boosting", "network")
"""The network is last, so that TensorFlow loads while the others train."""
_MIN_ROWS_PER_TERM = 10
_MAX_INTERACTION_TERMS = 300


def rank_models(
    data: Dataset,
    user_model: tuple[str, ModelOptions] | None = None,
    fold_count: int = DEFAULT_FOLD_COUNT,
    max_row_count: int | None = DEFAULT_MAX_ROWS,
    callback: ProgressCallback | None = None,
) -> Comparison:
    """Rank the default candidates, plus `user_model` unless it duplicates one of them."""
    fold_set = build_cv_folds(data, fold_count, max_row_count)
    design = fold_set.folds[-1].prepare_design(data, uses_early_stopping=False)
    candidates = build_default_candidates(design)
    if user_model is not None:
        model, options = user_model[0], with_exact_solver(user_model[1])
        if not any(
            candidate.model == model and has_same_fit_options(candidate.options, options)
            for candidate in candidates
        ):
            label = gettext("{model}, your settings", model=MODELS[model].label)
            candidates.append(Candidate(label, model, options))
    return evaluate_candidates(data, fold_set, candidates, callback or ProgressCallback())


def build_default_candidates(design: Design) -> list[Candidate]:
    """Return each model that fits the family, and polynomials sized for the training row count."""
    input_count, row_count = len(design.input_names), design.row_counts[Partition.TRAIN]
    max_term_count = min(row_count // _MIN_ROWS_PER_TERM, _MAX_INTERACTION_TERMS)
    has_interactions = input_count > 1 and comb(input_count + 2, 2) <= max_term_count
    # The powers of an indicator equal the indicator.
    has_new_terms = has_interactions or any(not variable.levels for variable in design.variables)
    polynomials = [
        Candidate(
            gettext("Polynomial, degree {degree}", degree=degree),
            "linear",
            LinearOptions(degree=degree, interactions=has_interactions),
        )
        for degree in ((2, 3, 5) if input_count == 1 else (2,))
        if has_new_terms
    ]
    mean, linear, *other_candidates = (
        Candidate(MODELS[name].label, name, MODELS[name].options_type())
        for name in ("mean", "linear", *_DEFAULT_MODELS)
        if find_estimator_type(name, design.family)
    )
    if design.target.quantile is not None:
        mean = replace(mean, label=gettext("Constant (baseline)"))
    return [mean, linear, *polynomials, *other_candidates]


def with_exact_solver(options: ModelOptions) -> ModelOptions:
    """Select the exact solver if descent would only converge to its solution."""
    if (
        isinstance(options, LinearOptions)
        and options.loss == "mse"
        and not options.uses_early_stopping
    ):
        return options.with_values(solver="exact", firth=options.firth and not options.is_iterative)
    return options
