"""The training, validation and test partitions, and the labels that name them in a column."""

from enum import IntEnum

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.table import Column
from regstudio.i18n import gettext


class Partition(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2

    @property
    def key(self) -> str:
        """The untranslated name, for JSON keys and exported files."""
        return self.name.lower()

    @property
    def label(self) -> str:
        """The translated name, for display only."""
        return _DISPLAY_LABELS[self]


_DISPLAY_LABELS = {
    Partition.TRAIN: gettext("training"),
    Partition.VALIDATION: gettext("validation"),
    Partition.TEST: gettext("test"),
}
UNUSED = -1
_PARTITION_BY_LABEL = {
    **dict.fromkeys(("train", "training"), Partition.TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val"), Partition.VALIDATION),
    **dict.fromkeys(("test", "testing"), Partition.TEST),
}


def parse_partition(label: str) -> Partition | None:
    return _PARTITION_BY_LABEL.get(label.strip().lower())


def is_split_column(column: Column) -> bool:
    """Return whether every label of `column` names a partition."""
    labels = column.labels
    return labels is not None and len(labels) > 0 and None not in map(parse_partition, labels)


def parse_partitions(column: Column) -> Floats:
    """Return each row's partition: NaN for a missing cell, `UNUSED` for an unknown label."""
    if column.labels is None:
        return np.where(np.isnan(column.values), np.nan, UNUSED)
    label_partitions = [
        UNUSED if (partition := parse_partition(label)) is None else partition
        for label in column.labels
    ]
    return column.map_labels(np.array(label_partitions, float))
