"""Expansion of two-digit years, with one 100-year window per column."""

import re
from datetime import date

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.table import SECONDS_PER_DAY, Column

_BIRTH_NAME = re.compile(
    r"(?i)birth|geburt|geboren|naissance|nacimiento|nascita|nascimento|생년|출생|生年|出生"
    r"|(?<![a-z])(born|dob|bday)(?![a-z])"
)
_MAX_GAP_YEARS = 10
"""Years at most this far apart belong to one cluster, which is not split between centuries."""
_MAX_FUTURE_YEARS = 40
_MAX_RECENT_YEARS = 25


def expand_years(short_years: Floats, name: str, template: Column | None) -> Floats:
    """Return four-digit years for the `short_years` (0 to 99, or NaN) of the column `name`.

    Cells that extend the date column `template` fall within 50 years of the middle of its range.
    """
    if (
        template is not None
        and template.kind == "date"
        and template.missing_count < len(template.values)
    ):
        middle_seconds = (np.nanmin(template.values) + np.nanmax(template.values)) / 2
        last_year = 1970 + int(middle_seconds // (365.2425 * SECONDS_PER_DAY)) + 50
    else:
        distinct_years = np.unique(short_years[~np.isnan(short_years)]).astype(int).tolist()
        last_year = choose_last_year(distinct_years, name, date.today().year)
    return last_year - (last_year - short_years) % 100


def choose_last_year(short_years: list[int], name: str, current_year: int) -> int:
    """Return the last year of the 100-year window in which `short_years` are read.

    Years are in the past, except for a cluster that continues from the present into the near
    future, as due dates do.
    """
    offsets = {(year - current_year) % 100 for year in short_years}
    end_offset = 0
    for offset in sorted(offsets):
        if offset - end_offset <= _MAX_GAP_YEARS:
            end_offset = offset
    if end_offset == 0 or (end_offset <= _MAX_FUTURE_YEARS and not _BIRTH_NAME.search(name)):
        return current_year + end_offset
    # The cluster is in the previous century, including those of its years that could be recent.
    start_offset = min(offsets - {0})
    for offset in sorted((-(-offset % 100) for offset in offsets), reverse=True):
        if start_offset - offset <= _MAX_GAP_YEARS:
            start_offset = offset
    return current_year + (start_offset - 1 if -_MAX_RECENT_YEARS < start_offset <= 0 else 0)
