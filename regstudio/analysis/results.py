"""A run's results as plain tables, which the window, the terminal and the report all show."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from operator import attrgetter

import numpy as np

from regstudio.analysis.adjusted_means import Estimate, compute_adjusted_means
from regstudio.analysis.directions import get_likelihood_solution
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import (
    compute_standardizing_factors,
    compute_term_statistics,
)
from regstudio.analysis.fit_table import list_fit_statistics
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.likelihood_statistics import (
    compute_weighted_vif,
)
from regstudio.analysis.marginal_effects import (
    MarginalEffect,
    compute_marginal_effects,
    has_marginal_effects,
    list_marginal_effect_notes,
)
from regstudio.analysis.ratios import (
    count_ratio_digits,
    find_baseline_terms,
    get_coefficient_ratio_kind,
    get_ratio_kind,
)
from regstudio.analysis.reference_grid import format_predictor_label, list_scale_functions
from regstudio.analysis.result_notes import list_result_notes
from regstudio.analysis.term_tests import compute_term_tests, has_joint_tests, requires_refits
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.fit_filter import count_filtered_rows
from regstudio.data.partitions import Partition
from regstudio.families.binomial import BinomialFamily
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.training.protocols import HasPenalty, HasTerms, get_coefficient_names
from regstudio.training.run import Run

Cell = str | int | float | None


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    """The first cell of a row is its label. None is an undefined value."""
    key: str = ""
    """The untranslated identifier of the table."""
    column_keys: tuple[str, ...] = ()
    """The untranslated header, which exported files use. Empty if the table is only displayed."""

    @classmethod
    def from_rows(
        cls,
        title: str,
        header: Iterable[str],
        rows: Iterable[Iterable[Cell]],
        *,
        key: str,
        column_keys: Iterable[str] = (),
    ) -> ResultTable:
        """Build a table in which non-finite cells are None."""
        finite_rows = tuple(tuple(map(_replace_non_finite, row)) for row in rows)
        return cls(title, tuple(header), finite_rows, key, tuple(column_keys))

    def format_rows(self, digits: int = 6) -> list[list[str]]:
        """Format the cells to `digits` significant digits; test statistics to fewer."""
        if self.key == "ratios":
            return [[_format_ratio(cell, digits) for cell in row] for row in self.rows]
        column_keys = self.column_keys or ("",) * len(self.header)
        return [
            [
                _format_statistic(key, cell, digits)
                for key, cell in zip(column_keys, row, strict=True)
            ]
            for row in self.rows
        ]


_MAX_DIGITS_BY_COLUMN_KEY = {"t": 4, "z": 4, "F": 4, "χ²": 4, "p": 3, "standardized": 4, "VIF": 3}
_MAX_DISPLAYED_VIF = 1e6
_MAX_EAGER_COST = 1e9


def _format_ratio(cell: Cell, digits: int) -> str:
    return format_cell(
        cell, count_ratio_digits(cell, digits) if isinstance(cell, float) else digits
    )


def _format_statistic(column_key: str, cell: Cell, digits: int) -> str:
    """Format `cell`, as a bound where its digits carry no information."""
    # A p-value of 0 is a floating-point underflow.
    if (column_key, cell) == ("p", 0):
        return "<1e−300"
    if column_key == "VIF" and isinstance(cell, float) and cell > _MAX_DISPLAYED_VIF:
        return f">{format_number(_MAX_DISPLAYED_VIF)}"
    return format_cell(cell, min(digits, _MAX_DIGITS_BY_COLUMN_KEY.get(column_key, digits)))


@dataclass(frozen=True)
class ResultSummary:
    equation: str
    tables: tuple[ResultTable, ...]
    notes: tuple[str, ...]
    """Notes on interpreting the tables. Notes on the data and the training are in `run.notes`."""
    has_deferred_tables: bool = False
    """Whether term tests or marginal effects were left out, because they are slow."""


def format_cell(cell: Cell, digits: int = 6) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return cell
    return f"{cell:,}" if isinstance(cell, int) else format_number(cell, digits)


def build_result_summary(run: Run, includes_slow_tables: bool = False) -> ResultSummary:
    """Build the equation, the non-empty tables and the notes of an ended `run`."""
    equation = run.estimator.format_equation(run.get_parameters(run.final_step), 6)
    result = get_fit_result(run)
    has_tests, has_effects = has_informative_term_tests(run), has_marginal_effects(result)
    is_deferred = not includes_slow_tables and (
        (has_effects or (has_tests and requires_refits(result))) and _is_large_likelihood(run)
    )
    if is_deferred:
        has_tests, has_effects = has_tests and not requires_refits(result), False
    tables = (
        build_coefficient_table(run),
        build_ratio_table(run),
        *([build_term_test_table(run)] if has_tests else []),
        *([build_marginal_effect_table(run)] if has_effects else []),
        build_means_table(run),
        build_contrast_table(run),
        build_fit_table(run),
        build_score_table(run),
        build_row_count_table(run),
    )
    notes = (
        *list_result_notes(run),
        *(list_marginal_effect_notes(result) if has_effects else ()),
        *compute_adjusted_means(result).notes,
    )
    return ResultSummary(equation, tuple(t for t in tables if t.rows), notes, is_deferred)


def has_informative_term_tests(run: Run) -> bool:
    """Return whether the term tests differ from the coefficients' tests and the overall test."""
    estimator = run.estimator
    has_several_effects = isinstance(estimator, HasTerms) and len(estimator.basis.effects) > 1
    return has_joint_tests(estimator) or (
        has_several_effects and requires_refits(get_fit_result(run))
    )


