"""The transport bar: play, pause, step, scrub, and the speed."""

import math

from PySide6.QtCore import QEvent, QPointF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSlider, QStyle, QToolTip, QWidget

from regstudio.analysis.penalty_summary import format_step_penalty
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_icon, get_theme
from regstudio.gui.training.player import Player
from regstudio.gui.widgets import (
    SPACING,
    Card,
    ElidedLabel,
    ValueComboBox,
    create_hbox,
    create_icon_button,
    create_vbox,
    describe_widget,
    format_tooltip,
    set_object_names,
)
from regstudio.i18n import gettext, ngettext
from regstudio.training.branching import describe_change
from regstudio.training.playback_speed import PlaybackSpeed
from regstudio.training.run import Run, RunSegment

_STEPS_PER_SECOND_PRESETS = (1, 3, 10, 30, 100, 1_000, 10_000)
_MIN_SINGLE_ROW_WIDTH = 46
"""The minimum width for the single-row layout, in multiples of the font height."""
_MARKER_SIZE = 6
"""The size of a branch marker, in pixels."""


class TimelineSlider(QSlider):
    """A slider that jumps to the clicked position and marks the steps where its run branched."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        describe_widget(self, gettext("Timeline"), gettext("Drag to see any recorded step."))
        self.setMinimumSize(60, 2 * _MARKER_SIZE + 16)
        self._run: Run | None = None

    @property
    def branch_steps(self) -> list[int]:
        return [segment.last_step for segment in self._run.segments] if self._run else []

    def show_run(self, run: Run | None) -> None:
        previous_steps, self._run = self.branch_steps, run
        if self.branch_steps != previous_steps:
            self.update()

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        x = event.position().x()
        segment = self._find_segment_at(x) if event.position().y() <= _MARKER_SIZE + 2 else None
        if segment is not None:
            self.setValue(segment.last_step)
        else:
            self.setValue(self.map_x_to_step(x))
            super().mousePressEvent(event)

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(get_theme().get_color("ink"))
            for x in map(self.map_step_to_x, self.branch_steps):
                corners = (
                    (x - _MARKER_SIZE + 2, 0),
                    (x + _MARKER_SIZE - 2, 0),
                    (x, _MARKER_SIZE + 1),
                )
                painter.drawPolygon([QPointF(*corner) for corner in corners])

    @qt_override
    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (text := self.get_marker_tooltip(event.pos().x())):
            QToolTip.showText(event.globalPos(), format_tooltip(text), self)
            return True
        return super().event(event)

    def get_marker_tooltip(self, x: float) -> str:
        if self._run is None or (segment := self._find_segment_at(x)) is None:
            return ""
        return gettext(
            "Branched at step {step:,}: {change}",
            step=segment.last_step,
            change=describe_change(self._run, segment),
        )

    def map_x_to_step(self, x: float) -> int:
        position, span = round(x) - self._handle_width // 2, self.width() - self._handle_width
        return QStyle.sliderValueFromPosition(0, self.maximum(), position, span)

    def map_step_to_x(self, step: int) -> float:
        span = self.width() - self._handle_width
        return self._handle_width / 2 + span * step / max(self.maximum(), 1)

    @property
    def _handle_width(self) -> int:
        return self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)

    def _find_segment_at(self, x: float) -> RunSegment | None:
        def get_distance(segment: RunSegment) -> float:
            return abs(self.map_step_to_x(segment.last_step) - x)

        nearest = min(self._run.segments if self._run else (), key=get_distance, default=None)
        return nearest if nearest and get_distance(nearest) <= _MARKER_SIZE else None


class Timeline(Card):
    def __init__(self, session: SessionState, player: Player) -> None:
        super().__init__()
        self._session, self._player = session, player
        self.start_button = create_icon_button(
            "start", gettext("Go to the start (Home)"), player.seek_start, "framed"
        )
        self.back_button = create_icon_button(
            "back", gettext("One step back (,)"), player.step_backward, "framed"
        )
        self.play_button = create_icon_button(
            "play", gettext("Play or pause (Space)"), player.toggle_playback, "framed"
        )
        self.forward_button = create_icon_button(
            "forward", gettext("One step on (.)"), player.step_forward, "framed"
        )
        self.end_button = create_icon_button(
            "end", gettext("Go to the result (End)"), player.seek_end, "framed"
        )
        self.slider = TimelineSlider()
        self.position_label = ElidedLabel(
            "", Qt.AlignmentFlag.AlignRight, _format_position(8_888, 8_888)
        )
        self.speed_selector = ValueComboBox(
            gettext("Speed"), gettext("How many steps to show each second.")
        )
        self.speed_selector.setMinimumContentsLength(8)
        set_object_names(
            start_button=self.start_button,
            back_button=self.back_button,
            play_button=self.play_button,
            forward_button=self.forward_button,
            end_button=self.end_button,
            timeline_slider=self.slider,
            speed_selector=self.speed_selector,
        )
        self._transport_buttons = (
            self.start_button,
            self.back_button,
            self.play_button,
            self.forward_button,
            self.end_button,
        )
        buttons = create_hbox(*self._transport_buttons, None, spacing=4)
        self._slider_container = QWidget()
        self._slider_container.setLayout(create_hbox((self.slider, 1), self.position_label))
        self.control_layout = create_hbox(buttons, (self._slider_container, 1), self.speed_selector)
        """The row of transport controls. Features add their buttons to it."""
        self._outer_layout = create_vbox(self.control_layout, spacing=0, margin=SPACING)
        self._is_stacked = False
        self.setLayout(self._outer_layout)

        self.slider.valueChanged.connect(player.seek_step)
        self.speed_selector.activated.connect(self._on_speed_selected)
        player.state_changed.connect(self._show_player_state)
        session.frame_scheduler.frame_started.connect(self._show_step)
        self._show_player_state()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        """Move the slider to a separate row below `_MIN_SINGLE_ROW_WIDTH`."""
        is_stacked = self.width() < _MIN_SINGLE_ROW_WIDTH * self.fontMetrics().height()
        if is_stacked == self._is_stacked:
            return
        self._is_stacked = is_stacked
        if is_stacked:
            self.control_layout.removeWidget(self._slider_container)
            self._outer_layout.insertWidget(0, self._slider_container)
        else:
            self._outer_layout.removeWidget(self._slider_container)
            self.control_layout.insertWidget(1, self._slider_container, 1)
        self.control_layout.setStretch(0, int(is_stacked))
        self._outer_layout.setContentsMargins(
            SPACING, 2 if is_stacked else SPACING, SPACING, SPACING
        )

    @qt_override
    def minimumSizeHint(self) -> QSize:
        """Omit the slider's width, or a column that reappears would widen the window."""
        size = super().minimumSizeHint()
        if not self._is_stacked:
            size -= QSize(self._slider_container.minimumSizeHint().width(), 0)
        return size

    def _on_speed_selected(self) -> None:
        self._player.set_pace(self.speed_selector.value)

    def _show_player_state(self) -> None:
        pace = self._player.pace
        speeds = sorted({*_STEPS_PER_SECOND_PRESETS, pace.steps_per_second or 1} - {math.inf})
        labels = {PlaybackSpeed(speed): _format_speed(speed) for speed in speeds}
        self.speed_selector.set_items(
            {
                PlaybackSpeed(): gettext("Auto speed"),
                **labels,
                PlaybackSpeed(math.inf): gettext("Flat out"),
            },
            pace,
        )
        self.play_button.setIcon(get_icon("pause" if self._player.is_playing else "play", "ink"))

    def _show_step(self) -> None:
        session, player = self._session, self._player
        last_step = max(player.last_step, 0)
        step, scene = session.slider_step, session.build_scene()
        if session.preview_run is not None:
            step, last_step = session.preview_run.final_step, session.preview_run.last_step
        for control in (*self._transport_buttons, self.slider):
            control.setEnabled(last_step > 0 or player.is_live)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(last_step)
            self.slider.setPageStep(max(last_step // 10, 1))
            self.slider.setValue(step)
        self.slider.show_run(session.run)
        if scene is None or scene.run is None:
            self.position_label.set_text("")
        elif scene and scene.run and (label := format_step_penalty(scene.run, scene.step)):
            self.position_label.set_text(label)
        elif last_step == 0 and not player.is_live:
            self.position_label.set_text(gettext("no steps"))
        else:
            self.position_label.set_text(_format_position(step, last_step))


def _format_position(step: int, last_step: int) -> str:
    if last_step > 99_999:
        return gettext("{step:,} of {last_step:,}", step=step, last_step=last_step)
    return gettext("step {step:,} of {last_step:,}", step=step, last_step=last_step)


def _format_speed(steps_per_second: float) -> str:
    # `ngettext` selects the form by an integer, and a fractional speed takes the plural.
    count = int(steps_per_second) if steps_per_second % 1 == 0 else 2
    return ngettext("{speed:,g} step/s", "{speed:,g} steps/s", count, speed=steps_per_second)
