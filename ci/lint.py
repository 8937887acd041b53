"""Run ruff, cython-lint and mypy, and report the findings of all of them."""

from common import ROOT, attempt, require
from environments import Environment

extras = ["--extra=lint", "--extra=plot", "--extra=export"]  # mypy reads the types of the last two
tools = Environment("lint").install("--requirements=pyproject.toml", *extras)
cython = sorted(
    file.relative_to(ROOT)
    for pattern in ("src/**/*.pyx", "src/**/*.pxi", "ci/*.pxi")
    for file in ROOT.glob(pattern)
)
checks = [
    ["ruff", "check"],
    ["ruff", "format", "--check"],
    ["cython-lint", *cython],
    ["mypy", "src", "ci/user_program.py"],
]
failed = [
    tool
    for tool, *arguments in checks
    if attempt(tools.bin / tool, *arguments, PATH=tools.path).returncode
]
require(not failed, f"failed: {', '.join(failed)}")