def _is_large_likelihood(run: Run) -> bool:
    """Return whether a refit for each effect would take more than about half a second."""
    solution = get_likelihood_solution(run.estimator)
    assert solution is not None
    term_count, row_count = len(solution.parameters), run.design.row_counts[Partition.TRAIN]
    # Evaluating a row's loss costs about as much as 400 entries of its Hessian.
    return len(solution.basis.effects) * row_count * (term_count**2 + 400) > _MAX_EAGER_COST


def compute_coefficient_statistics(run: Run) -> dict[str, Floats]:
    """Return the valid statistics of `run` by JSON key, with an entry per coefficient."""
    estimator, inference = run.estimator, get_fit_result(run).inference
    with np.errstate(all="ignore"):
        statistics = {"value": run.compute_coefficients(run.final_step)}
        if inference is not None:
            test_factor = np.nan if is_exact_fit(inference) else 1
            statistics |= {"standard_error": inference.standard_errors}
            statistics |= {
                "t": inference.t_values * test_factor,
                "p": inference.p_values * test_factor,
            }
            statistics |= dict(zip(("lower", "upper"), inference.confidence_intervals, strict=True))
        if isinstance(estimator, HasTerms):
            design, term_spec = run.design, estimator.term_spec
            factors = compute_standardizing_factors(design, term_spec)
            statistics["standardized"] = statistics["value"] * factors
            # A VIF describes the variance of the least-squares estimate, which a penalty reduces.
            if design.family.allows_target_scaling and not isinstance(estimator, HasPenalty):
                statistics["vif"] = compute_term_statistics(design, term_spec).vif
            elif inference is not None:
                statistics["vif"] = compute_weighted_vif(inference, term_spec.intercept)
    return statistics


def compute_ratio_statistics(run: Run) -> dict[str, Floats]:
    """Return odds, rate or mean ratios and their limits by JSON key; empty if `run` has none.

    The entry of a redundant term is NaN. So is the intercept's, which is not a ratio.
    """
    if get_coefficient_ratio_kind(run) is None:
        return {}
    assert isinstance(run.estimator, HasTerms)
    is_ratio = ~find_baseline_terms(run.estimator.basis)
    logarithms = {"ratio": run.compute_coefficients(run.final_step)}
    if (inference := get_fit_result(run).inference) is not None:
        is_ratio &= inference.linearization.is_estimable
        logarithms["ratio_lower"], logarithms["ratio_upper"] = inference.confidence_intervals
    with np.errstate(over="ignore"):
        return {key: np.where(is_ratio, np.exp(value), np.nan) for key, value in logarithms.items()}


