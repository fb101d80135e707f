"""Install regstudio into this checkout's .venv if necessary, and start it.

python3 resources/launch.py [ARGUMENTS]          open the window; ARGUMENTS go to regstudio
python3 resources/launch.py --test [ARGUMENTS]   run the tests; ARGUMENTS go to pytest

This script runs on Python 3.9 or later. The environment uses the version in .python-version.
"""

from __future__ import annotations

import csv
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
CONSTRAINTS = ROOT / "resources" / "constraints.txt"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
PYTHON_IN_VENV = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = VENV / PYTHON_IN_VENV
SITE_PACKAGES = VENV / (
    "Lib/site-packages" if os.name == "nt" else f"lib/python{PYTHON_VERSION}/site-packages"
)
STAMP = VENV / "installed.json"
# Resolved, because sys.executable may be a symlink inside the VENV that is being replaced.
BASE_PYTHON = Path(sys.executable).resolve()
PIP_INSTALL = ("-m", "pip", "install", "--quiet", "--prefer-binary")
# As environment variables, the constraints also reach the build backend in any pip version.
PIP_VARIABLES = dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), CONSTRAINTS.as_uri())
XCB_LIBRARIES = "cursor0 icccm4 image0 keysyms1 randr0 render-util0 shape0 shm0 sync1 xfixes0 xkb1"
QT_PACKAGES = [
    *("libegl1", "libgl1", "libglib2.0-0", "libfontconfig1", "libdbus-1-3", "libx11-xcb1"),
    *("libxkbcommon-x11-0", "fontconfig", *(f"libxcb-{name}" for name in XCB_LIBRARIES.split())),
]


def run_command(*command: object, quiet: bool = False) -> bool:
    """Return whether `command` succeeded. Its output goes to stderr, to keep stdout for JSON."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    arguments, environment = list(map(str, command)), {**os.environ, **PIP_VARIABLES}
    try:
        status = subprocess.call(arguments, stdout=output, stderr=output, cwd=ROOT, env=environment)
    except OSError:
        return False
    return status == 0


def require_command(*command: object) -> None:
    if not run_command(*command):
        sys.exit(f"Setup failed at: {' '.join(map(str, command))}")


def install_system_packages(package_names: list[str]) -> None:
    """Install missing Debian or Ubuntu packages: directly as root, otherwise after asking."""
    if not (shutil.which("dpkg-query") and shutil.which("apt-get")):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    status_lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    installed = " ".join(line for line in status_lines if line.startswith("installed"))
    missing_packages = sorted(set(package_names) - set(installed.replace(",", " ").split()))
    if not missing_packages:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if sudo:
        command = " ".join(["sudo apt-get install", *missing_packages])
        print(f"regstudio needs: {command}", file=sys.stderr)
        if not sys.stdin.isatty() or input("Install them now? [Y/n] ").lower().startswith("n"):
            return
    require_command(*sudo, "apt-get", "update", "-qq")
    apt_get = (*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get")
    require_command(*apt_get, "install", "-qq", "--no-install-recommends", *missing_packages)


def is_required_python(*command: object) -> bool:
    """Return whether `command` starts CPython PYTHON_VERSION. Free-threaded builds lack wheels."""
    tag = f"cpython-{PYTHON_VERSION.replace('.', '')}"
    mismatch = f"sys.implementation.cache_tag != '{tag}' or 'free-threading' in sys.version"
    return run_command(*command, "-S", "-c", f"import sys; sys.exit({mismatch})", quiet=True)


def find_uv_commands() -> Iterator[list[object]]:
    """Yield the uv on PATH, and then a temporary copy installed with this Python's pip."""
    if shutil.which("uv"):
        yield ["uv"]
    if sys.base_prefix == "/usr":
        install_system_packages(["python3-venv"])
    with tempfile.TemporaryDirectory() as directory:
        python = Path(directory, PYTHON_IN_VENV)
        if run_command(BASE_PYTHON, "-m", "venv", directory) and run_command(
            python, *PIP_INSTALL, "uv"
        ):
            yield [python, "-m", "uv"]


def clear_environment() -> None:
    """Make VENV an empty directory. If it is a symlink, the target is left intact."""
    if VENV.is_symlink() or VENV.is_file():
        VENV.unlink()
    elif VENV.exists():
        shutil.rmtree(VENV)
    VENV.mkdir()


