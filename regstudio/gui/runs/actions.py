"""The context menu of the selected runs. Each edit is one undo step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QIcon, QKeySequence, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QColorDialog, QMenu, QWidget

from regstudio.figures.palette import SERIES_COLORS, get_run_color
from regstudio.gui.results.paper_dialog import has_paper_runs, open_paper_dialog
from regstudio.gui.runs.differences import DifferencesDialog
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_theme
from regstudio.i18n import gettext, ngettext
from regstudio.project.restoring import with_run_settings
from regstudio.training.run import Run

_COLOR_NAMES = (
    gettext("Blue"),
    gettext("Orange"),
    gettext("Purple"),
    gettext("Sky blue"),
    gettext("Pink"),
    gettext("Olive"),
    gettext("Teal"),
    gettext("Grey"),
)
_MAX_NAME_LENGTH = 60


def create_dot_icon(color: str, is_hollow: bool = False) -> QIcon:
    """Return a dot icon that keeps `color` in a selected row."""
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(get_theme().get_color(color), 5))
        painter.setBrush(Qt.BrushStyle.NoBrush if is_hollow else get_theme().get_color(color))
        painter.drawEllipse(10, 10, 28, 28)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


class RunMenu(QMenu):
    """Its shortcuts are active while `parent`, the run list, has the focus."""

    def __init__(
        self,
        session: SessionState,
        parent: QWidget,
        get_selected_runs: Callable[[], list[Run]],
        start_rename: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self._session, self._get_selected_runs, self._run_list = session, get_selected_runs, parent
        self.rename_action = self._add_action("rename", gettext("&Rename"), "F2", start_rename)
        self.color_menu = self.addMenu(gettext("&Colour"))
        for name, role in zip(_COLOR_NAMES, SERIES_COLORS, strict=True):
            self.color_menu.addAction(name).setData(role)
        self.color_menu.addAction(gettext("&Other…"))
        self.visibility_action = self._add_action(
            "toggle_visibility", gettext("&Hide"), "H", self._toggle_selected_runs
        )
        self.hide_others_action = self._add_action(
            "hide_others", gettext("Hide the &others"), "O", self._hide_other_runs
        )
        self.show_all_action = self._add_action(
            "show_all", gettext("Show &all"), "A", self._show_all_runs
        )
        self.addSeparator()
        self.restore_action = self._add_action(
            "restore_settings", gettext("Restore its &settings"), "R", self._restore_settings
        )
        self.differences_action = self._add_action(
            "differences", gettext("&What differs…"), "D", self._show_differences
        )
        self.paper_table_action = self._add_action(
            "paper_table", gettext("&Paper table…"), "P", self._show_paper_table
        )
        self.addSeparator()
        self.delete_action = self._add_action(
            "delete", gettext("&Delete"), "Del", self._delete_selected_runs
        )
        self.delete_action.setShortcuts([QKeySequence("Del"), QKeySequence("Backspace")])
        self.color_menu.triggered.connect(self._on_color_triggered)
        self.aboutToShow.connect(self.update_actions)
        self.color_menu.aboutToShow.connect(self._update_color_icons)

    def update_actions(self) -> None:
        runs, finished_runs = self._get_selected_runs(), self._finished_runs
        for action in (
            self.color_menu.menuAction(),
            self.visibility_action,
            self.hide_others_action,
            self.delete_action,
        ):
            action.setEnabled(bool(runs))
        for action in (self.rename_action, self.restore_action):
            action.setEnabled(len(runs) == 1)
        self.differences_action.setEnabled(len(finished_runs) > 1 and len(runs) in (1, 2))
        self.paper_table_action.setEnabled(has_paper_runs(self._session))
        self.show_all_action.setEnabled(any(run.is_hidden for run in finished_runs))
        are_all_hidden = bool(runs) and all(run.is_hidden for run in runs)
        self.visibility_action.setText(gettext("S&how") if are_all_hidden else gettext("&Hide"))

    def rename_run(self, run: Run, text: str) -> None:
        name = " ".join(text.split())[:_MAX_NAME_LENGTH]
        label = gettext("Rename {run}", run=run.title)
        self._set_run_fields(label, [run], name="" if name == str(run.number) else name)

    def toggle_visibility(self, runs: Sequence[Run]) -> None:
        should_hide = not all(run.is_hidden for run in runs)
        if should_hide:
            label = gettext("Hide {runs}", runs=_describe_runs(runs))
        else:
            label = gettext("Show {runs}", runs=_describe_runs(runs))
        self._set_run_fields(label, runs, is_hidden=should_hide)

    @property
    def _finished_runs(self) -> tuple[Run, ...]:
        return self._session.project.runs if self._session.project else ()

    def _add_action(
        self, name: str, text: str, shortcut: str, on_triggered: Callable[[], None]
    ) -> QAction:
        action = self.addAction(text)
        action.setObjectName(name)
        action.setShortcut(QKeySequence(shortcut))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setShortcutVisibleInContextMenu(True)
        action.triggered.connect(on_triggered)
        self._run_list.addAction(action)
        return action

    def _set_run_fields(self, edit_label: str, runs: Sequence[Run], **values: Any) -> None:
        run_numbers = {run.number for run in runs}
        self._edit_runs(edit_label, lambda run: values if run.number in run_numbers else {})

    def _edit_runs(self, label: str, get_changes: Callable[[Run], dict[str, Any]]) -> None:
        project = previous_project = self._session.project
        assert project is not None
        for run in self._finished_runs:
            if any(getattr(run, name) != value for name, value in get_changes(run).items()):
                project = project.with_run(replace(run, **get_changes(run)))
        if project is not previous_project:
            self._session.apply_edit(label, project)

    def _toggle_selected_runs(self) -> None:
        self.toggle_visibility(self._get_selected_runs())

    def _hide_other_runs(self) -> None:
        runs = self._get_selected_runs()
        label = gettext("Show only {runs}", runs=_describe_runs(runs))
        self._edit_runs(label, lambda run: {"is_hidden": run not in runs})

    def _show_all_runs(self) -> None:
        self._edit_runs(gettext("Show all runs"), lambda run: {"is_hidden": False})

    def _update_color_icons(self) -> None:
        for action in self.color_menu.actions():
            if action.data():
                action.setIcon(create_dot_icon(action.data()))

    def _on_color_triggered(self, action: QAction) -> None:
        runs = self._get_selected_runs()
        if action.data():
            self._set_run_color(runs, action.data())
        elif runs:
            dialog = QColorDialog(get_theme().get_color(get_run_color(runs[0])), self._run_list)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.colorSelected.connect(self._apply_color)
            dialog.open()

    def _apply_color(self, color: QColor) -> None:
        self._set_run_color(self._get_selected_runs(), color.name())

    def _set_run_color(self, runs: Sequence[Run], color: str) -> None:
        label = gettext("Recolour {runs}", runs=_describe_runs(runs))
        self._set_run_fields(label, runs, color=color)

    def _restore_settings(self) -> None:
        session, (run,) = self._session, self._get_selected_runs()
        assert session.project is not None
        label = gettext("Restore the settings of {run}", run=run.title)
        session.apply_edit(label, with_run_settings(session.project, run))
        session.show_run(run.number)
        message = gettext("Train now uses the settings of {run}.", run=run.title)
        if session.is_stale(run):
            message += " " + gettext("Its data has changed since, and stays as it is now.")
        session.messages.show_message(message)

    def _show_differences(self) -> None:
        *other_runs, second_run = sorted(self._get_selected_runs(), key=lambda run: run.number)
        candidate_runs = [run for run in self._finished_runs if run.number != second_run.number]
        nearest_run = min(
            candidate_runs,
            key=lambda run: (
                run.number != second_run.parent_number,
                run.number > second_run.number,
                abs(run.number - second_run.number),
            ),
        )
        first_run = other_runs[0] if other_runs else nearest_run
        DifferencesDialog(
            self._session, self._finished_runs, first_run, second_run, self._run_list
        ).open()

    def _show_paper_table(self) -> None:
        runs = sorted(self._get_selected_runs(), key=lambda run: run.number)
        open_paper_dialog(self._session, self._run_list, runs)

    def _delete_selected_runs(self) -> None:
        project, runs = self._session.project, self._get_selected_runs()
        assert project is not None
        for run in runs:
            project = project.without_run(run.number)
        self._session.apply_edit(gettext("Delete {runs}", runs=_describe_runs(runs)), project)
        self._session.messages.announce_deletion(
            gettext("Deleted {run}.", run=runs[0].title)
            if len(runs) == 1
            else ngettext("Deleted {count:,} run.", "Deleted {count:,} runs.", len(runs))
        )


def _describe_runs(runs: Sequence[Run]) -> str:
    return (
        runs[0].title if len(runs) == 1 else ngettext("{count:,} run", "{count:,} runs", len(runs))
    )
