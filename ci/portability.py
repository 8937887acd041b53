"""Run on older processors, with Clang and in plain C. Needs Debian or Ubuntu on x86-64."""

from pathlib import Path

from builds import build_wheel
from common import PARALLEL, QUICK, ROOT, WORK, attempt, emptied, require, run
from environments import Environment
from system import install_from_debian

PACKAGES = {
    "clang": "/usr/bin/clang",
    "qemu-user": "/usr/bin/qemu-aarch64",
    "gcc-aarch64-linux-gnu": "/usr/bin/aarch64-linux-gnu-gcc",
    "libc6-dev-arm64-cross": "/usr/aarch64-linux-gnu/include/stdio.h",
}
# For each form of the vector headers: its most lanes, its compiler, and what runs it.
FORMS = {
    "plain C": (1, "gcc -DMINRISK_PLAIN_C", ""),
    "SSE2": (2, "gcc", "qemu-x86_64 -cpu Nehalem"),
    "AVX2": (4, "gcc -mavx2 -mfma", "qemu-x86_64 -cpu Haswell"),
    "SSE2 by Clang": (2, "clang", "qemu-x86_64 -cpu Nehalem"),
    "AVX2 by Clang": (4, "clang -mavx2 -mfma", "qemu-x86_64 -cpu Haswell"),
    "NEON by Clang": (2, "clang --target=aarch64-linux-gnu", "qemu-aarch64"),
}
if "avx512bw" in Path("/proc/cpuinfo").read_text().split():  # QEMU does not emulate it
    FORMS["AVX-512"] = (8, "gcc -mavx512bw -mavx512dq -mfma", "")
    FORMS["AVX-512 by Clang"] = (8, "clang -mavx512bw -mavx512dq -mfma", "")
# Without xsave, the processor has AVX2 but the system cannot save its registers.
PROCESSORS = {
    "Nehalem": "baseline",
    "Haswell,-avx2": "baseline",
    "Haswell,-fma": "baseline",
    "Haswell,-xsave": "baseline",
    "Haswell": "avx2",
}


def compare_vector_forms():
    program, expected = emptied(WORK / "simd") / "check", None
    flags = ["-O3", "-ffp-contract=off", "-Wall", "-Werror", "-static", "-Isrc/minrisk/_kernels"]
    for name, (lanes, compiler, emulator) in FORMS.items():
        run(*compiler.split(), *flags, ROOT / "ci" / "simd_check.c", "-o", program)
        heading, *lines = run(*emulator.split(), program, capture=True).splitlines()
        require(heading == f"{lanes} lanes", f"{name} has {heading}")
        expected = expected or lines
        wrong = [pair for pair in zip(lines, expected, strict=True) if pair[0] != pair[1]]
        require(not wrong, f"{name} differs from plain C in {len(wrong)} cases: {wrong[:3]}")
        print(f"{name}: {len(lines)} cases agree")


def test_older_processors():
    environment = Environment("test").install_wheel(build_wheel())
    numpy = attempt("qemu-x86_64", "-cpu", "Nehalem", environment.python, "-c", "import numpy")
    require(not numpy.returncode, "NumPy itself fails without AVX. Is OPENBLAS_CORETYPE set?")
    for processor, isa in PROCESSORS.items():
        check = f"import minrisk; assert minrisk.runtime_info()['isa'] == {isa!r}"
        run("qemu-x86_64", "-cpu", processor, environment.python, "-c", check, capture=True)
    # In one process, because a child would escape the emulator.
    pytest = [environment.python, "-m", "pytest", "-q", *QUICK, "tests/kernels"]
    run("qemu-x86_64", "-cpu", "Nehalem", *pytest)


def test_clang_build():
    wheel = build_wheel("clang", CC="clang")
    Environment("test").install_wheel(wheel).pytest(*PARALLEL, *QUICK)


def test_plain_c_build():
    wheel = build_wheel("plain-c", CFLAGS="-DMINRISK_PLAIN_C")
    Environment("test").install_wheel(wheel).pytest(*PARALLEL, "tests/kernels")


install_from_debian(PACKAGES)
compare_vector_forms()
test_older_processors()
test_clang_build()
test_plain_c_build()
