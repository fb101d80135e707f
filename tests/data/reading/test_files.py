"""Encodings, workbooks, Parquet, limits and the reference files."""

import datetime as dt
import json
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat

from regstudio.cli.describe import format_table_description
from regstudio.data.reading import (
    AmbiguityError,
    ReadOptions,
    limits,
    read_cells,
    read_source,
    read_table,
)
from regstudio.data.reading.text import to_utf8
from regstudio.errors import InputError

TEXT = "größe,면적\n1.5,2\n3,4\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_encodings_are_detected(encoding, tmp_path):
    (path := tmp_path / "data[1].csv").write_bytes(TEXT.encode(encoding))
    assert read_table(path).column_names == ("größe", "면적")
    assert read_table(path, ReadOptions(encoding=encoding.removesuffix("-sig"))).row_count == 2


@pytest.mark.parametrize(
    ("name", "encoding"), [("größe", "cp1252"), ("면적", "cp949"), ("x", "utf-16-le")]
)
def test_undetectable_encoding_raises_question(name, encoding, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(f"{name},y\n1,2\n".encode(encoding))
    with pytest.raises(AmbiguityError) as error_info:
        read_table(path)
    assert encoding in error_info.value.question.answers
    assert read_table(path, ReadOptions(encoding=encoding)).column_names == (name, "y")


def test_utf8_is_validated_across_chunks():
    raw = ("xy\n" + "한" * 200_000).encode()
    assert to_utf8(raw, None) is raw
    with pytest.raises(AmbiguityError):
        to_utf8(raw + b"\xff\xd8\xd8\xd8", None)


def test_xlsx_sheet_is_selected_and_typed(tmp_path, cells):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("About").write(0, 0, "A survey")
        sheet, date_format = (
            workbook.add_worksheet("Data"),
            workbook.add_format({"num_format": "dd/mm/yyyy"}),
        )
        sheet.write(1, 1, "Title")
        sheet.write_row(3, 1, ["day", 2020, "tiny", "zip", "ok", "typed"])
        for i, (x, decimal_text) in enumerate([(1.234, "1,5"), (2.345, "2,5"), (1.111, "3,5")]):
            sheet.write_datetime(4 + i, 1, dt.datetime(2024, 2, 1 + i), date_format)
            sheet.write_row(4 + i, 2, [x, (i + 1) / 3e12, f"0050{i}", i > 0, decimal_text])
        sheet.write_formula(6, 2, "=1/0", None, "#DIV/0!")
        sheet.write_row(7, 1, ["Total", 3.579])
    result = read_source(path)
    (question,) = result.questions
    assert (list(question.answers), question.default_answer) == (["About", "Data"], "Data")
    assert cells(result.table) == {
        "day": ["2024-02-01", "2024-02-02", "2024-02-03"],
        "2020": ["1.234", "2.345", ""],
        "tiny": [repr(float(f"{(i + 1) / 3e12:.16G}")) for i in range(3)],
        "zip": ["00500", "00501", "00502"],
        "ok": ["false", "true", "true"],
        "typed": ["1.5", "2.5", "3.5"],
    }
    assert (
        read_table(path, ReadOptions(sheet="2", header_row=4)).column_names
        == result.table.column_names
    )
    with pytest.raises(InputError, match="About, Data"):
        read_source(path, ReadOptions(sheet="Results"))


def test_ods_sheet_is_read(tmp_path, cells):
    def build_row_xml(*values):
        text_template = (
            '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        )
        number_template = '<table:table-cell office:value-type="float" office:value="{}"/>'
        cells_xml = "".join(
            (text_template if isinstance(value, str) else number_template).format(value)
            for value in values
        )
        return f"<table:table-row>{cells_xml}</table:table-row>"

    rows_xml = build_row_xml("x", "y") + build_row_xml(1.5, 2) + build_row_xml(3, 4)
    table_xml = f'<table:table table:name="S">{rows_xml}</table:table>'
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table_xml}</office:spreadsheet>")
    assert cells(read_table(path)) == {"x": ["1.5", "3"], "y": ["2", "4"]}


def test_parquet_dtypes_map_to_column_kinds(tmp_path, cells):
    frame = pl.DataFrame(
        {
            "x": [1.2, float("nan"), float("inf"), 3.456],
            "n": [1, None, 3, 4],
            "key": [2**60 + i for i in range(4)],
            "day": [dt.date(2024, 1, 31)] * 4,
            "kind": pl.Series(["a", "b", "a", None], dtype=pl.Categorical),
            "list": [[1]] * 4,
        }
    )
    frame.write_parquet(path := tmp_path / "a[1].parquet")
    table = read_table(path)
    assert [column.kind for column in table.columns] == [
        "number",
        "number",
        "text",
        "date",
        "category",
    ]
    assert cells(table)["x"] == ["1.2", "", "", "3.456"]
    assert cells(table)["key"][1] == str(2**60 + 1)
    assert "“list”" in table.notes[0]


def test_parquet_extension_types_are_converted_or_skipped(tmp_path, cells):
    def build_column(name, values, type_name, metadata=None):
        series = pl.Series(name, values)
        return series.ext.to(pl.Extension(type_name, series.dtype, metadata))

    columns = [
        build_column("length", [1.5, 2.0], "example.unit"),
        build_column("quarter", [217, None], "pandas.period", '{"freq": "Q-DEC"}'),
        build_column("tensor", [[1], [2]], "example.tensor"),
    ]
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    assert cells(read_table(path)) == {"length": ["1.5", "2"], "quarter": ["2024-04-01", ""]}


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float16])
def test_parquet_narrow_floats_match_missing_codes(dtype, tmp_path, cells):
    pl.DataFrame({"x": pl.Series([0.1, -99.9, 2.5], dtype=dtype)}).write_parquet(tmp_path / "a")
    table = read_table(tmp_path / "a", ReadOptions(missing_codes=("-99.9",)))
    assert cells(table) == {"x": ["0.1", "", "2.5"]}


