"""Write the paper table in the format that a path's suffix names."""

from collections.abc import Callable

from regstudio.analysis.paper.table import PaperTable
from regstudio.export.destination import Destination
from regstudio.export.paper.html import format_paper_page
from regstudio.export.paper.latex import format_paper_latex
from regstudio.export.paper.text import format_paper_text
from regstudio.export.paper.xlsx import build_paper_workbook

_FORMATTERS: dict[str, Callable[[PaperTable], str | bytes]] = {
    ".tex": format_paper_latex,
    ".html": format_paper_page,
    ".xlsx": build_paper_workbook,
    ".txt": lambda table: format_paper_text(table) + "\n",
}
PAPER_SUFFIXES = tuple(_FORMATTERS)


def write_paper_table(table: PaperTable, destination: Destination) -> None:
    content = _FORMATTERS[destination.validate_path(PAPER_SUFFIXES)](table)
    with destination.write_atomically() as temporary_path:
        temporary_path.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )
