"""Each loss and its derivative with respect to `eta`, as NumPy code for a script's descent."""

from dataclasses import dataclass
from typing import Any

from regstudio.export.links import format_inverse_link
from regstudio.export.script.source import SourceBuilder
from regstudio.families.counts import NegativeBinomialFamily
from regstudio.families.links import IDENTITY_LINK, PROBIT_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.training.run import Run

_ERROR_LOSSES = {
    "mse": ("errors**2", "2 * errors"),
    "mae": ("abs(errors)", "np.sign(errors)"),
    "huber": (
        "np.where(abs(errors) < DELTA, errors**2 / 2, DELTA * (abs(errors) - DELTA / 2))",
        "np.clip(errors, -DELTA, DELTA)",
    ),
    "quantile": (
        "abs(errors) / 2 - (QUANTILE - 0.5) * errors",
        "(np.sign(errors) / 2 - (QUANTILE - 0.5))",
    ),
}
_BINOMIAL_LOSSES = {
    "logit": ("np.logaddexp(0, eta) - target * eta", "(mu - target)"),
    "probit": (
        "-target * log_ndtr(eta) - (1 - target) * log_ndtr(-eta)",
        "((1 - target) / erfcx(eta / 2**0.5) - target / erfcx(-eta / 2**0.5)) * (2 / np.pi) ** 0.5",
    ),
}
_LOG_LINK_LOSSES = {
    "gaussian": ("(mu - target) ** 2", "2 * (mu - target) * mu"),
    "poisson": ("2 * (xlogy(target, target / mu) - target + mu)", "2 * (mu - target)"),
    "negative-binomial": (
        "2 * (xlogy(target, target / mu) - xlogy(target + theta, (target + theta) / (mu + theta)))",
        "2 * theta * (mu - target) / (mu + theta)",
    ),
    "gamma": ("2 * (target / mu - np.log(target / mu) - 1)", "2 * (1 - target / mu)"),
}
"""Under the identity link, a derivative is also divided by `mu`."""


@dataclass(frozen=True)
class LossCode:
    definitions: tuple[str, ...]
    """The lines that define, for `rows`, the names that the other fields use."""
    value: str
    derivative: str
    """It binds at least as tightly as a product."""


def add_loss_code(source: SourceBuilder, run: Run, eta_code: str, huber_delta: float) -> LossCode:
    """Add the constants and imports that the run's loss needs, and return its code."""
    estimator: Any = run.estimator
    family = run.design.family
    if family.allows_target_scaling:
        name = estimator.options.loss
        if isinstance(family, QuantileFamily):
            name = family.name
            source.add_block(f"QUANTILE = {family.quantile!r}")
        source.add_block(f"DELTA = {huber_delta!r}" * (name == "huber"))
        return LossCode((f"errors = {eta_code} - y[rows]",), *_ERROR_LOSSES[name])

    definitions = [f"eta, target = {eta_code}, y[rows]"]
    if family.link is PROBIT_LINK:
        source.add_imports("from scipy.special import erfcx, log_ndtr")
    else:
        definitions.append(f"mu = {format_inverse_link(family.link, 'eta')}")
    if isinstance(family, NegativeBinomialFamily):
        source.add_block(
            "# The run's maximum-likelihood estimate of theta.",
            f"THETA = {float(estimator.solution.likelihood.theta)!r}",
        )
        definitions.append("theta = THETA" + " / sizes[rows]" * (run.design.sizes is not None))
    value, derivative = _BINOMIAL_LOSSES.get(family.link.name) or _LOG_LINK_LOSSES[family.name]
    if "xlogy" in value:
        source.add_imports("from scipy.special import xlogy")
    return LossCode(
        tuple(definitions), value, derivative + " / mu" * (family.link is IDENTITY_LINK)
    )
