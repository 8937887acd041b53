"""Build the wheel for free-threaded Python, and test it. Arguments replace the default tests."""

import sys

from builds import build_wheel, uv_build
from common import CORE_TESTS, PARALLEL, RUNNERS
from environments import NO_COMPILING, Environment, find_python

TESTS = [*CORE_TESTS, "tests/test_shared_among_threads.py"]
GIL_STAYS_OFF = "import sys, minrisk; minrisk.decide([0.5]); assert not sys._is_gil_enabled()"

python = find_python("3.14t")
wheel = build_wheel("free-threaded", [*uv_build(python), "--no-build-package=numpy"])
environment = Environment("free-threaded", python)
environment.install("--reinstall-package=minrisk", NO_COMPILING, wheel, *RUNNERS)
# An empty PYTHON_GIL leaves the choice to the modules, and one that needs the GIL then warns.
environment.run("-c", GIL_STAYS_OFF, PYTHON_GIL="")
gil_is_an_error = "-Werror:The global interpreter lock:RuntimeWarning"
environment.pytest(gil_is_an_error, *PARALLEL, *(sys.argv[1:] or TESTS), PYTHON_GIL="")
