"""Hidden units as curves along one feature."""

from functools import partial

import numpy as np

from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.data.row_names import get_row_name
from regstudio.families.links import IDENTITY_LINK
from regstudio.figures.fit_points import build_feature_points
from regstudio.figures.limits import compute_limits
from regstudio.figures.network.unit_outputs import UnitOutputs, format_unit_name
from regstudio.figures.palette import get_series_color
from regstudio.figures.row_points import get_feature_values, sample_row_indices
from regstudio.figures.spec import Axis, Layer, Line, Plot, Points, Rule
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize


def build_plot(
    design: Design,
    feature_index: int,
    x: Floats,
    outputs: UnitOutputs,
    reference_outputs: UnitOutputs,
    unit_indices: Ints,
) -> Plot:
    """Return the curves of `unit_indices` at `x`, offset by the output bias if there is one.

    The y axis also covers `reference_outputs`, so that it rarely changes between steps.
    """
    _, x_axis, target_axis, corner = build_feature_points(
        design, feature_index, (Partition.TRAIN,), False
    )
    offset = outputs.bias or 0.0
    with np.errstate(all="ignore"):
        curves = offset + outputs.values[unit_indices]
        reference_curves = (reference_outputs.bias or 0.0) + reference_outputs.values[unit_indices]
    lines = [
        Line(
            x,
            y,
            1.5 if len(unit_indices) <= 8 else 1,
            color=get_series_color(unit_index),
            name=format_unit_name(unit_index),
            tooltip=partial(_format_tooltip, outputs, unit_index),
        )
        for unit_index, y in zip(unit_indices.tolist(), curves, strict=True)
    ]
    if outputs.bias is None:
        y_axis = Axis(gettext("unit output"), compute_limits(curves, reference_curves))
        return Plot(x_axis, y_axis, tuple(lines))

    if other_count := len(outputs.values) - len(unit_indices):
        label = ngettext("{count:,} other unit", "{count:,} other units", other_count)
        with np.errstate(all="ignore"):
            y = offset + outputs.sum_other_units(unit_indices)
        lines.append(Line(x, y, 1.5, is_dashed=True, color="muted", label=label))
    sum_line = Line(x, outputs.compute_prediction(), 2.5, label=gettext("sum"), key="sum")
    layers: tuple[Layer, ...] = (
        Rule(offset, is_dashed=True, color="faint", label=gettext("bias"), key="bias"),
        *lines,
        sum_line,
    )
    extents = [reference_curves, *(line.y for line in (*lines, sum_line))]
    if (link := design.family.link) is not IDENTITY_LINK:
        # The rows are left out, since a target of 0 or 1 is infinite on the scale of the link.
        limits = compute_limits(reference_outputs.compute_prediction(), *extents)
        y_axis = Axis(link.format_response(design.target.mean_label), limits)
        return Plot(x_axis, y_axis, layers, corner)
    limits = compute_limits(np.array(target_axis.limits), *extents, margin=0.02)
    layers = (_build_training_points(design, feature_index), *layers)
    return Plot(x_axis, Axis(target_axis.label, limits), layers, corner)


@memoize
def _build_training_points(design: Design, feature_index: int) -> Points:
    row_indices = sample_row_indices(design, Partition.TRAIN)
    return Points(
        get_feature_values(design, feature_index, design.X[row_indices]),
        design.y[row_indices],
        4,
        row_ids=design.row_ids[row_indices],
        get_row_name=partial(get_row_name, design),
        color="faint",
        opacity=0.6 if len(row_indices) <= 500 else 0.25,
    )


def _format_tooltip(outputs: UnitOutputs, unit_index: int, index: int) -> str:
    if outputs.bias is None:
        return format_unit_name(unit_index)
    value = format_number(outputs.values[unit_index, index])
    return gettext("unit {number:,} adds {value}", number=unit_index + 1, value=value)
