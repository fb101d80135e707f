"""The main window, which assembles the panels and holds no project data."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QBoxLayout, QMainWindow, QSplitter, QStackedWidget, QWidget

from regstudio.gui.banner import Banner
from regstudio.gui.frame_priority import hold_gui_priority
from regstudio.gui.keyboard_navigation import focus_first_child, recover_focus
from regstudio.gui.menus import MenuRegistry
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.card import CardContainer, PaneCard
from regstudio.gui.session_state import SessionState
from regstudio.gui.side_columns import SideColumns
from regstudio.gui.start_page import StartPage
from regstudio.gui.table.panel import DataPanel
from regstudio.gui.theme import get_theme
from regstudio.gui.training.model_panel import ModelPanel
from regstudio.gui.training.player import Player
from regstudio.gui.training.run_list import RunList
from regstudio.gui.training.trainer import Trainer
from regstudio.gui.training.view import TrainView
from regstudio.gui.widgets import SPACING, TabWidget, create_hbox, create_vbox
from regstudio.i18n import gettext
from regstudio.resources import get_resource_path


class MainWindow(QMainWindow):
    export_requested = Signal(object)
    """Carries the `PaneCard`."""
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        get_theme()
        self.session = session = SessionState(self)
        self.trainer = Trainer(session)
        self.player = Player(session, self.trainer)
        self.menus = MenuRegistry(self)
        self.close_guards: list[Callable[[], bool]] = []
        """Called before the project is closed or replaced. Returning False cancels that."""
        self.card_containers: list[CardContainer] = []

        self.banner, self.start_page = Banner(session, self), StartPage()
        self.data_panel = DataPanel(session)
        self.model_panel = ModelPanel(session, self.trainer)
        self.run_list = RunList(session, self.trainer, self._compute_run_list_height_limit)
        self.train_view = TrainView(session, self.player)
        self.view_tabs = TabWidget(gettext("Views"))
        self.side_splitter = _create_splitter(
            Qt.Orientation.Vertical, self.model_panel, self.run_list
        )
        self.main_splitter = _create_splitter(
            Qt.Orientation.Horizontal, self.data_panel, self.view_tabs, self.side_splitter
        )
        self.main_splitter.setStretchFactor(1, 1)
        self.side_columns = SideColumns(self.main_splitter)
        self.left_corner_layout = self._create_corner_layout(Qt.Corner.TopLeftCorner)
        self.right_corner_layout = self._create_corner_layout(Qt.Corner.TopRightCorner)
        self.page_stack = QStackedWidget()
        self.page_stack.addWidget(self.start_page)
        self.page_stack.addWidget(self.main_splitter)
        self.body_layout = create_vbox((self.page_stack, 1))
        self.body_layout.setContentsMargins(SPACING, 2, SPACING, SPACING)
        self.setCentralWidget(central_widget := QWidget())
        central_widget.setLayout(self.body_layout)
        self.add_view(
            "train",
            gettext("Train"),
            self.train_view,
            gettext("Watch the model learn, step by step."),
        )
        self.add_card_container(self.train_view.pane_grid)
        self.setWindowTitle("regstudio")
        self.setWindowIcon(QIcon(str(get_resource_path("style", "regstudio.svg"))))

        session.project_opened.connect(self._show_project)
        for form in self.model_panel.forms:
            session.project_opened.connect(form.discard_input)
        for signal in (session.runs_changed, session.selection_changed, self.trainer.state_changed):
            signal.connect(self.menus.update_actions)

    def add_view(self, name: str, title: str, view: QWidget, tooltip: str) -> None:
        """Add `view` as a tab. `name` is its untranslated key."""
        self.view_tabs.add_page(name, title, view, tooltip)

    def add_card_container(self, container: CardContainer) -> None:
        """Include the cards of `container` in zooming, exporting and resetting the layout."""
        self.card_containers.append(container)
        container.export_requested.connect(self.export_requested)

    def list_visible_cards(self) -> list[PaneCard]:
        cards = (card for container in self.card_containers for card in container.all_cards)
        return [card for card in cards if card.isVisible()]

    def has_project(self) -> bool:
        return self.session.project is not None

    def has_run(self) -> bool:
        return self.session.run is not None

    def confirm_close_project(self) -> bool:
        return all(guard() for guard in self.close_guards)

    @qt_override
    def focusNextPrevChild(self, forward: bool) -> bool:
        """Handle Tab, and the focus change when the focus widget is hidden or disabled."""
        if recover_focus(self) or (forward and focus_first_child(self)):
            return True
        return super().focusNextPrevChild(forward)

    @qt_override
    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.WindowActivate:
            # The focus widget may have been hidden while the window was inactive.
            recover_focus(self)
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with hold_gui_priority():
            return super().event(event)

    @qt_override
    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.confirm_close_project():
            event.ignore()
            return
        self.player.pause_playback()
        self.trainer.shut_down_workers()
        self.session.jobs.shut_down_jobs()
        self.closed.emit()

    def _create_corner_layout(self, corner: Qt.Corner) -> QBoxLayout:
        """Return a layout for buttons at `corner` of the tab bar."""
        widget, layout = QWidget(), create_hbox(spacing=0)
        layout.setContentsMargins(0, 0, 0, SPACING + 2)
        widget.setLayout(layout)
        self.view_tabs.setCornerWidget(widget, corner)
        return layout

    def _compute_run_list_height_limit(self) -> int:
        """Return the height of the right column that the main model options do not need."""
        return self.side_splitter.height() - SPACING - self.model_panel.compute_required_height()

    def _show_project(self) -> None:
        assert self.session.project is not None
        self.setWindowTitle(f"{self.session.project.table.name}[*] – regstudio")
        self.page_stack.setCurrentWidget(self.main_splitter)
        self.main_splitter.setFocus()


def _create_splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, handleWidth=SPACING, childrenCollapsible=False)
    for widget in widgets:
        splitter.addWidget(widget)
    return splitter
