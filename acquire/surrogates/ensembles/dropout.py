"""MC dropout (Gal and Ghahramani 2016). A draw is the network under one frozen set of masks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding

from acquire.surrogates._nn.base import FittedNetwork, NetworkPosterior
from acquire.surrogates._nn.layers import StackedNetwork, dropout_masks
from acquire.surrogates._nn.manual_backprop import has_manual_gradients, train_dense
from acquire.surrogates._nn.sparse_dropout import SparseDropout
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.user_module import TakesOwnNetwork
from acquire.surrogates.base import DEFAULT_DRAWS, Posterior
from acquire.surrogates.likelihoods import Gaussian, Likelihood

# Training picks each row's masks from a bank. Fresh ones would cost more than the step's arithmetic.
_MASKS_IN_BANK = 4096
_USUAL_RATE = 0.2
_SPARSE_BELOW = 0.6
# Dropout's own noise can swamp a precise measurement, so a regression with enough labels tries these.
_RATES_FOR_VALUES = (0.005, 0.02, 0.06, 0.2)
_LABELS_TO_CHOOSE_BY = 200


def mask_plan(training_set: TrainingSet, rates: Tensor, layers: int, width: int) -> tuple[Tensor, Tensor]:
    """Draw a bank of masks, `[masks, width]`, for `rates`, `[members]`.

    Also return the bank's rows to use, `[steps, layers, members, points]`.
    """
    bank = torch.cat([dropout_masks((_MASKS_IN_BANK, width), rate, training_set.generator) for rate in rates.tolist()])
    shape = training_set.steps, layers, len(rates), training_set.minibatch
    picks = torch.randint(_MASKS_IN_BANK, shape, generator=training_set.generator)
    return bank.to(training_set.x.device), picks + _MASKS_IN_BANK * torch.arange(len(rates))[:, None]


def train_with_dropout(
    training_set: TrainingSet, network: StackedNetwork, rates: Tensor, penalties: Tensor | None = None
) -> dict[str, float | str]:
    """Train each member at its own dropout rate, and perhaps with an L2 penalty; `[members]` each."""
    batches, layers = training_set.batches(len(rates)), len(network.weights) - network.convolutions - 1
    bank, picks = mask_plan(training_set, rates, layers, network.weights[-1].shape[1])
    if has_manual_gradients(network, training_set):
        return train_dense(network, training_set, batches, (bank, picks), penalties)
    strengths = None if penalties is None else penalties.to(bank)

    def loss(batch: Tensor, picked: Tensor) -> Tensor:
        losses = training_set.losses(lambda x: network(x, embedding(picked, bank)), batch)
        if strengths is not None:
            losses = losses + strengths * sum(weight.flatten(1).square().sum(1) for weight in network.weights)
        return losses.mean()

    return training_set.train(network.parameters(), loss, batches, picks)


@dataclass(frozen=True, kw_only=True)
class DropoutPosterior(FittedNetwork):
    rate: float

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        weights, shared = self.network.weights, self.network.convolutions + 1
        masks = [dropout_masks((n, w.shape[1], 1), self.rate, generator).to(w.device) for w in weights[shared:]]
        if len(masks) == 2 and weights[0].is_cpu and self.rate < _SPARSE_BELOW:
            return SparseDropout.of(self.network, masks[0][..., 0] > 0, masks[1][..., 0] > 0, 1 / (1 - self.rate))
        # Dropping a unit zeroes a row of the next weight, so scoring needs no masking at all.
        folded = [weight * mask for weight, mask in zip(weights[shared:], masks, strict=True)]
        return replace(self.network, weights=[*weights[:shared], *folded])

    def weights(self) -> dict[str, Tensor]:
        return self.network.tensors() | {"rate": torch.tensor(self.rate, dtype=torch.float64)}


class Dropout(TakesOwnNetwork):
    """One network with dropout: the quickest network to fit."""

    rate: float | None = Field(None, gt=0, lt=1)
    """Share of hidden units dropped. Unset: 0.2, or the best of four in a regression with 200 labels or more."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> NetworkPosterior:
        is_precise = isinstance(likelihood, Gaussian) and self.measures_noise and len(x) >= _LABELS_TO_CHOOSE_BY
        if self.rate or self._is_own or not is_precise:
            return super().fit(x, y, likelihood, seed)
        kept, held = self._training_set(x, y, likelihood, torch.Generator().manual_seed(seed)).split()
        network = self._start(kept, len(_RATES_FOR_VALUES))
        train_with_dropout(kept, network, torch.tensor(_RATES_FOR_VALUES))
        best = int((network(held.x[None])[..., 0] - held.y).square().mean(1).argmin())
        return self.model_copy(update={"rate": _RATES_FOR_VALUES[best]}).fit(x, y, likelihood, seed)

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        if self._is_own:
            return self._fit_own(training_set, 1, drops=True)
        network, rate = self._start(training_set, 1), self.rate or _USUAL_RATE
        diagnostics = train_with_dropout(training_set, network, torch.tensor([rate])) | {"rate": rate}
        return DropoutPosterior(
            network=network.map(Tensor.detach), likelihood=training_set.likelihood, diagnostics=diagnostics, rate=rate
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        if self._is_own:
            return super()._restore(tensors, likelihood)
        network = StackedNetwork.from_tensors(tensors)
        return DropoutPosterior(network=network, likelihood=likelihood, rate=tensors["rate"].item())
