"""File > Generate data: its dialog and its menu action."""

from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDialog, QLabel, QLayout, QWidget

from regstudio.data.generator import GeneratorOptions
from regstudio.errors import InputError
from regstudio.gui.forms import FieldLabel, OptionEditor, create_default_editor, create_form_layout
from regstudio.gui.opening.opener import FileOpener
from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import create_button, create_hbox, create_label, create_vbox
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.project.opening import create_generated_project

_WIDTH_IN_CHARACTERS = 60


class GeneratorDialog(QDialog):
    """Validates all fields together, since the formula's domain depends on the range of x."""

    options_accepted = Signal(object)

    def __init__(self, options: GeneratorOptions, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("generator_dialog")
        self.setWindowTitle(gettext("Generate data"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.editors: dict[str, OptionEditor] = {}
        self.error_labels: dict[str, QLabel] = {}
        self._form_layout = create_form_layout()
        for name, option in get_declared_options(GeneratorOptions).items():
            editor = self.editors[name] = create_default_editor(option)
            editor.show_value(getattr(options, name))
            self.error_labels[name] = create_label(role="error", word_wrap=True)
            self._form_layout.addRow(FieldLabel(option.label), editor)
            self._form_layout.addRow("", self.error_labels[name])
            self._form_layout.setRowVisible(self.error_labels[name], False)
        summary_label = create_label(
            gettext("Each row has a random x, and y = formula + Gaussian noise."), "muted"
        )
        summary_label.setMinimumWidth(_WIDTH_IN_CHARACTERS * self.fontMetrics().averageCharWidth())
        self.generate_button = create_button(
            gettext("Generate"), gettext("Open the sample as a new table."), self.accept, "primary"
        )
        self.generate_button.setObjectName("generate_button")
        cancel_button = create_button(gettext("Cancel"), "", self.reject)
        buttons = create_hbox(None, cancel_button, self.generate_button)
        layout = create_vbox(summary_label, self._form_layout, buttons, spacing=12, margin=14)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self.generate_button.setDefault(True)

    @qt_override
    def accept(self) -> None:
        values: dict[str, Any] = {}
        errors: dict[str | None, InputError] = {}
        for name, editor in self.editors.items():
            try:
                values[name] = editor.get_value()
                editor.option.validate_value(values[name])
            except InputError as error:
                errors[name] = error
        try:
            options = None if errors else GeneratorOptions(**values)
        except InputError as error:
            options, errors[error.option_name] = None, error
        for name, label in self.error_labels.items():
            label.setText(str(errors.get(name, "")))
            self._form_layout.setRowVisible(label, name in errors)
        if options is None:
            next(editor for name, editor in self.editors.items() if name in errors).setFocus()
            return
        super().accept()
        self.options_accepted.emit(options)


class GeneratorFeature(QObject):
    def __init__(self, window: MainWindow, opener: FileOpener) -> None:
        super().__init__(window)
        self._window, self._opener = window, opener
        self._options = GeneratorOptions()
        """The initial values of the dialog: the last ones that were accepted or opened."""
        window.menus.add_action(
            "open",
            "generate_data",
            gettext("&Generate data…"),
            self.show_dialog,
            tooltip=gettext("Draw a noisy sample from a formula, so that the true curve is known."),
        )
        window.session.project_opened.connect(self._load_project_options)

    def show_dialog(self) -> None:
        dialog = GeneratorDialog(self._options, self._window)
        dialog.options_accepted.connect(self._generate_project)
        dialog.open()

    def _generate_project(self, options: GeneratorOptions) -> None:
        self._options = options
        self._opener.open_new_project(
            gettext("Generating the data…"), lambda _: create_generated_project(options)
        )

    def _load_project_options(self) -> None:
        project = self._window.session.project
        if project is not None and project.table.generated_sample is not None:
            self._options = project.table.generated_sample.options
