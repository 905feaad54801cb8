"""Streams a pool through a function, so that only one chunk's activations exist at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from acquire.data.features import Features
from acquire.errors import AcquireError
from acquire.strategies.contract import Request, RowNumbers

# On a CPU a chunk's activations should fit the cache; on a GPU they should fill the card's cores.
_CPU_CHUNK = 256
_GPU_CHUNK = 8192


@torch.no_grad()
def map_rows(
    function: Callable[[Tensor], Tensor],
    features: Features,
    rows: RowNumbers,
    device: torch.device,
    chunk: int | None = None,
) -> Tensor:
    """Apply `function`, from `[points, features]` to `[points, ...]`, and gather `[rows, ...]` on the CPU."""
    chunk = chunk or (_CPU_CHUNK if device.type == "cpu" else _GPU_CHUNK)
    gathered = torch.empty(0)
    for start in range(0, len(rows), chunk):
        result = function(torch.from_numpy(features[rows[start : start + chunk]]).to(device))
        if not start:
            # One buffer: small results kept between large activations would pin gigabytes of freed heap.
            gathered = result.new_empty(len(rows), *result.shape[1:])
        gathered[start : start + chunk] = result
    return gathered.cpu()


def of_rows(
    request: Request, function: Callable[[Tensor], Tensor], rows: RowNumbers, chunk: int | None = None
) -> Tensor:
    """As `map_rows`, for a function of the surrogate."""
    values = map_rows(function, request.features, rows, request.device, chunk)
    if not values.isfinite().all():
        raise AcquireError("The surrogate's outputs are not finite. Try another --surrogate, or other settings.")
    return values


def learned(request: Request, rows: RowNumbers) -> Tensor:
    """The rows' learned features on the device, `[rows, learned]`, or else their inputs."""
    return of_rows(request, request.learned, rows).to(request.device) if request.learned else request.inputs(rows)
