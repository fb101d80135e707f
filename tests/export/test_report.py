import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics

from regstudio.analysis.advice import compute_advice
from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.partitions import Partition
from regstudio.export import report
from regstudio.export.catalog import DOCUMENTS
from regstudio.export.destination import Destination
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.formatting import format_number
from regstudio.models.catalog import MODELS
from tests.export import runs
from tests.figures.cases import PARTITIONS, SETTINGS, make_case
from tests.figures.coordinates import assert_coordinates
from tests.figures.test_selection_coordinates import compare_degrees


class ReportParser(HTMLParser):
    def __init__(self, scene, output_directory):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        DOCUMENTS["report"].write(scene, Destination(output_directory / "r.html"))
        self.html = (output_directory / "r.html").read_text("utf-8")
        self.feed(self.html)

    def read_table(self, title):
        """Return the cell texts of the table captioned `title`, by column header and row name."""
        tables = map(ElementTree.fromstring, re.findall("<table>.*?</table>", self.html, re.DOTALL))
        (table,) = (table for table in tables if table.findtext("caption") == title)
        header, *rows = ([cell.text for cell in row] for row in table.iter("tr"))
        return {name: {row[0]: row[index] for row in rows} for index, name in enumerate(header)}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("model", MODELS)
def test_report_includes_message_scores_and_model_label(model, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PANES", {"fit": PANES["fit"]})
    scene = runs.get_default_scene(model)
    text = ReportParser(scene, tmp_path).text
    assert scene.run.message in text
    assert (
        format_number(get_fit_result(scene.run, scene.step).scores[Partition.TEST].rmse, 6) in text
    )
    assert f"Model\n{MODELS[model].label}" in text


def test_report_is_self_contained_and_escapes_user_text(tmp_path):
    settings = {"steps": 20, "learning_rate": 1e-4, "test": 0.2, "split": "random", "seed": 7}
    run = runs.train_model(runs.make_adversarial_table(), excluded=[5, 8, 9, 10], **settings)
    page = ReportParser(Scene.from_final_step(replace(run, name="<i>mine")), tmp_path)
    assert not page.tags & {"script", "link", "i", "iframe"}
    for text in (
        runs.SIZE_COLUMN,
        runs.KIND_COLUMN,
        runs.TARGET_COLUMN,
        "made <b>up</b>.csv",
        "<i>mine",
    ):
        assert text in page.text
    for expected_text in (
        "4 rows: 6, 9–11",
        "Dropped rows\n1 row: 4",
        "Seed\n7",
        "Split seed\n0",
        "numpy",
    ):
        assert expected_text in page.text
    assert compute_advice(run).text in page.text
    assert "intercept: The predicted" in page.text
    assert len(page.links) >= 6
    for link in page.links:
        prefix, _, payload = link.partition(",")
        assert prefix == "data:image/svg+xml;base64"
        assert ElementTree.fromstring(base64.b64decode(payload)).tag.endswith("svg")


def assert_column(column, names, values, digit_count=6):
    """Assert that `column` maps `names` to `values`, in order, to `digit_count` digits."""
    assert list(column) == list(names)
    texts = (text.replace("−", "-").replace(",", "") for text in column.values())
    actual = [np.nan if text == "–" else float(text) for text in texts]
    assert actual == pytest.approx(list(values), rel=5.1 * 10**-digit_count, abs=0, nan_ok=True)


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setattr(report, "PANES", {})


@pytest.mark.usefixtures("without_plots")
@pytest.mark.parametrize("name", ["mixed", "weighted", "log"])
@pytest.mark.parametrize("robust", [False, True])
def test_coefficients_and_fit_statistics_match_statsmodels(name, robust, tmp_path):
    case = make_case(name, robust=robust)
    expected = case.fit_reference(cov_type="HC3" if robust else "nonrobust", use_t=True)
    page, model = ReportParser(case.scene, tmp_path), expected.model
    covariance = np.cov(np.c_[model.exog[:, 1:], model.endog].T, aweights=model.weights)
    variances = np.diag(covariance)
    standardized = expected.params[1:] * np.sqrt(variances[:-1] / variances[-1])
    inflation = np.diag(np.linalg.inv(covariance[:-1, :-1])) * variances[:-1]
    columns = {
        "coefficient": (expected.params, 6),
        "robust error" if robust else "standard error": (expected.bse, 6),
        "t": (expected.tvalues, 4),
        "p": (expected.pvalues, 3),
        "lower 95%": (expected.conf_int()[:, 0], 6),
        "upper 95%": (expected.conf_int()[:, 1], 6),
        "standardized": ([np.nan, *standardized], 4),
        "VIF": ([np.nan, *inflation], 3),
    }
    table = page.read_table("Coefficients")
    terms = ["intercept", "size", "kind=b", "kind=c", "day"]
    assert list(table) == ["term", *columns]
    for header, (values, digit_count) in columns.items():
        assert_column(table[header], terms, values, digit_count)
    statistics = {
        "R²": expected.rsquared,
        "adjusted R²": expected.rsquared_adj,
        "residual standard error": np.sqrt(expected.scale),
        "residual degrees of freedom": 41,
        "F(4, 41)": expected.fvalue,
        "p of F": expected.f_pvalue,
        "log-likelihood": expected.llf,
        "AIC": expected.aic,
        "BIC": expected.bic,
    }
    assert_column(page.read_table("Fit")["value"], statistics, statistics.values())


@pytest.mark.usefixtures("without_plots")
@pytest.mark.parametrize("name", SETTINGS)
def test_scores_and_row_counts_match_scikit_learn(name, tmp_path):
    case = make_case(name)
    page, partitions = ReportParser(case.scene, tmp_path), list(map(case.get_rows, PARTITIONS))
    table = page.read_table("Scores")
    for header, compute_score in {
        "MSE": metrics.mean_squared_error,
        "RMSE": metrics.root_mean_squared_error,
        "MAE": metrics.mean_absolute_error,
        "R²": metrics.r2_score,
    }.items():
        expected = [compute_score(rows.y, case.predict_mean(rows)) for rows in partitions]
        assert_column(table[header], PARTITIONS, expected)
    assert_column(table["rows"], PARTITIONS, [46, 16, 16])
    assert page.read_table("Rows")["count"] == {"used": "78", "dropped": "1", "excluded": "1"}
    for expected_text in (
        "Training rows\n46",
        "Test rows\n16",
        "Excluded rows\n1 row: 6",
        "1 row: 3",
    ):
        assert expected_text in page.text


@pytest.mark.usefixtures("without_plots")
def test_the_equation_has_the_least_squares_coefficients(tmp_path):
    case = make_case("simple")
    equation = re.search(r"y = (\S+)·size \+ (\S+)", ReportParser(case.scene, tmp_path).text)
    actual = [float(text) for text in equation.groups()]
    assert actual == pytest.approx(case.fit_reference().params[::-1], rel=5e-6)


@pytest.mark.usefixtures("without_plots")
def test_the_comparison_table_matches_cross_validation_in_numpy(tmp_path):
    scene, training, validation = compare_degrees({})
    table = ReportParser(scene, tmp_path).read_table("Models for y")
    order = validation.mean(axis=1).argsort()
    labels = [f"d{index + 1}" for index in order]
    assert_column(table["validation MSE"], labels, validation.mean(axis=1)[order])
    assert_column(table["spread"], labels, validation.std(axis=1, ddof=1)[order])
    assert_column(table["training MSE"], labels, training.mean(axis=1)[order])


def test_plots_use_final_step_regardless_of_cursor(tmp_path, monkeypatch):
    figures = []

    def record_figure(cards, *arguments):
        figures.extend(card.figure for card in cards)
        return b"<svg/>", ()

    monkeypatch.setattr(report, "PANES", {"residuals": PANES["residuals"]})
    monkeypatch.setattr("regstudio.export.drawing.page.draw_page", record_figure)
    case = make_case("simple", solver="descent")
    ReportParser(replace(case.scene, step=0), tmp_path)
    (figure,), expected = figures, case.fit_reference()
    assert_coordinates(figure.plots[0].layers[1], expected.fittedvalues, expected.resid, 1e-6)
