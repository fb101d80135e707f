"""The kinds of data and paths that the API accepts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from regstudio.errors import InputError
from regstudio.i18n import gettext


class DataFrame(Protocol):
    """A pandas or polars DataFrame. pandas need not be installed."""

    @property
    def columns(self) -> Any: ...


type PathLike = str | os.PathLike[str]
type Data = PathLike | DataFrame | Mapping[Any, Any]


def convert_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(gettext("{value!r:.60} is not a path.", value=path))
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111 (Path's raises for ~name.)
