"""Size, font and label options of exported figures and animations."""

from dataclasses import dataclass
from typing import Any

from regstudio.i18n import gettext
from regstudio.options import Options, declare_option

POINTS_PER_UNIT = {"cm": 72 / 2.54, "in": 72.0}


@dataclass(frozen=True)
class Style(Options):
    width: float | None = declare_option(
        None,
        gettext("Width"),
        gettext("The figure's width."),
        exclusive_minimum=0,
        placeholder=gettext("automatic"),
    )
    height: float | None = declare_option(
        None,
        gettext("Height"),
        gettext("The figure's height."),
        exclusive_minimum=0,
        placeholder=gettext("automatic"),
    )
    unit: str = declare_option(
        "cm",
        gettext("Unit"),
        gettext("The unit of the width and the height."),
        choices={"cm": gettext("cm"), "in": gettext("inches")},
    )
    dpi: int | None = declare_option(
        None,
        gettext("Dots per inch"),
        gettext("The resolution of a PNG file or a film, and of dense points in a vector file."),
        minimum=30,
        maximum=2400,
        placeholder=gettext("300, or 100 for a film"),
    )
    font_size: float = declare_option(
        9.0,
        gettext("Font size"),
        gettext("In points. Lines and markers grow with it."),
        minimum=4,
        maximum=72,
    )
    font: str | None = declare_option(
        None,
        gettext("Font"),
        gettext("The name of an installed font."),
        placeholder=gettext("Arial or the like"),
    )
    title: str | None = declare_option(
        None,
        gettext("Title"),
        gettext("The figure's title."),
        placeholder=gettext("the pane's own"),
    )
    x_label: str | None = declare_option(
        None,
        gettext("X label"),
        gettext("The horizontal axis' label."),
        placeholder=gettext("the pane's own"),
    )
    y_label: str | None = declare_option(
        None,
        gettext("Y label"),
        gettext("The vertical axis' label."),
        placeholder=gettext("the pane's own"),
    )
    headings: bool = declare_option(
        True, gettext("Headings"), gettext("Write each pane's name and caption above it.")
    )
    show_equation: bool = declare_option(
        False,
        gettext("Equation"),
        gettext("Write the run's equation and its loss, such as the MSE, above the panes."),
    )
    dark: bool = declare_option(False, gettext("Dark"), gettext("Draw on a dark ground."))


PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "column": (gettext("Journal column"), {"width": 8.5, "font_size": 7.0, "dpi": 600}),
    "page": (gettext("Journal page"), {"width": 17.5, "font_size": 8.0, "dpi": 600}),
    "slide": (gettext("Slide"), {"width": 33.87, "height": 19.05, "font_size": 16.0, "dpi": 144}),
}
"""Preset name -> (label, option values). Lengths are in centimeters."""


def convert_unit(style: Style, unit: str) -> Style:
    """Return `style` with its width and height converted to `unit`."""
    factor = POINTS_PER_UNIT[style.unit] / POINTS_PER_UNIT[unit]
    width, height = (length and round(length * factor, 3) for length in (style.width, style.height))
    return style.with_values(unit=unit, width=width, height=height)


def apply_preset(name: str, style: Style) -> Style:
    """Return `style` with the size, resolution and font size of the preset `name`."""
    preset_style = style.with_values(**{"unit": "cm", "height": None, **PRESETS[name][1]})
    return convert_unit(preset_style, style.unit)
