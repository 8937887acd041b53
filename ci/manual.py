"""Build the manual as a site. A broken link or anchor, or a malformed docstring, fails it."""

from builds import build_wheel
from common import WORK, emptied
from environments import Environment
from manual_sources import write_sources

sources, site = emptied(WORK / "manual-sources"), emptied(WORK / "manual")
write_sources(sources)
options = ["--quiet", "--fail-on-warning", "--conf-dir=docs", f"--doctree-dir={sources}/.doctrees"]
tools = Environment("docs").install_wheel(build_wheel(), extra="docs")
tools.run("-m", "sphinx", *options, sources, site)
print(f"The manual is at {site / 'index.html'}")
