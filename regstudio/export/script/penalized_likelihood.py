"""A script's ridge, lasso or elastic net for a yes/no outcome or a count."""

from regstudio.export.script.source import SourceBuilder, format_assignment
from regstudio.families.links import LOGIT_LINK
from regstudio.models.penalized.base import SparseEstimator
from regstudio.training.run import Run

_OBJECTIVE_TEMPLATE = '''
def compute_objective(parts):
    """Return the objective and its gradient. Splitting w by sign makes the L1 penalty smooth."""
    positive, negative = parts.reshape(2, -1)
    w = positive - negative
    eta = A[train] @ w
    loss = shares @ ({cumulant} - y[train] * eta)
    gradient = (shares * ({mean} - y[train])) @ A[train] + l2 * w
    return loss + l1 @ (positive + negative) + l2 @ w**2 / 2, np.r_[l1 + gradient, l1 - gradient]
'''
_MINIMIZATION_CODE = """
start = np.zeros(2 * A.shape[1])
options = {"ftol": 0, "gtol": 1e-12, "maxcor": 50, "maxiter": 100_000, "maxfun": 1_000_000}
with np.errstate(over="ignore"):
    result = minimize(compute_objective, start, jac=True, bounds=Bounds(start), options=options)
w = np.subtract(*result.x.reshape(2, -1))
"""


def add_penalized_likelihood_fit(source: SourceBuilder, run: Run) -> None:
    """Define `w`, given the standardized terms `A` and the constant `PENALTY`."""
    estimator = run.estimator
    shares = "np.full(train.sum(), 1 / train.sum())"
    if run.design.weights is not None:
        shares = "weights[train] / weights[train].sum()"
    factors = "0 * is_slope, PENALTY / train.sum() * is_slope"
    if isinstance(estimator, SparseEstimator):
        source.add_block(format_assignment("L1_RATIO", estimator.l1_ratio))
        factors = "PENALTY * L1_RATIO * is_slope, PENALTY * (1 - L1_RATIO) * is_slope"
    source.add_block(
        "# Minimize the mean negative log-likelihood plus the penalty, which spares an intercept.",
        f"shares = {shares}",
        f"is_slope = np.arange(A.shape[1]) >= {int(estimator.options.intercept)}",
        f"l1, l2 = {factors}",
    )
    source.add_imports("from scipy.optimize import Bounds, minimize")
    cumulant = mean = "np.exp(eta)"
    if run.design.family.link is LOGIT_LINK:
        source.add_imports("from scipy.special import expit")
        cumulant, mean = "np.logaddexp(0, eta)", "expit(eta)"
    source.add_block(_OBJECTIVE_TEMPLATE.format(cumulant=cumulant, mean=mean))
    source.add_block(_MINIMIZATION_CODE)
