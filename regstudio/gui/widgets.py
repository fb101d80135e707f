"""Shared widgets and layout factories. Their text is never interpreted as markup."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QTabBar,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from regstudio.gui.overrides import qt_override
from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.theme import get_icon, get_theme
from regstudio.i18n import gettext

SPACING = 8


def set_style_role[Widget: QWidget](widget: Widget, role: str) -> Widget:
    """Set the `role` property of `widget`, on which resources/style/window.qss selects."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
    return widget


def format_tooltip(text: str) -> str:
    """Return `text` as escaped rich text, since Qt auto-detects markup in tooltips."""
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>" if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape each & in `text`, which marks a mnemonic in buttons, menus and tabs."""
    return text.replace("&", "&&")


def describe_widget[Widget: QWidget](widget: Widget, name: str, tooltip: str = "") -> Widget:
    """Set the accessible name and the tooltip. Key combinations in `tooltip` get native names."""
    widget.setAccessibleName(name)
    widget.setToolTip(format_tooltip(localize_key_names(tooltip) or name))
    return widget


def set_object_names(**widgets: QWidget) -> None:
    """Set the object name of each widget to its keyword, which is not translated."""
    for name, widget in widgets.items():
        widget.setObjectName(name)


def create_label(text: str = "", role: str = "", word_wrap: bool = False) -> QLabel:
    label = set_style_role(QLabel(text), role)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(word_wrap)
    return label


def set_label_text(widget: QLabel, text: str) -> None:
    """Set the text of `widget`, and hide it if `text` is empty."""
    widget.setText(text)
    widget.setVisible(bool(text))


class ElidedLabel(QWidget):
    """A single-line label that elides its text. Setting the text triggers no relayout."""

    def __init__(
        self,
        role: str = "",
        alignment: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
        sample_text: str = "",
    ) -> None:
        """Reserve the width of `sample_text`, which grows if a longer text is set."""
        super().__init__()
        self._text, self._sample_text = "", sample_text
        self._alignment = alignment | Qt.AlignmentFlag.AlignVCenter
        self._style_label = create_label(role=role)
        self._style_label.setParent(self)
        self._style_label.hide()
        self._is_font_reduced = False
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def get_text(self) -> str:
        return self._text

    def set_text(self, text: str, tooltip: str = "") -> None:
        if text != self._text:
            self._text = text
            self.setToolTip(format_tooltip(tooltip or text))
            self.setAccessibleName(text)
            measure_width = self._style_label.fontMetrics().horizontalAdvance
            if self._sample_text and measure_width(text) > measure_width(self._sample_text):
                self._sample_text = f"{text} "
                self.updateGeometry()
            self.update()

    @qt_override
    def sizeHint(self) -> QSize:
        self._style_label.ensurePolished()
        metrics = self._style_label.fontMetrics()
        return QSize(metrics.horizontalAdvance(self._sample_text) + 1, metrics.height() + 2)

    @qt_override
    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        font, text = QFont(self._style_label.font()), self._text[:400]
        # Large type falls back to the normal size before it is elided. The hysteresis keeps a text
        # that changes with the step from alternating between the sizes.
        max_width = self.width() * (0.85 if self._is_font_reduced and not self._sample_text else 1)
        self._is_font_reduced = QFontMetrics(font).horizontalAdvance(text) > max_width
        if self._is_font_reduced:
            font.setPointSizeF(font.pointSizeF() / get_theme().scale)
        text = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.setPen(self._style_label.palette().color(self._style_label.foregroundRole()))
            painter.drawText(self.rect(), self._alignment | Qt.TextFlag.TextSingleLine, text)


def create_button(
    text: str, tooltip: str, on_clicked: Callable[[], object], role: str = ""
) -> QPushButton:
    button = describe_widget(
        set_style_role(QPushButton(escape_mnemonics(text)), role), text, tooltip
    )
    button.clicked.connect(on_clicked)
    return button


def create_icon_button(
    icon_name: str, tooltip: str, on_clicked: Callable[[], object] | None = None, role: str = ""
) -> QToolButton:
    button = describe_widget(set_style_role(QToolButton(), role), localize_key_names(tooltip))
    button.setIcon(get_icon(icon_name, "ink" if role else "muted"))
    if on_clicked is not None:
        button.clicked.connect(on_clicked)
    return button


