import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.impute import SimpleImputer
from sklearn.metrics import mean_squared_error
from sklearn.preprocessing import OneHotEncoder

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.roles import assign_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.project.edits import cast_column
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop
from tests.data.samples import FEATURES, frame_to_project, frame_to_table, make_housing_frame
from tests.factories import make_numeric_table
from tests.fitting import get_final_coefficients


def fit_project(project):
    run = TrainingLoop(project.build_estimator()).run_to_completion()
    return run, get_final_coefficients(run)


def convert_dates_to_days(frame):
    return frame.assign(day=(frame["day"] - pd.Timestamp(0)).dt.days)


def test_levels_dates_weights_and_dropped_rows_match_statsmodels():
    frame = make_housing_frame(0, missing_fraction=0.05)
    run, coefficients = fit_project(
        frame_to_project(frame, weights="weight", reference=("town=Ely",))
    )
    complete_rows = convert_dates_to_days(frame.dropna())
    formula = "price ~ size + age + C(town, Treatment('Ely')) + day"
    reference_fit = smf.wls(formula, complete_rows, weights=complete_rows["weight"]).fit().params
    names = ["intercept", "town=Bath", "town=York", "size", "age", "day"]
    assert [coefficients[name] for name in names] == pytest.approx(
        reference_fit.to_numpy(), rel=1e-7
    )
    assert run.design.dropped_count == len(frame) - len(complete_rows) > 0
    notes = " ".join(run.notes)
    assert f"Dropped {run.design.dropped_count} rows" in notes
    assert "Reference level: “Ely” for “town”." in notes


@pytest.mark.parametrize(("transform", "inverse"), [("log", np.exp), ("sqrt", np.square)])
def test_transforms_label_coefficients_and_are_inverted_for_metrics(transform, inverse):
    frame = make_housing_frame(1)
    run, coefficients = fit_project(
        frame_to_project(frame, features=("size",), **{transform: ("size", "price")})
    )
    reference_fit = smf.ols(f"np.{transform}(price) ~ np.{transform}(size)", frame).fit()
    assert list(coefficients) == ["intercept", f"{transform}(size)"]
    assert list(coefficients.values()) == pytest.approx(reference_fit.params.to_numpy())
    assert run.design.target.label == f"{transform}(price)"
    means = inverse(
        np.add.outer(reference_fit.fittedvalues.to_numpy(), reference_fit.resid.to_numpy())
    ).mean(axis=1)
    expected = mean_squared_error(frame["price"], means)
    assert get_fit_result(run).scores[Partition.TRAIN].mse == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_imputing_and_one_hot_match_scikit_learn(seed):
    frame = make_housing_frame(seed, missing_fraction=0.15)
    design = build_design(frame_to_project(frame, missing="impute", test=0.3).data)
    rows = convert_dates_to_days(frame).iloc[design.row_indices]
    training, numeric = rows.iloc[: design.row_counts[0]], ["size", "age", "day"]
    numbers = SimpleImputer().fit(training[numeric]).transform(rows[numeric])
    imputer = SimpleImputer(strategy="most_frequent").fit(training[["town"]].astype(object))
    towns = imputer.transform(rows[["town"]].astype(object))
    levels = OneHotEncoder(drop="first", sparse_output=False).fit_transform(towns)
    assert design.dropped_count == 0
    np.testing.assert_allclose(design.X, np.column_stack([numbers[:, :2], levels, numbers[:, 2]]))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("solver", ["exact", "descent"])
