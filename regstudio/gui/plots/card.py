"""The widget of one pane: its title, choices, buttons and plot views."""

import weakref
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QSizePolicy, QToolButton, QWidget

from regstudio.errors import InputError
from regstudio.figures.catalog import PANES
from regstudio.figures.log import find_log_table
from regstudio.figures.overrides import get_axis_key, is_override
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Choice, Figure, Layer, ViewRange
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.log.view import LogView
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.axis_lock import AxisLock
from regstudio.gui.plots.caption import CaptionLabel
from regstudio.gui.plots.pane_menu import PaneMenu, has_menu_edits
from regstudio.gui.plots.pointer import DragHandler, PointerEvent
from regstudio.gui.plots.preview_debouncer import PreviewDebouncer
from regstudio.gui.plots.title_button import TitleButton
from regstudio.gui.plots.view import PlotView
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_icon, get_theme
from regstudio.gui.widgets import (
    Card,
    ValueComboBox,
    create_hbox,
    create_icon_button,
    create_label,
    create_vbox,
    describe_widget,
    escape_mnemonics,
    set_object_names,
    set_style_role,
)
from regstudio.i18n import gettext

LARGE_DESIGN_CELL_COUNT = 200_000
"""Above this many design matrix cells, an estimator's first figure is built in a job."""
_MARGIN, _HEADER_SPACING, _CAPTION_INDENT = 6, 4, 3


