"""Manual fitting of a line, by dragging on the Fit or loss surface pane or with sliders."""

from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt

from regstudio.analysis.manual_fit import (
    PIN_NAMES,
    LineCoefficients,
    ManualFit,
    build_mean_line,
    build_rounded_line,
    is_simple_regression,
    round_to_scale,
)
from regstudio.data.scaling import fit_scalers
from regstudio.figures import fit, slices, surface
from regstudio.figures.manual_fit import compute_handle_positions, get_manual_fit
from regstudio.figures.row_points import build_feature_grid
from regstudio.figures.scene import PaneSettings
from regstudio.gui.experiment.manual_fit_bar import ManualFitBar
from regstudio.gui.experiment.start_point import train_from_coefficients
from regstudio.gui.plots.pointer import DragHandler, PointerEvent, Tool
from regstudio.gui.widgets import create_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.linear import LinearEstimator
from regstudio.models.unpenalized import LinearOptions
from regstudio.training.estimator import Estimator

_TOOLTIP = gettext("Drag a straight line through the points yourself, and see its error (F7).")
_DRAG_TOLERANCE = 0.05
"""The maximum distance from the line at which a drag starts, as a fraction of the y range."""


class ManualFitTool(QObject, Tool):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        session = window.session
        self._window, self._session = window, session
        self._is_active = self._is_activation_pending = False
        self._manual_fit: ManualFit | None = None
        """Retained while the mode is inactive, so that the pinned lines persist."""
        self._column_names: object = None
        self.button = create_button(gettext("By hand"), _TOOLTIP, self.toggle_mode, "narrow")
        self.button.hide()
        window.model_panel.button_layout.addWidget(self.button)
        self.bar = ManualFitBar()
        self.bar.hide()
        window.train_view.body_layout.addWidget(self.bar)
        self._action = window.menus.add_action(
            "experiment",
            "manual_fit",
            gettext("Fit by &hand"),
            self.toggle_mode,
            "F7",
            window.has_project,
            _TOOLTIP,
        )
        self._action.setCheckable(True)
        self.bar.line_changed.connect(self.set_line)
        self.bar.pin_toggled.connect(self._toggle_pin)
        self.bar.descent_requested.connect(self._start_descent)
        self.bar.dismissed.connect(self.toggle_mode)
        for slider in (self.bar.slope_slider, self.bar.intercept_slider):
            slider.input_rejected.connect(session.messages.show_error)
        session.next_estimator_changed.connect(self._update_controls)
        session.runs_changed.connect(self._exit_if_run_selected)
        session.project_opened.connect(self._reset_state)
        window.trainer.state_changed.connect(self._activate_if_idle)
        session.tools.append(self)

    def toggle_mode(self) -> None:
        session, next_estimator = self._session, self._session.next_estimator
        if self._is_active:
            self.exit_mode()
            session.show_run(session.runs[-1].number if session.runs else None)
        elif next_estimator is not None and not next_estimator.design.family.loss.is_quadratic:
            session.messages.show_message(
                gettext("Fitting by hand is for least squares. Choose the gaussian family.")
            )
        elif next_estimator is not None and len(next_estimator.design.input_names) != 1:
            session.messages.show_message(
                gettext("Fitting by hand needs one feature. Leave just one ticked under From.")
            )
        else:
            self.enter_mode()
        self._action.setChecked(self._is_active)

    def enter_mode(self, manual_fit: ManualFit | None = None) -> None:
        """Select a degree-1 linear model with squared loss, and deselect the current run."""
        session, project = self._session, self._session.project
        assert project is not None
        session.messages.dismiss_transient_message()
        options = project.options_by_model.get(LinearEstimator.name) or LinearOptions()
        options = options.with_values(loss="mse")
        if (line_options := options.with_values(degree=1, intercept=True, terms="")) != options:
            options = line_options.with_values(start="")
        if (project.model, project.options) != (LinearEstimator.name, options):
            session.apply_edit(
                gettext("Fit by hand"), project.with_model(LinearEstimator.name, options)
            )
        if manual_fit is not None:
            self._manual_fit, self._column_names = manual_fit, None
        self._window.view_tabs.setCurrentWidget(self._window.train_view)
        self._is_activation_pending = True
        self._window.trainer.stop_training()
        self._activate_if_idle()

    def exit_mode(self) -> None:
        self._is_active = self._is_activation_pending = False
        self._update_controls()

    def set_line(self, line: LineCoefficients) -> None:
        if self._manual_fit is not None:
            self._session.messages.dismiss_transient_message()
            self._manual_fit = replace(self._manual_fit, line=line)
            self._update_controls()

    def handle_click(self, pointer: PointerEvent) -> bool:
        """Select the clicked pinned line, or set the coefficients from a clicked loss plot."""
        if self._get_estimator(pointer) is None or self._manual_fit is None:
            return False
        lines_by_pin_name = dict(zip(PIN_NAMES, self._manual_fit.pinned_lines, strict=False))
        if pointer.hit and pointer.hit.layer.name in lines_by_pin_name:
            self.set_line(lines_by_pin_name[pointer.hit.layer.name])
        elif pointer.pane_name in (surface.PANE.name, slices.PANE.name):
            self._begin_coefficient_drag(pointer)(pointer.x, pointer.y, True)
        else:
            return False
        return True

    def begin_drag(self, pointer: PointerEvent) -> DragHandler | None:
        if (estimator := self._get_estimator(pointer)) is None:
            return None
        if pointer.pane_name == fit.PANE.name:
            return self._begin_line_drag(estimator, pointer)
        if pointer.pane_name in (surface.PANE.name, slices.PANE.name):
            return self._begin_coefficient_drag(pointer)
        return None

    def _get_estimator(self, pointer: PointerEvent) -> Estimator[Any] | None:
        """Return the manual fit's estimator, or None if this tool does not handle `pointer`."""
        scene = self._session.build_scene()
        is_unmodified = pointer.modifiers == Qt.KeyboardModifier.NoModifier
        return scene.estimator if is_unmodified and scene and get_manual_fit(scene) else None

    def _begin_line_drag(
        self, estimator: Estimator[Any], pointer: PointerEvent
    ) -> DragHandler | None:
        """Return a handler that translates the line near its center, and otherwise rotates it."""
        assert self._manual_fit is not None
        design = estimator.design
        (b, w) = self._manual_fit.line
        (x_range, y_range) = pointer.plot.view_range
        x_positions = np.append(compute_handle_positions(design, x_range), pointer.x)
        left, right, grab_x = build_feature_grid(design, 0, x_positions)[:, 0]
        if design.variables[0].levels:
            grab_x = pointer.x
        if abs(w * grab_x + b - pointer.y) > _DRAG_TOLERANCE * (y_range[1] - y_range[0]):
            return None
        grab_fraction = (grab_x - left) / (right - left)
        pivot = right if grab_fraction < 0.5 else left

        def update_line(x: float, y: float, is_released: bool) -> None:
            delta_y = y - pointer.y
            if 0.25 < grab_fraction < 0.75:
                self.set_line(LineCoefficients(build_rounded_line(design, 0, 0, b + delta_y).b, w))
            else:
                self.set_line(
                    build_rounded_line(design, w + delta_y / (grab_x - pivot), pivot, w * pivot + b)
                )

        return update_line

    def _begin_coefficient_drag(self, pointer: PointerEvent) -> DragHandler:
        """Return a handler that sets the coefficients on the axes of `pointer.plot`."""
        settings = PaneSettings({choice.key: choice.value for choice in pointer.figure.choices})

        def update_standardized(x: float, y: float, is_released: bool) -> None:
            if (scene := self._session.build_scene()) is None or not get_manual_fit(scene):
                return
            x_range, y_range = view_range = pointer.plot.view_range
            b, w = surface.compute_coefficients_at(
                scene, settings, view_range, np.clip(x, *x_range), np.clip(y, *y_range)
            )
            # Rounding w pivots the line at the mean of the feature, where the fit is unaffected.
            pivot = float(fit_scalers(scene.design, True, True)[0].center[0])
            self.set_line(build_rounded_line(scene.design, w, pivot, w * pivot + b))

        if settings.values.get("standardized"):
            return update_standardized

        def update_coefficients(x: float, y: float, is_released: bool) -> None:
            assert self._manual_fit is not None
            values = {
                axis.label: round_to_scale(np.clip(value, *axis.limits), np.ptp(axis.limits) / 10)
                for axis, value in ((pointer.plot.x, x), (pointer.plot.y, y))
                if axis.label in LineCoefficients._fields
            }
            self.set_line(self._manual_fit.line._replace(**values))

        return update_coefficients

    def _toggle_pin(self) -> None:
        assert self._manual_fit is not None
        line, pinned_lines = self._manual_fit.line, self._manual_fit.pinned_lines
        other_lines = tuple(pin for pin in pinned_lines if pin != line)
        self._manual_fit = replace(
            self._manual_fit,
            pinned_lines=other_lines if line in pinned_lines else (*pinned_lines, line),
        )
        self._update_controls()

    def _start_descent(self) -> None:
        assert self._manual_fit is not None and self._session.next_estimator is not None
        train_from_coefficients(
            self._window, self._session.next_estimator, np.array(self._manual_fit.line)
        )

    def _activate_if_idle(self) -> None:
        """Activate the mode once the trainer is idle, because a run is selected when it ends."""
        if self._is_activation_pending and not self._window.trainer.is_busy:
            self._session.show_run(None)
            self._is_active, self._is_activation_pending = True, False
            self._update_controls()

    def _exit_if_run_selected(self) -> None:
        if self._is_active and self._session.run is not None:
            self.exit_mode()

    def _reset_state(self) -> None:
        self._manual_fit = None
        self.exit_mode()

    def _update_controls(self) -> None:
        session = self._session
        estimator = self._session.next_estimator
        project = self._session.project
        self.button.setVisible(
            estimator is not None
            and len(estimator.design.input_names) == 1
            and estimator.design.family.loss.is_quadratic
        )
        is_estimator_current = (
            estimator is not None and project is not None and estimator.options == project.options
        )
        is_line = estimator is not None and is_simple_regression(estimator)
        if (is_estimator_current and not is_line) or session.preparation_error:
            self._is_active = False
        is_visible = self._is_active and is_line
        if is_visible:
            assert estimator is not None
            design = estimator.design
            column_names = (design.target, design.input_names)
            if self._manual_fit is None or self._column_names not in (None, column_names):
                self._manual_fit = ManualFit(build_mean_line(design))
            self._manual_fit = self._manual_fit.with_expanded_limits(design)
            self._column_names = column_names
            self.bar.show_manual_fit(design, self._manual_fit)
        session.set_manual_fit(self._manual_fit if is_visible else None)
        self._window.train_view.timeline.setVisible(not is_visible)
        self.bar.setVisible(is_visible)
        self._action.setChecked(self._is_active)
