"""The paper table: its numbers, its formats, and the command line."""

import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regstudio
from regstudio.__main__ import main
from regstudio.analysis.paper.cells import choose_precision, format_stars
from regstudio.analysis.paper.options import PaperColumn, PaperTableOptions, PaperTableSpec
from regstudio.formatting import format_p_value
from regstudio.project.file import load_project, save_project


@pytest.fixture(scope="module")
def frame():
    generator = np.random.default_rng(0)
    area, age = generator.uniform(2_000, 90_000, 60), generator.uniform(1, 9, 60)
    town = generator.choice(["Bath", "Ely", "York"], 60)
    price = 3 + 4e-5 * area - 0.03 * age + 0.3 * (town == "York") + generator.normal(0, 0.3, 60)
    return pd.DataFrame({"area": area, "age": age, "town": town, "price": price})


@pytest.fixture(scope="module")
def results(frame):
    feature_sets = (["area"], ["town", "age", "area"])
    return [regstudio.fit(frame, target="price", features=names) for names in feature_sets]


def get_row_pair(table, label):
    """Return the cell texts of the row `label` and of the row below it."""
    rows = [[cell.full_text for cell in row] for row in table._table.rows]
    index = [row[0] for row in rows].index(label)
    return rows[index][1:], rows[(index + 1) % len(rows)][1:]


def test_cells_match_statsmodels(frame, results):
    small, large = (smf.ols(f"price ~ {rhs}", frame).fit() for rhs in ("area", "town + age + area"))
    table = regstudio.build_paper_table(results, stars=True)
    estimates, errors = get_row_pair(table, "area")
    assert estimates == [
        *(f"{small.params['area']:.7f}***", "<0.001"),
        *(f"{large.params['area']:.7f}***", "<0.001"),
    ]
    assert errors[::2] == [f"({fit.bse['area']:.7f})" for fit in (small, large)]
    assert get_row_pair(table, "town=Ely")[0][::3] == ["", f"{large.pvalues['town[T.Ely]']:.3f}"]
    assert get_row_pair(table, "R²")[0][::2] == [f"{fit.rsquared:.3f}" for fit in (small, large)]
    estimates, details = get_row_pair(table, "F against the previous column")
    assert estimates[2].rstrip("*") == f"{large.compare_f_test(small)[0]:.3f}"
    assert details[2] == "df = 3, 55"
    assert table._table.notes == (
        "Standard errors are in round brackets.",
        "Standard errors are classical.",
        "(2): Reference level: “Bath” for “town”.",
        "* p < 0.05, ** p < 0.01, *** p < 0.001.",
    )

    table = regstudio.build_paper_table(
        results, decimals=2, uncertainty="intervals", p_values=False
    )
    lower, upper = large.conf_int().loc["Intercept"]
    assert get_row_pair(table, "intercept")[1][1] == f"[{lower:.2f}, {upper:.2f}]"
    assert get_row_pair(table, "area")[0] == ["0.00", "0.00"]


def test_automatic_precision_never_shows_zero():
    generator = np.random.default_rng(1)
    for value, error in 10 ** generator.uniform(-14, 14, (500, 2)):
        precision = choose_precision([(-value, error)], None)
        shown_value = float(precision.create_cell(-value).text.replace("−", "-"))
        assert shown_value == pytest.approx(-value, rel=0.5, abs=0)
        shown_error = float(precision.create_error_cell(error).text.strip("()").replace("−", "-"))
        assert shown_error == pytest.approx(error, rel=0.05, abs=0)


def test_p_values_and_stars_at_thresholds():
    p_values = (0, 0.00099, 0.001, 0.01, 0.05)
    assert list(map(format_p_value, p_values)) == ["<0.001", "<0.001", "0.001", "0.010", "0.050"]
    assert list(map(format_stars, p_values)) == ["***", "***", "**", "*", ""]


def test_rows_are_matched_by_term_and_not_by_name(frame):
    frame = frame.assign(**{"age^2": frame["area"]})
    results = [
        regstudio.fit(frame, target="price", features=["age^2"]),
        regstudio.fit(frame, target="price", features=["age"], degree=2),
    ]
    table = regstudio.build_paper_table(results, p_values=False)
    assert [bool(text) for text in get_row_pair(table, "`age^2`")[0]] == [True, False]
    assert [bool(text) for text in get_row_pair(table, "age^2")[0]] == [False, True]
    assert "neither model" in table.remarks[0]


