"""Runs short fits and scorings on each device, and compares them with the CPU's, in results and in time."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from acquire.devices import cause_of, failed_paths, fault_of
from acquire.encoders.features import InputLayout
from acquire.settings import Json
from acquire.strategies.base import Request
from acquire.strategies.pool.bald import Bald
from acquire.strategies.selection import half_precision
from acquire.surrogates import Categorical, Surrogate
from acquire.surrogates.ensembles.ensemble import Ensemble
from acquire.surrogates.gp.gp import GP

_LABELS, _ROWS, _STEPS = 200, 20_000, 40
_PICTURE, _LIKELIHOOD = (1, 8, 8), Categorical(2)
# For the mean difference of probabilities or scores. Training magnifies rounding, and a GPU rounds otherwise.
_FIT_TOLERANCE, _SCORE_TOLERANCE = 0.02, 0.001

Check = Callable[[torch.device], Tensor]
"""Does some work on a device, and brings its result to the CPU."""


def torch_build() -> Json:
    return {
        "version": str(torch.__version__),
        "cuda": torch.version.cuda,
        "architectures": torch.cuda.get_arch_list(),
        "triton": half_precision.has_triton(),
        "threads": torch.get_num_threads(),
    }


@torch.inference_mode(False)
def check_devices() -> list[Json]:
    """Check the CPU, and then each GPU that torch finds."""
    devices = [torch.device("cpu"), *(torch.device("cuda", index) for index in range(torch.cuda.device_count()))]
    devices += [torch.device("mps")] if torch.backends.mps.is_available() else []
    checks, found = _checks(), list[Json]()
    expected: dict[str, Tensor] = {}
    for device in devices:
        fault = fault_of(device)
        results = [] if fault else [_run(name, *check, device, expected) for name, check in checks.items()]
        described = {"device": str(device), "name": _name(device), "error": fault}
        found.append(described | {"checks": results, "failed_fast_paths": failed_paths(device)})
    return found


def _name(device: torch.device) -> str | None:
    if device.type != "cuda":
        return None
    try:
        card = torch.cuda.get_device_properties(device)
    except RuntimeError:  # The driver has failed, which the small product reports.
        return None
    return f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB"


def _run(name: str, check: Check, tolerance: float, device: torch.device, expected: dict[str, Tensor]) -> Json:
    """Run a check twice, as the first run also starts the libraries. The CPU's result joins `expected`."""
    found: Json = {"check": name, "first_seconds": None, "seconds": None, "difference": None, "error": None}
    try:
        for key in ("first_seconds", "seconds"):
            started, result = time.perf_counter(), check(device)
            found[key] = round(time.perf_counter() - started, 4)
    except Exception as error:  # Whatever it is, it belongs in the report.
        return found | {"error": f"{type(error).__name__}: {cause_of(error)}"}
    if not result.isfinite().all():
        return found | {"error": "its results are not finite"}
    if device.type == "cpu":
        expected[name] = result
    elif name in expected:
        found["difference"] = difference = (result - expected[name]).abs().mean().item()
        if difference > tolerance:
            found["error"] = f"its results differ from the CPU's by {difference:.2g}, and {tolerance} is allowed"
    return found


def _checks() -> dict[str, tuple[Check, float]]:
    """Each check and its tolerance, by name. The rows are noisy pictures, whose class is their brightness."""
    noise = torch.randn(_ROWS, 65, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
    pool, y = noise[:, 1:] + noise[:, :1], (noise[:_LABELS, 0] > 0).long()
    x, rows = pool[:_LABELS], np.arange(_ROWS)
    dense = Ensemble(steps=_STEPS, members=4)
    conv = Ensemble(steps=_STEPS // 4, members=2, network="conv", layout=InputLayout(_PICTURE))
    weights = dense.fit(x, y, _LIKELIHOOD, 0).tensors()

    def fitted(surrogate: Surrogate, device: torch.device) -> Tensor:
        draws = surrogate.fit(x.to(device), y.to(device), _LIKELIHOOD, 0).draw(4, 0)
        return _LIKELIHOOD.probabilities(draws(pool[-_LABELS:].to(device))).cpu()

    def scored(device: torch.device, *, as_large: bool) -> Tensor:
        there = {key: value if key == "noise" else value.to(device) for key, value in weights.items()}
        request = Request(
            features=pool.numpy(), open_rows=rows, taken_rows=rows[:0], size=1, seed=0, device=device,
            draws=(draws := dense.restore(there, _LIKELIHOOD).draw(4, 0)), likelihood=_LIKELIHOOD,
        )  # fmt: skip
        if as_large and device.type == "cuda":
            quick = half_precision.information(request, lambda some: _LIKELIHOOD.information(draws(some)))
            if quick is not None:
                return quick
        return torch.from_numpy(Bald().scores(request))

    return {
        "fit an ensemble": (partial(fitted, dense), _FIT_TOLERANCE),
        "fit a convolutional network": (partial(fitted, conv), _FIT_TOLERANCE),
        "fit a GP": (partial(fitted, GP()), _FIT_TOLERANCE),
        "score a pool": (partial(scored, as_large=False), _SCORE_TOLERANCE),
        "score it as a large one": (partial(scored, as_large=True), _SCORE_TOLERANCE),
    }
