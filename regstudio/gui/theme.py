"""The color scheme, the font scale, and icons in theme colors."""

import tomllib
from functools import cache
from string import Template

from PySide6.QtCore import QObject, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

from regstudio.figures.palette import get_role_colors, resolve_color
from regstudio.gui.overrides import qt_override
from regstudio.resources import get_resource_path

LARGE_FONT_SCALE = 1.35
_PRESENTATION_LINE_FACTOR = 1.5
_PALETTE = {
    QPalette.ColorRole.Window: "window",
    QPalette.ColorRole.WindowText: "ink",
    QPalette.ColorRole.Base: "paper",
    QPalette.ColorRole.AlternateBase: "stripe",
    QPalette.ColorRole.Text: "ink",
    QPalette.ColorRole.PlaceholderText: "muted",
    QPalette.ColorRole.Button: "paper",
    QPalette.ColorRole.ButtonText: "ink",
    QPalette.ColorRole.Highlight: "accent",
    QPalette.ColorRole.HighlightedText: "on_accent",
    QPalette.ColorRole.Link: "accent",
}


class Theme(QObject):
    changed = Signal()

    def __init__(self, application: QApplication) -> None:
        super().__init__(application)
        self._application = application
        self._point_size = max(application.font().pointSizeF(), 9.5)
        self.mode = "system"
        """"system", "light" or "dark"."""
        self.uses_large_font = False
        self._presentation_scale: float | None = None
        self.is_dark = False
        application.setStyle("Fusion")
        application.styleHints().colorSchemeChanged.connect(self._apply_appearance)
        self._apply_appearance()

    @property
    def scale(self) -> float:
        """The scale factor of fonts and markers."""
        return self._presentation_scale or (LARGE_FONT_SCALE if self.uses_large_font else 1.0)

    @property
    def line_scale(self) -> float:
        """The scale factor of line widths."""
        return self.scale * (_PRESENTATION_LINE_FACTOR if self._presentation_scale else 1.0)

    def set_presentation_scale(self, scale: float | None) -> None:
        """Override the font scale and thicken lines. None restores the user's appearance."""
        if scale != self._presentation_scale:
            self._presentation_scale = scale
            self._apply_appearance()

    def set_appearance(self, mode: str, uses_large_font: bool) -> None:
        if (mode, uses_large_font) != (self.mode, self.uses_large_font):
            self.mode, self.uses_large_font = mode, uses_large_font
            self._apply_appearance()

    def get_color(self, role: str, opacity: float = 1.0) -> QColor:
        color = QColor(resolve_color(role, self.is_dark))
        color.setAlphaF(opacity)
        return color

    def _apply_appearance(self) -> None:
        application = self._application
        is_system_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.is_dark = is_system_dark if self.mode == "system" else self.mode == "dark"
        palette = QPalette(self.get_color("window"))
        for role, name in _PALETTE.items():
            palette.setColor(role, self.get_color(name))
        application.setPalette(palette)
        font, size = application.font(), self._point_size * self.scale
        font.setFamilies(list(dict.fromkeys(["Inter", *font.families()])))
        font.setPointSizeF(size)
        application.setFont(font)
        template = Template(get_resource_path("style", "window.qss").read_text("utf-8"))
        sizes = {"large": round(1.35 * size), "title": round(2.2 * size)}
        directory = get_resource_path("style").as_posix()
        application.setStyleSheet(
            template.substitute(get_role_colors(self.is_dark), style_directory=directory, **sizes)
        )
        self.changed.emit()


@cache
def get_theme() -> Theme:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return Theme(application)


@cache
def _get_svg_renderer(name: str, color: str) -> QSvgRenderer:
    body = _load_icon_bodies()[name].replace("INK", color)
    return QSvgRenderer(
        f'<svg viewBox="0 0 16 16"><g fill="none" stroke="{color}" stroke-width="1.3" '
        f'stroke-linecap="round" stroke-linejoin="round">{body}</g></svg>'.encode(),
        get_theme(),
    )


@cache
def _load_icon_bodies() -> dict[str, str]:
    return tomllib.loads(get_resource_path("style", "icons.toml").read_text("utf-8"))


class _ThemedIconEngine(QIconEngine):
    """Renders SVG at paint time, so that icons follow the theme and the device pixel ratio."""

    def __init__(self, name: str, role: str) -> None:
        super().__init__()
        self._name, self._role = name, role
        self._pixmaps: dict[object, QPixmap] = {}

    @qt_override
    def clone(self) -> QIconEngine:
        return _ThemedIconEngine(self._name, self._role)

    @qt_override
    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        role = "border" if mode == QIcon.Mode.Disabled else self._role
        _get_svg_renderer(self._name, resolve_color(role, get_theme().is_dark)).render(
            painter, QRectF(rect)
        )

    @qt_override
    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        key = (size.width(), size.height(), mode, get_theme().is_dark)
        if key not in self._pixmaps:
            pixmap = self._pixmaps[key] = QPixmap(size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                self.paint(painter, pixmap.rect(), mode, state)
        return self._pixmaps[key]


@cache
def get_icon(name: str, role: str = "muted") -> QIcon:
    return QIcon(_ThemedIconEngine(name, role))
