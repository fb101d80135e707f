"""A script's exact quantile regression, as a linear program."""

from regstudio.export.script.source import SourceBuilder, format_assignment
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.training.run import Run

_PROGRAM_TEMPLATE = """
# Solve the dual linear program of the pinball loss. Its multipliers are the parameters.
bounds = np.outer({weights}, [QUANTILE - 1, QUANTILE])
program = linprog(-y[train], A_eq=A[train].T, b_eq=np.zeros(A.shape[1]), bounds=bounds)
"""
_MINIMUM_CHECK_CODE = """
residuals = (y - A @ w)[train]
assert np.isclose((bounds * residuals[:, None]).max(axis=1).sum(), -program.fun)
"""


def add_quantile_fit(source: SourceBuilder, run: Run) -> None:
    """Define `w`, given the standardized terms `A`."""
    estimator = run.estimator
    assert isinstance(estimator, QuantileEstimator)
    assignment = format_assignment("w", run.get_parameters(run.final_step))
    if run.outcome != "converged":
        source.add_block(
            "# The run ended before it reached the minimum, at these values.", assignment
        )
        return
    is_weighted = run.design.weights is not None
    weights = "weights[train] / weights[train].mean()" if is_weighted else "np.ones(train.sum())"
    source.add_imports("from scipy.optimize import linprog")
    source.add_block(
        format_assignment("QUANTILE", run.design.target.quantile),
        _PROGRAM_TEMPLATE.format(weights=weights),
    )
    if estimator.solution.is_unique:
        source.add_block("w = -program.eqlin.marginals")
    else:
        comment = "# The minimum may not be unique. Check that the run's parameters attain it."
        source.add_block(comment, assignment, _MINIMUM_CHECK_CODE)
