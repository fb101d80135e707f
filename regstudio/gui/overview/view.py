"""The Data tab. While it is current, the table is reparented to it from the data panel."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QSplitter

from regstudio.gui.overview.plot_grid import FeaturePlotGrid
from regstudio.gui.theme import get_icon
from regstudio.gui.widgets import SPACING, Card, create_vbox
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext


class DataViewFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._sheet = window, window.data_panel.sheet
        self.plot_grid = FeaturePlotGrid(window.session)
        self._card, self._sheet_layout = Card(), create_vbox(margin=10)
        self._card.setLayout(self._sheet_layout)
        self.view = QSplitter(
            Qt.Orientation.Vertical, handleWidth=SPACING, childrenCollapsible=False
        )
        self.view.addWidget(self._card)
        self.view.addWidget(self.plot_grid)
        self.view.setSizes([4_700, 5_300])
        window.add_view(
            "data",
            gettext("Data"),
            self.view,
            gettext("The table, and each feature against the target."),
        )
        self._previous_tab_index = 0
        self.wide_action = window.menus.add_action(
            "panes",
            "wide_table",
            gettext("&Wide table"),
            self._toggle_wide_mode,
            "Ctrl+T",
            window.has_project,
        )
        self.wide_action.setCheckable(True)
        self._sheet.wide_button.clicked.connect(self.wide_action.trigger)
        window.add_card_container(self.plot_grid)
        window.view_tabs.currentChanged.connect(self._on_tab_changed)
        window.closed.connect(self._exit_wide_mode)

    def _on_tab_changed(self) -> None:
        is_current = self._window.view_tabs.currentWidget() is self.view
        panel = self._window.data_panel
        if is_current and self._sheet.parentWidget() is panel:
            self._sheet_layout.addWidget(panel.detach_sheet())
        elif not is_current and self._sheet.parentWidget() is not panel:
            self._exit_wide_mode()
            panel.attach_sheet()

    def _toggle_wide_mode(self) -> None:
        tabs = self._window.view_tabs
        if self.wide_action.isChecked():
            self._previous_tab_index = tabs.currentIndex()
            tabs.setCurrentWidget(self.view)
            self._set_panels_hidden(True)
        else:
            self._exit_wide_mode()
            tabs.setCurrentIndex(self._previous_tab_index)
        self._sheet.grid.setFocus()

    def _exit_wide_mode(self) -> None:
        self.wide_action.setChecked(False)
        self._set_panels_hidden(False)

    def _set_panels_hidden(self, is_hidden: bool) -> None:
        self._window.side_columns.set_suppressed(is_hidden)
        self.plot_grid.setHidden(is_hidden)
        self._sheet.wide_button.setIcon(get_icon("restore" if is_hidden else "maximize"))
