"""The value of a text column in an expression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regstudio.arrays import Bools, Floats

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class TextArray:
    """Dictionary-encoded strings, so that each distinct label is compared only once."""

    codes: Floats
    """Each row's index in `labels`; NaN where the cell is missing."""
    labels: pl.Series

    @classmethod
    def from_strings(cls, strings: Sequence[str]) -> TextArray:
        """Create a row for each of `strings`, where the empty string is a missing cell."""
        import polars as pl

        codes = [index if string else np.nan for index, string in enumerate(strings)]
        return cls(np.array(codes, float), pl.Series(strings, dtype=pl.String))

    def to_lowercase(self) -> TextArray:
        return TextArray(self.codes, self.labels.str.to_lowercase())

    def match_text(self, text: str) -> Bools:
        """Return the mask of the rows that equal `text`. A missing cell equals the empty string."""
        return self._map_labels(self.labels == text) if text else np.isnan(self.codes)

    def match_substring(self, text: str) -> Bools:
        """Return the mask of the rows that contain `text`, ignoring case."""
        labels = self.to_lowercase().labels
        return self._map_labels(labels.str.contains(text.lower(), literal=True))

    def _map_labels(self, label_mask: pl.Series) -> Bools:
        # `fmin` maps NaN to the index of the appended entry.
        indices = np.fmin(self.codes, len(label_mask)).astype(np.intp)
        mask: Bools = np.append(label_mask.to_numpy().astype(bool), False)[indices]
        return mask
