"""Seeded round trips through random dialects, and seeded fuzzing with corrupted files."""

import csv
import datetime as dt
import io
import os
import random

import polars as pl
import pytest
import xlsxwriter

from regstudio.cli.describe import format_table_description
from regstudio.data.reading import read_table
from regstudio.errors import InputError

ROUND_COUNT = int(os.environ.get("REGSTUDIO_ROUNDS", "1"))
NAMES = ["price", "body mass", "größe", "면적", "a,b", 'say "x"', "rate (%)", "t", "n;m", "x_1"]
LABELS = ["north", "east side", "a, b", 'the "one"', "über", "x;y", "two\nlines", "5 star"]
DATE_FORMATS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%Y/%m/%d 00:00",
]


def generate_column(rng, kind, row_count, decimal):
    """Return the source cells of a random column, and their expected formatted values."""
    if kind == "category":
        levels = rng.sample(LABELS, 2)
        expected = [levels[i % 2] for i in range(row_count)]
        return expected, expected
    if kind == "date":
        days = [
            dt.date(rng.randint(1970, 2040), rng.randint(1, 12), 1 + (i + 20) % 28)
            for i in range(row_count)
        ]
        date_format = rng.choice(DATE_FORMATS)
        return [day.strftime(date_format) for day in days], [day.isoformat() for day in days]
    thousands = rng.choice(["", "", "\xa0", "," if decimal == "." else "."])
    digit_count = rng.choice([1, 2, 4] if thousands else [0, 1, 2, 4])
    unit_template = rng.choice(["{}", "{}", "${}", "{} €", "{}%"])
    negative_template = rng.choice(["-{}", "-{}", "−{}", "({})"])
    source_cells, expected = [], []
    for i in range(row_count):
        value = round(rng.gauss(0, 10 ** rng.randint(0, 6)), digit_count) + 0.0
        if i == 0:  # Parentheses mean a negative sign only among unsigned amounts.
            value = abs(value)
        text = f"{abs(value):,.{digit_count}f}".translate({44: thousands, 46: decimal})
        is_missing = i % 5 == 3 and rng.random() < 0.5
        text = (negative_template if value < 0 else "{}").format(unit_template.format(text))
        source_cells.append(rng.choice(["", "NA", "#N/A", "n/a"]) if is_missing else text)
        expected.append(
            "" if is_missing else repr(value).removesuffix(".0") + "%" * unit_template.endswith("%")
        )
    return source_cells, expected


def generate_file(rng):
    row_count, decimal = rng.choice([5, 12, 30, 260]), rng.choice(".,")
    kinds = ["number", *rng.choices(["number", "category", "date"], k=rng.randint(1, 4))]
    rng.shuffle(kinds)
    columns = [generate_column(rng, kind, row_count, decimal) for kind in kinds]
    names = rng.sample(NAMES, len(kinds))
    body = [list(row) for row in zip(*(source_cells for source_cells, _ in columns), strict=True)]
    expected = {name: column[1] for name, column in zip(names, columns, strict=True)}
    for i in reversed(range(row_count)):
        if not any(body[i]):  # A row of empty cells is a blank row.
            expected = {name: cells[:i] + cells[i + 1 :] for name, cells in expected.items()}
    if rng.random() < 0.3:
        body.insert(rng.randrange(row_count), [])
    units = ["[kg]" if kind == "number" else "" for kind in kinds]
    title_rows = rng.choice(
        [[], [], [["Survey of 2024"]], [["Report"], ["Made:", "2024-01-05"], []]]
    )
    footer_rows = rng.choice([[], [], [[], []], [[], ["Source: the survey"]]])
    lines = [*title_rows, names, *[units] * (rng.random() < 0.2), *body, *footer_rows]
    if rng.random() < 0.3:
        column_count = len(names) + rng.randint(0, 2)
        lines = [line + [""] * (column_count - len(line)) for line in lines]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator="\n",
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(lines)
    content = text.getvalue().replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    return content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), kinds, expected


@pytest.mark.parametrize("batch", range(2 * ROUND_COUNT))
def test_random_dialect_round_trips(batch, tmp_path, cells):
    for seed in range(40 * batch, 40 * batch + 40):
        content, kinds, expected = generate_file(random.Random(seed))
        (path := tmp_path / f"{seed}.csv").write_bytes(content)
        table = read_table(path)
        assert cells(table) == expected, path
        assert [column.kind for column in table.columns] == kinds, path


def corrupt_bytes(rng, content):
    content = bytearray(content)
    fragments = [b'"', b",", b";", b"\n", b"\r", b"\0", b" ", b"#", b"\t"]
    fragments += [b"1e999", b"Total", b"-", b"9" * 400]
    for _ in range(rng.choice([1, 3, 30])):
        offset = rng.randrange(len(content) + 1)
        replacement = rng.choice(
            [*fragments, b"", bytes([rng.randrange(128)]), content[offset // 2 :][:40]]
        )
        content[offset : offset + rng.choice([0, 1, 1, 20])] = replacement
    return bytes(content[: rng.choice([None, None, rng.randrange(200)])])


def assert_valid_table_or_input_error(path):
    try:
        table = read_table(path)
    except InputError as error:
        assert 10 < len(str(error)) < 600, path
    else:
        assert table.row_count and len(set(table.column_names)) == len(table.column_names), path
        assert {len(column.values) for column in table.columns} == {table.row_count}, path
        assert "Infinity" not in format_table_description(table, True), path


@pytest.mark.parametrize("batch", range(2 * ROUND_COUNT))
def test_corrupted_text_is_read_or_rejected(batch, tmp_path):
    for seed in range(40 * batch, 40 * batch + 40):
        rng = random.Random(seed)
        content = generate_file(rng)[0]
        text = content.decode("utf-16" if content.startswith(b"\xff") else "utf-8")
        if seed % 4 == 0:
            text = text.replace("\t", "   ").replace('"', "")
        path = tmp_path / f"{seed}.csv"
        path.write_bytes(corrupt_bytes(rng, text.encode("ascii", "ignore")))
        assert_valid_table_or_input_error(path)


def test_corrupted_xlsx_and_parquet_are_read_or_rejected(tmp_path):
    frame = pl.DataFrame({"x": [1.5, 2.5, 4.0], "k": ["a", "b", "a"]})
    frame.write_parquet(tmp_path / "a.parquet")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        frame.write_excel(workbook)
    for name in ("a.parquet", "a.xlsx"):
        original_bytes = (tmp_path / name).read_bytes()
        for seed in range(40 * ROUND_COUNT):
            rng = random.Random(seed)
            content = bytearray(
                original_bytes[: rng.choice([None, None, rng.randrange(9, len(original_bytes))])]
            )
            content[rng.randrange(len(content))] = rng.randrange(256)
            (path := tmp_path / f"{seed}{name}").write_bytes(content)
            assert_valid_table_or_input_error(path)
