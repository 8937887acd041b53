"""Compile the kernels once for each instruction set. The metadata is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("src/minrisk/_kernels")
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
BOUNDS_CHECKS = os.environ.get("MINRISK_BOUNDS_CHECKS") == "1"
# macOS names a cross-compilation's target in ARCHFLAGS. A universal2 build gets only the baseline.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
IS_X86_64 = ("x86_64" in TARGET or "amd64" in TARGET) and "arm64" not in TARGET
# For each further instruction set: the flags of MSVC, and of GCC and Clang.
X86_BUILDS = {
    "avx2": ("/arch:AVX2", "-mavx2 -mfma"),
    "avx512": ("/arch:AVX512", "-mfma -mavx512vl -mavx512dq -mavx512bw -mprefer-vector-width=256"),
}
MODULES = ["baseline", *(X86_BUILDS if IS_X86_64 else ())]
MODULES += ["cross_fit", "factorize", "strings", "tallies", "transport", "tree_shap"]


class BuildKernels(build_ext):
    def build_extension(self, extension: Extension) -> None:
        name = extension.name.rpartition(".")[2]
        msvc_target, target = X86_BUILDS.get(name, ("", ""))
        if self.compiler.compiler_type == "msvc":
            flags = ["/O2", "/fp:precise", *msvc_target.split()]
        else:
            level = ["-O1", "-g1"] if BOUNDS_CHECKS else ["-O3", "-g0"]
            # Unrolling makes the wheel larger, and on x86-64 only old processors run the baseline.
            if not BOUNDS_CHECKS and not (IS_X86_64 and name == "baseline"):
                level.append("-funroll-loops")
            if not BOUNDS_CHECKS and TARGET.startswith("linux"):
                extension.extra_link_args = ["-s"]  # no table of symbols, likewise for size
            # Python's own flags make integers wrap, which hinders the addressing in tight loops.
            # Only v_fma may fuse, so that compilers agree on where rounding happens.
            flags = [*level, "-fno-wrapv", "-ffp-contract=off", *target.split()]
        extension.extra_compile_args = flags
        super().build_extension(extension)


def kernel_module(name: str) -> Extension:
    macros = [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")]
    if STABLE_ABI:
        macros.append(("Py_LIMITED_API", "0x030B0000"))
        # Leaves all reference counting to the running Python. Inlined from 3.11's headers, it
        # would raise the count of an immortal object, such as None, a little with every call.
        macros.append(("Py_REF_DEBUG", "1"))
    if IS_X86_64:
        macros.append(("MINRISK_X86_BUILDS", "1"))
    return Extension(
        f"minrisk._kernels.{name}",
        [(KERNELS / f"{name}.pyx").as_posix()],
        include_dirs=[numpy.get_include(), KERNELS.as_posix()],
        depends=[header.as_posix() for header in KERNELS.glob("*.h")],
        define_macros=macros,
        py_limited_api=STABLE_ABI,
    )


setup(
    ext_modules=cythonize(
        [kernel_module(name) for name in MODULES],
        build_dir="build/checked" if BOUNDS_CHECKS else "build/generated",
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDS_CHECKS,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
            "always_allow_keywords": False,
            # Shared kernel objects never change once built, and each call has its own scratch.
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={
        # setuptools sets MSVC up on first use, without a lock.
        "build_ext": {"parallel": 1 if os.name == "nt" else os.cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
