"""Open the pages of `plot.write_report` in Chromium, and print them. Needs Debian.

The pages, their pictures and their PDFs are left in build/ci/browser/, to be looked at.
"""

from builds import build_wheel
from common import ROOT, WORK, emptied
from environments import Environment
from system import install_from_debian

PACKAGES = {
    "chromium": "/usr/bin/chromium",
    "fonts-dejavu-core": "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
    "poppler-utils": "/usr/bin/pdftotext",
}

if __name__ == "__main__":
    install_from_debian(PACKAGES)
    environment = Environment("test").install_wheel(build_wheel(), "playwright")
    environment.run(ROOT / "ci" / "browser_checks.py", emptied(WORK / "browser"))
