"""What a bug report needs to know about the installation."""

import platform
from importlib.metadata import version

import torch

from . import __version__
from .nn._kernel import instruction_sets


def show_versions() -> None:
    """Print the versions in use, torch's threads and GPUs, and whether the C++ extension runs.

    The extension is "avx512", "avx2" or "portable" where the package was built with a C++ compiler.
    Otherwise, or with ``SKLEARN_MULTIX_KERNEL=0`` in the environment, plain torch does its work.
    """
    libraries = ("scikit-learn", "torch", "skorch", "numpy", "scipy", "joblib")
    facts = {
        "sklearn-multix": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        **{library: version(library) for library in libraries},
        "threads": torch.get_num_threads(),
        "GPUs": torch.cuda.device_count(),
        "C++ extension": next(iter(instruction_sets()), "none (plain torch)"),
    }
    for name, fact in facts.items():
        print(f"{name:>14}: {fact}")
