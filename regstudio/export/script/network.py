"""A network's script, in Keras."""

from typing import Any

from regstudio.export.script.document import add_standardize_function
from regstudio.export.script.source import SourceBuilder, indent_lines
from regstudio.export.script.training_loop import LoopCode, add_training_loop
from regstudio.families.binomial import BinomialFamily
from regstudio.families.counts import PoissonFamily
from regstudio.families.links import LOG_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.models.network.losses import MAX_LOG_RATIO
from regstudio.training.plan import Plan
from regstudio.training.run import Run

_OPTIMIZERS = {
    "plain": "SGD()",
    "momentum": "SGD(momentum={})",
    "nesterov": "SGD(momentum={}, nesterov=True)",
    "adagrad": "Adagrad()",
    "rmsprop": "RMSprop()",
    "adam": "Adam()",
}
_INITIALIZATION_TEMPLATE = """
# Keras' default initializer (Glorot uniform), with the run's random numbers.
generator = np.random.default_rng({seed}).spawn(1)[0]
for layer in model.layers:
    if isinstance(layer, keras.layers.Dense):
        limit = (6 / sum(layer.kernel.shape)) ** 0.5
        layer.kernel.assign(generator.uniform(-limit, limit, layer.kernel.shape))
"""
_POISSON_LOSS_CODE = f'''
def compute_loss(y, eta):
    """Return the Poisson deviance. Where exp(eta) is far too large, it continues linearly."""
    clipped = ops.minimum(eta, ops.log(ops.maximum(y, 1.0)) + {MAX_LOG_RATIO})
    mu = ops.exp(clipped) * (1 + eta - clipped)
    return 2 * (y * (ops.log(ops.where(y > 0, y, 1.0)) - eta) + mu - y)
'''
_GAMMA_LOSS_CODE = f'''
def compute_loss(y, eta):
    """Return the gamma deviance. Where exp(eta) is far too small, it continues linearly."""
    log_ratio = ops.log(y) - eta
    clipped = ops.minimum(log_ratio, {MAX_LOG_RATIO})
    return 2 * (ops.exp(clipped) * (1 + log_ratio - clipped) - log_ratio - 1)
'''
_PINBALL_LOSS_TEMPLATE = '''
def compute_loss(y, eta):
    """Return the pinball loss."""
    return ops.abs(y - eta) / 2 + ({quantile!r} - 0.5) * (y - eta)
'''


def add_network_fit(source: SourceBuilder, run: Run) -> None:
    estimator: Any = run.estimator
    options, is_weighted = estimator.options, run.design.weights is not None
    source.add_imports("import keras")
    unit_code, unscaling_code = _add_scaling(source, run)

    penalty = f", kernel_regularizer=keras.regularizers.L2({options.l2!r})" * bool(options.l2)
    layers = ["keras.Input(X.shape[1:]),"]
    for units in options.layers:
        layers.append(f'keras.layers.Dense({units}, "{options.activation}"{penalty}),')
        layers += [f"keras.layers.Dropout({options.dropout!r}),"] * bool(options.dropout)
    source.add_block(
        "# Keras drops other units than the run did, so the results agree only roughly.\n"
        f"keras.utils.set_random_seed({options.seed})"
        if options.dropout and options.layers
        else "# Rounding in float32 differs between programs, so a long run drifts a little.",
        "model = keras.Sequential([",
        indent_lines(*layers, f"keras.layers.Dense(1{penalty}),"),
        "])",
    )
    source.add_block(_INITIALIZATION_TEMPLATE.format(seed=options.seed))
    if output_bias := estimator.initial_output_bias:
        source.add_block(
            "# The output bias starts at the best constant prediction.",
            f"model.layers[-1].bias.assign([{output_bias!r}])",
        )
    loss = _add_loss(source, run)
    if is_weighted:
        source.add_block(
            "sample_weights = weights.copy()",
            "for name in np.unique(partition):  # Each partition's weights get a mean of 1.",
            "    sample_weights[partition == name] /= weights[partition == name].mean()",
        )

    def format_batch(rows_code: str) -> str:
        names = ["X", "y", *["sample_weights"] * is_weighted]
        return ", ".join(f"{name}[{rows_code}]" for name in names)

    def generate_setup(plan: Plan) -> list[str]:
        optimizer = _OPTIMIZERS[plan.optimizer].format(plan.momentum)
        return [f"model.compile(keras.optimizers.{optimizer}, {loss})"]

    def generate_update(plan: Plan, rows_code: str) -> list[str]:
        return [
            f"batch_rows = {rows_code}",
            "model.optimizer.learning_rate = rate",
            f"model.train_on_batch({format_batch('batch_rows')})",
        ]

    validation_code = format_batch('partition == "validation"')
    loop_code = LoopCode(
        generate_setup,
        generate_update,
        f"model.test_on_batch({validation_code}){unit_code}",
        save_best="best = model.get_weights()",
        restore_best="model.set_weights(best)",
    )
    add_training_loop(source, run, loop_code)
    outputs = "model.predict(X, batch_size=4096, verbose=0)[:, 0].astype(float)"
    source.add_block(f"predicted = {outputs}{unscaling_code}")


def _add_scaling(source: SourceBuilder, run: Run) -> tuple[str, str]:
    """Scale `X` and `y`. Return the suffixes that convert a loss and an output back."""
    estimator: Any = run.estimator
    family, exponent = run.design.family, estimator.training_loss.scale_exponent
    scales_target = estimator.is_standardized and family.allows_target_scaling
    if estimator.is_standardized:
        add_standardize_function(source, is_centered=True)
        source.add_block(
            "X, _, _ = standardize(X)", "y, y_center, y_scale = standardize(y)" * scales_target
        )
    if family.link is LOG_LINK:
        weights_code = ", weights=weights[train]" * (run.design.weights is not None)
        source.add_block(
            "# The network predicts the logarithm of the target relative to its mean.",
            f"y_mean = np.average(y[train]{weights_code})",
            "y = y / y_mean",
        )
        return " * y_mean" * exponent, " + np.log(y_mean)"
    return (f" * y_scale**{exponent}", " * y_scale + y_center") if scales_target else ("", "")


def _add_loss(source: SourceBuilder, run: Run) -> str:
    """Return the code for the loss, and define it first if Keras lacks it."""
    estimator: Any = run.estimator
    family, name = run.design.family, estimator.options.loss
    if isinstance(family, BinomialFamily):
        return "keras.losses.BinaryCrossentropy(from_logits=True)"
    if family.loss.is_quadratic:
        return f"keras.losses.Huber({estimator.huber_delta!r})" if name == "huber" else f'"{name}"'
    source.add_imports("from keras import ops")
    if isinstance(family, QuantileFamily):
        source.add_block(_PINBALL_LOSS_TEMPLATE.format(quantile=family.quantile))
    else:
        is_poisson = isinstance(family, PoissonFamily)
        source.add_block(_POISSON_LOSS_CODE if is_poisson else _GAMMA_LOSS_CODE)
    return "compute_loss"
