"""Write the same sheets in each workbook format, for tests of the readers."""

import datetime as dt
import struct
import zipfile
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

import xlsxwriter
import xlwt

RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@dataclass(frozen=True)
class Formatted:
    """A serial number and its number format."""

    value: float
    code: str


@dataclass
class SheetSpec:
    rows: list
    extra_cells: dict = field(default_factory=dict)
    merges: list = field(default_factory=list)
    """First row, first column, last row and last column."""
    hidden_rows: tuple = ()

    def get_cells(self):
        cells = {(i, j): value for i, row in enumerate(self.rows) for j, value in enumerate(row)}
        return {
            position: content
            for position, content in sorted((cells | self.extra_cells).items())
            if content is not None
        }


def write_workbook(path, *sheets, is_1904=False):
    """Write `sheets`, named S1, S2 and so on, in the format of the suffix of `path`."""
    writers = {".xlsx": write_xlsx, ".xls": write_xls, ".xlsb": write_xlsb, ".ods": write_ods}
    writers[path.suffix](
        path, {f"S{number}": spec for number, spec in enumerate(sheets, 1)}, is_1904
    )
    return path


def write_xlsx(path, sheets, is_1904):
    with xlsxwriter.Workbook(path, {"date_1904": is_1904}) as workbook:
        for name, spec in sheets.items():
            sheet = workbook.add_worksheet(name)
            for merge in spec.merges:
                sheet.merge_range(*merge, "")
            for row in spec.hidden_rows:
                sheet.set_row(row, options={"hidden": True})
            for position, value in spec.get_cells().items():
                if isinstance(value, Formatted):
                    sheet.write(
                        *position, value.value, workbook.add_format({"num_format": value.code})
                    )
                else:
                    sheet.write(*position, value)


def write_xls(path, sheets, is_1904):
    workbook = xlwt.Workbook()
    workbook.dates_1904 = is_1904
    for name, spec in sheets.items():
        sheet = workbook.add_sheet(name, cell_overwrite_ok=True)
        for first_row, first_column, last_row, last_column in spec.merges:
            sheet.merge(first_row, last_row, first_column, last_column)
        for row in spec.hidden_rows:
            sheet.row(row).hidden = True
        for position, value in spec.get_cells().items():
            if isinstance(value, Formatted):
                sheet.write(*position, value.value, xlwt.easyxf(num_format_str=value.code))
            else:
                sheet.write(*position, value)
    workbook.save(path)


def pack_record(record_type, *fields):
    def pack_varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128, value >> 7])

    payload = b"".join(
        struct.pack("<I", len(value)) + value.encode("utf-16-le")
        if isinstance(value, str)
        else value
        for value in fields
    )
    return pack_varint(record_type) + pack_varint(len(payload)) + payload


def pack_xlsb_sheet(spec, codes):
    records, last_row = [pack_record(129), pack_record(148, bytes(16)), pack_record(145)], None
    for (row, column), value in spec.get_cells().items():
        if row != last_row:
            flags = 0x10 * (row in spec.hidden_rows)
            records.append(pack_record(0, struct.pack("<I7xB5x", last_row := row, flags)))
        style = 0
        if isinstance(value, Formatted):
            value, style = value.value, codes.setdefault(value.code, len(codes) + 1)
        header = struct.pack("<II", column, style)
        if isinstance(value, str):
            records.append(pack_record(6, header, value))
        else:
            records.append(pack_record(5, header, struct.pack("<d", value)))
    records.append(pack_record(146))
    if spec.merges:
        records.append(pack_record(177, struct.pack("<I", len(spec.merges))))
        for top, left, bottom, right in spec.merges:
            records.append(pack_record(176, struct.pack("<4I", top, bottom, left, right)))
        records.append(pack_record(178))
    return b"".join([*records, pack_record(130)])


