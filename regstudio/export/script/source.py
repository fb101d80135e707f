"""Incremental construction of Python source code."""

import ast
import inspect
import pprint
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

_MAX_LINE_LENGTH = 92
_STDLIB_MODULES = ("collections", "csv", "functools", "pathlib", "sys")


class SourceBuilder:
    def __init__(self) -> None:
        self._imports = {"import numpy as np"}
        self._blocks: list[str] = []

    def add_imports(self, *imports: str) -> None:
        self._imports.update(imports)

    def add_block(self, *lines: str) -> None:
        """Append the non-empty `lines` as a block, unless they repeat a function definition."""
        block = "\n".join(line.strip("\n") for line in lines if line)
        if block and not (block.startswith(("def ", "@")) and block in self._blocks):
            self._blocks.append(block)

    def to_text(self, docstring: str) -> str:
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        stdlib_imports = [line for line in imports if line.split()[1] in _STDLIB_MODULES]
        other_imports = [line for line in imports if line not in stdlib_imports]
        text, follows_function = f'"""{docstring}\n"""', False
        for block in ("\n".join(stdlib_imports), "\n".join(other_imports), *self._blocks):
            is_function = block.startswith(("def ", "@"))
            text += "\n" * (3 if is_function or follows_function else 2) + block
            follows_function = is_function
        return text + "\n"


def format_assignment(name: str, value: Any) -> str:
    """Return `name = value`, wrapping a long list and calling `np.array` for an array."""
    if isinstance(value, np.ndarray):
        list_code = format_assignment(name, value.tolist()).removeprefix(f"{name} = ")
        return f"{name} = np.array({list_code.replace('inf', 'np.inf')})"
    if len(text := f"{name} = {value!r}") <= _MAX_LINE_LENGTH or not isinstance(value, list):
        return text
    lines = pprint.pformat(value, width=_MAX_LINE_LENGTH, compact=True)[1:-1].split("\n")
    return "\n".join([f"{name} = [", *(f"    {line.removeprefix(' ')}" for line in lines)]) + ",\n]"


def indent_lines(*lines: str) -> str:
    return "\n".join(textwrap.indent(line, "    ") for line in lines if line)


def extract_function_source(function: Callable[..., Any], name: str) -> str:
    """Return the source of `function` as `name`, without annotations and with its constants."""
    (tree,) = ast.parse(inspect.getsource(function)).body
    assert isinstance(tree, ast.FunctionDef)
    tree.name, tree.returns = name, None
    for argument in tree.args.args:
        argument.annotation = None
    constants = inspect.getclosurevars(function).globals
    tree.body[:0] = ast.parse(
        "\n".join(format_assignment(*item) for item in sorted(constants.items()))
    ).body
    return ast.unparse(tree)
