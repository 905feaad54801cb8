"""From --device to a device that is really there."""

import re

import torch

from acquire.errors import InputError


def find_device(name: str) -> torch.device:
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"--device {name} is unknown. Use auto, cpu, cuda, cuda:N or mps.")
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"CUDA GPUs 0 to {count - 1} only" if count else "no CUDA GPU"
        raise InputError(f"--device {name} cannot be used: torch finds {found} here. Use --device auto or cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("--device mps cannot be used: torch finds no Apple GPU here. Use --device auto or cpu.")
    return device
