"""Hidden layers, renamed legend entries and renamed axes, for the figure of any pane.

Each override is a pane setting named by a prefix and a key: `hide.confidence`, `label.curve` or
`title.dose`. The label of a legend entry may be empty, which removes the entry.
"""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from regstudio.figures.spec import Axis, Figure, Layer, Plot, Points
from regstudio.project.pane_values import HIDE_PREFIX, LABEL_PREFIX, TITLE_PREFIX
from regstudio.training.run import Run

_relabeled_layers: WeakKeyDictionary[Layer, Layer] = WeakKeyDictionary()


def is_override(setting_key: str) -> bool:
    return setting_key.startswith((HIDE_PREFIX, LABEL_PREFIX, TITLE_PREFIX))


def get_layer_key(layer: Layer) -> str:
    """Return `layer.key`, else `layer.name`, else its type and color role, as in "line-muted"."""
    return layer.key or layer.name or f"{type(layer).__name__.lower()}-{layer.color.split('*')[0]}"


def get_run_key(run: Run) -> str:
    """Return the key of the layers that represent `run`, which survives renaming the run."""
    return f"run-{run.number}"


def get_legend_key(layer: Layer) -> str:
    """Return the key of the legend entry that represents `layer`."""
    return layer.level_key or get_layer_key(layer)


def get_axis_key(axis: Axis) -> str:
    """Return the default title of `axis`, so that a new title never labels another quantity."""
    return axis.default_label or axis.label


def list_layers(figure: Figure) -> list[Layer]:
    """Return the visible and the hidden layers of all plots."""
    return [*(layer for plot in figure.plots for layer in plot.layers), *figure.hidden_layers]


def list_override_keys(figure: Figure) -> list[str]:
    """Return the settings that hide or rename a part of `figure`."""
    layers = list_layers(figure)
    axes = (axis for plot in figure.plots for axis in (plot.x, plot.y))
    keys = [
        *(HIDE_PREFIX + get_key(layer) for get_key in _KEY_GETTERS for layer in layers),
        *(LABEL_PREFIX + get_legend_key(layer) for layer in layers if layer.label),
        *(TITLE_PREFIX + get_axis_key(axis) for axis in axes if axis.is_visible and axis.label),
    ]
    return list(dict.fromkeys(keys))


def apply_overrides(figure: Figure, values: Mapping[str, str]) -> Figure:
    """Return `figure` with the overrides in `values`, and with one legend entry per level."""
    hidden_layers: list[Layer] = []
    plots = tuple(_apply_plot_overrides(plot, values, hidden_layers) for plot in figure.plots)
    return replace(figure, plots=plots, hidden_layers=(*figure.hidden_layers, *hidden_layers))


def _apply_plot_overrides(
    plot: Plot, values: Mapping[str, str], hidden_layers: list[Layer]
) -> Plot:
    """Return `plot` without its hidden layers, which are appended to `hidden_layers`."""
    if not any(map(is_override, values)) and not any(layer.level_key for layer in plot.layers):
        return plot
    visible_layers: list[Layer] = []
    for layer in plot.layers:
        is_hidden = any(values.get(HIDE_PREFIX + get_key(layer)) for get_key in _KEY_GETTERS)
        (hidden_layers if is_hidden else visible_layers).append(layer)
    # Markers represent their level if possible, since a symbol is legible without color.
    entry_layers: dict[str, Layer] = {}
    for layer in sorted(visible_layers, key=lambda layer: not isinstance(layer, Points)):
        if layer.label and layer.level_key:
            entry_layers.setdefault(layer.level_key, layer)
    layers = []
    for layer in visible_layers:
        label = layer.label and values.get(LABEL_PREFIX + get_legend_key(layer), layer.label)
        is_duplicate = entry_layers.get(layer.level_key, layer) is not layer
        layers.append(_relabel_layer(layer, "" if is_duplicate else label))
    return replace(
        plot, x=_retitle_axis(plot.x, values), y=_retitle_axis(plot.y, values), layers=tuple(layers)
    )


def _relabel_layer(layer: Layer, label: str) -> Layer:
    """Return the same object for the same arguments, since renderers cache layers by identity."""
    if label == layer.label:
        return layer
    relabeled = _relabeled_layers.get(layer)
    if relabeled is None or relabeled.label != label:
        relabeled = _relabeled_layers[layer] = replace(layer, label=label)
    return relabeled


def _retitle_axis(axis: Axis, values: Mapping[str, str]) -> Axis:
    key = get_axis_key(axis)
    title = values.get(TITLE_PREFIX + key)
    return replace(axis, label=title, default_label=key) if title else axis


_KEY_GETTERS = (get_layer_key, get_legend_key)
