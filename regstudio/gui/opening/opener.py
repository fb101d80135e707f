"""Opens sources from menus, drag and drop, the clipboard, examples and the command line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QDropEvent, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog

from regstudio.cli.request import ProjectRequest
from regstudio.data.reading import ReadOptions, get_source_name
from regstudio.data.reading.options import DEFAULT_READ_OPTIONS
from regstudio.errors import InputError
from regstudio.gui.jobs import ProgressReporter
from regstudio.gui.opening.loading_bar import LoadingBar, format_reading_status
from regstudio.gui.opening.preview import ImportPreviewDialog, ReadAttempt
from regstudio.gui.opening.recent_files import RecentFiles, get_recent_directory
from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import create_button, escape_mnemonics
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project.examples import load_examples
from regstudio.project.file import is_project_file
from regstudio.project.opening import create_project, open_file, prepare_project
from regstudio.project.project import Project, with_descent_default

_TABLE_PATTERNS = (
    "*.csv *.tsv *.txt *.dat *.data *.xlsx *.xlsm *.xlsb *.xls *.ods *.parquet *.sav *.zsav *.dta"
)
_FILE_PATTERNS = f"{_TABLE_PATTERNS} *.regstudio *.toml"
_NAME_FILTERS = (
    gettext("Tables, projects and lessons ({patterns})", patterns=_FILE_PATTERNS),
    gettext("All files ({patterns})", patterns="*"),
)
_EXAMPLE_STATUS = gettext("Reading the example…")


@dataclass(frozen=True)
class _OpenRequest:
    """The source being opened, and the actions to take once it is loaded."""

    path: Path | None = None
    cli_request: ProjectRequest | None = None
    shows_preview: bool = False
    on_read: Callable[[ReadAttempt], None] | None = None
    """If set, receives the read result, and no project is created."""
    mtime_ns: int | None = None
    """The modification time of a project file, read before its content.

    A write by another process during the read therefore counts as a change when saving.
    """


def get_mtime_ns(path: Path) -> int | None:
    """Return the modification time of `path`, or None if it cannot be read."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def _is_lesson(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


