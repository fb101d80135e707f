"""The menu entries and buttons that open a lesson, and the docking of its panel."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog, QGridLayout, QPushButton

from regstudio.figures.catalog import PANES
from regstudio.gui.experiment.manual_fit import ManualFitTool
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.lessons.controller import VIEW_NAMES, LessonController
from regstudio.gui.lessons.panel import LessonPanel
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.widgets import (
    SPACING,
    TabWidget,
    create_button,
    create_label,
    create_vbox,
    escape_mnemonics,
    format_tooltip,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.lessons.lesson import Lesson
from regstudio.project.lessons.parsing import WindowCapabilities, list_bundled_lessons, read_lesson


class LessonsFeature(QObject):
    """The panel shares the left column with the table, so the panes keep their size."""

    lesson_toggled = Signal()
    """Emitted after a lesson has started or ended."""

    def __init__(
        self, window: MainWindow, opener: FileOpener, manual_fit_tool: ManualFitTool
    ) -> None:
        super().__init__(window)
        self._window = window
        self.panel, self.tabs = LessonPanel(), TabWidget(gettext("Lesson or table"), window)
        self.tabs.add_page(
            "lesson", gettext("Lesson"), self.panel, gettext("What to look at in this step.")
        )
        self.tabs.hide()
        self.controller = LessonController(window, self.panel, manual_fit_tool)
        self._read_job = LatestJobRunner(window.session.jobs, self)
        self._read_job.succeeded.connect(self._start_lesson)
        self._read_job.rejected.connect(window.session.messages.show_error)

        self.menu = window.menus.add_submenu("learn", "lessons", gettext("&Lessons"))
        self.menu.setToolTipsVisible(True)
        self.menu.triggered.connect(self._on_menu_triggered)
        self.paths_by_button: dict[QPushButton, Path] = {}
        grid = QGridLayout()
        grid.setSpacing(SPACING)
        for index, (path, metadata) in enumerate(list_bundled_lessons().items()):
            title = f"{index + 1}. {metadata.title}"
            action = self.menu.addAction(escape_mnemonics(title))
            action.setData(path)
            action.setToolTip(format_tooltip(metadata.summary))
            button = create_button(title, metadata.summary, self._on_button_clicked)
            button.setObjectName(path.stem)
            self.paths_by_button[button] = path
            grid.addWidget(button, *divmod(index, 2))
        window.start_page.body_layout.addLayout(
            create_vbox(create_label(gettext("Or take a lesson"), "heading"), grid)
        )
        tooltip = gettext("Follow a lesson that you or a teacher wrote.")
        window.menus.add_action(
            "learn",
            "open_lesson",
            gettext("Open a lesson &file…"),
            self.prompt_for_lesson,
            tooltip=tooltip,
        )
        opener.lesson_requested.connect(self.open_lesson)
        self.panel.step_selected.connect(self._go_to_step)
        self.panel.dismissed.connect(self.close_lesson)
        window.session.project_closing.connect(self.close_lesson)

    def prompt_for_lesson(self) -> None:
        name_filter = ";;".join(
            (gettext("Lessons ({patterns})", patterns="*.toml"), gettext("All files (*)"))
        )
        file_name, _ = QFileDialog.getOpenFileName(
            self._window, gettext("Open a lesson"), "", name_filter
        )
        if file_name:
            self.open_lesson(Path(file_name))

    def open_lesson(self, path: Path) -> None:
        capabilities = WindowCapabilities(list(PANES), list(VIEW_NAMES))
        self._read_job.submit_task(lambda _: read_lesson(path, capabilities))

    def move_by_steps(self, offset: int) -> None:
        """Go to the step at `offset` from the current one, if the lesson has such a step."""
        lesson, step_index = self.controller.lesson, self.panel.step_index + offset
        if lesson is not None and 0 <= step_index < len(lesson.steps):
            self._go_to_step(step_index)

    def close_lesson(self) -> None:
        if self.controller.lesson is None:
            return
        self.controller.end_lesson()
        data_panel = self._window.data_panel
        self.tabs.removeTab(1)
        data_panel.setParent(None)
        self._window.main_splitter.replaceWidget(0, data_panel)
        self.tabs.setParent(self._window)
        self._window.side_columns.set_visibility(self._window.side_columns.visibility)
        self._window.view_tabs.currentWidget().setFocus()
        self.lesson_toggled.emit()

    def _start_lesson(self, lesson: Lesson) -> None:
        window = self._window
        if not window.confirm_close_project():
            return
        window.session.open_project(lesson.steps[0].project)
        splitter_state = window.main_splitter.saveState()
        window.main_splitter.replaceWidget(0, self.tabs)
        self.tabs.add_page(
            "table", gettext("Table"), window.data_panel, gettext("The lesson's data.")
        )
        window.side_columns.set_visibility(window.side_columns.visibility._replace(left=True))
        window.main_splitter.restoreState(splitter_state)
        self.controller.start_lesson(lesson)
        self.lesson_toggled.emit()
        self.panel.next_button.setFocus()

    def _go_to_step(self, step_index: int) -> None:
        lesson = self.controller.lesson
        if lesson is not None and step_index < len(lesson.steps):
            self.controller.go_to_step(step_index)
            if not self.panel.step_picker.hasFocus():
                self.panel.next_button.setFocus()
        else:
            self.close_lesson()
            self._window.session.messages.show_message(
                gettext("The data and runs stay open. Help > Lessons has the others.")
            )

    def _on_menu_triggered(self, action: QAction) -> None:
        self.open_lesson(action.data())

    def _on_button_clicked(self) -> None:
        button = self.sender()
        assert isinstance(button, QPushButton)
        self.open_lesson(self.paths_by_button[button])
