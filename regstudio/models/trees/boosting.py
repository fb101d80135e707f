"""Gradient boosting: each round adds a small tree, fitted to the gradient of the loss."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext, ngettext
from regstudio.models.trees.binning import bin_features
from regstudio.models.trees.ensemble import EnsembleEstimator, TreeResult, TreeTask
from regstudio.models.trees.grower import TreeGrower
from regstudio.models.trees.objective import compute_derivatives, compute_leaf_quantile
from regstudio.models.trees.storage import MAX_TREE_BYTES, TreeArrays, compute_max_leaf_count
from regstudio.options import declare_option, override_option
from regstudio.slider_scale import SliderScale
from regstudio.training.estimator import Termination
from regstudio.training.recording import Track
from regstudio.training.settings import EarlyStoppingOptions, StepOptions

AUTOMATIC_ROUND_COUNTS = {True: 1_000, False: 100}
"""The default round count, by the value of `early_stopping`."""
_EXPECTED_ROUND_COUNT = 150
_DEFAULT_LEAF_ROW_COUNT = 20
_L2_PENALTY = 1.0
"""XGBoost's default. It damps the Newton step of a leaf in which few events are expected."""
_MAX_LEAF_VALUE = 4.0
"""On the scale of the link. On a very skewed target, Newton's step would overflow."""
_SKLEARN_LOSSES = {"poisson": "poisson", "negative-binomial": "poisson", "gamma": "gamma"}


