"""The sentences below the coefficients, which are computed only while they are asked for."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QCheckBox

from regstudio.analysis.sentences.coefficients import has_sentences, list_sentence_lines
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import create_label, describe_widget, set_label_text, set_object_names
from regstudio.i18n import gettext, ngettext
from regstudio.training.run import Run

_MAX_VISIBLE_LINE_COUNT = 100


class SentenceDisplay(QObject):
    """The owner places `checkbox` and `label` in its layout."""

    def __init__(self, session: SessionState, parent: QObject) -> None:
        super().__init__(parent)
        self._run: Run | None = None
        self.lines: list[str] = []
        self.checkbox = describe_widget(
            QCheckBox(gettext("In words")),
            gettext("In words"),
            gettext("Say what each coefficient means, in one sentence."),
        )
        self.label = create_label(word_wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setMinimumWidth(1)
        self.label.hide()
        set_object_names(in_words=self.checkbox, sentences=self.label)
        self._job = LatestJobRunner(session.jobs, self)
        self._job.succeeded.connect(self._show_lines)
        self.checkbox.toggled.connect(self._request_lines)

    def show_run(self, run: Run) -> None:
        self._run = run
        self.checkbox.setVisible(has_sentences(run))
        self._request_lines()

    def _request_lines(self) -> None:
        self._job.cancel_tasks()
        self._show_lines([])
        if self.checkbox.isChecked() and (run := self._run) is not None:
            self._job.submit_task(lambda _: list_sentence_lines(run))

    def _show_lines(self, lines: list[str]) -> None:
        self.lines, visible_lines = lines, lines[:_MAX_VISIBLE_LINE_COUNT]
        if omitted_count := len(lines) - len(visible_lines):
            visible_lines.append(
                ngettext(
                    "And {count:,} more sentence, in a copy or the report.",
                    "And {count:,} more sentences, in a copy or the report.",
                    omitted_count,
                )
            )
        set_label_text(self.label, "\n".join(visible_lines))
