"""The plain-text summary of a finished run, for the command line and the Python API."""

from collections.abc import Callable

from regstudio.analysis.advice import compute_advice
from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.results import ResultSummary, ResultTable, build_result_summary
from regstudio.i18n import gettext
from regstudio.training.run import Run


def collect_notes(run: Run, result_summary: ResultSummary) -> list[str]:
    """Return the notes on the data, the termination message, advice, and notes on the tables."""
    advice = compute_advice(run)
    return [*run.notes, run.message, *([advice.text] if advice else []), *result_summary.notes]


def format_text_summary(run: Run, format_note: Callable[[str], str] = str) -> str:
    result_summary = build_result_summary(run)
    notes = collect_notes(run, result_summary)
    if result_summary.has_deferred_tables:
        notes.append(
            gettext(
                "Likelihood-ratio tests of terms and marginal effects are slow at this size, and "
                "left out here. JSON, the report, exported tables and Python's `terms` and "
                "`marginal_effects` have them."
            )
        )
    blocks = [
        result_summary.equation,
        *map(_format_table, result_summary.tables),
        "\n".join(map(format_note, notes)),
        "\n".join(format_note(finding.message) for finding in compute_diagnostics(run)),
    ]
    return "\n\n".join(filter(None, blocks))


def _format_table(table: ResultTable) -> str:
    rows = [[table.title, *table.header[1:]]]
    rows += [
        [name, *(cell.replace("−", "-") for cell in cells)] for name, *cells in table.format_rows(8)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in rows
    )
