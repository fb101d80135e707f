"""The outcome of the run at the cursor, with follow-up actions."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from regstudio.gui.session_state import SessionState
from regstudio.gui.training.trainer import Trainer
from regstudio.gui.widgets import (
    create_button,
    create_label,
    create_scroll_area,
    create_vbox,
    set_object_names,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.training.protocols import get_loss_surface
from regstudio.training.run import Run

_MIN_LINE_COUNT = 2


class RunStatusPanel(QFrame):
    def __init__(self, session: SessionState, trainer: Trainer) -> None:
        super().__init__()
        self.setAccessibleName(gettext("How the run ended"))
        self._session, self._trainer = session, trainer
        self.message_label = create_label(word_wrap=True)
        self.solve_button = create_button(
            gettext("Solve exactly"),
            gettext("Get the exact answer."),
            self._run_exact_solver,
            "link",
        )
        set_object_names(solve_button=self.solve_button)
        self.text_layout = create_vbox(self.message_label, spacing=0)
        """The messages, which scroll when their height is limited. Features add theirs to it."""
        self.text_area = create_scroll_area(self.text_layout)
        self.body_layout = create_vbox(self.text_area, self.solve_button, spacing=0)
        """Features add their buttons to this layout."""
        self.body_layout.setContentsMargins(8, 6, 8, 6)
        self.setLayout(self.body_layout)
        for signal in (session.next_estimator_changed, session.runs_changed, trainer.state_changed):
            signal.connect(self._update_status)
        self.hide()

    def limit_text_height(self, panel_width: int, max_height: int) -> None:
        """Fit `text_area` to the wrapped messages, or to the whole lines within `max_height`."""
        margins, line_height = self.body_layout.contentsMargins(), self.fontMetrics().lineSpacing()
        height = self.text_layout.heightForWidth(panel_width - margins.left() - margins.right())
        max_line_count = max(max_height // line_height, _MIN_LINE_COUNT)
        is_scrollable = height > max(max_height, max_line_count * line_height)
        policy = Qt.ScrollBarPolicy
        self.text_area.setVerticalScrollBarPolicy(
            policy.ScrollBarAlwaysOn if is_scrollable else policy.ScrollBarAlwaysOff
        )
        self.text_area.setFixedHeight(
            max_line_count * line_height if is_scrollable else max(height, 0)
        )

    def _update_status(self) -> None:
        run = None if self._trainer.is_busy else self._session.run
        self.setVisible(run is not None)
        if run is not None:
            sentences = [run.message]
            if self._session.is_stale(run):
                sentences.append(gettext("The data has changed since this run."))
            self.message_label.setText(" ".join(sentences))
            is_warning = run.outcome in ("diverged", "separated", "failed")
            set_style_role(self, "warning" if is_warning else "notice")
            self.solve_button.setVisible(run.outcome == "step_limit" and _has_exact_solution(run))

    def _run_exact_solver(self) -> None:
        project, run = self._session.project, self._session.run
        if project is not None and run is not None:
            options = run.estimator.options.with_values(solver="exact")
            self._session.apply_edit(
                gettext("Solve exactly"), project.with_model(run.estimator.name, options)
            )
            self._trainer.start_run()


def _has_exact_solution(run: Run) -> bool:
    surface = get_loss_surface(run.estimator)
    return bool(run.estimator.plan and surface and surface.minimum is not None)