def test_held_out_rows_do_not_affect_fit(seed, solver):
    setup = {"missing": "impute", "validation": 0.2, "test": 0.2, "log": ("size",)}
    setup |= {"split": ("random", "order")[seed % 2], "split_seed": seed}
    # With repeated dates, the split does not depend on the held_out_rows-out rows' dates.
    frame = make_housing_frame(seed, missing_fraction=0.1)
    frame.loc[:19, "day"] = frame["day"].min()
    options = {"solver": solver, **({"steps": 20} if solver == "descent" else {})}
    run, before = fit_project(frame_to_project(frame, **setup).with_options(**options))

    held_out_rows = run.design.row_indices[run.design.row_counts[0] :]
    other_frame = make_housing_frame(seed + 100, missing_fraction=0.3).assign(
        size=lambda rows: 1000 * rows["size"]
    )
    other_frame["town"] = other_frame["town"].replace({"Bath": "Aberdeen", "Ely": "York"})
    frame.loc[held_out_rows, [*FEATURES, "price"]] = other_frame.loc[
        held_out_rows, [*FEATURES, "price"]
    ]
    second_run, after = fit_project(frame_to_project(frame, **setup).with_options(**options))
    assert after == before
    assert second_run.design.variables == run.design.variables


def test_unseen_level_is_not_encoded_as_reference():
    frame = make_housing_frame(2)
    frame.loc[59, "town"] = "Wells"
    design = build_design(frame_to_project(frame, features=("town",), split="order", test=0.2).data)
    assert (design.row_counts, design.dropped_count) == ((48, 0, 11), 1)
    assert np.isnan(design.encode_rows(design.source.table)[59]).all()


def test_numeric_levels_sort_numerically():
    project = Project(Dataset(make_numeric_table(gears=[10, 2, 3, 10, 2, 3], y=range(6))))
    design = build_design(cast_column(project, "gears", "category")[0].data)
    assert design.input_names == ("gears=3", "gears=10")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("solver", ["exact", "descent"])
@pytest.mark.parametrize("case", ["constant", "single row", "wide"])
def test_rank_deficient_design_matches_lstsq_and_notes_redundancy(case, solver, seed):
    generator = np.random.default_rng(seed)
    row_count, column_count = {
        "constant": (20, 3),
        "single row": (1, 2),
        "wide": (2 + seed % 3, 6),
    }[case]
    X, y = (
        generator.normal(size=(row_count, column_count)) * 10.0 ** (seed - 3),
        generator.normal(size=row_count),
    )
    if case == "constant":
        X[:, seed % 3] = 0.1 * seed
    table = make_numeric_table(**{f"x{index}": values for index, values in enumerate(X.T)}, y=y)
    run, _ = fit_project(Project(Dataset(table)).with_options(solver=solver))
    matrix = np.column_stack([np.ones(row_count), X])
    least_squares_fit = matrix @ np.linalg.lstsq(matrix, y)[0]
    assert run.predict(X, run.final_step) == pytest.approx(least_squares_fit, abs=1e-4)
    assert "redundant" in " ".join(run.notes)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ({"log": ("age",)}, "“age” must be above 0, but row 4 holds 0"),
        ({"weights": "age"}, "row 4 holds 0"),
        ({"log": ("town",)}, "“town” is a category"),
        ({"log": ("size",), "sqrt": ("size",)}, "one transform"),
        ({"reference": ("town=Rome",)}, "“Bath”, “Ely” and “York”"),
        ({"target": "town", "features": ("size",)}, "has 3 labels"),
        ({"features": ("prize",)}, "Did you mean “price”"),
        ({"features": ()}, "at least one column"),
        ({"validation": 0.5, "test": 0.5}, "no rows to train on"),
        ({"split_column": "town"}, "train, validation or test, but row 1"),
    ],
)
def test_invalid_setup_raises_with_cause(setup, message):
    frame = make_housing_frame(3).assign(age=lambda rows: rows["age"] + 1)
    frame.loc[3, "age"] = 0
    with pytest.raises(InputError, match=message):
        build_design(frame_to_project(frame, **setup).data)


def test_level_count_above_term_limit_raises():
    frame = make_housing_frame(0, row_count=9000).assign(
        town=[f"t{index % 3000}" for index in range(9000)]
    )
    with pytest.raises(InputError, match="3,002 terms"):
        build_design(frame_to_project(frame).data)


def test_default_features_exclude_counters_identifiers_and_splits():
    frame = make_housing_frame(0).assign(n=range(1, 61), house_id=range(500, 560))
    roles = assign_roles(frame_to_table(frame[["n", "size", "set", "price", "house_id"]]), Setup())
    assert (roles.target, roles.features) == ("price", ("size",))
