import numpy as np
import pytest
import statsmodels.formula.api as smf

from regstudio.data.design import build_design
from regstudio.figures.overview import compute_correlations, format_correlation, rank_features
from tests.data.samples import frame_to_project, make_housing_frame


@pytest.mark.parametrize("seed", range(3))
def test_correlations_use_only_training_rows(seed):
    frame = make_housing_frame(seed).assign(age=7)
    design = build_design(frame_to_project(frame, test=0.3).data)
    training = frame.iloc[design.row_indices[: design.row_counts[0]]]
    size, age, town, day = compute_correlations(design)
    assert size == pytest.approx(training["size"].corr(training["price"]))
    assert day == pytest.approx(training["day"].astype("int64").corr(training["price"]))
    assert town**2 == pytest.approx(smf.ols("price ~ town", training).fit().rsquared)
    assert np.isnan(age)
    assert format_correlation(design, 1) == "no spread"
    assert rank_features(design)[::3] == [0, 1]
