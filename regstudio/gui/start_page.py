"""The page shown while no project is open."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QWidget

from regstudio.gui.overrides import qt_override
from regstudio.gui.widgets import (
    SPACING,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    describe_widget,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.project.examples import Example, load_examples

_COLUMN_COUNT = 3


class _ExampleButton(QPushButton):
    def __init__(self, example: Example) -> None:
        super().__init__()
        self.example = example
        self.setObjectName(example.name)
        self.setAutoDefault(True)  # Enter activates the button, as Space does.
        describe_widget(self, example.title, example.about)
        labels = (
            create_label(example.title, "heading", word_wrap=True),
            create_label(example.summary, "muted", word_wrap=True),
        )
        for label in labels:
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setLayout(create_vbox(*labels, None, spacing=4, margin=12))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)

    @qt_override
    def sizeHint(self) -> QSize:
        width = self.fontMetrics().horizontalAdvance(
            "A line of text that is about fifty letters in its width"
        )
        return QSize(width, self.heightForWidth(width))

    @qt_override
    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.sizeHint().height())


class StartPage(QWidget):
    open_requested = Signal()
    example_selected = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.open_button = create_button(
            gettext("Open a file…"), "Ctrl+O", self.open_requested.emit, "primary"
        )
        set_object_names(open_button=self.open_button)
        self.button_layout = create_hbox(
            self.open_button, create_label(gettext("or drop a file on this window"), "muted"), None
        )
        """The row of the open button. Features add their buttons to it."""
        self.example_buttons = {
            name: _ExampleButton(example) for name, example in load_examples().items()
        }
        grid = QGridLayout()
        grid.setSpacing(SPACING)
        for index, button in enumerate(self.example_buttons.values()):
            button.clicked.connect(self._on_example_clicked)
            grid.addWidget(button, *divmod(index, _COLUMN_COUNT))
        title = create_vbox(
            create_label("regstudio", "title"),
            create_label(
                gettext("Fit a model to your table, and watch it learn step by step."), "muted"
            ),
            spacing=2,
        )
        examples_layout = create_vbox(create_label(gettext("Or try an example"), "heading"), grid)
        self.body_layout = create_vbox(title, self.button_layout, examples_layout, spacing=22)
        centered_layout = create_hbox(
            None, create_vbox(None, self.body_layout, None, None), None, margin=16
        )
        self.setLayout(create_vbox(create_scroll_area(centered_layout)))

    def _on_example_clicked(self) -> None:
        button = self.sender()
        assert isinstance(button, _ExampleButton)
        self.example_selected.emit(button.example.name)
