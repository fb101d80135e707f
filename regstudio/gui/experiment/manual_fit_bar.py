"""The sliders and buttons of manual fitting, shown instead of the timeline."""

import math

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QSlider, QWidget

from regstudio.analysis.manual_fit import (
    MAX_COEFFICIENT,
    PIN_NAMES,
    LineCoefficients,
    ManualFit,
    round_to_scale,
)
from regstudio.data.design import Design
from regstudio.errors import InputError
from regstudio.figures.spec import Range
from regstudio.gui.theme import get_icon
from regstudio.gui.widgets import (
    SPACING,
    Card,
    ValueComboBox,
    create_button,
    create_hbox,
    create_icon_button,
    create_label,
    describe_widget,
)
from regstudio.i18n import gettext
from regstudio.options import Option

_SLIDER_STEP_COUNT = 600


class CoefficientSlider(QWidget):
    """A slider and a text field for one coefficient."""

    value_changed = Signal(float)
    input_rejected = Signal(object)

    def __init__(self, symbol: str, description: str) -> None:
        super().__init__()
        self._option = Option(
            symbol, description, minimum=-MAX_COEFFICIENT, maximum=MAX_COEFFICIENT, value_type=float
        )
        self._value, self._limits = math.nan, (0.0, 1.0)
        slider_name = gettext("{symbol} slider", symbol=symbol)
        self.slider = describe_widget(QSlider(Qt.Orientation.Horizontal), slider_name, description)
        self.slider.setRange(0, _SLIDER_STEP_COUNT)
        self.slider.setPageStep(_SLIDER_STEP_COUNT // 20)
        self.field = describe_widget(QLineEdit(), symbol, description)
        self.field.setFixedWidth(self.fontMetrics().horizontalAdvance("8" * 10))
        symbol_label = create_label(symbol, "heading")
        symbol_label.setFixedWidth(self.fontMetrics().height())
        self.setLayout(create_hbox(symbol_label, (self.slider, 1), self.field, spacing=6))
        self.slider.valueChanged.connect(self._on_slider_moved)
        self.field.editingFinished.connect(self._commit_text)

    def show_value(self, value: float, limits: Range) -> None:
        self._value, self._limits = value, limits
        self.field.setText(f"{value:.6g}")
        self.field.setCursorPosition(0)
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                fraction = (value - limits[0]) / (limits[1] - limits[0])
                self.slider.setValue(round(_SLIDER_STEP_COUNT * fraction))

    def _on_slider_moved(self, slider_value: int) -> None:
        low, high = self._limits
        value = low + (high - low) * slider_value / _SLIDER_STEP_COUNT
        self.value_changed.emit(round_to_scale(value, (high - low) / 10))

    def _commit_text(self) -> None:
        if not self.field.isModified():
            return
        try:
            value = self._option.parse_value(self.field.text().replace("−", "-"))
            self._option.validate_value(value)
        except InputError as error:
            self.show_value(self._value, self._limits)
            self.input_rejected.emit(error)
        else:
            self.value_changed.emit(value)


class ManualFitBar(Card):
    line_changed = Signal(object)
    """Emitted with the new `LineCoefficients`."""
    pin_toggled = Signal()
    descent_requested = Signal()
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._line = LineCoefficients(0, 0)
        self.slope_slider = CoefficientSlider("w", gettext("The line's slope."))
        self.intercept_slider = CoefficientSlider("b", gettext("The line's height at 0."))
        self.pin_button = create_button(
            gettext("Pin"), gettext("Keep this line on show, to compare."), self.pin_toggled.emit
        )
        self.pin_button.setMinimumWidth(self.fontMetrics().horizontalAdvance(gettext("Unpin")) + 28)
        self.pinned_selector = ValueComboBox(
            gettext("Pinned lines"), gettext("Take up a pinned line again.")
        )
        self.pinned_selector.setPlaceholderText(gettext("Pinned"))
        self.descend_button = create_button(
            gettext("Descend from here"),
            gettext("Train, starting from this line."),
            self.descent_requested.emit,
        )
        self.descend_button.setIcon(get_icon("play", "ink"))
        self.close_button = create_icon_button(
            "close", gettext("Stop fitting by hand"), self.dismissed.emit
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(SPACING + 3, SPACING - 2, SPACING, SPACING - 2)
        grid.setVerticalSpacing(4)
        grid.addWidget(self.slope_slider, 0, 0)
        grid.addWidget(self.intercept_slider, 1, 0)
        pin_row = create_hbox(
            self.pin_button, (self.pinned_selector, 1), self.close_button, spacing=4
        )
        grid.addLayout(pin_row, 0, 1)
        grid.addWidget(self.descend_button, 1, 1)
        grid.setColumnStretch(0, 1)
        self.slope_slider.value_changed.connect(self._on_slope_changed)
        self.intercept_slider.value_changed.connect(self._on_intercept_changed)
        self.pinned_selector.activated.connect(self._on_pinned_line_selected)

    def show_manual_fit(self, design: Design, manual_fit: ManualFit) -> None:
        self._line = line = manual_fit.line
        for slider, value, limits in zip(
            (self.intercept_slider, self.slope_slider),
            line,
            manual_fit.compute_limits(design),
            strict=True,
        ):
            slider.show_value(value, (float(limits[0]), float(limits[1])))
        self.pin_button.setText(
            gettext("Unpin") if line in manual_fit.pinned_lines else gettext("Pin")
        )
        self.pin_button.setEnabled(
            line in manual_fit.pinned_lines or len(manual_fit.pinned_lines) < len(PIN_NAMES)
        )
        pins = zip(PIN_NAMES, manual_fit.pinned_lines, strict=False)
        labels = {pin: gettext("Line {name}", name=name) for name, pin in pins}
        self.pinned_selector.set_items(labels, line)
        self.pinned_selector.setEnabled(bool(labels))

    def _on_slope_changed(self, w: float) -> None:
        self.line_changed.emit(self._line._replace(w=w))

    def _on_intercept_changed(self, b: float) -> None:
        self.line_changed.emit(self._line._replace(b=b))

    def _on_pinned_line_selected(self) -> None:
        self.line_changed.emit(self.pinned_selector.value)
