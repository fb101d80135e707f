import numpy as np
import pandas as pd
import pytest

import regstudio

X = np.arange(12.0) % 7
IS_EVENT = np.array([0, 0, 1, 0, 1, 1, 1, 0, 1, 0, 0, 1])


def fit_target(y, **keywords):
    frame = pd.DataFrame({"x": X, "n": 5.0, "y": y})
    return regstudio.fit(frame, target="y", features=["x"], **keywords)


@pytest.mark.parametrize(
    ("values", "keywords", "label"),
    [
        (["No", "Yes"], {}, "y = Yes"),
        ([False, True], {}, "y = "),
        (["b", "a"], {"event": "a"}, "y = a"),
        ([1, 0], {"event": "0"}, "y = 0"),
        ([1, 2], {"family": "binomial"}, "y = 2"),
    ],
)
def test_two_values_are_a_yes_no_target(values, keywords, label, tmp_path):
    result = fit_target(np.array(values)[IS_EVENT], **keywords)
    assert result.equation.startswith(f"logit(P({label}")
    result.save(tmp_path / "fit.regstudio")
    reopened = regstudio.load(tmp_path / "fit.regstudio")
    assert reopened.coefficients.equals(result.coefficients)
    assert reopened.predict({"x": X}) == pytest.approx(fit_target(IS_EVENT).predict({"x": X}))


@pytest.mark.parametrize(
    ("y", "keywords"),
    [
        (IS_EVENT + 1, {}),
        (IS_EVENT, {"family": "gaussian"}),
        (IS_EVENT, {"formula": "b + w*x", "features": None}),
        (np.array(["No", "Yes"])[IS_EVENT], {"family": "gaussian"}),
    ],
)
def test_other_two_valued_fits_are_least_squares(y, keywords):
    frame = pd.DataFrame({"x": X, "y": y})
    slope = regstudio.fit(frame, target="y", **keywords).coefficients["value"][1]
    assert slope == pytest.approx(np.polyfit(X, IS_EVENT, 1)[0])


def test_filter_can_leave_two_of_three_labels():
    labels = np.append(np.array(["a", "b"])[IS_EVENT[:-1]], "c")
    assert "P(y = b)" in fit_target(labels, where="y != c").equation


@pytest.mark.parametrize(
    ("y", "keywords", "message"),
    [
        (list("abc") * 4, {}, r"3 labels.*compute.*event = \(y = 'c'\)"),
        (["a"] * 12, {}, "Every row of “y” holds “a”"),
        (X, {"family": "binomial"}, "must hold two values"),
        (IS_EVENT, {"event": "yes"}, "never holds “yes”"),
        (X - 1, {"family": "poisson"}, "row 1 holds -1 and row 8 holds -1"),
        (X / 2, {"family": "negative-binomial"}, "whole numbers.*row 2 holds 0.5"),
        (X, {"trials": "n"}, "cannot exceed its trials.*row 7 holds 6"),
        (X, {"exposure": "x"}, "must be above 0.*row 1 holds 0"),
        (X, {"family": "gamma"}, "above 0.*row 1 holds 0"),
        (0 * X, {"family": "poisson"}, "0 in every training row"),
        (X, {"family": "gamma", "trials": "n"}, "`trials` does not apply"),
        (X, {"family": "poisson", "link": "probit"}, "no probit link"),
        (X + 1, {"family": "poisson", "log": ["y"]}, "Remove the transform"),
        (IS_EVENT, {"loss": "mae"}, "choose the gaussian family"),
        (X, {"firth": True}, "binomial and Poisson"),
    ],
)
def test_impossible_target_is_refused_with_its_cause(y, keywords, message):
    with pytest.raises(regstudio.InputError, match=message):
        fit_target(y, **keywords)