def write_xlsb(path, sheets, is_1904):
    def format_relationships(*targets):
        elements = "".join(
            f'<Relationship Id="{key}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
            for key, kind, target in targets
        )
        return f"<Relationships>{elements}</Relationships>"

    codes = {}
    with zipfile.ZipFile(path, "w") as archive:
        for name, spec in sheets.items():
            archive.writestr(f"xl/worksheets/{name}.bin", pack_xlsb_sheet(spec, codes))
        targets = [(name, "worksheet", f"worksheets/{name}.bin") for name in sheets]
        targets.append(("styles", "styles", "styles.bin"))
        archive.writestr("xl/_rels/workbook.bin.rels", format_relationships(*targets))
        root = ("book", "officeDocument", "xl/workbook.bin")
        archive.writestr("_rels/.rels", format_relationships(root))
        workbook = [pack_record(131), pack_record(153, struct.pack("<I8x", is_1904))]
        workbook += [pack_record(156, bytes(8), name, name) for name in sheets]
        workbook += [pack_record(144), pack_record(157, bytes(26)), pack_record(132)]
        archive.writestr("xl/workbook.bin", b"".join(workbook))
        styles = [pack_record(615, struct.pack("<I", len(codes)))]
        styles += [
            pack_record(44, struct.pack("<H", 200 + style), code) for code, style in codes.items()
        ]
        styles.append(pack_record(617, struct.pack("<I", len(codes) + 1)))
        format_ids = [0, *(200 + style for style in codes.values())]
        styles += [pack_record(47, struct.pack("<2xH12x", format_id)) for format_id in format_ids]
        archive.writestr("xl/styles.bin", b"".join(styles))


def format_ods_cell(value, attributes=""):
    if isinstance(value, str):
        content = f"<text:p>{escape(value)}</text:p>"
        return (
            f'<table:table-cell office:value-type="string"{attributes}>{content}</table:table-cell>'
        )
    value_type, name = "float", "value"
    if isinstance(value, Formatted):
        value, code = value.value, value.code
        if code.endswith("%") and "\\" not in code:
            value_type = "percentage"
        elif "y" in code:
            date = dt.datetime(1899, 12, 30) + dt.timedelta(value)
            value_type, name, value = "date", "date-value", date.isoformat()
        elif ":" in code:
            hours, seconds = divmod(round(abs(value) * 86_400, 3), 3600)
            sign = "-" * (value < 0)
            value_type, name, value = "time", "time-value", f"{sign}PT{hours:.0f}H00M{seconds}S"
    return (
        f'<table:table-cell office:value-type="{value_type}" office:{name}="{value}"{attributes}/>'
    )


def format_ods_rows(spec):
    spans = {
        (top, left): (
            f' table:number-rows-spanned="{bottom - top + 1}"'
            f' table:number-columns-spanned="{right - left + 1}"'
        )
        for top, left, bottom, right in spec.merges
    }
    rows = {}
    for (row, column), value in spec.get_cells().items():
        rows.setdefault(row, {})[column] = format_ods_cell(value, spans.get((row, column), ""))
    xml, next_row = "", 0
    for row, cells in rows.items():
        if gap := row - next_row:
            xml += f'<table:table-row table:number-rows-repeated="{gap}"/>'
        visibility = "filter" if row in spec.hidden_rows else "visible"
        xml, next_column = xml + f'<table:table-row table:visibility="{visibility}">', 0
        for column, cell in cells.items():
            if gap := column - next_column:
                xml += f'<table:table-cell table:number-columns-repeated="{gap}"/>'
            xml, next_column = xml + cell, column + 1
        xml, next_row = xml + "</table:table-row>", row + 1
    return xml


def write_ods(path, sheets, is_1904):
    write_ods_content(path, {name: format_ods_rows(spec) for name, spec in sheets.items()})


def write_ods_content(path, rows_by_name):
    tables = "".join(
        f'<table:table table:name="{name}">{rows}</table:table>'
        for name, rows in rows_by_name.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", f"<office:spreadsheet>{tables}</office:spreadsheet>")
    return path
