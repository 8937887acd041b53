"""Lay the manual out for Sphinx.

The pages are plain Markdown that reads well on GitHub. This copies them, and adds what only the
site has: a menu, a page for each example, and a page for each public name.
"""

import re
import shutil
from pathlib import Path

from common import ROOT

# In the API reference, a list whose items are each one name.
NAME_LIST = re.compile(r"(?:^- `[\w.]+`\n)+", re.M)
EXAMPLE_LINK = re.compile(r"(\]\([^)]*examples/\w+)\.py\)")


def write_sources(folder: Path) -> None:
    """Fill an empty folder. Pages keep their places in the repository, so their links hold."""
    shutil.copytree(ROOT / "docs", folder / "docs")
    shutil.copy(ROOT / "CHANGELOG.md", folder)
    shutil.copy(ROOT / "LICENSE", folder)
    readme = read(ROOT / "README.md")
    write(folder / "index.md", readme + menu(readme))
    for page in folder.rglob("*.md"):
        write(page, EXAMPLE_LINK.sub(r"\1.md)", read(page)))
    write_examples(folder / "docs")
    write_api(folder / "docs" / "reference")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")


def directive(name: str, *lines: str, argument: str = "") -> str:
    return "\n".join(["", f"```{{{name}}} {argument}", *lines, "```", ""])


def menu(readme: str) -> str:
    """The site's menu, with a group for each of the README's tables of pages."""
    _, manual = readme.split("\n## Manual\n")
    groups = []
    for section in manual.split("\n### ")[1:]:
        caption = section.splitlines()[0]
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.M)
        entries = [f"{title} <{page}>" for title, page in links]
        groups.append(directive("toctree", ":hidden:", f":caption: {caption}", "", *entries))
    return "".join(groups)


def write_examples(docs: Path) -> None:
    """Show each example on a page of its own, below the tutorial in the menu."""
    for script in (docs / "examples").glob("*.py"):
        code = directive("literalinclude", ":language: python", argument=script.name)
        text = f"# {script.name}\n\n[Download this example]({script.name}).\n{code}"
        write(script.with_suffix(".md"), text)
    tutorial = docs / "tutorial.md"
    write(tutorial, read(tutorial) + directive("toctree", ":hidden:", ":glob:", "examples/*"))


def write_api(reference: Path) -> None:
    """Turn each list of names into a table of summaries, with a page for each name's docstring."""

    def as_table(name_list: re.Match[str]) -> str:
        names = [f"minrisk.{name}" for name in re.findall(r"`(.+)`", name_list[0])]
        for name in names:
            write(reference / "api" / f"{name}.rst", api_page(name))
        options = [".. autosummary::", "   :nosignatures:", "   :toctree: api", ""]
        rows = [f"   {name.removeprefix('minrisk.')}" for name in names]
        return directive("eval-rst", ".. currentmodule:: minrisk", "", *options, *rows)

    index = reference / "api.md"
    write(index, NAME_LIST.sub(as_table, read(index)))


def api_page(name: str) -> str:
    title = name.removeprefix("minrisk.")
    heading = f"{title}\n{'=' * len(title)}\n\n"
    if not name.rpartition(".")[2][0].isupper():
        return f"{heading}.. autofunction:: {name}\n"
    inherited = "Warning, BaseException, tuple"  # whose own members are left out
    return f"{heading}.. autoclass:: {name}\n   :members:\n   :inherited-members: {inherited}\n"
