"""Parsing of a string column as categories or free text."""

import re
import unicodedata
from collections import defaultdict
from itertools import islice

import numpy as np
import polars as pl

from regstudio.data.reading.cell_syntax import MISSING_LABELS, PADDING, format_list, quote_text
from regstudio.data.table import Column, Kind
from regstudio.formatting import join_items
from regstudio.i18n import gettext, ngettext

_DITTO_MARKS = ('"', "〃")
_LOW_CARDINALITY_LIMIT = 20
_MAX_COMPARED_LABELS = 2_000


def read_labels(
    cells: pl.Series, kind: Kind | None, notes: list[str], known_labels: pl.Series | None = None
) -> Column:
    """Return a category or text column; if `kind` is None, text where most `cells` differ.

    Members of `known_labels` stay labels even if they match a missing-value token.
    """
    if (text_column := _read_plain_text(cells, kind)) is not None:
        return text_column
    raw_labels = cells.drop_nulls().unique()
    if raw_labels.is_in(_DITTO_MARKS).any() and cells[0] not in _DITTO_MARKS:
        notes.append(
            gettext(
                "In {name}, a ditto mark is read as the label above it.",
                name=quote_text(cells.name),
            )
        )
        is_ditto = pl.first().is_in(_DITTO_MARKS)
        previous_label = pl.when(~is_ditto).then(pl.first()).forward_fill()
        filled_cells = pl.when(is_ditto).then(previous_label).otherwise(pl.first())
        cells = cells.to_frame().select(filled_cells).to_series()
        raw_labels = cells.drop_nulls().unique()
    labels = raw_labels.str.strip_chars(PADDING)
    if labels.str.contains(r"[^ -~]").any():
        labels = labels.str.replace_all(r"\x1b\[[0-9;]*m|\r|\x00", "").str.normalize("NFC")
    new_labels = (
        labels if known_labels is None else labels.filter(~labels.is_in(known_labels.implode()))
    )
    missing_labels = _find_missing_labels(new_labels, cells, notes)
    labels = labels.set(labels.is_in(missing_labels), None)
    if kind is None:
        distinct_count = labels.drop_nulls().n_unique()
        raw_missing_labels = list(raw_labels.filter(labels.is_null()))
        present_count = cells.count() - int(
            cells.is_in(raw_missing_labels).sum() if raw_missing_labels else 0
        )
        min_distinct_fraction = 0.5 if distinct_count > _LOW_CARDINALITY_LIMIT else 0.9
        kind = "text" if distinct_count >= min_distinct_fraction * present_count else "category"
    if kind == "category" and len(labels) <= _MAX_COMPARED_LABELS:
        labels = _merge_variants(labels, raw_labels, cells, notes)
    sorted_labels = _sort_labels(labels.drop_nulls().unique())
    codes = _encode_labels(labels, sorted_labels)
    values = codes.cast(pl.Float64).gather(_encode_labels(cells, raw_labels)).to_numpy()
    return Column(cells.name, kind, values, sorted_labels.alias(""))


def _read_plain_text(cells: pl.Series, kind: Kind | None) -> Column | None:
    """Encode a long, high-cardinality ASCII column with one sort, or return None."""
    head_cells = cells.head(2 * _MAX_COMPARED_LABELS).drop_nulls()
    if kind == "category" or head_cells.n_unique() <= max(
        _MAX_COMPARED_LABELS, 0.99 * len(head_cells)
    ):
        return None
    if not cells.str.contains(r"^[!-~][ -~]*[!-~]$|^[0-9]$").all():
        return None
    if cells.filter(cells.str.len_bytes() < 12).str.to_lowercase().is_in(MISSING_LABELS).any():
        return None
    order = cells.arg_sort(nulls_last=True).head(cells.count())
    sorted_cells = cells.gather(order)
    is_new = sorted_cells.ne_missing(sorted_cells.shift())
    if kind is None and 2 * is_new.sum() < len(sorted_cells):
        return None
    values = np.full(len(cells), np.nan)
    values[order.to_numpy()] = is_new.to_numpy().cumsum() - 1
    return Column(cells.name, "text", values, sorted_cells.filter(is_new).alias(""))


def _encode_labels(cells: pl.Series, categories: pl.Series) -> pl.Series:
    return cells.cast(pl.Enum(categories), strict=False).to_physical()


