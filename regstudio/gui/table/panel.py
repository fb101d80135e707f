"""The data panel: the file name, column roles, notes and table."""

import math

from PySide6.QtGui import QResizeEvent

from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.feature_list import FeatureList
from regstudio.gui.table.labels import format_table_size
from regstudio.gui.table.model import TableModel
from regstudio.gui.table.role_pickers import RolePickers
from regstudio.gui.table.selection_tool import SelectTool
from regstudio.gui.table.sheet import Sheet
from regstudio.gui.widgets import (
    Card,
    ElidedLabel,
    create_hbox,
    create_icon_button,
    create_label,
    create_scroll_area,
    create_vbox,
)
from regstudio.i18n import gettext, ngettext
from regstudio.training.notes import list_data_notes

_MAX_NOTE_COUNT = 100
_NOTICE_PADDING = 7
"""The padding of the notice style in window.qss, in pixels."""


class DataPanel(Card):
    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session = session
        self._notes: list[str] | None = None
        self.model, self.editor = TableModel(session), TableEditor(session)
        self.name_label, self.size_label = ElidedLabel("heading"), ElidedLabel("muted")
        self.open_button = create_icon_button(
            "open", gettext("Open a file (Ctrl+O)"), role="framed"
        )
        self.role_pickers = RolePickers(session, self.model, self.editor)
        self.notes_label = create_label(role="notice", word_wrap=True)
        self._notes_area = create_scroll_area(create_vbox(self.notes_label))
        self.links_layout = create_vbox(spacing=4)
        """Holds the table-related links and prompts that other features add."""
        self.sheet = Sheet(session, self.model, self.editor)
        self.feature_list = FeatureList(self.role_pickers.feature_model)
        """Replaces `sheet` while that is attached to the Data view."""
        self.feature_list.hide()
        heading = create_hbox(
            (create_vbox(self.name_label, self.size_label, spacing=0), 1), self.open_button
        )
        items = (
            heading,
            self.role_pickers,
            self._notes_area,
            self.links_layout,
            (self.feature_list, 1),
        )
        self._body_layout = create_vbox(*items, (self.sheet, 1), spacing=6, margin=10)
        self.setLayout(self._body_layout)

        session.tools.append(SelectTool(session, self.sheet.grid))
        session.project_changed.connect(self._update_labels)
        session.next_estimator_changed.connect(self._update_labels)

    def detach_sheet(self) -> Sheet:
        self._body_layout.removeWidget(self.sheet)
        self.feature_list.show()
        self._update_notes_height()
        return self.sheet

    def attach_sheet(self) -> None:
        self.feature_list.hide()
        self._body_layout.addWidget(self.sheet, 1)
        self.sheet.show()
        self._update_notes_height()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_notes_height()

    def _update_labels(self) -> None:
        project, estimator = self._session.project, self._session.next_estimator
        if project is None:
            return
        table = project.table
        self.name_label.set_text(table.name)
        self.size_label.set_text(format_table_size(table))
        notes = [
            project.description,
            *(list_data_notes(estimator, table) if estimator else table.notes),
        ]
        notes = [note[:1_000] for note in notes if note]
        if len(notes) > _MAX_NOTE_COUNT:
            omitted_count = len(notes) - _MAX_NOTE_COUNT
            notes[_MAX_NOTE_COUNT:] = [
                ngettext("And {count:,} more note.", "And {count:,} more notes.", omitted_count)
            ]
        if notes != self._notes:
            self._notes = notes
            self.notes_label.setText(
                "\n".join(f"• {note}" if len(notes) > 1 else note for note in notes)
            )
            self._notes_area.setVisible(bool(notes))
            self._update_notes_height()

    def _update_notes_height(self) -> None:
        """Limit the notes to a fraction of the panel height; the remainder scrolls."""
        max_fraction = 0.16 if self.feature_list.isHidden() else 0.35
        full_height = self.notes_label.heightForWidth(self.width() - 34)
        line_height = self.notes_label.fontMetrics().lineSpacing()
        # Hide whole lines, so that no line is clipped.
        hidden_line_count = math.ceil(
            max(full_height - max_fraction * self.height(), 0) / line_height
        )
        self._notes_area.setFixedHeight(
            max(
                full_height
                - hidden_line_count * line_height
                - _NOTICE_PADDING * bool(hidden_line_count),
                0,
            )
        )
