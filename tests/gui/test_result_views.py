"""The Results, Diagnose and Predict views and the formula editor, in the main window."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.fit_result import get_fit_result


def type_and_await_debounce(user, option, text):
    user.type_text(user.get_control(option), text, press_enter=False)
    user.wait_until(
        lambda: not user.window.model_panel.get_editor(option).debounce_timer.isActive()
    )
    user.wait_until_idle()


def test_results_view_copies_tables_and_toggles_robust_errors(user):
    user.open_example("line")
    view = user.show_view("results")
    assert view.message_label.isVisible()
    user.click_widget(user.get_control("steps"))
    user.type_text(user.get_control("steps"), "3")
    user.train_model()
    assert "standard error" not in view.cards["coefficients"].view.table.header
    assert "has not reached" in view.notes_label.text()

    user.select_item(user.get_control("solver"), "exact")
    classical_errors = get_fit_result(user.train_model()).inference.standard_errors
    view.copy_cells_action.trigger()
    lines = QGuiApplication.clipboard().text().splitlines()
    slope_cells = next(line.split("\t") for line in lines if line.startswith("x\t"))
    assert float(slope_cells[1]) == pytest.approx(1.9146341463, abs=1e-10)
    assert float(slope_cells[2]) == classical_errors[1]

    user.select_item(view.error_picker.combo_box, ErrorChoice(robust=True))
    table = view.cards["coefficients"].view.table
    assert table.header[2] == "robust error"
    assert (
        table.rows[1][2]
        == get_fit_result(user.session.run).inference.standard_errors[1]
        != classical_errors[1]
    )
    view.copy_text_action.trigger()
    assert ">1.915</td>" in QGuiApplication.clipboard().mimeData().html()
    QGuiApplication.clipboard().clear()
    user.session.undo_edit()
    user.wait_until_idle()
    assert view.error_picker.combo_box.value == ErrorChoice()


def test_excluding_influential_row_reports_coefficient_change(user):
    user.open_example("population")
    user.train_model()
    assert user.get_layer("fit", "95% prediction")
    assert user.get_layer("fit", "influential").row_ids.tolist() == [5]
    assert np.flatnonzero(user.window.data_panel.model.get_page(0, 17).flagged_mask).tolist() == [5]
    view = user.show_view("diagnose")
    assert view.findings_label.text().startswith("Row 6 is influential")
    user.click_widget(view.exclude_button)
    user.finish_training()
    assert user.session.project.data.excluded_row_ids.tolist() == [5]
    assert "from −0.417 to −0.3558" in view.change_label.text()
    view.plot_tabs.select_tab("features")
    user.wait_until_idle()
    assert user.get_card("dependence").figure.plots


def test_predict_view_accepts_typed_values_and_files(user, tmp_path, monkeypatch):
    user.open_example("line")
    user.select_item(user.get_control("solver"), "exact")
    user.train_model()
    view = user.show_view("predict")
    user.type_text(view.manual_card.fields["x"], "20")
    assert view.manual_card.prediction_label.text() == "y = 41.9463"
    assert "outside the training range" in view.manual_card.warning_label.text()
    user.type_text(view.manual_card.fields["x"], "twenty")
    assert "not a number" in view.manual_card.warning_label.text()

    input_path, output_path = tmp_path / "new.csv", tmp_path / "out.csv"
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(input_path), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(output_path), ""))
    input_path.write_text("z\n1\n")
    user.click_widget(view.file_card.open_button)
    assert "no column “x”" in view.file_card.status_label.text()
    input_path.write_text("name, X\nfar,-20\nnear,0\n")
    user.click_widget(view.file_card.open_button)
    user.click_widget(view.file_card.next_flag_button)
    assert view.file_card.table_view.currentIndex().row() == 0
    user.click_widget(view.file_card.save_button)
    rows = list(csv.DictReader(output_path.read_text().splitlines()))
    assert [float(row["prediction"]) for row in rows] == pytest.approx([-34.64, 3.65], abs=0.01)
    assert [bool(row["flag"]) for row in rows] == [True, False]


def test_formula_editor_previews_curve_and_highlights_errors(user):
    user.open_example("line")
    user.select_item(user.window.model_panel.model_selector, "formula")
    type_and_await_debounce(user, "formula", "a*x^2 + b")
    type_and_await_debounce(user, "start", "a=2, b=1")
    curve = user.get_layer("fit", "formula at its start")
    assert curve.y == pytest.approx(2 * curve.x**2 + 1)

    type_and_await_debounce(user, "formula", "a*exq(x) + b")
    (selection,) = user.get_control("formula").extraSelections()
    assert selection.cursor.selectedText() == "exq"
    assert "Did you mean exp" in user.window.model_panel.forms[0].error_labels["formula"].text()
    assert user.train_model() is None

    editor = user.window.model_panel.get_editor("formula")
    actions = {action.data().formula: action for action in editor.curves_button.menu().actions()}
    actions["a/(1 + exp(-k*(x - m)))"].trigger()
    user.wait_until(lambda: not editor.debounce_timer.isActive())
    assert (user.get_control("start").text(), user.get_control("formula").extraSelections()) == (
        "",
        [],
    )
    user.type_text(user.get_control("formula"), "p*x + q")
    user.press_key(Qt.Key.Key_Tab)
    run = user.train_model()
    assert run.compute_coefficients(run.final_step) == pytest.approx([1.9146341463, 3.6536585366])


def test_penalized_model_shows_regularization_path(user):
    user.open_example("line")
    user.select_item(user.window.model_panel.model_selector, "lasso")
    user.train_model()
    assert (np.diff(user.get_layer("path", "x").y) >= 0).all()
