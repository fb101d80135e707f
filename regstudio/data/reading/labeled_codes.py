"""Decide whether a column with value labels is read as labels or as numbers."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import format_list, quote_text
from regstudio.data.table import Column, Kind
from regstudio.data.value_labels import (
    convert_codes_to_labels,
    format_code,
    get_value_labels,
    with_value_labels,
)
from regstudio.i18n import gettext

_MIN_LABELED_FRACTION = 0.75
"""Of the distinct codes of a category. A scale with labeled ends, or ends and middle, has less."""


def apply_value_labels(
    column: Column, labels: Mapping[float, str], kind: Kind | None, notes: list[str]
) -> Column:
    """Return the number `column` as `kind`; if None, as a category if most codes have labels."""
    codes = np.unique(column.values[~np.isnan(column.values)]).tolist()
    # The inner points of a scale are often labeled with their own number.
    used_labels = {code: labels[code] for code in codes if code in labels}
    word_labels = {code: text for code, text in used_labels.items() if text != format_code(code)}
    # Unused labels are recorded too, since they decide which labels are ambiguous.
    column = with_value_labels(column, labels) if word_labels else column
    if kind is None and word_labels and len(word_labels) >= _MIN_LABELED_FRACTION * len(codes):
        kind = "category"
    if kind in ("category", "text"):
        return convert_codes_to_labels(column, kind)
    if kind is None and word_labels:
        pairs = [f"{format_code(code)} = {quote_text(text)}" for code, text in word_labels.items()]
        notes.append(
            gettext(
                "{name} is read as numbers, since only some of its values have labels: {labels}.",
                name=quote_text(column.name),
                labels=format_list(pairs),
            )
        )
    return column


def accepts_value_labels(template: Column | None, labels: Mapping[float, str]) -> bool:
    """Return False if `template` is a category that was read as codes, not as `labels`."""
    if template is None or template.labels is None or get_value_labels(template):
        return True
    return not set(labels.values()).isdisjoint(template.labels)


def translate_codes(cells: pl.Series, template: Column | None) -> pl.Series:
    """Replace the codes in `cells` by the labels that they have in the category `template`."""
    if template is None or template.labels is None or not (labels := get_value_labels(template)):
        return cells
    texts = cells.cast(pl.String)
    codes = texts.str.strip_chars().cast(pl.Float64, strict=False)
    translated = codes.replace_strict(labels, default=None, return_dtype=pl.String)
    is_code = translated.is_not_null() & ~texts.is_in(template.labels.implode()).fill_null(False)
    return translated.zip_with(
        is_code, texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts
    )
