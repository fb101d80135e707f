"""The network diagram: a column of units per layer, joined by edges or, if wide, by a heatmap.

Column c is at x = c and spans y = 0 to 1, with its first unit at the top.
"""

from dataclasses import dataclass

import numpy as np

from regstudio.arrays import Bools, Floats, Ints
from regstudio.figures.network import get_network, has_network
from regstudio.figures.row_points import truncate_label
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Image, Layer, Plot, Points, Segments, Text
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.models.network.activations import ACTIVATIONS
from regstudio.models.network.architecture import Weights
from regstudio.models.network.model import NetworkEstimator

MAX_EDGE_COUNT = 256
"""A layer with more weights is drawn as a heatmap."""
_MAX_LABELED_INPUTS, _MAX_NAME_LENGTH = 16, 12
_MAX_NAMED_COLUMNS = 4
"""With more columns, titles are unit counts only and the caption names the activation."""
_MAX_CELLS_PER_AXIS = 256
_HEATMAP_INSET = 0.09
_MAGNITUDE_BIN_COUNT = 5
_SATURATION_RMS = 2.5
"""The magnitude at which colors saturate, as a multiple of the RMS of a layer's weights."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    network, run = get_network(scene), scene.run
    if run is None:
        parameters = network.initialize_parameters()
        notes = [gettext("starting weights")]
    else:
        parameters = run.get_parameters(scene.step)
        notes = [gettext("step {step:,}", step=run.find_snapshot_step(scene.step))]
    dead_masks = network.find_dead_units(parameters)
    diagram = _Diagram(network, network.architecture.unpack_weights(parameters), dead_masks)
    if len(diagram.widths) > _MAX_NAMED_COLUMNS:
        notes.append(ACTIVATIONS[network.options.activation].label)
    if dead_count := sum(int(dead_mask.sum()) for dead_mask in dead_masks):
        notes.append(gettext("{count:,} dead (×)", count=dead_count))
    notes.append(gettext("blue\u00a0+, orange\u00a0−"))
    return Figure(" · ".join(notes), (diagram.build_plot(),))


@dataclass(frozen=True, eq=False)
class _Diagram:
    network: NetworkEstimator
    weights: Weights
    dead_masks: list[Bools]

    @property
    def widths(self) -> tuple[int, ...]:
        return self.network.architecture.widths

    def build_plot(self) -> Plot:
        layers: list[Layer] = []
        for layer_index, (kernel, _) in enumerate(self.weights):
            if kernel.size <= MAX_EDGE_COUNT:
                layers += self._build_edges(layer_index)
            else:
                layers.append(self._build_heatmap(layer_index))
        for column in range(len(self.widths)):
            title = Text(column, -0.02, self._format_title(column), (0.5, 1), (0.8, 0.2))
            layers += [*self._build_units(column), title]
        last_column, names = len(self.weights), []
        if self.widths[0] <= _MAX_LABELED_INPUTS:
            names = [
                truncate_label(name, _MAX_NAME_LENGTH) for name in self.network.design.input_names
            ]
        margin = max(0.09 + 0.04 * max(map(len, names), default=0), 0.13)
        # Names end before the units, and leave room for their descenders.
        max_size = ((margin - 0.06) * last_column, 0.85 / self.widths[0])
        for name, y in zip(names, _compute_unit_positions(self.widths[0]), strict=False):
            layers.append(Text(-0.06 * last_column, y, name, (1, 0.5), max_size, color="muted"))
        x_axis = Axis("", (-margin * last_column, 1.1 * last_column), is_visible=False)
        y_axis = Axis("", (-0.11, 1.02), is_visible=False)
        return Plot(x_axis, y_axis, tuple(layers), tooltip_at=self._format_cell_tooltip)

    def _build_edges(self, layer_index: int) -> list[Layer]:
        """Return edges grouped by sign and ascending magnitude, as `Segments` has one style."""
        kernel = self.weights[layer_index][0]
        magnitude_bins = np.ceil(np.abs(_normalize_weights(kernel)) * _MAGNITUDE_BIN_COUNT).clip(1)
        return [
            self._build_edge_group(
                layer_index, np.argwhere(mask), magnitude_bin / _MAGNITUDE_BIN_COUNT, color
            )
            for magnitude_bin in range(1, _MAGNITUDE_BIN_COUNT + 1)
            for color, sign_mask in (("accent", kernel >= 0), ("negative", kernel < 0))
            if (mask := sign_mask & (magnitude_bins == magnitude_bin)).any()
        ]

    def _build_edge_group(
        self, layer_index: int, pairs: Ints, magnitude: float, color: str
    ) -> Segments:
        kernel = self.weights[layer_index][0]
        endpoint_y = [
            _compute_unit_positions(unit_count)[pairs[:, axis]]
            for axis, unit_count in enumerate(kernel.shape)
        ]
        return Segments(
            np.tile([layer_index, layer_index + 1.0], (len(pairs), 1)),
            np.column_stack(endpoint_y),
            # Wide lines are slow to render, and they overlap if there are many edges.
            width=0.5 + 3 * magnitude if kernel.size <= 40 else 1,
            color=color,
            opacity=0.05 + 0.9 * magnitude**1.5,
            name="weights",
            tooltip=lambda index: self._format_weight_tooltip(layer_index, *pairs[index]),
        )

    def _build_heatmap(self, layer_index: int) -> Image:
        """Return an image with one row per input, aligned with it, and one column per unit."""
        kernel = self.weights[layer_index][0]
        row_stride, column_stride = (
            -(-unit_count // _MAX_CELLS_PER_AXIS) for unit_count in kernel.shape
        )
        view_range = (layer_index + _HEATMAP_INSET, layer_index + 1 - _HEATMAP_INSET), (0.0, 1.0)
        cells = _normalize_weights(kernel[::row_stride, ::column_stride])[::-1]
        return Image(cells, view_range, color="accent", name="weights")

    def _build_units(self, column_index: int) -> list[Points]:
        unit_count = self.widths[column_index]
        is_hidden_layer = 0 < column_index <= len(self.dead_masks)
        dead_mask = (
            self.dead_masks[column_index - 1] if is_hidden_layer else np.zeros(unit_count, bool)
        )
        size = min(max(150 / unit_count, 3), 12)

        def build_points(unit_indices: Ints, is_dead: bool) -> Points:
            return Points(
                np.full(len(unit_indices), float(column_index)),
                _compute_unit_positions(unit_count)[unit_indices],
                max(size, 7) if is_dead else size,
                "cross" if is_dead else "dot",
                color="error" if is_dead else "point",
                name="dead units" if is_dead else "units",
                tooltip=lambda index: self._format_unit_tooltip(
                    column_index, int(unit_indices[index]), is_dead
                ),
            )

        groups = ((np.flatnonzero(dead_mask == is_dead), is_dead) for is_dead in (False, True))
        return [build_points(indices, is_dead) for indices, is_dead in groups if len(indices)]

    def _format_title(self, column_index: int) -> str:
        unit_count = self.widths[column_index]
        if len(self.widths) > _MAX_NAMED_COLUMNS:
            return f"{unit_count:,}"
        if column_index == len(self.weights):
            return gettext("output")
        if column_index == 0:
            return ngettext("{count:,} input", "{count:,} inputs", unit_count)
        return f"{unit_count:,} {ACTIVATIONS[self.network.options.activation].label}"

    def _format_unit_name(self, column_index: int, unit_index: int) -> str:
        design = self.network.design
        if column_index == 0:
            return design.input_names[unit_index]
        if column_index == len(self.weights):
            return design.family.link.format_response(design.target.mean_label)
        return gettext("hidden {layer}, unit {unit:,}", layer=column_index, unit=unit_index + 1)

    def _format_unit_tooltip(self, column_index: int, unit_index: int, is_dead: bool) -> str:
        lines = [self._format_unit_name(column_index, unit_index)]
        if column_index:
            bias = self.weights[column_index - 1][1][unit_index]
            lines.append(gettext("bias {value}", value=self._format_value(bias)))
        if is_dead:
            lines.append(
                ngettext(
                    "dead: its output is 0 on all {count:,} training row tried",
                    "dead: its output is 0 on all {count:,} training rows tried",
                    len(self.network.probe_rows),
                )
            )
        return "\n".join(lines)

    def _format_weight_tooltip(self, layer_index: int, source_index: int, unit_index: int) -> str:
        value = self._format_value(self.weights[layer_index][0][source_index, unit_index])
        source_name = self._format_unit_name(layer_index, source_index)
        unit_name = self._format_unit_name(layer_index + 1, unit_index)
        return f"{source_name} → {unit_name}\n" + gettext("weight {value}", value=value)

    def _format_value(self, value: float) -> str:
        text = format_number(float(value))
        return (
            gettext("{value} (standardized)", value=text) if self.network.is_standardized else text
        )

    def _format_cell_tooltip(self, x: float, y: float) -> str:
        layer_index = int(x // 1)
        x_fraction = (x % 1 - _HEATMAP_INSET) / (1 - 2 * _HEATMAP_INSET)
        if not (0 <= layer_index < len(self.weights) and 0 <= x_fraction < 1 and 0 < y <= 1):
            return ""
        input_count, unit_count = self.weights[layer_index][0].shape
        if input_count * unit_count <= MAX_EDGE_COUNT:
            return ""
        source_index = min(int((1 - y) * input_count), input_count - 1)
        return self._format_weight_tooltip(layer_index, source_index, int(x_fraction * unit_count))


def _compute_unit_positions(unit_count: int) -> Floats:
    return 1 - (np.arange(unit_count) + 0.5) / unit_count


def _normalize_weights(kernel: Floats) -> Floats:
    """Scale and clip `kernel` to [−1, 1], independently of the other layers."""
    kernel = np.nan_to_num(kernel).astype(float)
    saturation = _SATURATION_RMS * float(np.sqrt(np.mean(kernel**2)))
    normalized: Floats = np.clip(kernel / (min(saturation, np.abs(kernel).max()) or 1), -1, 1)
    return normalized


PANE = Pane("network", gettext("Network"), build_figure, has_network)
