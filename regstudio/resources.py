"""The paths of the files that ship with regstudio."""

from importlib.resources import files
from pathlib import Path


def get_resource_path(*components: str) -> Path:
    return Path(str(files("regstudio_resources").joinpath(*components)))
