"""The settings of the paper table, which a project saves."""

from dataclasses import dataclass, replace

from regstudio.i18n import gettext
from regstudio.options import Options, declare_option


@dataclass(frozen=True)
class PaperTableOptions(Options):
    decimals: int | None = declare_option(
        None,
        gettext("Decimals"),
        gettext("The decimals of coefficients. Automatic is 3, and more where a value is small."),
        minimum=0,
        maximum=12,
        placeholder=gettext("automatic"),
        suggestions=("2", "3", "4"),
    )
    uncertainty: str = declare_option(
        "errors",
        gettext("In brackets"),
        gettext("What stands below each coefficient."),
        choices={"errors": gettext("Standard errors"), "intervals": gettext("Intervals")},
    )
    ratios: bool = declare_option(
        False,
        gettext("Odds or rate ratios"),
        gettext("Show the exponential of each coefficient, for runs with a logit or log link."),
    )
    p_values: bool = declare_option(
        True, gettext("p-values"), gettext("Give each run a column of p-values.")
    )
    stars: bool = declare_option(
        False, gettext("Stars"), gettext("Mark p-values below 0.05, 0.01 and 0.001 with stars.")
    )


@dataclass(frozen=True)
class PaperColumn:
    run_number: int
    title: str = ""
    """If empty, the run's name or else the column's number is shown."""


@dataclass(frozen=True)
class PaperTableSpec:
    columns: tuple[PaperColumn, ...] | None = None
    """None until the user has chosen runs."""
    options: PaperTableOptions = PaperTableOptions()

    def without_run(self, run_number: int) -> PaperTableSpec:
        if self.columns is None:
            return self
        columns = tuple(column for column in self.columns if column.run_number != run_number)
        return replace(self, columns=columns or None)
