"""Convert the documents of earlier format versions to the current one."""

import re
from typing import Any

from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.table import DECIMAL_COMMA, DURATION, PERCENT, PERCENTAGE_POINTS, TWO_PART_TIME

type Json = dict[str, Any]

# These patterns match the notes stored in format 1 files, which are always in English.
_DECIMAL_COMMA_NOTE = re.compile(
    r"^The comma is read as the decimal mark"
    r"|the mark in “[^”]*(?:\.\d{3}\D*” is read as thousands|,\d{3}\D*” is read as decimals)"
)
_TIME_NOTE = re.compile(r"The times in (“.*”) are read as (seconds|minutes)")
_ENCODING_NOTE = re.compile(r"“.*” (?:is compared with its level “.*”|counts in days since .*)\.$")


def migrate_document(document: Json) -> Json:
    """Apply, in place, each migration from `document["version"]` up to the current version."""
    for migrate in _MIGRATIONS[document["version"] - 1 :]:
        migrate(document)
    return document


def _migrate_version_1(document: Json) -> None:
    # These notes are now derived from a design's variables.
    for design in document["designs"]:
        design["notes"] = [note for note in design["notes"] if not _ENCODING_NOTE.match(note)]
    # Version 1 fitted every target, even one of 0 and 1, by the gaussian family.
    for dataset in (document["data"], *(design["data"] for design in document["designs"])):
        dataset["setup"]["family"] = "gaussian"
    source = document["source"]
    has_comma_option = source is not None and source["reading"].get("decimal") == "comma"
    for table in document["tables"]:
        # Version 1 recorded the decimal mark and the unit of times only in the table's notes.
        has_decimal_comma = has_comma_option or any(map(_DECIMAL_COMMA_NOTE.search, table["notes"]))
        time_units = {
            match[1]: match[2] for match in map(_TIME_NOTE.match, table["notes"]) if match
        }
        for column in table["columns"]:
            if column["kind"] != "number":
                continue
            if has_decimal_comma:
                column["notation"] = [DECIMAL_COMMA]
            if time_unit := time_units.get(quote_text(column["name"])):
                column["convention"] = DURATION if time_unit == "seconds" else TWO_PART_TIME
            # Version 1 stored 12% as 12, and its runs were trained on that scale.
            if column.get("convention") == PERCENT:
                column["convention"] = PERCENTAGE_POINTS


_MIGRATIONS = (_migrate_version_1,)
