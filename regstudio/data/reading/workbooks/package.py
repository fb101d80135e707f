"""The parts of an Office Open XML package, as .xlsx and .xlsb files both arrange them."""

import posixpath
from dataclasses import dataclass
from xml.etree import ElementTree
from zipfile import ZipFile


@dataclass(frozen=True)
class Relationship:
    type: str
    """The last segment of the relationship's type, such as "styles"."""
    path: str
    """The target's name in the archive."""


def read_relationships(archive: ZipFile, part_name: str) -> dict[str, Relationship]:
    """Return the relationships of `part_name` by id. The empty name denotes the package."""
    # Part names are case-insensitive, and some writers separate them with backslashes.
    names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    directory, filename = posixpath.split(part_name.replace("\\", "/"))
    source = names[posixpath.join(directory, "_rels", f"{filename}.rels").lower()]
    relationships = {}
    for element in ElementTree.fromstring(archive.read(source)):
        path = posixpath.normpath(posixpath.join("/", directory, element.get("Target", "")))
        if name := names.get(path.lstrip("/").lower()):
            type_name = element.get("Type", "").rpartition("/")[2]
            relationships[element.get("Id", "")] = Relationship(type_name, name)
    return relationships


def find_part(relationships: dict[str, Relationship], type_name: str) -> str | None:
    paths = (target.path for target in relationships.values() if target.type == type_name)
    return next(paths, None)
