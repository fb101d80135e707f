"""The units pane: what each hidden unit computes, and how the last layer sums to the prediction."""

from regstudio.arrays import Floats, Ints
from regstudio.data.partitions import Partition
from regstudio.families.links import IDENTITY_LINK
from regstudio.figures.feature_plane import (
    build_feature_plane,
    build_plane_axes,
    has_feature_plane,
)
from regstudio.figures.fit_curves import build_curve_grid
from regstudio.figures.fit_points import build_feature_points
from regstudio.figures.network import get_network, has_network, unit_curves, unit_heatmaps
from regstudio.figures.network.unit_outputs import UnitOutputs, compute_unit_outputs
from regstudio.figures.row_points import create_feature_choice
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Choice, Figure, Range
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.network.model import NetworkEstimator
from regstudio.training.run import Run

MAX_UNIT_COUNT = 16
"""A wider layer shows one unit fewer than this, and the sum of the others."""
HEATMAP_RESOLUTION = 24
_MAX_FAST_UNIT_COUNT = 512
_GridKey = tuple[int, Range] | None
"""The feature index and x range of curves, or None for the plane of heat maps."""


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    network, design, run = get_network(scene), scene.design, scene.run
    if not network.options.layers:
        return Figure(gettext("This network has no hidden layer, so it has no hidden units."))
    layer_choice = _create_layer_choice(network, settings)
    layer_index = int(layer_choice.value) - 1
    choices = [layer_choice] if len(network.options.layers) > 1 else []

    grid_key: _GridKey = None
    if not has_feature_plane(design):
        feature_choice, feature_index = create_feature_choice(design, settings)
        x_axis = build_feature_points(design, feature_index, (Partition.TRAIN,), False)[1]
        grid_key = feature_index, settings.zoom[0][0] if settings.zoom else x_axis.limits
        if len(design.variables) > 1:
            choices.append(feature_choice)

    X = _build_design_rows(network, grid_key)
    if run is None:
        parameters = network.initialize_parameters()
        outputs = reference = compute_unit_outputs(network, parameters, layer_index, X)
        unit_indices, notes = _select_units(reference), [gettext("starting weights")]
    else:
        outputs = compute_unit_outputs(network, run.get_parameters(scene.step), layer_index, X)
        reference_step = _choose_reference_step(run, scene.step)
        reference, unit_indices = _compute_reference(run, reference_step, layer_index, grid_key)
        notes = [gettext("step {step:,}", step=run.find_snapshot_step(scene.step))]

    if grid_key is None:
        plane = build_feature_plane(design, _get_plane_range(network), HEATMAP_RESOLUTION)
        plot = unit_heatmaps.build_plot(design, plane, outputs, reference, unit_indices)
    else:
        x = build_curve_grid(design, *grid_key)[0]
        plot = unit_curves.build_plot(design, grid_key[0], x, outputs, reference, unit_indices)
    if outputs.bias is None:
        notes.append(gettext("outputs to the next layer"))
    elif grid_key is None:
        notes.append(gettext("weight × output"))
    else:
        notes.append(gettext("weight × output, from the bias"))
    if outputs.bias is not None and (link := design.family.link) is not IDENTITY_LINK:
        notes.append(gettext("on the {link} scale", link=link.name))
    if len(unit_indices) < (unit_count := len(outputs.values)):
        note = gettext(
            "the {count:,} of {total:,} that vary most", count=len(unit_indices), total=unit_count
        )
        notes.append(note)
    if grid_key is not None and len(design.variables) > 1:
        notes.append(gettext("other features at their means"))
    return Figure(" · ".join(notes), (plot,), tuple(choices))


def _create_layer_choice(network: NetworkEstimator, settings: PaneSettings) -> Choice:
    hidden_names = network.architecture.layer_names[:-1]
    labels = {str(number): name for number, name in enumerate(hidden_names, 1)}
    return settings.create_choice("layer", gettext("Layer"), labels, str(len(labels)))


def _get_plane_range(network: NetworkEstimator) -> tuple[Range, Range]:
    x_axis, y_axis = build_plane_axes(network.design, Partition.VALIDATION)
    return x_axis.limits, y_axis.limits


def _build_design_rows(network: NetworkEstimator, grid_key: _GridKey) -> Floats:
    if grid_key is None:
        return build_feature_plane(network.design, _get_plane_range(network), HEATMAP_RESOLUTION).X
    return build_curve_grid(network.design, *grid_key)[1]


def _choose_reference_step(run: Run, step: int) -> int:
    """Return the step that determines the scale and which units of a wide layer are shown.

    It is constant in replay. In a live run it is a power of 2, so that it changes rarely.
    """
    if run.has_ended and run.outcome != "diverged":
        return run.final_step
    return (1 << int(step).bit_length()) >> 1


@memoize
def _compute_reference(
    run: Run, step: int, layer_index: int, grid_key: _GridKey
) -> tuple[UnitOutputs, Ints]:
    network = run.estimator
    assert isinstance(network, NetworkEstimator)
    X = _build_design_rows(network, grid_key)
    outputs = compute_unit_outputs(network, run.get_parameters(step), layer_index, X)
    return outputs, _select_units(outputs)


def _select_units(outputs: UnitOutputs) -> Ints:
    is_wide = len(outputs.values) > MAX_UNIT_COUNT
    return outputs.select_units(MAX_UNIT_COUNT - is_wide)


def _is_slow(scene: Scene) -> bool:
    if not has_network(scene):
        return False
    network = get_network(scene)
    return network.is_slow_to_predict or sum(network.options.layers) > _MAX_FAST_UNIT_COUNT


PANE = Pane("units", gettext("Hidden units"), build_figure, has_network, _is_slow)
