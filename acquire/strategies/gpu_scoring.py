"""BALD over a large pool on a CUDA GPU, in half precision wherever that leaves the leading rows the same."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from acquire.notes import logger
from acquire.strategies.contract import Request
from acquire.strategies.scoring import of_rows
from acquire.surrogates import Categorical
from acquire.surrogates.layers import StackedNetwork

Score = Callable[[Tensor], Tensor]

LEAST_ROWS = 100_000
_LEADERS, _RESCORED, _LEAST_KEPT = 100, 1000, 95
_PLAIN_CHUNK, _FUSED_CHUNK = 2**15, 2**18


def suits(request: Request) -> bool:
    network = getattr(request.draws, "network", None)
    is_large = request.device.type == "cuda" and len(request.open_rows) >= LEAST_ROWS
    return is_large and isinstance(network, StackedNetwork) and isinstance(request.likelihood, Categorical)


def information(request: Request, exact: Score) -> Tensor | None:
    """`[open rows]`, with the leaders' by `exact`. None if half precision does not rank them as that does."""
    network: StackedNetwork = request.draws.network  # type: ignore[union-attr]
    score, chunk = _quickest(network, request, exact)
    scores = of_rows(request, lambda x: score(x).nan_to_num(torch.finfo(torch.float32).max), request.open_rows, chunk)
    leaders = scores.topk(min(_RESCORED, len(scores))).indices
    scores[leaders] = rescored = of_rows(request, exact, request.open_rows[leaders.numpy()])
    is_kept = rescored.topk(min(_LEADERS, len(rescored))).indices < _LEADERS
    return scores if is_kept.sum() >= min(_LEAST_KEPT, len(is_kept)) and scores.max() < 1e30 else None


def halved(network: StackedNetwork, x: Tensor) -> Tensor:
    """`network` is in half precision."""
    outputs = network(x.half()[None]).float()
    return Categorical(outputs.shape[-1]).information(outputs)


def _quickest(network: StackedNetwork, request: Request, exact: Score) -> tuple[Score, int]:
    """The fused kernel needs Triton and a C compiler, and enough shared memory. It must agree on a sample."""
    sample = request.inputs(request.open_rows[np.arange(min(256, len(request.open_rows)))])
    try:
        from acquire.strategies.fused_bald import fused

        if (score := fused(network)) and torch.allclose(score(sample), exact(sample), rtol=0.05, atol=0.01):
            return score, _FUSED_CHUNK
    except Exception as error:  # Triton's kinds of failure have no common base.
        logger.debug("The fused kernel cannot be used: %r", error)
    return partial(halved, network.map(Tensor.half)), _PLAIN_CHUNK
