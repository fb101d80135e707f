"""Drawing mode: adding and dragging points with the mouse, and the blank sheet."""

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence

from regstudio.data.encoding import Variable
from regstudio.errors import InputError
from regstudio.figures import drawn_points
from regstudio.figures.feature_plane import HEATMAP_DISPLAY
from regstudio.gui.plots.card import CardContainer, PaneCard
from regstudio.gui.plots.pointer import DragHandler, PointerEvent, Tool
from regstudio.gui.session_state import SessionState
from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.theme import get_icon
from regstudio.gui.widgets import create_button, create_hbox, create_label, create_vbox
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.project import edits

_MESSAGE_KEY = "drawing"
_DATA_EDIT_NOTICE = gettext(
    "Drawing is on: dragging a point on the Fit pane changes its row in the table, and a click "
    "adds one. Ctrl+Z undoes; Ctrl+D switches drawing off. Your file is never changed."
)


class _DrawingCard(PaneCard):
    """The fit pane, which shows the points on plain axes while there is no design."""

    def __init__(self, session: SessionState) -> None:
        super().__init__(session, drawn_points.PANE)
        self.title_button.hide()
        self.maximize_button.hide()

    def update_figure(self) -> None:
        project = self._session.project
        if project is None or self._session.build_scene() is not None or not self.isVisible():
            super().update_figure()
            return
        self._last_inputs = ()
        self._show_figure(
            drawn_points.build_points_figure(
                project.table, self.pane_state, str(self._session.preparation_error or "")
            )
        )
        self.export_button.setEnabled(False)


class _PointTool(Tool):
    def __init__(self, drawing: DrawingFeature, session: SessionState) -> None:
        self._drawing, self._session = drawing, session

    def handle_click(self, pointer: PointerEvent) -> bool:
        is_on_point = pointer.hit is not None and pointer.hit.row_id is not None
        if is_on_point or (axes := self._get_axis_variables(pointer)) is None:
            return False
        assert self._session.project is not None
        scene = self._session.build_scene()
        if scene is not None and (len(scene.design.variables) > 1 or axes[0].levels):
            self._session.messages.show_message(
                gettext("A click adds a point only where there is one numeric feature.")
            )
            return True
        design = scene.design if scene else None
        self._drawing.lock_axes(pointer)
        project = self._session.project
        values = drawn_points.compute_cell_values(
            project.table, axes, pointer.plot, pointer.x, pointer.y, design
        )
        try:
            self._session.apply_edit(gettext("Draw a point"), edits.add_point(project, values))
        except InputError as error:
            self._session.messages.show_error(error)
        return True

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        row_id, session = pointer.hit.row_id if pointer.hit else None, self._session
        if row_id is None or (axes := self._get_axis_variables(pointer)) is None:
            return None
        design = scene.design if (scene := session.build_scene()) else None
        assert pointer.hit is not None
        offset, has_moved = (pointer.hit.x - pointer.x, pointer.hit.y - pointer.y), False
        self._drawing.lock_axes(pointer)
        session.select_rows(np.array([row_id]))

        def move_point(x: float, y: float, released: bool) -> None:
            nonlocal has_moved
            project = session.project
            assert project is not None
            try:
                values = drawn_points.compute_cell_values(
                    project.table, axes, pointer.plot, x + offset[0], y + offset[1], design, row_id
                )
                new_project = edits.set_values(project, row_id, values)
            except InputError as error:
                session.messages.show_error(error)
                return
            if new_project is not project:
                session.apply_edit(
                    gettext("Move row {row:,}", row=row_id + 1), new_project, merge=has_moved
                )
                has_moved = True

        return move_point

    def _get_axis_variables(self, pointer: PointerEvent) -> tuple[Variable, Variable] | None:
        """Return the x and y variables, or None if `pointer` is not a drawing event."""
        session, project, scene = self._session, self._session.project, self._session.build_scene()
        has_no_modifiers = pointer.modifiers == Qt.KeyboardModifier.NoModifier
        is_drawing = self._drawing.is_active and pointer.pane_name == "fit" and has_no_modifiers
        if not (project and is_drawing) or session.live_runs:
            return None
        if scene is None:
            plot = pointer.plot
            return Variable(plot.x.label, "number"), Variable(plot.y.label, "number")
        if scene.run is not None and session.is_stale(scene.run):
            session.show_run(None)
            return None
        if any(
            choice.value == HEATMAP_DISPLAY
            for choice in pointer.figure.choices
            if choice.key == "display"
        ):
            return None  # The y axis of a heat map is a feature, not the target.
        feature_name = next((c.value for c in pointer.figure.choices if c.key == "feature"), None)
        feature = next(v for v in scene.design.variables if feature_name in (None, v.column))
        return feature, scene.design.target


class DrawingFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, session, add_action = window, window.session, window.menus.add_action
        add_action(
            "open",
            "new_blank_sheet",
            gettext("&New blank sheet"),
            self.create_blank_sheet,
            QKeySequence.StandardKey.New,
        )
        tooltip = gettext("Start with no data, and draw points with the mouse (Ctrl+N).")
        self.blank_sheet_button = create_button(
            gettext("Draw on a blank sheet"), tooltip, self.create_blank_sheet
        )
        window.start_page.button_layout.insertWidget(1, self.blank_sheet_button)
        self.draw_action = add_action(
            "rows",
            "draw_points",
            gettext("Draw &points"),
            self._apply_drawing_mode,
            "Ctrl+D",
            window.has_project,
        )
        self.draw_action.setCheckable(True)
        self._draw_button = window.data_panel.sheet.draw_button
        self._draw_button.setCheckable(True)
        self._draw_button.setStyleSheet("QToolButton:checked { border-color: palette(highlight); }")
        self._draw_button.clicked.connect(self.draw_action.trigger)
        self.draw_action.toggled.connect(self._update_draw_button)

        self.card, self.drawing_panel = _DrawingCard(session), CardContainer()
        self.drawing_panel.add_card(self.card)
        window.add_card_container(self.drawing_panel)
        hint = create_label(
            gettext("Click to add a point, drag one to move it, then press Train."), "muted"
        )
        self.done_button = create_button(
            gettext("Done"),
            gettext("Stop drawing, and show all the panes."),
            self.draw_action.trigger,
        )
        self.drawing_panel.setLayout(
            create_vbox((self.card, 1), create_hbox((hint, 1), self.done_button))
        )
        self.drawing_panel.hide()
        body = window.train_view.body_layout
        body.insertWidget(body.indexOf(window.train_view.pane_grid), self.drawing_panel, 1)
        session.tools.append(_PointTool(self, session))
        session.project_opened.connect(self._stop_drawing)
        session.runs_changed.connect(self._on_runs_changed)
        # A run that ends within its first batch of steps is never in `session.live_runs`.
        window.trainer.training_started.connect(self._hide_panel)

    @property
    def is_active(self) -> bool:
        return self.draw_action.isChecked()

    def create_blank_sheet(self) -> None:
        if self._window.confirm_close_project():
            self._window.session.open_project(edits.create_blank_project())
            self.draw_action.trigger()

    def lock_axes(self, pointer: PointerEvent) -> None:
        """Fix the view range, as a zoom does, so that an edit does not rescale the axes."""
        for card in self._window.list_visible_cards():
            if card.figure is pointer.figure:
                card.views[0].zoomed.emit(pointer.plot.view_range)

    def _apply_drawing_mode(self) -> None:
        window, project = self._window, self._window.session.project
        assert project is not None
        is_drawn_table = drawn_points.is_drawn_table(project.table)
        self._set_panel_visible(self.is_active and is_drawn_table and not window.session.live_runs)
        if self.is_active:
            window.view_tabs.setCurrentWidget(window.train_view)
            if not window.session.live_runs:
                window.session.show_run(None)
            if not is_drawn_table:
                window.train_view.pane_grid.show_pane("fit", 0)
                window.session.messages.show_message(
                    localize_key_names(_DATA_EDIT_NOTICE), is_persistent=True, key=_MESSAGE_KEY
                )
        else:
            for card in window.list_visible_cards():
                card.reset_zoom()
            window.session.messages.dismiss_message(_MESSAGE_KEY)

    def _update_draw_button(self, is_active: bool) -> None:
        self._draw_button.setChecked(is_active)
        self._draw_button.setIcon(get_icon("draw", "accent" if is_active else "muted"))

    def _stop_drawing(self) -> None:
        self.draw_action.setChecked(False)
        self._set_panel_visible(False)

    def _on_runs_changed(self) -> None:
        """Restore the pane grid when a run starts. Drawing continues on the Fit pane."""
        session, project = self._window.session, self._window.session.project
        if session.live_runs or not (project and drawn_points.is_drawn_table(project.table)):
            self._set_panel_visible(False)

    def _hide_panel(self) -> None:
        self._set_panel_visible(False)

    def _set_panel_visible(self, is_visible: bool) -> None:
        if is_visible == self.drawing_panel.isHidden():
            self._window.train_view.pane_grid.setVisible(not is_visible)
            self.drawing_panel.setVisible(is_visible)
