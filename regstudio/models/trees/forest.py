"""The random forest: the average of scikit-learn trees, each fitted to a bootstrap sample."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext, ngettext
from regstudio.models.trees.ensemble import EnsembleEstimator, TreeResult, TreeTask
from regstudio.models.trees.storage import MAX_TREE_BYTES, TreeArrays, compute_max_leaf_count
from regstudio.options import declare_option, override_option
from regstudio.parallel import iterate_cooperatively
from regstudio.scipy_import import preload_scipy
from regstudio.training.estimator import Termination
from regstudio.training.recording import Track
from regstudio.training.settings import ModelOptions, StepOptions

MAX_BOOTSTRAP_SIZE = 100_000
"""Rows per tree. Larger samples are much slower, and `MAX_TREE_BYTES` limits the leaves anyway."""
_MAX_THREAD_COUNT = 8
_MAX_BINOMIAL_LEAF_TRIAL_COUNT = 20
_POSITIVE_TARGET_LEAF_ROW_COUNT = 5
"""For counts and the gamma family; the default of R's randomForest for regression."""


@dataclass(frozen=True)
class ForestOptions(ModelOptions):
    trees: int = declare_option(
        100,
        gettext("Trees"),
        gettext("How many trees to average. More are steadier, and slower."),
        minimum=1,
        maximum=5_000,
        group="model",
    )
    leaf_rows: int | None = declare_option(
        None,
        gettext("Rows per leaf"),
        gettext("The fewest training rows that a leaf may hold. More give a smoother fit."),
        minimum=1,
        maximum=1_000_000,
        placeholder=gettext("automatic"),
        group="model",
    )
    feature_share: float = declare_option(
        1.0,
        gettext("Feature share"),
        gettext("The share of the features, drawn at random, that each split may choose from."),
        exclusive_minimum=0,
        maximum=1,
    )
    seed: int = override_option(StepOptions, "seed", 0, is_applicable=None)


