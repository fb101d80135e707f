"""Read Parquet files, and convert polars columns to floats, dates or strings for typing."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.reading.limits import check_shape
from regstudio.errors import InputError
from regstudio.i18n import gettext

_TICKS_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_PERIOD_UNITS = {
    **{"Y-DEC": ("Y", 1), "A-DEC": ("Y", 1), "Q-DEC": ("M", 3), "M": ("M", 1)},
    **{"D": ("D", 1), "h": ("h", 1), "min": ("m", 1), "s": ("s", 1)},
}
"""A pandas frequency -> the NumPy unit that its ordinals count from 1970, and the multiple."""


def read_parquet_columns(path: Path) -> list[pl.Series]:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        check_shape(scan.select(pl.len()).collect().item(), len(schema))
        return scan.collect().get_columns()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            gettext("The Parquet file is damaged ({reason}).", reason=quote_text(str(error), 80))
        ) from None


def normalize_dtypes(columns: Iterable[pl.Series], notes: list[str]) -> list[pl.Series]:
    """Cast `columns` to Float64, Date, Datetime or String, omitting nested and binary ones."""
    normalized = []
    for column in columns:
        if isinstance(column.dtype, pl.BaseExtension):
            column = _convert_extension(column, column.dtype, notes)
        dtype = column.dtype
        if dtype.is_float() or dtype.is_decimal():
            normalized.append(_convert_to_float64(column))
        elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            notes.append(
                gettext(
                    "Column {name} holds lists or raw bytes and was left out.",
                    name=quote_text(column.name),
                )
            )
        elif dtype in (pl.Duration, pl.Time):
            name = quote_text(column.name)
            notes.append(
                gettext("The durations in {name} are read as seconds.", name=name)
                if dtype == pl.Duration
                else gettext("The times in {name} are read as seconds.", name=name)
            )
            normalized.append(_convert_to_seconds(column))
        elif dtype in (pl.Date, pl.Datetime):
            normalized.append(column)
        else:
            # Integers may be identifiers, which the rules for text detect.
            normalized.append(column.cast(pl.String))
    return normalized


def _convert_to_float64(column: pl.Series) -> pl.Series:
    """Return `column` as Float64, with null for NaN."""
    if column.dtype == pl.Float16:  # polars would format the digits of a Float32.
        column = pl.Series(column.name, column.to_numpy().astype(str))
    elif column.dtype == pl.Float32:
        # Through the shortest decimal: a direct cast turns -999.9 into -999.9000244140625.
        column = column.cast(pl.String)
    if column.dtype != pl.Float64:
        column = column.cast(pl.Float64)
    # `fill_nan` builds a query, which takes far longer than the test on short columns.
    return column.fill_nan(None) if np.isnan(column.to_numpy()).any() else column


def _convert_to_seconds(column: pl.Series) -> pl.Series:
    unit = column.dtype.time_unit if isinstance(column.dtype, pl.Duration) else "ns"
    # NumPy divides exactly, whereas polars multiplies by a rounded reciprocal.
    ticks = column.to_physical().cast(pl.Float64).to_numpy()
    return pl.Series(column.name, ticks / _TICKS_PER_SECOND[unit], nan_to_null=True)


def _convert_extension(column: pl.Series, dtype: pl.BaseExtension, notes: list[str]) -> pl.Series:
    """Return pandas' periods as their start dates, and other extension types as stored."""
    storage = column.ext.storage()
    frequency = re.search(r'"freq": ?"([^"]+)"', dtype.ext_metadata() or "")
    if dtype.ext_name() == "pandas.period" and frequency and frequency[1] in _PERIOD_UNITS:
        unit, multiple = _PERIOD_UNITS[frequency[1]]
        ordinals = storage.fill_null(0).to_numpy() * multiple
        start_dates = pl.Series(
            column.name, ordinals.astype(f"datetime64[{unit}]").astype("datetime64[ms]")
        )
        return start_dates.set(storage.is_null(), None)
    notes.append(
        gettext(
            "Column {name} has the extension type {type_name}, and is read as its stored values.",
            name=quote_text(column.name),
            type_name=quote_text(dtype.ext_name()),
        )
    )
    return storage
