"""Reloads the source file, with the same or changed read options."""

from PySide6.QtCore import QObject

from regstudio.data.reading import ReadOptions
from regstudio.data.reading.options import HIDDEN_ROWS_FLAG
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.opening.preview import ReadAttempt
from regstudio.gui.widgets import create_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.project.project import Project
from regstudio.project.reloading import ReloadResult, reload_project

_READ_FLAGS = tuple(option.flag for option in get_declared_options(ReadOptions).values())
"""Notes quote these untranslated, in every language."""


class SourceReloader(QObject):
    def __init__(self, window: MainWindow, opener: FileOpener) -> None:
        super().__init__(window)
        self._session, self._opener = window.session, opener
        tooltip = gettext("Read the file as it is now. Settings and runs are kept.")
        window.menus.add_action(
            "source",
            "reload_source",
            gettext("&Reload the file"),
            self.reload_source,
            "Ctrl+R",
            self._has_source,
            tooltip,
        )
        tooltip = gettext(
            "Read the file with another separator, header row, sheet or missing-value code."
        )
        window.menus.add_action(
            "source",
            "read_settings",
            gettext("Readin&g settings…"),
            self.open_read_settings,
            "",
            self._has_source,
            tooltip,
        )

        self.settings_button = create_button(
            gettext("Reading settings…"), tooltip, self.open_read_settings, "link"
        )
        self.settings_button.hide()
        window.data_panel.links_layout.addWidget(self.settings_button)
        tooltip = gettext(
            "Read the file again without the rows that the sheet hides. Undo restores them."
        )
        self.exclude_hidden_button = create_button(
            gettext("Exclude hidden rows"), tooltip, self.exclude_hidden_rows, "link"
        )
        self.exclude_hidden_button.hide()
        window.data_panel.links_layout.insertWidget(0, self.exclude_hidden_button)
        self._session.project_changed.connect(self._update_buttons)

    def reload_source(self) -> None:
        self._read_source(show_preview=False)

    def open_read_settings(self) -> None:
        self._read_source(show_preview=True)

    def exclude_hidden_rows(self) -> None:
        self._read_source(show_preview=False, exclude_hidden_rows=True)

    def _has_source(self) -> bool:
        return self._session.project is not None and self._session.project.source is not None

    def _update_buttons(self) -> None:
        """Show the link buttons if a note names the flag of a read option."""
        notes = self._session.project.table.notes if self._session.project else ()
        has_read_flag = any(flag in note for note in notes for flag in _READ_FLAGS)
        self.settings_button.setVisible(self._has_source() and has_read_flag)
        has_hidden_rows = any(HIDDEN_ROWS_FLAG in note for note in notes)
        self.exclude_hidden_button.setVisible(self._has_source() and has_hidden_rows)

    def _read_source(self, show_preview: bool, **changes: object) -> None:
        project = self._session.project
        assert project is not None and project.source is not None
        options = project.source.read_options.with_values(**changes)
        self._opener.reread_file(project.source.path, options, show_preview, self._start_merge)

    def _start_merge(self, attempt: ReadAttempt) -> None:
        project, reading = self._session.project, attempt.reading
        assert reading is not None
        if project is not None and project.source and project.source.path == attempt.source:
            self._session.jobs.start_job(
                lambda on_progress: (
                    attempt,
                    project,
                    reload_project(project, reading.table, attempt.options),
                ),
                self._apply_reload,
                self._session.messages.show_error,
            )

    def _apply_reload(self, result: tuple[ReadAttempt, Project, ReloadResult]) -> None:
        attempt, old_project, reloaded = result
        if old_project is not self._session.project:  # The project changed during the merge.
            self._start_merge(attempt)
            return
        if reloaded.project is not old_project:
            self._session.apply_edit(gettext("Reload the file"), reloaded.project)
        self._session.messages.show_message(" ".join(reloaded.notes))
