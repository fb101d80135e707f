"""The scripts of the tree ensembles, in scikit-learn, and of the mean model."""

from typing import Any

from regstudio.export.script.document import has_out_of_bag_rows
from regstudio.export.script.source import SourceBuilder, format_assignment, indent_lines
from regstudio.families.binomial import BinomialFamily
from regstudio.families.quantile import QuantileFamily
from regstudio.models.trees.boosting import BoostingEstimator
from regstudio.models.trees.forest import ForestEstimator
from regstudio.training.run import Run

_LINK_TEMPLATES = {
    "identity": "{}",
    "log": "np.log({})",
    "logit": "logit({})",
    "probit": "ndtri({})",
}
_LINK_IMPORTS = {
    "logit": "from scipy.special import logit",
    "probit": "from scipy.special import ndtri",
}
_OUT_OF_BAG_TEMPLATE = """
sums, counts = np.zeros((2, train.sum()))
for tree, sample in zip(model.estimators_, model.estimators_samples_):
    is_out_of_bag = ~np.isin(np.arange(train.sum()), sample)
    sums += is_out_of_bag * tree.predict(X[train])
    counts += is_out_of_bag
out_of_bag = sums / np.where(counts, counts, np.nan){}
"""
_TRIALS_CODE = """
# The classifier takes outcomes, so each row enters twice: for its successes and its failures.
outcomes = np.repeat([1, 0], train.sum())
outcome_weights = np.append(fit_weights * y[train], fit_weights * (1 - y[train]))
model.fit(np.vstack([X[train], X[train]]), outcomes, outcome_weights)
"""
_CLIPPED_LEAVES_COMMENT = """
# The run clipped some leaves' values, which would have overshot. scikit-learn has no such limit,
# so its predictions differ. With a lower learning rate, the two agree.
"""


def add_mean_fit(source: SourceBuilder, run: Run) -> None:
    _add_constant_fit(source, run, "inverted_cdf")


def add_forest_fit(source: SourceBuilder, run: Run) -> None:
    estimator = run.estimator
    assert isinstance(estimator, ForestEstimator)
    if not run.final_step:
        add_mean_fit(source, run)
        return
    unscaling_code = _add_scaling(source, estimator)
    arguments = estimator.sklearn_arguments | {"n_estimators": run.final_step}
    _add_model(source, run, "RandomForestRegressor", arguments)
    weights = ", weights[train]" * (run.design.weights is not None)
    means, is_clipped = f"model.predict(X){unscaling_code}", run.design.family.has_known_dispersion
    if is_clipped:
        means += ".clip({!r}, {!r})".format(*estimator.prediction_limits).replace("inf", "None")
    source.add_block(
        f"model.fit(X[train], y[train]{weights})",
        "# Clipping at half an event in all training rows keeps the loss finite." * is_clipped,
        f"predicted = {_format_link(source, run, means)}",
    )
    if has_out_of_bag_rows(run):
        source.add_block(_OUT_OF_BAG_TEMPLATE.format(unscaling_code))


def add_boosting_fit(source: SourceBuilder, run: Run) -> None:
    estimator, design = run.estimator, run.design
    assert isinstance(estimator, BoostingEstimator)
    if not run.final_step:
        _add_constant_fit(source, run, "linear" if design.weights is None else "inverted_cdf")
        return
    unscaling_code = _add_scaling(source, estimator)
    if estimator.has_clipped_leaves(run.recording.series, run.final_step):
        source.add_block(_CLIPPED_LEAVES_COMMENT)
    is_binomial = isinstance(design.family, BinomialFamily)
    has_trials = is_binomial and design.sizes is not None
    arguments = estimator.sklearn_arguments | {"max_iter": run.final_step}
    arguments["min_samples_leaf"] *= 2 if has_trials else 1
    class_name = f"HistGradientBoosting{'Classifier' if is_binomial else 'Regressor'}"
    _add_model(source, run, class_name, arguments)
    is_weighted, scale = design.weights is not None, estimator.weight_scale
    means = f"model.predict(X){unscaling_code}"
    eta = "model.decision_function(X)" if is_binomial else _format_link(source, run, means)
    source.add_block(
        ("fit_weights = weights[train]" + f" / {scale!r}" * (scale != 1)) * is_weighted,
        _TRIALS_CODE
        if has_trials
        else f"model.fit(X[train], y[train]{', fit_weights' * is_weighted})",
        f"predicted = {eta}",
    )


def _add_constant_fit(source: SourceBuilder, run: Run, quantile_method: str) -> None:
    weights = ", weights=weights[train]" * (run.design.weights is not None)
    constant = f"np.average(y[train]{weights})"
    if isinstance(family := run.design.family, QuantileFamily):
        constant = (
            f"np.quantile(y[train], {family.quantile!r}, method={quantile_method!r}{weights})"
        )
    source.add_block(f"predicted = np.full(len(y), {_format_link(source, run, constant)})")


def _format_link(source: SourceBuilder, run: Run, mean_code: str) -> str:
    """Return `mean_code` on the scale of the link, and add the import that this needs."""
    name = run.design.family.link.name
    if name in _LINK_IMPORTS:
        source.add_imports(_LINK_IMPORTS[name])
    return _LINK_TEMPLATES[name].format(mean_code)


def _add_scaling(source: SourceBuilder, estimator: ForestEstimator | BoostingEstimator) -> str:
    """Scale any extreme columns, and return the code to append to undo the target's scaling."""
    input_scaler, target_scaler = estimator.scalers
    if input_scaler.center.any() or (input_scaler.scale != 1).any():
        source.add_block(
            "# Trees cannot separate values that are tiny, or close together and far from 0.",
            format_assignment("CENTER", input_scaler.center),
            format_assignment("SCALE", input_scaler.scale),
            "X = (X - CENTER) * (1 / SCALE)",
        )
    center, scale = float(target_scaler.center[0]), float(target_scaler.scale[0])
    if (center, scale) == (0, 1):
        return ""
    source.add_block(
        f"y_center, y_scale = {center!r}, {scale!r}", "y = (y - y_center) * (1 / y_scale)"
    )
    return " * y_scale + y_center"


def _add_model(source: SourceBuilder, run: Run, class_name: str, arguments: dict[str, Any]) -> None:
    source.add_imports(f"from sklearn.ensemble import {class_name}")
    source.add_block(
        f"# Of the run's {run.last_step} rounds, this many had the best validation loss."
        * (run.final_step != run.last_step),
        f"model = {class_name}(",
        indent_lines(*(f"{name}={value!r}," for name, value in arguments.items())),
        ")",
    )
