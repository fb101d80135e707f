"""A formula's script: SciPy's least squares, or descent in NumPy."""

from typing import Any

import numpy as np

from regstudio.export.equation import to_identifiers
from regstudio.export.script.source import SourceBuilder, format_assignment, indent_lines
from regstudio.export.script.training_loop import add_descent
from regstudio.training.protocols import get_coefficient_names
from regstudio.training.run import Run

_START_LOSS_RATIO = 1.1
"""A step whose loss is within this factor of the final loss is in the same basin."""
_JACOBIAN_CODE = '''
def compute_jacobian(w, rows):
    """Differentiate the curve with respect to each parameter, by central differences."""
    step_sizes = 1e-6 * (abs(w) + 1)
    above = np.array([compute_curve((w + h) * UNITS, X[rows]) for h in np.diag(step_sizes)])
    below = np.array([compute_curve((w - h) * UNITS, X[rows]) for h in np.diag(step_sizes)])
    return np.nan_to_num(above - below) / (2 * step_sizes[:, None])
'''


def add_formula_fit(source: SourceBuilder, run: Run) -> None:
    estimator: Any = run.estimator
    parameter_count = len(get_coefficient_names(estimator))
    names = to_identifiers(
        [*get_coefficient_names(estimator), *run.design.input_names], ["np", "X", "parameters"]
    )
    parameters, columns = names[:parameter_count], names[parameter_count:]
    source.add_block(
        "def compute_curve(parameters, X):",
        indent_lines(
            f"{_format_unpacking(parameters)} = parameters",
            f"{_format_unpacking(columns)} = X.T",
            f"return {estimator.expression.format_source('python', parameters, columns)}",
        ),
    )
    is_bounded = bool(np.isfinite(estimator.bounds).any())
    if is_bounded:
        source.add_block(*map(format_assignment, ("LOWER", "UPPER"), estimator.bounds, strict=True))
    add_solver = _add_least_squares if estimator.plan is None else _add_formula_descent
    add_solver(source, run, is_bounded)
    source.add_block("predicted = compute_curve(coefficients, X)")


def _format_unpacking(names: list[str]) -> str:
    return ", ".join(names) if len(names) > 1 else f"({names[0]},)"


def _add_least_squares(source: SourceBuilder, run: Run, is_bounded: bool) -> None:
    if run.outcome != "converged":
        source.add_block(
            "# The run ended before it reached a minimum, at these values.",
            format_assignment("coefficients", run.get_parameters(run.final_step)),
        )
        return
    losses = run.recording.loss.values
    start_step = int((losses <= _START_LOSS_RATIO * losses[-1]).argmax())
    weighting_code = " * weights[train] ** 0.5" * (run.design.weights is not None)
    source.add_imports("from scipy.optimize import least_squares")
    source.add_block(
        "def compute_residuals(parameters):",
        f"    return (compute_curve(parameters, X[train]) - y[train]){weighting_code}",
    )
    source.add_block(
        f"# From step {start_step} of the run: from further away, SciPy may find another minimum."
        * bool(start_step),
        format_assignment("start", run.get_parameters(start_step)),
        "coefficients = least_squares(",
        indent_lines(
            'compute_residuals, start, jac="3-point", diff_step=1e-6, x_scale="jac",',
            "ftol=1e-15, xtol=1e-15, gtol=1e-15," + " bounds=(LOWER, UPPER)," * is_bounded,
        ),
        ").x",
    )


def _add_formula_descent(source: SourceBuilder, run: Run, is_bounded: bool) -> None:
    estimator: Any = run.estimator
    descent, exponent = estimator.descent_loss, estimator.loss.scale_exponent
    source.add_block(
        "# The optimizer measures the parameters and the loss in these units.",
        format_assignment("UNITS", descent.parameter_scales),
        format_assignment("LOSS_UNIT", descent.target_scale**exponent),
        format_assignment("w", run.get_parameters(0)) + " / UNITS",
    )
    source.add_block(_JACOBIAN_CODE)
    add_descent(
        source,
        run,
        eta_code="compute_curve(w * UNITS, X[rows])",
        gradient_code="compute_jacobian(w, rows) @ slopes / len(slopes) / LOSS_UNIT",
        unit_code="",
        huber_delta=estimator.options.huber_delta or descent.target_scale,
        post_update_code="w = np.clip(w, LOWER / UNITS, UPPER / UNITS)" * is_bounded,
    )
    source.add_block("coefficients = w * UNITS")
