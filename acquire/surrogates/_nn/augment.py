"""Makes small random changes to training images."""

import torch
from torch import Tensor
from torch.nn import functional

from acquire.surrogates._nn.layers import Image

# The most that an entry of the affine map moves: about 11 degrees, a fifth in size, or a tenth of the side.
_JITTER = 0.2


def random_jitters(count: int, generator: torch.Generator) -> Tensor:
    """Draw affine maps near the identity, `[count, 2, 3]`."""
    uniform = torch.rand(count, 2, 3, generator=generator, dtype=torch.float32)
    return torch.eye(2, 3, dtype=torch.float32) + _JITTER * (2 * uniform - 1)


def warped(x: Tensor, maps: Tensor, image: Image) -> Tensor:
    """Move each of the images `[..., pixels]` by its own affine map, `[..., 2, 3]`."""
    _, height, width = image
    ys, xs = ((torch.arange(side, device=x.device) * 2 + 1) / side - 1 for side in (height, width))
    # affine_grid would copy from the host, which a CUDA graph cannot replay.
    a, b, c = maps.reshape(-1, 1, 1, 2, 3).unbind(-1)
    grid = (a * xs[:, None] + c) + b * ys[:, None, None]
    moved = functional.grid_sample(x.reshape(-1, *image), grid, padding_mode="border", align_corners=False)
    return moved.view_as(x)
