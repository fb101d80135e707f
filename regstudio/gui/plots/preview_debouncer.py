"""Postponing a figure that is too slow to rebuild for every degree of a slider drag."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from regstudio.figures.scene import Pane, Scene
from regstudio.training.protocols import get_coefficient_names

DEBOUNCE_INTERVAL_MS = 200


class PreviewDebouncer(QObject):
    """Defers previews until their coefficient names have been constant for the interval."""

    def __init__(self, on_timeout: Callable[[], None], parent: QObject) -> None:
        super().__init__(parent)
        self._coefficient_names: tuple[str, ...] = ()
        self._timer = QTimer(self, singleShot=True, interval=DEBOUNCE_INTERVAL_MS)
        self._timer.timeout.connect(on_timeout)

    def defer_scene(self, pane: Pane, scene: Scene) -> bool:
        """Record `scene`, and return whether `pane` should keep its figure until the timeout."""
        if not pane.debounces_previews:
            return False
        previous_names = self._coefficient_names
        self._coefficient_names = get_coefficient_names(scene.estimator)
        if not scene.is_preview:
            self._timer.stop()
        elif self._coefficient_names != previous_names:
            self._timer.start()
        return self._timer.isActive()
