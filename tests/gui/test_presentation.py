"""Presentation mode, the clicker keys, the side columns, and geometry at 1280×720 in large type."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QSettings, QSize, Qt
from PySide6.QtWidgets import QApplication, QToolButton

from regstudio.figures.spec import Axis, Line, Plot
from regstudio.gui.advice.feature import AdviceFeature
from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.gui.plots.legend import Legend
from regstudio.gui.plots.painting import create_pen
from regstudio.gui.presentation import PresentationFeature, compute_presentation_scale
from regstudio.gui.theme import get_theme

Key = Qt.Key
SHIFT = Qt.KeyboardModifier.ShiftModifier
MIN_PLOT_SIDE, MIN_PLOT_AREA = 150, 35_000


@pytest.fixture(autouse=True)
def restore_theme(user):
    yield
    user.window.findChild(PresentationFeature).stop_presentation()
    get_theme().set_appearance("system", False)


def flush_layouts(user):
    for _ in range(2):
        user.wait_until_idle()
        for _ in range(8):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        QApplication.processEvents()


def use_projector_size(user):
    user.window.showNormal()
    user.window.resize(1280, 720)
    user.trigger_action("large_font")
    flush_layouts(user)


def start_lesson(user, index):
    lessons = user.window.findChild(LessonsFeature)
    lessons.menu.actions()[index].trigger()
    user.wait_until(lambda: lessons.controller.lesson)
    user.wait_until_idle()
    return lessons


def list_pane_names(user):
    return [card.pane.name for card in user.window.train_view.pane_grid.cards]


def describe_layout(user):
    flush_layouts(user)
    window = user.window
    panels = (window.menuBar(), window.data_panel, window.model_panel, window.run_list)
    return (
        window.windowState(),
        window.size(),
        QApplication.font().pointSizeF(),
        [panel.geometry() if panel.isVisible() else None for panel in panels],
        [(card.pane.name, card.geometry()) for card in window.list_visible_cards()],
    )


def is_unclipped(widget):
    return widget.visibleRegion().boundingRect() == widget.rect()


def assert_cards_are_legible(user):
    flush_layouts(user)
    assert user.window.size() == QSize(1280, 720)
    for card in user.window.list_visible_cards():
        caption = card.caption_label
        if caption.get_text():
            text_rect = caption.measure_text(caption.width())
            assert text_rect.width() <= caption.width(), card.pane.name
            assert text_rect.height() <= caption.height(), card.pane.name
            assert is_unclipped(caption)
        for view, plot in zip(card.views, card.figure.plots, strict=False):
            width, height = view.view_box.width(), view.view_box.height()
            assert min(width, height) >= MIN_PLOT_SIDE, card.pane.name
            assert width * height >= MIN_PLOT_AREA, card.pane.name
            assert view.legend.labels == [layer.label for layer in plot.layers if layer.label]


def test_plots_legends_and_captions_are_legible_on_every_page(user):
    user.open_example("line")
    use_projector_size(user)
    for learning_rate in ("0.05", "0.001", "0.01"):
        user.type_text(user.get_control("learning_rate"), learning_rate)
        user.train_model()
    assert_cards_are_legible(user)
    assert list_pane_names(user) == ["fit", "surface"]
    user.click_widget(user.window.train_view.pane_grid.next_page_button)
    assert list_pane_names(user) == ["loss", "parameters"]
    assert_cards_are_legible(user)
    user.press_key(Key.Key_F4)
    assert list_pane_names(user) == ["fit", "surface"]
    user.show_view("diagnose")
    assert_cards_are_legible(user)


def test_wide_card_headers_do_not_widen_the_window(user):
    user.open_example("line")
    use_projector_size(user)
    user.select_item(user.get_control("solver"), "exact")
    user.get_control("degree").setValue(3)
    user.train_model()
    assert not user.window.model_panel.get_editor("interactions").isVisible()
    assert list(user.get_card("surface").combo_boxes)
    assert_cards_are_legible(user)
    assert abs(user.get_card("fit").width() - user.get_card("surface").width()) <= 1
    grid = user.window.train_view.pane_grid
    grid.show_pane("importance", 0)
    grid.selected_panes[1] = "coefficients"
    user.session.frame_scheduler.request_frame()
    flush_layouts(user)
    assert list_pane_names(user) == ["importance", "coefficients"]
    assert user.window.size() == QSize(1280, 720)
    assert user.get_card("importance").title_button.get_elided_text().endswith("…")
    assert all(is_unclipped(card.export_button) for card in grid.cards)


def test_side_columns_shrink_with_the_window_until_all_tabs_fit(user):
    user.open_example("line")
    user.window.showNormal()
    user.window.resize(1700, 920)
    user.trigger_action("large_font")
    flush_layouts(user)
    user.window.resize(1280, 720)
    flush_layouts(user)
    tab_bar = user.window.view_tabs.tabBar()
    assert tab_bar.width() >= tab_bar.sizeHint().width()


def test_legends_of_an_optimizer_race_are_complete(user):
    use_projector_size(user)
    labels = ("Plain", "Momentum", "Nesterov", "Adagrad", "RMSprop", "Adam", "lowest possible")
    x, legend = np.arange(2.0), Legend()
    plot = Plot(Axis("x", (0, 1)), Axis("y", (0, 1)), tuple(Line(x, x, label=t) for t in labels))
    legend.update_layout(plot, QSize(240, 200), 1)
    assert legend.labels == list(labels)


def test_fit_and_loss_are_legible_above_the_checkpoint_table(user):
    user.open_example("curve")
    use_projector_size(user)
    user.train_model()
    assert_cards_are_legible(user)
    assert list_pane_names(user) == ["fit", "loss"]
    readout = user.window.train_view.readout
    assert " ".join(readout.equation_label.lines) == readout.equation_label.get_text()
    assert len(readout.updates_label.lines) == 1
    user.click_widget(readout.expand_button)
    assert len(readout.updates_label.lines) > 3
    user.click_widget(readout.expand_button)
    user.window.train_view.pane_grid.show_pane("slices")
    assert_cards_are_legible(user)
    assert list_pane_names(user) == ["slices"]


@pytest.mark.parametrize("window_height", [720, 620])
def test_advice_leaves_the_learning_rate_in_view(user, window_height):
    user.open_example("line")
    use_projector_size(user)
    user.window.resize(1280, window_height)
    user.type_text(user.get_control("steps"), "60")
    for learning_rate in ("0.001", "0.002", "0.01"):
        user.type_text(user.get_control("learning_rate"), learning_rate)
        user.train_model()
    flush_layouts(user)
    advice, run_list = user.window.findChild(AdviceFeature), user.window.run_list
    assert advice.message_label.isVisible()
    assert user.window.height() == window_height
    assert is_unclipped(user.window.model_panel.get_editor("learning_rate"))
    assert is_unclipped(advice.apply_button)
    assert is_unclipped(run_list.status_panel.solve_button)
    assert run_list.tree.viewport().height() >= run_list.tree.sizeHintForRow(0)


def test_legend_counts_the_entries_that_do_not_fit(user):
    x = np.arange(2.0)
    layers = tuple(Line(x, x, label=f"run {number}") for number in range(60))
    legend = Legend()
    legend.update_layout(Plot(Axis("x", (0, 1)), Axis("y", (0, 1)), layers), QSize(280, 200), 1)
    assert legend.labels[-2:] == ["run 59", f"and {61 - len(legend.labels)} others"]
    assert legend.reserved_height <= 60


@pytest.mark.parametrize("exit_key", [Key.Key_F11, Key.Key_Escape])
def test_presentation_restores_the_layout_exactly(user, exit_key):
    window = user.window
    user.open_example("line")
    window.showNormal()
    window.resize(1300, 800)
    user.train_model()
    window.main_splitter.moveSplitter(340, 1)
    window.side_splitter.moveSplitter(450, 1)
    expected_layout = describe_layout(user)
    line = user.get_layer("fit", "least squares")
    pen_width = create_pen(line, 2).widthF()

    user.press_key(Key.Key_F11)
    flush_layouts(user)
    assert window.isFullScreen()
    assert list_pane_names(user) == ["fit", "surface"]
    assert not (window.data_panel.isVisible() or window.model_panel.isVisible())
    assert QApplication.font().pointSizeF() >= 1.3 * expected_layout[2]
    assert create_pen(line, 2).widthF() >= 2 * pen_width
    user.press_key(Key.Key_Home)
    assert user.session.step == 0, "shortcuts work while the menu bar is hidden"
    user.press_key(Key.Key_F9, SHIFT)
    assert window.model_panel.isVisible()
    user.click_widget(user.get_card("fit").maximize_button)
    assert list_pane_names(user) == ["fit"]

    user.press_key(Key.Key_End)
    user.press_key(exit_key)
    assert describe_layout(user) == expected_layout
    assert create_pen(line, 2).widthF() == pen_width


def test_closing_during_a_presentation_saves_the_ordinary_layout(user):
    user.open_example("line")
    flush_layouts(user)
    expected_state = user.window.main_splitter.saveState()
    user.press_key(Key.Key_F11)
    user.window.close()
    assert QSettings().value("columns") == expected_state
    assert not QSettings().value("large", True, bool)


def test_presentation_scale_follows_the_screen_size():
    sizes = ((1024, 768), (1280, 720), (1600, 900), (3840, 2160))
    scales = [compute_presentation_scale(*size) for size in sizes]
    assert scales == pytest.approx([1.35, 1.35, 1.6875, 2])


def test_page_keys_step_the_run_unless_the_table_has_the_focus(user):
    user.open_example("line")
    user.train_model()
    user.press_key(Key.Key_Home)
    for key, expected_step in ((Key.Key_PageDown, 1), (Key.Key_PageDown, 2), (Key.Key_PageUp, 1)):
        user.press_key(key)
        assert user.session.step == expected_step
    grid = user.window.data_panel.sheet.grid
    grid.setFocus()
    user.press_key(Key.Key_PageDown)
    assert user.session.step == 1
    assert grid.currentIndex().row() > 1
    user.press_key(Key.Key_F11)
    user.window.train_view.timeline.slider.setFocus()
    user.press_key(Key.Key_PageDown)
    assert user.session.step == 2


def test_page_keys_step_a_lesson_and_stop_at_both_ends(user):
    lessons = start_lesson(user, 0)
    user.press_key(Key.Key_F11)
    assert lessons.panel.isVisible()
    for key, expected_index in ((Key.Key_PageUp, 0), (Key.Key_PageDown, 1), (Key.Key_PageUp, 0)):
        user.press_key(key)
        assert lessons.panel.step_index == expected_index
    lessons.move_by_steps(4)
    flush_layouts(user)
    assert list_pane_names(user) == ["fit", "surface"]
    last_index = len(lessons.controller.lesson.steps) - 1
    lessons.move_by_steps(last_index - 4)
    user.press_key(Key.Key_PageDown)
    assert lessons.panel.isVisible() and lessons.panel.step_index == last_index
    user.click_widget(lessons.panel.close_button)
    assert not user.window.data_panel.isVisible()
    user.press_key(Key.Key_Escape)
    assert user.window.data_panel.isVisible()


def test_side_columns_collapse_by_mouse_menu_and_keys(user):
    window = user.window
    user.open_example("line")
    expected_layout, center_width = describe_layout(user), window.view_tabs.width()
    user.click_widget(window.findChild(QToolButton, "left_column_button"))
    user.trigger_action("right_column")
    flush_layouts(user)
    assert window.view_tabs.width() == window.main_splitter.width() > center_width
    user.trigger_action("wide_table")
    user.trigger_action("wide_table")
    assert not (window.data_panel.isVisible() or window.model_panel.isVisible())
    user.press_key(Key.Key_F9)
    user.press_key(Key.Key_F9, SHIFT)
    assert describe_layout(user) == expected_layout
    user.press_key(Key.Key_F9)
    assert start_lesson(user, 0).panel.isVisible()


def test_resize_during_card_layout_leaves_the_final_page_visible(user):
    user.open_example("line")
    flush_layouts(user)
    grid = user.window.train_view.pane_grid
    full_size, pane_names = grid.size(), list_pane_names(user)
    assert len(pane_names) == 4

    class ResizeOnHide(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Hide:
                watched.removeEventFilter(self)
                grid.resize(full_size)
            return False

    grid.all_cards[2].installEventFilter(ResizeOnHide(grid))
    grid.resize(full_size.width(), grid.minimumSizeHint().height())
    assert grid.size() == full_size
    assert [card.pane.name for card in user.window.list_visible_cards()] == pane_names
