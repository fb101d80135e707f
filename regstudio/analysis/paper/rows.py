"""The rows of the paper table, in which coefficients are matched by `Term`."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_table import FitStatistic
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.paper.cells import (
    DEFAULT_DECIMALS,
    UNDEFINED_CELL,
    PaperCell,
    Precision,
    choose_precision,
    create_count_cell,
    create_p_cell,
    format_stars,
)
from regstudio.analysis.paper.options import PaperTableOptions
from regstudio.analysis.ratios import get_coefficient_ratio_kind
from regstudio.analysis.reference_grid import format_predictor_label
from regstudio.analysis.results import (
    is_redundant,
    list_coefficient_entries,
)
from regstudio.formatting import format_p_relation
from regstudio.i18n import gettext
from regstudio.training.protocols import HasTerms, get_coefficient_names
from regstudio.training.run import Run

type PaperRow = tuple[PaperCell, ...]
"""A label, then `PaperTable.column_span` cells per run."""
type _Coefficient = dict[str, float]
"""An item of `list_coefficient_entries`."""


def _index_coefficients(run: Run, prefers_ratios: bool) -> dict[Hashable, _Coefficient]:
    """Return the coefficients of `run` by `Term`; a formula's parameters by name."""
    estimator, entries = run.estimator, list_coefficient_entries(run)
    if (inference := get_fit_result(run).inference) is not None and is_exact_fit(inference):
        entries = [entry if is_redundant(entry) else {"value": entry["value"]} for entry in entries]
    if prefers_ratios and get_coefficient_ratio_kind(run):
        entries = [entry if is_redundant(entry) else _convert_to_ratio(entry) for entry in entries]
    keys = estimator.basis.terms if isinstance(estimator, HasTerms) else None
    return dict(zip(keys or get_coefficient_names(estimator), entries, strict=True))


def _convert_to_ratio(entry: _Coefficient) -> _Coefficient:
    """Exponentiate the value and its limits. The standard error follows by the delta method."""
    with np.errstate(over="ignore"):
        ratio = entry | {
            key: float(np.exp(entry[key])) for key in ("value", "lower", "upper") if key in entry
        }
    return ratio | {"standard_error": entry.get("standard_error", math.nan) * ratio["value"]}


def _label_coefficients(runs: Sequence[Run]) -> dict[Hashable, str]:
    """Return a label for each key of `_index_coefficients`, in row order."""
    labels: dict[Hashable, str] = {}
    quoted_labels: dict[Hashable, str] = {}
    for run in runs:
        estimator = run.estimator
        names = get_coefficient_names(estimator)
        keys: Sequence[Hashable] = names
        quoted_names = [gettext("{name} (parameter)", name=name) for name in names]
        if isinstance(estimator, HasTerms):
            basis = estimator.basis
            factor_names = [factor.quoted_name for factor in basis.factors]
            keys, quoted_names = basis.terms, list(basis.format_terms(factor_names))
        for key, name, quoted_name in zip(keys, names, quoted_names, strict=True):
            labels.setdefault(key, name)
            quoted_labels.setdefault(key, quoted_name)
    counts = Counter(labels.values())
    # The intercept is the only falsy key.
    ordered_keys = sorted(labels, key=bool)
    return {
        key: (quoted_labels if counts[labels[key]] > 1 else labels)[key] for key in ordered_keys
    }


def _merge_orders(key_lists: Sequence[Sequence[str]]) -> list[str]:
    """Return the union of `key_lists`, with each new key before its successor in its own list."""
    merged_keys: list[str] = []
    for keys in key_lists:
        index = len(merged_keys)
        for key in reversed(keys):
            if key not in merged_keys:
                merged_keys.insert(index, key)
            index = merged_keys.index(key)
    return merged_keys


