"""The paper table's dialog, the F test of two runs, and the coefficients' sentences."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPushButton

from regstudio.analysis.paper.options import PaperColumn, PaperTableSpec
from regstudio.gui.results.paper_dialog import PaperTableDialog
from regstudio.gui.runs.actions import RunMenu
from regstudio.gui.runs.differences import DifferencesDialog
from regstudio.project.examples import load_examples
from regstudio.project.runs import train_run


def test_dialog_orders_titles_copies_exports_and_undoes(user, tmp_path):
    project = load_examples()["curve"].open_project()
    for degree in (1, 2, 3):
        project = project.with_options(solver="exact", degree=degree)
        project = project.with_run(train_run(project))
    user.session.open_project(project)
    user.wait_until_idle()
    view = user.show_view("results")
    assert not view.sentences.label.isVisible()
    user.click_widget(view.sentences.checkbox)
    assert view.sentences.label.isVisible()
    assert "x^2: This does not hold alone" in view.sentences.label.text()
    menu = user.window.findChild(RunMenu)
    menu.differences_action.trigger()
    user.wait_until_idle()
    differences = user.window.findChild(DifferencesDialog)
    assert differences.test_label.text().startswith("F test of what run 3 adds to run 2: F(1, ")
    differences.reject()

    menu.paper_table_action.trigger()
    dialog = user.window.findChild(PaperTableDialog)
    run_table = dialog.column_list.table
    run_table.item(1, 0).setCheckState(Qt.CheckState.Unchecked)
    run_table.item(2, 1).setText("=Cubic")
    run_table.setCurrentCell(2, 0)
    for _ in range(2):
        user.click_widget(dialog.column_list.up_button)
    user.click_widget(dialog.form.editors["stars"].control)
    assert user.session.project.paper_table.columns == (PaperColumn(3, "=Cubic"), PaperColumn(1))
    assert "*** p < 0.001" in dialog.preview.toPlainText()

    user.click_widget(dialog.findChild(QPushButton, "copy_table"))
    clipboard = QGuiApplication.clipboard()
    assert clipboard.text().startswith("\t'=Cubic\t\t(2)\t\n")
    assert "F against the previous column</span></td>" in clipboard.mimeData().html()
    clipboard.clear()
    dialog._write_file(tmp_path / "table.tex")
    user.wait_until_idle()
    assert r"\multicolumn{2}{c}{=Cubic}" in (tmp_path / "table.tex").read_text()
    dialog.reject()
    user.session.undo_edit()
    assert user.session.project.paper_table == PaperTableSpec()
