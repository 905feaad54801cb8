"""BALD over a large pool on a CUDA GPU, in half precision wherever that leaves the leading rows the same."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from acquire.devices import Disagreement, fast_or_plain
from acquire.strategies.base import Request
from acquire.strategies.selection.chunks import of_rows
from acquire.surrogates import Categorical
from acquire.surrogates._nn.base import NetworkDraws
from acquire.surrogates._nn.layers import StackedNetwork

Score = Callable[[Tensor], Tensor]

HALF_PATH, FUSED_PATH = "Scoring in half precision", "Scoring by a Triton kernel"
LEAST_ROWS = 100_000
_SAMPLE = 256
_LEADERS, _RESCORED, _LEAST_KEPT = 100, 1000, 95
_PLAIN_CHUNK, _FUSED_CHUNK = 2**15, 2**18


def suits(request: Request) -> bool:
    """Say whether the request is large enough, and of the right kind, for half precision."""
    network = request.draws.network if isinstance(request.draws, NetworkDraws) else None
    is_large = request.device.type == "cuda" and len(request.open_rows) >= LEAST_ROWS
    return is_large and isinstance(network, StackedNetwork) and isinstance(request.likelihood, Categorical)


def information(request: Request, exact: Score) -> Tensor | None:
    """Score the open rows by the quickest way that agrees with `exact`. None if `exact` must score them all."""
    network: StackedNetwork = request.draws.network  # type: ignore[union-attr]

    def in_half() -> Tensor | None:
        return fast_or_plain(HALF_PATH, request.device, by_torch, lambda: None)

    def by_torch() -> Tensor | None:
        return _checked(request, partial(halved, network.map(Tensor.half)), exact, _PLAIN_CHUNK)

    def by_kernel() -> Tensor | None:
        from acquire.strategies.selection.triton_bald import fused

        return _checked(request, score, exact, _FUSED_CHUNK) if (score := fused(network)) else in_half()

    return fast_or_plain(FUSED_PATH, request.device, by_kernel, in_half) if has_triton() else in_half()


def has_triton() -> bool:
    """torch's CUDA builds for Linux bring it along, and those for Windows do not."""
    return find_spec("triton") is not None


def _checked(request: Request, score: Score, exact: Score, chunk: int) -> Tensor | None:
    """Check `score` on a sample, score the open rows, and rescore the leaders. None if that reorders them."""
    sample = request.inputs(request.open_rows[:: len(request.open_rows) // _SAMPLE + 1])
    if not torch.allclose(score(sample), exact(sample), rtol=0.05, atol=0.01):
        raise Disagreement("the scores of a sample differ from those in float32")
    scores = of_rows(request, lambda x: score(x).nan_to_num(torch.finfo(torch.float32).max), request.open_rows, chunk)
    leaders = scores.topk(min(_RESCORED, len(scores))).indices
    scores[leaders] = rescored = of_rows(request, exact, request.open_rows[leaders.numpy()])
    is_kept = rescored.topk(min(_LEADERS, len(rescored))).indices < _LEADERS
    return scores if is_kept.sum() >= min(_LEAST_KEPT, len(is_kept)) and scores.max() < 1e30 else None


def halved(network: StackedNetwork, x: Tensor) -> Tensor:
    """Compute BALD with a `network` that is in half precision."""
    outputs = network(x.half()[None]).float()
    return Categorical(outputs.shape[-1]).information(outputs)
