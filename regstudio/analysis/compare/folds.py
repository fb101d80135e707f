"""The training and validation rows of each fold. No fold contains a test row."""

from dataclasses import dataclass, replace

import numpy as np

from regstudio.arrays import Ints
from regstudio.data.design import Design, build_design
from regstudio.data.partitions import UNUSED, Partition
from regstudio.data.setup import DEFAULT_HOLDOUT_FRACTION, Dataset
from regstudio.data.splitter import Splitter, create_splitter
from regstudio.errors import InputError
from regstudio.i18n import gettext, ngettext

DEFAULT_FOLD_COUNT = 5
DEFAULT_MAX_ROWS = 10_000
"""The default limit on cross-validated rows; larger tables are sampled."""
_MIN_ROW_COUNT = 6


@dataclass(frozen=True, eq=False)
class Fold:
    """One split into training and held-out rows, as row indices of the table."""

    training_indices: Ints
    """With early stopping, a prefix of these rows becomes the monitored validation set."""
    validation_indices: Ints
    partition: Partition
    """The partition of `validation_indices` in the design. Training monitors only `VALIDATION`."""
    splitter: Splitter

    def prepare_design(self, data: Dataset, uses_early_stopping: bool) -> Design:
        """Build a design whose preprocessing is fitted on this fold's training rows only."""
        partitions = np.full(data.table.row_count, UNUSED, np.int8)
        partitions[self.training_indices] = Partition.TRAIN
        partitions[self.validation_indices] = self.partition
        if uses_early_stopping and self.partition is Partition.TEST:
            monitored_count = max(round(DEFAULT_HOLDOUT_FRACTION * len(self.training_indices)), 1)
            monitored_count = self.splitter.align_count(self.training_indices, monitored_count)
            partitions[self.training_indices[:monitored_count]] = Partition.VALIDATION
        return build_design(data, partitions)


@dataclass(frozen=True, eq=False)
class FoldSet:
    data: Dataset
    folds: tuple[Fold, ...]
    description: str


def build_cv_folds(
    data: Dataset, fold_count: int = DEFAULT_FOLD_COUNT, max_row_count: int | None = None
) -> FoldSet:
    """Split the non-test rows into folds, with an expanding window if the splitter is ordered.

    An automatic test fraction is also excluded, since the best model may hold those rows out.
    """
    setup = data.setup.with_values(validation=0.0).with_holdout_fractions(uses_early_stopping=True)
    design = build_design(replace(data, setup=setup))
    test_count = design.row_counts[Partition.TEST]
    row_indices = np.sort(design.row_indices[: len(design.row_indices) - test_count])
    splitter, generator = create_splitter(data), np.random.default_rng([setup.split_seed, 1])
    min_row_count = max(_MIN_ROW_COUNT, fold_count + splitter.is_ordered)
    if (distinct_count := len(np.unique_values(splitter.keys[row_indices]))) < min_row_count:
        if setup.cluster is not None:
            message = gettext(
                "{fold_count} folds need at least {minimum} clusters besides the test rows, and "
                "“{name}” has {count:,}.",
                fold_count=fold_count,
                minimum=min_row_count,
                name=setup.cluster,
                count=distinct_count,
            )
            raise InputError(message, "cluster")
        raise InputError(
            gettext(
                "{fold_count} folds need at least {min_row_count} rows besides the test rows, and "
                "there are {row_count:,}. Copies, and rows of one date in a series, count once.",
                fold_count=fold_count,
                min_row_count=min_row_count,
                row_count=distinct_count,
            )
        )
    sample = row_indices
    if max_row_count is not None and len(row_indices) > max_row_count:
        sample = np.sort(generator.permutation(row_indices)[:max_row_count])
    blocks = [sample[block] for block in splitter.make_blocks(sample, fold_count, generator)]
    folds = tuple(
        Fold(
            np.concatenate([blocks[i] for i in training_block_indices]),
            blocks[validation_block_index],
            Partition.TEST,
            splitter,
        )
        for training_block_indices, validation_block_index in splitter.pair_blocks(len(blocks))
    )
    is_sampled = len(sample) < len(row_indices)
    sentences = [_format_fold_summary(len(folds), len(sample), is_sampled, splitter.is_ordered)]
    if setup.cluster is not None:
        sentences += splitter.notes
    if splitter.duplicate_count:
        sentences.append(
            ngettext(
                "Kept with the row that they copy: {count:,} row.",
                "Kept with the row that they copy: {count:,} rows.",
                splitter.duplicate_count,
            )
        )
    if test_count:
        sentences.append(
            ngettext("Not used: {count:,} test row.", "Not used: {count:,} test rows.", test_count)
        )
    return FoldSet(data, folds, " ".join(sentences))


def _format_fold_summary(
    fold_count: int, row_count: int, is_sampled: bool, is_ordered: bool
) -> str:
    if is_sampled and is_ordered:
        return gettext(
            "{fold_count} folds of a sample of {row_count:,} rows, "
            "each predicted from earlier rows.",
            fold_count=fold_count,
            row_count=row_count,
        )
    if is_ordered:
        return gettext(
            "{fold_count} folds of {row_count:,} rows, each predicted from earlier rows.",
            fold_count=fold_count,
            row_count=row_count,
        )
    if is_sampled:
        return gettext(
            "{fold_count} folds of a sample of {row_count:,} rows.",
            fold_count=fold_count,
            row_count=row_count,
        )
    return gettext(
        "{fold_count} folds of {row_count:,} rows.", fold_count=fold_count, row_count=row_count
    )


def build_holdout_fold(design: Design) -> FoldSet:
    """Return a single fold with the training and validation partitions of `design`."""
    training_indices = design.row_indices[design.get_slice(Partition.TRAIN)]
    validation_indices = design.row_indices[design.get_slice(Partition.VALIDATION)]
    description = ngettext(
        "{count:,} validation row.", "{count:,} validation rows.", len(validation_indices)
    )
    splitter = create_splitter(design.source)
    fold = Fold(training_indices, validation_indices, Partition.VALIDATION, splitter)
    return FoldSet(design.source, (fold,), description)


def limit_training_rows(design: Design, max_row_count: int | None) -> Design:
    """Keep at most `max_row_count` training rows: the latest if ordered, else a random sample."""
    source, training_count = design.source, design.row_counts[Partition.TRAIN]
    if max_row_count is None or max_row_count >= training_count:
        return design
    partitions = np.full(source.table.row_count, UNUSED, np.int8)
    partitions[design.row_indices] = np.repeat(list(Partition), design.row_counts)
    training_indices = design.row_indices[:training_count]
    generator = np.random.default_rng([source.setup.split_seed, 2])
    order = create_splitter(source).order_rows(training_indices, generator)
    partitions[training_indices[order[max_row_count:]]] = UNUSED
    limited_design = build_design(source, partitions)
    note = gettext(
        "Trained on only {count:,} of the {total:,} training rows.",
        count=max_row_count,
        total=training_count,
    )
    return replace(limited_design, notes=(*limited_design.notes, note))
