"""The scripts of the models that are a linear combination of terms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regstudio.data.factors import FactorSet, create_input_symbol
from regstudio.export.script.document import FitCodeGenerator, add_standardize_function
from regstudio.export.script.newton import add_newton_fit
from regstudio.export.script.penalized_likelihood import add_penalized_likelihood_fit
from regstudio.export.script.quantile import add_quantile_fit
from regstudio.export.script.source import SourceBuilder, format_assignment, indent_lines
from regstudio.export.script.training_loop import add_descent
from regstudio.expression.printer import Fragment, format_expression
from regstudio.expression.tree import Leaf
from regstudio.training.protocols import HasPenalty
from regstudio.training.run import Run

_EXPANSION_TEMPLATE = """
# Expand each product of standardized inputs into products of the original inputs.
total = Counter({{(): {intercept}}})
for term, slope in zip(TERMS, slopes):
    expansion = {{(): slope}}
    for i in term:
        next_expansion = Counter()
        for lower, value in expansion.items():
            next_expansion[(*lower, i)] += value / x_scale[i]
            next_expansion[lower] -= value * x_center[i] / x_scale[i]
        expansion = next_expansion
    total.update(expansion)
coefficients = [total[term] for term in {terms}]
"""
_UNCENTER_TEMPLATE = """
uncentered = {}  # Centering these would add terms that the model lacks.
X[:, uncentered] += (x_center / x_scale)[uncentered]
x_center[uncentered] = 0
"""
_SPLINE_CODE = '''
def build_spline_basis(x, knots):
    """Return the natural cubic spline basis of R's ns. It is linear beyond the outer knots."""
    x, knots = ((np.array(values) - knots[0]) / np.ptp(knots) for values in (x, knots))
    splines = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2)[:, 1:], 3)
    projection = np.linalg.qr(splines([0, 1], nu=2).T, "complete")[0][:, 2:]
    inside = x.clip(0, 1)
    return (splines(inside) + splines(inside, nu=1) * (x - inside)[:, None]) @ projection
