"""The F test between nested runs, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

import regstudio
from regstudio.analysis.nested_test import describe_nested_test


def make_frame(seed, row_count=80):
    generator = np.random.default_rng(seed)
    a, b = generator.normal(size=(2, row_count))
    noise = generator.normal(size=row_count) * (1 + np.abs(a))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "total": a + b,
            "g": generator.choice(["p", "q", "r"], row_count),
            "site": np.arange(row_count) % 20,
            "w": generator.uniform(0.5, 3, row_count),
            "y": 1000 + a + 0.4 * b + noise,
        }
    )


def fit_features(frame, *features, **options):
    return regstudio.fit(frame, target="y", features=features, **options)


@pytest.mark.parametrize(("seed", "weights"), [(0, None), (1, "w"), (2, None)])
def test_classical_test_matches_anova_in_either_order(seed, weights):
    frame = make_frame(seed)
    # `total` is not a term of the larger model, but lies in its column space.
    smaller = fit_features(frame, "total", weights=weights)
    larger = fit_features(frame, "a", "b", "g", weights=weights)
    references = [
        smf.wls(formula, frame, weights=frame[weights] if weights else 1.0).fit()
        for formula in ("y ~ total", "y ~ a + b + g")
    ]
    expected = anova_lm(*references).iloc[1]
    for larger_index, pair in enumerate([(larger, smaller), (smaller, larger)]):
        test = regstudio.compare_nested(*pair)
        assert (test.f, test.p) == pytest.approx((expected["F"], expected["Pr(>F)"]), rel=1e-8)
        assert (test.numerator_df, test.denominator_df) == (3, 75)
        assert (test.larger_index, test.is_wald) == (larger_index, False)


@pytest.mark.parametrize("covariance", ["hc3", "clustered"])
def test_wald_test_matches_statsmodels(covariance):
    frame = make_frame(3)
    model = smf.ols("y ~ a + b + g", frame)
    if covariance == "hc3":
        options, reference = {"robust": True}, model.fit(cov_type="HC3", use_t=True)
    else:
        options = {"cluster": "site"}
        reference = model.fit(cov_type="cluster", cov_kwds={"groups": frame["site"]}, use_t=True)
    smaller, larger = fit_features(frame, "total"), fit_features(frame, "a", "b", "g", **options)
    test = regstudio.compare_nested(smaller, larger)
    expected = reference.f_test("a = b, g[T.q] = 0, g[T.r] = 0")
    assert (test.f, test.p) == pytest.approx((expected.fvalue, expected.pvalue), rel=1e-8)
    assert (test.covariance, test.denominator_df) == (covariance, expected.df_denom)
    assert "Wald's" in describe_nested_test(smaller._run, larger._run)


def test_powers_of_offset_input_and_descent_are_nested():
    frame = make_frame(4).assign(a=lambda frame: 2000 + 5 * frame["a"])
    line = fit_features(frame, "a", solver="descent")
    test = regstudio.compare_nested(line, fit_features(frame, "a", degree=5))
    polynomial = smf.ols(
        "y ~ z + I(z**2) + I(z**3) + I(z**4) + I(z**5)", frame.eval("z = a - 2000")
    )
    expected = polynomial.fit().compare_f_test(smf.ols("y ~ a", frame).fit())
    assert (test.f, test.p, test.numerator_df) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("features", "options", "reason"),
    [
        (("b", "g"), {}, "neither model"),
        (("a", "a_again"), {}, "equivalent"),
        (("a", "b"), {"exclude_rows": [3]}, "different rows"),
        (("a", "b"), {"log": "y"}, "different target"),
        (("a", "b"), {"weights": "w"}, "different weights"),
        (("a", "b"), {"model": "ridge", "penalty": 1.0}, "standard errors"),
        (("a", "b"), {"formula": "k*a + m*b + c"}, "two linear models"),
        (("a", "b", "g", "w"), {"cluster": "g"}, "singular"),
    ],
)
def test_missing_test_is_explained(features, options, reason):
    frame = make_frame(5).eval("a_again = 2 * a + 1")
    with pytest.raises(regstudio.InputError, match=reason):
        regstudio.compare_nested(
            fit_features(frame, "a"), fit_features(frame, *features, **options)
        )