class FileOpener(QObject):
    project_file_opened = Signal(object, object)
    """Emitted with the path and `mtime_ns`, after the session has opened the project."""
    lesson_requested = Signal(object)

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, menus = window, window.menus
        self._pending_request = _OpenRequest()
        self.loading_bar = LoadingBar(window.session.jobs)
        self.loading_bar.succeeded.connect(self._on_loaded)
        self.loading_bar.rejected.connect(window.session.messages.show_error)
        window.body_layout.insertWidget(0, self.loading_bar)

        menus.add_action(
            "open", "open", gettext("&Open…"), self.prompt_for_file, QKeySequence.StandardKey.Open
        )
        tooltip = gettext("See how a file is read, and change that, before opening it.")
        menus.add_action(
            "open",
            "open_with_preview",
            gettext("Open with a &preview…"),
            self.prompt_with_preview,
            "Ctrl+Shift+O",
            tooltip=tooltip,
        )
        self.recent_files = RecentFiles(
            menus.add_submenu("open", "open_recent", gettext("Open &recent"))
        )
        self.recent_files.path_selected.connect(self.open_path)
        self.examples_menu = menus.add_submenu("open", "open_example", gettext("Open an &example"))
        for example in load_examples().values():
            self.examples_menu.addAction(escape_mnemonics(example.title)).setData(example.name)
        self.examples_menu.triggered.connect(self._on_example_triggered)
        tooltip = gettext("Start from cells copied from a spreadsheet or a web page.")
        menus.add_action(
            "open",
            "open_clipboard",
            gettext("Paste as a new &table"),
            self.open_clipboard,
            "Ctrl+Shift+V",
            tooltip=tooltip,
        )

        start_page = window.start_page
        start_page.button_layout.insertWidget(
            1, create_button(gettext("Paste a table"), tooltip, self.open_clipboard)
        )
        paste_shortcut = QShortcut(QKeySequence.StandardKey.Paste, start_page)
        paste_shortcut.setContext(Qt.ShortcutContext.WindowShortcut)
        paste_shortcut.activated.connect(self.open_clipboard)
        start_page.open_requested.connect(self.prompt_for_file)
        start_page.example_selected.connect(self.open_example)
        window.data_panel.open_button.clicked.connect(self.prompt_for_file)
        window.setAcceptDrops(True)
        window.installEventFilter(self)

    def prompt_for_file(self) -> None:
        if path := self._prompt_for_path():
            self.open_path(path)

    def prompt_with_preview(self) -> None:
        if path := self._prompt_for_path():
            self.open_path(path, show_preview=True)

    def open_path(self, path: Path, show_preview: bool = False) -> None:
        if _is_lesson(path):
            self.lesson_requested.emit(path)
        elif is_project_file(path):
            self._pending_request = _OpenRequest(path, mtime_ns=get_mtime_ns(path))
            self.loading_bar.start_loading(
                format_reading_status(path),
                lambda on_progress: prepare_project(
                    open_file(path, DEFAULT_READ_OPTIONS, on_progress), on_progress
                ),
            )
        else:
            self._read_source(
                path, DEFAULT_READ_OPTIONS, _OpenRequest(path, shows_preview=show_preview)
            )

    def open_example(self, name: str) -> None:
        self.open_new_project(_EXAMPLE_STATUS, lambda _: load_examples()[name].open_project())

    def open_new_project(self, status: str, task: Callable[[ProgressReporter], Project]) -> None:
        """Open the project, without a file, that `task` creates in a job."""
        self._pending_request = _OpenRequest()
        self.loading_bar.start_loading(status, task)

    def open_request(self, request: ProjectRequest) -> None:
        path = request.arguments.file
        if path is not None and _is_lesson(path):
            self.lesson_requested.emit(path)
            return
        if path is None or is_project_file(path):
            mtime_ns = get_mtime_ns(path) if path else None
            self._pending_request = _OpenRequest(path, request, mtime_ns=mtime_ns)
            status_text = format_reading_status(path) if path else _EXAMPLE_STATUS
            self.loading_bar.start_loading(
                status_text,
                lambda on_progress: prepare_project(request.open_project(), on_progress),
            )
            return
        try:
            self._read_source(path, request.read_options, _OpenRequest(path, request))
        except InputError as error:
            self._window.session.messages.show_error(error)

    def open_clipboard(self) -> None:
        clipboard = QGuiApplication.clipboard()
        urls = clipboard.mimeData().urls() if clipboard.mimeData() else []
        if urls and urls[0].isLocalFile():
            self.open_path(Path(urls[0].toLocalFile()))
        elif text := clipboard.text():
            self._read_source(text, DEFAULT_READ_OPTIONS, _OpenRequest())
        else:
            self._window.session.messages.show_message(
                gettext("The clipboard holds no text. Copy some cells first."), is_warning=True
            )

    def reread_file(
        self,
        path: Path,
        options: ReadOptions,
        show_preview: bool,
        on_read: Callable[[ReadAttempt], None],
    ) -> None:
        self._read_source(path, options, _OpenRequest(shows_preview=show_preview, on_read=on_read))

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):
            return False
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            event.acceptProposedAction()
            if event.type() == QEvent.Type.Drop:
                self.open_path(Path(paths[0]))
        return bool(paths)

    def _prompt_for_path(self) -> Path | None:
        name, _ = QFileDialog.getOpenFileName(
            self._window, gettext("Open"), get_recent_directory(), ";;".join(_NAME_FILTERS)
        )
        return Path(name) if name else None

    def _read_source(self, source: Path | str, options: ReadOptions, request: _OpenRequest) -> None:
        def try_read(on_progress: ProgressReporter) -> ReadAttempt:
            return ReadAttempt.from_source(source, options, on_progress)

        self._pending_request = request
        self._window.model_panel.build_default_forms()
        self.loading_bar.start_loading(format_reading_status(source), try_read)

    def _on_loaded(self, result: Project | ReadAttempt) -> None:
        if isinstance(result, Project):
            self._open_project(result)
            return
        error, shows_preview = result.error, self._pending_request.shows_preview
        name, messages = get_source_name(result.source), self._window.session.messages
        if (
            error is not None
            and error.option_name is None
            and not (shows_preview and result.preview_text)
        ):
            text = gettext("{name} was not opened. {error}", name=name, error=error)
            messages.show_message(text, is_warning=True)
        elif (
            error is not None
            and error.option_name == "encoding"
            and not (shows_preview or result.preview_text)
        ):
            text = gettext("{name} was not opened. It is a binary file, not a table.", name=name)
            messages.show_message(text, is_warning=True)
        elif shows_preview or result.needs_user_input:
            preview = ImportPreviewDialog(result, self._window.session.jobs, self._window)
            preview.attempt_accepted.connect(self._accept_attempt)
            preview.open()
        else:
            self._accept_attempt(result)

    def _accept_attempt(self, attempt: ReadAttempt) -> None:
        assert attempt.reading is not None
        if self._pending_request.on_read is not None:
            self._pending_request.on_read(attempt)
        else:
            self._open_project(
                create_project(attempt.reading.table, attempt.source, attempt.options)
            )

    def _open_project(self, project: Project) -> None:
        """Replace the open project. This follows loading, so a failed load changes nothing."""
        window, request, configuration_error = self._window, self._pending_request, None
        if request.cli_request is not None:
            try:
                project = request.cli_request.configure_project(with_descent_default(project))
            except InputError as error:
                configuration_error = error
        if not window.confirm_close_project():
            return
        window.session.open_project(project)
        if request.path is not None:
            self.recent_files.add_path(request.path)
            if is_project_file(request.path):
                self.project_file_opened.emit(request.path.resolve(), request.mtime_ns)
        if configuration_error is not None:
            window.session.messages.show_error(configuration_error)
        elif request.cli_request is not None and request.cli_request.arguments.train:
            window.trainer.start_run()

    def _on_example_triggered(self, action: QAction) -> None:
        self.open_example(action.data())