class ValueComboBox(QComboBox):
    """A combo box of labeled values, whose width is independent of the labels."""

    def __init__(self, name: str, tooltip: str = "") -> None:
        super().__init__()
        describe_widget(self, name, tooltip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(20)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._labels: Mapping[Any, str] = {}

    def set_items(self, labels: Mapping[Any, str], value: Any) -> None:
        if list(labels.items()) != list(self._labels.items()):
            self._labels = labels
            self.clear()
            self.addItems(list(labels.values()))
        self.setCurrentIndex(self.find_value(value))

    def find_value(self, value: Any) -> int:
        """Return the index of the item for `value`, or -1 if there is none."""
        return list(self._labels).index(value) if value in self._labels else -1

    @property
    def value(self) -> Any:
        return list(self._labels)[self.currentIndex()] if self.currentIndex() >= 0 else None

    @qt_override
    def initStyleOption(self, option: QStyleOptionComboBox) -> None:
        """Elide the current text, which Qt would clip."""
        super().initStyleOption(option)
        field = (QStyle.ComplexControl.CC_ComboBox, option, QStyle.SubControl.SC_ComboBoxEditField)
        width = self.style().subControlRect(*field, self).width()
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideRight, width
        )

    @qt_override
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore `event` unless focused, so that the enclosing panel scrolls instead."""
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()

    @qt_override
    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 600))
        super().showPopup()


class CollapsibleSection(QWidget):
    """A heading that shows or hides the rarely needed `content`."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self.content = content
        self.toggle_button = describe_widget(
            set_style_role(QToolButton(), "fold"),
            title,
            gettext("Show or hide: {title}", title=title),
        )
        self.toggle_button.setText(title)
        self.toggle_button.setCheckable(True)
        self.toggle_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toggle_button.toggled.connect(self._set_expanded)
        self.setLayout(create_vbox(self.toggle_button, content, spacing=4))
        self._set_expanded(False)

    def _set_expanded(self, is_expanded: bool) -> None:
        self.toggle_button.setIcon(get_icon("unfolded" if is_expanded else "folded"))
        self.content.setVisible(is_expanded)


class TabBar(QTabBar):
    """A tab bar whose tabs have untranslated names."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__(drawBase=False, expanding=False)
        self.setAccessibleName(accessible_name)
        self._tab_names: list[str] = []

    @property
    def current_name(self) -> str:
        return self._tab_names[self.currentIndex()]

    def add_tab(self, name: str, title: str, tooltip: str) -> None:
        self._tab_names.append(name)
        self.setTabToolTip(self.addTab(title), format_tooltip(tooltip))

    def select_tab(self, name: str) -> None:
        self.setCurrentIndex(self._tab_names.index(name))


class TabWidget(QTabWidget):
    """A tab widget whose pages are identified by their object names."""

    def __init__(self, accessible_name: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.tabBar().setAccessibleName(accessible_name)
        self.tabBar().setDrawBase(False)
        self.tabBar().setExpanding(False)
        self.currentChanged.connect(self._focus_page)

    @property
    def page_names(self) -> list[str]:
        pages = map(self.widget, range(self.count()))
        return [page.objectName() for page in pages if page is not None]

    def add_page(self, name: str, title: str, page: QWidget, tooltip: str) -> None:
        page.setObjectName(name)
        self.setTabToolTip(self.addTab(page, title), format_tooltip(tooltip))

    def show_page(self, name: str) -> None:
        self.setCurrentIndex(self.page_names.index(name))

    def _focus_page(self) -> None:
        """Move the focus to the new page: Qt gives it to a child, possibly a text field."""
        page, focused = self.currentWidget(), self.window().focusWidget()
        if page is not None and focused is not None and page.isAncestorOf(focused):
            page.setFocus()


LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""A widget or layout, optionally with its stretch factor. None is a stretching spacer."""


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], spacing: int, margin: int
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for entry in items:
        item, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QWidget):
            layout.addWidget(item, stretch)
        else:
            layout.addLayout(item, stretch)
    return layout


def create_hbox(*items: LayoutItem, spacing: int = SPACING, margin: int = 0) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, spacing, margin)


def create_vbox(*items: LayoutItem, spacing: int = SPACING, margin: int = 0) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, spacing, margin)


class Card(QFrame):
    """A rounded panel."""

    def __init__(self) -> None:
        super().__init__()
        set_style_role(self, "card")


class Placeholder(Card):
    """A card with a message, shown while a view has no content."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.message_label = create_label(text, "muted", word_wrap=True)
        self.message_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(create_vbox(self.message_label, margin=24))


class _ScrollArea(QScrollArea):
    """A scroll area with its content's current size hint. `QScrollArea` caches the first one."""

    @qt_override
    def sizeHint(self) -> QSize:
        return content.sizeHint() if (content := self.widget()) else QSize()

    @qt_override
    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().event(event)


def create_scroll_area(layout: QLayout) -> QScrollArea:
    """Return a vertical scroll area that contains `layout`."""
    content, area = set_style_role(QWidget(), "scrolled"), _ScrollArea()
    content.setLayout(layout)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area
