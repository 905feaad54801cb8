"""From --device to a device that is really there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from acquire.errors import AcquireError, InputError


def find_device(name: str, *, is_small: bool = False) -> torch.device:
    """`auto` leaves a problem that `is_small` on the CPU, where it is done before a GPU has started up."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"--device {name} is unknown. Use auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        return torch.device("cuda" if not is_small and torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"CUDA GPUs 0 to {count - 1} only" if count else "no CUDA GPU"
        raise InputError(f"--device {name} cannot be used: torch finds {found} here. Use --device auto or cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("--device mps cannot be used: torch finds no Apple GPU here. Use --device auto or cpu.")
    return device


@contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise AcquireError(
            "The GPU is out of memory. Nothing was lost: free some, --set fewer members or draws, or use --device cpu."
        ) from None
