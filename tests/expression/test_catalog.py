"""The contract of every catalog entry, and the effect of adding one."""

from dataclasses import dataclass

import numpy as np
import pytest

from regstudio.data.design import build_design
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.export.catalog import format_scene_equation
from regstudio.export.keras_file import build_model, create_model_spec
from regstudio.expression.catalog import FUNCTIONS, OPERATIONS, get_transforms
from regstudio.expression.evaluation import build_keras_tensor, evaluate_expression
from regstudio.expression.operation import Operation, Transform
from regstudio.expression.printer import format_expression
from regstudio.expression.tree import ColumnReference, create_call
from regstudio.figures.scene import Scene
from regstudio.models.formula.parser import SymbolTable, parse_formula
from regstudio.models.linear import LinearEstimator
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.network.options import NetworkOptions
from regstudio.models.unpenalized import LinearOptions
from regstudio.options import declare_option
from regstudio.training.loop import TrainingLoop
from tests.export.test_equation import assert_equations_match_run
from tests.export.test_script import assert_script_matches_run
from tests.factories import make_numeric_table

pytestmark = pytest.mark.filterwarnings("ignore:::keras", "ignore:::tensorflow")

OPERAND_VALUES = {"a": np.array([0.3, 0.8]), "b": np.array([0.6, 0.4]), "c": np.array([0.2, 0.9])}
NUMERIC_OPERATIONS = [name for name, operation in OPERATIONS.items() if operation.keras]
X = np.array([[0.0], [1], [3], [7], [9]])


def create_sample_call(name):
    """Return a call of the operation `name`, and its operands' values by name."""
    operation = OPERATIONS[name]
    values = {
        symbol: value > 0.5 if index < operation.condition_operand_count else value
        for index, (symbol, value) in enumerate(list(OPERAND_VALUES.items())[: operation.arity])
    }
    return create_call(name, *map(ColumnReference, values)), values


@pytest.mark.parametrize("name", NUMERIC_OPERATIONS)
def test_derivatives_match_central_differences(name):
    operation, operands = OPERATIONS[name], list(create_sample_call(name)[1].values())
    for index in range(operation.condition_operand_count, operation.arity):
        above, below = (
            1.0 * operation.compute_value(*operands[:index], value, *operands[index + 1 :])
            for value in (operands[index] + 1e-6, operands[index] - 1e-6)
        )
        actual = operation.derivatives[index](operation.compute_value(*operands), *operands)
        assert (above - below) / 2e-6 == pytest.approx(actual, rel=1e-6, abs=1e-12)


# Each notation represents a date differently; the export tests cover `days_since_1970`.
@pytest.mark.parametrize("name", sorted(set(NUMERIC_OPERATIONS) - {"days_since_1970"}))
def test_python_and_keras_forms_match_value(name, keras):
    call, values = create_sample_call(name)
    expected = evaluate_expression(call, lambda symbol: values[symbol.name])
    assert np.array_equal(
        eval(format_expression(call, "python").text, {"np": np}, values), expected
    )
    tensor = build_keras_tensor(call, lambda symbol: values[symbol.name])
    assert 1.0 * np.asarray(tensor) == pytest.approx(1.0 * expected, rel=1e-6)


@pytest.mark.parametrize("notation", ["plain", "latex", "spreadsheet", "python"])
def test_templates_use_every_operand_with_balanced_brackets(notation):
    for name, operation in OPERATIONS.items():
        operands = [f"<{index}>" for index in range(operation.arity)]
        text = operation.get_spelling(notation).template.format(*operands)
        assert all(operand in text for operand in operands), name
        for opening, closing in ("()", "{}", (r"\left", r"\right")):
            assert text.count(opening) == text.count(closing), name


def test_transform_inverse_restores_values():
    for name, transform in get_transforms().items():
        values = OPERAND_VALUES["a"]
        assert transform.compute_inverse(FUNCTIONS[name].compute_value(values)) == pytest.approx(
            values
        )


@pytest.fixture
def log1p_entry(monkeypatch):
    entry = Operation(
        np.log1p,
        (lambda f, a: 1 / (1 + a),),
        plain="log1p({})",
        latex=r"\ln\left(1 + {}\right)",
        spreadsheet="LN(1+{})",
        python="np.log1p({})",
        keras=lambda ops, a: ops.log1p(a),
        transform=Transform(np.expm1, minimum=-1, includes_minimum=False),
    )
    monkeypatch.setitem(FUNCTIONS, "log1p", entry)


@dataclass(frozen=True)
class Log1pSetup(Setup):
    log1p: tuple[str, ...] = declare_option(("x",), "log1p", "Columns to transform.")


def build_log1p_design(x):
    table = make_numeric_table(x=x, y=2 * np.log1p(X[:, 0]) + 1)
    return build_design(Dataset(table, Log1pSetup(target="y", features=("x",))))


def test_new_entry_parses_differentiates_and_prints(log1p_entry):
    formula = parse_formula("log1p(a*x)", SymbolTable(["x"], ["x"]))
    values, jacobian = formula.compute_derivatives(np.array([2.0]), X)
    assert values == pytest.approx(np.log(1 + 2 * X[:, 0]))
    assert jacobian == pytest.approx((X / (1 + 2 * X)).T)
    expected = {
        "plain": "log1p(a·x)",
        "latex": r"\ln\left(1 + a \cdot x\right)",
        "spreadsheet": "LN(1+a*x)",
        "python": "np.log1p(a * x)",
    }
    assert {key: format_expression(formula.tree, key).text for key in expected} == expected


def test_new_transform_encodes_and_exports(log1p_entry, tmp_path):
    design = build_log1p_design(X[:, 0])
    run = TrainingLoop(LinearEstimator(design, LinearOptions(solver="exact"))).run_to_completion()
    assert run.estimator.coefficient_names == ("intercept", "log1p(x)")
    assert run.compute_coefficients(0) == pytest.approx([1, 2])
    assert design.variables[0].inverse_transform(design.X) == pytest.approx(X)
    scene = Scene.from_final_step(run)
    assert "*log1p(x)" in format_scene_equation(scene, "plain")
    assert r"\ln\left(1 + x\right)" in format_scene_equation(scene, "latex")
    assert_equations_match_run(scene)
    assert_script_matches_run(run, tmp_path)


def test_new_transform_checks_domain(log1p_entry):
    with pytest.raises(InputError, match="For log1p, “x” must be above -1, but row 1 holds -1"):
        build_log1p_design(X[:, 0] - 1)


def test_new_transform_exports_to_keras(log1p_entry, keras, request):
    policy = keras.config.dtype_policy()
    request.addfinalizer(lambda: keras.config.set_dtype_policy(policy))
    design = build_log1p_design(X[:, 0])
    estimator = NetworkEstimator(design, NetworkOptions(layers=(3,), steps=2, early_stopping=False))
    run = TrainingLoop(estimator).run_to_completion()
    predictions = build_model(create_model_spec(run, run.final_step))(X)
    expected = run.predict(design.X, run.final_step)
    assert np.asarray(predictions)[:, 0] == pytest.approx(expected, rel=1e-6)
