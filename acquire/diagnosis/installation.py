"""Describes the system, the installed packages and the environment variables that matter."""

import os
import platform
import re
from importlib import metadata

import psutil

from acquire.settings import Json
from acquire.version import __version__

_DISTRIBUTION = "acquire-engine"
_EXTRAS_FOR_DEVELOPERS = ("dev", "benchmarks")
_SHOWN = (
    "ACQUIRE_DB_WAIT", "CUDA_VISIBLE_DEVICES", "HF_HUB_OFFLINE", "MKL_NUM_THREADS", "OMP_NUM_THREADS",
    "OMP_WAIT_POLICY", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ENABLE_MPS_FALLBACK",
)  # fmt: skip
_ONLY_NAMED = ("ACQUIRE_", "OPENAI_", "HF_", "PG")


def system() -> Json:
    return {
        "acquire": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
    }


def packages() -> tuple[Json, dict[str, Json]]:
    """The version of each package that acquire needs, and of those of each extra. None for one that is missing."""
    by_extra: dict[str, Json] = {"": {}}
    for requirement in metadata.requires(_DISTRIBUTION) or ():
        name, extra = re.split(r"[^\w.-]", requirement)[0], re.search(r"extra == ['\"]([\w-]+)", requirement)
        if not extra or extra[1] not in _EXTRAS_FOR_DEVELOPERS:
            by_extra.setdefault(extra[1] if extra else "", {})[name] = _version(name)
    return by_extra.pop(""), by_extra


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def environment() -> dict[str, str]:
    """Only the values of a fixed few are given, as any other may hold a password or a key."""
    names = (name for name in sorted(os.environ) if name in _SHOWN or name.startswith(_ONLY_NAMED))
    return {name: os.environ[name] if name in _SHOWN else "(set)" for name in names}
