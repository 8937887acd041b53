"""Run every benchmark once at a small size. Nothing is asserted about time."""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from itertools import product
from pathlib import Path

os.environ["MINRISK_BENCH_SMALL"] = "1"

import boosting
import compare
import sweep
import trees

KINDS = ("time_", "peakmem_", "track_")


def run_class(cls):
    """As asv would, but in this process: asv starts a new one for each case."""
    params = getattr(cls, "params", ())
    n_run = 0
    for values in product(*([params] if params and isinstance(params[0], str) else params)):
        case = cls()
        try:
            getattr(case, "setup", lambda *_: None)(*values)
        except NotImplementedError:
            continue
        for name in dir(case):
            if name.startswith(KINDS):
                getattr(case, name)(*values)
                n_run += 1
        getattr(case, "teardown", lambda *_: None)(*values)
    return n_run


def main():
    check = [sys.executable, "-m", "asv", "check", "--python=same"]
    subprocess.run(check, cwd=Path(__file__).parent, check=True)
    for file in sorted(Path(__file__).with_name("benchmarks").glob("[!_]*.py")):
        for name, cls in list(vars(import_module(f"benchmarks.{file.stem}")).items()):
            is_suite = isinstance(cls, type) and any(n.startswith(KINDS) for n in dir(cls))
            if is_suite and not name.startswith("_"):
                print(f"{name}: {run_class(cls)} benchmarks ran")
    with tempfile.TemporaryDirectory() as folder:
        compare.main(["everyday", "standard", "resources", "--chart", f"{folder}/chart.png"])
    compare.main([*compare.GROUPS, "import", "exports"])
    compare.main(["shapes", "--only", "count", "decide", "LDA"])
    sweep.main(["--cases", "14"])
    trees.main(["hotel"])
    boosting.main(["churn"])
    boosting.growth()


if __name__ == "__main__":
    main()