def _sort_labels(labels: pl.Series) -> pl.Series:
    """Sort `labels` in natural order: alphabetically, but 2 before 10."""
    if len(labels) > _MAX_COMPARED_LABELS:
        return labels.sort()
    frame = labels.to_frame("label")
    label = pl.col("label")
    return frame.sort(
        label.cast(pl.Float64, strict=False),
        label.str.extract(r"^(\D*)").str.to_lowercase(),
        label.str.extract(r"(\d+)").cast(pl.Float64, strict=False).fill_null(-1),
        label,
        nulls_last=True,
    ).to_series()


def _find_missing_labels(labels: pl.Series, cells: pl.Series, notes: list[str]) -> list[str]:
    """Return the `labels` that are missing-value tokens in this column."""
    short_labels = labels.filter(labels.str.len_bytes() < 12)
    tokens = set(short_labels.filter(short_labels.str.to_lowercase().is_in(MISSING_LABELS)))
    if not tokens - {""}:
        return [""]
    other_labels = labels.filter(~labels.is_in(list(tokens))).unique()
    resembles_labels = {
        "NA": other_labels.str.contains("^[A-Z]{2}$").sum() >= max(len(other_labels) / 2, 1)
        or other_labels.is_in(["EMEA", "APAC", "LATAM"]).any(),
        "Na": other_labels.str.contains("^[A-Z][a-z]?$").all() and "No" not in other_labels,
        "Nan": other_labels.str.contains("^[A-Z][a-z]+$").all(),
        "Nat": True,
        "Null": other_labels.str.contains("^[A-Z][a-z]+$").all(),
        "-": "+" in other_labels,
        "--": "++" in other_labels,
    }
    name = quote_text(cells.name)
    for token in sorted(
        token for token in tokens if len(other_labels) and resembles_labels.get(token)
    ):
        tokens.remove(token)
        notes.append(
            gettext(
                "In {name}, {label} is read as a label like the others, not as missing.",
                name=name,
                label=quote_text(token),
            )
        )
    if reported_tokens := sorted(tokens - {""}):
        cell_count = int(cells.str.strip_chars(PADDING).is_in(reported_tokens).sum())
        token_list = format_list([quote_text(token) for token in reported_tokens])
        notes.append(
            ngettext(
                "In {name}, {tokens} is read as missing ({count:,} cell).",
                "In {name}, {tokens} is read as missing ({count:,} cells).",
                cell_count,
                name=name,
                tokens=token_list,
            )
        )
    return ["", *tokens]


def _merge_variants(
    labels: pl.Series, raw_labels: pl.Series, cells: pl.Series, notes: list[str]
) -> pl.Series:
    """Replace variants such as "North", "north" and "NORTH." by the most frequent one."""
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for label in labels.drop_nulls():
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        groups[key].add(label)
    variant_groups = {key: group for key, group in sorted(groups.items()) if len(group) > 1}
    if not variant_groups:
        return labels
    raw_counts = dict(cells.alias("cell").value_counts().iter_rows())
    label_counts: defaultdict[str, int] = defaultdict(int)
    for label, raw_label in zip(labels, raw_labels, strict=True):
        label_counts[label] += raw_counts[raw_label]
    replacements: dict[str, str] = {}
    distinct_pairs = []
    for key, group in variant_groups.items():
        modal_label, *variants = sorted(group, key=lambda label: (-label_counts[label], label))
        # Case is significant in short codes, genotypes (AaBb) and ratings (AAA, Aaa).
        if key != "no" and (len(set(key)) < 3 or re.fullmatch(r"((.)\2)+", key)):
            distinct_pairs.append(join_items([quote_text(modal_label), quote_text(variants[0])]))
        else:
            replacements |= dict.fromkeys(variants, modal_label)
    if replacements:
        pairs = [
            gettext("{variant} as {label}", variant=quote_text(variant), label=quote_text(label))
            for variant, label in islice(replacements.items(), 5)
        ]
        notes.append(
            gettext(
                "In {name}, spellings were joined: {pairs}.",
                name=quote_text(cells.name),
                pairs=format_list(pairs, len(replacements)),
            )
        )
    if distinct_pairs:
        notes.append(
            gettext(
                "In {name}, {pairs} are kept as different labels.",
                name=quote_text(cells.name),
                pairs=format_list(distinct_pairs),
            )
        )
    return labels.replace(replacements) if replacements else labels
