"""The exact solution of a linear model, which the fit pane draws as the target of its steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.terms import build_basis
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.least_squares import solve_least_squares
from regstudio.models.polynomial import get_term_spec
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.training.estimator import Estimator


@dataclass(frozen=True)
class SolutionCurve:
    key: str
    label: str
    toggle_label: str
    predict_eta: Callable[[Floats], Floats]


def find_solution_curve(estimator: Estimator[Any]) -> SolutionCurve | None:
    """Return the linear fit that minimizes the loss; None where it is not a reference."""
    design = estimator.design
    if design.family.loss.is_quadratic:

        def predict_least_squares(X: Floats) -> Floats:
            solution = solve_least_squares(design, get_term_spec(estimator))
            with np.errstate(all="ignore"):
                return solution.basis.predict(solution.parameters, X)

        labels = gettext("least squares"), gettext("Least-squares line")
        return SolutionCurve("least_squares", *labels, predict_least_squares)
    if isinstance(estimator, QuantileEstimator) and estimator.solution.has_converged:
        key, labels = "solution", (gettext("exact solution"), gettext("Exact solution"))
    elif (
        isinstance(estimator, GeneralizedLinearEstimator) and estimator.solution.path.has_converged
    ):
        key = "maximum_likelihood"
        labels = gettext("maximum likelihood"), gettext("Maximum-likelihood fit")
        if estimator.uses_firth:
            labels = gettext("Firth's fit"), gettext("Firth's fit")
    else:
        return None

    def predict_solution(X: Floats) -> Floats:
        with np.errstate(all="ignore"):
            basis = build_basis(design, estimator.term_spec, True)
            return basis.predict(estimator.optimal_parameters, X)

    return SolutionCurve(key, *labels, predict_solution)


def is_approaching_solution(scene: Scene) -> bool:
    """Return whether an iterative solver's solution previews the fit, or is its steps' target."""
    if not isinstance(scene.estimator, GeneralizedLinearEstimator | QuantileEstimator):
        return False
    return scene.estimator.plan is not None or not (scene.is_at_final_step or scene.is_preview)
