"""The actions for training, playback, undo, redo and quitting."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QKeySequence

from regstudio.gui.widgets import escape_mnemonics
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext


class RunActions(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        add_action, player, session = window.menus.add_action, window.player, window.session
        for name, text, slot, shortcut, is_enabled in (
            ("train", gettext("&Train"), window.model_panel.start_run, "F5", window.has_project),
            ("stop", gettext("&Stop"), window.trainer.stop_training, "Shift+F5", self._is_training),
        ):
            add_action("train", name, text, slot, shortcut, is_enabled)
        for name, text, slot, shortcut in (
            ("toggle_playback", gettext("&Play or pause"), player.toggle_playback, "Space"),
            ("step_forward", gettext("Step &forward"), player.step_forward, "."),
            ("step_backward", gettext("Step bac&k"), player.step_backward, ","),
            ("seek_start", gettext("Go to the st&art"), player.seek_start, "Home"),
            ("seek_end", gettext("Go to the &result"), player.seek_end, "End"),
        ):
            add_action("timeline", name, text, slot, shortcut, window.has_run)
        self._undo_action = add_action(
            "undo", "undo", gettext("&Undo"), session.undo_edit, QKeySequence.StandardKey.Undo
        )
        self._redo_action = add_action(
            "undo", "redo", gettext("&Redo"), session.redo_edit, QKeySequence.StandardKey.Redo
        )
        quit_shortcut = ("Ctrl+Q", QKeySequence.StandardKey.Quit)
        add_action("quit", "quit", gettext("&Quit"), window.close, quit_shortcut)
        session.project_changed.connect(self._update_undo_actions)
        self._update_undo_actions()

    def _is_training(self) -> bool:
        return self._window.trainer.is_busy

    def _update_undo_actions(self) -> None:
        history = self._window.session.history
        undo_stack, redo_stack = (history.undo_stack, history.redo_stack) if history else ([], [])
        self._undo_action.setEnabled(bool(undo_stack))
        self._undo_action.setText(
            gettext("&Undo: {edit}", edit=escape_mnemonics(undo_stack[-1].label))
            if undo_stack
            else gettext("&Undo")
        )
        self._redo_action.setEnabled(bool(redo_stack))
        self._redo_action.setText(
            gettext("&Redo: {edit}", edit=escape_mnemonics(redo_stack[-1].label))
            if redo_stack
            else gettext("&Redo")
        )
