"""The Frisch-Newton interior point method (Portnoy and Koenker 1997), with Mehrotra's corrector.

The dual program maximizes yᵀa subject to Xᵀa = (1 − τ)·Xᵀ1 and 0 ≤ a ≤ 1. Here s = 1 − a, and
the residuals are split into positive parts, y − X·b = u − v. The duality gap is a·v + s·u.
"""

import numpy as np

from regstudio.arrays import Floats
from regstudio.models.quantile.program import QuantileProgram
from regstudio.parallel import iterate_cooperatively

_MAX_ITERATION_COUNT = 100
_GAP_TOLERANCE = 1e-9
"""Per row, as a fraction of the median absolute residual."""
_PERTURBATION_SCALE = 1e-6
"""In the same unit. It leads the iterates towards the vertex that breaks ties like the simplex."""
_BOUNDARY_FRACTION = 0.99995


def trace_central_path(program: QuantileProgram, start: Floats) -> list[Floats]:
    """Return the iterates after `start`, the last of which is close to a minimum."""
    X, b, row_count = program.X, start, len(program.y)
    residuals = program.y - X @ b
    magnitudes = np.abs(residuals)
    if not magnitudes.any():
        return []
    scale = float(np.median(magnitudes[magnitudes > 0]))
    residuals += _PERTURBATION_SCALE * scale * program.perturbation
    a, s = np.full(row_count, 1 - program.quantile), np.full(row_count, program.quantile)
    u, v = np.maximum(residuals, 0) + scale, np.maximum(-residuals, 0) + scale
    iterates: list[Floats] = []
    for _ in iterate_cooperatively(range(_MAX_ITERATION_COUNT)):
        if a @ v + s @ u <= _GAP_TOLERANCE * scale * row_count:
            break
        try:
            db, da, du, dv = _compute_step(X, a, s, u, v)
        except np.linalg.LinAlgError:
            # The normal equations become singular near a minimum that is not unique.
            break
        b, a, s, u, v = b + db, a + da, s - da, u + du, v + dv
        iterates.append(b)
    return iterates


def _compute_step(
    X: Floats, a: Floats, s: Floats, u: Floats, v: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the changes of `b`, `a`, `u` and `v`."""
    v_ratio, u_ratio = v / a, u / s
    weights = 1 / (v_ratio + u_ratio)
    weighted = X * np.sqrt(weights)[:, None]
    inverse_factor = np.linalg.inv(np.linalg.cholesky(weighted.T @ weighted))

    def solve_newton(v_target: Floats, u_target: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Solve dv + `v_ratio`·da = `v_target` and du − `u_ratio`·da = `u_target`."""
        rhs = v_target - u_target
        db = inverse_factor @ ((weights * rhs) @ X) @ inverse_factor
        da = weights * (rhs - X @ db)
        du, dv = u_target + u_ratio * da, v_target - v_ratio * da
        dual_length = _compute_step_length(min((da / a).min(), -(da / s).max()))
        primal_length = _compute_step_length(min((du / u).min(), (dv / v).min()))
        return db * primal_length, da * dual_length, du * primal_length, dv * primal_length

    _, da, du, dv = solve_newton(-v, -u)
    gap, predicted_gap = a @ v + s @ u, (a + da) @ (v + dv) + (s - da) @ (u + du)
    barrier = gap * (predicted_gap / gap) ** 3 / (2 * len(a))
    return solve_newton((barrier - da * dv) / a - v, (barrier + da * du) / s - u)


def _compute_step_length(min_relative_change: float) -> float:
    """Return the length, at most 1, at which all variables stay positive."""
    return _BOUNDARY_FRACTION / max(-min_relative_change, _BOUNDARY_FRACTION)
