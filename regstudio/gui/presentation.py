"""Presentation mode: full screen with two panes, large type and thick lines."""

from dataclasses import dataclass

from PySide6.QtCore import QByteArray, QCoreApplication, QEvent, QObject, QRect, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence

from regstudio.gui.lessons.feature import LessonsFeature
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.pane_grid import PaneGrid, PaneGridState
from regstudio.gui.side_columns import ColumnVisibility
from regstudio.gui.theme import LARGE_FONT_SCALE, get_theme
from regstudio.gui.widgets import SPACING, create_icon_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.lessons.lesson import Lesson

_MAX_PANE_COUNT = 2
_REFERENCE_WIDTH, _REFERENCE_HEIGHT = 1280, 720
"""The screen size in pixels at which the font scale is `LARGE_FONT_SCALE`."""
_MAX_FONT_SCALE = 2.0
_COLUMN_WIDTH_FRACTION = 0.27
_LAYOUT_DEPTH = 8
"""The number of layout passes that propagate a size change from any widget to the window."""


@dataclass(frozen=True)
class _LayoutSnapshot:
    window_state: Qt.WindowState
    window_geometry: QRect
    main_splitter_state: QByteArray
    side_splitter_state: QByteArray
    column_visibility: ColumnVisibility
    grid_states: dict[PaneGrid, PaneGridState]
    lesson: Lesson | None


def compute_presentation_scale(screen_width: int, screen_height: int) -> float:
    """Return the font scale that keeps the proportions of large type at the reference size."""
    ratio = min(screen_width / _REFERENCE_WIDTH, screen_height / _REFERENCE_HEIGHT)
    return min(LARGE_FONT_SCALE * max(ratio, 1), _MAX_FONT_SCALE)


class PresentationFeature(QObject):
    about_to_start = Signal()

    def __init__(self, window: MainWindow, lessons: LessonsFeature) -> None:
        super().__init__(window)
        self._window, self._lessons = window, lessons
        self._snapshot: _LayoutSnapshot | None = None
        self._toggle_action = window.menus.add_action(
            "look",
            "present",
            gettext("&Present"),
            self._toggle_presentation,
            ("F11", QKeySequence.StandardKey.FullScreen),
            tooltip=gettext("Full screen with two panes, large type and thick lines."),
        )
        self._toggle_action.setCheckable(True)
        self._escape_action = QAction(self, enabled=False)
        self._escape_action.setShortcut(QKeySequence("Esc"))
        self._escape_action.triggered.connect(self.stop_presentation)
        window.addAction(self._escape_action)
        self.stop_button = create_icon_button(
            "close", gettext("Stop presenting (F11 or Esc)"), self.stop_presentation
        )
        window.right_corner_layout.addWidget(self.stop_button)
        self.stop_button.hide()
        lessons.lesson_toggled.connect(self._adapt_to_lesson)
        window.closed.connect(self._restore_theme)
        window.installEventFilter(self)

    @property
    def is_active(self) -> bool:
        return self._snapshot is not None

    def start_presentation(self) -> None:
        if self.is_active:
            return
        self.about_to_start.emit()
        window = self._window
        self._snapshot = _LayoutSnapshot(
            window.windowState(),
            window.geometry(),
            window.main_splitter.saveState(),
            window.side_splitter.saveState(),
            window.side_columns.visibility,
            {grid: grid.save_state() for grid in self._list_pane_grids()},
            self._lessons.controller.lesson,
        )
        self._update_controls()
        self._adapt_to_lesson()
        for grid in self._list_pane_grids():
            grid.set_page_size_limit(_MAX_PANE_COUNT)
        screen_size = window.screen().size()
        get_theme().set_presentation_scale(
            compute_presentation_scale(screen_size.width(), screen_size.height())
        )
        window.showFullScreen()
        side_width = round(_COLUMN_WIDTH_FRACTION * screen_size.width())
        center_width = screen_size.width() - 2 * side_width - 4 * SPACING
        window.main_splitter.setSizes([side_width, center_width, side_width])

    def stop_presentation(self) -> None:
        snapshot, self._snapshot, window = self._snapshot, None, self._window
        if snapshot is None:
            return
        self._restore_theme()
        self._update_controls()
        visibility, lesson = snapshot.column_visibility, self._lessons.controller.lesson
        if lesson is not None and lesson is not snapshot.lesson:
            visibility = visibility._replace(left=True)
        window.side_columns.set_visibility(visibility)
        for grid, state in snapshot.grid_states.items():
            grid.set_page_size_limit(None)
            # A lesson selects the panes of each step, so the saved selection may be outdated.
            if lesson is None and snapshot.lesson is None:
                grid.restore_state(state)
        # The minimum size of the window must shrink with the font before its size is restored.
        for _ in range(_LAYOUT_DEPTH):
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        window.setWindowState(snapshot.window_state)
        if snapshot.window_state == Qt.WindowState.WindowNoState:
            # Qt discards the normal size if a layout enlarges the window during full screen.
            window.setGeometry(snapshot.window_geometry)
        window.main_splitter.restoreState(snapshot.main_splitter_state)
        window.side_splitter.restoreState(snapshot.side_splitter_state)

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Stop presenting when the window manager ends full screen."""
        if event.type() == QEvent.Type.WindowStateChange and not self._window.isFullScreen():
            self.stop_presentation()
        return False

    def _restore_theme(self) -> None:
        """Reset the scale of the theme, which outlives the window."""
        get_theme().set_presentation_scale(None)

    def _toggle_presentation(self) -> None:
        self.stop_presentation() if self.is_active else self.start_presentation()

    def _list_pane_grids(self) -> list[PaneGrid]:
        return [grid for grid in self._window.card_containers if isinstance(grid, PaneGrid)]

    def _update_controls(self) -> None:
        window = self._window
        # A hidden menu bar disables the shortcuts of its actions, unless the window has them too.
        for action in window.menus.actions.values():
            window.addAction(action) if self.is_active else window.removeAction(action)
        window.menuBar().setVisible(not self.is_active)
        self.stop_button.setVisible(self.is_active)
        self._toggle_action.setChecked(self.is_active)
        self._escape_action.setEnabled(self.is_active)

    def _adapt_to_lesson(self) -> None:
        """Show the left column only for a lesson."""
        if not self.is_active:
            return
        has_lesson = self._lessons.controller.lesson is not None
        self._window.side_columns.set_visibility(ColumnVisibility(left=has_lesson, right=False))
