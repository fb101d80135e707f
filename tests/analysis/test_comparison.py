from dataclasses import replace

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline

from regstudio.analysis.compare.evaluation import ProgressCallback, evaluate_candidates
from regstudio.analysis.compare.folds import build_cv_folds
from regstudio.analysis.compare.model_ranking import rank_models
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, Candidate
from regstudio.analysis.compare.sweeps import get_sweep_parameters, run_sweep
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.trees.boosting import BoostingOptions
from regstudio.models.trees.forest import ForestEstimator, ForestOptions
from regstudio.models.unpenalized import LinearOptions
from regstudio.project.opening import open_file
from regstudio.project.project import Project
from regstudio.project.restoring import build_candidate_estimator, with_candidate
from regstudio.training.loop import TrainingLoop
from tests.factories import make_linear_data, make_numeric_table

LINEAR = Candidate("line", "linear", LinearOptions())
BOOSTING = Candidate("boosted", "boosting", BoostingOptions(steps=10))


def make_cubic_dataset(row_count=120, **setup):
    generator = np.random.default_rng(0)
    x = generator.uniform(-2, 2, row_count)
    table = make_numeric_table(x=x, y=x**3 - 2 * x + generator.normal(0, 0.4, row_count))
    return Dataset(table, Setup("y", ("x",), **setup))


def run_comparison(data, *candidates):
    return evaluate_candidates(data, build_cv_folds(data), candidates, ProgressCallback())


def test_scores_match_scikit_learn_with_imputation_refitted_per_fold():
    X, y = make_linear_data(1, 90, 2)
    X[::4, 0] = np.nan
    data = Dataset(
        make_numeric_table(a=X[:, 0], b=X[:, 1], y=y), Setup("y", ("a", "b"), missing="impute")
    )
    expected = cross_validate(
        make_pipeline(SimpleImputer(), LinearRegression()),
        X,
        y,
        cv=[
            (fold.training_indices, fold.validation_indices) for fold in build_cv_folds(data).folds
        ],
        scoring="neg_mean_squared_error",
        return_train_score=True,
    )
    (entry,) = run_comparison(data, LINEAR).entries
    fold_errors = [scores.mse for scores in entry.validation_scores]
    assert fold_errors == pytest.approx(-expected["test_score"])
    assert entry.error_std == pytest.approx(expected["test_score"].std(ddof=1))
    assert entry.training_error == pytest.approx(-expected["train_score"].mean())


@pytest.mark.parametrize("setup", [{}, {"test": 0.3, "validation": 0.1}, {"split": "order"}])
def test_scores_ignore_test_rows_and_excluded_rows(setup):
    data = replace(make_cubic_dataset(**setup), excluded_row_ids=np.array([3, 50]))
    holdout_setup = data.setup.with_holdout_fractions(uses_early_stopping=True)
    design = build_design(replace(data, setup=holdout_setup))
    x, y = data.table.get_column("x").values, data.table.get_column("y").values.copy()
    y[[3, 50, *design.row_indices[design.get_slice(Partition.TEST)]]] = 1e6
    corrupted_data = replace(data, table=make_numeric_table(x=x, y=y))
    expected = run_comparison(data, LINEAR, BOOSTING).to_table()
    assert run_comparison(corrupted_data, LINEAR, BOOSTING).to_table() == expected


def test_each_row_is_scored_once_and_never_used_for_early_stopping_in_that_fold():
    data = make_cubic_dataset(103, test=0.0)
    folds = build_cv_folds(data).folds
    assert sorted(np.concatenate([fold.validation_indices for fold in folds])) == list(range(103))
    for fold in folds:
        design = fold.prepare_design(data, uses_early_stopping=True)
        scored_indices = design.row_indices[design.get_slice(Partition.TEST)]
        assert set(scored_indices) == set(fold.validation_indices)
        assert design.row_counts[Partition.VALIDATION] == round(0.2 * len(fold.training_indices))


def test_ordered_folds_match_time_series_split():
    data = make_cubic_dataset(120, split="order", test=0.0)
    pairs = zip(build_cv_folds(data).folds, TimeSeriesSplit(5).split(range(120)), strict=True)
    for fold, (training_indices, validation_indices) in pairs:
        assert sorted(fold.training_indices) == list(training_indices)
        assert sorted(fold.validation_indices) == list(validation_indices)
        design = fold.prepare_design(data, uses_early_stopping=True)
        assert list(design.row_indices) == [*training_indices, *validation_indices]


def test_rows_with_unseen_levels_are_unscored_for_all_candidates(tmp_path):
    levels = ["ab"[i % 2] for i in range(56)] + ["c", "d", "e", "e"]
    lines = [f"{i % 7},{level},{i % 5 + 0.5}" for i, level in enumerate(levels)]
    (tmp_path / "rare.csv").write_text("\n".join(["x,kind,y", *lines]))
    data = open_file(tmp_path / "rare.csv", ReadOptions()).data
    data = replace(data, setup=Setup("y", ("x", "kind"), test=0.0))
    comparison = run_comparison(data, LINEAR, BOOSTING)
    assert len(comparison.ranked_entries) == 2
    assert "Not scored, for a category that training lacks" in comparison.description


