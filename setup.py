"""Builds the optional mini-column kernel; everything else is in pyproject.toml."""

import platform
import sys
import sysconfig
from glob import glob

from setuptools import Extension, setup

# One module an instruction set. sklearn_multix.nn._kernel picks among them at run time.
INSTRUCTION_SETS: dict[str, list[str]] = {"portable": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS |= {
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mavx512f", "-mfma"],
        "bfloat16": ["-mavx512f", "-mfma", "-mavx512bw", "-mavx512bf16", "-DROUND_FACTORS"],
    }

# On Linux the kernel joins the OpenMP pool that torch has loaded. Elsewhere a second
# OpenMP runtime in the process is a hazard, so the kernel stays on one thread.
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []

KERNELS = [
    Extension(
        f"sklearn_multix.nn._columns_{name}",
        ["sklearn_multix/nn/_columns_module.cpp"],
        depends=sorted(glob("sklearn_multix/nn/*.hpp")),
        define_macros=[("MODULE", f"_columns_{name}"), ("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=["-std=c++17", "-O2", "-g0", "-ffp-contract=fast", *flags, *OPENMP],
        extra_link_args=OPENMP,
        py_limited_api=True,
        optional=True,
    )
    for name, flags in INSTRUCTION_SETS.items()
]

# Free-threaded Python has no limited API, so there plain torch does the kernel's work.
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    setup()
else:
    setup(ext_modules=KERNELS, options={"bdist_wheel": {"py_limited_api": "cp311"}})
