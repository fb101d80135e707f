"""resources/constraints.txt pins what pyproject.toml requires, on every supported platform."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
CONSTRAINTS = (ROOT / "resources" / "constraints.txt").read_text()
PINS = [Requirement(line) for line in CONSTRAINTS.splitlines() if not line.startswith("#")]
PLATFORMS = [
    "linux:x86_64",
    "linux:aarch64",
    "darwin:arm64",
    "darwin:x86_64",
    "win32:AMD64",
    "win32:ARM64",
]


def select_requirements(requirements, environment):
    return [
        requirement
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate(environment)
    ]


def test_constraints_are_exact_versions_and_name_no_host():
    assert not any(text in CONSTRAINTS for text in ("://", "index", "find-links", "trusted-host"))
    assert {tuple(clause.operator for clause in pin.specifier) for pin in PINS} == {("==",)}


@pytest.mark.parametrize("python_version", ["3.14", "3.15"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_constraints_satisfy_pyproject(platform, python_version):
    environment = dict(zip(("sys_platform", "platform_machine"), platform.split(":"), strict=True))
    environment |= {"python_version": python_version, "python_full_version": f"{python_version}.0"}
    versions = {
        canonicalize_name(pin.name): str(pin.specifier).removeprefix("==")
        for pin in select_requirements(PINS, environment)
    }
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    groups = [
        pyproject["build-system"]["requires"],
        pyproject["project"]["dependencies"],
        *pyproject["project"]["optional-dependencies"].values(),
    ]
    requirements = [Requirement(line) for group in groups for line in group]
    for requirement in select_requirements(requirements, environment):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, requirement
