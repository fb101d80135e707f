"""Forms generated from declared options, with inline validation errors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QFormLayout,
    QGridLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from regstudio.errors import InputError
from regstudio.gui.option_slider import OptionSlider
from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import (
    ValueComboBox,
    create_hbox,
    create_label,
    describe_widget,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.options import Option, Options, get_declared_options

_MAX_SPIN_BOX_VALUE = 100
_SLIDER_OVERHANG = 9
"""The pixels by which a slider extends below its control."""


class OptionEditor(QWidget):
    """The control for one option."""

    edited = Signal()
    is_full_width = False
    """Whether the editor spans both form columns and has no label."""

    def __init__(self, option: Option, control: QWidget) -> None:
        super().__init__()
        self.option, self.control = option, describe_widget(control, option.label, option.help)
        self.slider: OptionSlider | None = None
        self._row_layout = create_hbox((control, 1))
        self.setLayout(self._row_layout)
        self.setFocusProxy(control)
        control.setObjectName(option.name)

    def add_slider(self) -> OptionSlider:
        """Add the option's slider along the control's bottom edge, where it needs no row."""
        self.slider = OptionSlider(self.option)
        self._row_layout.removeWidget(self.control)
        self._row_layout.addLayout(grid := QGridLayout(), 1)
        grid.setSpacing(0)
        grid.setRowStretch(0, 1)
        grid.setRowMinimumHeight(1, _SLIDER_OVERHANG)
        grid.addWidget(self.control, 0, 0)
        grid.addWidget(self.slider, 0, 0, 2, 1, Qt.AlignmentFlag.AlignBottom)
        return self.slider

    def get_value(self) -> Any:
        """Return the parsed value, or raise `InputError` if the input is invalid."""
        raise NotImplementedError

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    def relabel_choices(self, labels: Mapping[str, str]) -> None:
        """Use `labels` instead of the declared labels of those choices."""


class _CheckBoxEditor(OptionEditor):
    def __init__(self, option: Option) -> None:
        self._check_box = QCheckBox()
        super().__init__(option, self._check_box)
        self._check_box.clicked.connect(self.edited)

    def get_value(self) -> bool:
        return self._check_box.isChecked()

    def show_value(self, value: bool) -> None:
        self._check_box.setChecked(value)


class _ChoiceEditor(OptionEditor):
    def __init__(self, option: Option) -> None:
        self._combo_box = ValueComboBox(option.label)
        super().__init__(option, self._combo_box)
        self._choices = option.choices or {}
        self._combo_box.activated.connect(self.edited)

    def get_value(self) -> Any:
        return self._combo_box.value

    def show_value(self, value: Any) -> None:
        none_item = {None: self.option.placeholder.capitalize()} if self.option.is_optional else {}
        self._combo_box.set_items({**none_item, **self._choices}, value)

    def relabel_choices(self, labels: Mapping[str, str]) -> None:
        self._choices = {**(self.option.choices or {}), **labels}
        self.show_value(self.get_value())


class _SpinBox(QSpinBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @qt_override
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore `event` unless focused, so that the enclosing panel scrolls instead."""
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


class _IntegerEditor(OptionEditor):
    def __init__(self, option: Option) -> None:
        self._spin_box = _SpinBox()
        self._spin_box.setKeyboardTracking(False)
        super().__init__(option, self._spin_box)
        self._spin_box.setRange(int(option.minimum or 0), int(option.maximum or 0))
        self._spin_box.valueChanged.connect(self.edited)

    def get_value(self) -> int:
        self._spin_box.interpretText()
        return self._spin_box.value()

    def show_value(self, value: int) -> None:
        with QSignalBlocker(self._spin_box):
            self._spin_box.setValue(value)


class _TextEditor(OptionEditor):
    def __init__(self, option: Option) -> None:
        self.line_edit = QLineEdit()
        control: QWidget = self.line_edit
        if option.suggestions:
            control = combo_box = ValueComboBox(option.label)
            combo_box.setLineEdit(self.line_edit)
            # setLineEdit resets the policy to WheelFocus.
            combo_box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            combo_box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            combo_box.setCompleter(QCompleter(combo_box))
            combo_box.addItems([*filter(None, [option.placeholder]), *option.suggestions])
        super().__init__(option, control)
        self.line_edit.setPlaceholderText(option.placeholder)
        self.line_edit.editingFinished.connect(self.edited)
        if option.suggestions:
            combo_box.activated.connect(self.edited)

    def get_value(self) -> Any:
        text = self.line_edit.text()
        return self.option.parse_value("" if text == self.option.placeholder else text)

    def show_value(self, value: Any) -> None:
        if self.line_edit.text() != (text := self.option.format_value(value)):
            self.line_edit.setText(text)
            self.line_edit.setCursorPosition(0)


