"""The kind of standard errors as one value, which spans the setup and the model's options."""

from dataclasses import dataclass

from regstudio.analysis.dependence import list_cluster_candidates, suggest_lag_count
from regstudio.analysis.fit_result import get_fit_result
from regstudio.i18n import gettext
from regstudio.training.run import Run


@dataclass(frozen=True)
class ErrorChoice:
    """At most one field differs from its default. With none, errors are classical."""

    robust: bool = False
    lags: int | None = None
    cluster: str | None = None

    @classmethod
    def from_run(cls, run: Run) -> ErrorChoice:
        options = run.estimator.options
        return cls(options.robust, options.lags, run.design.source.setup.cluster)

    @property
    def label(self) -> str:
        if self.cluster is not None:
            return gettext("Clustered by {name}", name=self.cluster)
        if self.lags is not None:
            return gettext("Newey-West errors")
        return gettext("Robust errors") if self.robust else gettext("Classical errors")


def list_error_choices(run: Run) -> list[ErrorChoice]:
    """Return the choices for an ended `run` with inference, including its current one."""
    current = ErrorChoice.from_run(run)
    lags = suggest_lag_count(get_fit_result(run)) if current.lags is None else current.lags
    choices = [ErrorChoice(), ErrorChoice(robust=True), ErrorChoice(lags=lags)]
    choices += [ErrorChoice(cluster=column.name) for column in list_cluster_candidates(run.design)]
    return list(dict.fromkeys([*choices, current]))
