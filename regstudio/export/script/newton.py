"""A script's maximum-likelihood fit of a generalized linear model, by Newton's method."""

from regstudio.export.links import format_inverse_link
from regstudio.export.script.losses import add_loss_code
from regstudio.export.script.source import SourceBuilder, format_assignment, indent_lines
from regstudio.families.links import IDENTITY_LINK
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.negative_binomial import MAX_THETA
from regstudio.training.run import Run

_CURVATURES = {
    "logit": "mu * (1 - mu)",
    "probit": "2 / np.pi / erfcx(eta / 2**0.5) / erfcx(-eta / 2**0.5)",
    "gaussian": "2 * mu**2",
    "poisson": "2 * mu",
    "negative-binomial": "2 * theta * mu / (mu + theta)",
    "gamma": "2",
}
"""The expected second derivative of each loss, by binomial link, or by family for the log link."""
_FIRTH_CODE = """
# Firth's penalty is proportional to minus the log-determinant of the Hessian.
loss -= {factor}np.log(np.linalg.svdvals(weighted)[: np.linalg.matrix_rank(A[rows])]).sum()
leverages = (weighted * inverse.T).sum(axis=1)
"""
_FIRTH_GRADIENT_CODE = {
    "logit": """
gradient += leverages * (mu - 0.5) @ A[rows]
inverse = np.linalg.pinv(A[rows] * np.sqrt((row_weights + leverages) * curvatures)[:, None])
""",
    "log": "gradient -= leverages @ A[rows]",
}
_EVALUATION_CODE = """
if not np.isfinite(loss):
    return np.inf, np.nan * w, None
weighted = A[rows] * np.sqrt(row_weights * curvatures)[:, None]
inverse = np.linalg.pinv(weighted)  # The Hessian's inverse is inverse @ inverse.T.
gradient = row_weights * slopes @ A[rows]
"""
_NEWTON_CODE = '''
@np.errstate(all="ignore")
def minimize_loss(w):
    """Take Newton's steps from `w`, halving any that overshoots."""
    loss, _, step = evaluate_loss(w, train)
    for _ in range(1000):
        if np.linalg.norm(step) <= 1e-11 * np.linalg.norm(w):
            break
        new_loss, gradient, new_step = evaluate_loss(w + step, train)
        if new_loss < loss or gradient @ step <= 0:
            w, loss, step = w + step, new_loss, new_step
        else:
            step = step / 2
    return w
'''
_THETA_TEMPLATE = """
def compute_theta_loss(log_theta):
    theta, mu = np.exp(log_theta), {mean}
    return -np.sum({likelihoods})
"""
_ALTERNATION_CODE = """
# Maximize the likelihood over the coefficients and over theta in turn.
for _ in range(100):
    w, previous_theta = minimize_loss(w), THETA
    bounds = np.log(THETA) + np.array([-2, 2])
    THETA = np.exp(minimize_scalar(compute_theta_loss, bounds=bounds, options={"xatol": 1e-9}).x)
    if abs(THETA / previous_theta - 1) < 1e-5:
        break
print(f"theta = {THETA:.6g}")
"""


def add_newton_fit(source: SourceBuilder, run: Run) -> None:
    """Define `w`, given the standardized terms `A`."""
    estimator = run.estimator
    assert isinstance(estimator, GeneralizedLinearEstimator)
    if run.outcome != "converged":
        source.add_block(
            "# The outcomes are separated, so the likelihood has no maximum. The run ended here."
            if run.outcome == "separated"
            else "# The run ended before it reached a maximum of the likelihood, at these values.",
            format_assignment("w", run.get_parameters(run.final_step)),
        )
        return
    _add_evaluation(source, run, estimator.uses_firth)
    source.add_block(_NEWTON_CODE)
    theta = estimator.solution.likelihood.theta
    if has_theta := theta is not None and theta < MAX_THETA:
        _add_theta_loss(source, run)
    source.add_block("# The run's start.", format_assignment("w", run.get_parameters(0)))
    source.add_block(_ALTERNATION_CODE if has_theta else "w = minimize_loss(w)")


def _add_evaluation(source: SourceBuilder, run: Run, uses_firth: bool) -> None:
    family, link = run.design.family, run.design.family.link
    loss_code = add_loss_code(source, run, "A[rows] @ w", huber_delta=1.0)
    curvature = _CURVATURES.get(link.name) or _CURVATURES[family.name]
    firth_lines = []
    if uses_firth:
        factor = f"{family.loss_scale} * " * (family.loss_scale != 1)
        firth_lines = [_FIRTH_CODE.format(factor=factor), _FIRTH_GRADIENT_CODE[link.name]]
    lines = [
        '"""Return the total loss of `rows`, its gradient, and Newton\'s step from `w`."""',
        *loss_code.definitions,
        "row_weights = " + ("np.ones(len(eta))" if run.design.weights is None else "weights[rows]"),
        f"losses = {loss_code.value}",
        f"slopes = {loss_code.derivative}",
        f"curvatures = {curvature}" + " / mu**2" * (link is IDENTITY_LINK),
        "loss = row_weights @ losses",
        _EVALUATION_CODE,
        *firth_lines,
        "return loss, gradient, -inverse @ (inverse.T @ gradient)",
    ]
    source.add_block("def evaluate_loss(w, rows):", indent_lines(*map(str.strip, lines)))


def _add_theta_loss(source: SourceBuilder, run: Run) -> None:
    design = run.design
    source.add_imports(
        "from scipy.optimize import minimize_scalar", "from scipy.stats import nbinom"
    )
    mean = format_inverse_link(design.family.link, "(A @ w)[train]")
    counts, weights = "y[train]", "weights[train] * "
    if design.sizes is not None:
        mean += " * sizes[train]"
        counts, weights = "np.rint(y * sizes)[train]", "(weights / sizes)[train] * "
    weights *= design.source.setup.weight_column is not None
    likelihoods = f"{weights}nbinom.logpmf({counts}, theta, theta / (theta + mu))"
    source.add_block(_THETA_TEMPLATE.format(mean=mean, likelihoods=likelihoods))
