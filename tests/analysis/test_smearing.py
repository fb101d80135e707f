import numpy as np
import pytest
import statsmodels.api as sm

from regstudio.analysis.prediction import predict_rows
from regstudio.analysis.step_summary import summarize_step
from tests.factories import make_numeric_table
from tests.fitting import fit_model

INVERSES = {"log": np.exp, "sqrt": np.square}


def make_rows(transform, seed, row_count=200):
    generator = np.random.default_rng(seed)
    x = generator.uniform(0, 2, row_count)
    return x, INVERSES[transform](4 + x + generator.normal(0, 0.8, row_count))


@pytest.mark.parametrize("transform", INVERSES)
def test_smeared_mean_and_median_match_statsmodels(transform):
    (x, y), inverse, new_x = make_rows(transform, 0), INVERSES[transform], np.array([0.2, 1.0, 1.9])
    run = fit_model(make_numeric_table(x=x, y=y), setup={transform: ("y",)})
    columns = predict_rows(run, make_numeric_table(x=new_x)).columns
    ols = sm.OLS(getattr(np, transform)(y), sm.add_constant(x)).fit()
    frame = ols.get_prediction(sm.add_constant(new_x)).summary_frame()
    means = inverse(np.add.outer(frame["mean"].to_numpy(), ols.resid)).mean(axis=1)
    assert columns["prediction"] == pytest.approx(means)
    expected = {"prediction_median": "mean", "median_lower": "mean_ci_lower"}
    expected |= {"median_upper": "mean_ci_upper", "prediction_upper": "obs_ci_upper"}
    for name, frame_column in expected.items():
        assert columns[name] == pytest.approx(inverse(frame[frame_column].to_numpy()))


@pytest.mark.parametrize(("transform", "mean"), [("log", np.exp(5.32)), ("sqrt", 25.64)])
def test_confidence_interval_has_nominal_coverage(transform, mean):
    covered = []
    for seed in range(300):
        x, y = make_rows(transform, seed)
        run = fit_model(make_numeric_table(x=x, y=y), setup={transform: ("y",)})
        lower, upper = predict_rows(run, make_numeric_table(x=[1.0])).intervals["confidence"]
        covered.append(lower[0] < mean < upper[0])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_untransformed_target_has_no_median_columns():
    x, y = make_rows("sqrt", 0)
    columns = predict_rows(
        fit_model(make_numeric_table(x=x, y=y)), make_numeric_table(x=[1.0])
    ).columns
    assert not any("median" in name for name in columns)


def test_step_summary_names_transformed_target():
    x, y = make_rows("log", 0)
    run = fit_model(make_numeric_table(x=x, y=y), setup={"log": ("y",), "test": 0.2})
    assert summarize_step(run, 0).loss.startswith("training MSE of log(y) 0.")


@pytest.mark.parametrize("transform", INVERSES)
def test_forest_mean_is_calibrated_on_new_rows(transform):
    x, y = make_rows(transform, 0, 2_000)
    run = fit_model(make_numeric_table(x=x, y=y), "forest", {transform: ("y",)}, trees=60)
    new_x, new_y = make_rows(transform, 1, 20_000)
    predictions = predict_rows(run, make_numeric_table(x=new_x)).values
    assert predictions.mean() / new_y.mean() == pytest.approx(
        1, abs=0.06 if transform == "log" else 0.012
    )
