"""Builds the int8 library once for each instruction set; pyproject.toml holds everything else."""

import os
import platform
import runpy
from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("model/backends/native")
builds = runpy.run_path(str(NATIVE / "builds.py"))

setup(
    ext_modules=[
        Extension(
            f"dragoman.model.backends.native._{name}",
            sources=[str(NATIVE / "csrc/interface.cpp")],
            depends=[str(header) for header in sorted(NATIVE.glob("csrc/*.h"))],
            extra_compile_args=[*builds["COMMON_FLAGS"], *flags, "-g0"],
            extra_link_args=["-pthread"],
            # Without a compiler, or with one too old for this build, another back end serves.
            # A wheel for other machines must have every build.
            optional=not os.environ.get("DRAGOMAN_REQUIRE_KERNELS"),
            # ctypes loads the library, which uses nothing of Python: one file serves every version.
            py_limited_api=True,
        )
        for name, flags in builds["builds_for"](platform.machine()).items()
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
