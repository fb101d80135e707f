"""Background binning of dense point layers. A subsample is shown until the job finishes."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from regstudio.figures.density import DENSITY_THRESHOLD, SHARED_DENSITY_OPACITY, compute_density
from regstudio.figures.spec import Image, Layer, Points
from regstudio.gui.jobs import JobManager, LatestJobRunner
from regstudio.gui.plots.transform import PlotTransform, to_view

_CELL_SIZE_PIXELS = 2
_SAMPLE_SIZE = 50_000
BinnedLayers = dict[tuple[Points, PlotTransform], Layer]


class DenseLayers(QObject):
    binning_finished = Signal()

    def __init__(self, jobs: JobManager, parent: QObject) -> None:
        super().__init__(parent)
        self._binned_layers: BinnedLayers = {}
        self._sampled_keys: set[tuple[Points, PlotTransform]] = set()
        self._binning_runner = LatestJobRunner(jobs, self)
        self._binning_runner.succeeded.connect(self._on_layers_binned)

    def resolve_layers(
        self, layers: tuple[Layer, ...], transform: PlotTransform
    ) -> tuple[Layer, ...]:
        """Return `layers`, with each dense layer replaced by its binned or subsampled version."""
        keys = [
            (layer, transform)
            for layer in layers
            if isinstance(layer, Points) and len(layer.x) > DENSITY_THRESHOLD * layer.marker_share
        ]
        new_keys = [key for key in keys if key not in self._binned_layers]
        self._binned_layers = {
            key: self._binned_layers.get(key) or _bin_points(*key, _SAMPLE_SIZE) for key in keys
        }
        self._sampled_keys &= set(keys)
        self._sampled_keys |= {
            key for key in new_keys if len(key[0].x) > _SAMPLE_SIZE * key[0].marker_share
        }
        if new_keys and (pending_keys := list(self._sampled_keys)):
            self._binning_runner.submit_task(
                lambda _: {key: _bin_points(*key) for key in pending_keys}
            )
        replacements: dict[Layer, Layer] = {
            key[0]: layer for key, layer in self._binned_layers.items()
        }
        return tuple(replacements.get(layer, layer) for layer in layers)

    def _on_layers_binned(self, binned: BinnedLayers) -> None:
        self._binned_layers |= {
            key: layer for key, layer in binned.items() if key in self._binned_layers
        }
        self._sampled_keys -= set(binned)
        self.binning_finished.emit()


def _bin_points(
    layer: Points, transform: PlotTransform, max_point_count: int | None = None
) -> Layer:
    """Return a density image, or the visible points if at most `DENSITY_THRESHOLD` remain."""
    stride = (
        1
        if max_point_count is None
        else math.ceil(len(layer.x) / (max_point_count * layer.marker_share))
    )
    x, y = layer.x[::stride], layer.y[::stride]
    view_range = (left, right), (bottom, top) = transform.x.limits, transform.y.limits
    is_visible = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    if stride * np.count_nonzero(is_visible) <= DENSITY_THRESHOLD * layer.marker_share:
        return replace(layer, x=x[is_visible], y=y[is_visible], row_ids=None, tooltip=None)
    shape = (
        int(transform.height) // _CELL_SIZE_PIXELS + 1,
        int(transform.width) // _CELL_SIZE_PIXELS + 1,
    )
    x_range, y_range = (
        tuple(to_view(axis, np.array(axis.limits))) for axis in (transform.x, transform.y)
    )
    density = compute_density(
        to_view(transform.x, x), to_view(transform.y, y), (x_range, y_range), shape
    )
    opacity = SHARED_DENSITY_OPACITY if layer.marker_share < 1 else 1
    return Image(density, view_range, color=layer.color, opacity=opacity)
