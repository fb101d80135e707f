"""Read pandas and polars data frames and dicts of columns, typed like Parquet files.

pandas is never imported here, and neither is pyarrow, which `polars.from_pandas` needs.
"""

import datetime as dt
import sys
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.reading.columns import ParseRules, parse_column
from regstudio.data.reading.limits import check_shape
from regstudio.data.reading.names import make_unique_names
from regstudio.data.reading.options import ReadOptions
from regstudio.data.reading.sources import RawTable, build_raw_table, parse_table
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext

FRAME_NAME = gettext("Data frame")
FRAME_OPTION_NAMES = ("decimal", "missing_codes", "date_order", "column_types")
"""The reading options that concern cells. The others concern the layout of a file."""
_MISSING_CODE_PREFIX = "missing code "
_MAX_PLAIN_INTEGER = 1e14
"""Larger integers may be identifiers, whatever the name of their column."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The columns of a caller's data as polars series with unique names."""

    columns: tuple[pl.Series, ...]
    labels: tuple[Hashable, ...]
    """The caller's key for each column, which need not be a string."""
    notes: tuple[str, ...] = ()

    @classmethod
    def from_items(cls, items: Iterable[tuple[Hashable, Any]], notes: Iterable[str] = ()) -> Frame:
        """Convert (label, values) pairs. A scalar is repeated for every row."""
        items, notes = list(items), list(notes)
        names = make_unique_names([_format_label(label) for label, _ in items], notes)
        values_by_name = {name: values for name, (_, values) in zip(names, items, strict=True)}
        columns = {
            name: _convert_column(name, values)
            for name, values in values_by_name.items()
            if not _is_scalar(values)
        }
        row_count = _get_row_count(list(columns.values())) if columns else 1
        if not (items and row_count):
            raise InputError(gettext("The data has no rows."))
        check_shape(row_count, len(items))
        for name in values_by_name.keys() - columns.keys():
            columns[name] = _convert_objects(name, [values_by_name[name]] * row_count)
        return cls(
            tuple(columns[name] for name in names), tuple(label for label, _ in items), tuple(notes)
        )

    @property
    def names_by_label(self) -> dict[Hashable, str]:
        """The column name of each label. A repeated label refers to its first column."""
        pairs = zip(reversed(self.labels), reversed(self.columns), strict=True)
        return {label: column.name for label, column in pairs}

    def to_raw_table(self) -> RawTable:
        raw_table = build_raw_table(list(map(_cast_plain_integers, self.columns)), list(self.notes))
        if not raw_table.columns:
            raise InputError(gettext("The data has no columns of numbers, dates or text."))
        return raw_table


def is_data_frame(data: object) -> bool:
    return isinstance(data, pl.DataFrame) or _is_pandas_instance(data, "DataFrame")


def convert_frame(data: Any) -> Frame:
    """Convert a pandas or polars DataFrame, or a mapping of labels to columns."""
    if isinstance(data, pl.DataFrame):
        return Frame.from_items((column.name, column) for column in data.get_columns())
    if _is_pandas_instance(data, "DataFrame"):
        notes = []
        if index_names := [str(name) for name in data.index.names if name is not None]:
            notes.append(
                gettext(
                    "The index ({names}) is not read. To use it, call reset_index().",
                    names=quote_names(index_names),
                )
            )
        return Frame.from_items(data.items(), notes)
    if isinstance(data, Mapping):
        indexes = [item.index for item in data.values() if _is_pandas_instance(item, "Series")]
        if not all(index.equals(indexes[0]) for index in indexes[1:]):
            raise InputError(
                gettext("The pandas series have different indexes. Align them in a DataFrame.")
            )
        return Frame.from_items(data.items())
    raise InputError(
        gettext(
            "The data must be a path, a pandas or polars DataFrame, or a dict of columns, not "
            "{type_name}.",
            type_name=type(data).__name__,
        )
    )


def read_frame(frame: Frame, options: ReadOptions) -> Table:
    """Type the columns of `frame`. Float and categorical dtypes decide the type, not the cells."""
    column_types = tuple(
        f"{column.name}={'number' if column.dtype.is_float() else 'category'}"
        for column in frame.columns
        if column.dtype.is_float() or isinstance(column.dtype, pl.Categorical | pl.Enum)
    )
    options = options.with_values(column_types=column_types + options.column_types)
    table = parse_table(FRAME_NAME, frame.to_raw_table(), options, lambda fraction: None, {}).table
    if not options.missing_codes:
        return table
    # A project stores reading options only with a source file, so the columns record the codes.
    notation = {_MISSING_CODE_PREFIX + code for code in options.missing_codes}
    columns = (replace(column, notation=column.notation | notation) for column in table.columns)
    return replace(table, columns=tuple(columns))


def get_missing_codes(table: Table) -> tuple[str, ...]:
    """Return the missing codes that `read_frame` recorded in `table`."""
    notation = {entry for column in table.columns for entry in column.notation}
    return tuple(
        entry.removeprefix(_MISSING_CODE_PREFIX)
        for entry in sorted(notation)
        if entry.startswith(_MISSING_CODE_PREFIX)
    )


def _cast_plain_integers(column: pl.Series) -> pl.Series:
    """Cast integers that can only be numbers to Float64, to skip formatting and parsing them."""
    if not column.dtype.is_integer() or _is_identifier_or_date_name(column.name):
        return column
    numbers = column.cast(pl.Float64)
    return numbers if np.fmax.reduce(numbers.to_numpy()) < _MAX_PLAIN_INTEGER else column


