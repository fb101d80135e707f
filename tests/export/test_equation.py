import inspect
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import ndtr

from regstudio.analysis.fit_result import get_fit_result
from regstudio.errors import InputError
from regstudio.export.catalog import DOCUMENTS, format_scene_equation
from regstudio.export.equation import NOTATIONS, to_identifiers
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from tests.data.samples import FEATURES, frame_to_table, make_housing_frame
from tests.export import runs

MODELS_WITH_EQUATIONS = [model for model in MODELS if DOCUMENTS["equation"].is_applicable(model)]
SHEET_FUNCTIONS = {
    "EXACT": lambda a, b: int(a == b),
    "ISNUMBER": lambda cell: not np.isnan(cell),
    "IF": lambda condition, if_true, if_false: if_true if condition else if_false,
    "OR": lambda *tests: any(tests),
    "NA": lambda: np.nan,
    "LN": np.log,
    "EXP": np.exp,
    "SQRT": np.sqrt,
    "MAX": max,
    "MIN": min,
    "N": lambda text: 0,
    "NORMSDIST": ndtr,
}


def to_raw_values(column):
    if column.labels is not None:
        return np.array([column.format_cell(row) for row in range(len(column.values))])
    return column.values.astype("datetime64[s]") if column.kind == "date" else column.values


def evaluate_python_equation(scene):
    namespace, table = {}, scene.design.source.table
    exec(format_scene_equation(scene, "python"), namespace)
    columns = dict(zip(to_identifiers(table.column_names), table.columns, strict=True))
    names = inspect.signature(namespace["predict"]).parameters
    return namespace["predict"](*(to_raw_values(columns[name]) for name in names))


def evaluate_spreadsheet_formula(scene):
    """Evaluate the formula with its literals rounded to a spreadsheet's 15 digits."""
    text, table = format_scene_equation(scene, "spreadsheet"), scene.design.source.table
    text = re.sub(r"\d+\.\d+(e[-+]\d+)?", lambda match: f"{float(match[0]):.15g}", text)
    code = compile(text[1:].replace("^", "**"), "", "eval")
    cells = [
        column.values / 86400 + 25569 if column.kind == "date" else to_raw_values(column)
        for column in table.columns
    ]
    names = [f"{letter}2" for letter in "ABCDEFGHIJKL"]
    rows = (dict(zip(names, row, strict=False)) for row in zip(*cells, strict=True))
    return np.array([eval(code, dict(SHEET_FUNCTIONS), row) for row in rows])


def assert_equations_match_run(scene):
    design = scene.design
    expected = get_fit_result(scene.run, scene.step).predict_mean(design.X)
    if design.source.setup.exposure:
        expected = expected * design.sizes
    for actual in evaluate_python_equation(scene), evaluate_spreadsheet_formula(scene):
        actual = np.broadcast_to(actual, design.source.table.row_count)[design.row_indices]
        assert actual == pytest.approx(expected, abs=1e-9 * np.ptp(design.untransformed_y))


@pytest.mark.parametrize("model", MODELS_WITH_EQUATIONS)
def test_equations_reproduce_predictions(model):
    assert_equations_match_run(runs.get_default_scene(model))
    for notation in NOTATIONS:
        assert notation == "python" or "\n" not in format_scene_equation(
            runs.get_default_scene(model), notation
        )


def test_equations_apply_transforms_imputation_and_interactions():
    settings = {"degree": 2, "interactions": True, "missing": "impute"}
    log_columns = (runs.PRICE_COLUMN, runs.TARGET_COLUMN)
    log_run = runs.train_model(runs.make_adversarial_table(), log=log_columns, **settings)
    assert_equations_match_run(Scene.from_final_step(log_run))
    sqrt_run = runs.train_model(runs.make_simple_table(), sqrt=("x", "y"), intercept=False)
    assert_equations_match_run(Scene.from_final_step(sqrt_run))


@pytest.mark.parametrize("reference", ["Bath", "York"])
def test_equations_impute_missing_numbers_levels_and_dates(reference):
    frame = make_housing_frame(0, missing_fraction=0.2)
    table = frame_to_table(frame[[*FEATURES, "price"]])
    run = runs.train_model(table, missing="impute", log=("size",), reference=(f"town={reference}",))
    assert_equations_match_run(Scene.from_final_step(run))


def test_unseen_level_evaluates_to_nan():
    table = runs.make_table(kind=["a", "b", "a", "b", "c"], y=[1, 2, 1, 2, 9])
    scene = Scene.from_final_step(runs.train_model(table, excluded=[4]))
    for actual in evaluate_python_equation(scene), evaluate_spreadsheet_formula(scene):
        assert actual == pytest.approx([1, 2, 1, 2, np.nan], nan_ok=True)


def test_cancelling_powers_are_centered():
    years = np.arange(1990.0, 2021)
    scene = Scene.from_final_step(
        runs.train_model(runs.make_table(year=years, y=np.sin(years / 4)), degree=7)
    )
    assert_equations_match_run(scene)
    assert "(year - 2005)^7" in format_scene_equation(scene, "plain")


def test_plain_text_has_full_precision_at_selected_step():
    run = runs.train_model(runs.make_simple_table(), features=("x",), steps=9, start="w=-3")
    text = format_scene_equation(Scene(run.estimator, run, 1), "plain")
    slope, intercept = re.fullmatch(r"y = (\S+)\*x \+ (\S+)", text).groups()
    assert [float(Fraction(intercept)), float(slope)] == run.compute_coefficients(1).tolist()


def test_latex_escapes_names_and_writes_powers_of_ten():
    table = runs.make_table(**{"a_b $%\\": [0, 1e9, 2e9], "y": [0.0, 1, 2]})
    text = format_scene_equation(
        Scene.from_final_step(runs.train_model(table, intercept=False)), "latex"
    )
    assert re.fullmatch(r"y = [\d.]+ \\times 10\^\{-(9|10)\}(.*)", text)[2] == (
        r"\,\text{a\_b \$\%\textbackslash{}}"
    )


def test_to_identifiers_returns_distinct_valid_names():
    names = to_identifiers(["a b", "a-b", "class", "1st", "np", "", "ﬁt", "fit", "고령 %"], ["np"])
    assert names == ["a_b", "a_b_2", "class_", "x_1st", "np_2", "x_", "fit", "fit_2", "고령"]


def test_formula_above_cell_limit_raises():
    columns = np.random.default_rng(0).normal(size=(401, 420))
    table = runs.make_table(**{f"x{index}": column for index, column in enumerate(columns)})
    with pytest.raises(InputError, match="8,192"):
        format_scene_equation(Scene.from_final_step(runs.train_model(table)), "spreadsheet")


def test_spreadsheet_function_has_at_most_255_arguments():
    levels = [f"{first}{second}" for first in "abcdefghijklm" for second in "abcdefghijklmnopqrst"]
    table = runs.make_table(g=levels * 2, y=np.tile(np.arange(260) == 7, 2) * 1.0)
    scene = Scene.from_final_step(runs.train_model(table, "lasso", penalty=0.1, family="gaussian"))
    formula = format_scene_equation(scene, "spreadsheet")
    assert re.sub(r"EXACT\([^)]*\)", "", formula).count(",") == 2
    assert_equations_match_run(scene)