def create_environment() -> None:
    """Replace VENV with an empty environment, on an installed Python or one that uv obtains."""
    for python in ([BASE_PYTHON], [f"python{PYTHON_VERSION}"], ["py", f"-{PYTHON_VERSION}"]):
        clear_environment()
        if is_required_python(*python) and run_command(*python, "-m", "venv", VENV, quiet=True):
            return
    print(f"Obtaining Python {PYTHON_VERSION} with uv.", file=sys.stderr)
    for uv in find_uv_commands():
        clear_environment()
        if run_command(*uv, "venv", "--quiet", "--seed", "--python", PYTHON_VERSION, VENV):
            return
    sys.exit(
        f"regstudio needs Python {PYTHON_VERSION} with its venv module, which was not found and "
        f"could not be downloaded. Install it from python.org or with your package manager "
        f"(with apt: python{PYTHON_VERSION}-venv), and run this command again."
    )


def list_packages() -> set[str]:
    """Return the names of the top-level modules and metadata directories in SITE_PACKAGES."""
    return {path.name for path in SITE_PACKAGES.glob("*")} - {"__pycache__"}


def has_recorded_files() -> bool:
    """Return whether every distribution has a RECORD, and every file listed in it exists."""
    for metadata_directory in SITE_PACKAGES.glob("*.dist-info"):
        record = metadata_directory / "RECORD"
        if not record.exists():
            return False
        rows = csv.reader(record.read_text("utf-8").splitlines())
        paths = [SITE_PACKAGES / row[0] for row in rows if row and not row[0].endswith(".pyc")]
        if not paths or not all(path.exists() for path in paths):
            return False
    return True


def read_stamp() -> dict[str, Any]:
    """Return the description of the last completed installation, or {} if there is none."""
    try:
        return dict(json.loads(STAMP.read_bytes()))
    except (OSError, ValueError):
        return {}


def install_regstudio(extras: str) -> None:
    """Update VENV if the requirements changed or a package is missing; rebuild it if broken."""
    stamp = read_stamp()
    requirements = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    digest = hashlib.sha256(requirements).hexdigest()
    # An environment cannot be moved: its scripts contain absolute paths.
    is_moved = stamp.get("root", str(ROOT)) != str(ROOT)
    # Without pyvenv.cfg, pip would install into the base Python.
    is_usable = not is_moved and (VENV / "pyvenv.cfg").exists() and is_required_python(PYTHON)
    if (
        is_usable
        and stamp.get("digest") == digest
        and extras in ("", stamp["extras"])
        and list_packages().issuperset(stamp["packages"])
    ):
        return
    print("Installing regstudio. The first time takes a few minutes.", file=sys.stderr)
    has_pip = is_usable and run_command(PYTHON, "-m", "pip", "--version", quiet=True)
    # pip trusts a distribution's metadata, so it does not repair one whose files are missing.
    if not (has_pip and has_recorded_files()):
        create_environment()
    # uv is for the command that refreshes CONSTRAINTS.
    if not run_command(PYTHON, *PIP_INSTALL, "uv", "--editable", f".{extras}"):
        sys.exit(
            "pip could not install regstudio's dependencies. Check the network connection, the "
            "free disk space and the minimum systems in resources/manual/installing.md, and run "
            "this command again."
        )
    require_command(PYTHON, "-m", "compileall", "-q", "regstudio")
    packages = sorted(list_packages())
    stamp = {"root": str(ROOT), "digest": digest, "extras": extras, "packages": packages}
    STAMP.write_text(json.dumps(stamp))


def main() -> int:
    is_test = sys.argv[1:2] == ["--test"]
    try:
        install_system_packages([*QT_PACKAGES, *(["xvfb", "xdotool"] if is_test else [])])
        install_regstudio("[test]" if is_test else "")
    except OSError as error:
        sys.exit(f"Cannot set up {VENV}: {error}")
    except KeyboardInterrupt:
        return 130
    if is_test:
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "auto", *sys.argv[2:]], cwd=ROOT)
    command = [str(PYTHON), "-P", "-m", "regstudio", *sys.argv[1:]]
    if os.name == "posix":
        os.execv(PYTHON, command)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
