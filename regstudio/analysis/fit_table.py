"""The labeled fit statistics of a run, which Results and the paper table both show."""

import math
from dataclasses import dataclass

from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.fit_statistics import (
    FitStatistics,
    compute_fit_statistics,
)
from regstudio.analysis.inference import Inference
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.likelihood_statistics import (
    LikelihoodStatistics,
    compute_likelihood_statistics,
)
from regstudio.families.gaussian import GaussianFamily
from regstudio.i18n import gettext
from regstudio.training.protocols import HasPenalty
from regstudio.training.run import Run


@dataclass(frozen=True)
class FitStatistic:
    key: str
    """The untranslated identifier, by which the paper table matches the rows of several runs."""
    label: str
    value: str | int | float | None
    degrees_of_freedom: tuple[float, ...] = ()
    """Those of a test statistic, which also has `p`; otherwise empty."""
    p: float = math.nan
    has_units: bool = False
    """Whether `value` may have any magnitude, and so is rounded like a coefficient."""
    is_in_paper: bool = True


def list_fit_statistics(run: Run) -> list[FitStatistic]:
    """Return the statistics of the Fit table, which the paper table also draws on."""
    items = []
    if isinstance(run.estimator, HasPenalty):
        penalty = run.estimator.get_penalty(run.recording)
        items.append(FitStatistic("penalty", gettext("penalty"), penalty, has_units=True))
    if (inference := get_fit_result(run).inference) is None:
        return items
    if (likelihood := compute_likelihood_statistics(get_fit_result(run))) is not None:
        return _list_likelihood_statistics(likelihood, inference)
    if not isinstance(run.design.family, GaussianFamily):
        return items
    statistics = compute_fit_statistics(run, inference)
    if statistics.is_centered:
        suffix, r2_label, adjusted_r2_label = "", "R²", gettext("adjusted R²")
    else:
        suffix, r2_label = "_uncentered", gettext("R² (uncentred)")
        adjusted_r2_label = gettext("adjusted R² (uncentred)")
    sd_label, df_label = gettext("residual standard error"), gettext("residual degrees of freedom")
    items += [
        FitStatistic(f"r2{suffix}", r2_label, statistics.r2),
        FitStatistic(f"adjusted_r2{suffix}", adjusted_r2_label, statistics.adjusted_r2),
        FitStatistic("residual_sd", sd_label, statistics.residual_sd, has_units=True),
        FitStatistic("residual_df", df_label, statistics.degrees_of_freedom, is_in_paper=False),
    ]
    if is_exact_fit(inference):
        return items
    if not math.isnan(statistics.f):
        df = statistics.model_degrees_of_freedom, inference.degrees_of_freedom
        items.append(FitStatistic("f", "F", statistics.f, df, statistics.f_p))
    return [*items, *_list_information_criteria(statistics, has_likelihood_in_paper=False)]


def _list_likelihood_statistics(
    statistics: LikelihoodStatistics, inference: Inference
) -> list[FitStatistic]:
    design, df_label = inference.design, gettext("residual degrees of freedom")
    if design.target.outcomes:
        r2 = FitStatistic("mcfadden_r2", gettext("McFadden's R²"), statistics.deviance_r2)
    else:
        r2 = FitStatistic("deviance_r2", gettext("deviance R²"), statistics.deviance_r2)
    null_label = gettext("null deviance")
    items = [
        r2,
        FitStatistic("deviance", gettext("deviance"), statistics.deviance, has_units=True),
        FitStatistic("null_deviance", null_label, statistics.null_deviance, is_in_paper=False),
        FitStatistic("residual_df", df_label, statistics.degrees_of_freedom, is_in_paper=False),
    ]
    if not design.family.has_known_dispersion:
        label = gettext("dispersion")
        items.append(FitStatistic("dispersion", label, statistics.dispersion, has_units=True))
    if statistics.theta is not None:
        items.append(FitStatistic("theta", gettext("theta"), statistics.theta, has_units=True))
    if not math.isnan(statistics.statistic):
        df: tuple[float, ...] = (statistics.model_degrees_of_freedom,)
        if math.isfinite(inference.degrees_of_freedom):
            key, label, df = "f", "F", (*df, inference.degrees_of_freedom)
        elif inference.is_classical:
            key, label = "likelihood_ratio", gettext("likelihood-ratio χ²")
        else:
            key, label = "wald", gettext("Wald χ²")
        items.append(FitStatistic(key, label, statistics.statistic, df, statistics.p))
    return [*items, *_list_information_criteria(statistics, has_likelihood_in_paper=True)]


def _list_information_criteria(
    statistics: FitStatistics | LikelihoodStatistics, has_likelihood_in_paper: bool
) -> list[FitStatistic]:
    label, value = gettext("log-likelihood"), statistics.log_likelihood
    return [
        FitStatistic("likelihood", label, value, is_in_paper=has_likelihood_in_paper),
        FitStatistic("aic", gettext("AIC"), statistics.aic),
        FitStatistic("bic", gettext("BIC"), statistics.bic),
    ]
