"""The ZIP container: project.json, and the array and label members that it references."""

import json
import math
import zipfile
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from regstudio.data.reading.options import ProgressCallback
from regstudio.i18n import gettext

if TYPE_CHECKING:
    import polars as pl

PROJECT_SUFFIX = ".regstudio"
FORMAT_NAME = "regstudio project"
FORMAT_VERSION = 2
DOCUMENT_NAME = "project.json"
_LABELS_PER_LINE = 10_000
_MAX_COMPRESSION_RATIO = 100


class CorruptFileError(Exception):
    """The file fails validation. The message is a user-facing sentence that names the cause."""


class UnsupportedFormatError(Exception):
    """The file needs a newer release. The message is a user-facing sentence naming the value."""


def is_project_file(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def require_valid(condition: object, message: str) -> None:
    if not condition:
        raise CorruptFileError(message)


class ArchiveWriter:
    """Stores each array once, deduplicated by identity across tables and runs."""

    def __init__(self) -> None:
        self._members: dict[int, tuple[str, Any]] = {}

    def add_array(self, values: NDArray[Any]) -> str:
        return self._add_member(values, "arrays/{}.npy")

    def add_labels(self, labels: pl.Series) -> str:
        return self._add_member(labels, "labels/{}.jsonl")

    def _add_member(self, content: Any, name_template: str) -> str:
        name = name_template.format(len(self._members))
        return self._members.setdefault(id(content), (name, content))[0]

    def write_archive(
        self, path: Path, document: dict[str, Any], on_progress: ProgressCallback
    ) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            text = json.dumps(
                {"format": FORMAT_NAME, "version": FORMAT_VERSION, **document}, allow_nan=False
            )
            archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), text)
            for index, (name, content) in enumerate(self._members.values()):
                on_progress(index / len(self._members))
                with archive.open(name, "w", force_zip64=True) as member:
                    if isinstance(content, np.ndarray):
                        npy.write_array(member, content, version=(1, 0), allow_pickle=False)
                        continue
                    for start in range(0, len(content), _LABELS_PER_LINE):
                        labels = content.slice(start, _LABELS_PER_LINE).to_list()
                        member.write(json.dumps(labels).encode() + b"\n")


def _parse_finite_float(text: str) -> float:
    require_valid(math.isfinite(float(text)), gettext("It holds a number that is not finite."))
    return float(text)


class ArchiveReader:
    """Reads members in full, which verifies their CRCs, and validates their declared sizes."""

    def __init__(
        self, archive: zipfile.ZipFile, file_size: int, on_progress: ProgressCallback
    ) -> None:
        self._archive, self._on_progress = archive, on_progress
        self._total_bytes = sum(entry.file_size for entry in archive.infolist())
        require_valid(
            self._total_bytes <= _MAX_COMPRESSION_RATIO * file_size,
            gettext("It decompresses to far more than its file size."),
        )
        self._bytes_read = 0
        self._arrays: dict[str, NDArray[Any]] = {}
        self._labels: dict[str, pl.Series] = {}

    def read_document(self) -> dict[str, Any]:
        wrong_format_message = gettext("It is not a regstudio project archive.")
        require_valid(DOCUMENT_NAME in self._archive.namelist(), wrong_format_message)
        document: dict[str, Any] = json.loads(
            self._read_member(DOCUMENT_NAME),
            parse_float=_parse_finite_float,
            parse_constant=_parse_finite_float,
        )
        require_valid(document["format"] == FORMAT_NAME, wrong_format_message)
        version = document["version"]
        require_valid(type(version) is int and version > 0, gettext("It has no format version."))
        if version > FORMAT_VERSION:
            message = gettext("It uses format version {version}.", version=version)
            raise UnsupportedFormatError(message)
        return document

    def read_array(self, name: str, dtype_kinds: str, ndim: int | None = 1) -> NDArray[Any]:
        """Return member `name` as a read-only array whose `dtype.kind` is in `dtype_kinds`."""
        if name not in self._arrays:
            data = self._read_member(name)
            header = BytesIO(data)
            require_valid(
                npy.read_magic(header) == (1, 0), gettext("{name} is not an array.", name=name)
            )
            shape, is_fortran_order, dtype = npy.read_array_header_1_0(header)
            require_valid(dtype.kind in "fiub", gettext("{name} does not hold numbers.", name=name))
            byte_count = math.prod(shape) * dtype.itemsize
            require_valid(
                byte_count == len(data) - header.tell(),
                gettext("{name} has the wrong length.", name=name),
            )
            flat = np.frombuffer(data, dtype, offset=header.tell())
            self._arrays[name] = flat.reshape(shape, order="F" if is_fortran_order else "C")
        values = self._arrays[name]
        require_valid(
            values.dtype.kind in dtype_kinds and ndim in (None, values.ndim) and values.ndim,
            gettext("{name} has the wrong dtype or dimensions.", name=name),
        )
        return values

    def read_labels(self, name: str) -> pl.Series:
        import polars as pl

        if name not in self._labels:
            lines: list[list[str]] = [
                json.loads(line) for line in self._read_member(name).splitlines()
            ]
            is_valid = all(
                type(labels) is list and set(map(type, labels)) <= {str} for labels in lines
            )
            require_valid(is_valid, gettext("{name} does not hold labels.", name=name))
            chunks = [pl.Series("", labels, pl.String) for labels in lines or [[]]]
            self._labels[name] = pl.concat(chunks, rechunk=True)
        return self._labels[name]

    def _read_member(self, name: str) -> bytes:
        self._on_progress(self._bytes_read / max(self._total_bytes, 1))
        data = self._archive.read(name)
        self._bytes_read += len(data)
        return data
