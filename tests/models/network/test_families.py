"""Networks with row weights and with families other than the gaussian."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

from regstudio.analysis.fit_result import get_fit_result
from regstudio.data.design import build_design
from regstudio.data.partitions import Partition
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.models.network.losses import MAX_LOG_RATIO
from regstudio.training.estimator import Termination
from tests.factories import make_numeric_table
from tests.models.network.networks import make_family_design, make_network, train_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def compute_keras_loss(keras, case, y, eta, weights):
    """Return Keras' weighted loss, up to a constant, for the output `eta`."""
    if case == "trials":
        return keras.losses.BinaryCrossentropy(from_logits=True)(y, eta, weights)
    return 2 * keras.losses.Poisson()(y, keras.ops.exp(eta), weights)


@pytest.mark.usefixtures("needs_tensorflow")
@pytest.mark.parametrize("case", ["trials", "exposure"])
def test_weighted_updates_and_validation_loss_match_keras(keras, case):
    import tensorflow as tf

    design = make_family_design(case)
    run = train_network(
        design, optimizer="plain", learning_rate=0.2, epochs=2, early_stopping=False
    )
    network, plan = run.estimator, run.estimator.plan
    train = design.get_slice(Partition.TRAIN)
    X = ((design.X - design.X[train].mean(0)) / design.X[train].std(0)).astype("f")
    mean = np.average(design.y[train], weights=design.weights[train])
    y = (design.y / mean if case == "exposure" else design.y).astype("f")[:, None]
    weights = design.weights / design.weights[train].mean()
    layers = [keras.Input((3,)), keras.layers.Dense(7, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.set_weights(tf.nest.flatten(network.architecture.unpack_weights(run.get_parameters(0))))
    optimizer, batches = keras.optimizers.SGD(plan.learning_rate), plan.iterate_batches(0)
    for _ in range(run.last_step):
        rows = next(batches)
        with tf.GradientTape() as tape:
            loss = compute_keras_loss(keras, case, y[rows], model(X[rows]), weights[rows])
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    expected = np.concatenate([array.ravel() for array in model.get_weights()])
    np.testing.assert_allclose(run.get_parameters(run.last_step), expected, atol=1e-5)
    assert np.abs(expected - run.get_parameters(0)).max() > 0.02
    scores = get_fit_result(run, run.last_step).scores[Partition.VALIDATION]
    assert run.recording.validation.values[-1] == pytest.approx(scores.error, rel=1e-5)


@pytest.mark.usefixtures("needs_tensorflow")
@pytest.mark.parametrize(
    ("case", "metric"),
    [
        ("gamma", metrics.mean_gamma_deviance),
        (
            "quantile",
            lambda *arrays, **weights: metrics.mean_pinball_loss(*arrays, **weights, alpha=0.8),
        ),
    ],
)
def test_full_batch_losses_match_scikit_learn(case, metric):
    design = make_family_design(case, weights="size")
    run = train_network(design, batch_size=None, steps=30, early_stopping=False)
    mu, recording = run.predict(design.X, 30), run.recording
    for partition, track in enumerate((recording.loss, recording.validation)):
        rows = design.get_slice(Partition(partition))
        expected = metric(design.y[rows], mu[rows], sample_weight=design.weights[rows])
        assert track.values[-1] == pytest.approx(expected, rel=1e-5)
    assert recording.loss.values[-1] < 0.9 * recording.loss.values[0]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("case", ["binary", "trials", "exposure", "gamma", "quantile"])
def test_initial_output_bias_predicts_the_mean_or_quantile(case, standardize):
    design = make_family_design(case)
    network, rows = make_network(design, standardize=standardize), slice(design.row_counts[0])
    parameters = network.initialize_parameters()
    parameters[:-1] = 0
    mu = design.family.link.compute_mean(network.build_predictor(parameters, {})(design.X[:1]))
    if case == "quantile":
        expected = np.quantile(design.y[rows], 0.8, method="inverted_cdf")
    else:
        weights = None if design.weights is None else design.weights[rows]
        expected = np.average(design.y[rows], weights=weights)
    assert mu == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("case", ["exposure", "gamma"])
def test_deviance_is_exact_near_the_target_and_finite_far_from_it(case):
    design = make_family_design(case)
    loss, y = make_network(design).training_loss, np.full(5, 2.0)
    eta = np.linspace(-0.9, 0.9, 5) * MAX_LOG_RATIO
    expected = design.family.loss.compute_value(y, eta, None, np)
    np.testing.assert_allclose(loss.compute_value(y, eta, None, np), expected, rtol=1e-6)
    far_losses = loss.compute_value(y[:4], np.float32([-1e6, -1e3, 1e3, 1e6]), None, np)
    assert 1e11 > far_losses[0] > far_losses[1] > 1e3 < far_losses[2] < far_losses[3] < 1e11


@pytest.mark.usefixtures("needs_tensorflow")
def test_huge_counts_and_an_extreme_input_do_not_overflow():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3, 200))
    y = generator.poisson(20 * np.exp(X[0])) * 1e40
    X[1:, :4] = [[3e3, -3e3, 3e3, -3e3], [3e3, 3e3, -3e3, -3e3]]
    table = make_numeric_table(a=X[0], b=X[1], c=X[2], y=y, size=np.ones(200))
    design = build_design(Dataset(table, Setup(target="y", exposure="size")))
    options = {"optimizer": "plain", "standardize": False, "early_stopping": False}
    run = train_network(design, steps=20, learning_rate=1e-12, **options)
    assert run.outcome == "step_limit"
    assert np.isfinite(run.recording.snapshots.values).all()


def test_saturated_outputs_are_explained():
    network = make_network(make_family_design("binary"))
    parameters = network.initialize_parameters()
    termination = Termination("stopped_early", 9, 5, parameters, 1.0)
    assert not network.explain_outcome(termination)
    parameters[-1] = -100
    assert "extreme on the logit scale" in network.explain_outcome(termination)


def test_quantiles_share_one_program():
    first, second = (
        make_network(make_family_design("quantile", quantile=quantile)).build_job().program_spec
        for quantile in (0.1, 0.9)
    )
    assert pickle.loads(pickle.dumps(first)) == second


@pytest.mark.parametrize(
    ("case", "setup", "options", "message"),
    [
        ("binary", {"link": "probit"}, {}, "with the logit link, not probit"),
        ("gamma", {"link": "identity"}, {}, "with the log link, not identity"),
        ("gamma", {"family": "gaussian", "link": "log"}, {}, "with the identity link, not log"),
        ("binary", {}, {"loss": "mae"}, "has its own loss"),
    ],
)
def test_other_links_and_losses_are_refused(case, setup, options, message):
    with pytest.raises(InputError, match=message):
        make_network(make_family_design(case, **setup), **options)
