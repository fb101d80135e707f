"""Check that formatting and export use the untranslated keys of a `ResultTable`."""

from dataclasses import replace
from gettext import NullTranslations

import numpy as np
import pytest

from regstudio import i18n
from regstudio.analysis.compare.results import SWEEP_KEY
from regstudio.analysis.compare.sweeps import SWEEP_PARAMETERS, run_sweep
from regstudio.analysis.covariance import ClassicalCovariance
from regstudio.analysis.results import ResultTable, build_coefficient_table, build_result_summary
from regstudio.export.tables import build_coefficient_columns, build_sweep_columns
from regstudio.families.gaussian import GaussianScores
from regstudio.figures.scene import Scene
from tests.factories import make_numeric_table
from tests.fitting import fit_model

X, NOISE = np.random.default_rng(0).normal(size=(2, 40))
TABLE = make_numeric_table(x=X, y=2 * X + NOISE)


class BracketTranslations(NullTranslations):
    def gettext(self, message):
        return f"[{message}]"


@pytest.fixture(autouse=True)
def translations(monkeypatch):
    monkeypatch.setattr(i18n, "_translations", BracketTranslations())
    # These constants were translated on import.
    monkeypatch.setattr(GaussianScores, "labels", ("[MSE]", "[RMSE]", "[MAE]", "[R²]"))
    monkeypatch.setattr(ClassicalCovariance, "error_heading", "[standard error]")


def test_table_keys_are_untranslated():
    tables = build_result_summary(fit_model(TABLE)).tables
    assert [table.key for table in tables] == ["coefficients", "fit", "scores", "rows"]
    assert tables[0].title == "[Coefficients]"


def test_digits_and_bounds_depend_on_column_keys_not_on_header():
    rows = [(0.123456, 0.0, 1e7), (0.123456, 0.123456, 1.23456)]
    table = ResultTable.from_rows("", "pab", rows, key="", column_keys=("value", "p", "VIF"))
    assert table.format_rows() == [
        ["0.123456", "<1e−300", ">1,000,000"],
        ["0.123456", "0.123", "1.23"],
    ]


def test_exported_coefficient_headers_are_untranslated():
    run = fit_model(TABLE)
    assert build_coefficient_table(run).header[:3] == (
        "[term]",
        "[coefficient]",
        "[standard error]",
    )
    columns = build_coefficient_columns(Scene.from_final_step(run))
    expected = "term,coefficient,standard error,t,p,lower 95%,upper 95%,standardized,VIF"
    assert [column.name for column in columns] == expected.split(",")


@pytest.mark.parametrize(
    ("model", "options", "parameter_name"),
    [
        ("linear", {}, "degree"),
        ("linear", {}, "rows"),
        ("linear", {"solver": "descent"}, "learning_rate"),
        ("ridge", {}, "penalty"),
        ("forest", {"trees": 2}, "leaf_rows"),
    ],
)
def test_exported_sweep_headers_are_untranslated(model, options, parameter_name):
    run = fit_model(TABLE, model, **options)
    sweep = run_sweep(run.design.source, model, run.estimator.options, parameter_name)
    sweep = replace(sweep, sweep_axis=replace(sweep.sweep_axis, label="[parameter]"))
    assert sweep.to_table().header[:2] == ("[parameter]", "[validation [MSE]]")
    columns = build_sweep_columns(Scene(run.estimator, comparisons={SWEEP_KEY: sweep}))
    expected = ["validation MSE", "spread", "R²", "MAE", "training MSE", "note"]
    assert [column.name for column in columns] == [
        SWEEP_PARAMETERS[parameter_name].label,
        *expected,
    ]
