"""Check the GitHub workflows with actionlint, and the cibuildwheel settings."""

import fnmatch
import shutil

from common import PYPROJECT, ROOT, require, run
from environments import Environment
from system import from_conda_forge

actionlint = shutil.which("actionlint")
actionlint = actionlint or from_conda_forge("actionlint", "actionlint") / "bin" / "actionlint"
run(actionlint, *sorted(ROOT.glob(".github/workflows/*.yml")))

tools = Environment("tools").install("cibuildwheel>=4,<5")
for platform in ("linux", "macos", "windows"):
    listing = ["-m", "cibuildwheel", "--print-build-identifiers", "--platform", platform]
    builds = tools.run(*listing, capture=True).split()
    # cibuildwheel passes over a Python that it does not know, without a word.
    for pattern in PYPROJECT["tool"]["cibuildwheel"]["build"]:
        require(fnmatch.filter(builds, pattern), f"no wheel for {pattern} is built on {platform}")
