"""Finds graded rows that are near-copies of training rows, which make a model look better than it is on new rows."""

import math

import torch
from torch import Tensor

_LEAST_ROWS, _LEAST_COPIES, _LEAST_SHARE = 100, 3, 0.2
_NEAR, _BY_CHANCE = 0.25, 0.01


def share_of_near_copies(graded: Tensor, training: Tensor, sample: Tensor) -> float:
    """The share of `graded` rows that are near-copies, or 0 if it is too small to matter. All are `[rows, features]`.

    A near-copy is much nearer to a training row than to the nearest tenth of `sample`, a sample of the pool. Rows of
    few dimensions are often that near by chance, so the distance must also be unlikely for evenly spread rows.
    """
    if len(sample) < _LEAST_ROWS or len(graded) < _LEAST_COPIES:
        return 0.0
    graded, training, sample = graded.double(), training.double(), sample.double()
    nearest = torch.cdist(graded, training).amin(1)
    twentieth, tenth = torch.cdist(graded, sample).quantile(graded.new_tensor([0.05, 0.1]), dim=1).clamp(min=1e-6)
    # Within a distance r, the number of evenly spread rows grows as r to the power of their dimension.
    dimension = math.log(2) / max(float((tenth / twentieth).log().median()), 1e-3)
    expected_as_near = 0.1 * len(training) * (nearest / tenth) ** dimension
    is_copy = (nearest < _NEAR * tenth) & (expected_as_near < _BY_CHANCE)
    share = float(is_copy.double().mean())
    return share if share >= _LEAST_SHARE and is_copy.sum() >= _LEAST_COPIES else 0.0
