"""The side panel that shows a lesson's text."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence

from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.widgets import (
    Card,
    ValueComboBox,
    create_button,
    create_hbox,
    create_icon_button,
    create_label,
    create_scroll_area,
    create_vbox,
    set_label_text,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.project.lessons.lesson import Lesson


class LessonPanel(Card):
    step_selected = Signal(int)
    """Emitted with the step index. An index past the last step ends the lesson."""
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.step_index = 0
        self.lesson_label = create_label(role="muted", word_wrap=True)
        self.title_label = create_label(role="large", word_wrap=True)
        self.text_label = create_label(word_wrap=True)
        self.result_label = create_label(role="notice", word_wrap=True)
        self.pending_label = create_label(role="muted", word_wrap=True)
        for label in (self.text_label, self.result_label):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.step_picker = ValueComboBox(gettext("Step"), gettext("Go to any step of the lesson."))
        self.repeat_button = create_icon_button(
            "reset", gettext("Set this step up again"), self._repeat_step, "framed"
        )
        self.close_button = create_icon_button(
            "close", gettext("Close the lesson"), self.dismissed.emit
        )
        self.back_button = create_button(
            gettext("Back"), gettext("The step before (Alt+Left)."), self._go_to_previous_step
        )
        self.next_button = create_button(
            gettext("Next"), gettext("The next step (Alt+Right)."), self._go_to_next_step, "primary"
        )
        text_layout = create_vbox(
            self.title_label,
            self.text_label,
            self.pending_label,
            self.result_label,
            None,
            spacing=10,
        )
        self._text_area = create_scroll_area(text_layout)
        self._text_area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        header_row = create_hbox((self.lesson_label, 1), self.close_button)
        button_row = create_hbox(self.back_button, (self.next_button, 1), spacing=6)
        step_row = create_hbox((self.step_picker, 1), self.repeat_button, spacing=6)
        self.setLayout(
            create_vbox(
                header_row, (self._text_area, 1), step_row, button_row, spacing=6, margin=10
            )
        )
        self.step_picker.activated.connect(self.step_selected)

    def show_step(self, lesson: Lesson, step_index: int) -> None:
        self.step_index, step_count = step_index, len(lesson.steps)
        options = lesson.steps[step_index].options
        self.lesson_label.setText(lesson.title)
        set_label_text(self.title_label, options.title)
        set_label_text(self.text_label, localize_key_names(options.text.strip()))
        self.show_result("")
        step_labels = {
            index: gettext(
                "{number} of {count}  {title}",
                number=index + 1,
                count=step_count,
                title=step.options.title,
            )
            for index, step in enumerate(lesson.steps)
        }
        self.step_picker.set_items(step_labels, step_index)
        self.back_button.setEnabled(step_index > 0)
        self.next_button.setText(
            gettext("Next") if step_index + 1 < step_count else gettext("Finish")
        )
        # `setText` clears a button's shortcut.
        self.back_button.setShortcut(QKeySequence("Alt+Left"))
        self.next_button.setShortcut(QKeySequence("Alt+Right"))
        self._text_area.verticalScrollBar().setValue(0)

    def show_result(self, text: str, is_warning: bool = False, pending_text: str = "") -> None:
        set_label_text(
            set_style_role(self.result_label, "warning" if is_warning else "notice"), text.strip()
        )
        set_label_text(self.pending_label, pending_text)

    def _repeat_step(self) -> None:
        self.step_selected.emit(self.step_index)

    def _go_to_previous_step(self) -> None:
        self.step_selected.emit(self.step_index - 1)

    def _go_to_next_step(self) -> None:
        self.step_selected.emit(self.step_index + 1)
