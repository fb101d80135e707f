"""Print to the standard streams, handling a closed pipe (as `head` leaves) or a full disk."""

import os
import sys

from regstudio.errors import InputError
from regstudio.i18n import gettext


def print_output(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Otherwise Python flushes the stream again at exit, and prints a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(
                gettext("The result cannot be printed: {reason}.", reason=error.strerror)
            ) from None


def print_warning(text: str) -> None:
    print(f"regstudio: {text}", file=sys.stderr)