def build_ratio_table(run: Run) -> ResultTable:
    statistics, kind = compute_ratio_statistics(run), get_coefficient_ratio_kind(run)
    if kind is None:
        return ResultTable("", (), (), "ratios")
    columns = [("term", gettext("term")), (kind.key, kind.label)]
    if inference_columns := _get_inference_columns(get_fit_result(run).inference):
        columns += [inference_columns["lower"], inference_columns["upper"]]
    column_keys, header = zip(*columns, strict=True)
    names, arrays = get_coefficient_names(run.estimator), statistics.values()
    rows = zip(names, *(values.tolist() for values in arrays), strict=True)
    ratios = (row for row in rows if not math.isnan(row[1]))
    return ResultTable.from_rows(kind.title, header, ratios, key="ratios", column_keys=column_keys)


def list_coefficient_entries(run: Run) -> list[dict[str, float]]:
    """Return `compute_coefficient_statistics` as one dictionary per coefficient."""
    statistics = compute_coefficient_statistics(run)
    rows = zip(*(values.tolist() for values in statistics.values()), strict=True)
    return [dict(zip(statistics, row, strict=True)) for row in rows]


def is_redundant(entry: dict[str, float]) -> bool:
    """Return whether an item of `list_coefficient_entries` was left out of the fit."""
    return entry["value"] == 0 and math.isnan(entry.get("standard_error", 0))


def build_coefficient_table(run: Run) -> ResultTable:
    statistics, inference = compute_coefficient_statistics(run), get_fit_result(run).inference
    # Statistic -> (column key, heading).
    columns = {
        "term": ("term", gettext("term")),
        "value": ("coefficient", gettext("coefficient")),
        "standardized": ("standardized", gettext("standardized")),
        "vif": ("VIF", gettext("VIF")),
    }
    columns |= _get_inference_columns(inference)
    column_keys, header = zip(*(columns[name] for name in ("term", *statistics)), strict=True)
    rows = zip(
        get_coefficient_names(run.estimator),
        *(values.tolist() for values in statistics.values()),
        strict=True,
    )
    return ResultTable.from_rows(
        gettext("Coefficients"), header, rows, key="coefficients", column_keys=column_keys
    )


def _get_inference_columns(inference: Inference | None) -> dict[str, tuple[str, str]]:
    """Return the (column key, heading) of each statistic that `inference` provides."""
    if inference is None:
        return {}
    spec, level = inference.covariance_spec, inference.confidence_label
    return {
        "standard_error": (spec.error_key, spec.error_heading),
        "t": (inference.statistic_name,) * 2,
        "p": ("p", "p"),
        "lower": (f"lower {level}", gettext("lower {level}", level=level)),
        "upper": (f"upper {level}", gettext("upper {level}", level=level)),
    }


def build_marginal_effect_table(run: Run) -> ResultTable:
    columns = {"name": ("column", gettext("column")), "value": ("effect", gettext("effect"))}
    effects = compute_marginal_effects(get_fit_result(run))
    title = gettext("Average marginal effects")
    return _build_estimate_table(run, title, "marginal_effects", columns, effects)


def build_means_table(run: Run) -> ResultTable:
    adjusted = compute_adjusted_means(get_fit_result(run))
    title = gettext("Adjusted means of {column}", column=adjusted.column)
    columns = {"name": ("level", adjusted.column), "value": _get_mean_column(run.design)}
    return _build_estimate_table(run, title, "means", columns, adjusted.means)