class ForestEstimator(EnsembleEstimator[ForestOptions]):
    """Grows the same trees as `RandomForestRegressor(**sklearn_arguments)`, one per step.

    On a 0/1 target, squared error is proportional to Gini impurity, so these are also a
    classifier's trees (Malley et al. 2012, "Probability machines").
    """

    name = "forest"
    label = gettext("Random forest")
    options_type = ForestOptions
    uses_averaging = True
    input_dtype = np.float32

    def __init__(self, design: Design, options: ForestOptions) -> None:
        if isinstance(design.family, QuantileFamily):
            message = gettext("A forest predicts the mean. For a quantile, use boosting.")
            raise InputError(message, "quantile")
        super().__init__(design, options)

    @classmethod
    def supports_family(cls, family: Family) -> bool:
        return super().supports_family(family) and not isinstance(family, QuantileFamily)

    @property
    def method_label(self) -> str:
        return gettext("forest")

    @property
    def step_limit(self) -> int:
        return self.options.trees

    @cached_property
    def sklearn_arguments(self) -> dict[str, Any]:
        return {
            "n_estimators": self.options.trees,
            "max_samples": self._bootstrap_size,
            "random_state": self.options.seed,
            **self._tree_arguments,
        }

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self._bootstrap_size < self.design.row_counts[Partition.TRAIN]:
            notes.append(
                ngettext(
                    "Each tree is grown on its own random draw of {count:,} row.",
                    "Each tree is grown on its own random draw of {count:,} rows.",
                    self._bootstrap_size,
                )
            )
        if self._tree_arguments["max_leaf_nodes"]:
            notes.append(
                ngettext(
                    "Each tree has at most {leaves:,} leaves, "
                    "so that {count:,} tree fits in {limit} MB.",
                    "Each tree has at most {leaves:,} leaves, "
                    "so that {count:,} trees fit in {limit} MB.",
                    self.options.trees,
                    leaves=self._max_leaf_count,
                    limit=MAX_TREE_BYTES // 2**20,
                )
            )
        return tuple(notes)

    @cached_property
    def prediction_limits(self) -> tuple[float, float]:
        """The range to which means are clipped, so that the loss is finite.

        For a probability or a rate, it excludes less than half an event in all training rows.
        """
        design, rows = self.design, self.design.get_slice(Partition.TRAIN)
        lower, upper = design.family.mean_limits
        if not design.family.has_known_dispersion:
            return lower, upper
        total_size = rows.stop if design.sizes is None else float(design.sizes[rows].sum())
        return lower + 0.5 / total_size, upper - 0.5 / total_size

    def compute_eta(self, tree_count: int, sums: Floats) -> Floats:
        means = self.unscale_target(sums / tree_count if tree_count else sums + self.target_mean)
        if self.design.family.allows_target_scaling:
            return means
        return np.asarray(self.design.family.link.compute_eta(means.clip(*self.prediction_limits)))

    def format_equation(self, parameters: Floats, digits: int) -> str:
        tree_count, target = self._get_tree_count(parameters), self.design.target.mean_label
        if not tree_count:
            return gettext("{target} = mean", target=target)
        return ngettext(
            "{target} = average of {count:,} tree",
            "{target} = average of {count:,} trees",
            tree_count,
            target=target,
        )

    def create_tree_tasks(self) -> list[TreeTask]:
        seeds = self._seeds
        thread_count = min(os.cpu_count() or 1, _MAX_THREAD_COUNT, len(seeds))
        X, y = self.transform_inputs(self.design.X), self.scalers[1].transform(self.design.y)
        return [
            partial(self._grow_trees, X, y, seeds[offset::thread_count])
            for offset in range(thread_count)
        ]

    def predict_out_of_bag(
        self, parameters: Floats, series: Mapping[str, Track], rows: slice
    ) -> Floats:
        tree_count, X = self._get_tree_count(parameters), self.transform_inputs(self.design.X[rows])
        sums, counts = np.zeros(len(X)), np.zeros(len(X))
        for index in iterate_cooperatively(range(tree_count)):
            is_out_of_bag = np.ones(self.design.row_counts[Partition.TRAIN], bool)
            is_out_of_bag[self._draw_bootstrap_sample(self._seeds[index])] = False
            indices = np.flatnonzero(is_out_of_bag[rows])
            partial_sums = sums[indices]
            tree = TreeArrays.from_series(series)[index : index + 1]
            tree.accumulate_predictions(partial_sums, X[indices])
            sums[indices] = partial_sums
            counts[indices] += 1
        return self.scalers[1].inverse_transform(sums / np.where(counts, counts, np.nan))

    @cached_property
    def _seeds(self) -> list[int]:
        generator = np.random.RandomState(self.options.seed)
        return [*generator.randint(np.iinfo(np.int32).max, size=self.options.trees).tolist()]

    def _draw_bootstrap_sample(self, seed: int) -> Ints:
        row_count, weights = self.design.row_counts[Partition.TRAIN], self.design.weights
        probabilities = None if weights is None else weights[:row_count] / weights[:row_count].sum()
        return np.random.RandomState(seed).choice(row_count, self._bootstrap_size, p=probabilities)

    def explain_outcome(self, termination: Termination) -> str:
        return self._describe_training_error()

    def describe_completion(self) -> str:
        message = ngettext("Grew {count:,} tree.", "Grew {count:,} trees.", self.step_limit)
        return f"{message} {self._describe_training_error()}".strip()

    def _describe_training_error(self) -> str:
        if len(self.design.partitions) > 1:
            return ""
        return gettext(
            "A forest nearly memorizes its training rows: hold some out to see its real error."
        )

    @property
    def _bootstrap_size(self) -> int:
        return min(self.design.row_counts[Partition.TRAIN], MAX_BOOTSTRAP_SIZE)

    @cached_property
    def _min_leaf_row_count(self) -> int:
        design = self.design
        if self.options.leaf_rows or design.family.loss.is_quadratic:
            return self.options.leaf_rows or 1
        row_count = design.row_counts[Partition.TRAIN]
        if not isinstance(design.family, BinomialFamily):
            return min(max(row_count // 10, 1), _POSITIVE_TARGET_LEAF_ROW_COUNT)
        # Leaves of one outcome give overconfident probabilities, with up to 1.7 times the log-loss.
        row_size = 1 if design.sizes is None else float(design.sizes[:row_count].mean())
        trial_count = min(math.sqrt(row_count * row_size) / 2, _MAX_BINOMIAL_LEAF_TRIAL_COUNT)
        return max(round(trial_count / row_size), 1)

    @property
    def _attainable_leaf_count(self) -> int:
        return max(self._bootstrap_size // self._min_leaf_row_count, 1)

    @property
    def _max_leaf_count(self) -> int:
        return min(self._attainable_leaf_count, compute_max_leaf_count(self.options.trees))

    @property
    def _tree_arguments(self) -> dict[str, Any]:
        is_limited = self._max_leaf_count < self._attainable_leaf_count
        return {
            "min_samples_leaf": self._min_leaf_row_count,
            "max_features": float(self.options.feature_share),
            "max_leaf_nodes": self._max_leaf_count if is_limited else None,
        }

    def _grow_trees(
        self, X: Floats, y: Floats, seeds: list[int], emit_tree: Callable[[TreeResult], None]
    ) -> None:
        preload_scipy()
        from sklearn.tree import DecisionTreeRegressor

        for seed in seeds:
            row_indices, counts = np.unique(self._draw_bootstrap_sample(seed), return_counts=True)
            model = DecisionTreeRegressor(random_state=seed, **self._tree_arguments)
            model.fit(np.asfortranarray(X[row_indices]), y[row_indices], counts, check_input=False)
            tree = model.tree_
            values = tree.value[:, 0, 0]
            nodes = tree.children_left, tree.children_right, tree.feature, tree.threshold, values
            predictions = values[model.apply(X, check_input=False)]
            emit_tree((TreeArrays.from_nodes(*nodes, self._max_leaf_count), predictions))