@dataclass(frozen=True)
class RowBuilder:
    options: PaperTableOptions

    def create_row(self, label: str, pairs: Sequence[tuple[PaperCell, PaperCell]]) -> PaperRow:
        """Join each run's (cell, p-value cell), omitting the latter unless `options.p_values`."""
        cells = (cell for pair in pairs for cell in pair[: 1 + self.options.p_values])
        return (PaperCell(label), *cells)

    def iterate_coefficient_rows(self, runs: Sequence[Run]) -> Iterator[PaperRow]:
        coefficients_by_run = [_index_coefficients(run, self.options.ratios) for run in runs]
        targets = [format_predictor_label(run.design) for run in runs]
        for key, label in _label_coefficients(runs).items():
            entries = [coefficients.get(key) for coefficients in coefficients_by_run]
            estimates = [
                (entry["value"], entry.get("standard_error", math.nan)) if entry else None
                for entry in entries
            ]
            precisions = self._choose_precisions(estimates, targets)
            blocks = list(map(self._format_coefficient, entries, precisions, strict=True))
            yield from self._iterate_block_rows(label, blocks)

    def iterate_statistic_rows(self, groups: list[list[list[FitStatistic]]]) -> Iterator[PaperRow]:
        for statistics_by_run in groups:
            indexed = [{item.key: item for item in items} for items in statistics_by_run]
            labels = {item.key: item.label for items in statistics_by_run for item in items}
            for key in _merge_orders([list(statistics) for statistics in indexed]):
                blocks = [self._format_statistic(statistics.get(key)) for statistics in indexed]
                yield from self._iterate_block_rows(labels[key], blocks)

    def _choose_precisions(
        self, estimates: Sequence[tuple[float, float] | None], targets: Sequence[str]
    ) -> list[Precision]:
        """Return each run's precision. Runs with the same target have the same units."""
        return [
            choose_precision(
                (
                    item
                    for item, other in zip(estimates, targets, strict=True)
                    if item and other == target
                ),
                self.options.decimals,
            )
            for target in targets
        ]

    def _iterate_block_rows(self, label: str, blocks: Sequence[_Block]) -> Iterator[PaperRow]:
        yield self.create_row(label, [(block.estimate, block.p) for block in blocks])
        if any(block.detail.text for block in blocks):
            yield self.create_row("", [(block.detail, PaperCell()) for block in blocks])

    def _format_coefficient(self, coefficient: _Coefficient | None, precision: Precision) -> _Block:
        if coefficient is None:
            return _Block()
        if is_redundant(coefficient):
            return _Block(PaperCell(gettext("omitted")))
        p, error = coefficient.get("p", math.nan), coefficient.get("standard_error", math.nan)
        estimate = precision.create_cell(coefficient["value"], self._format_stars(p))
        if not math.isfinite(error):
            return _Block(estimate)
        if self.options.uncertainty == "errors":
            detail = precision.create_error_cell(error)
        else:
            detail = precision.create_interval_cell(coefficient["lower"], coefficient["upper"])
        return _Block(estimate, create_p_cell(p), detail)

    def _format_statistic(self, statistic: FitStatistic | None) -> _Block:
        if statistic is None:
            return _Block()
        value, p = statistic.value, statistic.p
        if not isinstance(value, float):
            if value is None:
                return _Block(UNDEFINED_CELL)
            return _Block(PaperCell(value) if isinstance(value, str) else create_count_cell(value))
        precision = Precision(DEFAULT_DECIMALS, is_automatic=False)
        if statistic.has_units:
            precision = choose_precision([(value, math.nan)], self.options.decimals)
        estimate = precision.create_cell(value, self._format_stars(p))
        if not statistic.degrees_of_freedom:
            return _Block(estimate)
        detail = gettext("df = {df}", df=", ".join(map(str, statistic.degrees_of_freedom)))
        if not (self.options.p_values or self.options.stars):
            detail += f"; {format_p_relation(p)}"
        return _Block(estimate, create_p_cell(p), PaperCell(detail))

    def _format_stars(self, p: float) -> str:
        return format_stars(p) if self.options.stars else ""


@dataclass(frozen=True)
class _Block:
    """The cells of one run for one coefficient or statistic."""

    estimate: PaperCell = PaperCell()  # noqa: RUF009
    p: PaperCell = PaperCell()  # noqa: RUF009
    detail: PaperCell = PaperCell()  # noqa: RUF009
    """The cell below `estimate`."""
