"""A weighted mixture of surrogates, weighed by how well each predicted answers that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from acquire.surrogates.contract import DEFAULT_DRAWS, Draws, Posterior, learned_features, predictor
from acquire.surrogates.likelihoods import Likelihood


@dataclass(frozen=True)
class BlendPosterior:
    """`parts` has every candidate that was fitted, and `weights` those that count."""

    parts: Mapping[str, Posterior]
    weights: Mapping[str, float]
    likelihood: Likelihood
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    @property
    def leader(self) -> str:
        return max(self.weights, key=self.weights.__getitem__)

    def draw(self, n: int, seed: int) -> Draws:
        """Each part gives its share of the draws. An ensemble with too few members repeats them."""
        edges = (torch.tensor([0, *self.weights.values()]).cumsum(0) * n).round().long().diff().tolist()
        shares = [(self.parts[name].draw(k, seed), k) for name, k in zip(self.weights, edges, strict=True) if k]
        if len(shares) == 1:
            return shares[0][0]

        def repeated(outputs: Tensor, count: int) -> Tensor:
            return outputs[torch.arange(count, device=outputs.device) % len(outputs)]

        return lambda x: torch.cat([repeated(draws(x), count) for draws, count in shares])

    def predictive(self, seed: int) -> Draws:
        parts = [predictor(self.parts[name], self.likelihood, DEFAULT_DRAWS, seed) for name in self.weights]
        weights = torch.tensor(list(self.weights.values()))
        return lambda x: self.likelihood.pooled(torch.cat([self.likelihood.pooled(f(x)) for f in parts]), weights.to(x))

    def features(self, x: Tensor) -> Tensor:
        return learned_features(self.parts[self.leader])(x)

    def tensors(self) -> dict[str, Tensor]:
        named = {f"{name}/{key}": value for name in self.weights for key, value in self.parts[name].tensors().items()}
        return named | {f"{name}/": torch.tensor(weight, dtype=torch.float64) for name, weight in self.weights.items()}
