"""Laplace's approximation on the last layer (Kristiadi et al. 2020), with the prior chosen by evidence.

For values it is exact, given the features. For classes, the curvature is a Kronecker product: the features' Gram
matrix, and the mean curvature of the softmax.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from acquire.surrogates._nn.base import NetworkPosterior, Tempered
from acquire.surrogates._nn.last_layer import Head, HeadPosterior, Spectrum, gram_of, regression_head, summed_over_rows
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import DEFAULT_DRAWS
from acquire.surrogates.likelihoods import Gaussian, Likelihood


def last_features(network: StackedNetwork, x: Tensor) -> Tensor:
    """Return the last layer's inputs, with a 1 for the bias."""
    return pad(network.hidden(x), (0, 1), value=1.0)


def classification_head(gram: Tensor, softmax: Tensor, mode: Tensor) -> tuple[Head, dict[str, float | str]]:
    """Fit a Gaussian at the weights' `mode`, with the prior of highest evidence.

    `gram` is `[features, features]`, and the `softmax`'s curvature `[classes, classes]`.
    """
    features, classes, mode = Spectrum.of(gram), Spectrum.of(softmax), mode.cpu().double()
    curvatures = features.values[:, None] * classes.values
    priors = torch.logspace(-4, 4, 81, dtype=torch.float64)
    evidence = torch.stack([-prior * mode.square().sum() - (curvatures / prior).log1p().sum() for prior in priors])
    prior = priors[evidence.argmax()]
    # Raising all logits alike changes nothing, and must not count as uncertainty.
    mixing = classes.axes - classes.axes.mean(0)
    return Head(mode, features.axes, (curvatures + prior).rsqrt(), mixing), {"prior_precision": prior.item()}


@dataclass(frozen=True, kw_only=True)
class LaplacePosterior(HeadPosterior):
    network: StackedNetwork

    def basis(self, x: Tensor) -> Tensor:
        return last_features(self.network, x)

    def features(self, x: Tensor) -> Tensor:
        return self.network.hidden(x[None])[0]

    def weights(self) -> dict[str, Tensor]:
        return self.network.tensors() | self.head.tensors()


class Laplace(Tempered):
    """One network, with a Gaussian at the mode of its last layer."""

    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        fitted, x, y = self._trained(training_set, 1), training_set.x, training_set.y
        network = fitted.network
        gram = gram_of(lambda rows: last_features(network, rows[None])[0], x, y)
        mode = torch.cat([network.weights[-1][0], network.biases[-1][0]])
        if isinstance(training_set.likelihood, Gaussian):
            head, found = regression_head(gram, len(x), mode)
        else:
            softmax = summed_over_rows(partial(_softmax_curvature, network), x, y) / len(x)
            head, found = classification_head(gram[:-1, :-1], softmax, mode)
        return LaplacePosterior(
            network=network,
            head=head.tempered(self.tempering, x),
            likelihood=training_set.likelihood,
            diagnostics={**fitted.diagnostics, **found},
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        network = StackedNetwork.from_tensors(tensors)
        return LaplacePosterior(network=network, head=Head.from_tensors(tensors), likelihood=likelihood)


def _softmax_curvature(network: StackedNetwork, x: Tensor, y: Tensor) -> Tensor:
    chances = network(x[None])[0].softmax(-1).cpu().double()
    return chances.sum(0).diag() - chances.T @ chances
