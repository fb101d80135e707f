"""The View menu, and persistence of the layout and appearance settings."""

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, Qt, QTimer
from PySide6.QtGui import QAction, QActionGroup, QKeySequence, QResizeEvent

from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.pane_grid import PaneGrid
from regstudio.gui.presentation import PresentationFeature
from regstudio.gui.side_columns import ColumnVisibility
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import SPACING, create_icon_button, set_object_names
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext

_DEFAULT_WINDOW_SIZE = (1500, 900)
_ZOOM_FACTOR = 1.25
_THEME_LABELS = {
    "system": gettext("Follow the &system"),
    "light": gettext("&Light"),
    "dark": gettext("&Dark"),
}


class LayoutFeature(QObject):
    def __init__(self, window: MainWindow, presentation: PresentationFeature) -> None:
        super().__init__(window)
        self._presentation = presentation
        self._window, menus = window, window.menus
        self._view_actions, self._theme_actions = QActionGroup(self), QActionGroup(self)
        for index, view_name in enumerate(window.view_tabs.page_names):
            text = gettext("{title} view", title=window.view_tabs.tabText(index))
            action = menus.add_action(
                "views",
                f"view_{view_name}",
                text,
                self._show_view,
                f"Ctrl+{index + 1}",
                window.has_project,
            )
            self._add_checkable_action(self._view_actions, action, view_name)
        # macOS reserves Ctrl+Shift+6 (Shift+Command+6) for screenshots of the Touch Bar.
        six_panes_shortcut = ("Ctrl+Shift+X", "Ctrl+Shift+6")
        self._six_panes_action = menus.add_action(
            "panes", "six_panes", gettext("Si&x panes"), self._apply_pane_count, six_panes_shortcut
        )
        self._six_panes_action.setCheckable(True)
        menus.add_action(
            "panes",
            "next_panes",
            gettext("&Next panes"),
            self._show_next_panes,
            "F4",
            window.has_project,
            gettext("Show the panes for which there is no room."),
        )
        self._add_column_controls()
        zoom_in_shortcut = (QKeySequence.StandardKey.ZoomIn, "Ctrl+=")
        zoom_out_shortcut = QKeySequence.StandardKey.ZoomOut
        menus.add_action(
            "panes",
            "zoom_in",
            gettext("Zoom &in"),
            self._zoom_in,
            zoom_in_shortcut,
            window.has_project,
        )
        menus.add_action(
            "panes",
            "zoom_out",
            gettext("Zoom &out"),
            self._zoom_out,
            zoom_out_shortcut,
            window.has_project,
        )
        menus.add_action(
            "panes",
            "reset_zoom",
            gettext("Reset &zoom"),
            self._reset_zoom,
            "Ctrl+0",
            window.has_project,
        )
        menus.add_action("panes", "reset_layout", gettext("&Reset the layout"), self.reset_layout)
        theme_menu = menus.add_submenu("look", "theme", gettext("&Theme"))
        for mode, text in _THEME_LABELS.items():
            self._add_checkable_action(
                self._theme_actions,
                menus.add_action(theme_menu, f"theme_{mode}", text, self._apply_theme),
                mode,
            )
        self._large_font_action = menus.add_action(
            "look", "large_font", gettext("&Large type"), self._apply_theme, "Ctrl+Shift+L"
        )
        self._large_font_action.setCheckable(True)
        window.view_tabs.currentChanged.connect(self._check_view_action)
        window.closed.connect(self._save_settings)
        presentation.about_to_start.connect(self._save_settings)
        self._check_view_action(0)
        self._restore_settings()
        window.main_splitter.installEventFilter(self)

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent) and event.size().width() < event.oldSize().width():
            # The splitter resizes its widgets only after this filter returns.
            QTimer.singleShot(0, self, self._resize_columns_if_tabs_overflow)
        return False

    def reset_layout(self) -> None:
        window = self._window
        self._presentation.stop_presentation()
        window.side_columns.set_visibility(ColumnVisibility())
        self._resize_columns()
        window.side_splitter.setSizes([6_300, 3_700])
        self._six_panes_action.setChecked(False)
        self._apply_pane_count()
        for container in window.card_containers:
            container.reset_panes()

    def _add_column_controls(self) -> None:
        window = self._window
        self._column_actions = [
            window.menus.add_action(
                "panes", name, text, self._apply_column_visibility, shortcut, window.has_project
            )
            for name, text, shortcut in (
                ("left_column", gettext("Le&ft column"), "F9"),
                ("right_column", gettext("Ri&ght column"), "Shift+F9"),
            )
        ]
        for action in self._column_actions:
            action.setCheckable(True)
        left_button = create_icon_button(
            "left_column",
            gettext("Hide or show the left column (F9)"),
            self._column_actions[0].trigger,
        )
        right_button = create_icon_button(
            "right_column",
            gettext("Hide or show the right column (Shift+F9)"),
            self._column_actions[1].trigger,
        )
        set_object_names(left_column_button=left_button, right_column_button=right_button)
        window.left_corner_layout.addWidget(left_button)
        window.right_corner_layout.insertWidget(0, right_button)
        window.side_columns.visibility_changed.connect(self._check_column_actions)

    def _apply_column_visibility(self) -> None:
        left_action, right_action = self._column_actions
        self._window.side_columns.set_visibility(
            ColumnVisibility(left_action.isChecked(), right_action.isChecked())
        )

    def _check_column_actions(self) -> None:
        visibility = self._window.side_columns.visibility
        for action, is_visible in zip(self._column_actions, visibility, strict=True):
            action.setChecked(is_visible)

    def _show_next_panes(self) -> None:
        for container in self._window.card_containers:
            if isinstance(container, PaneGrid) and container.isVisible():
                container.show_next_page()

    def _add_checkable_action(self, group: QActionGroup, action: QAction, value: object) -> None:
        action.setCheckable(True)
        action.setData(value)
        group.addAction(action)

    def _show_view(self) -> None:
        self._window.view_tabs.show_page(self._view_actions.checkedAction().data())

    def _check_view_action(self, index: int) -> None:
        self._view_actions.actions()[index].setChecked(True)

    def _apply_pane_count(self) -> None:
        self._window.train_view.pane_grid.set_pane_count(
            6 if self._six_panes_action.isChecked() else 4
        )

    def _zoom_in(self) -> None:
        self._scale_panes(1 / _ZOOM_FACTOR)

    def _zoom_out(self) -> None:
        self._scale_panes(_ZOOM_FACTOR)

    def _scale_panes(self, factor: float) -> None:
        """Scale the axis ranges of the pane under the pointer or, without one, of every pane."""
        cards = self._window.list_visible_cards()
        for card in [card for card in cards if card.underMouse()] or cards:
            for view in card.views[: len(card.figure.plots)]:
                view.scale_ranges(factor)

    def _reset_zoom(self) -> None:
        for card in self._window.list_visible_cards():
            card.reset_zoom()

    def _apply_theme(self) -> None:
        previous_scale = get_theme().scale
        get_theme().set_appearance(
            self._theme_actions.checkedAction().data(), self._large_font_action.isChecked()
        )
        if get_theme().scale != previous_scale:
            self._resize_columns()

    def _resize_columns(self) -> None:
        """Scale the side columns with the font, leaving at least half the width for the panes."""
        width = self._window.width()
        side_width = min(round(300 * get_theme().scale), width // 4 - 12)
        center_width = width - 2 * side_width - 4 * SPACING
        self._window.main_splitter.setSizes([side_width, center_width, side_width])

    def _resize_columns_if_tabs_overflow(self) -> None:
        """The side columns keep their widths in a narrower window, as on a projector."""
        tab_bar = self._window.view_tabs.tabBar()
        if tab_bar.width() < tab_bar.sizeHint().width() and not self._presentation.is_active:
            self._resize_columns()

    def _restore_settings(self) -> None:
        window, settings = self._window, QSettings()
        mode = settings.value("theme")
        theme_index = list(_THEME_LABELS).index(mode) if mode in _THEME_LABELS else 0
        self._theme_actions.actions()[theme_index].setChecked(True)
        self._large_font_action.setChecked(bool(settings.value("large", False, bool)))
        get_theme().set_appearance(
            self._theme_actions.checkedAction().data(), self._large_font_action.isChecked()
        )
        screen = window.screen().availableGeometry()
        window.resize(
            min(_DEFAULT_WINDOW_SIZE[0], screen.width()),
            min(_DEFAULT_WINDOW_SIZE[1], screen.height()),
        )
        if screen.height() < _DEFAULT_WINDOW_SIZE[1] or screen.width() < _DEFAULT_WINDOW_SIZE[0]:
            window.setWindowState(Qt.WindowState.WindowMaximized)
        self.reset_layout()
        for key, restore in (
            ("geometry", window.restoreGeometry),
            ("columns", window.main_splitter.restoreState),
            ("side", window.side_splitter.restoreState),
        ):
            if isinstance(state := settings.value(key), QByteArray):
                restore(state)
        self._six_panes_action.setChecked(bool(settings.value("six", False, bool)))
        self._apply_pane_count()

    def _save_settings(self) -> None:
        window, settings = self._window, QSettings()
        settings.setValue("theme", self._theme_actions.checkedAction().data())
        settings.setValue("large", self._large_font_action.isChecked())
        settings.setValue("six", self._six_panes_action.isChecked())
        if self._presentation.is_active:
            return  # The geometry and the column widths were saved when the presentation started.
        settings.setValue("geometry", window.saveGeometry())
        if window.has_project():
            settings.setValue("columns", window.main_splitter.saveState())
            settings.setValue("side", window.side_splitter.saveState())