@lru_cache(maxsize=4_096)
def _is_identifier_or_date_name(name: str) -> bool:
    """Apply the rules for text to values that are valid as identifiers and as months."""
    probe = pl.Series(name, ["202401", "202403"])
    return parse_column(probe, ParseRules()).column.kind != "number"


def _is_pandas_instance(value: object, *class_names: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, n) for n in class_names))


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def _format_label(label: Hashable) -> str:
    """Return a column label as a string, joining the levels of a MultiIndex with spaces."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _get_row_count(columns: list[pl.Series]) -> int:
    for column in columns:
        if len(column) != len(columns[0]):
            raise InputError(
                gettext(
                    "The columns differ in length: {first_name} has {first_count:,} and {name} has "
                    "{count:,}.",
                    first_name=quote_text(columns[0].name),
                    first_count=len(columns[0]),
                    name=quote_text(column.name),
                    count=len(column),
                )
            )
    return len(columns[0])


def _convert_column(name: str, values: Any) -> pl.Series:
    """Return `values` as a series. Floats are copied, since the table would share their buffer."""
    if isinstance(values, pl.Series):
        if values.dtype == pl.Float64:  # polars may itself be sharing a NumPy array.
            return pl.Series(name, values.to_numpy(writable=True))
        if values.dtype == pl.Object:
            return _convert_objects(name, values.to_list())
        return values.alias(name)
    if _is_pandas_instance(values, "Series"):
        return _convert_pandas_series(name, values)
    if _is_pandas_instance(values, "Index", "Categorical"):
        return _convert_pandas_series(name, sys.modules["pandas"].Series(values))
    if isinstance(values, np.ndarray) or is_data_frame(values):
        return _convert_array(name, np.asanyarray(values))
    if isinstance(values, Mapping | Set):
        raise InputError(
            gettext(
                "Column {name} must be a sequence of values, not {type_name}.",
                name=quote_text(name),
                type_name=type(values).__name__,
            )
        )
    return _convert_objects(name, list(values))


def _convert_pandas_series(name: str, series: Any) -> pl.Series:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype):
        return _convert_array(name, series.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = _convert_column(name, dtype.categories)
        if levels.dtype.is_float():
            levels = levels.cast(pl.String).str.strip_suffix(".0")
        elif not (levels.dtype.is_integer() or levels.dtype == pl.Boolean):
            levels = pl.Series(name, [str(level) for level in dtype.categories], pl.String)
        codes = pl.Series(series.cat.codes.to_numpy()).cast(pl.Int64)
        return levels.cast(pl.String).cast(pl.Categorical).gather(codes.set(codes < 0, None))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _convert_array(name, series.dt.tz_convert(None).to_numpy())
    if isinstance(dtype, pandas.PeriodDtype):
        return _convert_array(name, series.dt.start_time.to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _convert_array(name, np.ma.MaskedArray(values, series.isna().to_numpy()))
    return _convert_objects(name, series.to_numpy(object, na_value=None).tolist())


def _convert_array(name: str, values: NDArray[Any]) -> pl.Series:
    if values.ndim != 1:
        raise InputError(
            gettext(
                "Column {name} must be one-dimensional, but its shape is {shape}.",
                name=quote_text(name),
                shape=values.shape,
            )
        )
    if isinstance(values, np.ma.MaskedArray):
        series = _convert_array(name, values.data)
        is_present = pl.Series(~np.ma.getmaskarray(values))
        return series.zip_with(is_present, series.clear(len(series)))
    dtype = values.dtype.newbyteorder("=") if not values.dtype.isnative else values.dtype
    if dtype.kind in "mM" and np.datetime_data(dtype) not in (("ms", 1), ("us", 1), ("ns", 1)):
        dtype = np.dtype(f"{dtype.kind}8[us]")
    elif dtype.kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    elif dtype.kind not in "biufmM":
        return _convert_objects(name, values.tolist())
    return pl.Series(name, np.array(values, dtype))


def _convert_objects(name: str, values: list[Any]) -> pl.Series:
    """Infer a dtype from all of `values`. Mixed scalars become strings, as in a text file."""
    types = set(map(type, values))
    if types <= {str, type(None)}:
        return pl.Series(name, values, pl.String)
    if types == {float} or (len(types) == 1 and isinstance(values[0], np.generic)):
        return _convert_array(name, np.array(values))
    if any(issubclass(value_type, complex | np.complexfloating) for value_type in types):
        raise InputError(gettext("Column {name} holds complex numbers.", name=quote_text(name)))
    if types != {int}:
        values = [_convert_scalar(value) for value in values]
        types = set(map(type, values)) - {type(None)}

    def are_all(*base_types: type) -> bool:
        return all(issubclass(value_type, base_types) for value_type in types)

    if any(issubclass(t, Iterable) and not issubclass(t, str) for t in types):
        return pl.Series(name, values, pl.Object)
    if not are_all(int) and are_all(int, float):
        return pl.Series(name, values, pl.Float64, strict=False)
    if types in ({bool}, {dt.date}, {dt.datetime}, {dt.time}, {dt.timedelta}):
        return pl.Series(name, values)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


def _convert_scalar(value: Any) -> Any:
    """Return `value` as a built-in type, a naive UTC datetime, or None if it is missing."""
    pandas = sys.modules.get("pandas")
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        return None if number != number else number
    if isinstance(value, dt.datetime):
        value = value.astimezone(dt.UTC) if value.tzinfo else value
        return dt.datetime.combine(value.date(), value.time())
    if isinstance(value, dt.timedelta):
        return dt.timedelta(value.days, value.seconds, value.microseconds)
    return value.item() if isinstance(value, np.generic) else value
