import numpy as np
import pytest

from regstudio.data.reading import read_source
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Points, Polygons
from regstudio.project.examples import load_examples
from regstudio.training.loop import TrainingLoop
from tests.factories import make_numeric_table
from tests.figures.coordinates import draw_plot, find_layers, get_layer
from tests.fitting import fit_model

PANE_NAMES = ("residuals", "residuals-feature", "qq", "scale-location", "leverage")
PANE_NAMES += ("importance", "dependence", "path", "penalty")
GENERATOR = np.random.default_rng(0)
MIXED_CSV = "size,kind,day,y\n" + "".join(
    f"{GENERATOR.uniform(1, 9):.2f},{'abc'[index % 3]},2020-02-{index % 27 + 1:02},"
    f"{GENERATOR.uniform(5, 9)}\n"
    for index in range(60)
)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("linear", {}),
        ("linear", {"steps": 2}),
        ("linear", {"learning_rate": 9.0}),
        ("lasso", {}),
        ("ridge", {"penalty": 2.0, "degree": 2}),
        ("formula", {"formula": "a*size^b + c*day"}),
    ],
)
def test_panes_return_finite_plots_or_a_placeholder_caption(model, options):
    run = fit_model(read_source(MIXED_CSV).table, model, {"test": 0.25, "log": ("y",)}, **options)
    for scene in (
        Scene.from_final_step(run),
        Scene(run.estimator, run, 0, (run,)),
        Scene(run.estimator),
    ):
        for pane in (PANES[name] for name in PANE_NAMES if PANES[name].is_applicable(scene)):
            for feature in ("size", "kind", "day"):
                figure = pane.build_figure(scene, PaneSettings({"feature": feature}))
                assert figure.plots or figure.caption
                assert figure.plots or not (scene.run and run.outcome == "solved")
                assert all(np.isfinite(plot.view_range).all() for plot in figure.plots)


@pytest.mark.parametrize(
    ("y", "residuals"),
    [([2, 2, 2], [0, 0, 0]), ([1, 2, 3], [0, 0, 0]), ([0, 5, 1], [-1.5, 3, -1.5])],
)
def test_diagnostics_support_three_rows(y, residuals):
    scene = Scene.from_final_step(fit_model(make_numeric_table(x=[5, 6, 7], y=y)))
    figures = {name: PANES[name].build_figure(scene) for name in PANE_NAMES[:7]}
    points = figures["residuals"].plots[0].layers[1]
    assert points.x == pytest.approx(np.subtract(y, residuals))
    assert points.y == pytest.approx(residuals)
    if any(residuals):
        points = figures["leverage"].plots[0].layers[0]
        assert points.x == pytest.approx([5 / 6, 1 / 3, 5 / 6])
        assert points.y == pytest.approx([-1, 1, -1])
    else:
        assert figures.pop("leverage").caption.endswith("the fit is exact.")
    for name, figure in figures.items():
        (plot,) = figure.plots
        assert np.isfinite(plot.view_range).all(), name


def test_influential_row_is_marked_and_bands_require_the_final_step():
    estimator = load_examples()["population"].open_project().build_estimator()
    run = TrainingLoop(estimator).run_to_completion()
    final_scene, replay_scene = Scene.from_final_step(run), Scene(run.estimator, run, 3, (run,))
    for name in ("residuals", "qq", "scale-location", "leverage"):
        rings = get_layer(draw_plot(name, final_scene), Points, "influential")
        assert rings.row_ids.tolist() == [5]
    bands = find_layers(draw_plot("fit", final_scene), Polygons)
    assert [band.label for band in bands] == ["95% confidence", "95% prediction"]
    replay_plot = draw_plot("fit", replay_scene)
    assert not find_layers(replay_plot, Polygons) + find_layers(replay_plot, Points, "influential")
