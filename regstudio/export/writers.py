"""The script, equation and Keras writers of each model, by model name."""

from collections.abc import Callable
from dataclasses import dataclass

from regstudio.export.destination import Destination
from regstudio.export.equation import RhsFormatter, format_formula_rhs, format_polynomial_rhs
from regstudio.export.keras_file import write_keras
from regstudio.export.script.document import FitCodeGenerator
from regstudio.export.script.ensemble import add_boosting_fit, add_forest_fit, add_mean_fit
from regstudio.export.script.formula import add_formula_fit
from regstudio.export.script.network import add_network_fit
from regstudio.export.script.polynomial import add_linear_fit, create_penalized_generator
from regstudio.training.run import Run

_STRICT_CONVERGENCE_ARGS = "tol=1e-12, max_iter=1_000_000"


@dataclass(frozen=True)
class Writers:
    script: FitCodeGenerator | None = None
    equation: RhsFormatter | None = None
    keras: Callable[[Run, int, Destination], None] | None = None


WRITERS = {
    "linear": Writers(add_linear_fit, format_polynomial_rhs),
    "ridge": Writers(
        create_penalized_generator("Ridge", lambda _: 'solver="svd"'), format_polynomial_rhs
    ),
    "lasso": Writers(
        create_penalized_generator("Lasso", lambda _: _STRICT_CONVERGENCE_ARGS),
        format_polynomial_rhs,
    ),
    "elastic-net": Writers(
        create_penalized_generator(
            "ElasticNet", lambda options: f"l1_ratio={options.l1_ratio}, {_STRICT_CONVERGENCE_ARGS}"
        ),
        format_polynomial_rhs,
    ),
    "huber": Writers(
        create_penalized_generator(
            "HuberRegressor", lambda options: f"epsilon={options.epsilon}, tol=1e-9, max_iter=5000"
        ),
        format_polynomial_rhs,
    ),
    "formula": Writers(add_formula_fit, format_formula_rhs),
    "network": Writers(add_network_fit, keras=write_keras),
    "forest": Writers(add_forest_fit),
    "boosting": Writers(add_boosting_fit),
    "mean": Writers(add_mean_fit),
}


def get_writers(model_name: str) -> Writers:
    """Return the writers of a model. One that is not in `WRITERS` has no exports as code."""
    return WRITERS.get(model_name, Writers())
