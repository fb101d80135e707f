import numpy as np
import pytest
import statsmodels.api as sm

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.role_editing import with_role
from regstudio.data.roles import assign_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from tests.export.runs import make_table
from tests.fitting import fit_model, get_final_coefficients

GENERATOR = np.random.default_rng(0)
X, Y, SIGMA = GENERATOR.normal(size=30), GENERATOR.uniform(5, 9, 30), GENERATOR.uniform(0.1, 1, 30)
COUNTER = np.arange(30)
COUNTER_WITH_GAPS = np.sort(GENERATOR.choice(200, 30, replace=False))


def infer_roles(**columns):
    roles = assign_roles(make_table(**columns), Setup())
    return roles.target, roles.features


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("voucher", COUNTER + 1001),
        ("Nummer", COUNTER + 70_215),
        ("room", COUNTER + 301),
        ("sample", COUNTER + 2001),
        ("Sl. No", COUNTER_WITH_GAPS),
        ("id_client", COUNTER_WITH_GAPS[::-1]),
        ("index", COUNTER_WITH_GAPS + 50),
        ("index", GENERATOR.permutation(30)),
        ("Participant", COUNTER // 3 + 300),
        ("zip", COUNTER % 4 + 90_210),
    ],
)
def test_an_identifier_is_not_a_feature(name, values):
    assert infer_roles(**{name: values}, x=X, y=Y) == ("y", ("x",))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Jahr", COUNTER + 1991),
        ("yr", COUNTER + 2001),
        ("height", COUNTER + 58),
        ("nm", COUNTER + 400),
    ],
)
def test_a_measurement_with_unit_increments_is_a_feature(name, values):
    assert infer_roles(**{name: values}, x=X, y=Y) == ("y", (name, "x"))


def test_a_price_index_is_a_target():
    assert infer_roles(x=X, index=COUNTER_WITH_GAPS + 100) == ("index", ("x",))


def test_the_target_of_repeated_measures_is_the_measurement():
    assert infer_roles(score=Y, visit=COUNTER % 5, Patient=COUNTER // 5 + 17) == (
        "score",
        ("visit",),
    )


@pytest.mark.parametrize(
    "name", ["y_err", "yerr", "dy", "y SD", "sd(y)", "sigma_y", "SEM", "error", "y_std (mm)", "±"]
)
def test_error_bars_are_neither_target_nor_feature(name):
    assert infer_roles(x=X, x_err=SIGMA / 2, y=Y, **{name: SIGMA}) == ("y", ("x",))


@pytest.mark.parametrize("name", ["error", "dose", "house", "tracking_error"])
def test_a_column_with_an_error_like_name_can_be_the_target(name):
    assert infer_roles(x=X, **{name: SIGMA}) == (name, ("x",))


@pytest.mark.parametrize(
    ("transform", "y", "sigma"),
    [(None, Y, SIGMA), ("log", np.log(Y), SIGMA / Y), ("sqrt", Y**0.5, SIGMA / (2 * Y**0.5))],
)
def test_errors_are_inverse_variance_weights_on_the_fitted_scale(transform, y, sigma):
    setup = {"errors": "y_err"} | ({transform: ("y",)} if transform else {})
    run = fit_model(make_table(x=X, y=Y, y_err=SIGMA), setup=setup)
    expected = sm.WLS(y, sm.add_constant(X), weights=sigma**-2).fit()
    assert list(get_final_coefficients(run).values()) == pytest.approx(expected.params)
    assert get_fit_result(run).inference.standard_errors == pytest.approx(expected.bse)


def test_error_column_used_as_weights_adds_a_note():
    table = make_table(x=X, y=Y, y_err=SIGMA)
    assert any("--errors" in note for note in fit_model(table, setup={"weights": "y_err"}).notes)
    setup = with_role(Dataset(table, Setup(weights="y_err")), "y_err", "errors")
    assert (setup.weights, setup.errors) == (None, "y_err")


def test_invalid_error_column_raises_input_error():
    table = make_table(x=X, w=SIGMA, y=Y, y_err=np.r_[0, SIGMA[1:]])
    with pytest.raises(InputError, match="above 0, but row 1"):
        fit_model(table, setup={"errors": "y_err"})
    with pytest.raises(InputError, match="not both"):
        fit_model(table, setup={"errors": "y_err", "weights": "w"})


def test_missing_features_error_includes_only_the_exclusion_notes():
    table = make_table(set=["train", "test"] * 15, y=Y)
    with pytest.raises(InputError) as raised:
        assign_roles(table, Setup())
    assert str(raised.value) == (
        "Choose at least one column to predict “y” from. "
        "Not used as a feature: “set” (labels a split)."
    )


def test_two_labels_after_the_only_number_are_the_target():
    passed = ["yes", "no"] * 15
    assert infer_roles(hours=Y, passed=passed) == ("passed", ("hours",))
    assert infer_roles(passed=passed, hours=Y) == ("hours", ("passed",))
    assert infer_roles(x=X, hours=Y, passed=passed)[0] == "hours"
    table = make_table(hours=Y, passed=passed)
    # Projects of format 1 are migrated to the gaussian family, and must keep their target.
    assert assign_roles(table, Setup(family="gaussian")).target == "hours"
    assert fit_model(table, "huber", {}).design.target.column == "passed"


def test_failures_and_proportions_are_not_default_features():
    n = COUNTER % 7 + 10
    y = np.random.default_rng(0).binomial(n, 0.4)
    table = make_table(x=X, alive=n - y, percent=(100 * y / n).round(1), n=n, y=y)
    edited_setup = with_role(Dataset(table, Setup()), "n", "trials")
    for setup in (Setup(trials="n"), edited_setup):
        roles = assign_roles(table, setup)
        assert roles.features == ("x",)
        assert "“alive” and “percent”" in roles.notes[-1]
