import io
import shutil
import subprocess
from dataclasses import replace
from functools import cache, partial
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY
from regstudio.analysis.compare.sweeps import run_sweep
from regstudio.errors import InputError
from regstudio.export.destination import Destination
from regstudio.export.drawing import fonts
from regstudio.export.drawing.ticks import choose_ticks
from regstudio.export.figure import render_figure, write_figure
from regstudio.export.page_layout import View
from regstudio.export.style import Style, apply_preset, convert_unit
from regstudio.figures import spec
from regstudio.figures.catalog import PANES
from regstudio.figures.log import LogTable
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.models.catalog import MODELS
from regstudio.models.unpenalized import LinearOptions
from tests.export import runs
from tests.figures.test_classification_coordinates import make_binary_scene

SMALL_STYLE = Style(width=4, height=3, unit="in", dpi=72)
RED = "#ff0000"
EMPTY_SCENE = Scene(estimator=None)
RASTERIZERS = {
    "svg": ["rsvg-convert", "--dpi-x=72", "--dpi-y=72"],
    "pdf": ["pdftoppm", "-r", "72", "-png", "-"],
}


def run_external_tool(command, data):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    process = subprocess.run(command, input=data, capture_output=True, check=True)
    assert not process.stderr
    return process.stdout


def render_pixels(views, scene, file_format, style=SMALL_STYLE):
    data = render_figure(views, scene, style, file_format).data
    data = data if file_format == "png" else run_external_tool(RASTERIZERS[file_format], data)
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(int)


def render_texts(views, scene, style=SMALL_STYLE):
    root = ElementTree.fromstring(render_figure(views, scene, style, "svg").data)
    return [
        "".join(element.itertext()) for element in root.iter("{http://www.w3.org/2000/svg}text")
    ]


def make_views(*layers, x=None, y=None):
    plot = spec.Plot(x or spec.Axis("x", (0, 10)), y or spec.Axis("y", (0, 10)), layers)
    return [View(Pane("custom", "Custom", lambda scene, settings: spec.Figure("", (plot,))))]


def get_red_mask(image):
    return image[..., 0] - image[..., 2] > 40


def downsample_image(image):
    return image.reshape(18, 12, 24, 12, 3).mean(axis=(1, 3))


@cache
def get_descent_scene():
    run = runs.train_model(runs.make_simple_table(), steps=30, validation=0.2)
    sweep = run_sweep(run.design.source, "linear", LinearOptions(), "degree", fold_count=2)
    return replace(
        Scene.from_final_step(run),
        comparisons={SWEEP_KEY: sweep, RANKING_KEY: replace(sweep, sweep_axis=None)},
    )


@cache
def get_ridge_scene():
    return Scene.from_final_step(runs.train_model(runs.make_simple_table(), "ridge"))


@cache
def get_means_scene():
    table = runs.make_table(group=list("abc") * 4, y=np.sqrt(np.arange(12.0)))
    return Scene.from_final_step(runs.train_model(table, target="y", means="group"))


def find_scene_for_pane(pane):
    factories = (
        get_descent_scene,
        get_ridge_scene,
        get_means_scene,
        make_binary_scene,
        *(partial(runs.get_default_scene, model) for model in MODELS),
    )
    scenes = (factory() for factory in factories)
    return next(scene for scene in scenes if pane.build_figure(scene).plots)


@pytest.mark.parametrize("name", PANES)
def test_pane_renders_consistently_across_formats(name):
    views, scene = [View(PANES[name])], find_scene_for_pane(PANES[name])
    png = render_pixels(views, scene, "png")
    assert png.shape == (216, 288, 3)
    assert (np.ptp(png, axis=2) > 20).any()
    for file_format in RASTERIZERS:
        difference = np.abs(
            downsample_image(render_pixels(views, scene, file_format)) - downsample_image(png)
        )
        assert difference.mean() < 3, file_format


BOX = np.array([[2.0, 4, 4, 2]]), np.array([[6.0, 6, 8, 8]])
GRID = np.meshgrid(np.linspace(0, 10, 41), np.linspace(0, 10, 41))
PEAK = 1.5 - np.hypot(GRID[0] - 3, GRID[1] - 7)
CELLS = np.zeros((5, 5))
CELLS[3, 1] = 1
JITTER = np.random.default_rng(0).uniform(-1, 1, (2, 30_000))
LAYERS_AT_3_7 = {
    "points": spec.Points(np.array([3.0, np.inf]), np.array([7.0, 1]), color=RED),
    "dense": spec.Points(3 + JITTER[0], 7 + JITTER[1], color=RED),
    "line": spec.Line(np.array([2, 4, np.nan, 9]), np.array([6.0, 8, 1, 1]), color=RED),
    "segments": spec.Segments(BOX[0].reshape(2, 2), BOX[1].reshape(2, 2), 2, color=RED),
    "polygons": spec.Polygons(*BOX, color=RED),
    "contours": spec.Contours(*GRID, PEAK, np.array([0.1, 0.5]), color=RED),
    "image": spec.Image(CELLS, ((0, 10), (0, 10)), color=RED),
    "negative": spec.Image(-CELLS, ((0, 10), (0, 10)), RED),
    "text": spec.Text(3, 7, "HHH", color=RED),
}


