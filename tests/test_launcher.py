"""The launcher, in a temporary checkout. Environments are real; pip is mocked."""

import ast
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")


def load_launcher(root):
    """Import the launcher of `root`. Its `pip_commands` lists each mocked `pip install`."""
    spec = importlib.util.spec_from_file_location("launch", root / "resources" / "launch.py")
    launcher = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(launcher)
    launcher.pip_commands = []
    run_command = launcher.run_command

    def run_without_pip(*command, quiet=False):
        if command[1:3] == ("-m", "venv"):
            return run_command(*command, "--without-pip", quiet=quiet)
        if command[1:4] == ("-m", "pip", "install"):
            launcher.pip_commands.append(command)
            metadata_directory = launcher.SITE_PACKAGES / "example-1.dist-info"
            if not metadata_directory.exists():
                metadata_directory.mkdir()
                (metadata_directory / "RECORD").write_text("example.py,,\nexample.pyc,,\n")
                (launcher.SITE_PACKAGES / "example.py").touch()
        return command[1:3] == ("-m", "pip") or run_command(*command, quiet=quiet)

    launcher.run_command = run_without_pip
    launcher.install_system_packages = lambda package_names: None
    return launcher


@pytest.fixture
def launcher(tmp_path):
    """Return a launcher after its first installation. `.venv/marker` disappears in a rebuild."""
    root = tmp_path / "a checkout"
    (root / "resources").mkdir(parents=True)
    (root / "regstudio").mkdir()
    for name in ("resources/launch.py", "resources/constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, root / name)
    (root / ".python-version").write_text("{}.{}\n".format(*sys.version_info))
    launcher = load_launcher(root)
    launcher.install_regstudio("")
    (launcher.VENV / "marker").touch()
    launcher.pip_commands.clear()
    return launcher


def is_rebuilt(launcher):
    return not (launcher.VENV / "marker").exists()


def test_the_launcher_has_python_3_9_syntax():
    assert ast.parse((ROOT / "resources/launch.py").read_text(), feature_version=(3, 9)).body


def test_pip_runs_only_for_extras_that_are_not_installed(launcher):
    for extras in ("", "[test]", "", "[test]"):
        launcher.install_regstudio(extras)
    [command] = launcher.pip_commands
    assert {"--prefer-binary", "uv", ".[test]"} <= set(command)
    assert not is_rebuilt(launcher)


def test_child_processes_receive_the_constraints_and_write_to_stderr(launcher, capfd):
    code = "import os; print(os.environ['PIP_CONSTRAINT'], os.environ['PIP_BUILD_CONSTRAINT'])"
    assert launcher.run_command(sys.executable, "-c", code)
    output = capfd.readouterr()
    assert output.out == ""
    assert [Path.from_uri(uri) for uri in output.err.split()[-2:]] == [launcher.CONSTRAINTS] * 2


@pytest.mark.parametrize("name", ["pyproject.toml", "resources/constraints.txt"])
def test_changed_requirements_update_the_environment(launcher, name):
    (launcher.ROOT / name).write_text("# changed\n")
    launcher.install_regstudio("")
    assert (len(launcher.pip_commands), is_rebuilt(launcher)) == (1, False)


def test_an_additional_package_does_not_cause_an_installation(launcher):
    (launcher.SITE_PACKAGES / "additional.py").touch()
    launcher.install_regstudio("")
    assert not launcher.pip_commands


def remove_interpreter(launcher):
    launcher.PYTHON.unlink()
    launcher.PYTHON.symlink_to("/nonexistent/python")


def change_python_version(launcher):
    launcher.PYTHON.unlink()
    launcher.PYTHON.write_text(
        f"#!{sys.executable}\nimport sys\n"
        "sys.implementation.cache_tag = 'cpython-311'\nexec(sys.argv[-1])\n"
    )
    launcher.PYTHON.chmod(0o755)


def remove_configuration(launcher):
    (launcher.VENV / "pyvenv.cfg").unlink()


def remove_module(launcher):
    (launcher.SITE_PACKAGES / "example.py").unlink()


def interrupt_installation(launcher):
    launcher.STAMP.write_text("")
    (launcher.SITE_PACKAGES / "example-1.dist-info" / "RECORD").unlink()


def replace_with_file(launcher):
    shutil.rmtree(launcher.VENV)
    launcher.VENV.touch()


@pytest.mark.parametrize(
    "damage_environment",
    [
        remove_interpreter,
        change_python_version,
        remove_configuration,
        remove_module,
        interrupt_installation,
        replace_with_file,
    ],
)
def test_a_broken_environment_is_rebuilt_once(launcher, damage_environment):
    damage_environment(launcher)
    launcher.install_regstudio("")
    launcher.install_regstudio("")
    assert (len(launcher.pip_commands), is_rebuilt(launcher)) == (1, True)
    subprocess.run([launcher.PYTHON, "-c", "import example"], check=True)


def test_a_moved_checkout_is_rebuilt(launcher, tmp_path):
    moved_launcher = load_launcher(launcher.ROOT.rename(tmp_path / "moved"))
    moved_launcher.install_regstudio("")
    assert (len(moved_launcher.pip_commands), is_rebuilt(moved_launcher)) == (1, True)


def test_a_rebuild_leaves_the_target_of_a_symlink_intact(launcher, tmp_path):
    remove_interpreter(launcher)
    launcher.VENV.symlink_to(launcher.VENV.rename(tmp_path / "target"))
    launcher.install_regstudio("")
    assert is_rebuilt(launcher)
    assert (tmp_path / "target" / "marker").exists()


def test_error_names_the_missing_python_version(launcher):
    (launcher.ROOT / ".python-version").write_text("3.99\n")
    launcher = load_launcher(launcher.ROOT)
    launcher.find_uv_commands = lambda: [["false"]]
    with pytest.raises(SystemExit, match=r"needs Python 3\.99 .* python3\.99-venv"):
        launcher.install_regstudio("")


def test_a_failed_installation_is_reported_and_retried(launcher, monkeypatch):
    run_command = launcher.run_command
    with monkeypatch.context() as patch:
        patch.setattr(
            launcher,
            "run_command",
            lambda *command, **options: (
                "install" not in command and run_command(*command, **options)
            ),
        )
        with pytest.raises(SystemExit, match="pip could not install"):
            launcher.install_regstudio("[test]")
    launcher.install_regstudio("[test]")
    assert len(launcher.pip_commands) == 1