def test_stated_terms_share_rows_with_their_short_forms(frame):
    results = [
        regstudio.fit(frame, target="price", terms="1"),
        regstudio.fit(frame, target="price", features=["area", "age"], log="area"),
        regstudio.fit(frame, target="price", terms="age*log(area)"),
        regstudio.fit(frame, target="price", terms="log(area)*age + age:town"),
    ]
    table = regstudio.build_paper_table(results, p_values=False)
    assert list(map(bool, get_row_pair(table, "log(area)")[0])) == [False, True, True, True]
    assert list(map(bool, get_row_pair(table, "age·log(area)")[0])) == [False, False, True, True]
    labels = [row[0].text for row in table._table.rows]
    assert labels.index("F") < labels.index("AIC")
    assert not table.remarks


def test_differing_settings_are_noted_by_column(frame):
    frame = frame.assign(twice=2 * frame["age"])
    options = {"target": "price", "features": ["town", "age", "twice"]}
    results = [
        regstudio.fit(frame, robust=True, **options),
        regstudio.fit(frame, model="ridge", penalty=1.0, reference={"town": "Ely"}, **options),
    ]
    table = regstudio.build_paper_table(results, ["OLS", "Ridge"])
    assert get_row_pair(table, "twice")[0][0] == "omitted"
    notes = "\n".join(table._table.notes)
    for text in (
        "OLS: Standard errors, tests",
        "Ridge: No standard",
        "Ridge: Reference level: “Ely”",
    ):
        assert text in notes


def test_user_text_stays_text(results, tmp_path):
    table = regstudio.build_paper_table(results, ["=1+1", r"<b>50% & \x_β"], stars=True)
    assert r"\textless{}b\textgreater{}50\% \& \textbackslash{}x\_$\beta$" in table.to_latex()
    assert "&lt;b&gt;50% &amp;" in table.to_html()
    table.save(tmp_path / "table.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert (sheet["B1"].value, sheet["B1"].data_type) == ("=1+1", "s")
    slope = results[0].coefficients.row(1, named=True)
    cells = sheet["B5"], sheet["B6"], sheet["C5"]
    expected_values = [slope[key] for key in ("value", "standard_error", "p")]
    assert [cell.value for cell in cells] == pytest.approx(expected_values, rel=1e-14, abs=0)
    assert [cell.number_format for cell in cells[:2]] == ['0.0000000"***"', '"("0.0000000")"']


def test_invalid_arguments_are_refused(frame, results):
    mean = regstudio.fit(frame, target="price", model="mean")
    for arguments, options, message in [
        ([], {}, "at least one run"),
        ([frame], {}, "not DataFrame"),
        ([mean], {}, "has none"),
        (results, {"titles": ["A"]}, "number of titles"),
        (results, {"decimals": -1}, "at least 0"),
        (results, {"star": True}, "`stars`"),
    ]:
        with pytest.raises(regstudio.InputError, match=message):
            regstudio.build_paper_table(arguments, **options)


def test_commands_use_saved_settings_and_flags(frame, results, tmp_path, capsys):
    path, latex_path = tmp_path / "runs.regstudio", tmp_path / "table.tex"
    results[0].save(path)
    fit_arguments = ["fit", str(path), "--features", "area,age", "--stars"]
    assert main(fit_arguments) == 2
    assert main([*fit_arguments, "--save", str(path), "--paper-table", str(latex_path)]) == 0
    assert "$^{***}$" in latex_path.read_text()

    spec = PaperTableSpec((PaperColumn(2, "Full"), PaperColumn(1)), PaperTableOptions(decimals=1))
    save_project(replace(load_project(path), paper_table=spec), path)
    assert load_project(path).paper_table == spec
    assert load_project(path).without_run(2).paper_table.columns == (PaperColumn(1),)
    capsys.readouterr()
    assert main(["table", str(path), "--no-p-values", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["rows"][0] == ["", "Full", "(2)"]
    assert document["rows"][4] == ["area", "0.0", "0.0"]
    expected_f = smf.ols("price ~ area + age", frame).fit().tvalues["age"] ** 2
    assert document["columns"][1]["nested_test"]["f"] == pytest.approx(expected_f)
    assert main(["table", str(path), "--runs", "1,3"]) == 2
    assert "(--runs)" in capsys.readouterr().err
