"""The bundled examples: each is a CSV table and a TOML file with a description and settings."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from regstudio.data.reading import ReadOptions
from regstudio.data.setup import Setup
from regstudio.models.catalog import MODELS
from regstudio.project.opening import open_file
from regstudio.project.project import Project
from regstudio.resources import get_resource_path


@dataclass(frozen=True)
class Example:
    name: str
    order: int
    title: str
    summary: str
    about: str
    model: str = "linear"
    table: str = ""
    """The name of the example whose CSV file is used, if not `name`."""
    excluded_rows: Sequence[int] = ()
    setup: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    def open_project(self) -> Project:
        project = open_file(
            get_resource_path("examples", f"{self.table or self.name}.csv"), ReadOptions()
        )
        options = MODELS[self.model].options_type.from_json(self.options)
        project = project.with_setup(Setup.from_json(self.setup)).with_model(self.model, options)
        project = project.with_excluded_rows(np.array(self.excluded_rows, np.int64) - 1, True)
        return replace(project, description=self.about)


@cache
def load_examples() -> dict[str, Example]:
    examples = [
        Example(path.stem, **tomllib.loads(path.read_text("utf-8")))
        for path in get_resource_path("examples").glob("*.toml")
    ]
    examples.sort(key=lambda example: example.order)
    return {example.name: example for example in examples}
