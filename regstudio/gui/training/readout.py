"""The bar above the panes: the equation, this step's update, and the loss."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout

from regstudio.analysis.manual_fit import summarize_line
from regstudio.analysis.step_summary import StepSummary, summarize_step
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.scene import Scene
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_icon
from regstudio.gui.widgets import Card, ElidedLabel, create_icon_button
from regstudio.gui.wrapped_label import TextFormat, WrappedLabel
from regstudio.i18n import gettext

_TERM_BOUNDARY = r"(?<= )(?=[+−] )(?![^(]*\))"
"""Matches before a sign outside parentheses."""
_UPDATE_BOUNDARY = r"(?<=  )(?=\S)"
_EQUATION_FORMATS = (TextFormat(1, 1), TextFormat(0.74, 2), TextFormat(0.6, 3))
_UPDATE_FORMATS = (TextFormat(1, 1), TextFormat(0.87, 2), TextFormat(0.74, 3), TextFormat(0.74, 1))
"""Updates that exceed three lines get only one, since the bar must be expanded to read them."""
_BUTTON_SIZE = 18
_UNTRAINED_READOUT = StepSummary(
    gettext("Not trained yet"),
    "",
    (gettext("Press Train to see the equation and each step's update here."),),
    "",
)
_OUTDATED_READOUT = StepSummary(
    gettext("Not trained on this yet"),
    "",
    (gettext("The data or the model has changed. Press Train again."),),
    "",
)
_STARTING_READOUT = StepSummary(
    gettext("Training"), "", (gettext("Waiting for the first step…"),), ""
)


class ReadoutBar(Card):
    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session = session
        self._layout_run_number: int | None = None
        """The number of the run for which the labels' heights were last reset."""
        self.equation_label = WrappedLabel("large", _TERM_BOUNDARY, _EQUATION_FORMATS)
        self.loss_label = ElidedLabel("large", Qt.AlignmentFlag.AlignRight, "MSE 888,888")
        self.equation_label.set_corner_widget(self.loss_label)
        self.updates_label = WrappedLabel("", _UPDATE_BOUNDARY, _UPDATE_FORMATS)
        self.expand_button = create_icon_button(
            "folded", gettext("Show more or fewer lines of the equation and the updates")
        )
        self.expand_button.setObjectName("expand_readout_button")
        self.expand_button.setCheckable(True)
        self.expand_button.setFixedSize(_BUTTON_SIZE, _BUTTON_SIZE)
        self.expand_button.setStyleSheet("padding: 0")
        self.expand_button.toggled.connect(self._set_expanded)
        self.expand_button.hide()
        for label in (self.equation_label, self.updates_label):
            label.layout_changed.connect(self._update_expand_button)
        layout = QGridLayout()
        top_right = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
        layout.addWidget(self.equation_label, 0, 0, 1, 2)
        layout.addWidget(self.loss_label, 0, 0, 1, 2, top_right)
        layout.addWidget(self.updates_label, 1, 0)
        layout.addWidget(self.expand_button, 1, 1, top_right)
        layout.setColumnStretch(0, 1)
        # A constant width, so that showing the button does not wrap the updates again.
        layout.setColumnMinimumWidth(1, _BUTTON_SIZE)
        layout.setSpacing(0)
        layout.setContentsMargins(11, 5, 11, 5)
        self.setLayout(layout)
        session.frame_scheduler.frame_started.connect(self._update_labels)

    def _update_labels(self) -> None:
        scene = self._session.build_scene()
        if scene is not None and scene.run is not None:
            readout = summarize_step(scene.run, scene.step)
        elif scene is not None and (manual_fit := get_manual_fit(scene)):
            readout = summarize_line(scene.estimator, manual_fit.line)
        elif self._session.live_runs:
            readout = _STARTING_READOUT
        elif self._session.runs:
            readout = _OUTDATED_READOUT
        else:
            readout = _UNTRAINED_READOUT
        self.equation_label.set_text(readout.equation)
        self.loss_label.set_text(readout.loss)
        tooltip = "\n".join((readout.explanation, *readout.updates)).strip()
        self.updates_label.set_text(
            readout.format_update_line() or _describe_missing_updates(scene), tooltip
        )
        run = scene.run if scene else None
        # A run's first text, and each preview, would shrink the bar only for it to grow again.
        is_transient = bool(self._session.preview_run) or (
            bool(self._session.live_runs) and (run is None or self._session.step == 0)
        )
        run_number = run.number if run else None
        if run_number != self._layout_run_number and not is_transient:
            self._layout_run_number = run_number
            self.equation_label.reset_layout()
            self.updates_label.reset_layout()

    def _set_expanded(self, is_expanded: bool) -> None:
        self.expand_button.setIcon(get_icon("unfolded" if is_expanded else "folded"))
        self.equation_label.set_expanded(is_expanded)
        self.updates_label.set_expanded(is_expanded)

    def _update_expand_button(self) -> None:
        is_complete = self.equation_label.is_complete and self.updates_label.is_complete
        self.expand_button.setVisible(self.expand_button.isChecked() or not is_complete)


def _describe_missing_updates(scene: Scene | None) -> str:
    run = scene.run if scene else None
    if run is not None and run.outcome == "solved" and run.last_step == 0:
        return gettext("Worked out in one go, so there are no steps to watch.")
    return ""
