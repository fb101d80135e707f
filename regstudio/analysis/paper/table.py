"""Lay out several runs side by side. Their numbers come from `analysis.results`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_table import FitStatistic, list_fit_statistics
from regstudio.analysis.nested_test import NestedTest, compute_nested_test
from regstudio.analysis.paper.cells import (
    PaperCell,
    format_star_legend,
)
from regstudio.analysis.paper.notes import list_likelihood_notes, list_paper_notes
from regstudio.analysis.paper.options import PaperColumn, PaperTableOptions, PaperTableSpec
from regstudio.analysis.paper.rows import PaperRow, RowBuilder
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run

_MAX_DEFAULT_COLUMN_COUNT = 4
_FAILED_OUTCOMES = ("diverged", "failed", "separated")


@dataclass(frozen=True)
class PaperTable:
    titles: tuple[str, ...]
    column_span: int
    """The number of cells that each run has in a row: 2 with p-values, otherwise 1."""
    subheader: PaperRow
    """Each run's target, and the heading of its p-values."""
    sections: tuple[tuple[PaperRow, ...], ...]
    """The coefficients, then the fit statistics."""
    notes: tuple[str, ...]
    nested_tests: tuple[NestedTest | None, ...]
    """For each run, its test against the preceding one."""
    remarks: tuple[str, ...]
    """Why adjacent runs have no test. These are for the author, and not part of the table."""

    @property
    def header(self) -> PaperRow:
        """`titles` as a row, each followed by empty cells up to `column_span`."""
        padding = (PaperCell(),) * (self.column_span - 1)
        cells = (cell for title in self.titles for cell in (PaperCell(title), *padding))
        return (PaperCell(), *cells)

    @property
    def rows(self) -> list[PaperRow]:
        return [self.header, self.subheader, *(row for rows in self.sections for row in rows)]


def can_tabulate(run: Run) -> bool:
    has_answer = run.has_ended and run.last_step >= 0 and run.outcome not in _FAILED_OUTCOMES
    return has_answer and bool(get_coefficient_names(run.estimator))


def resolve_columns(spec: PaperTableSpec, runs: Sequence[Run]) -> tuple[PaperColumn, ...]:
    """Return the columns of `spec`; if none were chosen, the latest visible ones of `runs`."""
    numbers = [run.number for run in runs if can_tabulate(run)]
    if spec.columns is not None:
        return tuple(column for column in spec.columns if column.run_number in numbers)
    visible_numbers = [run.number for run in runs if run.number in numbers and not run.is_hidden]
    return tuple(map(PaperColumn, (visible_numbers or numbers)[-_MAX_DEFAULT_COLUMN_COUNT:]))


def format_default_title(run: Run, column_index: int) -> str:
    return run.name or f"({column_index + 1})"


def build_paper_table(
    runs: Sequence[Run], titles: Sequence[str] | None, options: PaperTableOptions
) -> PaperTable:
    """Build the table of `runs`. An empty entry of `titles` stands for the default title."""
    _check_columns(runs, titles)
    titles = tuple(
        " ".join(title.split()) or format_default_title(run, index)
        for index, (run, title) in enumerate(zip(runs, titles or [""] * len(runs), strict=True))
    )
    tests, remarks = _test_adjacent_runs(runs, titles)
    builder = RowBuilder(options)
    statistics_by_run = _collect_statistics(runs, tests)
    sections = (
        tuple(builder.iterate_coefficient_rows(runs)),
        tuple(builder.iterate_statistic_rows(statistics_by_run)),
    )
    notes = [*list_paper_notes(runs, titles, options), *list_likelihood_notes(runs)]
    titled_tests = zip(titles, tests, strict=True)
    if wald_titles := [title for title, test in titled_tests if test and test.is_wald]:
        notes.append(
            gettext(
                "{columns}: The test against the previous column is Wald's, with the larger "
                "model's standard errors.",
                columns=", ".join(wald_titles),
            )
        )
    if options.stars:
        notes.append(format_star_legend())
    subheader = builder.create_row(
        "", [(PaperCell(run.design.target.label), PaperCell("p")) for run in runs]
    )
    span = 1 + options.p_values
    return PaperTable(titles, span, subheader, sections, tuple(notes), tests, remarks)


def _check_columns(runs: Sequence[Run], titles: Sequence[str] | None) -> None:
    if not runs:
        raise InputError(gettext("A paper table needs at least one run with coefficients."))
    if titles is not None and len(titles) != len(runs):
        message = gettext(
            "The number of titles ({title_count:,}) must equal the number of runs ({run_count:,}).",
            title_count=len(titles),
            run_count=len(runs),
        )
        raise InputError(message, "titles")
    for run in runs:
        if not can_tabulate(run):
            message = gettext(
                "A paper table needs coefficients, and {run} ({model}) has none.",
                run=run.title,
                model=run.estimator.label,
            )
            if get_coefficient_names(run.estimator):
                message = gettext(
                    "There is no result in {run} to tabulate. {message}",
                    run=run.title,
                    message=run.message,
                )
            raise InputError(message)


def _test_adjacent_runs(
    runs: Sequence[Run], titles: Sequence[str]
) -> tuple[tuple[NestedTest | None, ...], tuple[str, ...]]:
    tests: list[NestedTest | None] = [None]
    remarks = []
    for pair, (first_title, second_title) in zip(pairwise(runs), pairwise(titles), strict=True):
        try:
            tests.append(compute_nested_test(*pair))
        except InputError as error:
            tests.append(None)
            remarks.append(
                gettext(
                    "{first} and {second}. {reason}",
                    first=first_title,
                    second=second_title,
                    reason=error,
                )
            )
    return tuple(tests), tuple(remarks)


def _collect_statistics(
    runs: Sequence[Run], tests: Sequence[NestedTest | None]
) -> list[list[list[FitStatistic]]]:
    """Return the statistics below the coefficients, indexed by group and then by run."""
    has_mixed_models = len({run.estimator.name for run in runs}) > 1
    has_mixed_families = len({run.design.family.name for run in runs}) > 1
    # A run without inference has no R² of its own, so all are compared by their training scores.
    needs_training_scores = any(get_fit_result(run).inference is None for run in runs)

    def list_properties(run: Run) -> Iterator[FitStatistic]:
        if has_mixed_models:
            yield FitStatistic("model", gettext("model"), run.estimator.label)
        if has_mixed_families:
            yield FitStatistic("family", gettext("family"), run.design.family.label)
        yield FitStatistic("rows", gettext("observations"), run.design.row_counts[Partition.TRAIN])

    def list_scores(run: Run) -> Iterator[FitStatistic]:
        for partition, scores in get_fit_result(run).scores.items():
            if partition != Partition.TRAIN or needs_training_scores:
                for metric, value in scores.headline.items():
                    key = f"{partition.key} {scores.get_column_key(metric)}"
                    label = gettext("{part} {metric}", part=partition.label, metric=metric)
                    yield FitStatistic(key, label, value, has_units=True)

    def list_tests(test: NestedTest | None) -> Iterator[FitStatistic]:
        if test is not None:
            name, df = test.statistic_name, test.degrees_of_freedom
            label = gettext("{statistic} against the previous column", statistic=name)
            yield FitStatistic(f"nested {name}", label, test.statistic, df, test.p)

    return [
        [list(list_properties(run)) for run in runs],
        [[item for item in list_fit_statistics(run) if item.is_in_paper] for run in runs],
        [list(list_scores(run)) for run in runs],
        [list(list_tests(test)) for test in tests],
    ]
