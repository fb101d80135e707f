"""Recognize numeric columns that are not measurements: identifiers, counters and error bars."""

import re

import numpy as np

from regstudio.data.table import Column, Table

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_]|user|customer|client|patient|student|employee|order|product|item|movie|store"
    r"|account|subject|record|row|case|passenger|respondent|participant|sample)id$|^id[\W_]"
    r"|^(zip|zip[ _]?code|post(al)?[ _]?code)$)|[a-z](Id|ID)$"
)
_NUMBER_SUFFIX = r"[ _.]*(no|nr|num|number|#)\.?"
_SUBJECT_NAME = re.compile(
    rf"(?i)(subject|subj|participant|patient|respondent|individual)({_NUMBER_SUFFIX})?"
)
"""Names of the unit of observation, whose number repeats in a study with repeated measures."""
_ROW_LABEL_NAME = re.compile(
    r"(?i)#|row(_\d+)?|row[ _]?(names?|labels?)|unnamed: \d+|\.\.\.1|__index_level_0__|level_0"
    r"|(row|record|case|serial|s[rl]?|student|employee|customer|account|order|invoice|sample"
    rf"|ticket){_NUMBER_SUFFIX}"
)
_COUNTER_NAME = re.compile(
    r"(?i)(index|idx|no|nr|num|number|record|obs|observation|case|entry|seq|key|sample|ticket)\.?"
)
_QUANTITY_NAME = re.compile(
    r"(?i)^[tx]$|(^|[\W_])((second|minute|hour|day|week|month|quarter|year|period)s?|time|trend"
    r"|age|dose|temp|temperature|distance|depth|size|experience|wavelength|wavenumber)($|[\W_])"
)
_ERROR_WORDS = (
    r"err|errors?|sd|se|sem|std|stdev|stderr|std[ _.]?(?:dev|err|error)|sigma|σ|unc|uncertainty"
)
_ERROR_NAME = re.compile(
    rf"(?i)(?:{_ERROR_WORDS}|standard[ _](?:deviation|error)|±|\+/-)(?![a-w])"
    r"[ _.(]*(?P<after>.*?)\)?"
    rf"|(?P<before>.+?)[ _.(]*(?:{_ERROR_WORDS})\)?|[dδ]_?(?P<delta>[xy])"
)
_UNIT_SUFFIX = re.compile(r" *[(\[][^()\[\]]*[)\]]$")
_YEAR_RANGE = range(1500, 2201)
_SAMPLE_ROW_COUNT = 1_000


def is_identifier(column: Column) -> bool:
    """Return whether the name and values of `column` indicate row or subject identifiers."""
    if column.kind == "number" and _ROW_LABEL_NAME.fullmatch(column.name):
        sample = column.values[:_SAMPLE_ROW_COUNT]
        return len(np.unique(sample)) == len(sample) and not (sample % 1 > 0).any()
    is_subject = column.kind == "number" and _SUBJECT_NAME.fullmatch(column.name)
    return (
        bool(is_subject or _IDENTIFIER_NAME.search(column.name))
        and not (column.values % 1 > 0).any()
    )


def is_row_counter(column: Column, table: Table) -> bool:
    """Return whether `column` numbers the source's rows. Consecutive years do not count."""
    if is_named_counter(column, table):
        return True
    if _QUANTITY_NAME.search(column.name) or (start := _find_counter_start(column, table)) is None:
        return False
    is_year = start in _YEAR_RANGE and start + table.source_row_count - 1 in _YEAR_RANGE
    return start == 0 or ((start % 100 == 1 or start >= 1_000) and not is_year)


def is_named_counter(column: Column, table: Table) -> bool:
    """Return whether `column` has a counter's name and counter values, possibly with gaps."""
    if column.kind != "number" or not _COUNTER_NAME.fullmatch(column.name):
        return False
    if _find_counter_start(column, table) is not None:
        return True
    values = column.values[: np.searchsorted(table.row_ids, table.source_row_count)]
    values = values[~np.isnan(values)]  # Labels such as "blank" are parsed as NaN.
    if len(values) < 3 or (values % 1 != 0).any():
        return False
    # A price index also increases, but is not the first column and does not start near 0.
    if column is not table.columns[0] and values.min() > 10:
        return False
    is_dense = len(values) >= 20 and np.ptp(values) < 2 * len(values)
    return bool((np.diff(values) > 0).all() or (is_dense and len(np.unique(values)) == len(values)))


def _find_counter_start(column: Column, table: Table) -> int | None:
    values, row_ids = column.values, table.row_ids
    source_count = int(np.searchsorted(row_ids, table.source_row_count))
    if column.kind != "number" or source_count < 3:
        return None
    start = values[0] - row_ids[0]
    if start % 1 != 0 or values[source_count - 1] - row_ids[source_count - 1] != start:
        return None
    return int(start) if (values[:source_count] - row_ids[:source_count] == start).all() else None


def is_group_counter(column: Column) -> bool:
    """Return whether `column` repeatedly increments from one start, like each subject's days."""
    values = column.values[:_SAMPLE_ROW_COUNT]
    if (values % 1 != 0).any():
        return False
    restarts = values[1:] == values[0]
    restart_count = np.count_nonzero(restarts)
    return bool(2 <= restart_count < len(values) / 3 and (restarts | (np.diff(values) == 1)).all())


def is_error_column(column: Column, table: Table) -> bool:
    """Return whether `column` is another's uncertainty: `y_err`, `dy`, or `sd` after `y`."""
    names = (column.name, _UNIT_SUFFIX.sub("", column.name))
    matches = [match for name in names if (match := _ERROR_NAME.fullmatch(name))]
    if column.kind != "number" or not matches or (column.values < 0).any():
        return False
    numeric_columns = [other for other in table.columns if other.kind == "number"]
    other_names = {
        _UNIT_SUFFIX.sub("", other.name).casefold()
        for other in numeric_columns
        if other is not column
    }
    for match in matches:
        base_name = match["after"] or match["before"] or match["delta"]
        if base_name and base_name.casefold() in other_names:
            return True
        # Without a base name, it must follow a numeric column other than the first column.
        index = table.column_names.index(column.name)
        if not base_name and index >= 2 and table.columns[index - 1].kind == "number":
            return not (column.values == 0).any()
    return False


def is_derived_from_counts(column: Column, counts: Column, sizes: Column) -> bool:
    """Return whether `column` is `sizes` − `counts`, or a multiple of `counts` / `sizes`."""
    stride = len(column.values) // 2_000 + 1
    x, y, n = (source.values[::stride] for source in (column, counts, sizes))
    is_valid = np.isfinite(x + y + n) & (n > 0)
    x, y, n = x[is_valid], y[is_valid], n[is_valid]
    if len(x) < 4 or not np.ptp(x) or not np.ptp(y / n):
        return False
    # A rate may be per 100 or per 100,000. The tolerance allows for rounding.
    scale = 10.0 ** np.rint(np.log10(x.sum() / (y / n).sum())) if x.sum() > 0 < y.sum() else 1.0
    return bool((x == n - y).all() or np.abs(x - scale * y / n).max() <= 0.01 * np.ptp(x))
