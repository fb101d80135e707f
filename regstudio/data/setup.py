"""The column roles, transforms and split with which a model is fitted to a table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regstudio.arrays import Ints, freeze_array
from regstudio.data.table import Table
from regstudio.families.catalog import FAMILIES
from regstudio.families.links import LINKS
from regstudio.i18n import gettext
from regstudio.options import Options, declare_option

DEFAULT_HOLDOUT_FRACTION = 0.2


@dataclass(frozen=True)
class Setup(Options):
    target: str | None = declare_option(
        None,
        gettext("Predict"),
        gettext("The column to predict: numbers, or two labels such as yes and no."),
        placeholder=gettext("the last numeric column"),
        group="hidden",
    )
    features: tuple[str, ...] | None = declare_option(
        None,
        gettext("From"),
        gettext("The columns to predict from."),
        placeholder=gettext("every usable column"),
        group="hidden",
    )
    where: str | None = declare_option(
        None,
        gettext("Row filter"),
        gettext("The condition for a row to be fitted, such as “age >= 18 and town = Bath”."),
        placeholder=gettext("every row"),
        group="hidden",
    )
    validation: float | None = declare_option(
        None,
        gettext("Validation share"),
        gettext("The share of rows that judge the model while it trains, such as 0.2."),
        minimum=0,
        maximum=0.95,
        placeholder=gettext("0.2 if stopping early"),
    )
    test: float | None = declare_option(
        None,
        gettext("Test share"),
        gettext("The share of rows that stay unseen until a run has ended, such as 0.2."),
        minimum=0,
        maximum=0.95,
        placeholder=gettext("0.2 if stopping early"),
        is_applicable=lambda setup: setup.split_column is None,
    )
    split: str = declare_option(
        "auto",
        gettext("Split"),
        gettext(
            "Hold out rows at random, or the latest (without dates, the file's last rows). "
            "Automatic takes the latest if a date feature has one row per date."
        ),
        choices={
            "auto": gettext("Automatic"),
            "random": gettext("At random"),
            "order": gettext("Latest rows"),
        },
    )
    split_column: str | None = declare_option(
        None,
        gettext("Split by"),
        gettext("A column that labels each row train, validation or test."),
        placeholder=gettext("no column"),
        group="hidden",
    )
    split_seed: int = declare_option(
        0,
        gettext("Split seed"),
        gettext("The same seed holds out the same rows."),
        minimum=0,
        is_applicable=lambda setup: setup.split != "order",
    )
    missing: str = declare_option(
        "drop",
        gettext("Missing values"),
        gettext(
            "Leave out rows with a missing feature, or fill in the training rows' mean "
            "(for a category, their commonest level)."
        ),
        choices={"drop": gettext("Drop the row"), "impute": gettext("Fill in")},
    )
    weights: str | None = declare_option(
        None,
        gettext("Weights"),
        gettext("A column of positive row weights: the larger, the more a row counts."),
        placeholder=gettext("no column"),
        group="hidden",
    )
    errors: str | None = declare_option(
        None,
        gettext("Errors"),
        gettext("A column of the target's standard deviations σ, which gives row weights of 1/σ²."),
        placeholder=gettext("no column"),
        group="hidden",
    )
    cluster: str | None = declare_option(
        None,
        gettext("Cluster"),
        gettext(
            "A column whose equal values mark dependent rows, such as one subject's. Standard "
            "errors are clustered by it (HC1), and hold-outs and folds keep each cluster whole."
        ),
        placeholder=gettext("no column"),
        group="hidden",
    )
    log: tuple[str, ...] = declare_option(
        (),
        gettext("Logarithm"),
        gettext("Columns to take the natural logarithm of."),
        group="hidden",
    )
    sqrt: tuple[str, ...] = declare_option(
        (), gettext("Square root"), gettext("Columns to take the square root of."), group="hidden"
    )
    reference: tuple[str, ...] = declare_option(
        (),
        gettext("Reference level"),
        gettext(
            "The level that a category's others are compared with, as COLUMN=LEVEL "
            "(otherwise the first in natural order)."
        ),
        group="hidden",
    )
    family: str | None = declare_option(
        None,
        gettext("Family"),
        gettext(
            "The distribution of the target around its predicted mean. Automatic is binomial for "
            "a target of two labels or of 0 and 1, and otherwise gaussian."
        ),
        choices={name: family.label for name, family in FAMILIES.items()},
        placeholder=gettext("automatic"),
        group="hidden",
    )
    link: str | None = declare_option(
        None,
        gettext("Link"),
        gettext(
            "The function of the mean that the model describes. Automatic is logit for binomial, "
            "and log for counts and gamma."
        ),
        choices={name: name for name in LINKS},
        placeholder=gettext("automatic"),
        group="hidden",
    )
    event: str | None = declare_option(
        None,
        gettext("Event"),
        gettext("The value of a yes/no target whose probability is predicted."),
        placeholder=gettext("the second in natural order"),
        group="hidden",
    )
    trials: str | None = declare_option(
        None,
        gettext("Trials"),
        gettext("A column with the number of trials whose successes the target counts."),
        placeholder=gettext("no column"),
        group="hidden",
    )
    exposure: str | None = declare_option(
        None,
        gettext("Exposure"),
        gettext("A column, such as time at risk, to which the expected count is proportional."),
        placeholder=gettext("no column"),
        group="hidden",
    )
    quantile: float | None = declare_option(
        None,
        gettext("Quantile"),
        gettext("Predict this quantile of the target instead of its mean: 0.5 is the median."),
        minimum=0.001,
        maximum=0.999,
        placeholder=gettext("the mean"),
        group="hidden",
    )

    @property
    def size_column(self) -> str | None:
        """The column of trials or of exposures."""
        return self.trials if self.exposure is None else self.exposure

    @property
    def size_option(self) -> str:
        """The name of the option that sets `size_column`."""
        return "trials" if self.exposure is None else "exposure"

    @property
    def weight_column(self) -> str | None:
        """The column that the row weights come from."""
        return self.weights if self.errors is None else self.errors

    @property
    def weight_option(self) -> str:
        """The name of the option that sets `weight_column`."""
        return "weights" if self.errors is None else "errors"

    def with_holdout_fractions(self, uses_early_stopping: bool) -> Setup:
        """Return this setup with the defaults for `validation` and `test` resolved."""
        default_fraction = DEFAULT_HOLDOUT_FRACTION if uses_early_stopping else 0.0
        test_fraction = default_fraction if self.test is None else self.test
        return self.with_values(
            validation=default_fraction if self.validation is None else self.validation,
            test=test_fraction if self.split_column is None else 0.0,
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table, its setup, and the rows that the user excluded."""

    table: Table
    setup: Setup = field(default_factory=Setup)
    excluded_row_ids: Ints = field(default_factory=lambda: freeze_array(np.empty(0, np.int64)))
    """Ascending row ids."""
    encodes_all_levels: bool = False
    """Whether the first categorical feature has no reference level. Set by the model."""
    allows_no_features: bool = False
    """Whether the model is a constant. Set by the model."""
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def is_equivalent(self, other: Dataset) -> bool:
        return (
            self.table is other.table
            and self.setup == other.setup
            and self.encodes_all_levels == other.encodes_all_levels
            and np.array_equal(self.excluded_row_ids, other.excluded_row_ids)
        )
