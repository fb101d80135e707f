"""Matplotlib artists for the rows of the log around the cursor."""

from matplotlib.artist import Artist

from regstudio.export.drawing.frame import Frame
from regstudio.export.drawing.painter import Box, Painter
from regstudio.figures.log import CURSOR_ROW_OPACITY, LogTable
from regstudio.i18n import ngettext

_ROW_HEIGHT_EM = 1.5
_COLUMN_GAP_EM = 1.0
_MAX_HEADER_WIDTH_EM = 10


def draw_log_table(painter: Painter, frame: Frame, table: LogTable) -> list[Artist]:
    """Draw the whole rows and columns that fit `frame`, and the count of omitted columns."""
    box, log, em = frame.box, table.log, painter.em
    row_height = _ROW_HEIGHT_EM * em
    row_capacity = int(box.height / row_height) - 1
    rows = _select_rows(table, row_capacity)
    columns = _format_columns(painter, table, rows, box.width)
    if len(columns) < len(log.headers):
        rows = _select_rows(table, row_capacity - 1)
        columns = _format_columns(painter, table, rows, box.width)

    def get_baseline(line_index: int) -> float:
        return box.top - (line_index + 0.5) * row_height - 0.35 * em

    cursor_top = box.top - (table.cursor_row - rows.start + 1) * row_height
    cursor_box = Box(box.left, cursor_top - row_height, box.right, cursor_top)
    artists: list[Artist] = [
        painter.create_rectangle(cursor_box, table.color, CURSOR_ROW_OPACITY),
        painter.create_line([box.left, box.right], [box.top - row_height] * 2, "muted"),
    ]
    colors = ["ink", *("ink" if row <= table.cursor_row else "muted" for row in rows)]
    extra_width = (box.width - sum(width for width, _ in columns)) / max(len(columns), 1)
    right = box.left - _COLUMN_GAP_EM * em / 2
    for width, texts in columns:
        right += width + extra_width
        artists += [
            painter.create_text(right, get_baseline(index), text, color, index == 0, ha="right")
            for index, (text, color) in enumerate(zip(texts, colors, strict=True))
            if text
        ]
    if omitted_count := len(log.headers) - len(columns):
        note = ngettext("and {count:,} more column", "and {count:,} more columns", omitted_count)
        artists.append(
            painter.create_text(right, get_baseline(len(rows) + 1), note, "muted", ha="right")
        )
    return artists


def _select_rows(table: LogTable, row_capacity: int) -> range:
    """Return up to `row_capacity` rows, with a quarter of them after the cursor if possible."""
    row_capacity = max(row_capacity, 1)
    stop = min(max(table.cursor_row + 1 + row_capacity // 4, row_capacity), table.log.row_count)
    return range(max(stop - row_capacity, 0), stop)


def _format_columns(
    painter: Painter, table: LogTable, rows: range, max_width: float
) -> list[tuple[float, list[str]]]:
    """Return the width and the texts, header first, of the leading columns within `max_width`."""
    values, columns = table.log.compute_values(rows), []
    for column, header in enumerate(table.log.headers):
        header = painter.elide_text(header, _MAX_HEADER_WIDTH_EM * painter.em, is_bold=True)
        texts = table.log.format_column(column, values[:, column])
        width = _COLUMN_GAP_EM * painter.em + max(
            painter.measure_text(header, is_bold=True), painter.measure_text(max(texts, key=len))
        )
        max_width -= width
        if max_width < 0:
            break
        columns.append((width, [header, *texts]))
    return columns
