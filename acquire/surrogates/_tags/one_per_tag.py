"""Makes any surrogate for classes a surrogate for tags, by fitting it once for each tag."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from acquire.seeds import derive_seed
from acquire.surrogates.base import DEFAULT_DRAWS, Draws, Posterior, Restorable, Surrogate, predictor
from acquire.surrogates.likelihoods import Categorical, Likelihood
from acquire.surrogates.tag_ridge import TagRidge

_WITHOUT_OR_WITH = Categorical(2)


def for_tags(surrogate: Surrogate) -> Surrogate:
    return surrogate if isinstance(surrogate, TagRidge) else OnePerTag(surrogate)


@dataclass(frozen=True)
class OnePerTag:
    surrogate: Surrogate

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "PerTagPosterior":
        """`y` is `[points, tags]`, of zeros and ones."""
        parts = [
            self.surrogate.fit(x, has, _WITHOUT_OR_WITH, derive_seed(seed, tag)) if len(has.unique()) > 1 else None
            for tag, has in enumerate(y.long().T.contiguous())
        ]
        return PerTagPosterior(parts, ((y.sum(0) + 0.5) / (len(y) + 1)).logit())

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> "PerTagPosterior":
        assert isinstance(self.surrogate, Restorable)
        groups: list[dict[str, Tensor]] = [{} for _ in range(likelihood.outputs)]
        for tag, _, key in (name.partition("/") for name in tensors if name != "base_rates"):
            groups[int(tag)][key] = tensors[f"{tag}/{key}"]
        parts = [self.surrogate.restore(own, _WITHOUT_OR_WITH) if own else None for own in groups]
        return PerTagPosterior(parts, tensors["base_rates"])


@dataclass(frozen=True)
class PerTagPosterior:
    """A tag that every label has, or none, has no part. Its log odds are those in `base_rates`, `[tags]`."""

    parts: Sequence[Posterior | None]
    base_rates: Tensor
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    def draw(self, n: int, seed: int) -> Draws:
        return self._joined(lambda part, tag: part.draw(n, derive_seed(seed, tag)))

    def predictive(self, seed: int) -> Draws:
        def pooled(part: Posterior, tag: int) -> Draws:
            outputs = predictor(part, _WITHOUT_OR_WITH, DEFAULT_DRAWS, derive_seed(seed, tag))
            return lambda x: _WITHOUT_OR_WITH.pooled(outputs(x))

        return self._joined(pooled)

    def tensors(self) -> dict[str, Tensor]:
        fitted = ((tag, part.tensors()) for tag, part in enumerate(self.parts) if part is not None)
        named = {f"{tag}/{key}": value for tag, own in fitted for key, value in own.items()}
        return named | {"base_rates": self.base_rates.cpu()}

    def _joined(self, draws_of: Callable[[Posterior, int], Draws]) -> Draws:
        functions = [None if part is None else draws_of(part, tag) for tag, part in enumerate(self.parts)]

        def outputs(x: Tensor) -> Tensor:
            """`[draws, points, tags]`. A part with fewer draws than another repeats them."""
            logits = [
                rate.to(x).expand(1, len(x)) if function is None else function(x).diff()[..., 0].to(x)
                for function, rate in zip(functions, self.base_rates, strict=True)
            ]
            numbers = torch.arange(max(map(len, logits)), device=x.device)
            return torch.stack([each[numbers % len(each)] for each in logits], -1)

        return outputs