'''


def add_linear_fit(source: SourceBuilder, run: Run) -> None:
    estimator: Any = run.estimator
    _add_design_matrix(source, run)
    if redundant_indices := np.flatnonzero(~estimator.is_independent).tolist():
        source.add_block(
            f"A[:, {redundant_indices}] = 0  # These terms are linear combinations of earlier ones."
        )
    scales_target = run.design.family.allows_target_scaling
    if estimator.plan is None and not scales_target:
        add_newton_fit(source, run)
    elif estimator.plan is None and run.design.target.quantile is not None:
        add_quantile_fit(source, run)
    elif estimator.plan is None and run.design.weights is None:
        source.add_block("w = np.linalg.lstsq(A[train], y[train])[0]")
    elif estimator.plan is None:
        source.add_block(
            "sqrt_weights = weights[train] ** 0.5",
            "w = np.linalg.lstsq(A[train] * sqrt_weights[:, None], y[train] * sqrt_weights)[0]",
        )
    else:
        start, delta = run.get_parameters(0), estimator.options.huber_delta
        source.add_block(
            format_assignment("w", start) if start.any() else "w = np.zeros(A.shape[1])"
        )
        add_descent(
            source,
            run,
            eta_code="A[rows] @ w",
            gradient_code="slopes @ A[rows] / len(slopes)",
            unit_code=f" * y_scale**{estimator.loss.scale_exponent}"
            * (estimator.is_standardized and scales_target),
            huber_delta=1.0
            if delta is None
            else delta / float(estimator.basis.target_scaler.scale[0]),
        )
    _add_unscaling(source, run)


def create_penalized_generator(
    class_name: str, format_arguments: Callable[[Any], str]
) -> FitCodeGenerator:
    """Create the generator for a `sklearn.linear_model` class, given its options' formatter."""

    def add_fit(source: SourceBuilder, run: Run) -> None:
        options = run.estimator.options
        comment = "" if options.penalty else f"  # Chosen by {options.folds}-fold cross-validation."
        weights = ", weights[train] / weights[train].mean()" * (run.design.weights is not None)
        columns = "A[train, 1:]" if options.intercept else "A[train]"
        arguments = format_arguments(options) + ", fit_intercept=False" * (not options.intercept)
        _add_design_matrix(source, run)
        assert isinstance(run.estimator, HasPenalty)
        source.add_block(
            format_assignment("PENALTY", run.estimator.get_penalty(run.recording)) + comment
        )
        if run.design.family.allows_target_scaling:
            source.add_imports(f"from sklearn.linear_model import {class_name}")
            source.add_block(
                f"model = {class_name}(alpha=PENALTY, {arguments})",
                f"model.fit({columns}, y[train]{weights})",
                "w = np.append(model.intercept_, model.coef_)"
                if options.intercept
                else "w = model.coef_",
            )
        else:
            add_penalized_likelihood_fit(source, run)
        _add_unscaling(source, run)

    return add_fit


def _add_design_matrix(source: SourceBuilder, run: Run) -> None:
    """Define `A`, which has a column per coefficient, and scale `y` accordingly."""
    estimator: Any = run.estimator
    basis, intercept, is_standardized = (
        estimator.basis,
        estimator.options.intercept,
        estimator.is_standardized,
    )
    if not basis.factors.is_identity:
        _add_factors(source, basis.factors)
    if is_standardized:
        add_standardize_function(source, is_centered=intercept)
    if basis.degree > 1:
        source.add_block(
            "# Each term multiplies some inputs: (0, 0) is the square of the first.",
            format_assignment("TERMS", [indices for indices in basis.factor_indices if indices]),
            "X, x_center, x_scale = standardize(X)" * is_standardized,
            _UNCENTER_TEMPLATE.format(np.flatnonzero(~basis.is_shiftable).tolist())
            * (is_standardized and intercept and not basis.is_shiftable.all()),
            "X = np.column_stack([X[:, term].prod(axis=1) for term in TERMS])",
        )
    source.add_block(
        "X, center, scale = standardize(X)" * is_standardized,
        "y, y_center, y_scale = standardize(y)"
        * (is_standardized and run.design.family.allows_target_scaling),
        "A = np.column_stack([np.ones(len(X)), X])" if intercept else "A = X",
    )


def _add_factors(source: SourceBuilder, factors: FactorSet) -> None:
    """Replace `X` with the functions of its columns that the terms multiply."""
    inputs: dict[Leaf, Fragment] = {
        create_input_symbol(index): Fragment(f"X[:, {index}]")
        for index in range(factors.input_count)
    }
    columns = []
    for factor in factors:
        argument = format_expression(factor.argument, "python", inputs).text
        if factor.spline is None:
            columns.append(f"{argument},")
        elif not factor.spline_index:
            source.add_imports("from scipy.interpolate import BSpline")
            source.add_block(_SPLINE_CODE)
            columns.append(f"build_spline_basis({argument}, {factor.spline.knots.tolist()}),")
    source.add_block("X = np.column_stack([", indent_lines(*columns), "])")


def _add_unscaling(source: SourceBuilder, run: Run) -> None:
    estimator: Any = run.estimator
    if not estimator.is_standardized:
        source.add_block("predicted, coefficients = A @ w, w")
        return
    intercept = estimator.options.intercept
    scaling = " * y_scale" * run.design.family.allows_target_scaling
    unscaling = scaling and f"{scaling} + y_center"
    source.add_block(
        "# Convert to the table's units.",
        f"predicted = A @ w{unscaling}",
        f"slopes = {'w[1:]' if intercept else 'w'}{scaling} / scale",
        f"intercept = w[0]{unscaling} - slopes @ center" * intercept,
    )
    if estimator.basis.degree <= 1:
        source.add_block(
            "coefficients = [intercept, *slopes]" if intercept else "coefficients = slopes"
        )
    else:
        source.add_imports("from collections import Counter")
        constant, terms = ("intercept", "[(), *TERMS]") if intercept else ("0", "TERMS")
        source.add_block(_EXPANSION_TEMPLATE.format(intercept=constant, terms=terms))
