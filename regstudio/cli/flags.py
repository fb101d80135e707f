"""Create flags from option declarations, and parse their values."""

import argparse
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.options import Option
from regstudio.project.configuration import convert_values

_METAVARS = {int: "N", float: "X", str: "TEXT"}


class _StoreOnceAction(argparse.Action):
    """Concatenates the values of a repeated list flag, and rejects any other repeated flag."""

    def __call__(
        self, parser: Any, namespace: Any, values: Any, option_string: str | None = None
    ) -> None:
        previous_value = getattr(namespace, self.dest)
        if previous_value is not None and previous_value != values:
            if "," not in str(self.metavar):
                parser.error(gettext("{flag} is given twice", flag=option_string))
            values = f"{previous_value},{values}"
        setattr(namespace, self.dest, values)


class CommandParser(argparse.ArgumentParser):
    """Raises `InputError` instead of printing the usage and exiting."""

    def __init__(self, prog: str, description: str, epilog: str = "") -> None:
        super().__init__(
            prog, description=description, epilog=epilog, allow_abbrev=False, suggest_on_error=True
        )
        self.register("action", None, _StoreOnceAction)

    def error(self, message: str) -> NoReturn:
        # argparse's messages start in lower case and have no period.
        sentence = message[0].upper() + message[1:]
        raise InputError(
            gettext("{message}. See “{command} --help”.", message=sentence, command=self.prog)
        )


def add_flags(parser: CommandParser, title: str, options: Iterable[Option]) -> None:
    """Add a flag per option. Values remain text, since their types depend on the model."""
    group = parser.add_argument_group(title)
    for option in options:
        help_text = option.help
        if option.placeholder:
            help_text += " " + gettext("Default: {default}.", default=option.placeholder)
        help_text = help_text.replace("%", "%%")
        if option.value_type is bool:
            group.add_argument(option.flag, action=argparse.BooleanOptionalAction, help=help_text)
        elif option.is_repeatable:
            group.add_argument(option.flag, action="append", metavar="TEXT", help=help_text)
        else:
            metavar = "|".join(option.choices or ()) or _METAVARS.get(option.value_type, "A,B")
            group.add_argument(option.flag, metavar=metavar, help=help_text)


def parse_flag_value(option: Option, raw_value: Any) -> Any:
    if option.is_repeatable:
        return tuple(raw_value)
    return raw_value if option.value_type is bool else option.parse_value(raw_value)


def parse_flag_values(
    arguments: argparse.Namespace, options: Mapping[str, Option]
) -> dict[str, Any]:
    """Return the validated values of those `options` whose flags were given."""
    return convert_values(vars(arguments), options, parse_flag_value)


def format_flag(option_name: str) -> str:
    return "--" + option_name.replace("_", "-")


def format_input_error(error: InputError) -> str:
    """Return the message of `error`, followed by its option's flag unless it already has it."""
    flag = "" if error.option_name is None else format_flag(error.option_name)
    return str(error) if flag in str(error) else f"{error} ({flag})"
