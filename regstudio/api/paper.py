"""`build_paper_table` and `compare_nested`, which take several results."""

from collections.abc import Iterable, Sequence

from regstudio.analysis.nested_test import NestedTest, compute_nested_test
from regstudio.analysis.paper import table as paper
from regstudio.analysis.paper.options import PaperTableOptions
from regstudio.api.blas import limit_blas_threads
from regstudio.api.data import PathLike, convert_path
from regstudio.api.keywords import (
    check_keyword_names,
    cite_keywords,
    convert_keyword_value,
    declare_keywords,
)
from regstudio.api.result import FitResult
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.paper.files import write_paper_table
from regstudio.export.paper.html import format_paper_html
from regstudio.export.paper.latex import format_paper_latex
from regstudio.export.paper.text import format_paper_text
from regstudio.i18n import gettext
from regstudio.options import Option, get_declared_options
from regstudio.project.configuration import convert_values

_OPTIONS = get_declared_options(PaperTableOptions)
_TITLES_OPTION = Option(gettext("Titles"), "", name="titles", value_type=tuple[str, ...])


class PaperTable:
    """Several results side by side. `print` shows it as text, and a notebook as HTML."""

    def __init__(self, table: paper.PaperTable, results: Sequence[FitResult]) -> None:
        self._table = table
        self._protected_paths = tuple(
            path for result in results for path in result._project.protected_paths
        )

    @property
    def remarks(self) -> tuple[str, ...]:
        """Why adjacent columns have no test."""
        return self._table.remarks

    def to_latex(self) -> str:
        """Return a `table` environment, which needs the booktabs package."""
        return format_paper_latex(self._table)

    def to_html(self) -> str:
        return str(format_paper_html(self._table))

    def save(self, path: PathLike) -> None:
        """Write a .tex, .html, .xlsx or .txt file. A data file is never overwritten."""
        write_paper_table(self._table, Destination(convert_path(path), self._protected_paths))

    def _repr_html_(self) -> str:
        return str(format_paper_html(self._table, "currentColor"))

    def __repr__(self) -> str:
        return format_paper_text(self._table)


def build_paper_table(
    results: FitResult | Iterable[FitResult], titles: Sequence[str] | None = None, **options: object
) -> PaperTable:
    """Lay out `results` side by side, with a test wherever adjacent ones are nested.

    `options` are `decimals`, `uncertainty` ("errors" or "intervals"), `ratios`, `p_values` and
    `stars`.
    """
    with cite_keywords():
        check_keyword_names(options, _OPTIONS)
        values = convert_values(options, _OPTIONS, convert_keyword_value)
        results = _check_results(results if isinstance(results, Iterable) else [results])
        if titles is not None:
            titles = convert_keyword_value(_TITLES_OPTION, titles)
        with limit_blas_threads():
            runs = [result._run for result in results]
            table = paper.build_paper_table(runs, titles, PaperTableOptions(**values))
        return PaperTable(table, results)


declare_keywords(build_paper_table, _OPTIONS)


def compare_nested(first: FitResult, second: FitResult) -> NestedTest:
    """Return the F or likelihood-ratio test of two linear fits, in either order, as R's `anova`.

    It is Wald's test if the larger model has robust, clustered or Newey-West errors. Raises
    `InputError` unless one model is a special case of the other, on the same rows, target,
    family and weights.
    """
    _check_results([first, second])
    with limit_blas_threads():
        return compute_nested_test(first._run, second._run)


def _check_results(results: Iterable[object]) -> list[FitResult]:
    checked_results = []
    for result in results:
        if not isinstance(result, FitResult):
            message = gettext(
                "Expected a result of fit() or load(), not {type_name}.",
                type_name=type(result).__name__,
            )
            raise InputError(message)
        checked_results.append(result)
    return checked_results
