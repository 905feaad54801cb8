"""A request to score a pool by a small ensemble, on any device."""

import numpy as np
import torch

from acquire.strategies import Request
from acquire.surrogates import Categorical, Ensemble


def request_on(device, rows=3000, steps=40):
    pool = torch.randn(rows, 20, generator=torch.Generator().manual_seed(0))
    x, device = pool[:100].to(device), torch.device(device)
    draws = Ensemble(steps=steps, members=4, width=64).fit(x, x[:, :3].argmax(1), Categorical(3), 0).draw(4, 0)
    rows = {"open_rows": np.arange(100, rows), "taken_rows": np.arange(100)}
    return Request(features=pool.numpy(), size=5, seed=0, device=device, draws=draws, likelihood=Categorical(3), **rows)