def test_parquet_times_keep_fractions_of_a_second(tmp_path, cells):
    ticks = pl.Series([120, 1_500_000_001, None])
    types = {"ns": pl.Duration("ns"), "ms": pl.Duration("ms"), "time": pl.Time}
    frame = pl.DataFrame({name: ticks.cast(dtype) for name, dtype in types.items()})
    frame.write_parquet(path := tmp_path / "a.parquet")
    assert cells(read_table(path)) == {
        "ns": ["1.2e-07", "1.500000001", ""],
        "ms": ["0.12", "1500000.001", ""],
        "time": ["1.2e-07", "1.500000001", ""],
    }


def test_binary_file_error_names_format(tmp_path):
    np.save(tmp_path / "NumPy.npy", np.ones(3))
    savemat(tmp_path / "MATLAB.mat", {"x": np.ones(3)})
    pl.DataFrame({"x": [1]}).write_ipc(tmp_path / "Arrow.feather")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"is an? {path.stem}"):
            read_table(path)


def test_read_cells_returns_raw_text(tmp_path):
    (path := tmp_path / "a.csv").write_text("Title\nx;y\n1,50;007\n")
    assert [(column.name, column.to_list()) for column in read_cells(path)] == [
        ("x", ["1,50"]),
        ("y", ["007"]),
    ]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(b"", "empty"), (bytes(range(256)) * 9, "not text"), (b"\0\1\2\3" * 99, "binary"),
     (b"%PDF-1.7", "PDF"), (b"PK\3\4 and no more", "damaged"), (b"PAR1\x15 and no more", "damaged"),
     (b"x," * 5001 + b"x\n", "limit is 5,000"), (b"1" * 5_000_000, "longer than 4 MB")],
    ids=range(8),
)  # fmt: skip
def test_invalid_file_raises_input_error(content, expected_message, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_table(path)


def test_missing_path_or_directory_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


def test_limits_are_checked_before_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(pl, "read_csv", None)
    (path := tmp_path / "a.csv").write_bytes(b"x\n" + b"1\n" * (limits.MAX_ROWS + 200))
    with pytest.raises(InputError, match="rows, and the limit is 20,000,000"):
        read_table(path)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="GB"):
        read_table(path)


def test_sparse_sheet_over_cell_limit_is_rejected(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(1_000_000, 4_000, 2)
    with pytest.raises(InputError, match="Cell EWW1000001 is far"):
        read_table(path)


def test_progress_is_monotonic_and_cancelable():
    text, fractions = "x,y\n" + "1,2\n" * 1000, []
    read_source(text, on_progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[-1] == 1

    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_source(text, on_progress=raise_interrupt)


def test_import_does_not_load_polars():
    code = "import sys, regstudio.data.reading; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_irregular_reference_files_match_expected_description(reference):
    for name, expected in json.loads((reference / "awkward/expected.json").read_text()).items():
        options = ReadOptions(encoding=expected.get("options", [None])[-1])
        actual = json.loads(
            format_table_description(read_table(reference / "awkward" / name, options), True)
        )
        assert actual["rows"] == expected["rows"], name
        for column, expected_column in zip(actual["columns"], expected["columns"], strict=True):
            actual_column = {key: column[key] for key in expected_column}
            assert actual_column == pytest.approx(expected_column), name
        assert expected.get("note", "") in " ".join(actual["notes"]), name


@pytest.mark.parametrize(
    ("name", "row_count", "kinds", "missing_count"),
    [
        ("Concrete_Data.xls", 1030, "n" * 9, 0),
        ("anscombe.csv", 44, "cnn", 0),
        ("auto-mpg.data", 398, "n" * 8 + "t", 6),
        ("bike_day.csv", 731, "nd" + "n" * 14, 0),
        ("co2_mm_mlo.csv", 773, "n" * 8, 0),
        ("penguins.csv", 344, "ccnnnncn", 19),
        ("winequality-red.csv", 1599, "n" * 12, 0),
    ],
)
def test_public_datasets_have_expected_shape_and_kinds(
    name, row_count, kinds, missing_count, reference
):
    table = read_table(reference / "real" / name)
    assert table.row_count == row_count
    assert "".join(column.kind[0] for column in table.columns) == kinds
    assert sum(column.missing_count for column in table.columns) == missing_count