def measure_center(layer, file_format="png", **axes):
    """Return the center of the red `layer`, as fractions of the plot's width and height."""
    full_span = spec.Span(-1e12, 1e12, color=RED)
    rows, columns = np.nonzero(
        get_red_mask(render_pixels(make_views(full_span, **axes), EMPTY_SCENE, "png"))
    )
    layer_rows, layer_columns = np.nonzero(
        get_red_mask(render_pixels(make_views(layer, **axes), EMPTY_SCENE, file_format))
    )
    return (
        ((layer_columns.min() + layer_columns.max()) / 2 - columns.min()) / np.ptp(columns),
        (rows.max() - (layer_rows.min() + layer_rows.max()) / 2) / np.ptp(rows),
    )


@pytest.mark.parametrize("file_format", ["png", *RASTERIZERS])
@pytest.mark.parametrize("name", LAYERS_AT_3_7)
def test_layer_position_matches_data_coordinates(name, file_format):
    assert measure_center(LAYERS_AT_3_7[name], file_format) == pytest.approx((0.3, 0.7), abs=0.02)


def test_squares_have_equal_pixel_width_and_height():
    squares = spec.Squares(np.array([3.0]), np.array([[2.0, 6]]), np.array([False]), color=RED)
    rows, columns = np.nonzero(get_red_mask(render_pixels(make_views(squares), EMPTY_SCENE, "png")))
    assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=1.5)


def test_all_layer_types_are_covered():
    covered_types = {*map(type, LAYERS_AT_3_7.values()), spec.Squares, spec.Rule, spec.Span}
    covered_types.add(LogTable)  # Rendered in tests/figures/test_log_coordinates.py.
    assert covered_types == set(spec.Layer.__subclasses__())


def test_rules_and_spans_extend_across_plot():
    rule, span = spec.Rule(7, width=2, color=RED), spec.Span(2, 4, color=RED)
    assert measure_center(rule) == pytest.approx((0.5, 0.7), abs=0.02)
    assert measure_center(span) == pytest.approx((0.3, 0.5), abs=0.02)


def test_log_axes_position_points_and_skip_nonpositive_values():
    points = spec.Points(np.array([10.0, 0, -1]), np.array([1e-2, 1, 1]), color=RED)
    axes = {"x": spec.Axis("", (1, 1e4), is_log=True), "y": spec.Axis("", (1e-8, 1), is_log=True)}
    assert measure_center(points, **axes) == pytest.approx((0.25, 0.75), abs=0.02)
    assert {"1", "100", "10⁻⁸"} <= set(render_texts(make_views(points, **axes), EMPTY_SCENE))


@pytest.mark.parametrize("file_format", RASTERIZERS)
def test_line_on_timestamp_axis_retains_precision(file_format):
    start = 1_700_000_000
    line = spec.Line(start + np.array([20.0, 40]), np.array([6.0, 8]), color=RED)
    x = spec.Axis("when", (start, start + 100), is_date=True)
    assert measure_center(line, file_format, x=x) == pytest.approx((0.3, 0.7), abs=0.02)


def test_numeric_tick_labels_match_values():
    random = np.random.default_rng(0)
    to_ascii = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")
    for _ in range(300):
        size, is_log = 10 ** random.uniform(-30, 30), bool(random.integers(2))
        low = size if is_log else size * random.normal()
        high = low + size * 10 ** random.uniform(-6, 12)
        ticks = choose_ticks(spec.Axis("", (low, high), is_log), 300, lambda text: 20, 40)
        assert len(ticks) >= 2
        for value, text in ticks:
            if text.startswith("10") and text[2:3] in tuple("⁻⁰¹²³⁴⁵⁶⁷⁸⁹"):
                text = "1×" + text
            parsed = float(text.replace("×10", "e").translate(to_ascii))
            assert parsed == pytest.approx(value, rel=1e-9, abs=1e-9 * (high - low) * (not is_log))


