"""The subcommands, and the arguments that open the window."""

import math
from collections.abc import Callable, Sequence
from importlib import import_module

from regstudio import __version__
from regstudio.cli.flags import CommandParser
from regstudio.cli.request import ProjectRequest, add_fit_arguments
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.training.playback_speed import PlaybackSpeed


def _create_lazy_command(name: str) -> Callable[[Sequence[str]], int]:
    """Return a command that imports its module when called, so that no other start is delayed."""
    return lambda arguments: int(import_module(f"regstudio.cli.{name}").run_command(arguments))


COMMANDS = {name: _create_lazy_command(name) for name in ("fit", "describe", "predict", "table")}


def parse_window_arguments(arguments: Sequence[str]) -> ProjectRequest:
    commands = ", ".join(f"“regstudio {name}”" for name in COMMANDS)
    parser = CommandParser(
        "regstudio",
        gettext("Open the window."),
        gettext("Without a window: {commands}.", commands=commands),
    )
    parser.add_argument("--version", action="version", version=f"regstudio {__version__}")
    add_fit_arguments(parser)
    parser.add_argument("--train", action="store_true", help=gettext("Start training at once."))
    parser.add_argument("--pace", type=_parse_playback_speed, metavar="auto|max|STEPS_PER_SECOND")
    namespace = parser.parse_args(arguments)
    request = ProjectRequest(namespace)
    given_names = {name for name, value in vars(namespace).items() if value is not None}
    if not request.has_data and (namespace.train or given_names - {"train", "pace"}):
        raise InputError(gettext("These options need a file to open."))
    return request


def _parse_playback_speed(text: str) -> PlaybackSpeed:
    try:
        speed = {"auto": None, "max": math.inf}[text] if text.isalpha() else float(text)
    except KeyError, ValueError:
        speed = math.nan
    if speed is not None and not speed > 0:
        raise InputError(
            gettext("The pace is auto, max or steps per second, not “{text}”.", text=text), "pace"
        )
    return PlaybackSpeed(speed)
