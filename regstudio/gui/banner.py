"""The message overlay. It is outside the layout, so showing it repaints no pane."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import create_hbox, create_icon_button, create_label, set_style_role
from regstudio.i18n import gettext

_NOTICE_TIMEOUT_MS = 10_000


class Banner(QFrame):
    """Shows a warning until it is closed or dismissed, and a notice until a timeout."""

    def __init__(self, session: SessionState, window: QWidget) -> None:
        super().__init__(window)
        self.setProperty("floating", True)
        self.message_label = create_label(word_wrap=True)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close_button = create_icon_button("close", gettext("Close"), self.hide)
        self.setLayout(create_hbox((self.message_label, 1), close_button, margin=10))
        self._hide_timer = QTimer(self, singleShot=True, interval=_NOTICE_TIMEOUT_MS)
        self._hide_timer.timeout.connect(self.hide)
        self.hide()
        window.installEventFilter(self)
        session.messages.message_posted.connect(self._show_message)
        session.project_opened.connect(self.hide)

    @qt_override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_geometry()
        return False

    def _show_message(self, text: str, is_warning: bool) -> None:
        self.message_label.setText(text)
        set_style_role(self, "warning" if is_warning else "notice")
        self._hide_timer.stop() if is_warning else self._hide_timer.start()
        self._update_geometry()
        self.setVisible(bool(text))
        self.raise_()

    def _update_geometry(self) -> None:
        """Center the banner horizontally, just above the timeline."""
        window, metrics = self.window(), self.fontMetrics()
        text_width = metrics.horizontalAdvance(self.message_label.text()[:200])
        width = min(text_width + 5 * metrics.height(), window.width() // 2)
        height = min(self.heightForWidth(width), window.height() // 2)
        bottom = window.height() - 4 * metrics.height() - 8
        self.setGeometry((window.width() - width) // 2, bottom - height, width, height)
