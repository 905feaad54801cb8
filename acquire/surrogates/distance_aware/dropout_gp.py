"""MC dropout under a GP head. A draw is one set of masks, with one sample of the head's weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding

from acquire.surrogates._nn.base import NetworkPosterior
from acquire.surrogates._nn.last_layer import Head
from acquire.surrogates._nn.layers import dropout_masks
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.distance_aware.sngp import Backbone, Sngp
from acquire.surrogates.ensembles.dropout import mask_plan
from acquire.surrogates.likelihoods import Likelihood


@dataclass(frozen=True, kw_only=True)
class DropoutGPPosterior(NetworkPosterior):
    backbone: Backbone
    head: Head
    rate: float

    def sample(self, n: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        blocks, width = self.backbone.biases.shape
        masks = dropout_masks((blocks, n, 1, width), self.rate, generator).to(self.head.mean)
        weights = self.head.sample(n, generator)
        return lambda x: self.backbone(x, masks) @ weights

    def features(self, x: Tensor) -> Tensor:
        return self.backbone.hidden(x)

    def weights(self) -> dict[str, Tensor]:
        return self.backbone.tensors() | self.head.tensors()


class DropoutGP(Sngp):
    """MC dropout in a residual network, under sngp's head."""

    norm_bound: float = Field(6.0, gt=0, le=1e6)
    """The largest spectral norm of a block's weights."""
    rate: float = Field(0.1, gt=0, lt=1)
    """Share of hidden units dropped."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        bank, picks = mask_plan(training_set, torch.tensor([self.rate]), self.depth, self.width)
        backbone, head, diagnostics = self._fit_parts(training_set, lambda picked: embedding(picked, bank), picks)
        return DropoutGPPosterior(
            backbone=backbone, head=head, rate=self.rate, likelihood=training_set.likelihood, diagnostics=diagnostics
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        backbone, head = Backbone.from_tensors(tensors), Head.from_tensors(tensors)
        return DropoutGPPosterior(backbone=backbone, head=head, rate=self.rate, likelihood=likelihood)
