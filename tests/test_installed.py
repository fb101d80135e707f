"""The program as it is installed from a wheel, run outside the checkout."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from regstudio.project.file import load_project

ROOT = Path(__file__).parent.parent
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs X11")


@pytest.fixture(scope="module")
def start_program(tmp_path_factory):
    """Return a function that starts the wheel's `regstudio`, on this environment's packages."""
    directory = tmp_path_factory.mktemp("installed")
    ignore = shutil.ignore_patterns(".*", "__pycache__", "tests", "build", "*.egg-info")
    shutil.copytree(ROOT, directory / "source", ignore=ignore)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", directory / "site", directory / "source"], check=True)
    shutil.rmtree(directory / "source")
    environment = {
        name: value for name, value in os.environ.items() if name not in DISPLAY_VARIABLES
    }
    environment |= {"PYTHONPATH": str(directory / "site")}
    environment |= {"XDG_CONFIG_HOME": str(directory), "XDG_DATA_HOME": str(directory)}

    def start_process(*arguments, **variables):
        command = [directory / "site" / "bin" / "regstudio", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=directory, env=environment | variables, **pipes)

    start_process.site = directory / "site"
    return start_process


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb and xdotool are not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x720x24", "-nolisten", "tcp"]
    # Xvfb would reset, and refuse connections, each time that an xdotool call disconnects.
    command.append("-noreset")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert select.select([server.stdout], [], [], 30)[0]
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_the_wheel_contains_every_module_and_resource(start_program):
    def list_files(directory):
        files = (path for path in directory.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(directory) for path in files if path.is_file()}

    assert list_files(start_program.site / "regstudio") == list_files(ROOT / "regstudio")
    assert list_files(start_program.site / "regstudio_resources") == list_files(ROOT / "resources")
    output, _ = start_program("fit", "--example", "line", "--json").communicate()
    assert json.loads(output)["outcome"] == "converged"


def test_error_without_a_display_suggests_the_fit_command(start_program):
    process = start_program()
    _, stderr = process.communicate()
    assert process.returncode == 2
    assert "regstudio fit" in stderr


def test_the_window_opens_trains_saves_and_closes_under_xvfb(start_program, display, tmp_path):
    project_path = tmp_path / "work.regstudio"

    def run_xdotool(*arguments):
        environment = os.environ | {"DISPLAY": display}
        result = subprocess.run(
            ["xdotool", *arguments], env=environment, capture_output=True, text=True
        )
        return result.stdout.split()

    def wait_for_window(pattern):
        deadline = time.monotonic() + 90
        while not (window_ids := run_xdotool("search", "--onlyvisible", "--name", pattern)):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return window_ids[0]

    with start_program(
        "--example", "line", "--train", "--pace", "max", "--steps", "3", DISPLAY=display
    ) as process:
        try:
            # The asterisk in the title marks an unsaved run.
            window = wait_for_window(r"line\.csv\*")
            run_xdotool("windowfocus", "--sync", window, "key", "ctrl+s")
            run_xdotool("windowfocus", "--sync", wait_for_window("^Save the project"))
            run_xdotool("type", str(project_path))
            run_xdotool("key", "Return")
            wait_for_window(r"work\.regstudio ")
            run_xdotool("windowfocus", "--sync", window, "key", "ctrl+q")
            _, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    assert "Traceback" not in stderr
    assert [run.last_step for run in load_project(project_path).runs] == [3]
