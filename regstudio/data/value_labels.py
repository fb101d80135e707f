"""The labels of numeric codes, as SPSS and Stata files declare them.

A column records them in its `notation`, so that it converts between codes and labels without loss.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from regstudio.data.table import Column, Kind

_NOTATION_PREFIX = "value label "


def format_code(code: float) -> str:
    return repr(code).removesuffix(".0")


def get_value_labels(column: Column) -> dict[float, str]:
    """Return the recorded labels of `column`, by code."""
    labels = {}
    for entry in column.notation:
        if entry.startswith(_NOTATION_PREFIX):
            code, _, label = entry.removeprefix(_NOTATION_PREFIX).partition("=")
            with suppress(ValueError):
                labels[float(code)] = label
    return dict(sorted(labels.items()))


def with_value_labels(column: Column, labels: Mapping[float, str]) -> Column:
    """Record `labels` in the number `column`. A label that two codes share gets its code."""
    label_counts = Counter(labels.values())
    entries = {
        f"{_NOTATION_PREFIX}{code!r}={label}"
        + (f" ({format_code(code)})" if label_counts[label] > 1 else "")
        for code, label in labels.items()
    }
    return replace(column, notation=column.notation | entries)


def convert_codes_to_labels(column: Column, kind: Kind) -> Column:
    """Convert a number `column` to levels in code order. An unlabeled code is its own label."""
    import polars as pl

    value_labels, is_present = get_value_labels(column), ~np.isnan(column.values)
    codes, indices = np.unique_inverse(column.values[is_present])
    used_labels, labels = set(value_labels.values()), []
    for code in codes.tolist():
        text = format_code(code)
        labels.append(value_labels.get(code, f"({text})" if text in used_labels else text))
    values = np.full(len(is_present), np.nan)
    values[is_present] = indices
    return Column(column.name, kind, values, pl.Series("", labels, pl.String), "", column.notation)


def restore_code_labels(column: Column) -> Column:
    """Return a category or text `column` whose labels are the codes that they stand for."""
    assert column.labels is not None
    codes = {label: format_code(code) for code, label in get_value_labels(column).items()}
    return replace(column, labels=column.labels.replace(codes))
