"""What the package declares matches what it needs. `.ci/run` also installs it from a wheel and from git."""

import ast
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata, resources
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging.requirements import Requirement

import priorly

ROOT = Path(__file__).parents[1]


def imported_packages():
    for path in ROOT.glob("src/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def names(requirements):
    return {Requirement(text).name.replace("-", "_") for text in requirements}


def dependencies(monkeypatch, built_on):
    monkeypatch.setattr("packaging.tags.platform_tags", lambda: [built_on])
    return ProjectMetadata(str(ROOT), PluginManager()).core.dependencies


def test_the_dependencies_are_what_the_source_imports(monkeypatch):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    optional = {"arviz", *names(extras["arviz"] + extras["labelled"])}
    imported = set(imported_packages()) - sys.stdlib_module_names - {"priorly"}
    assert imported - optional == names(dependencies(monkeypatch, "linux_x86_64"))


@pytest.mark.parametrize(
    ("built_on", "system", "machine", "has_jax"),
    [
        ("manylinux_2_28_x86_64", "linux", "x86_64", True),
        ("manylinux_2_28_x86_64", "linux", "aarch64", True),
        ("manylinux_2_28_x86_64", "darwin", "arm64", True),
        ("manylinux_2_28_x86_64", "win32", "AMD64", True),
        ("manylinux_2_28_x86_64", "darwin", "x86_64", False),
        ("manylinux_2_28_x86_64", "win32", "ARM64", False),
        ("musllinux_1_2_x86_64", "linux", "x86_64", False),
    ],
)
def test_jax_is_required_only_where_it_has_wheels(monkeypatch, built_on, system, machine, has_jax):
    place = {"sys_platform": system, "platform_machine": machine}
    required = map(Requirement, dependencies(monkeypatch, built_on))
    needed = {own.name for own in required if not own.marker or own.marker.evaluate(place)}
    assert needed & {"jax", "blackjax", "numpy"} == ({"jax", "blackjax", "numpy"} if has_jax else {"numpy"})


def test_the_grammar_and_the_mark_of_types_are_in_the_package():
    assert (resources.files("priorly") / "py.typed").is_file()
    assert (resources.files("priorly") / "notation" / "grammar.lark").is_file()


def test_every_exported_name_exists():
    assert [name for name in priorly.__all__ if not hasattr(priorly, name)] == []


def test_the_installed_command_has_the_version_of_the_package(tmp_path):
    command = shutil.which("priorly", path=sysconfig.get_path("scripts"))
    result = subprocess.run([command, "--version"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.split()[-1] == metadata.version("priorly") == priorly.__version__
