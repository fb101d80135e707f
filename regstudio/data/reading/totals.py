"""Detection of aggregate rows. "Total" and "Max" are also names, so values are verified."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from regstudio.arrays import Bools, Floats, Ints
from regstudio.data.reading.cell_syntax import classify_cell, normalize_text
from regstudio.data.reading.grid import Row, format_excerpt
from regstudio.data.reading.layout import Layout, is_year
from regstudio.data.reading.numbers import infer_numbers
from regstudio.i18n import gettext

_SUM_WORDS = (
    r"(?:grand |sub-? ?)?tota(?:l[es]?|al|ux)\b|(?:gesamt|zwischen)?summe\b|(?:ins)?gesamt\b"
    r"|s[uo]mm?[ae]?\b|razem\b|итого|всего|합계|총계|소계|合計|合计|总计|総計|小計"
)
SUM_PATTERN = rf"(?i:^\W*(?:{_SUM_WORDS}|(?:all|overall)\b)| (?:sub)?total\W*$)"
"""Matches the label of a possible total, in Python and in polars."""
_SUM_LABEL = re.compile(SUM_PATTERN)
_BARE_SUM_LABEL = re.compile(rf"(?i)\W*(?:{_SUM_WORDS})\W*(?:\(.*\))?")
_MEAN_WORDS = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|평균|平均"
_MEAN_LABEL = re.compile(rf"(?i)\W*(?:{_MEAN_WORDS})\W*")
_EXTREME_LABEL = re.compile(r"(?i)\W*(?:min|max)\W*")
_STATISTICS: dict[str, Callable[[Floats], tuple[float, ...]]] = {
    _MEAN_WORDS: lambda x: (x.mean(),),
    "median": lambda x: (float(np.median(x)),),
    "min(?:imum)?": lambda x: (x.min(),),
    "max(?:imum)?": lambda x: (x.max(),),
    "count|n": lambda x: (len(x),),
    r"sd|(?:std?|standard)\.? ?dev\w*|std": lambda x: (x.std(ddof=1), x.std()),
    r"sem?|(?:std|standard)\.? ?err\w*": lambda x: (x.std(ddof=1) / len(x) ** 0.5,),
    "var(?:iance)?": lambda x: (x.var(ddof=1), x.var()),
}
_TAIL_ROW_COUNT = 10
_SAMPLE_ROW_COUNT = 1_000
_MAX_CHECKED_ROWS_PER_LABEL = 20
_MAX_LABELS_PER_COLUMN = 50
_MAX_UNLABELED_ROW_COUNT = 5_000
_MAX_COLUMN_COUNT = 20
_MIN_DISTINCT_SUMS = 100
"""A sum this many times its terms' common divisor is unlikely to match by chance."""


