"""The dialog that lists the differing options and the outcomes of two runs."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from regstudio.analysis.nested_test import describe_nested_test
from regstudio.analysis.results import ResultTable
from regstudio.analysis.run_diff import diff_runs
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.results.tables import ResultTableView
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    Card,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    set_label_text,
)
from regstudio.i18n import gettext
from regstudio.training.run import Run


class DifferencesDialog(QDialog):
    def __init__(
        self,
        session: SessionState,
        runs: Sequence[Run],
        first_run: Run,
        second_run: Run,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(gettext("What differs"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._differences_job = LatestJobRunner(session.jobs, self)
        self.run_pickers = [
            ValueComboBox(name, gettext("A run to compare."))
            for name in (gettext("First run"), gettext("Second run"))
        ]
        for picker, selected_run in zip(self.run_pickers, (first_run, second_run), strict=True):
            picker.set_items(
                {run: f"{run.title} · {run.method_label}" for run in runs}, selected_run
            )
            picker.activated.connect(self._compare_runs)
        self.table_view = ResultTableView()
        self.note_label = create_label(role="notice", word_wrap=True)
        self.note_label.hide()
        self.test_label = create_label(word_wrap=True)
        self.test_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.test_label.hide()
        card = Card()
        card.setLayout(
            create_vbox(create_scroll_area(create_vbox(self.table_view, None)), margin=8)
        )
        picker_row = create_hbox(
            (self.run_pickers[0], 1),
            create_label(gettext("against"), "muted"),
            (self.run_pickers[1], 1),
        )
        close_button = create_button(gettext("Close"), gettext("Close this window."), self.reject)
        self.setLayout(
            create_vbox(
                picker_row,
                self.note_label,
                (card, 1),
                self.test_label,
                create_hbox(None, close_button),
                margin=12,
            )
        )
        self.resize(620, 440)
        self._differences_job.succeeded.connect(self._show_differences)
        self.finished.connect(self._differences_job.cancel_tasks)
        self._compare_runs()

    def _compare_runs(self) -> None:
        runs = [picker.value for picker in self.run_pickers]
        self._differences_job.submit_task(
            lambda _: (*diff_runs(*runs), describe_nested_test(*runs))
        )

    def _show_differences(self, result: tuple[ResultTable, str, str]) -> None:
        self.table_view.show_table(result[0])
        set_label_text(self.note_label, result[1])
        set_label_text(self.test_label, result[2])
