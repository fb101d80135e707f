"""The paper table as aligned or tab-separated text."""

from regstudio.analysis.paper.table import PaperTable
from regstudio.export.spreadsheet import format_rows_as_tsv


def format_paper_text(table: PaperTable) -> str:
    """Format `table` for a fixed-width font."""
    texts = [[cell.full_text for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.center, cells, widths[1:], strict=True)])
        for label, *cells in texts
    ]
    rule, end = "-" * len(lines[0]), len(lines)
    for section in reversed(table.sections):
        end -= len(section)
        lines.insert(end, rule)
    return "\n".join(line.rstrip() for line in (rule, *lines, rule, *table.notes))


def format_paper_tsv(table: PaperTable) -> str:
    rows = [[cell.full_text for cell in row] for row in table.rows]
    return format_rows_as_tsv([*rows, [], *([note] for note in table.notes)])