def create_default_editor(option: Option) -> OptionEditor:
    if option.value_type is bool:
        return _CheckBoxEditor(option)
    if option.choices:
        return _ChoiceEditor(option)
    has_small_range = option.maximum is not None and option.maximum <= _MAX_SPIN_BOX_VALUE
    if option.value_type is int and has_small_range and not option.is_optional:
        return _IntegerEditor(option)
    return _TextEditor(option)


def create_form_layout() -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(6)
    layout.setVerticalSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    return layout


class FieldLabel(QLabel):
    """A label with a common minimum width, which aligns the fields of separate forms."""

    def __init__(self, text: str) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        set_style_role(self, "muted")

    @qt_override
    def sizeHint(self) -> QSize:
        min_width = self.fontMetrics().horizontalAdvance(gettext("Learning rate")) + 2
        return super().sizeHint().expandedTo(QSize(min_width, 0))


class OptionsForm(QWidget):
    edited = Signal(object, str)
    """Carries the new options and the label of the changed option."""

    def __init__(
        self,
        groups: Sequence[str],
        editor_factory: Callable[[Option], OptionEditor] = create_default_editor,
    ) -> None:
        """Show the options whose group or name is in `groups`."""
        super().__init__()
        self._groups, self._editor_factory = groups, editor_factory
        self._options: Options | None = None
        self._invalid_names: set[str] = set()
        self._hidden_names: Collection[str] = ()
        self._layout = create_form_layout()
        self.setLayout(self._layout)
        self.editors: dict[str, OptionEditor] = {}
        self.error_labels: dict[str, QLabel] = {}
        self._revalidation_timer = QTimer(self, singleShot=True, interval=0)
        self._revalidation_timer.timeout.connect(self._revalidate_options)

    @property
    def is_empty(self) -> bool:
        return not any(map(self._is_shown, self.editors))

    def _is_shown(self, name: str) -> bool:
        is_applicable = self._options is not None and self._options.is_applicable(name)
        return is_applicable and name not in self._hidden_names

    def show_options(self, options: Options, hidden_names: Collection[str] = ()) -> None:
        """Show the applicable `options`, except those in `hidden_names`."""
        previous, self._options, self._hidden_names = self._options, options, hidden_names
        if type(options) is not type(previous):
            previous = None
            self._build_editors(options)
        for name, editor in self.editors.items():
            is_applicable, value = self._is_shown(name), getattr(options, name)
            # Keep uncommitted or invalid text until the value of its option changes.
            if previous is None or value != getattr(previous, name) or not is_applicable:
                editor.show_value(value)
                self._set_error(name, None)
            self._layout.setRowVisible(editor, is_applicable)
        if self._invalid_names and options != previous:
            self._revalidation_timer.start()

    def discard_input(self) -> None:
        """Replace invalid or uncommitted text with the current values, and clear the errors."""
        for name, editor in self.editors.items():
            editor.show_value(getattr(self._options, name))
            self._set_error(name, None)

    def commit_input(self) -> bool:
        """Commit the pending input of every editor, and return whether all of it is valid."""
        for name in list(self.editors):
            self._commit_option(name)
        return not self._invalid_names

    def _build_editors(self, options: Options) -> None:
        self.editors, self.error_labels, self._invalid_names = {}, {}, set()
        while self._layout.rowCount():
            row = self._layout.takeRow(0)
            for item in filter(None, (row.labelItem, row.fieldItem)):
                if widget := item.widget():
                    widget.hide()
                    widget.deleteLater()
        for name, option in get_declared_options(type(options)).items():
            if option.group in self._groups or name in self._groups:
                editor = self.editors[name] = self._editor_factory(option)
                editor.edited.connect(self._on_editor_edited)
                if editor.is_full_width:
                    self._layout.addRow(editor)
                else:
                    self._layout.addRow(FieldLabel(option.label), editor)
                self.error_labels[name] = create_label(role="error", word_wrap=True)
                self._layout.addRow(self.error_labels[name])

    def _revalidate_options(self) -> None:
        """Retry invalid inputs, which a change to another option may have made valid."""
        for name in sorted(self._invalid_names):
            self._commit_option(name)

    def _on_editor_edited(self) -> None:
        editor = self.sender()
        if isinstance(editor, OptionEditor) and self.editors.get(editor.option.name) is editor:
            self._commit_option(editor.option.name)

    def _commit_option(self, name: str) -> None:
        assert self._options is not None
        editor = self.editors[name]
        try:
            value = editor.get_value()
            options = self._options
            if is_changed := value != getattr(options, name):
                options = options.with_implied_values(**{name: value})
        except InputError as error:
            self._set_error(name, error)
            return
        self._set_error(name, None)
        editor.show_value(value)
        if is_changed:
            self.edited.emit(options, editor.option.label)

    def _set_error(self, name: str, error: InputError | None) -> None:
        if error:
            self._invalid_names.add(name)
        else:
            self._invalid_names.discard(name)
        self.error_labels[name].setText(str(error or ""))
        self._layout.setRowVisible(self.error_labels[name], error is not None)
