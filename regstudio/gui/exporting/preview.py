"""The export preview, rendered by the same code as the exported file."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from regstudio.export.animation import (
    ANIMATION_SUFFIXES,
    FrameRenderer,
    Timing,
    compute_animation_layout,
    schedule_frames,
    write_animation,
)
from regstudio.export.destination import Destination
from regstudio.export.figure import compute_figure_layout, render_figure, write_figure
from regstudio.export.page_layout import View
from regstudio.export.style import POINTS_PER_UNIT, Style
from regstudio.figures.scene import Scene
from regstudio.gui.overrides import qt_override
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import describe_widget
from regstudio.i18n import gettext

_METERS_PER_INCH = 0.0254


@dataclass(frozen=True)
class ExportRequest:
    """The settings selected in the figure dialog."""

    views: tuple[View, ...]
    scene: Scene
    style: Style
    timing: Timing
    suffix: str

    @property
    def is_animation(self) -> bool:
        return self.suffix in ANIMATION_SUFFIXES

    def write_file(self, destination: Destination) -> str:
        """Write the format given by the suffix of `destination.path`. Return a note or ""."""
        scene = self._complete_scene(destination.on_progress)
        if destination.path.suffix.lower() not in ANIMATION_SUFFIXES:
            return write_figure(self.views, scene, self.style, destination)
        write_animation(self.views, scene, self.style, self.timing, destination)
        return ""

    def render_image(self, on_progress: Callable[[float], None]) -> QImage:
        from PIL import Image

        scene = self._complete_scene(on_progress)
        # Pillow releases the GIL while decoding. Qt does not, which would block the GUI thread.
        png_data = render_figure(self.views, scene, self.style, "png").data
        with Image.open(io.BytesIO(png_data)) as png:
            image, dpi = _to_qimage(np.asarray(png.convert("RGBA"))), png.info["dpi"][0]
        image.setDotsPerMeterX(round(dpi / _METERS_PER_INCH))
        image.setDotsPerMeterY(image.dotsPerMeterX())
        return image

    def render_preview(self, width: float, height: float) -> tuple[QImage, str]:
        """Return an image of about `width` × `height` pixels, and the export's size as text."""
        compute_layout = compute_animation_layout if self.is_animation else compute_figure_layout
        layout = compute_layout(len(self.views), self.style)
        dpi = 72 * min(width / layout.width, height / layout.height)
        style, unit = self.style.with_values(dpi=min(max(int(dpi), 30), 600)), self.style.unit
        points_per_unit = POINTS_PER_UNIT[unit]
        size_texts = [
            f"{layout.width / points_per_unit:.3g} × {layout.height / points_per_unit:.3g} {unit}"
        ]
        if self.suffix not in (".svg", ".pdf"):
            pixel_width, pixel_height = layout.pixel_size
            size_texts.append(
                gettext("{width:,} × {height:,} pixels", width=pixel_width, height=pixel_height)
            )
        if not self.is_animation:
            rendered = render_figure(self.views, self.scene, style, "png")
            return QImage.fromData(rendered.data), " · ".join(
                filter(None, [*size_texts, rendered.note])
            )
        schedule = schedule_frames(self.scene, self.timing)
        duration = sum(frame_count for _, frame_count in schedule) / self.timing.fps
        size_texts.append(gettext("{duration:.3g} seconds", duration=duration))
        frame = FrameRenderer(self.views, self.scene, style).render_frame(
            schedule[len(schedule) // 6][0]
        )
        return _to_qimage(frame), " · ".join(size_texts)

    def _complete_scene(self, on_progress: Callable[[float], None]) -> Scene:
        scene = self.scene
        for view in self.views:
            scene = view.pane.complete_scene(scene, view.settings, on_progress)
        return scene


def _to_qimage(pixels: np.typing.NDArray[np.uint8]) -> QImage:
    height, width, _ = pixels.shape
    return QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).copy()


class FigurePreview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        describe_widget(self, gettext("Preview"), gettext("The file as it will look."))
        self.setMinimumSize(420, 300)
        self.image = QImage()

    def show_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    @qt_override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(get_theme().get_color("muted"))
            if self.image.isNull():
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, gettext("Drawing…"))
                return
            image_rect = QRect()
            image_rect.setSize(
                self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            image_rect.moveCenter(self.rect().center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(image_rect, self.image)
            painter.setPen(get_theme().get_color("border"))
            painter.drawRect(image_rect.adjusted(0, 0, -1, -1))
