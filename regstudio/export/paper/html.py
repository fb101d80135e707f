"""The paper table as HTML. Styles are inline, because word processors discard style sheets."""

from collections.abc import Callable

from regstudio.analysis.paper.cells import PaperCell
from regstudio.analysis.paper.rows import PaperRow
from regstudio.analysis.paper.table import PaperTable
from regstudio.export.markup import Html, build_element
from regstudio.export.spreadsheet import escape_formula_cells
from regstudio.i18n import gettext

_CHARSET = Html('<meta charset="utf-8">')
_CELL_STYLE = "padding:1px 8px;white-space:nowrap;font-weight:normal;"
_EXCEL_TEXT_STYLE = r"mso-number-format:'\@';"
"""Without it, Excel reads a pasted standard error such as (0.12) as a negative number."""


def format_paper_html(
    table: PaperTable, rule_color: str = "black", escape_text: Callable[[str], str] = str
) -> Html:
    """Return the table element and its notes. `escape_text` is applied to all but numbers."""

    def build_cell(tag: str, cell: PaperCell, style: str, **attributes: str) -> Html:
        text = escape_text(cell.text) if cell.kind == "text" and cell.text else cell.text
        style = _CELL_STYLE + _EXCEL_TEXT_STYLE * (cell.kind == "error") + style
        # LibreOffice ignores the font size of a cell, but not that of a span.
        content = build_element("span", text + cell.stars, style="font-size:10pt").rstrip()
        return build_element(tag, Html(content), style=style, **attributes)

    def build_row(tag: str, row: PaperRow, style: str = "", span: int = 1) -> Html:
        cells = (
            build_cell(tag, cell, style, align="center", colspan=str(span)) for cell in row[1:]
        )
        return build_element("tr", build_cell(tag, row[0], style, align="left"), *cells)

    top_rule, bottom_rule = (f"border-{side}:1px solid {rule_color};" for side in ("top", "bottom"))
    titles = tuple(map(PaperCell, ("", *table.titles)))
    head = build_element(
        "thead",
        build_row("th", titles, top_rule, table.column_span),
        build_row("th", table.subheader, bottom_rule),
    )
    rows = (
        build_row("td", row, bottom_rule * (index == len(section) - 1))
        for section in table.sections
        for index, row in enumerate(section)
    )
    body = build_element("tbody", *rows)
    element = build_element("table", head, body, cellspacing="0", style="border-collapse:collapse")
    notes = (
        build_element("p", escape_text(note), style="margin-top:0;margin-bottom:0;font-size:9pt")
        for note in table.notes
    )
    return Html(element + "".join(notes))


def format_clipboard_html(table: PaperTable) -> str:
    """Return HTML that is also safe to paste into a spreadsheet."""
    return _CHARSET + format_paper_html(
        table, escape_text=lambda text: escape_formula_cells([text])[0]
    )


def format_paper_page(table: PaperTable) -> str:
    head = build_element("head", _CHARSET, build_element("title", gettext("Regression results")))
    body = build_element("body", format_paper_html(table))
    return f"<!DOCTYPE html>\n{build_element('html', head, body)}"
