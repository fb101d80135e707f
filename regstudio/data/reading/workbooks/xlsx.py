"""Cell positions, number formats, hidden rows and formulas of an .xlsx or .xlsm file.

Tags are matched with polars' regular expressions: an XML parser that calls back into Python takes
several times as long as reading the values does.
"""

from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.workbooks.attributes import SheetAttributes, classify_styles
from regstudio.data.reading.workbooks.package import find_part, read_relationships

_CHUNK_BYTES = 4_000_000
_MAX_COLUMN_LETTERS = 3
_TRUE_VALUES = ("1", "true")
_PREFIX = r"(?:[A-Za-z0-9_]+:)?"
_FORMULA = rf"<{_PREFIX}f(?:\s[^>]*)?(?:/>|>[^<]*</[^>]*>)\s*"
# A row's start tag, or a cell's start tag with its formula and result or its first child's "<v".
_TOKEN = (
    rf"<{_PREFIX}row(?:[\s/][^>]*)?>|<{_PREFIX}c(?:[\s/][^>]*)?>"
    rf"(?:\s*{_FORMULA}(?:<{_PREFIX}(?:v(?:\s[^>]*)?>[^<]*|is))?|\s*<{_PREFIX}(?:v|is))?"
)


class XlsxAttributeReader:
    def __init__(self, archive: ZipFile, workbook_part: str) -> None:
        self._archive = archive
        workbook = ElementTree.fromstring(archive.read(workbook_part))
        relationships = read_relationships(archive, workbook_part)
        self._parts = {
            sheet.get("name"): relationships[value].path
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in relationships
        }
        self.is_1904 = _has_flag(workbook, "workbookPr", "date1904")
        self._needs_calculation = _has_flag(workbook, "calcPr", "fullCalcOnLoad")
        styles_part = find_part(relationships, "styles")
        styles = ElementTree.fromstring(archive.read(styles_part) if styles_part else "<styles/>")
        self.style_types = classify_styles(
            (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")),
            {
                int(element.get("numFmtId", 0)): element.get("formatCode", "")
                for element in styles.iterfind("{*}numFmts/{*}numFmt")
            },
        )

    def read_attributes(self, name: str, on_progress: ProgressCallback) -> SheetAttributes:
        cells, hidden_rows, formulas = [], [], []
        last_row, has_merges = 0, False
        token = pl.col("token")
        style = _extract_attribute("s").cast(pl.Int64, strict=False) if self.style_types else None
        for xml in self._read_chunks(name, on_progress):
            has_merges |= "mergeCell" in xml
            tokens = _locate_tokens(xml, last_row)
            last_row = tokens["row"][-1] + 1 if tokens.height else last_row
            rows = tokens.filter("is_row")
            hidden_rows.append(rows.filter(_extract_attribute("hidden").is_in(_TRUE_VALUES))["row"])
            occupied = tokens.filter(token.str.count_matches("<", literal=True) > 1)
            cells.append(occupied.select("row", "column", style=pl.coalesce(style, 0)))
            formulas.append(_parse_formulas(occupied.filter(token.str.contains(_FORMULA))))
        return SheetAttributes(
            pl.concat(cells),
            pl.concat(hidden_rows),
            self._find_uncalculated(pl.concat(formulas)),
            has_merges,
        )

    def _find_uncalculated(self, formulas: pl.DataFrame) -> pl.DataFrame:
        # XlsxWriter saves 0 for every formula, and flags the workbook for calculation on load.
        if not (self._needs_calculation and formulas["result"].is_in(["0", ""]).all()):
            formulas = formulas.filter(pl.col("result") == "")
        return formulas.select("row", "column")

    def _read_chunks(self, name: str, on_progress: ProgressCallback) -> Iterator[str]:
        """Yield the sheet's XML in chunks that end at a row boundary."""
        info, remainder = self._archive.getinfo(self._parts[name]), b""
        with self._archive.open(info) as file:
            while chunk := file.read(_CHUNK_BYTES):
                rows, end_tag, remainder = (remainder + chunk).rpartition(b"row>")
                yield (rows + end_tag).decode(errors="replace")
                on_progress(file.tell() / info.file_size)
        yield remainder.decode(errors="replace")


def _has_flag(workbook: ElementTree.Element, tag: str, attribute: str) -> bool:
    return any(
        element.get(attribute) in _TRUE_VALUES for element in workbook.iterfind(f"{{*}}{tag}")
    )


def _extract_attribute(name: str) -> pl.Expr:
    return pl.col("token").str.extract(rf"""\s{name}\s*=\s*["']([A-Za-z0-9]*)""")


def _locate_tokens(xml: str, last_row: int) -> pl.DataFrame:
    """Return each `token` with `is_row` and its zero-based `row` and `column`.

    `last_row` is the one-based number of the row before this chunk. A row or cell without an `r`
    attribute follows the previous one.
    """
    tokens = pl.Series("token", [xml]).str.extract_all(_TOKEN).explode().drop_nulls().to_frame()
    reference, letters, is_row = pl.col("reference"), pl.col("letters"), pl.col("is_row")
    tokens = tokens.with_columns(
        is_row=pl.col("token").str.contains(rf"^<{_PREFIX}row"), reference=_extract_attribute("r")
    ).with_columns(letters=reference.str.strip_chars_end("0123456789"))
    column_numbers = {
        name: _parse_column_number(name) for name in tokens["letters"].drop_nulls().unique()
    }
    column = letters.replace_strict(column_numbers, default=None, return_dtype=pl.Int64)
    column = pl.when(is_row).then(0).otherwise(column)
    row = reference.str.slice(letters.str.len_bytes()).cast(pl.Int64, strict=False)
    row_ordinal, cell_ordinal = is_row.cum_sum().cast(pl.Int64), pl.int_range(pl.len())
    return tokens.select(
        "token",
        "is_row",
        row=(row - row_ordinal).forward_fill().fill_null(last_row) + row_ordinal - 1,
        column=(column - cell_ordinal).forward_fill().fill_null(0) + cell_ordinal - 1,
    )


def _parse_column_number(letters: str) -> int:
    """Return 1 for A and 27 for AA."""
    if len(letters) > _MAX_COLUMN_LETTERS:
        raise ValueError(f"invalid cell reference {letters}")
    return sum((int(letter, 36) - 9) * 26**power for power, letter in enumerate(letters[::-1]))


def _parse_formulas(tokens: pl.DataFrame) -> pl.DataFrame:
    """Return the `row`, `column` and saved `result` of formulas; "" if there is none."""
    result = pl.col("token").str.extract(rf"<{_PREFIX}v(?:\s[^>]*)?>([^<]*)$").fill_null("")
    # The empty string is a valid result of a cell whose type is text.
    is_text = _extract_attribute("t").is_in(["str", "inlineStr"])
    return tokens.select(
        "row", "column", result=pl.when(is_text).then(pl.lit("text")).otherwise(result)
    )
