"""Build, repair and audit the Linux wheel, and test it wherever it claims to work.

The sdist and the wheel are left in wheelhouse/. Arguments go to pytest.
"""

import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from builds import BUILD_REQUIREMENTS, build_sdist, build_wheel
from common import CORE_TESTS, PARALLEL, PYPROJECT, QUICK, ROOT, RUNNERS, emptied, require, run
from environments import NO_COMPILING, Environment, find_python, uv

MOST_BYTES = 3_000_000
OLDEST_PYTHON = "3.11"
NEWEST_WITH_PEERS = "3.14"  # every package of the `test` extra has a wheel for it
BARE_PYTHONS = ["3.12", "3.13", "3.15"]  # the others, with only our own dependencies
LOWEST = "--resolution=lowest-direct"
OWN_EXTRAS = {"bench", "docs", "lint", "test"}
USER_EXTRAS = sorted(set(PYPROJECT["project"]["optional-dependencies"]) - OWN_EXTRAS)
# The oldest scikit-learn that the manual promises, and a pandas and pyarrow of its time.
OLDEST_PEERS = ["scikit-learn==1.4.0", "pandas<3", "pyarrow<22"]
# The oldest libraries whose models the manual promises to import.
OLDEST_SOURCES = ["lightgbm==4.0.0", "xgboost-cpu==2.1.1", "catboost==1.2.2", "scikit-learn==1.4.2"]


def repaired_wheel() -> Path:
    folder, built = emptied(ROOT / "wheelhouse"), build_wheel()
    shutil.copy(build_sdist(), folder)
    tools = Environment("tools").install("abi3audit", "auditwheel", "patchelf")
    tools.run("-m", "auditwheel", "repair", "--wheel-dir", folder, built, capture=True)
    [wheel] = folder.glob("*-cp311-abi3-manylinux*.whl")
    tools.run("-m", "abi3audit", "--strict", "--summary", wheel)
    return wheel


def check_contents(wheel: Path) -> None:
    size, source = wheel.stat().st_size, ROOT / "src"
    print(f"{wheel.name}: {size:,} bytes")
    require(size < MOST_BYTES, "the wheel is too large")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not re.search(r"\.dist-info/|/$", name)}
    compiled = {name for name in names if name.endswith(".abi3.so")}
    expected = {"minrisk/py.typed"} | {name.replace(".abi3.so", ".pyi") for name in compiled}
    for pattern in ("*.py", "*.pyi", "*.html"):
        expected |= {file.relative_to(source).as_posix() for file in source.rglob(pattern)}
    require(expected <= names, f"the wheel lacks {sorted(expected - names)}")
    require(names <= expected | compiled, f"stray files: {sorted(names - expected - compiled)}")


def floors(environment: Environment, *extras: str) -> str:
    """An option that holds our requirements, and those of `extras`, at their lowest versions."""
    pins = environment.folder / "floors.txt"
    options = [LOWEST, NO_COMPILING, "--no-deps", "--no-header", "--no-annotate", "-o", pins]
    options += ["--python", environment.folder, *(f"--extra={name}" for name in extras)]
    run(uv(), "pip", "compile", "pyproject.toml", *options)
    return f"--constraints={pins}"


def test_core(environment: Environment) -> None:
    environment.pytest(*PARALLEL, *QUICK, *CORE_TESTS, *sys.argv[1:])


def test_widely(environment: Environment) -> None:
    environment.pytest(*PARALLEL, *QUICK, *sys.argv[1:])


def with_oldest_dependencies(environment: Environment, wheel: Path) -> Environment:
    # Recent releases of pyarrow need NumPy 2 without declaring it.
    return environment.install_wheel(wheel, NO_COMPILING, floors(environment), "pyarrow<22")


def with_oldest_extras(environment: Environment, wheel: Path) -> Environment:
    arguments = [NO_COMPILING, floors(environment, *USER_EXTRAS), *OLDEST_PEERS, *RUNNERS]
    return environment.install_wheel(wheel, *arguments, extra=",".join(USER_EXTRAS))


def from_git_with_oldest_tools(environment: Environment) -> Environment:
    """This installs the last commit, without changes made since."""
    environment.install(LOWEST, NO_COMPILING, *BUILD_REQUIREMENTS).install(*RUNNERS)
    return environment.install("--no-build-isolation", "--no-cache", f"git+{ROOT.as_uri()}")


def main(outside: Path) -> None:
    def fresh(name: str, version: str) -> Environment:
        return Environment(name, find_python(version), outside)

    wheel = repaired_wheel()
    check_contents(wheel)
    for version in BARE_PYTHONS:
        test_core(fresh(version, version).install(NO_COMPILING, wheel, *RUNNERS))
    test_widely(fresh("newest", NEWEST_WITH_PEERS).install_wheel(wheel, NO_COMPILING))
    test_widely(with_oldest_dependencies(fresh("oldest", OLDEST_PYTHON), wheel))
    extras = with_oldest_extras(fresh("extras", OLDEST_PYTHON), wheel)
    extras.pytest("tests/test_floors.py", *sys.argv[1:])
    extras.install(NO_COMPILING, *OLDEST_SOURCES, "numpy<2", "polars")
    extras.pytest(*PARALLEL, *QUICK, "tests/importing", *sys.argv[1:])
    test_core(from_git_with_oldest_tools(fresh("git", OLDEST_PYTHON)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
