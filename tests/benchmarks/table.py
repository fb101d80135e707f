"""The longest event loop stall during each table action, on a long and on a wide table.

xvfb-run -s "-screen 0 1500x920x24" python -m tests.benchmarks.table
"""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from regstudio.project import edits
from regstudio.training.playback_speed import PlaybackSpeed
from tests.benchmarks.measuring import make_project, make_synthetic_data, print_timing
from tests.benchmarks.window import (
    measure_frame_seconds,
    open_window,
    report_stall,
    wait_until_idle,
)


def drag_selection_box(window):
    view, button = window.list_visible_cards()[0].views[0], Qt.MouseButton.LeftButton
    center, modifier = view.rect().center(), Qt.KeyboardModifier.ShiftModifier
    QTest.mousePress(view.viewport(), button, modifier, center * 0.6)
    QTest.mouseMove(view.viewport(), center)
    QTest.mouseRelease(view.viewport(), button, modifier, center * 1.3)


def build_actions(window):
    panel, session = window.data_panel, window.session
    grid, commands, model = panel.sheet.grid, panel.sheet.commands, panel.model
    vertical_bar, horizontal_bar = grid.verticalScrollBar(), grid.horizontalScrollBar()
    return {
        "scroll vertically": lambda: vertical_bar.setValue(vertical_bar.maximum() // 2),
        "scroll horizontally": lambda: horizontal_bar.setValue(horizontal_bar.maximum() // 2),
        "click a row": lambda: grid.go_to_cell(vertical_bar.value(), 1),
        "sort": lambda: model.sort_by_column(1, True),
        "filter": lambda: model.set_filter("x0 > 5"),
        "select all, sorted": grid.selectAll,
        "clear the filter": lambda: model.set_filter(""),
        "select by box": lambda: drag_selection_box(window),
        "exclude": commands.toggle_excluded,
        "undo the exclusion": session.undo_edit,
        "edit a cell": lambda: grid.cell_editor.cell_edited.emit(3, "x0", "1.5"),
        "delete rows": commands.delete_rows,
        "undo the deletion": session.undo_edit,
        "add a row": commands.add_row,
        "rename": lambda: panel.editor.submit_edit(
            "", partial(edits.rename_column, old_name="x2", new_name="z")
        ),
        "open the Data view": lambda: window.view_tabs.setCurrentIndex(1),
        "select all, Data view": grid.selectAll,
        "exclude a row, Data view": lambda: grid.row_header.checkbox_toggled.emit(0),
        "widen the table": window.menus.actions["wide_table"].trigger,
    }


def benchmark_stalls(row_count, column_count, feature_count):
    """Use the first `feature_count` of the `column_count` columns as features."""
    project = make_project(*make_synthetic_data(row_count, column_count - 1))
    names = project.table.column_names[:feature_count]
    setup = project.data.setup.with_values(
        features=None if feature_count == column_count - 1 else names
    )
    with open_window(project.with_setup(setup)) as window:
        for label, action in build_actions(window).items():
            report_stall(window, f"{row_count:,} x {column_count:,}: {label}", action)


def benchmark_frames(row_count):
    project = make_project(*make_synthetic_data(row_count, 1))
    with open_window(project.with_options(solver="descent", steps=600)) as window:
        window.player.set_pace(PlaybackSpeed(10_000))
        window.trainer.start_run()
        wait_until_idle(window)
        window.player.set_pace(PlaybackSpeed(300))

        def measure_replay(is_table_visible):
            window.data_panel.sheet.grid.setVisible(is_table_visible)
            window.player.seek_start()
            window.player.start_playback()
            return measure_frame_seconds(window, lambda: not window.player.is_playing)

        seconds, baseline_seconds = measure_replay(True), measure_replay(False)
        print_timing("frame with the table / without", seconds, baseline_seconds, max_slowdown=1.1)


def main():
    benchmark_stalls(1_000_000, 11, feature_count=10)
    benchmark_stalls(2_000, 5_000, feature_count=20)
    benchmark_frames(1_000_000)


if __name__ == "__main__":
    main()
