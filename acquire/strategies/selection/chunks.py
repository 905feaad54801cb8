"""Streams a pool through a function, so that only one chunk's activations exist at a time."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

from acquire.encoders.features import Features
from acquire.errors import AcquireError
from acquire.strategies.base import Request, RowNumbers
from acquire.strategies.selection.device_pool import blocks

# On a CPU a chunk's activations should fit the cache; on a GPU they should fill the card's cores.
_CPU_CHUNK = 256
_GPU_CHUNK = 8192
_CHUNKS_IN_A_BLOCK = 4
_SHARD = 32_768

shard_map: ContextVar[Callable[..., Iterator[Tensor]] | None] = ContextVar("shard_map", default=None)
"""A cluster's `map`, while there is one."""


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
    gathered, start = torch.empty(0), 0
    while start < len(rows):
        try:
            for block in blocks(
                features, rows[start:], device, chunk * (_CHUNKS_IN_A_BLOCK if device.type == "cpu" else 1)
            ):
                for x in block.split(chunk):
                    result = function(x)
                    if not start:
                        # One buffer: small results kept between large activations would pin gigabytes of freed heap.
                        gathered = result.new_empty(len(rows), *result.shape[1:])
                    gathered[start : start + len(x)], start = result, start + len(x)
        except torch.OutOfMemoryError:
            if chunk == 1:
                raise
            chunk //= 2
    return gathered.cpu()


def of_rows(
    request: Request, function: Callable[[Tensor], Tensor], rows: RowNumbers, chunk: int | None = None
) -> Tensor:
    """Apply a function of the surrogate to `rows`, on a cluster if there is one, and refuse non-finite results."""
    features, device = request.features, request.device
    if (spread := shard_map.get()) and len(rows) > _SHARD:
        shards = (features[rows[start : start + _SHARD]] for start in range(0, len(rows), _SHARD))
        values = torch.cat(list(spread(lambda x: map_rows(function, x, np.arange(len(x)), device, chunk), shards)))
    else:
        values = map_rows(function, features, rows, device, chunk)
    if not values.isfinite().all():
        raise AcquireError("The surrogate's outputs are not finite. Try another --surrogate, or other settings.")
    return values


def learned(request: Request, rows: RowNumbers) -> Tensor:
    """The rows' learned features on the device, `[rows, learned]`, or else their inputs."""
    return of_rows(request, request.learned, rows).to(request.device) if request.learned else request.inputs(rows)