def test_date_tick_labels_match_timestamps():
    random = np.random.default_rng(0)
    for _ in range(100):
        low = random.uniform(-3e9, 3e9)
        axis = spec.Axis("", (low, low + 10 ** random.uniform(1.1, 10)), is_date=True)
        ticks = choose_ticks(axis, 300, lambda text: 20, 40)
        assert len(ticks) >= 2
        for value, text in ticks:
            assert text in str(np.datetime64(int(value), "s")).replace("T", " ")


def test_vector_formats_preserve_text_verbatim():
    names = ["a<b & $x$", "_hidden \\alpha", "café 고령 人口 こうれい"]
    line = spec.Line(np.arange(2.0), np.arange(2.0), label=names[1])
    views = make_views(line, x=spec.Axis(names[0], (0, 1)), y=spec.Axis(names[2], (0, 1)))
    assert set(names) <= set(render_texts(views, EMPTY_SCENE))
    figure = render_figure(views, EMPTY_SCENE, SMALL_STYLE, "pdf")
    pdf_text = run_external_tool(["pdftotext", "-", "-"], figure.data).decode()
    assert names[0] in pdf_text
    assert names[1] in pdf_text
    if figure.note:
        pytest.skip("no Korean, Japanese and Chinese font is installed")
    assert all(word in pdf_text.replace(" ", "") for word in names[2].split())


def test_missing_glyph_produces_note():
    hieroglyph = "\U00013000"
    if fonts.LAST_RESORT_FAMILY not in fonts.select_families(hieroglyph, fonts.BUNDLED_FAMILY):
        pytest.skip("a font has even this hieroglyph")
    views = make_views(x=spec.Axis(f"bell\a {hieroglyph}", (0, 1)))
    assert "font" in render_figure(views, EMPTY_SCENE, SMALL_STYLE, "png").note
    assert f"bell {hieroglyph}" in [
        " ".join(text.split()) for text in render_texts(views, EMPTY_SCENE)
    ]


@pytest.mark.parametrize("file_format", RASTERIZERS)
def test_vector_file_size_is_bounded_for_million_points(file_format):
    x, y = np.random.default_rng(0).normal(5, 1, (2, 1_000_000))
    assert (
        len(render_figure(make_views(spec.Points(x, y)), EMPTY_SCENE, Style(), file_format).data)
        < 300_000
    )


def test_export_applies_cursor_zoom_and_labels():
    run = runs.train_model(runs.make_simple_table(), features=("x",), steps=30)
    views = [View(PANES["fit"], PaneSettings(zoom={0: ((100, 104), (-3, 3))}))]
    style = SMALL_STYLE.with_values(title="Mine", x_label="across", y_label="up")
    texts = render_texts(views, Scene(run.estimator, run, 7, (run,)), style)
    assert {"Mine", "across", "up", "102", "run 1 at step 7"} <= set(texts)
    assert "Fit" not in texts


def test_grid_includes_title_and_pane_headings():
    scene = Scene.from_final_step(runs.train_model(runs.make_simple_table(), steps=30))
    views = [View(PANES[name]) for name in ("fit", "loss", "surface")]
    texts = render_texts(views, scene, Style(title="All of it"))
    assert {"All of it", "Fit", "Loss", "Loss surface"} <= set(texts)
    assert "Loss" not in render_texts(views, scene, Style(headings=False))


def test_png_has_preset_width_and_dark_background(tmp_path):
    style = convert_unit(apply_preset("column", Style(dark=True)), "in")
    write_figure(make_views(), EMPTY_SCENE, style, Destination(tmp_path / "a.PNG"))
    with Image.open(tmp_path / "a.PNG") as image:
        assert image.width / image.info["dpi"][0] * 2.54 == pytest.approx(8.5, abs=0.01)
        assert max(image.convert("RGB").getpixel((0, 0))) < 60


@pytest.mark.parametrize(
    ("style", "message"),
    [
        (Style(width=1), "no room"),
        (Style(width=400, dpi=2400), "pixels"),
        (Style(width=1e300), "at most"),
        (Style(font="No Such"), "No font"),
    ],
)
def test_invalid_style_raises_input_error(tmp_path, style, message):
    with pytest.raises(InputError, match=message):
        write_figure(make_views(), EMPTY_SCENE, style, Destination(tmp_path / "a.png"))
    assert not list(tmp_path.iterdir())


def test_diverged_run_renders():
    scene = Scene.from_final_step(runs.train_model(runs.make_simple_table(), learning_rate=1e9))
    assert scene.run.outcome == "diverged"
    views = [View(pane) for pane in PANES.values() if pane.is_applicable(scene)]
    assert render_pixels(views, scene, "pdf", Style()).std() > 5
