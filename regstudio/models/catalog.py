"""Every model, in the order that the selector lists them."""

from typing import Any

from regstudio.data.design import Design
from regstudio.families.base import Family
from regstudio.models.formula.model import FormulaEstimator
from regstudio.models.generalized_linear import GeneralizedLinearEstimator
from regstudio.models.linear import LinearEstimator
from regstudio.models.mean import MeanEstimator
from regstudio.models.network.model import NetworkEstimator
from regstudio.models.penalized.huber import HuberEstimator
from regstudio.models.penalized.likelihood import (
    ElasticNetLikelihoodEstimator,
    LassoLikelihoodEstimator,
    RidgeLikelihoodEstimator,
)
from regstudio.models.penalized.squared_error import (
    ElasticNetEstimator,
    LassoEstimator,
    RidgeEstimator,
)
from regstudio.models.quantile.model import QuantileEstimator
from regstudio.models.trees.boosting import BoostingEstimator
from regstudio.models.trees.forest import ForestEstimator
from regstudio.training.estimator import Estimator
from regstudio.training.settings import ModelOptions

_ESTIMATOR_TYPES: tuple[type[Estimator[Any]], ...] = (
    LinearEstimator,
    FormulaEstimator,
    NetworkEstimator,
    RidgeEstimator,
    LassoEstimator,
    ElasticNetEstimator,
    HuberEstimator,
    ForestEstimator,
    BoostingEstimator,
    MeanEstimator,
)
MODELS = {estimator_type.name: estimator_type for estimator_type in _ESTIMATOR_TYPES}
_VARIANTS: tuple[type[Estimator[Any]], ...] = (
    GeneralizedLinearEstimator,
    QuantileEstimator,
    RidgeLikelihoodEstimator,
    LassoLikelihoodEstimator,
    ElasticNetLikelihoodEstimator,
)
"""Estimators that stand in for the model of the same name, for families that it does not fit."""


def find_estimator_type(model: str, family: Family) -> type[Estimator[Any]] | None:
    """Return the class by which `model` fits `family`; None if there is none."""
    candidates = (MODELS[model], *(variant for variant in _VARIANTS if variant.name == model))
    return next((candidate for candidate in candidates if candidate.supports_family(family)), None)


def create_estimator(model: str, design: Design, options: ModelOptions) -> Estimator[Any]:
    """Return the estimator of `model` for the family of `design`."""
    return (find_estimator_type(model, design.family) or MODELS[model])(design, options)
