"""The entry point of the `regstudio` command: runs a subcommand or opens the window."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from regstudio.errors import InputError

GC_ALLOCATION_THRESHOLD = 50_000
"""Imports allocate many objects and no garbage; the default threshold stalls the window."""
_COMMAND_GC_ALLOCATION_THRESHOLD = 200_000
"""High enough that importing polars and SciPy triggers no collection."""


def main(arguments: Sequence[str] | None = None) -> int:
    # Must precede the import of NumPy. Idle BLAS threads busy-wait, which makes fits up to ten
    # times slower on a loaded machine. A single thread also fixes the order of summation.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)  # A final collection would only delay the exit.
    gc.disable()
    from regstudio.cli.commands import COMMANDS, parse_window_arguments
    from regstudio.cli.flags import format_input_error

    if arguments is None:
        # This process is the command's own, so what it has imported lives until it exits.
        gc.freeze()
        arguments = sys.argv[1:]
    gc.enable()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A redirected stream would use the locale's code page, which lacks "−" and most names.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        if arguments and arguments[0] in COMMANDS:
            gc.set_threshold(_COMMAND_GC_ALLOCATION_THRESHOLD)
            return COMMANDS[arguments[0]](arguments[1:])
        request = parse_window_arguments(arguments)
        from regstudio.gui.application import open_window

        return open_window(request)
    except InputError as error:
        print(f"regstudio: {format_input_error(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
