"""Check that the last release's manual, examples and saved models work with today's wheel.

The manual may warn or print other numbers, but not fail. Needs the git history.
"""

import re
from pathlib import Path

from builds import build_wheel, unpack, uv_build
from common import ROOT, WORK, attempt, emptied, require, run
from environments import Environment

RELEASE = "0b7a257"  # 0.2.0
FOLDER = WORK / f"release-{RELEASE}"
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.S | re.M)
# A file is written in the newest format, whose number the released manual cannot know.
FORMAT_NUMBER = re.compile(r'^assert .*document\["format"\].*$', re.M)


def released_source() -> Path:
    absent = attempt("git", "cat-file", "-e", f"{RELEASE}^{{commit}}", capture=True).returncode
    require(not absent, f"this clone lacks the last release, {RELEASE}: run git fetch --unshallow")
    FOLDER.mkdir(parents=True, exist_ok=True)
    run("git", "archive", "--prefix=minrisk/", "-o", FOLDER / "source.tar", RELEASE)
    return unpack(FOLDER / "source.tar", FOLDER / "source")


def released_wheel(source: Path) -> Path:
    if not any(FOLDER.glob("*.whl")):
        run(*uv_build(), "--wheel", "-o", FOLDER, source, capture=True)
    return next(FOLDER.glob("*.whl"))


def manual_as_scripts(source: Path) -> list[Path]:
    """One script for each page that has code, since a block may use the names of those before."""
    folder = emptied(FOLDER / "manual")
    for page in [source / "README.md", *source.glob("docs/**/*.md")]:
        if blocks := PYTHON_BLOCK.findall(page.read_text("utf-8")):
            code = FORMAT_NUMBER.sub("", "\n".join(blocks))
            (folder / f"page-{page.stem}.py").write_text(code, "utf-8")
    return sorted(folder.iterdir())


def works(environment: Environment, script: Path) -> bool:
    result = attempt(environment.python, script, cwd=emptied(FOLDER / "scratch"), capture=True)
    if result.returncode:
        print(result.stderr)
    return not result.returncode


source, environment = released_source(), Environment("test")
models = [ROOT / "ci" / "saved_models.py", emptied(FOLDER / "saved")]
environment.install_wheel(released_wheel(source)).run(*models, "save")
environment.install_wheel(build_wheel()).run(*models, "check")

pages, examples = manual_as_scripts(source), sorted(source.glob("docs/examples/*.py"))
require(pages and examples, "found no code in the release's manual")
broken = [script.name for script in pages + examples if not works(environment, script)]
require(not broken, f"these no longer run: {', '.join(broken)}")
print(f"{len(pages)} pages and {len(examples)} examples of the last release still run")