def _get_mean_column(design: Design) -> tuple[str, str]:
    """Return the (column key, heading) of adjusted means."""
    if isinstance(design.family, QuantileFamily):
        return "quantile", gettext("quantile")
    if isinstance(design.family, BinomialFamily):
        return "probability", gettext("probability")
    if design.target.size_column is not None:
        return "rate", gettext("rate")
    if design.target.transform == "log":
        return "geometric mean", gettext("geometric mean")
    if design.target.transform:
        return "back-transformed mean", gettext("back-transformed mean")
    return "mean", gettext("mean")


def build_contrast_table(run: Run) -> ResultTable:
    adjusted = compute_adjusted_means(get_fit_result(run))
    value_column = ("difference", gettext("difference"))
    if kind := get_ratio_kind(run.design):
        value_column = (kind.key, kind.label)
    elif adjusted.has_ratios:
        value_column = ("ratio", gettext("ratio"))
    elif list_scale_functions(run.design):
        scale = format_predictor_label(run.design)
        value_column = (f"difference in {scale}", gettext("difference in {scale}", scale=scale))
    columns = {"name": ("contrast", gettext("contrast")), "value": value_column}
    title = gettext("Contrasts (Tukey)")
    return _build_estimate_table(run, title, "contrasts", columns, adjusted.contrasts)


def _build_estimate_table(
    run: Run,
    title: str,
    key: str,
    columns: dict[str, tuple[str, str]],
    estimates: Sequence[Estimate | MarginalEffect],
) -> ResultTable:
    """Tabulate the fields in `columns`, and the inference statistics that `estimates` have."""
    columns = columns | {
        name: column
        for name, column in _get_inference_columns(get_fit_result(run).inference).items()
        if estimates and hasattr(estimates[0], name)
    }
    column_keys, header = zip(*columns.values(), strict=True)
    rows = map(attrgetter(*columns), estimates)
    return ResultTable.from_rows(title, header, rows, key=key, column_keys=column_keys)


def build_fit_table(run: Run) -> ResultTable:
    rows: list[tuple[str, Cell]] = []
    for item in list_fit_statistics(run):
        if df := ", ".join(map(str, item.degrees_of_freedom)):
            p_label = gettext("p of {statistic}", statistic=item.label)
            rows += [(f"{item.label}({df})", item.value), (p_label, item.p)]
        else:
            rows.append((item.label, item.value))
    header = (gettext("figure"), gettext("value"))
    return ResultTable.from_rows(gettext("Fit"), header, rows, key="fit")


def build_term_test_table(run: Run) -> ResultTable:
    inference = get_fit_result(run).inference
    name = "F" if inference is None else inference.joint_statistic_name
    return ResultTable.from_rows(
        gettext("Term tests (type II)"),
        (gettext("term"), gettext("df"), name, "p"),
        map(astuple, compute_term_tests(get_fit_result(run))),
        key="terms",
        column_keys=("term", "df", name, "p"),
    )


def build_score_table(run: Run) -> ResultTable:
    rows: list[tuple[Cell, ...]] = [
        (partition.label, run.design.row_counts[partition], *scores.labeled_values.values())
        for partition, scores in get_fit_result(run).scores.items()
    ]
    header = (gettext("part"), gettext("rows"), *run.design.family.scores_type.labels)
    return ResultTable.from_rows(gettext("Scores"), header, rows, key="scores")


def build_row_count_table(run: Run) -> ResultTable:
    design, source = run.design, run.design.source
    rows = [
        (gettext("used"), len(design.y)),
        (gettext("dropped"), design.dropped_count),
        (gettext("excluded"), len(source.table.get_row_indices(source.excluded_row_ids))),
    ]
    if source.setup.where:
        rows.append((gettext("filtered out"), count_filtered_rows(source)))
    header = (gettext("rows"), gettext("count"))
    return ResultTable.from_rows(gettext("Rows"), header, rows, key="rows")


def _replace_non_finite(cell: Cell) -> Cell:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
