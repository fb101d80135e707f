"""`--plot PANE=FILE`: figures, multi-pane sheets and animations, and their style flags."""

import argparse
from pathlib import Path

from regstudio.cli.flags import CommandParser, add_flags, format_flag, parse_flag_values
from regstudio.errors import InputError
from regstudio.export.animation import (
    ANIMATION_SUFFIXES,
    Timing,
    compute_animation_layout,
    write_animation,
)
from regstudio.export.destination import Destination
from regstudio.export.figure import FIGURE_SUFFIXES, compute_figure_layout, write_figure
from regstudio.export.page_layout import View
from regstudio.export.style import PRESETS, Style, apply_preset
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.options import get_declared_options


def add_plot_flags(parser: CommandParser) -> None:
    group = parser.add_argument_group(gettext("figures and films"))
    group.add_argument(
        "--plot",
        action="append",
        metavar="PANE=FILE",
        help=gettext(
            "A figure (PNG, SVG, PDF) or a film (GIF, MP4). Several panes, as in fit,loss, "
            "make a sheet. The panes are {names}.",
            names=", ".join(PANES),
        ),
    )
    group.add_argument(
        "--show",
        action="append",
        metavar="SETTING=VALUE",
        help=gettext(
            "A pane's setting, such as feature=alcohol, color=species, replicates=sem, "
            "hide=points or label.curve=Model. loss.log_x=on applies to one pane only."
        ),
    )
    group.add_argument(
        "--preset", choices=PRESETS, help=gettext("A size, resolution and font size.")
    )
    add_flags(
        parser,
        gettext("how they look"),
        [*get_declared_options(Style).values(), *get_declared_options(Timing).values()],
    )


def parse_plot_requests(arguments: argparse.Namespace) -> list[tuple[list[str], Path]]:
    """Return the pane names and the output path of each `--plot`."""
    requests = []
    for text in arguments.plot or ():
        pane_list, _, path_text = text.partition("=")
        if not path_text:
            message = gettext("Write PANE=FILE, such as loss=loss.png, not “{text}”.", text=text)
            raise InputError(message, "plot")
        pane_names = [name.strip() for name in pane_list.split(",")]
        if unknown_names := [name for name in pane_names if name not in PANES]:
            message = gettext(
                "No pane is named {unknown_names}. They are {names}.",
                unknown_names=quote_names(unknown_names),
                names=", ".join(PANES),
            )
            raise InputError(message, "plot")
        # The shell does not expand a ~ that follows =.
        path = Path(path_text).expanduser() if path_text.startswith("~/") else Path(path_text)
        requests.append((pane_names, path))
    return requests


def check_plots(arguments: argparse.Namespace, protected_paths: tuple[Path, ...]) -> int:
    """Validate the plot flags, and return the number of still figures requested."""
    style, animation_count = _parse_style(arguments), 0
    parse_flag_values(arguments, get_declared_options(Timing))
    requests = parse_plot_requests(arguments)
    for pane_names, path in requests:
        destination = Destination(path, protected_paths)
        if destination.validate_path(FIGURE_SUFFIXES + ANIMATION_SUFFIXES) in ANIMATION_SUFFIXES:
            compute_animation_layout(len(pane_names), style)
            animation_count += 1
        else:
            compute_figure_layout(len(pane_names), style)
    for option_names, request_count, message in (
        (
            ("show", "preset", *get_declared_options(Style)),
            len(requests),
            gettext("{flag} applies only where --plot asks for a figure or a film."),
        ),
        (
            ("x_label", "y_label"),
            sum(len(pane_names) == 1 for pane_names, _ in requests),
            gettext("{flag} applies only where --plot asks for a single pane."),
        ),
        (
            get_declared_options(Timing),
            animation_count,
            gettext("{flag} applies only where --plot asks for a film."),
        ),
    ):
        for name in option_names:
            if not request_count and getattr(arguments, name) is not None:
                raise InputError(message.format(flag=format_flag(name)))
    return len(requests) - animation_count


def write_plots(
    arguments: argparse.Namespace, scene: Scene, protected_paths: tuple[Path, ...]
) -> list[str]:
    """Write the requested plots, and return warnings about what could not be drawn."""
    style = _parse_style(arguments)
    timing = Timing(**parse_flag_values(arguments, get_declared_options(Timing)))
    requests = parse_plot_requests(arguments)
    all_pane_names = list(dict.fromkeys(name for names, _ in requests for name in names))
    for name in all_pane_names:
        if not PANES[name].is_applicable(scene):
            message = gettext(
                "This run has no {name} pane. It has {names}.",
                name=name,
                names=", ".join(key for key, pane in PANES.items() if pane.is_applicable(scene)),
            )
            raise InputError(message, "plot")
    warnings = []
    for pane_names, path in requests:
        views = [View(PANES[name]) for name in pane_names]
        destination = Destination(path, protected_paths)
        if path.suffix.lower() in ANIMATION_SUFFIXES:
            write_animation(views, scene, style, timing, destination)
        elif warning := write_figure(views, scene, style, destination):
            warnings.append(f"{path}: {warning}")
    return warnings


def _parse_style(arguments: argparse.Namespace) -> Style:
    values = parse_flag_values(arguments, get_declared_options(Style))
    style = Style(**values)
    if arguments.preset:
        return apply_preset(arguments.preset, style).with_values(**values)
    return style