@dataclass(frozen=True)
class BoostingOptions(EarlyStoppingOptions):
    leaves: int = declare_option(
        31,
        gettext("Leaves"),
        gettext("The most leaves in each tree. More can follow finer detail, and noise."),
        minimum=2,
        maximum=1_024,
        group="model",
    )
    leaf_rows: int | None = declare_option(
        None,
        gettext("Rows per leaf"),
        gettext("The fewest training rows that a leaf may hold. More give a smoother fit."),
        minimum=1,
        maximum=1_000_000,
        placeholder=gettext("automatic"),
    )
    learning_rate: float = declare_option(
        0.1,
        gettext("Learning rate"),
        gettext("The share of each tree's correction that is kept. Less needs more rounds."),
        exclusive_minimum=0,
        maximum=1,
        slider=SliderScale(0.01, 1, is_log=True, has_preview=False),
        group="training",
    )
    steps: int | None = declare_option(
        None,
        gettext("Rounds"),
        gettext("How many trees to add, unless the run stops early."),
        minimum=0,
        maximum=20_000,
        placeholder=gettext("automatic"),
        group="training",
    )
    seed: int = override_option(StepOptions, "seed", 0)
    early_stopping: bool = override_option(EarlyStoppingOptions, "early_stopping", True)
    patience: int = override_option(
        EarlyStoppingOptions,
        "patience",
        20,
        help=gettext("How many rounds in a row may pass without an improvement."),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.leaves > compute_max_leaf_count(self.round_count):
            message = ngettext(
                "{count:,} tree of {leaves:,} leaves would exceed the limit of {limit} MB. "
                "Use fewer rounds or leaves.",
                "{count:,} trees of {leaves:,} leaves would exceed the limit of {limit} MB. "
                "Use fewer rounds or leaves.",
                self.round_count,
                leaves=self.leaves,
                limit=MAX_TREE_BYTES // 2**20,
            )
            raise InputError(message, "leaves")

    @property
    def round_count(self) -> int:
        return AUTOMATIC_ROUND_COUNTS[self.early_stopping] if self.steps is None else self.steps


class BoostingEstimator(EnsembleEstimator[BoostingOptions]):
    """Grows the same trees as `HistGradientBoostingRegressor(**sklearn_arguments)`.

    For the binomial family the equivalent is `HistGradientBoostingClassifier`. Neither limits the
    value of a leaf: see `has_clipped_leaves`.
    """

    name = "boosting"
    label = gettext("Gradient boosting")
    options_type = BoostingOptions
    uses_averaging = False
    input_dtype = np.float64

    @property
    def method_label(self) -> str:
        return gettext("boosting")

    @property
    def step_limit(self) -> int:
        return self.options.round_count

    @property
    def expected_step_count(self) -> int:
        return (
            min(self.step_limit, _EXPECTED_ROUND_COUNT)
            if self.options.uses_early_stopping
            else self.step_limit
        )

    @property
    def _min_leaf_row_count(self) -> int:
        # With scikit-learn's `min_samples_leaf` of 20, fewer than 40 rows would never be split.
        row_count = self.design.row_counts[Partition.TRAIN]
        return self.options.leaf_rows or min(max(row_count // 10, 1), _DEFAULT_LEAF_ROW_COUNT)

    @property
    def _has_link(self) -> bool:
        return not self.design.family.allows_target_scaling

    @cached_property
    def sklearn_arguments(self) -> dict[str, Any]:
        family, loss_arguments = self.design.family, dict[str, Any]()
        if isinstance(family, QuantileFamily):
            loss_arguments = {"loss": "quantile", "quantile": family.quantile}
        elif self._has_link:
            loss = _SKLEARN_LOSSES.get(family.name, "log_loss")
            loss_arguments = {"loss": loss, "l2_regularization": _L2_PENALTY}
        return loss_arguments | {
            "max_iter": self.step_limit,
            "learning_rate": self.options.learning_rate,
            "max_leaf_nodes": self.options.leaves,
            "min_samples_leaf": self._min_leaf_row_count,
            "early_stopping": False,
            "random_state": self.options.seed,
        }

    @cached_property
    def weight_scale(self) -> float:
        """The divisor of `design.weights`, which leaves a trial or an event counting as 1.

        Without it, the minimum Hessian of a leaf would prevent all splits with weights of 1/price².
        """
        return float(self.design.case_weights[self.design.get_slice(Partition.TRAIN)].mean())

    @cached_property
    def initial_sum(self) -> float:
        family = self.design.family
        if isinstance(family, QuantileFamily):
            y, weights = self._get_training_response()
            return compute_leaf_quantile(y, family.quantile, weights)
        return float(family.link.compute_eta(self.target_mean))

    def compute_eta(self, tree_count: int, sums: Floats) -> Floats:
        return self.unscale_target(sums)

    def has_clipped_leaves(self, series: Mapping[str, Track], tree_count: int) -> bool:
        """Return whether the first `tree_count` trees differ from scikit-learn's unclipped ones."""
        trees = TreeArrays.from_series(series)[:tree_count]
        leaf_values = trees.values[trees.split_features == 0]
        return self._has_link and bool((np.abs(leaf_values) == _MAX_LEAF_VALUE).any())

    def format_equation(self, parameters: Floats, digits: int) -> str:
        tree_count, family = self._get_tree_count(parameters), self.design.family
        target = family.link.format_response(self.design.target.mean_label)
        start = gettext("mean") if family.loss.is_quadratic else gettext("constant")
        if not tree_count:
            return f"{target} = {start}"
        return ngettext(
            "{target} = {start} + {count:,} tree",
            "{target} = {start} + {count:,} trees",
            tree_count,
            target=target,
            start=start,
        )

    def create_tree_tasks(self) -> list[TreeTask]:
        return [self._grow_trees]

    def explain_outcome(self, termination: Termination) -> str:
        if termination.outcome == "step_limit" and termination.best_step == termination.last_step:
            return gettext("The validation loss was still falling: more rounds may do better.")
        return ""

    def _get_training_response(self) -> tuple[Floats, Floats | None]:
        """Return the scaled target and weights of the training rows."""
        design, rows = self.design, self.design.get_slice(Partition.TRAIN)
        weights = None if design.weights is None else design.weights[rows] / self.weight_scale
        return self.scalers[1].transform(design.y[rows]), weights

    def _grow_trees(self, emit_tree: Callable[[TreeResult], None]) -> None:
        options, family = self.options, self.design.family
        y, weights = self._get_training_response()
        features = bin_features(self.transform_inputs(self.design.X), len(y), weights, options.seed)
        grower = TreeGrower(
            features,
            len(y),
            options.leaves,
            self._min_leaf_row_count,
            options.learning_rate,
            l2_penalty=_L2_PENALTY if self._has_link else 0.0,
            max_leaf_value=_MAX_LEAF_VALUE if self._has_link else math.inf,
        )
        sums = np.full(len(self.design.y), self.initial_sum)
        for _ in range(self.step_limit):
            eta, fit_leaf = sums[: len(y)], None
            if isinstance(family, QuantileFamily):
                fit_leaf = partial(_fit_quantile_leaf, y - eta, family.quantile, weights)
            gradients, hessians = compute_derivatives(family, y, eta, weights)
            tree, corrections = grower.grow_tree(gradients, hessians, fit_leaf)
            sums = np.add(sums, corrections, out=corrections)
            emit_tree((tree, sums))


def _fit_quantile_leaf(
    residuals: Floats, quantile: float, weights: Floats | None, row_indices: Ints
) -> float:
    leaf_weights = None if weights is None else weights[row_indices]
    return compute_leaf_quantile(residuals[row_indices], quantile, leaf_weights)
