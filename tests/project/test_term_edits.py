from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest

from regstudio.data import term_editing
from regstudio.data.effects import Component
from regstudio.data.reading import ReadOptions
from regstudio.data.role_editing import with_role
from regstudio.errors import InputError
from regstudio.expression.tree import ColumnReference, create_call
from regstudio.project import edits
from regstudio.project.file import load_project, save_project
from regstudio.project.opening import open_file
from regstudio.project.project import with_descent_default
from regstudio.project.reloading import reload_project
from regstudio.project.restoring import with_run_settings
from regstudio.project.term_edits import edit_effects, set_terms
from regstudio.training.loop import TrainingLoop
from tests.data.samples import frame_to_project, frame_to_table, make_housing_frame

TERMS = "log(size)*town + age + age^2"
SIZE, AGE = ColumnReference("size"), ColumnReference("age")


@pytest.fixture(scope="module")
def plain_project():
    frame = make_housing_frame(0).assign(constant=1.0, is_new=lambda rows: 1 * (rows["age"] < 30))
    return frame_to_project(frame)


@pytest.fixture(scope="module")
def project(plain_project):
    return set_terms(plain_project, TERMS)


def train_project(project):
    return TrainingLoop(project.build_estimator()).run_to_completion()


def set_role(project, name, role):
    return project.with_setup(with_role(project.data, name, role))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("degree", "interactions"), [(1, False), (3, False), (2, True)])
def test_written_out_terms_give_the_same_fit(plain_project, degree, interactions, intercept):
    features = ("size", "town", "is_new", "constant", "weight")
    before = plain_project.with_setup(
        plain_project.data.setup.with_values(features=features, log=("size",))
    ).with_options(degree=degree, interactions=interactions, intercept=intercept)
    after = edit_effects(before, tuple)
    assert after.terms
    expected, actual = (
        run.predict(run.design.X, run.final_step) for run in map(train_project, (before, after))
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (
            partial(term_editing.with_interaction, names=("size", "weight")),
            "log(size) + town + age + age^2 + weight + log(size):town + log(size):weight",
        ),
        (
            partial(term_editing.with_square, name="size"),
            "log(size) + log(size)^2 + town + age + age^2 + log(size):town",
        ),
        (
            partial(term_editing.with_main_component, component=Component(AGE, 4)),
            "log(size) + town + spline(age, 4) + log(size):town",
        ),
        (
            partial(term_editing.with_main_component, component=Component(SIZE)),
            "size + town + age + age^2 + size:town",
        ),
        (partial(term_editing.with_square, name="age"), TERMS),
    ],
)
def test_effect_edits(project, edit, expected):
    assert edit_effects(project, edit).terms == expected


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (partial(set_role, name="town", role="unused"), "log(size) + age + age^2"),
        (partial(set_role, name="size", role="weights"), "town + age + age^2"),
        (partial(set_role, name="age", role="target"), "log(size) + town + log(size):town"),
        (
            partial(set_role, name="day", role="feature"),
            "log(size) + town + age + age^2 + day + log(size):town",
        ),
        (partial(edits.delete_column, name="size"), "town + age + age^2"),
        (partial(edits.delete_column, name="day"), TERMS),
        (partial(edits.add_rows, row_count=1), TERMS),
        (
            partial(edits.rename_column, old_name="age", new_name="age + 1"),
            'log(size)*town + "age + 1" + "age + 1"^2',
        ),
        (
            lambda project: edits.cast_column(project, "age", "category")[0],
            "log(size) + town + age + log(size):town",
        ),
        (
            lambda project: edits.cast_column(project, "town", "text")[0],
            "log(size) + age + age^2",
        ),
    ],
)
@pytest.mark.parametrize("model", ["linear", "forest"])
def test_terms_follow_column_edits_under_any_model(project, edit, expected, model):
    edited = edit(project.with_model(model)).with_model("ridge")
    assert edited.terms == expected
    assert set(edited.data.setup.features) == set(edited.training_data.setup.features)


def test_models_share_terms_and_their_columns(plain_project, project):
    assert project.with_model("forest").training_data.setup.features == ("size", "town", "age")
    lasso_project = set_terms(project.with_model("lasso"), "age")
    assert lasso_project.with_model("linear").terms == "age"
    assert set_terms(lasso_project, "").with_model("linear").terms == ""
    ridge_project = set_terms(plain_project.with_model("ridge"), "age")
    assert with_descent_default(ridge_project).with_model("linear").terms == "age"


def test_removing_the_only_column_leaves_a_valid_model(project):
    project = set_terms(project, "age + age^2")
    constant_project = set_role(project, "age", "unused")
    assert constant_project.terms == "1"
    assert set_terms(constant_project, "").data.setup.features is None
    assert set_role(project, "age", "target").terms == ""
    with pytest.raises(InputError, match="never penalised"):
        constant_project.with_model("ridge").build_estimator()


def test_restoring_and_reopening_keep_terms(plain_project, project, tmp_path):
    run, plain_run = train_project(project), train_project(plain_project)
    assert with_run_settings(set_role(project, "age", "target"), run).terms == TERMS
    restored = with_run_settings(project, plain_run)
    assert (restored.terms, restored.data.setup) == ("", plain_project.data.setup)
    save_project(project.with_model("forest"), tmp_path / "a.regstudio")
    assert load_project(tmp_path / "a.regstudio").with_model("huber").terms == TERMS


def test_reloading_drops_the_terms_of_a_missing_column(tmp_path):
    frame = make_housing_frame(0)
    frame.to_csv(tmp_path / "a.csv", index=False)
    project = set_terms(open_file(tmp_path / "a.csv", ReadOptions()), TERMS)
    result = reload_project(project, frame_to_table(frame.drop(columns="town")), ReadOptions())
    assert result.project.terms == "log(size) + age + age^2"


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_keep_terms_valid_and_equal_to_features(project, seed):
    random = Random(seed)
    new_names = ["log", "I", "spline", "a b", "2", "x^2", "e", 'say "a"', "a:b", "키", "(m)"]
    random.shuffle(new_names)
    for new_name in new_names:
        names = [project.table.column_names[index] for index in (0, 1, 5)]
        name, other_name = random.sample(names, 2)
        column = ColumnReference(name)
        component = random.choice([Component(column, 3), Component(create_call("sqrt", column))])
        edit = random.choice(
            [
                partial(term_editing.with_interaction, names=(name, other_name)),
                partial(term_editing.with_main_component, component=component),
            ]
        )
        project = set_role(edit_effects(project, edit), other_name, "unused")
        expected_shape = project.build_estimator().basis.factor_indices
        project = edits.rename_column(project, name, new_name)
        estimator = project.build_estimator()
        assert estimator.basis.factor_indices == expected_shape
        assert set(project.data.setup.features) == {v.column for v in estimator.design.variables}


def test_an_interaction_can_be_added_to_hundreds_of_features():
    names = [f"measurement_{index}" for index in range(300)]
    values = np.random.default_rng(0).normal(size=(5, 301))
    project = frame_to_project(pd.DataFrame(values, columns=[*names, "price"]))
    project = set_terms(project, " + ".join([*names, "measurement_0:measurement_1"]))
    renamed = edits.rename_column(project, "measurement_1", "depth")
    assert renamed.terms.endswith("measurement_299 + measurement_0:depth")


def test_renaming_a_category_keeps_its_adjusted_means(project):
    project = project.with_model("linear", project.options.with_implied_values(means="town"))
    options = edits.rename_column(project, "town", "city").options
    assert (options.means, options.terms) == ("city", TERMS.replace("town", "city"))
