"""The paper table as a workbook. A cell holds the unrounded number, and its format rounds it."""

import io
from functools import cache
from typing import Any

from regstudio.analysis.paper.cells import PaperCell
from regstudio.analysis.paper.table import PaperTable
from regstudio.export.spreadsheet import write_text_cell
from regstudio.formatting import MIN_DISPLAYED_P

_MAX_COLUMN_WIDTH = 60


def build_paper_workbook(table: PaperTable) -> bytes:
    from xlsxwriter import Workbook

    archive = io.BytesIO()
    with Workbook(archive, {"in_memory": True}) as workbook:
        _fill_sheet(workbook, table)
    return archive.getvalue()


def _fill_sheet(workbook: Any, table: PaperTable) -> None:
    sheet, rows = workbook.add_worksheet(), table.rows
    sheet.fit_to_pages(1, 0)
    create_format = cache(lambda **properties: workbook.add_format(properties))
    section_ends = [1]
    for section in table.sections:
        section_ends.append(section_ends[-1] + len(section))
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            alignment = "center" if row_index else "center_across"
            style = create_format(
                num_format=_get_number_format(cell),
                align=alignment if column_index else "left",
                top=int(row_index == 0),
                bottom=int(row_index in section_ends),
            )
            if cell.value is not None:
                sheet.write_number(row_index, column_index, cell.value, style)
            elif cell.text:
                write_text_cell(sheet, row_index, column_index, cell.text, style)
            else:
                sheet.write_blank(row_index, column_index, None, style)
    for column_index, cells in enumerate(zip(*rows, strict=True)):
        width = max(len(cell.full_text) for cell in cells) + 3
        sheet.set_column(column_index, column_index, min(width, _MAX_COLUMN_WIDTH))
    for row_index, note in enumerate(table.notes, len(rows)):
        write_text_cell(sheet, row_index, 0, note)


def _get_number_format(cell: PaperCell) -> str:
    digits = "0.00E+00" if cell.decimals is None else f"{0:.{cell.decimals}f}"
    return {
        "text": "General",
        "count": "#,##0",
        "p": f'[<{MIN_DISPLAYED_P}]"<{MIN_DISPLAYED_P}";0.000',
        "error": f'"("{digits}")"',
        "number": digits + (f'"{cell.stars}"' if cell.stars else ""),
    }[cell.kind]
