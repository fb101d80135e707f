"""The parent's side of the child process."""

import codecs
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from regstudio.data.reading.cell_syntax import quote_text
from regstudio.data.reading.options import ProgressCallback
from regstudio.data.reading.statistical.child import StoredColumn
from regstudio.errors import InputError
from regstudio.i18n import gettext

_POLL_INTERVAL_SECONDS = 0.1


def load_in_child_process(
    path: Path, format_name: str, encoding: str | None, on_progress: ProgressCallback
) -> list[StoredColumn]:
    """Return the result of `load_file`. An exception from `on_progress` kills the child."""
    # iconv knows the canonical names of most codecs, but few of their aliases.
    arguments = [
        str(path.absolute()),
        format_name,
        codecs.lookup(encoding).name if encoding else "",
    ]
    with subprocess.Popen(
        # -P and PYTHONPATH give the child the same module search path as this process.
        [sys.executable, "-P", "-m", "regstudio.data.reading.statistical", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        try:
            output = None
            while output is None:
                on_progress(0.0)
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=_POLL_INTERVAL_SECONDS)
        finally:
            process.kill()
    reply = gettext("the reader crashed") if process.returncode else pickle.loads(output)
    if isinstance(reply, InputError):
        raise reply
    if isinstance(reply, str):
        message = gettext(
            "The {format} file cannot be read ({reason}). It is damaged, or its text needs "
            "another encoding (--encoding).",
            format=format_name,
            reason=quote_text(reply, 100),
        )
        raise InputError(message)
    return list(reply)
