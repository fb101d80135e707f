import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from string import Formatter

import pytest

from regstudio.__main__ import main

ROOT = Path(__file__).parents[1]


def run_in_pseudo_locale(*arguments, **environment):
    process = subprocess.run(
        [sys.executable, "-m", "tests.pseudo_locale", *arguments],
        cwd=ROOT,
        env=os.environ | {"PYTHONUTF8": "1"} | environment,
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0 and "Traceback" not in process.stderr, process.stderr
    return process.stdout


def iterate_translation_calls():
    """Yield the location, the message nodes and the keyword names of each call."""
    for path in sorted((ROOT / "regstudio").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                keywords = {keyword.arg for keyword in node.keywords}
                if node.func.id == "gettext":
                    yield f"{path.name}:{node.lineno}", node.args, keywords
                elif node.func.id == "ngettext":
                    yield f"{path.name}:{node.lineno}", node.args[:2], keywords | {"count"}


def test_messages_are_literals_whose_named_fields_are_supplied():
    calls = list(iterate_translation_calls())
    assert len(calls) > 1_000
    for location, messages, keywords in calls:
        assert all(isinstance(message, ast.Constant) for message in messages), location
        if not keywords or None in keywords:
            continue
        parts = (part for message in messages for part in Formatter().parse(message.value))
        fields = {name for _, name, _, _ in parts if name is not None}
        assert fields - {"count"} == keywords - {"count"} and fields <= keywords, location


@pytest.mark.parametrize(
    "arguments",
    [
        "--example population --solver exact --robust --degree 2",
        "--example line --loss mae --steps 50 --test 0.2",
        "--example curve --model lasso --degree 6",
        "--example line --formula a*x^b",
        "--example curve --model boosting",
    ],
)
def test_language_changes_only_the_prose_of_the_json(arguments, capsys):
    command = ["fit", *arguments.split(), "--json"]
    assert main(command) == 0
    expected = json.loads(capsys.readouterr().out)
    actual = json.loads(run_in_pseudo_locale(*command))
    assert len(actual["notes"]) == len(expected["notes"])
    assert actual["findings"].keys() == expected["findings"].keys()
    assert all(text.startswith("⟦") for text in [*actual["notes"], *actual["findings"].values()])
    for key in expected.keys() - {"notes", "findings", "seconds", "equation"}:
        assert actual[key] == expected[key], key


def test_window_works_in_another_language_and_translates_its_text(tmp_path):
    directories = {"XDG_DATA_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    lines = run_in_pseudo_locale("tour", **directories).splitlines()
    sentences = [line for line in lines if re.search(r"[a-z]{3,} [a-z]{2,}", line)]
    # The texts of examples and lessons are data, not messages.
    content = "".join(path.read_text("utf-8") for path in (ROOT / "resources").glob("*/*.toml"))
    assert [line for line in sentences if re.sub(r"^\d+\. ", "", line)[:30] not in content] == []
