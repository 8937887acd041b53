"""Pythons and virtual environments, managed by uv."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import Any, Self

from common import WORK, attempt, require, run
from system import from_conda_forge

SCRIPTS = "Scripts" if os.name == "nt" else "bin"
NO_COMPILING = "--only-binary=:all:"
# pytest has a process on every core, so idle threads that spin would take time from the others.
NO_SPINNING = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}


@cache
def uv() -> Path:
    """A copy of uv for these scripts, so that they need only Python."""
    programs = WORK / "uv" / SCRIPTS
    if not shutil.which("uv", path=programs):
        run(sys.executable, "-m", "venv", "--clear", programs.parent)
        run(programs / "python", "-m", "pip", "install", "-q", "uv>=0.9")
    return programs / "uv"


def find_python(version: str) -> Path:
    """An installed CPython such as "3.12" or the free-threaded "3.14t", or else conda-forge's."""
    request = version if version.endswith("t") else f"{version}+gil"
    found = attempt(uv(), "python", "find", "--system", "--no-project", request, capture=True)
    if not found.returncode:
        return Path(found.stdout.strip())
    abi = f"python_abi=*=*_cp{version.replace('.', '')}"
    prefix = from_conda_forge(f"python{version}", f"python={version.removesuffix('t')}", abi)
    return prefix / "bin" / "python"


class Environment:
    """A virtual environment, which later runs reuse."""

    def __init__(self, name: str, python: Path | str = sys.executable, parent: Path = WORK) -> None:
        self.folder = parent / f"venv-{name}"
        self.bin = self.folder / SCRIPTS
        self.python = self.bin / "python"
        self.path = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        if not shutil.which("python", path=self.bin):
            run(uv(), "venv", "-q", "--clear", "--no-project", "--python", python, self.folder)

    def run(self, *arguments: object, **options: Any) -> str:
        return run(self.python, *arguments, PATH=self.path, **options)

    def install(self, *arguments: object) -> Self:
        run(uv(), "pip", "install", "-q", "--python", self.folder, *arguments)
        return self

    def install_wheel(self, wheel: Path, *arguments: object, extra: str = "test") -> Self:
        # Every build has the same version, so the one before might be kept.
        return self.install("--reinstall-package=minrisk", f"{wheel}[{extra}]", *arguments)

    def pytest(self, *arguments: object, **variables: object) -> None:
        """The package lies under src/, so only the installed copy can be imported."""
        origin = "import importlib.util as u; print(u.find_spec('minrisk').origin)"
        found = Path(self.run("-c", origin, capture=True).strip())
        require(found.is_relative_to(self.folder), f"minrisk would come from {found}")
        self.run("-m", "pytest", "-q", *arguments, **NO_SPINNING, **variables)
