"""The section of a script that prints each partition's scores, as the family defines them."""

from regstudio.data.design import Design
from regstudio.export.script.source import SourceBuilder
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import PoissonFamily
from regstudio.families.gamma import GammaFamily
from regstudio.families.quantile import QuantileFamily

_GAUSSIAN_TEMPLATE = """
for name in {partitions}:
    errors = (predicted - actual)[partition == name]
    mse, mae, variance = np.mean(errors**2), np.mean(abs(errors)), actual[partition == name].var()
    r2 = 1 - mse / variance if variance else np.nan
    print(f"{{name}}: MSE {{mse:.10g}}, RMSE {{mse**0.5:.10g}}, MAE {{mae:.10g}}, R2 {{r2:.10g}}")
"""
_LOOP_TEMPLATE = """
for name in {partitions}:
    is_scored = partition == name
    scores = compute_scores(actual[is_scored], predicted[is_scored], {sizes})
    print(f"{{name}}:", ", ".join(f"{{key}} {{value:.10g}}" for key, value in scores.items()))
"""
_BINOMIAL_CODE = """
def compute_scores(y, mu, sizes):
    clipped = mu.clip(1e-15, 1 - 1e-15)
    log_loss = -(y * np.log(clipped) + (1 - y) * np.log1p(-clipped)) @ sizes / sizes.sum()
    # The AUC is the probability that an event outranks a non-event. A tie counts half.
    ranks = np.unique(mu, return_inverse=True)[1]
    events, others = np.bincount(ranks, y * sizes), np.bincount(ranks, (1 - y) * sizes)
    pair_count = events.sum() * others.sum()
    auc = events @ (others.cumsum() - others / 2) / pair_count if pair_count else np.nan
    accuracy = np.average(np.where(mu > 0.5, y, 1 - y), weights=sizes)
    return {"log-loss": log_loss, "AUC": auc, "accuracy": accuracy}
"""
_DEVIANCE_TEMPLATE = """
def compute_scores(y, mu, sizes):
    mean = np.average(y, weights=sizes)

    def compute_deviance(mu):
        mu = np.maximum(mu, 1e-15 * (mean or 1))
        return 2 * np.average({half_deviance}, weights=sizes)

    return {{
        "deviance": compute_deviance(mu),
        "RMSE": np.average((mu - y) ** 2, weights=sizes) ** 0.5,
        "MAE": np.average(abs(mu - y), weights=sizes),
        "D2": 1 - compute_deviance(mu) / compute_deviance(mean) if np.ptp(y) else np.nan,
    }}
"""
_QUANTILE_TEMPLATE = """
def compute_scores(y, mu, sizes):
    return {{
        "pinball loss": np.average((y - mu) * ({quantile!r} - (y < mu)), weights=sizes),
        "share below": np.average(y <= mu + 1e-10 * abs(y).mean(), weights=sizes),
    }}
"""


def add_scores(source: SourceBuilder, design: Design) -> None:
    """Print the scores of `predicted` against `actual`, weighted by any trials or exposure."""
    partitions = [partition.key for partition in design.partitions]
    match design.family:
        case BinomialFamily():
            code = _BINOMIAL_CODE
        case PoissonFamily():
            half_deviance = "y * np.log(np.where(y > 0, y / mu, 1)) - y + mu"
            code = _DEVIANCE_TEMPLATE.format(half_deviance=half_deviance)
        case GammaFamily():
            code = _DEVIANCE_TEMPLATE.format(half_deviance="y / mu - 1 - np.log(y / mu)")
        case QuantileFamily(quantile=quantile):
            code = _QUANTILE_TEMPLATE.format(quantile=quantile)
        case _:
            source.add_block(_GAUSSIAN_TEMPLATE.format(partitions=partitions))
            return
    sizes = "np.ones(is_scored.sum())" if design.sizes is None else "sizes[is_scored]"
    source.add_block(code)
    source.add_block(_LOOP_TEMPLATE.format(partitions=partitions, sizes=sizes))
