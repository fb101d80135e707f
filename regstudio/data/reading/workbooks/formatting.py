"""Formatting typed cells as text that the column parsers convert back to the same values."""

import polars as pl

from regstudio.data.reading.workbooks.sheet import CellType

_MAX_CLOCK_SECONDS = 100_000 * 3600
_MIN_INEXACT_INTEGER = 1e15
"""Spreadsheets keep 15 significant digits, so a larger number cell is not an identifier."""


def format_cells(cells: pl.DataFrame, comma_columns: list[int]) -> pl.DataFrame:
    """Return the `row`, `column` and `text` of cells, with a decimal comma in `comma_columns`."""
    number = pl.col("number")
    formats = {
        CellType.TEXT: pl.col("text"),
        CellType.NUMBER: _pad_decimals(_format_number(number)),
        CellType.PERCENT: _format_percent(number),
        CellType.DATE: _format_date(number),
        CellType.TIME: _format_time(number),
    }
    frames = []
    for cell_type, text in formats.items():
        frame = (
            cells.lazy().filter(pl.col("type") == int(cell_type)).select("row", "column", text=text)
        )
        if comma_columns and cell_type in (CellType.NUMBER, CellType.PERCENT):
            with_comma = pl.col("text").str.replace(".", ",", literal=True)
            uses_comma = pl.col("column").is_in(comma_columns)
            frame = frame.with_columns(pl.when(uses_comma).then(with_comma).otherwise("text"))
        frames.append(frame.collect())
    return pl.concat(frames)


def _format_number(number: pl.Expr) -> pl.Expr:
    text = number.cast(pl.String)
    return (
        pl.when(number.abs() < _MIN_INEXACT_INTEGER)
        .then(text.str.strip_suffix(".0"))
        .otherwise(text)
    )


def _pad_decimals(text: pl.Expr) -> pl.Expr:
    """Format 1.234 as 1.2340, whose point cannot be a thousands separator."""
    return pl.when(text.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$")).then(text + "0").otherwise(text)


def _format_percent(number: pl.Expr) -> pl.Expr:
    """Shift the decimal point in the text, because 0.07 * 100 is 7.000000000000001."""
    groups = number.cast(pl.String).str.extract_groups(r"^(-?)(\d+)\.?(\d?\d?)(\d*)(.*)$").struct
    sign, whole, hundredths, fraction, exponent = (groups.field(str(i)) for i in range(1, 6))
    integer = (whole + hundredths.str.pad_end(2, "0")).str.strip_chars_start("0").str.zfill(1)
    return _pad_decimals((sign + integer + "." + fraction).str.strip_suffix(".")) + exponent + "%"


def _format_date(seconds: pl.Expr) -> pl.Expr:
    timestamp = (seconds * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return timestamp.cast(pl.String).str.strip_suffix(".000").str.strip_suffix(" 00:00:00")


def _format_time(seconds: pl.Expr) -> pl.Expr:
    """Format as h:mm:ss, or as plain seconds if a value in the column is out of its range."""
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    hours, minutes, whole_seconds, fraction = (
        component.cast(pl.String).str.zfill(width)
        for component, width in (
            (microseconds // 3_600_000_000, 2),
            (microseconds // 60_000_000 % 60, 2),
            (microseconds // 1_000_000 % 60, 2),
            (microseconds % 1_000_000, 6),
        )
    )
    clock = pl.format(
        "{}:{}:{}.{}", hours, minutes, whole_seconds, fraction.str.strip_chars_end("0")
    )
    fits_clock = seconds.is_between(0, _MAX_CLOCK_SECONDS, "left").all().over("column")
    return (
        pl.when(fits_clock)
        .then(clock.str.strip_suffix("."))
        .otherwise(_pad_decimals(_format_number(seconds)))
    )
