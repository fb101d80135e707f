"""The contract of every family and link, and the scores against scikit-learn's."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

from regstudio.families.binomial import BinomialScores
from regstudio.families.catalog import FAMILIES
from regstudio.families.counts import CountScores
from regstudio.families.gamma import GammaScores

ALL_FAMILIES = [family.from_link(link) for family in FAMILIES.values() for link in family.losses]


@pytest.mark.parametrize("family", ALL_FAMILIES, ids=lambda f: f"{f.name}-{f.link.name}")
def test_derivatives_agree_with_the_loss_and_the_variance(family):
    generator, step, delta = np.random.default_rng(0), 1e-5, 1.7
    y, mu = generator.uniform(0.1, 0.9, (2, 50))
    eta, loss = family.link.compute_eta(mu), pickle.loads(pickle.dumps(family.likelihood_loss))

    def compute_difference(function, y):
        return (function(y, eta + step, delta, np) - function(y, eta - step, delta, np)) / 2 / step

    assert family.link.compute_mean(eta) == pytest.approx(mu)
    slopes = loss.compute_derivative(y, eta, delta, np)
    assert slopes == pytest.approx(compute_difference(loss.compute_value, y), rel=1e-5)
    information = family.loss_scale * family.compute_information(eta, delta)
    assert information == pytest.approx(compute_difference(loss.compute_derivative, mu), rel=1e-5)
    if loss.compute_curvature is not None:
        curvatures = loss.compute_curvature(y, eta, delta, np)
        assert curvatures == pytest.approx(compute_difference(loss.compute_derivative, y), rel=1e-5)
    pearson_residuals = (y - mu) / np.sqrt(family.compute_variance(mu, delta))
    assert family.compute_working_values(y, eta, 1.0, delta)[1] == pytest.approx(pearson_residuals)
    assert family.compute_deviances(mu, eta, delta) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_scores_match_scikit_learn(is_weighted):
    generator = np.random.default_rng(1)
    mu = generator.integers(1, 20, 300) / 20
    weights = generator.uniform(1, 5, 300) if is_weighted else None
    y = generator.binomial(1, mu).astype(float)
    assert vars(BinomialScores.from_predictions(y, mu, weights)) == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, mu, sample_weight=weights),
            "auc": metrics.roc_auc_score(y, mu, sample_weight=weights),
            "accuracy": metrics.accuracy_score(y, mu > 0.5, sample_weight=weights),
        }
    )
    for scores_type, power, y in (
        (CountScores, 1, generator.poisson(mu).astype(float)),
        (GammaScores, 2, generator.gamma(2, mu / 2)),
    ):
        scores, keywords = scores_type.from_predictions(y, mu, weights), {"sample_weight": weights}
        deviance = metrics.mean_tweedie_deviance(y, mu, power=power, **keywords)
        assert scores.mean_deviance == pytest.approx(deviance)
        assert scores.d2 == pytest.approx(metrics.d2_tweedie_score(y, mu, power=power, **keywords))
