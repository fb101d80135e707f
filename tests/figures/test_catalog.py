"""Contract tests for every pane in the catalog."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from regstudio.analysis.compare.results import SweepAxis
from regstudio.analysis.manual_fit import LineCoefficients, ManualFit
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.ticks import compute_ticks
from tests.factories import create_descent_training, make_design, make_linear_data
from tests.figures.cases import make_case
from tests.figures.test_bias_variance_coordinates import make_generated_scene
from tests.figures.test_classification_coordinates import make_binary_scene
from tests.figures.test_family_coordinates import fit_family, make_family_data
from tests.figures.test_network_coordinates import make_run
from tests.figures.test_selection_coordinates import compare_degrees
from tests.figures.test_unit_coordinates import make_units_run


@pytest.fixture(scope="module")
def covered_options():
    """Return the option keys that `mark_covered` declares, by pane name."""
    options = {}
    for path in Path(__file__).parent.glob("test_*_coordinates.py"):
        for name, test in vars(import_module(f"tests.figures.{path.stem}")).items():
            if name.startswith("test_") and hasattr(test, "coverage"):
                pane_name, keys = test.coverage
                options.setdefault(pane_name, set()).update(keys)
    return options


@pytest.fixture(scope="module")
def scenes():
    """Return scenes that together make every pane offer all of its options."""
    simple = make_case("simple")
    return [
        simple.scene,
        make_generated_scene(),
        make_binary_scene(has_overlay=True),
        fit_family("binomial", *make_family_data("binomial", 60))[0],
        Scene(simple.run.estimator, manual_fit=ManualFit(LineCoefficients(0, 1))),
        make_case("log", solver="descent", steps=3, terms="size*kind + day", means="kind").scene,
        make_case("mixed", solver="descent", steps=3, batch_size=8).scene,
        make_case("mixed", "ridge").scene,
        make_case("mixed", features=("kind",)).scene,
        Scene.from_final_step(make_run()[0]),
        Scene.from_final_step(make_units_run(2, (3, 2))),
        compare_degrees({})[0],
        compare_degrees({}, SweepAxis("degree", "Linear", is_log=False, name="degree"))[0],
    ]


@pytest.mark.parametrize("pane_name", PANES)
def test_pane_and_its_options_have_coordinate_tests(pane_name, covered_options, scenes):
    assert pane_name in covered_options, f"no test has @mark_covered({pane_name!r})"
    figures = [PANES[pane_name].build_figure(scene) for scene in scenes]
    assert any(figure.plots for figure in figures), f"no scene draws {pane_name!r}"
    offered = {choice.key for figure in figures for choice in figure.choices}
    assert offered == covered_options[pane_name]


def iterate_edge_case_runs():
    X, y = make_linear_data(0)
    yield create_descent_training(make_design(X[:, :1], y), learning_rate=1e30).run_to_completion()
    yield create_descent_training(make_design(X[:, :1], 3 * X[:, 0] + 1)).run_to_completion()
    yield create_descent_training(make_design(X[:, :1], 0 * y + 7)).run_to_completion()
    yield create_descent_training(make_design(X[:1, :1], y[:1])).run_to_completion()
    yield create_descent_training(make_design(0 * X[:, :1], y), intercept=False).run_to_completion()
    yield create_descent_training(
        make_design(X[:, :1] + 1.7e9, y * 1e-9), batch_size=8, loss="mae"
    ).run_to_completion()
    yield create_descent_training(
        make_design(X[:, [0, 0, 1]], y, validation=0.2), early_stopping=True
    ).run_to_completion()
    yield create_descent_training(make_design(X[:3], y[:3]), degree=3, steps=0).run_to_completion()


@pytest.fixture(scope="module")
def edge_case_runs():
    return list(iterate_edge_case_runs())


@pytest.mark.parametrize("name", PANES)
def test_axes_are_valid_for_edge_case_runs(edge_case_runs, name):
    for run in edge_case_runs:
        scenes = [
            Scene(run.estimator),
            Scene.from_final_step(run),
            Scene(run.estimator, run, 0, (run,), 0),
        ]
        for scene in scenes:
            figure = PANES[name].build_figure(scene)
            inverted_toggles = {
                choice.key: "" if choice.value else "on" for choice in figure.choices
            }
            for variant in (
                figure,
                PANES[name].build_figure(scene, PaneSettings(inverted_toggles)),
            ):
                assert variant.plots or variant.caption
                for axis in (axis for plot in variant.plots for axis in (plot.x, plot.y)):
                    low, high = axis.limits
                    assert (0 if axis.is_log else -np.inf) < low < high < np.inf
                    assert compute_ticks(axis, 6) or not axis.is_visible or axis.ticks is not None
