"""Reading options, and the questions that an ambiguous file raises."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import cast, get_args

from regstudio.data.table import Kind, Table
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.options import Options, declare_option

ProgressCallback = Callable[[float], None]
"""Receives the completed fraction, from 0 to 1, and cancels the work by raising."""

HIDDEN_ROWS_FLAG = "--exclude-hidden-rows"
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
ENCODINGS = {
    "cp1252": gettext("Western European"),
    "cp1250": gettext("Central European"),
    "cp1251": gettext("Cyrillic"),
    "cp1253": gettext("Greek"),
    "cp1254": gettext("Turkish"),
    "cp1255": gettext("Hebrew"),
    "cp1256": gettext("Arabic"),
    "cp874": gettext("Thai"),
    "cp932": gettext("Japanese"),
    "cp949": gettext("Korean"),
    "gb18030": gettext("Simplified Chinese"),
    "cp950": gettext("Traditional Chinese"),
    "mac-roman": gettext("Old Macintosh"),
    "utf-16-le": gettext("UTF-16, little-endian"),
    "utf-16-be": gettext("UTF-16, big-endian"),
}
DECIMAL_MARKS = {"point": gettext("Point: 1,234.5"), "comma": gettext("Comma: 1.234,5")}
DATE_ORDERS = {
    "day": gettext("Day first"),
    "month": gettext("Month first"),
    "year": gettext("Year first"),
}
EXTRA_CELL_ACTIONS = {
    "keep": gettext("Keep them as more columns"),
    "drop": gettext("Drop the extra cells"),
    "skip": gettext("Skip those rows"),
    "labels": gettext("The first cell labels the row"),
}


def scale_progress(on_progress: ProgressCallback, start: float, end: float) -> ProgressCallback:
    """Return a callback that maps 0 to 1 onto `start` to `end` of `on_progress`."""
    return lambda fraction: on_progress(start + fraction * (end - start))


@dataclass(frozen=True)
class ReadOptions(Options):
    """Overrides for reading. An option that is None is detected from the file."""

    encoding: str | None = declare_option(
        None,
        gettext("Encoding"),
        gettext("The file's text encoding, such as cp1252 or cp949."),
        placeholder=gettext("automatic"),
    )
    separator: str | None = declare_option(
        None,
        gettext("Separator"),
        gettext("The character between cells, or comma, semicolon, tab, bar or space."),
        placeholder=gettext("automatic"),
    )
    decimal: str | None = declare_option(
        None,
        gettext("Decimal mark"),
        gettext("Whether a point or a comma stands before the decimals."),
        choices=DECIMAL_MARKS,
        placeholder=gettext("automatic"),
    )
    header_row: int | None = declare_option(
        None,
        gettext("Header row"),
        gettext("The row of the file that names the columns, counted from 1; 0 if there is none."),
        minimum=0,
        placeholder=gettext("automatic"),
    )
    sheet: str | None = declare_option(
        None,
        gettext("Sheet"),
        gettext("The name or number of a workbook's sheet."),
        placeholder=gettext("first with data"),
        group="hidden",
    )
    missing_codes: tuple[str, ...] = declare_option(
        (),
        gettext("Missing codes"),
        gettext("More values that mean missing, such as -999."),
        placeholder=gettext("none"),
    )
    date_order: str | None = declare_option(
        None,
        gettext("Date order"),
        gettext("What comes first in dates such as 01/02/03."),
        choices=DATE_ORDERS,
        placeholder=gettext("automatic"),
    )
    column_types: tuple[str, ...] = declare_option(
        (),
        gettext("Column types"),
        gettext("Types by name, such as zip=text,cylinders=category."),
        group="hidden",
    )
    extra_cells: str | None = declare_option(
        None,
        gettext("Extra cells"),
        gettext("What to do where a row has more cells than there are names."),
        choices=EXTRA_CELL_ACTIONS,
        placeholder=gettext("ask"),
    )
    keep_all_rows: bool = declare_option(
        False,
        gettext("Keep all rows"),
        gettext("Read units, comment, total and footer rows as data."),
    )
    exclude_hidden_rows: bool = declare_option(
        False,
        gettext("Exclude hidden rows"),
        gettext("Leave out the rows that a workbook hides or filters out."),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        separator = self.separator_character
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            raise InputError(
                gettext(
                    "The separator must be one character, such as ; or tab, not “{separator}”.",
                    separator=separator,
                ),
                "separator",
            )
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError, ValueError:
                raise InputError(
                    gettext(
                        "“{encoding}” is not an encoding. Try utf-8, cp1252 or cp949.",
                        encoding=self.encoding,
                    ),
                    "encoding",
                ) from None
        for entry in self.column_types:
            if entry.rpartition("=")[2].strip() not in get_args(Kind) or "=" not in entry:
                raise InputError(
                    gettext(
                        "Write a column's type as NAME=number, category, date or text, "
                        "not “{entry}”.",
                        entry=entry,
                    ),
                    "column_types",
                )

    @property
    def separator_character(self) -> str | None:
        if self.separator is None:
            return None
        return {**SEPARATORS, "\\t": "\t"}.get(self.separator.lower(), self.separator)

    @property
    def column_kinds(self) -> dict[str, Kind]:
        """The entries of `column_types`, by column name."""
        entries = (entry.rpartition("=") for entry in self.column_types)
        return {name.strip(): cast(Kind, kind.strip()) for name, _, kind in entries}

    def with_kind(self, name: str, kind: Kind | None) -> ReadOptions:
        """Return a copy with column `name` set to `kind`, or to automatic if it is None."""
        kinds = {**self.column_kinds, name: kind}
        entries = tuple(f"{name}={kind}" for name, kind in kinds.items() if kind)
        return self.with_values(column_types=entries)


DEFAULT_READ_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Question:
    """An ambiguity that the user resolves by choosing a value for `option`."""

    text: str
    option: str
    answers: Mapping[str, str]
    """Maps each value of `option` to its label."""
    default_answer: str | None = None
    """The value that applies until the user answers."""


class AmbiguityError(InputError):
    """The file cannot be read until a question is answered."""

    def __init__(self, question: Question) -> None:
        prompt = gettext("Choose one of: {answers}.", answers=", ".join(question.answers))
        super().__init__(f"{question.text} {prompt}", question.option)
        self.question = question


@dataclass(frozen=True)
class ReadResult:
    """A table, with the questions that reading it raised."""

    table: Table
    questions: tuple[Question, ...] = ()
    """The non-blocking questions. `table.notes` mentions each unanswered one."""
