"""Test a build with AddressSanitizer, UBSan and Cython's bounds checks. Needs GCC on Linux.

The export tests compile their C under the same sanitizers. Arguments replace the default
choice of tests.
"""

import sys

from builds import build_wheel
from common import PARALLEL, QUICK, ROOT, attempt, require, run
from environments import Environment

SANITIZE = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CANARIES = {
    "_overrun_arena": "AddressSanitizer: heap-buffer-overflow",
    "_overflow_int": "runtime error: signed integer overflow",
    "_overrun_memoryview": "IndexError: Out of bounds",
}


def library(name):
    return run("gcc", f"-print-file-name={name}", capture=True).strip()


wheel = build_wheel(
    "sanitized",
    extra_loops=(ROOT / "ci" / "canaries.pxi").read_text(),
    CC="gcc",
    CFLAGS=f"{SANITIZE} -fno-wrapv -fno-omit-frame-pointer",
    LDFLAGS=SANITIZE,
    MINRISK_BOUNDS_CHECKS=1,
)
environment = Environment("test").install_wheel(wheel)
variables = {
    # Without libstdc++ loaded first, ASan aborts when another package throws a C++ exception.
    "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so.6')}",
    # Python frees little at exit, so tests/test_safety.py looks for leaks instead. This red zone
    # puts blocks on cache lines, which leaves an Arena no slack that could hide an overrun.
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:redzone=128:malloc_context_size=2",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "MINRISK_CFLAGS": SANITIZE,  # see tests/engines.py
}

for canary, report in CANARIES.items():
    call = f"from minrisk._kernels import isa; isa.loops.{canary}()"
    result = attempt(environment.python, "-c", call, capture=True, **variables)
    require(result.returncode and report in result.stderr, f"no {report!r} in:\n{result.stderr}")
    print(f"caught, as it should be: {report}")

# Capturing file descriptors would swallow the report of a process that aborts.
environment.pytest("--capture=sys", *PARALLEL, *(sys.argv[1:] or QUICK), **variables)
