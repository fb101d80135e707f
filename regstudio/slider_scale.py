"""The range of an option's slider, and the mapping between its positions and the values."""

import math
from dataclasses import dataclass, replace

_POSITIONS_PER_DECADE = 100
_KEY_STEPS_PER_DECADE = 10


@dataclass(frozen=True)
class SliderScale:
    """Values are integers or, if `is_log`, numbers with two significant digits."""

    minimum: float
    maximum: float
    is_log: bool = False
    has_preview: bool = True
    """Whether the model trains fast enough to follow a drag."""

    @property
    def position_range(self) -> tuple[int, int]:
        return self.to_position(self.minimum), self.to_position(self.maximum)

    @property
    def key_step(self) -> int:
        """The number of positions by which an arrow key moves the slider."""
        return _POSITIONS_PER_DECADE // _KEY_STEPS_PER_DECADE if self.is_log else 1

    def to_position(self, value: float) -> int:
        return round(_POSITIONS_PER_DECADE * math.log10(value) if self.is_log else value)

    def to_value(self, position: int) -> float:
        return float(f"{10 ** (position / _POSITIONS_PER_DECADE):.2g}") if self.is_log else position

    def scale_range(self, factor: float) -> SliderScale:
        return replace(self, minimum=self.minimum * factor, maximum=self.maximum * factor)

    def include_value(self, value: float) -> SliderScale:
        """Extend a logarithmic range that lacks `value` to one decade beyond `value`."""
        low, high = self.position_range
        if not self.is_log or low <= self.to_position(value) <= high:
            return self
        return replace(
            self,
            minimum=max(min(self.minimum, value / 10), 1e-300),
            maximum=min(max(self.maximum, value * 10), 1e300),
        )
