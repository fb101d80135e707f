"""The cells of the paper table, and the rounding of their numbers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from regstudio.formatting import format_p_value

DEFAULT_DECIMALS = 3
_MIN_FIXED_MAGNITUDE = 1e-7
_MAX_FIXED_MAGNITUDE = 1e12
_STAR_THRESHOLDS = (0.05, 0.01, 0.001)


@dataclass(frozen=True)
class PaperCell:
    text: str = ""
    """The displayed text, without `stars`."""
    value: float | None = None
    """The unrounded number, if `text` shows exactly one."""
    kind: Literal["text", "number", "error", "p", "count"] = "text"
    decimals: int | None = None
    """The decimals of `value` in `text`; None in scientific notation."""
    stars: str = ""

    @property
    def full_text(self) -> str:
        return self.text + self.stars


UNDEFINED_CELL = PaperCell("–")


@dataclass(frozen=True)
class Precision:
    """The rounding that the numbers of one row share."""

    decimals: int
    is_automatic: bool = True
    """If true, a number below `_MIN_FIXED_MAGNITUDE` is in scientific notation."""

    def create_cell(self, value: float, stars: str = "") -> PaperCell:
        if not math.isfinite(value):
            return UNDEFINED_CELL
        is_too_small = self.is_automatic and 0 < abs(value) < _MIN_FIXED_MAGNITUDE
        if is_too_small or abs(value) >= _MAX_FIXED_MAGNITUDE:
            mantissa, exponent = f"{value:.2e}".split("e")
            text, decimals = f"{mantissa}e{int(exponent)}", None
        else:
            text, decimals = f"{value:z.{self.decimals}f}", self.decimals
        return PaperCell(text.replace("-", "−"), value, "number", decimals, stars)

    def create_error_cell(self, error: float) -> PaperCell:
        cell = self.create_cell(error)
        return PaperCell(f"({cell.text})", cell.value, "error", cell.decimals)

    def create_interval_cell(self, lower: float, upper: float) -> PaperCell:
        precision = self
        if self.is_automatic and round(upper - lower, self.decimals) == 0:
            precision = choose_precision([(lower, math.nan), (upper, math.nan)], None)
        lower_text, upper_text = (precision.create_cell(bound).text for bound in (lower, upper))
        return PaperCell(f"[{lower_text}, {upper_text}]")


def choose_precision(estimates: Iterable[tuple[float, float]], decimals: int | None) -> Precision:
    """Return `decimals` or, for None, enough for the (value, standard error) pairs in `estimates`.

    Each number keeps two significant digits, or one if it is a value below its standard error.
    """
    if decimals is not None:
        return Precision(decimals, is_automatic=False)
    counts = [DEFAULT_DECIMALS]
    for value, error in estimates:
        for number, digits in ((value, 1 if abs(value) < error else 2), (error, 2)):
            if _MIN_FIXED_MAGNITUDE <= abs(number) < math.inf:
                counts.append(digits - 1 - math.floor(math.log10(abs(number))))
    return Precision(max(counts))


def create_count_cell(count: int) -> PaperCell:
    return PaperCell(f"{count:,}", count, "count")


def create_p_cell(p: float) -> PaperCell:
    return PaperCell() if math.isnan(p) else PaperCell(format_p_value(p), p, "p")


def format_stars(p: float) -> str:
    return "*" * sum(p < threshold for threshold in _STAR_THRESHOLDS)


def format_star_legend() -> str:
    items = (f"{'*' * count} p < {p}" for count, p in enumerate(_STAR_THRESHOLDS, 1))
    return ", ".join(items) + "."
