"""A weighted mixture of surrogates, weighed by how well each predicted answers that it had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from acquire.surrogates.base import DEFAULT_DRAWS, Draws, Posterior, learned_features, left_out_logits, predictor
from acquire.surrogates.likelihoods import Likelihood


@dataclass(frozen=True)
class BlendPosterior:
    """A mixture. `parts` has every candidate that was fitted, and `weights` those that count.

    `sharpness` multiplies the log probabilities of the mixture's classes. The draws are the parts' own.
    """

    parts: Mapping[str, Posterior]
    weights: Mapping[str, float]
    likelihood: Likelihood
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)
    sharpness: float = 1.0

    @property
    def leader(self) -> str:
        return max(self.weights, key=self.weights.__getitem__)

    @property
    def left_out(self) -> Tensor | None:
        """The mixture of the parts that predict their labels from the others; of all those, if none has a weight."""
        found = {name: logits for name, part in self.parts.items() if (logits := left_out_logits(part)) is not None}
        if not found:
            return None
        shares = {name: self.weights[name] for name in found if name in self.weights} or dict.fromkeys(found, 1.0)
        weights = torch.tensor(list(shares.values()))
        outputs = torch.stack([found[name].float().cpu() for name in shares])
        return self.sharpness * self.likelihood.pooled(outputs, weights / weights.sum())[0]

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

        def mixed(x: Tensor) -> Tensor:
            outputs = torch.cat([self.likelihood.pooled(part(x)) for part in parts])
            return self.sharpness * self.likelihood.pooled(outputs, weights.to(x))

        return mixed

    def features(self, x: Tensor) -> Tensor:
        return learned_features(self.parts[self.leader])(x)

    def tensors(self) -> dict[str, Tensor]:
        named = {f"{name}/{key}": value for name in self.weights for key, value in self.parts[name].tensors().items()}
        numbers = {f"{name}/": weight for name, weight in self.weights.items()} | {"sharpness": self.sharpness}
        return named | {key: torch.tensor(number, dtype=torch.float64) for key, number in numbers.items()}