def find_total_rows(
    cells: pl.DataFrame,
    keep_mask: Bools,
    candidates: pl.DataFrame,
    layout: Layout,
    notes: list[str],
) -> list[int]:
    """Return the indices of totals, subtotals and closing statistics among the `keep_mask` rows.

    `candidates` are rows of `cells` that include every match of `SUM_PATTERN` in the first column.
    """
    if np.count_nonzero(keep_mask) < 3 or not layout.value_columns:
        return []
    detector = _TotalDetector(cells, keep_mask, layout)
    sum_labels = detector.find_sum_labels(candidates)
    statistic_indices = detector.find_statistic_rows()
    detector.exclude_rows([i for indices in sum_labels.values() for i in indices])
    detector.exclude_rows(statistic_indices)
    total_indices: list[int] = []
    unverified_indices: list[int] = []
    with np.errstate(all="ignore"):
        for (column, label), indices in sum_labels.items():
            # The rows of one label are classified together, so that no category is partly dropped.
            checked_indices = indices[:: -(-len(indices) // _MAX_CHECKED_ROWS_PER_LABEL)]
            if 2 * sum(detector.is_labeled_total(i, column) for i in checked_indices) > len(
                checked_indices
            ):
                total_indices += indices
            elif _BARE_SUM_LABEL.fullmatch(label) or column in layout.value_columns:
                unverified_indices += indices
        total_indices += [i for i in statistic_indices if detector.is_statistic(i)]
        if len(total_indices) == 1 and detector.is_isolated_extreme(total_indices[0]):
            total_indices = []
        total_indices = total_indices or detector.find_unlabeled_total()
    unverified_indices += [
        i
        for i in statistic_indices
        if total_indices or any(map(_MEAN_LABEL.fullmatch, detector.get_row(i)))
    ]
    if unverified_indices := sorted(set(unverified_indices) - set(total_indices)):
        notes.append(
            gettext(
                "Rows such as {excerpt} are kept as data, as their values do not summarise the "
                "other rows. Exclude them if they are totals.",
                excerpt=format_excerpt(detector.get_row(unverified_indices[0])),
            )
        )
    return sorted(set(total_indices))


class _TotalDetector:
    """Tests of rows against aggregates. Columns are parsed lazily, since most files need none."""

    def __init__(self, cells: pl.DataFrame, keep_mask: Bools, layout: Layout) -> None:
        self.cells, self.keep_mask, self.layout = cells, keep_mask, layout
        self.indices: Ints = np.flatnonzero(keep_mask)
        self.is_record = keep_mask.copy()
        self.numeric_columns = [j for j in layout.value_columns if j not in layout.temporal_columns]
        del self.numeric_columns[_MAX_COLUMN_COUNT:]
        self._numbers: dict[int, Floats] = {}
        self._boundaries: Ints = self.indices[:0]
        self._key_hashes: dict[tuple[int, ...], Ints] = {}

    def get_row(self, index: int) -> Row:
        return [cell or "" for cell in self.cells.row(index)]

    def get_numbers(self, column_index: int) -> Floats:
        if column_index not in self._numbers:
            self._numbers[column_index] = infer_numbers(self.cells.to_series(column_index))
        return self._numbers[column_index]

    def exclude_rows(self, indices: list[int]) -> None:
        """Exclude the candidate totals at `indices` from the sums that rows are compared with."""
        self.is_record[indices] = False
        self._boundaries = np.union1d(self._boundaries, np.array(indices, np.int64))

    def find_sum_labels(self, candidates: pl.DataFrame) -> dict[tuple[int, str], list[int]]:
        """Map (column, label) to row indices. Only a column with a match in a sample is scanned."""
        first_column = self.layout.first_column
        columns = [
            j
            for j in range(first_column, self.cells.width)
            if j < first_column + 4 or j not in self.layout.value_columns
        ][:_MAX_COLUMN_COUNT]
        cells = self.cells[:, columns]
        sample = pl.concat(
            [cells.head(_SAMPLE_ROW_COUNT), cells.tail(_SAMPLE_ROW_COUNT), candidates[:, columns]]
        )
        values = pl.concat([column.unique() for column in sample]).drop_nulls()
        sampled_labels = values.filter(values.str.contains(SUM_PATTERN)).to_list()
        labels: dict[tuple[int, str], list[int]] = defaultdict(list)
        is_unassigned = self.keep_mask.copy()
        for j, sampled_cells in zip(columns, sample if sampled_labels else (), strict=False):
            if sampled_cells.is_in(sampled_labels).any():
                column = self.cells.to_series(j)
                is_match = column.str.contains(SUM_PATTERN).fill_null(False).to_numpy()
                indices = np.flatnonzero(is_match & is_unassigned)
                is_unassigned[indices] = False
                matches = column.gather(indices)
                # Many labels, such as "East Total" for each region, are checked as one.
                is_pooled = matches.n_unique() > _MAX_LABELS_PER_COLUMN
                for index, label in zip(indices.tolist(), matches, strict=True):
                    labels[j, "" if is_pooled else normalize_text(label)].append(index)
        return labels

    def find_statistic_rows(self) -> list[int]:
        """Return the final rows whose label names a statistic and occurs nowhere else."""
        statistic_indices = []
        for index in self.indices[: -_TAIL_ROW_COUNT - 1 : -1].tolist():
            row = self.get_row(index)
            if (match := _match_statistic(row)) is not None:
                if (self.cells.to_series(match[0]) == row[match[0]]).sum() > 1:
                    break
                statistic_indices.append(index)
            elif not any(map(_SUM_LABEL.search, row[:_MAX_COLUMN_COUNT])):
                break
        return statistic_indices

    def is_statistic(self, index: int) -> bool:
        """Return whether every number in row `index` is the statistic that its label names."""
        row = self.get_row(index)
        if (match := _match_statistic(row)) is None:
            return False
        label_column, compute_statistic = match
        if label_column in self.layout.value_columns and _MEAN_LABEL.fullmatch(row[label_column]):
            return True  # Unlike "Max" and "Std", "Mean" does not name a control sample.
        columns = [
            (j, value, terms)
            for j, value, terms in self._iterate_columns(index, np.flatnonzero(self.is_record))
            if j > label_column
        ]
        return bool(columns) and all(
            len(terms) > 1
            and any(_is_close(row[j], value, result) for result in compute_statistic(terms))
            for j, value, terms in columns
        )

    def is_isolated_extreme(self, index: int) -> bool:
        """Return whether row `index` has the label "Max" or "Min", so may be a tied record."""
        return any(
            _EXTREME_LABEL.fullmatch(cell) and j not in self.layout.value_columns
            for j, cell in enumerate(self.get_row(index)[: self.layout.first_column + 2])
        )

    def is_labeled_total(self, index: int, label_column: int) -> bool:
        row = self.get_row(index)
        for members in self._iterate_groups(index, label_column):
            if self._matches_sums(index, label_column, members):
                return True
        is_last = not self.is_record[index:].any()
        if not is_last and self.is_record[:index].any():
            return False
        columns = list(self._iterate_columns(index, np.flatnonzero(self.is_record)))
        is_bare = bool(_BARE_SUM_LABEL.fullmatch(normalize_text(row[label_column])))
        if is_bare and is_last and label_column in self.layout.value_columns:
            return True
        # A total of rows that were filtered afterwards is at least the sum of those that remain.
        if is_bare and any(
            len(terms) > 2 and value >= max(0.95 * terms.sum(), 1.5 * terms.max()) > 0
            for _, value, terms in columns
        ):
            return True
        return len(columns) > 0 and all(
            len(terms) > 2 and _is_close(row[j], value, float(terms.mean()))
            for j, value, terms in columns
        )

    def find_unlabeled_total(self) -> list[int]:
        """Return the first or last row's index if it sums the others, as a country its regions."""
        if len(self.indices) < 4:
            return []
        for index, neighbors in (
            (int(self.indices[-1]), self.indices[-51:-1]),
            (int(self.indices[0]), self.indices[1:51]),
        ):
            labels = self.cells.to_series(self.layout.first_column).gather([index, *neighbors[:3]])
            is_empty = [classify_cell(label or "") == "empty" for label in labels]
            lacks_label = is_empty[0] and not any(is_empty[1:])
            is_small = len(self.indices) <= _MAX_UNLABELED_ROW_COUNT
            is_candidate = (lacks_label or (is_small and len(self.indices) > 4)) and any(
                self._exceeds_neighbors(index, j, neighbors) for j in self.numeric_columns[:5]
            )
            if is_candidate and self._is_exact_total(index, lacks_label):
                return [index]
        return []

    def _exceeds_neighbors(self, index: int, column: int, neighbors: Ints) -> bool:
        """Return whether row `index` exceeds `neighbors`, without parsing the whole `column`."""
        numbers = infer_numbers(self.cells.to_series(column).gather([index, *neighbors]))
        return bool(abs(numbers[0]) > 1.2 * np.nan_to_num(abs(numbers[1:])).max())

    def _is_exact_total(self, index: int, lacks_label: bool) -> bool:
        """Return whether the large numbers in row `index` are all sums, beyond chance."""
        row, members = self.get_row(index), self.indices[self.indices != index]
        summed_columns: list[Floats] = []
        for j, value, terms in self._iterate_columns(index, members):
            if len(terms) > 2 and _is_close(row[j], value, float(terms.sum())):
                # In a series that doubles, each term is the sum of the previous ones.
                if abs(value) > abs(terms).max() and value != 2 * terms.max():
                    summed_columns.append(terms)
            elif not len(terms) or not terms.min() <= value <= terms.max():
                return False
        # Proportional columns, such as x and 2x, are one piece of evidence.
        is_repeated = any(
            len(a) != len(b) or not np.allclose(a / a.sum(), b / b.sum())
            for a, b in pairwise(summed_columns)
        )
        return is_repeated or any(
            lacks_label or _is_improbable_sum(terms) for terms in summed_columns
        )

    def _matches_sums(self, index: int, label_column: int, members: Ints) -> bool:
        """Return whether row `index` sums `members`. A value within their range is neutral."""
        row = self.get_row(index)
        match_count = conflict_count = column_count = 0
        is_improbable = False
        for j, value, terms in self._iterate_columns(index, members):
            if not len(terms) or (j < label_column and (terms == value).all()):
                continue
            column_count += 1
            is_large = _is_improbable_sum(terms)
            # Each term of a published total may be rounded.
            tolerance = min(1 + len(terms) ** 0.5, 5) if is_large else 1
            if value != 0 and _is_close(row[j], value, float(terms.sum()), tolerance):
                match_count += 1
                is_improbable |= is_large and len(terms) > 1 and value > float(terms.max())
            elif not terms.min() <= value <= terms.max():
                conflict_count += 1
        if len(members) == 1:
            return len(self._boundaries) > 1 and 0 < match_count == column_count
        if len(self._boundaries) == 1 and len(members) < len(self.indices) - 1:
            # Some run of adjacent rows matches one small number by chance.
            match_count *= is_improbable or match_count > 1
        return match_count >= max(conflict_count, 1) and (
            is_improbable or 2 * match_count >= column_count
        )

    def _iterate_columns(self, index: int, members: Ints) -> Iterator[tuple[int, float, Floats]]:
        """Yield (column index, value, values of `members`) for each number in row `index`."""
        for j in self.numeric_columns:
            numbers = self.get_numbers(j)
            if not np.isnan(numbers[index]):
                terms = numbers[members]
                yield j, float(numbers[index]), terms[~np.isnan(terms)]

    def _iterate_groups(self, index: int, label_column: int) -> Iterator[Ints]:
        """Yield the indices of the records above `index`, below it, with its keys, and of all."""
        boundaries = self._boundaries
        boundary_index = int(np.searchsorted(boundaries, index))
        start = boundaries[boundary_index - 1] + 1 if boundary_index else 0
        end = (
            boundaries[boundary_index + 1]
            if boundary_index + 1 < len(boundaries)
            else len(self.keep_mask)
        )
        yield start + np.flatnonzero(self.is_record[start:index])
        yield index + np.flatnonzero(self.is_record[index:end])
        row = self.get_row(index)
        key_columns = tuple(
            j
            for j, cell in enumerate(row[:_MAX_COLUMN_COUNT])
            if j != label_column
            and classify_cell(cell) != "empty"
            and not _SUM_LABEL.search(cell)
            and (j < label_column or j not in self.numeric_columns or is_year(cell))
        )
        if key_columns:
            if key_columns not in self._key_hashes:
                keys = self.cells[:, list(key_columns)]
                self._key_hashes[key_columns] = keys.hash_rows().to_numpy()
            hashes = self._key_hashes[key_columns]
            yield np.flatnonzero((hashes == hashes[index]) & self.is_record)
        yield np.flatnonzero(self.is_record)


def _match_statistic(row: Row) -> tuple[int, Callable[[Floats], tuple[float, ...]]] | None:
    """Return the column of a label such as "Mean", and the function that the label names."""
    for j, cell in enumerate(row[:10]):
        if classify_cell(cell) == "word":
            for pattern, compute_statistic in _STATISTICS.items():
                if re.fullmatch(rf"(?i)\W*(?:{pattern})\W*", cell):
                    return j, compute_statistic
    return None


def _is_improbable_sum(terms: Floats) -> bool:
    scaled_terms = np.abs(terms[np.abs(terms) < 1e12]) * 1e6
    divisor = np.gcd.reduce(scaled_terms.round().astype(np.int64))
    return bool(divisor and scaled_terms.sum() >= _MIN_DISTINCT_SUMS * float(divisor))


def _is_close(cell: str, value: float, expected: float, tolerance: float = 1) -> bool:
    """Return whether `value` is `expected` within `tolerance` rounding errors of `cell`."""
    decimals = re.search(r"[.,](\d+)\D*$", cell)
    digit_count = (len(decimals[1]) if decimals else 0) + 2 * ("%" in cell)
    error = 0.51 * tolerance * 10.0**-digit_count
    return bool(abs(expected - value) <= error + 1e-9 * abs(value))