class PaneCard(Card):
    pane_selected = Signal(str)
    maximize_toggled = Signal()
    export_requested = Signal(object)
    """Carries this card."""

    def __init__(self, session: SessionState, pane: Pane) -> None:
        super().__init__()
        self._session = session
        self.pane, self.pane_state = pane, PaneSettings()
        self.figure = Figure("")
        """The displayed figure."""
        self.views: list[PlotView] = []
        self.log_view: LogView | None = None
        self.combo_boxes: dict[str, ValueComboBox] = {}
        self._last_inputs: tuple[Any, ...] = ()
        self._cached_estimators: weakref.WeakSet[Any] = weakref.WeakSet()
        self._choices: tuple[Choice, ...] = ()
        self._saved_values: Mapping[str, str] = {}
        """The project's settings for `pane`, as they were last merged into `pane_state`."""
        self._menu_target: Layer | Axis | None = None
        self._caption_run_number: int | None = None
        self._hidden_buttons = (True, True)
        self._axis_lock = AxisLock()
        self._preview_debouncer = PreviewDebouncer(session.frame_scheduler.request_frame, self)
        self._figure_runner = LatestJobRunner(session.jobs, self)

        self.title_button = describe_widget(
            set_style_role(TitleButton(), "heading"),
            gettext("Pane"),
            gettext("Show another pane here."),
        )
        self.title_button.setMenu(QMenu(self))
        self.caption_label = CaptionLabel()
        self.options_button = create_icon_button("options", gettext("Options of this pane"))
        self.options_menu = PaneMenu(self)
        self.options_button.setMenu(self.options_menu)
        self.options_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.reset_button = create_icon_button(
            "reset", gettext("Reset the zoom (or double-click)"), self.reset_zoom
        )
        self.maximize_button = create_icon_button(
            "maximize", gettext("Maximize or restore"), self.maximize_toggled.emit
        )
        self.export_button = create_icon_button(
            "export", gettext("Export as PNG, SVG or PDF"), self._request_export
        )
        set_object_names(
            title_button=self.title_button,
            options_button=self.options_button,
            reset_button=self.reset_button,
            maximize_button=self.maximize_button,
            export_button=self.export_button,
        )
        self.message_label = create_label(role="muted", word_wrap=True)
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._combo_box_bar, self._plot_layout = QWidget(), create_hbox(spacing=0)
        self._button_layout = create_hbox(
            self.reset_button,
            self.options_button,
            self.maximize_button,
            self.export_button,
            spacing=0,
        )
        self._inline_caption_layout, self._wrapped_caption_layout = (
            create_hbox((self.caption_label, 1)),
            create_hbox(),
        )
        self._wrapped_caption_layout.setContentsMargins(_CAPTION_INDENT, 0, 0, 0)
        title_row = create_hbox(
            self.title_button,
            (self._inline_caption_layout, 1),
            self._button_layout,
            spacing=_HEADER_SPACING,
        )
        self._inline_caption_layout.addStretch(0)
        self._inline_caption_layout.setSpacing(0)
        header_layout = create_vbox(title_row, self._wrapped_caption_layout, spacing=0)
        self._body_layout = create_vbox(header_layout, spacing=2, margin=_MARGIN)
        for item, stretch in ((self._combo_box_bar, 0), (self.message_label, 1)):
            self._body_layout.addWidget(item, stretch)
        self._body_layout.addLayout(self._plot_layout, 1)
        self.setLayout(self._body_layout)

        self.title_button.menu().aboutToShow.connect(self._populate_pane_menu)
        self.title_button.menu().triggered.connect(self._on_pane_action_triggered)
        self.options_menu.aboutToShow.connect(self._populate_options_menu)
        self.options_menu.values_edited.connect(self.edit_values)
        self._figure_runner.succeeded.connect(self._on_figure_built)
        self._figure_runner.rejected.connect(self._show_error)
        session.frame_scheduler.frame_started.connect(self.update_figure)
        session.project_opened.connect(self._reset_pane_state)
        get_theme().changed.connect(self._lay_out_caption)
        self.set_pane(pane)

    def set_pane(self, pane: Pane) -> None:
        self.pane = pane
        self.title_button.setText(escape_mnemonics(pane.title))
        self._cached_estimators.clear()
        self._reset_pane_state()

    def set_choice(self, key: str, value: str) -> None:
        """Set a choice of this card only, without storing it in the project."""
        self._merge_saved_values()
        self._set_values({**self.pane_state.values, key: value})

    def edit_values(self, description: str, changes: Mapping[str, str | None]) -> None:
        """Store `changes` as the undo step `description`. A value of None restores the default."""
        self._set_values(_apply_changes(self.pane_state.values, changes))
        unsaved_keys = {choice.key for choice in self.figure.choices if not choice.is_saved}
        saved_changes = {key: value for key, value in changes.items() if key not in unsaved_keys}
        if (project := self._session.project) is not None:
            old_values = project.pane_values.get(self.pane.name, {})
            if (values := _apply_changes(old_values, saved_changes)) != old_values:
                self._session.apply_edit(
                    description, project.with_pane_values(self.pane.name, values)
                )

    def reset_zoom(self) -> None:
        self._set_pane_state(replace(self.pane_state, zoom={}))

    def update_maximize_icon(self, is_maximized: bool) -> None:
        self.maximize_button.setIcon(get_icon("restore" if is_maximized else "maximize"))

    @qt_override
    def showEvent(self, event: QShowEvent) -> None:
        self._session.frame_scheduler.request_frame()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out_caption()
        is_portrait = self.height() > self.width()
        self._plot_layout.setDirection(
            QBoxLayout.Direction.TopToBottom if is_portrait else QBoxLayout.Direction.LeftToRight
        )

    def update_figure(self) -> None:
        scene = self._session.build_scene()
        self._merge_saved_values()
        if not self.isVisible():
            return
        if scene is None:
            self._last_inputs = ()
            self._show_figure(
                Figure(str(self._session.preparation_error or gettext("Preparing the data…")))
            )
            return
        pane, settings = self.pane, self.pane_state
        if self._preview_debouncer.defer_scene(pane, scene) and self.figure.plots:
            return
        inputs = (
            scene.estimator,
            scene.run,
            scene.step,
            scene.runs,
            scene.overlay_step,
            scene.comparisons,
            scene.manual_fit,
            scene.is_training,
            scene.refits,
            settings,
        )
        if len(self._last_inputs) == len(inputs) and all(
            map(_is_unchanged, inputs, self._last_inputs, strict=True)
        ):
            self._show_figure(self.figure)
            return
        is_same_estimator = bool(self._last_inputs) and self._last_inputs[0] is scene.estimator
        self._last_inputs = inputs
        build_figure = self._axis_lock.create_builder(pane, scene, settings)
        is_large_and_uncached = (
            scene.design.X.size > LARGE_DESIGN_CELL_COUNT
            and scene.estimator not in self._cached_estimators
            and not (scene.is_preview and self.figure.plots)
        )
        is_slow_to_predict = any(
            run.estimator.is_slow_to_predict
            for run in (scene.run, *scene.get_overlay_runs(False))
            if run
        )
        if is_large_and_uncached or is_slow_to_predict or pane.is_slow(scene):
            if not self.figure.plots:
                self._show_figure(Figure(gettext("Working it out…")))
            self._figure_runner.submit_task(
                lambda _: (scene, build_figure()), is_same_estimator or scene.is_preview
            )
            return
        self._figure_runner.cancel_tasks()
        try:
            self._show_figure(build_figure())
        except InputError as error:
            self._show_error(error)

    def _on_figure_built(self, result: tuple[Scene, Figure]) -> None:
        self._cached_estimators.add(result[0].estimator)
        self._show_figure(result[1])

    def _show_error(self, error: InputError) -> None:
        self._show_figure(Figure(str(error)))

    def _show_figure(self, figure: Figure) -> None:
        previous, self.figure = self.figure, figure
        if (
            self.pane_state.zoom
            and previous.plots
            and _list_axis_keys(previous) != _list_axis_keys(figure)
        ):
            self.reset_zoom()
        self.message_label.setText("" if figure.plots else figure.caption)
        self.message_label.setVisible(not figure.plots)
        self.export_button.setEnabled(bool(figure.plots))
        self.reset_button.setVisible(bool(self.pane_state.zoom))
        plot_count = 0 if self._show_log(figure) else len(figure.plots)
        while len(self.views) < plot_count:
            self.views.append(view := PlotView(self._dispatch_press, self._session.jobs))
            view.zoomed.connect(self._on_view_zoomed)
            view.menu_requested.connect(self._show_context_menu)
            self._plot_layout.addWidget(view, 1)
        for index, view in enumerate(self.views):
            view.setVisible(index < plot_count)
            if index < plot_count:
                view.setAccessibleName(gettext("{title} plot", title=self.pane.title))
                view.show_plot(figure.plots[index], self._session.selected_row_ids)
        self._body_layout.setStretch(3, int(bool(figure.plots)))
        self._show_choices(tuple(choice for choice in figure.choices if choice.has_control))
        caption = (figure.hint or figure.caption) if figure.plots else ""
        hidden_buttons = (self.reset_button.isHidden(), self.options_button.isHidden())
        if (caption, hidden_buttons) != (self.caption_label.get_text(), self._hidden_buttons):
            self._hidden_buttons = hidden_buttons
            self.caption_label.set_text(caption)
            run_number = self._session.run.number if self._session.run else None
            # A caption that changes with the step must not resize the plots back and forth.
            self._lay_out_caption(can_shrink=not caption or run_number != self._caption_run_number)
            self._caption_run_number = run_number

    def _lay_out_caption(self, can_shrink: bool = True) -> None:
        """Put the caption beside the title if it fits there, and otherwise wrap it below."""
        label, height = self.caption_label, 0
        width = self.width() - 2 * (_MARGIN + self.frameWidth())
        buttons = (self.reset_button, self.options_button, self.maximize_button, self.export_button)
        button_count = sum(not button.isHidden() for button in buttons)
        inline_width = width - self.title_button.sizeHint().width() - 2 * _HEADER_SPACING
        inline_width -= button_count * self.export_button.sizeHint().width()
        if label.get_text() and label.measure_line_width() >= inline_width:
            height = label.measure_text(width - _CAPTION_INDENT).height()
        previous_height = label.minimumHeight()
        if height == previous_height or (height < previous_height and not can_shrink):
            return
        label.setMinimumHeight(height)
        for layout in (self._inline_caption_layout, self._wrapped_caption_layout):
            layout.removeWidget(label)
        layout = self._wrapped_caption_layout if height else self._inline_caption_layout
        layout.insertWidget(0, label, 1)

    def _show_log(self, figure: Figure) -> bool:
        """Show `figure` in `log_view` if it is a table, and return whether it is."""
        table = find_log_table(figure)
        if table is not None and self.log_view is None:
            self.log_view = LogView(self._session)
            self._plot_layout.addWidget(self.log_view, 1)
        if self.log_view is not None:
            self.log_view.show_table(table)
        return table is not None

    def _show_choices(self, choices: tuple[Choice, ...]) -> None:
        prominent_choices = [choice for choice in choices if not choice.is_menu_only]
        list_choices = [choice for choice in prominent_choices if choice.values is not None]
        self.options_button.setVisible(
            len(list_choices) < len(prominent_choices)
            or has_menu_edits(self.figure, self._saved_values)
        )
        self._combo_box_bar.setVisible(bool(list_choices))
        if choices == self._choices:
            return
        self._choices = choices
        if [choice.key for choice in list_choices] != list(self.combo_boxes):
            self._build_combo_boxes(list_choices)
        for choice in list_choices:
            self.combo_boxes[choice.key].set_items(choice.values or {}, choice.value)

    def _build_combo_boxes(self, list_choices: list[Choice]) -> None:
        old_bar, self._combo_box_bar, layout = (
            self._combo_box_bar,
            QWidget(),
            create_hbox(spacing=6),
        )
        self.combo_boxes = {choice.key: ValueComboBox(choice.label) for choice in list_choices}
        for choice in list_choices:
            self.combo_boxes[choice.key].setObjectName(choice.key)
            self.combo_boxes[choice.key].activated.connect(self._on_choice_selected)
            layout.addWidget(create_label(choice.label, "muted"))
            layout.addWidget(self.combo_boxes[choice.key], 1)
        layout.setContentsMargins(3, 0, 3, 0)
        self._combo_box_bar.setLayout(layout)
        # The combo boxes shrink, instead of widening this card at the expense of its neighbor.
        self._combo_box_bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._body_layout.replaceWidget(old_bar, self._combo_box_bar)
        self._combo_box_bar.setVisible(bool(list_choices))
        old_bar.hide()
        old_bar.deleteLater()

    def _on_choice_selected(self) -> None:
        for key, combo_box in self.combo_boxes.items():
            if combo_box is self.sender():
                self.edit_values(gettext("Change a figure"), {key: combo_box.value})

    def _populate_options_menu(self) -> None:
        target, self._menu_target = self._menu_target, None
        self.options_menu.populate_actions(self.figure, self._saved_values, target)

    def _show_context_menu(self, position: QPoint, target: Layer | Axis | None) -> None:
        self._menu_target = target
        self.options_menu.popup(position)

    def _merge_saved_values(self) -> None:
        """Apply to `pane_state` what has changed in the project's settings, as by an undo."""
        old_values, values = self._saved_values, self._session.pane_values.get(self.pane.name, {})
        if values != old_values:
            keys = (key for key in {*old_values, *values} if values.get(key) != old_values.get(key))
            self._saved_values = values
            self._set_values(
                _apply_changes(self.pane_state.values, {key: values.get(key) for key in keys})
            )

    def _set_values(self, values: Mapping[str, str]) -> None:
        """Replace the values of `pane_state`. The zoom is kept if only overrides have changed."""
        changed_keys = {key for key, _ in values.items() ^ self.pane_state.values.items()}
        if all(map(is_override, changed_keys)):
            self._set_pane_state(replace(self.pane_state, values=values))
        else:
            # Other choices may regroup all rows, which a job must do for a large design.
            self._cached_estimators.clear()
            self._set_pane_state(PaneSettings(values))

    def _on_view_zoomed(self, view_range: ViewRange | None) -> None:
        if find_log_table(self.figure):
            return
        index = self.views.index(self.sender())  # type: ignore[arg-type]
        zoom = {} if view_range is None else {**self.pane_state.zoom, index: view_range}
        self._set_pane_state(replace(self.pane_state, zoom=zoom))

    def _set_pane_state(self, pane_state: PaneSettings) -> None:
        self.pane_state = pane_state
        self._session.frame_scheduler.request_frame()

    def _reset_pane_state(self) -> None:
        self._figure_runner.cancel_tasks()
        self._last_inputs, self.figure, self._saved_values = (), Figure(""), {}
        self.caption_label.set_text("")
        self._lay_out_caption()
        self._set_pane_state(PaneSettings())

    def _populate_pane_menu(self) -> None:
        scene, menu = self._session.build_scene(), self.title_button.menu()
        menu.clear()
        for pane in PANES.values():
            if scene is None or pane.is_applicable(scene):
                menu.addAction(escape_mnemonics(pane.title)).setData(pane.name)

    def _on_pane_action_triggered(self, action: QAction) -> None:
        self.pane_selected.emit(action.data())

    def _request_export(self) -> None:
        self.export_requested.emit(self)

    def _dispatch_press(
        self, view: PlotView, event: QMouseEvent, is_drag: bool
    ) -> DragHandler | None:
        assert view.canvas.plot is not None
        x, y, hit = view.locate_point(event.position())
        pointer = PointerEvent(
            self.pane.name,
            self.figure,
            view.canvas.plot,
            x,
            y,
            hit,
            event.modifiers(),
            view.set_overlay,
        )
        for tool in reversed(self._session.tools):
            if is_drag and (drag_handler := tool.begin_drag(pointer)):
                return drag_handler
            if not is_drag and tool.handle_click(pointer):
                break
        return None


class CardContainer(QWidget):
    """A widget that owns pane cards. Register it with `MainWindow.add_card_container`."""

    export_requested = Signal(object)
    """Carries the `PaneCard`."""

    def __init__(self) -> None:
        super().__init__()
        self.all_cards: list[PaneCard] = []
        """Every card that was added, including hidden ones."""

    def add_card(self, card: PaneCard) -> None:
        self.all_cards.append(card)
        card.export_requested.connect(self.export_requested)

    def reset_panes(self) -> None:
        """Discard the user's choice of panes, in containers that offer one."""


def _is_unchanged(new: Any, old: Any) -> bool:
    return new is old or (isinstance(new, int | tuple) and new == old)


def _list_axis_keys(figure: Figure) -> list[tuple[str, bool]]:
    axes = (axis for plot in figure.plots for axis in (plot.x, plot.y))
    return [(get_axis_key(axis), axis.is_log) for axis in axes]


def _apply_changes(values: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """Return `values` updated with `changes`, without the keys whose change is None."""
    return {key: value for key, value in {**values, **changes}.items() if value is not None}
