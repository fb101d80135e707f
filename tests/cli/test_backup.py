"""`fit --save` never discards the content of an existing file."""

import json
import sys
import zipfile
from pathlib import Path

import pytest

from regstudio.__main__ import main
from regstudio.cli.summary import precompute_statistics
from regstudio.project.file import load_project

PROJECT_PATH = Path("p.regstudio")
BACKUP_PATH = Path("p.backup-1.regstudio")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file semantics")


@pytest.fixture(autouse=True)
def create_project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("x,y\n1.5,2\n2.5,4.5\n3.5,5.5\n4.5,8\n5.5,9\n")
    Path("b.csv").write_text("u,v\n1.5,9\n2.5,7.5\n3.5,4\n4.5,3\n5.5,0.5\n")
    assert run_fit("a.csv") == 0
    assert capsys.readouterr().err == ""


def run_fit(*arguments, destination=PROJECT_PATH):
    return main(["fit", *map(str, arguments), "--save", str(destination)])


def list_models(path):
    return [run.estimator.name for run in load_project(Path(path)).runs]


def list_other_files():
    return {path for path in Path().iterdir() if path.suffix != ".csv"} - {PROJECT_PATH}


@pytest.mark.parametrize(
    "arguments", [["b.csv"], ["a.csv", "--degree", 2], ["--example", "line"]], ids=str
)
def test_different_project_is_backed_up_and_reported(capsys, arguments):
    expected = PROJECT_PATH.read_bytes()
    assert run_fit(*arguments, "--json") == 0
    output = capsys.readouterr()
    assert BACKUP_PATH.read_bytes() == expected != PROJECT_PATH.read_bytes()
    assert BACKUP_PATH.name in output.err
    assert json.loads(output.out)["target"] in load_project(PROJECT_PATH).table.column_names


def test_saving_over_another_project_creates_a_backup():
    expected = PROJECT_PATH.read_bytes()
    assert run_fit("b.csv", destination="q.regstudio") == 0
    assert run_fit("q.regstudio") == 0
    assert BACKUP_PATH.read_bytes() == expected


def test_a_backup_is_never_overwritten():
    expected = []
    for degree in (1, 2, 3):
        expected.append(PROJECT_PATH.read_bytes())
        assert run_fit("b.csv", "--degree", degree) == 0
    assert [path.read_bytes() for path in sorted(list_other_files())] == expected


def test_a_damaged_project_is_backed_up():
    PROJECT_PATH.write_bytes(expected := PROJECT_PATH.read_bytes()[:-30])
    assert run_fit("a.csv") == 0
    assert BACKUP_PATH.read_bytes() == expected


def test_a_project_in_a_newer_format_is_backed_up():
    with zipfile.ZipFile(PROJECT_PATH, "w") as archive:
        archive.writestr("project.json", '{"format": "regstudio project", "version": 999}')
    expected = PROJECT_PATH.read_bytes()
    assert run_fit("a.csv") == 0
    assert BACKUP_PATH.read_bytes() == expected


@pytest.mark.parametrize(
    ("source", "destination", "expected_models"),
    [
        (PROJECT_PATH, PROJECT_PATH, ["linear", "mean"]),
        ("a.csv", "new.regstudio", ["mean"]),
    ],
)
def test_concurrent_write_is_backed_up(monkeypatch, source, destination, expected_models):
    def precompute_after_concurrent_fit(run):
        monkeypatch.setattr("regstudio.cli.fit.precompute_statistics", precompute_statistics)
        assert run_fit(source, "--model", "mean", destination=destination) == 0
        precompute_statistics(run)

    monkeypatch.setattr("regstudio.cli.fit.precompute_statistics", precompute_after_concurrent_fit)
    assert run_fit(source, destination=destination) == 0
    assert list_models(f"{Path(destination).stem}.backup-1.regstudio") == expected_models
    assert set(list_models(destination)) == {"linear"}


def test_appending_a_run_creates_no_backup(capsys):
    assert run_fit(PROJECT_PATH.resolve(), "--model", "mean") == 0
    assert list_models(PROJECT_PATH) == ["linear", "mean"]
    assert (list_other_files(), capsys.readouterr().err) == (set(), "")


def test_identical_content_creates_no_backup():
    assert run_fit("a.csv") == 0
    assert not list_other_files()


def test_an_empty_file_is_not_backed_up():
    PROJECT_PATH.write_bytes(b"")
    assert run_fit("a.csv") == 0
    assert not list_other_files()


@posix_only
def test_a_symlink_is_kept_and_its_target_is_backed_up():
    expected = PROJECT_PATH.read_bytes()
    (link := Path("link.regstudio")).symlink_to(PROJECT_PATH)
    assert run_fit("b.csv", destination=link) == 0
    assert link.is_symlink()
    assert BACKUP_PATH.read_bytes() == expected
    assert load_project(PROJECT_PATH).table.column_names == ("u", "v")


@posix_only
def test_the_project_is_unchanged_if_the_backup_name_is_too_long(capsys):
    path = PROJECT_PATH.rename("p" * 245 + PROJECT_PATH.suffix)
    expected = path.read_bytes()
    assert run_fit("b.csv", destination=path) == 2
    assert "Cannot write" in capsys.readouterr().err
    assert (path.read_bytes(), list_other_files()) == (expected, {path})


@posix_only
def test_a_failed_save_leaves_the_project_unchanged(capsys):
    import resource

    expected = PROJECT_PATH.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, limits[1]))
    try:
        status = run_fit("b.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert f"Cannot write {PROJECT_PATH}:" in capsys.readouterr().err
    assert (PROJECT_PATH.read_bytes(), list_other_files()) == (expected, set())
