"""Corrupt, newer and non-project files raise an `InputError` that names the cause."""

import copy
import io
import json
import os
import random
import zipfile

import numpy as np
import pytest

from regstudio.analysis.fit_result import get_fit_result
from regstudio.errors import InputError
from regstudio.project.file import load_project, save_project

ROUND_COUNT = int(os.environ.get("REGSTUDIO_ROUNDS", "1"))


@pytest.fixture
def path(project, tmp_path):
    save_project(project, tmp_path / "a.regstudio")
    return tmp_path / "a.regstudio"


@pytest.fixture
def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def document(members):
    return json.loads(members["project.json"])


@pytest.fixture
def load_modified(path, members):
    def load_document(document, **replaced_members):
        with zipfile.ZipFile(path, "w") as archive:
            contents = members | replaced_members | {"project.json": json.dumps(document)}
            for name, content in contents.items():
                archive.writestr(name, content)
        return load_project(path)

    return load_document


def test_archive_contains_only_json_and_numeric_arrays(members):
    for name, content in members.items():
        if name.endswith(".npy"):
            assert np.load(io.BytesIO(content), allow_pickle=False).dtype.kind in "fi"
        else:
            assert [json.loads(line) for line in content.splitlines()]


def test_pickled_array_is_rejected(document, load_modified):
    np.save(pickled := io.BytesIO(), np.array([{}]))
    with pytest.raises(InputError, match="does not hold numbers"):
        load_modified(document, **{document["data"]["excluded"]: pickled.getvalue()})


@pytest.mark.parametrize(
    "change",
    [{"version": 3, "tables": None}, {"model": "spline"}, {"settings": {"linear": {"spin": 1}}}],
)
def test_newer_format_raises_update_error(change, document, load_modified):
    with pytest.raises(InputError, match=r"newer regstudio.*Update"):
        load_modified(document | change)


def test_missing_option_takes_default(document, load_modified):
    del document["settings"]["linear"]["tolerance"]
    assert load_modified(document).options.tolerance > 0


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"PK\5\6" + bytes(18)])
def test_non_project_file_is_rejected(content, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.regstudio is damaged"):
        load_project(path)


def test_excessive_compression_ratio_is_rejected(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("project.json", b" " * 5_000_000)
    with pytest.raises(InputError, match="far more"):
        load_project(path)


def test_corrupted_bytes_are_rejected_or_leave_runs_unchanged(path, project):
    original_bytes, rejected_count = path.read_bytes(), 0
    for seed in range(150 * ROUND_COUNT):
        rng = random.Random(seed)
        content = bytearray(
            original_bytes[: rng.choice([None, None, None, rng.randrange(1, len(original_bytes))])]
        )
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        path.write_bytes(content)
        try:
            loaded = load_project(path)
        except InputError as error:
            rejected_count += 1
            assert "is damaged" in str(error)
            continue
        for run, original in zip(loaded.runs, project.runs, strict=True):
            np.testing.assert_array_equal(run.design.X, original.design.X)
            np.testing.assert_array_equal(run.get_parameters(20), original.get_parameters(20))
    assert rejected_count > 100 * ROUND_COUNT


def iterate_entries(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iterate_entries(value[key])


def test_mutated_document_is_rejected_or_usable(document, members, load_modified, tmp_path):
    replacement_values = [
        None,
        -1,
        0,
        1,
        10**12,
        0.5,
        "",
        "x",
        True,
        [],
        {},
        [[]],
        ["x"],
        float("nan"),
    ]
    for seed in range(200 * ROUND_COUNT):
        rng, mutated = random.Random(seed), copy.deepcopy(document)
        container, key = rng.choice(list(iterate_entries(mutated)))
        if rng.random() < 0.15:
            del container[key]
        else:
            container[key] = rng.choice(
                list(members) if str(container[key]) in members else replacement_values
            )
        try:
            loaded = load_modified(mutated)
        except InputError:
            continue
        for column in loaded.table.columns:
            assert isinstance(column.format_cell(0), str)
        for run in loaded.runs:
            assert get_fit_result(run).scores
        save_project(loaded, tmp_path / "again.regstudio")


def test_non_finite_number_is_rejected(document, load_modified):
    document["runs"][0]["plan"] = {"rate": float("nan")}
    with pytest.raises(InputError, match="not finite"):
        load_modified(document)
