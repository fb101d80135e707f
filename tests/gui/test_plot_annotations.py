"""Row names, the typed prediction and the fit's heat map, in the main window."""

import calendar
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtGui import QPainter, QPicture

from regstudio.figures.spec import Text
from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.plots.pointer import format_hover_text
from regstudio.gui.session_state import NO_ROWS
from tests.gui.test_exporting import find_visible_widget, submit_save_path


@pytest.fixture
def towns_path(tmp_path):
    """Return a table with a code, a name and two features, whose row 4 is an outlier."""
    generator, path = np.random.default_rng(0), tmp_path / "towns.csv"
    x, z = generator.uniform(0, 10, (2, 24))
    y = 2 * x + z + generator.normal(0, 0.3, 24) + 30 * (np.arange(24) == 3)
    rows = (f"K{901 + i},Town {chr(65 + i)},{x[i]:.2f},{z[i]:.2f},{y[i]:.2f}" for i in range(24))
    path.write_text("\n".join(["code,town,x,z,y", *rows]), encoding="utf-8")
    return path


def test_name_column_labels_hover_text_and_influential_rows(user, towns_path):
    user.open_file(towns_path)
    user.select_item(user.get_control("solver"), "exact")
    design = user.train_model().design
    card = user.get_card("fit")
    user.select_item(card.combo_boxes["feature"], "x")
    (plot,), view = card.figure.plots, card.views[0]
    assert "Town D" in [layer.text for layer in plot.layers if isinstance(layer, Text)]
    (index,) = np.flatnonzero(design.row_ids == 3)
    x, y, hit = view.locate_point(view.map_data_to_widget(design.X[index, 0], design.y[index]))
    name, description, *_ = format_hover_text(plot, hit, x, y).splitlines()
    assert (name, description[:20]) == ("Town D", "Row 4 is influential")
    diagnose_view = user.show_view("diagnose")
    assert diagnose_view.row_picker.currentText() == "row 4 (Town D)"
    assert diagnose_view.findings_label.text().startswith("Row 4 (Town D) is influential")


def test_drawing_does_not_edit_rows_on_the_heatmap(user, towns_path):
    user.open_file(towns_path)
    user.trigger_action("draw_points")
    user.select_item(user.get_card("fit").combo_boxes["display"], "heatmap")
    table = user.session.project.table
    user.drag_plot("fit", user.session.build_scene().design.X[0], (5, 5))
    assert user.session.project.table is table


def test_heatmap_caches_its_points_and_keeps_the_legend_outside_the_frame(user, towns_path):
    user.open_file(towns_path)
    user.train_model()
    card = user.get_card("fit")
    user.select_item(card.combo_boxes["display"], "heatmap")
    for step in (1, 2):
        user.window.player.seek_step(step)
        user.wait_until_idle()
    (plot,), view = card.figure.plots, card.views[0]

    def render_plot(previous_layers):
        for layers in (previous_layers, plot.layers):
            view.show_plot(replace(plot, layers=layers), NO_ROWS)
        image = view.grab().toImage()
        return np.frombuffer(image.constBits(), np.uint8).astype(int)

    # Only the second rendering has trailing layers in common with its previous plot.
    difference = render_plot(()) - render_plot(plot.layers[1:])
    assert np.mean(np.abs(difference) > 3) < 0.005
    labeled_layers = (*plot.layers[:-1], replace(plot.layers[-1], label="test"))
    view.show_plot(replace(plot, layers=labeled_layers), NO_ROWS)
    assert view.view_box.sceneBoundingRect().top() >= view.legend.reserved_height > 0


def test_predict_view_plots_and_exports_the_typed_row(user, tmp_path):
    user.open_example("line")
    user.select_item(user.get_control("solver"), "exact")
    user.train_model()
    view = user.show_view("predict")
    user.type_text(view.manual_card.fields["x"], "20")
    marker = user.get_layer("prediction", "prediction")
    assert (*marker.x, *marker.y) == pytest.approx((20, 41.9463), abs=1e-4)
    user.click_widget(user.get_card("prediction").export_button)
    dialog, output_path = find_visible_widget(user, FigureDialog), tmp_path / "prediction.png"
    user.click_widget(dialog.save_button)
    submit_save_path(user, output_path)
    user.wait_until(output_path.exists)
    user.type_text(view.manual_card.fields["x"], "twenty")
    assert not user.get_card("prediction").figure.plots


def test_category_labels_on_the_x_axis_do_not_overlap(user, tmp_path):
    path, months = tmp_path / "sales.csv", calendar.month_name[1:] * 3
    rows = (f"{month},{index % 7}" for index, month in enumerate(months))
    path.write_text("\n".join(["month,sales", *rows]), encoding="utf-8")
    user.open_file(path)
    user.wait_until_idle()
    view = user.get_card("fit").views[0]
    picture = QPicture()
    with QPainter(picture) as painter:
        *_, text_specs = view.axes["bottom"].generateDrawSpecs(painter)
    assert text_specs[0][2].startswith("Jan")
    assert all(left[0].right() <= right[0].left() for left, right in pairwise(text_specs))
