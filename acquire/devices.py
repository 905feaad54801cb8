"""Turns --device into a device that works, and falls back when one fails.

A fast path that fails gives way to the plain one on the same device. A GPU that `auto` took gives way to the CPU. A
device that was named is never left: its failure is an error.
"""

import re
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

from acquire.errors import AcquireError, InputError
from acquire.notes import logger

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SEE_DOCTOR = "`acquire doctor` checks the device."
_DEVICE_ERROR = re.compile(r"cuda|cublas|cudnn|cusolver|\bmps\b|\bhip\b", re.IGNORECASE)


class Disagreement(Exception):
    """A fast path gave other results than the plain one."""


@dataclass
class _Findings:
    """What this process has learned of its devices, and of the fast paths on them."""

    passed: set[torch.device] = field(default_factory=set)
    given_up: set[torch.device] = field(default_factory=set)
    broken_paths: set[tuple[str, torch.device]] = field(default_factory=set)
    causes: dict[tuple[str, torch.device], str] = field(default_factory=dict)


@dataclass
class _Attempt:
    """One try at some work: the GPU that it took, if any, and the notes on its fast paths."""

    may_take_gpu: bool = True
    gpu: torch.device | None = None
    is_named: bool = False
    notes: list[str] = field(default_factory=list)


_findings = _Findings()
_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


def find_device(name: str, *, is_small: bool = False) -> torch.device:
    """Return the named device, once a small product has come out right on it.

    `auto` keeps a problem that `is_small` on the CPU, which ends before a GPU has started.
    """
    name, attempt = name.strip().lower(), _attempt.get() or _Attempt()
    if name != "auto":
        device = _named(name)
    elif is_small or not attempt.may_take_gpu:
        device = torch.device("cpu")
    else:
        device = _automatic()
    if device.type != "cpu":
        attempt.gpu, attempt.is_named = device, name != "auto"
    return device


def check_device(name: str) -> None:
    """Refuse a device that cannot be used. For `auto`, this starts no GPU."""
    find_device(name, is_small=True)


def _named(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|mps(:0)?|cuda(:(0|[1-9]\d?))?", name):
        raise InputError(f"--device {name} is unknown. Use auto, cpu, cuda, cuda:N or mps.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        found = f"CUDA GPUs 0 to {count - 1} only" if count else "no CUDA GPU"
        raise InputError(f"--device {name} cannot be used: torch finds {found} here. Use --device auto or cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("--device mps cannot be used: torch finds no Apple GPU here. Use --device auto or cpu.")
    if device.type != "cpu" and (fault := fault_of(device)):
        raise InputError(f"--device {name} fails at a small product ({fault}). Use --device auto or cpu. {_SEE_DOCTOR}")
    return device


def _automatic() -> torch.device:
    gpu = torch.device("cuda")
    if gpu in _findings.given_up or not torch.cuda.is_available():
        return torch.device("cpu")
    if fault := fault_of(gpu):
        _give_up(gpu, fault)
        return torch.device("cpu")
    return gpu


def fault_of(device: torch.device) -> str | None:
    """Try a small product on the device, and say what went wrong. A device that has passed is not tried again."""
    if device in _findings.passed:
        return None
    # Whole numbers, so that every precision is exact. cuBLAS has kernels for cards that torch has none for, so the
    # sum tries one of torch's own.
    x = torch.arange(16, dtype=torch.float32, device="cpu").view(4, 4)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of such a card at length.
            there = x.to(device)
            result = (there @ there + there).cpu()
    except Exception as error:  # A driver's failures have no common base.
        return cause_of(error)
    if not torch.equal(result, x @ x + x):
        return "the result is wrong"
    _findings.passed.add(device)
    return None


def _give_up(gpu: torch.device, cause: str) -> None:
    _findings.given_up.add(gpu)
    # Not by `note`, which a caller may be dropping.
    logger.warning("The GPU failed (%s), so the CPU does the work. Nothing was lost. %s", cause, _SEE_DOCTOR)


def cause_of(error: BaseException) -> str:
    """The first line of an error. CUDA's go on with advice for torch's developers."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(". ")


def falling_back(work: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Repeat `work` on the CPU if it fails on a GPU that `auto` took. It must be safe to repeat.

    `work` calls `find_device` itself. If the CPU fails too, the GPU was not the cause, and is kept.
    """

    @wraps(work)
    def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        def run(attempt: _Attempt) -> Result:
            token = _attempt.set(attempt)
            try:
                result = work(*args, **kwargs)
            finally:
                _attempt.reset(token)
            for text in attempt.notes:
                logger.warning("%s", text)
            return result

        if _attempt.get():  # The outermost work is repeated, as it may hold tensors of the GPU.
            return work(*args, **kwargs)
        try:
            return run(first := _Attempt())
        except Exception as error:
            if first.gpu is None or first.is_named:
                _explain(error, first.gpu)
                raise
            cause = cause_of(error)
        result = run(_Attempt(may_take_gpu=False))
        _give_up(first.gpu, cause)
        return result

    return guarded


def _explain(error: Exception, gpu: torch.device | None) -> None:
    """Raise a device's failure as one of our errors, and let any other error be."""
    if isinstance(error, torch.OutOfMemoryError):
        raise AcquireError(
            "The GPU is out of memory. Nothing was lost: free some, --set fewer members or draws, or use --device cpu."
        ) from None
    if gpu and not isinstance(error, AcquireError) and _DEVICE_ERROR.search(str(error)):
        raise AcquireError(
            f"--device {gpu} failed ({cause_of(error)}). Nothing was lost: use --device auto or cpu. {_SEE_DOCTOR}"
        ) from error


def fast_or_plain(name: str, device: torch.device, fast: Callable[[], Result], plain: Callable[[], Result]) -> Result:
    """Take the fast path `name`, or the plain one if that fails. The first failure of each path gets a note.

    A path that raised is not tried again in this process. After a `Disagreement` it is, as that depends on the model,
    and a resumed campaign must take the same paths.
    """
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    if (name, device) in _findings.broken_paths:
        return plain()
    try:
        return fast()
    except Exception as error:  # Neither CUDA's nor Triton's failures have a common base.
        cause, is_broken = cause_of(error), not isinstance(error, Disagreement)
    result = plain()  # If this fails too, the fast path was not the cause.
    if is_broken:
        _findings.broken_paths.add((name, device))
    if (name, device) not in _findings.causes:
        _findings.causes[name, device] = cause
        text = f"{name} failed on {device} ({cause}), so a slower way is used there. Nothing was lost. {_SEE_DOCTOR}"
        if attempt := _attempt.get():
            attempt.notes.append(text)  # Dropped if the GPU is given up, which has its own note.
        else:
            logger.warning("%s", text)
    return result


def failed_paths(device: torch.device) -> dict[str, str]:
    """The fast paths that have failed on the device in this process, and the cause of each."""
    return {name: cause for (name, place), cause in _findings.causes.items() if place == device}
