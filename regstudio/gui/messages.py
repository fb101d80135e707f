"""The current message for the user, and the rules for dismissing it. `Banner` displays it."""

from PySide6.QtCore import QObject, Signal

from regstudio.errors import InputError
from regstudio.gui.shortcuts import localize_key_names
from regstudio.i18n import gettext


class MessageChannel(QObject):
    message_posted = Signal(str, bool)
    """Carries the text, which is empty on dismissal, and whether it is a warning."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._key: str | None = None
        self._is_transient = False

    def show_message(
        self,
        text: str,
        is_warning: bool = False,
        is_persistent: bool = False,
        key: str | None = None,
    ) -> None:
        """Replace the current message with `text`. `key` identifies it for `dismiss_message`.

        Unless `is_persistent` is set, the next edit, undo or run dismisses it.
        """
        self._key, self._is_transient = key, bool(text) and not is_persistent
        self.message_posted.emit(text, is_warning)

    def show_error(self, error: InputError) -> None:
        self.show_message(str(error), is_warning=True)

    def announce_deletion(self, message: str) -> None:
        """Show the sentence `message` with the undo shortcut. Call it after applying the edit."""
        undo_hint = localize_key_names(gettext("Undo is Ctrl+Z."))
        self.show_message(f"{message} {undo_hint}")

    def dismiss_message(self, key: str) -> None:
        """Hide the current message if it was shown with `key`."""
        if key == self._key:
            self.show_message("")

    def dismiss_transient_message(self) -> None:
        if self._is_transient:
            self.show_message("")
