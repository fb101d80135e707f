"""Double-double arithmetic: about 32 significant digits from pairs of float64 values.

The error-free sum and product are Knuth's and Dekker's. Unlike `longdouble`, they give the same
digits on every platform.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from regstudio.arrays import Floats

_SPLITTER = 2.0**27 + 1


@dataclass(frozen=True, eq=False)
class DoubleDouble:
    """Arrays of numbers `high + low`, where `low` is the rounding error of `high`."""

    high: Floats
    low: Floats

    @classmethod
    def from_floats(cls, values: Floats) -> DoubleDouble:
        return cls(values, np.zeros_like(values))

    def __getitem__(self, key: Any) -> DoubleDouble:
        return DoubleDouble(self.high[key], self.low[key])

    def __add__(self, other: DoubleDouble | Floats) -> DoubleDouble:
        high, low = (other.high, other.low) if isinstance(other, DoubleDouble) else (other, 0.0)
        total = self.high + high
        rounded_addend = total - self.high
        error = (self.high - (total - rounded_addend)) + (high - rounded_addend)
        return _normalize_pair(total, error + (self.low + low))

    def __mul__(self, other: DoubleDouble | Floats) -> DoubleDouble:
        high = other.high if isinstance(other, DoubleDouble) else other
        product = self.high * high
        (a, b), (c, d) = _split_significand(self.high), _split_significand(high)
        error = (a * c - product) + a * d + b * c + b * d + self.low * high
        if isinstance(other, DoubleDouble):
            error += self.high * other.low
        return _normalize_pair(product, error)

    def sum_along_axis(self, axis: int) -> DoubleDouble:
        """Sum by Rump's extraction: parts rounded to a common grid add without error."""
        sum_bound = np.abs(self.high).max(axis, keepdims=True) * (2 * self.high.shape[axis])
        grid = np.ldexp(1.0, np.frexp(sum_bound)[1])
        coarse = (self.high + grid) - grid
        fine: Floats = ((self.high - coarse) + self.low).sum(axis)
        return DoubleDouble.from_floats(coarse.sum(axis)) + fine

    def to_fractions(self) -> list[Fraction]:
        pairs = zip(self.high.tolist(), self.low.tolist(), strict=True)
        return [Fraction(high) + Fraction(low) for high, low in pairs]


def _normalize_pair(large: Floats, small: Floats) -> DoubleDouble:
    high = large + small
    return DoubleDouble(high, small - (high - large))


def _split_significand(values: Floats) -> tuple[Floats, Floats]:
    """Split `values` into their leading and trailing 26 bits, whose products are exact."""
    scaled = values * _SPLITTER
    leading = scaled - (scaled - values)
    return leading, values - leading
