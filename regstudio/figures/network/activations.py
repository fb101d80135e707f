"""All activation functions in one plot, with the selected one emphasized."""

from functools import cache

import numpy as np

from regstudio.figures.network import get_network, has_network
from regstudio.figures.palette import get_series_color
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Line, Plot
from regstudio.i18n import gettext
from regstudio.models.network.activations import ACTIVATIONS

_INPUT_LIMIT = 3.0
_DIFFERENCE_STEP = 1e-6


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    options = get_network(scene).options
    slopes_toggle = settings.create_toggle("slopes", gettext("Show slopes"), False)
    selected_name = options.activation if options.layers else ""
    if selected_name:
        caption = gettext(
            "this network uses {activation}", activation=ACTIVATIONS[selected_name].label
        )
    else:
        caption = gettext("no hidden layer")
    return Figure(
        caption, (_build_plot(selected_name, bool(slopes_toggle.value)),), (slopes_toggle,)
    )


@cache
def _build_plot(selected_name: str, show_slopes: bool) -> Plot:
    z, lines = np.linspace(-_INPUT_LIMIT, _INPUT_LIMIT, 241), {}
    for index, (name, activation) in enumerate(ACTIVATIONS.items()):
        y = activation.compute_output(z, np)
        if show_slopes:
            y = (y - activation.compute_output(z - _DIFFERENCE_STEP, np)) / _DIFFERENCE_STEP
        width = 3 if name == selected_name else 1.2
        lines[name] = Line(
            z, y, width, color=get_series_color(index), label=activation.label, key=name
        )
    # Draw the selected curve last, on top of any curve that coincides with it.
    layers = tuple(lines[name] for name in sorted(lines, key=lambda name: name == selected_name))
    x_axis = Axis(gettext("a unit's weighted sum"), (-_INPUT_LIMIT, _INPUT_LIMIT))
    if show_slopes:
        y_axis = Axis(gettext("slope"), (-0.1, 1.9))
    else:
        y_axis = Axis(gettext("output"), (-1.6, 2.6))
    return Plot(x_axis, y_axis, layers, "upper left")


PANE = Pane("activations", gettext("Activations"), build_figure, has_network)
