import numpy as np
import pytest

from regstudio.analysis.manual_fit import (
    LineCoefficients,
    ManualFit,
    build_rounded_line,
    compute_descent_direction,
    compute_line_mse,
    compute_mse_gradient,
)
from tests.factories import create_descent_training, make_design


@pytest.mark.parametrize("seed", range(8))
def test_mse_gradient_and_direction_match_closed_form(seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(2000 * (seed % 2), 10.0 ** generator.integers(-1, 3), 30)
    y = 3 * x + generator.normal(size=30)
    design = make_design(x[:, None], y)
    line = LineCoefficients(*generator.normal(size=2).tolist())
    start = f"w={line.w!r}, b={line.b!r}"
    run = create_descent_training(
        design, standardize=seed < 4, optimizer="plain", start=start, steps=1
    ).run_to_completion()
    residuals = y - (line.w * x + line.b)
    assert compute_line_mse(run.estimator, line) == pytest.approx(np.mean(residuals**2))
    assert compute_mse_gradient(design, line) == pytest.approx(
        [-2 * residuals.mean(), -2 * (x * residuals).mean()]
    )
    step = run.compute_coefficients(1) - line
    direction = compute_descent_direction(run.estimator, line)
    assert step / np.abs(step).max() == pytest.approx(direction / np.abs(direction).max(), abs=1e-5)


def test_rounded_line_passes_through_point_at_large_x():
    x = 1.7e9 + np.arange(50.0)
    line = build_rounded_line(make_design(x[:, None], np.sin(x)), 0.0123456789, x[10], 0.5)
    assert line.w * x[10] + line.b == pytest.approx(0.5, abs=0.01)


def test_limits_expand_to_contain_line_and_never_shrink():
    design = make_design(np.arange(9.0)[:, None], np.arange(9.0) ** 2)
    expanded = ManualFit(LineCoefficients(0, 500)).with_expanded_limits(design)
    assert expanded.compute_limits(design)[1, 1] > 500
    moved = ManualFit(LineCoefficients(0, 1), axis_radius=expanded.axis_radius)
    assert moved.with_expanded_limits(design).axis_radius == expanded.axis_radius
