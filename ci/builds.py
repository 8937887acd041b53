"""Builds of the package. A wheel is kept until its sources or flags change."""

import hashlib
import os
import shutil
import sys
import tarfile
from pathlib import Path

from common import PYPROJECT, ROOT, WORK, emptied, run
from environments import uv

BUILD_REQUIREMENTS = PYPROJECT["build-system"]["requires"]


def uv_build(python: Path | str = sys.executable) -> list[object]:
    return [uv(), "build", "--python", python]


def build_sdist() -> Path:
    # setuptools would add the files of an earlier build's list to this one.
    shutil.rmtree(ROOT / "src" / "minrisk.egg-info", ignore_errors=True)
    folder = emptied(WORK / "sdist")
    run(*uv_build(), "--sdist", "-o", folder, capture=True)
    return next(folder.glob("*.tar.gz"))


def build_wheel(
    name: str = "default",
    builder: list[object] | None = None,
    extra_loops: str = "",
    **variables: object,
) -> Path:
    """Build a wheel from the sdist, unless the last one of this name had the same inputs.

    `builder` is a command like `uv build`. `extra_loops` is Cython code to add to the kernels.
    """
    folder, builder = WORK / f"wheel-{name}", builder or uv_build()
    stamp = folder / digest(builder, extra_loops, variables)
    if not stamp.exists():
        source = unpack(build_sdist(), folder)
        with open(source / "src/minrisk/_kernels/loops/all.pxi", "a", encoding="utf-8") as loops:
            loops.write(extra_loops)
        run(*builder, "--wheel", "-o", folder, source, capture=True, **variables)
        stamp.touch()
    return next(folder.glob("*.whl"))


def unpack(archive: Path, folder: Path) -> Path:
    """Fill `folder` with an archive of one directory, and return that directory."""
    with tarfile.open(archive) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(emptied(folder))
    [directory] = folder.iterdir()
    return directory


def digest(*settings: object) -> str:
    """A fingerprint of all that goes into a wheel."""
    names = ["LICENSE", "MANIFEST.in", "README.md", "pyproject.toml", "setup.py"]
    files = [ROOT / name for name in names]
    for suffix in ("py", "pyi", "pyx", "pxi", "pxd", "h", "html", "typed"):
        files += sorted((ROOT / "src").rglob(f"*.{suffix}"))
    flags = [os.environ.get(name) for name in ("CC", "CFLAGS", "LDFLAGS", "MINRISK_BOUNDS_CHECKS")]
    inputs = (settings, flags, sys.version, [(file, file.read_bytes()) for file in files])
    return hashlib.sha256(repr(inputs).encode()).hexdigest()
