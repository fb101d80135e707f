"""A manually positioned line, with its MSE and gradient."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regstudio.analysis.step_summary import StepSummary
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.terms import TermSpec, build_basis
from regstudio.formatting import format_number
from regstudio.i18n import gettext
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.linear import LinearEstimator
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import HasLossSurface, get_coefficient_symbols

PIN_NAMES = "ABCDEF"
MAX_COEFFICIENT = 1e100
"""The bound on w and b that keeps the squared error finite."""


class LineCoefficients(NamedTuple):
    """The fields are in the order of a simple regression's coefficients."""

    b: float
    w: float


@dataclass(frozen=True)
class ManualFit:
    line: LineCoefficients
    pinned_lines: tuple[LineCoefficients, ...] = ()
    axis_radius: float = 1.5
    """The half-range of the sliders and axes, in units of `compute_coefficient_scales`."""

    def compute_limits(self, design: Design) -> Floats:
        """Return the ranges of b and w, centered on the least-squares line, as rows."""
        center = _solve_least_squares(design)
        half_widths = self.axis_radius * compute_coefficient_scales(design)
        return np.column_stack([center - half_widths, center + half_widths])

    def with_expanded_limits(self, design: Design) -> ManualFit:
        """Expand the limits to contain every line. They never shrink, so dragging is stable."""
        offsets = np.abs(np.array([self.line, *self.pinned_lines]) - _solve_least_squares(design))
        required_radius = float((offsets / compute_coefficient_scales(design)).max())
        if required_radius <= 1.01 * self.axis_radius:
            return self
        return replace(self, axis_radius=1.3 * required_radius)


def is_simple_regression(estimator: Estimator[Any]) -> bool:
    """Return whether `estimator` fits y = w·x + b by least squares."""
    is_ols = isinstance(estimator, LinearEstimator) and estimator.training_loss.is_quadratic
    return is_ols and get_coefficient_symbols(estimator) == ("b", "w")


def compute_coefficient_scales(design: Design) -> Floats:
    """Return the changes in b and in w that raise the MSE by the target's variance."""
    basis = build_basis(design, TermSpec(), True)
    scales: Floats = np.hypot(*basis.unscaling_matrix.T)
    return scales


def build_mean_line(design: Design) -> LineCoefficients:
    target_mean = float(build_basis(design, TermSpec(), True).target_scaler.center[0])
    return build_rounded_line(design, 0.0, 0.0, target_mean)


def build_rounded_line(design: Design, w: float, x: float, y: float) -> LineCoefficients:
    """Return the line of slope `w` through (`x`, `y`), rounded to the plot's resolution."""
    basis = build_basis(design, TermSpec(), True)
    w = round_to_scale(w, float(basis.unscaling_matrix[1, 1]))
    return LineCoefficients(round_to_scale(y - w * x, float(basis.target_scaler.scale[0])), w)


def round_to_scale(value: float, scale: float) -> float:
    """Round `value` to between a hundredth and a thousandth of `scale`."""
    return round(float(value), 2 - math.floor(math.log10(scale))) + 0.0


def compute_line_mse(estimator: Estimator[Any], line: LineCoefficients) -> float:
    assert isinstance(estimator, HasLossSurface)
    with np.errstate(all="ignore"):
        return float(estimator.loss_surface.compute_losses(np.array([line]))[0])


def compute_mse_gradient(design: Design, line: LineCoefficients) -> Floats:
    """Return the derivatives of the MSE with respect to b and w, in the user's units."""
    solution = solve_least_squares(design, TermSpec())
    basis, R = solution.basis, solution.factor.R
    residuals = R @ basis.scaling_matrix @ (np.array(line) - solution.coefficients)
    target_scale = basis.target_scaler.scale[0]
    gradient: Floats = 2 * residuals @ R @ basis.scaling_matrix * target_scale**2
    return gradient


def compute_descent_direction(estimator: Estimator[Any], line: LineCoefficients) -> Floats:
    """Return the direction of a plain descent step in (b, w), which depends on standardization."""
    design = estimator.design
    unscaling = build_basis(design, TermSpec(), estimator.is_standardized).unscaling_matrix
    direction: Floats = -unscaling @ (compute_mse_gradient(design, line) @ unscaling)
    return direction


def format_line_equation(design: Design, line: LineCoefficients) -> str:
    sign, x = "−" if line.b < 0 else "+", design.input_names[0]
    slope, intercept = format_number(line.w, 5), format_number(abs(line.b), 5)
    return f"{design.target.label} = {slope}·{x} {sign} {intercept}"


def summarize_line(estimator: Estimator[Any], line: LineCoefficients) -> StepSummary:
    design = estimator.design
    is_optimal = np.allclose(line, _solve_least_squares(design), rtol=1e-9, atol=0)
    b_gradient, w_gradient = np.zeros(2) if is_optimal else compute_mse_gradient(design, line)
    mse = format_number(compute_line_mse(estimator, line), 5)
    if design.target.transform:
        loss = gettext("MSE of {target} {value}", target=design.target.label, value=mse)
    else:
        loss = gettext("MSE {value}", value=mse)
    return StepSummary(
        format_line_equation(design, line),
        loss,
        (f"∂MSE/∂w = {format_number(w_gradient)}", f"∂MSE/∂b = {format_number(b_gradient)}"),
        gettext("How fast the MSE grows with w and with b. Both are 0 at the best line."),
    )


def _solve_least_squares(design: Design) -> Floats:
    return solve_least_squares(design, TermSpec()).coefficients