def test_failed_or_unavailable_model_does_not_abort_the_ranking(monkeypatch):
    monkeypatch.setattr(
        NetworkEstimator, "get_unavailable_reason", classmethod(lambda cls: "No TensorFlow here.")
    )
    monkeypatch.setattr(ForestEstimator, "_grow_trees", lambda *arguments: 1 / 0)
    user_model = ("linear", LinearOptions(solver="descent", learning_rate=50, early_stopping=True))
    comparison = rank_models(make_cubic_dataset(), user_model, fold_count=3)
    notes = {row[0]: row[-1] for row in comparison.to_table().rows}
    assert notes["Neural network"] == "No TensorFlow here."
    assert notes["Random forest"] == (
        "Failed to grow tree 1: the worker thread raised ZeroDivisionError('division by zero')."
    )
    assert notes["Linear, your settings"].startswith("Diverged")
    assert comparison.display_entries[0].candidate.label == "Polynomial, degree 3"
    assert len(comparison.ranked_entries) == len(comparison.entries) - 3


def test_folds_require_six_rows_and_sample_above_max_row_count():
    with pytest.raises(InputError, match="at least 6 rows"):
        build_cv_folds(make_cubic_dataset(5))
    assert (
        "a sample of 50 rows" in build_cv_folds(make_cubic_dataset(), max_row_count=50).description
    )


@pytest.mark.parametrize(
    ("model", "options", "parameter_name"),
    [
        ("linear", LinearOptions(), "degree"),
        ("linear", LinearOptions(degree=3), "rows"),
        ("linear", LinearOptions(solver="descent", degree=3), "learning_rate"),
        ("lasso", MODELS["lasso"].options_type(degree=5), "penalty"),
        ("forest", ForestOptions(trees=5), "leaf_rows"),
        ("boosting", BoostingOptions(steps=10), "leaves"),
    ],
)
def test_holdout_sweep_scores_match_training_the_candidate(model, options, parameter_name):
    data = make_cubic_dataset(validation=0.3)
    comparison = run_sweep(data, model, options, parameter_name)
    assert len({entry.error for entry in comparison.ranked_entries}) >= 3
    for entry in comparison.ranked_entries[::3]:
        project = with_candidate(Project(data), entry.candidate)
        run = TrainingLoop(build_candidate_estimator(project, entry.candidate)).run_to_completion()
        scores = get_fit_result(run).scores
        assert scores[Partition.VALIDATION].mse == pytest.approx(entry.error)
        assert scores[Partition.TRAIN].mse == pytest.approx(entry.training_error)


def test_degree_sweep_selects_the_true_degree_and_training_error_is_monotonic():
    comparison = run_sweep(
        make_cubic_dataset(), "linear", LinearOptions(solver="descent"), "degree"
    )
    assert comparison.fold_count == 5
    assert comparison.ranked_entries[0].candidate.options.degree == 3
    assert (np.diff([entry.training_error for entry in comparison.entries]) <= 1e-12).all()


def test_layer_width_grid_preserves_the_layer_count():
    options = NetworkEstimator.options_type(layers=(7, 7, 7))
    widths = get_sweep_parameters(options)["layers"].build_grid(
        NetworkEstimator(build_design(make_cubic_dataset()), options), None
    )
    assert (widths[0], widths[-1]) == ((1, 1, 1), (128, 128, 128))
    with pytest.raises(InputError, match="no layers"):
        run_sweep(make_cubic_dataset(), "linear", LinearOptions(), "layers")


def test_both_panes_draw_results_and_failures():
    data = make_cubic_dataset()
    sweep = run_sweep(data, "linear", LinearOptions(solver="descent"), "learning_rate")
    scene = Scene(
        Project(data).build_estimator(),
        comparisons={SWEEP_KEY: sweep, RANKING_KEY: run_comparison(data, LINEAR)},
    )
    layers = {layer.label: layer for layer in PANES[SWEEP_KEY].build_figure(scene).plots[0].layers}
    failure_count = sum(bool(entry.error_message) for entry in sweep.entries)
    assert len(layers["no result"].x) == failure_count > 0
    assert layers["lowest"].y == pytest.approx([sweep.ranked_entries[0].error])
    assert PANES[RANKING_KEY].build_figure(scene).plots[0].y.ticks == ((0, "line"),)


def test_weighted_fits_are_ranked_by_weighted_error():
    generator = np.random.default_rng(0)
    x, is_precise = generator.uniform(0, 10, 100), np.arange(100) % 2 == 0
    w = np.where(is_precise, 1e3, 1)
    y = np.where(is_precise, 2 * x, 40 - 4 * x) + generator.normal(size=100) / w**0.5
    data = Dataset(make_numeric_table(x=x, w=w, y=y), Setup("y", ("x",), weights="w", test=0.0))
    comparison = run_comparison(
        data, Candidate("mean", "mean", MODELS["mean"].options_type()), LINEAR
    )
    expected = []
    for fold in build_cv_folds(data).folds:
        reference = LinearRegression().fit(
            x[fold.training_indices, None], y[fold.training_indices], w[fold.training_indices]
        )
        errors = reference.predict(x[fold.validation_indices, None]) - y[fold.validation_indices]
        expected.append(np.average(errors**2, weights=w[fold.validation_indices]))
    assert comparison.ranked_entries[0].candidate is LINEAR
    assert comparison.ranked_entries[0].error == pytest.approx(np.mean(expected))
    assert comparison.null_error == pytest.approx(np.cov(y, aweights=w, ddof=0))
    assert "weighted by “w”" in comparison.description


def test_ranking_warns_of_target_leakage():
    X, y = make_linear_data(0, 80, 1)
    table = make_numeric_table(x=X[:, 0], gross=1.2 * y, y=y)
    assert "“gross” alone explains" in run_comparison(Dataset(table), LINEAR).warning
    assert not run_comparison(Dataset(table, Setup("y", ("x",))), LINEAR).warning
