"""Defines how answers arise from a model's outputs: the loss, the noise and the entropies, in nats."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_SMALLEST_VARIANCE = 1e-6
# Small, so that the hidden layers, which the mean and the variance share, serve the mean.
_VARIANCE_WEIGHT = 0.1


@dataclass(frozen=True)
class Categorical:
    """The likelihood of classes. Outputs are one logit per class."""

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes

    def link(self, raw: Tensor) -> Tensor:
        """Return a network's last layer as logits; both `[..., classes]`."""
        return raw

    def losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return each member's mean loss, of `[members, points, classes]` against `[members, points]`."""
        return functional.cross_entropy(outputs.flatten(0, 1), y.flatten(), reduction="none").view(y.shape).mean(1)

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self.losses(outputs, y).mean()

    def gradients(self, raw: Tensor, y: Tensor) -> Tensor:
        """Return the gradient of each point's loss against the last layer, `[members, points, classes]`."""
        # Over a last axis shorter than a vector register, softmax is eight times slower.
        probabilities = raw.softmax(-1) if self.classes >= 16 else raw.mT.softmax(1).mT
        return probabilities.scatter_add_(-1, y[..., None], raw.new_full((*y.shape, 1), -1))

    def probabilities(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, classes]` to the mixture's `[points, classes]`."""
        return outputs.mT.softmax(1).mean(0).T

    def pooled(self, outputs: Tensor, weights: Tensor | None = None) -> Tensor:
        """Merge `[draws, points, classes]` into one draw that predicts the same. `weights`, `[draws]`, sum to 1."""
        mixture = self.probabilities(outputs) if weights is None else torch.tensordot(weights, outputs.softmax(-1), 1)
        return mixture.clamp(min=1e-30).log()[None]

    def log_density(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return the log density of answers `[points]` under the mixture of `[draws, points, classes]`."""
        return self.pooled(outputs)[0].gather(1, y[:, None])[:, 0]

    def entropy(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, classes]` to the entropy of the mixture, `[points]`."""
        mixture = self.probabilities(outputs)
        return -torch.xlogy(mixture, mixture).sum(-1)

    def information(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, classes]` to what an answer would tell about the draw (BALD), `[points]`."""
        # Points go last, as reductions over a few classes vectorise poorly. The clamp keeps 0 * -inf
        # out, and exp clear of denormal numbers, which are slow.
        log_each = outputs.mT.log_softmax(1).clamp(min=-60)
        each = log_each.exp()
        mixture = each.mean(0)
        return ((each * log_each).mean(0) - mixture * mixture.log()).sum(0).clamp(min=0)

    def marginalise(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Return logits that stand in for Gaussian ones, by the probit approximation; all `[..., classes]`."""
        return mean * torch.rsqrt(1 + math.pi / 8 * variance)


@dataclass(frozen=True)
class Gaussian:
    """The likelihood of values. Outputs are a mean and a noise variance."""

    @property
    def outputs(self) -> int:
        return 2

    def link(self, raw: Tensor) -> Tensor:
        """Return a network's last layer as a mean and a positive variance; both `[..., 2]`."""
        return torch.stack([raw[..., 0], functional.softplus(raw[..., 1]) + _SMALLEST_VARIANCE], -1)

    def losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return each member's mean loss, of `[members, points, 2]` against `[members, points]`.

        The mean learns by squared error, and only the variance by likelihood. Under plain NLL, the mean stops fitting
        the hard rows that the variance explains away.
        """
        mean, variance = outputs.unbind(-1)
        squared_error = (y - mean).square()
        return (squared_error + _VARIANCE_WEIGHT * (variance.log() + squared_error.detach() / variance)).mean(1) / 2

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self.losses(outputs, y).mean()

    def gradients(self, raw: Tensor, y: Tensor) -> Tensor:
        """Return the gradient of each point's loss against the last layer, `[members, points, 2]`."""
        mean, before = raw.unbind(-1)
        error, variance = mean - y, functional.softplus(before) + _SMALLEST_VARIANCE
        by_variance = (1 - error.square() / variance) / variance * (_VARIANCE_WEIGHT / 2)
        return torch.stack([error, by_variance * before.sigmoid()], -1)

    def corrected_noise(self, outputs: Tensor, y: Tensor) -> tuple[float, float]:
        """Find the share of the learned noise to keep, and the variance to add, that best explain unseen answers.

        `outputs` is `[draws, points, 2]`, and `y` `[points]`.
        """
        means, noise = outputs.cpu().unbind(-1)
        corrections = torch.cartesian_prod(torch.tensor([0.1, 0.25, 0.5, 0.75, 1]), torch.logspace(-6, 1, 71))
        kept, added = corrections.T[..., None]
        total = kept * noise.mean(0) + added + means.var(0, correction=0)
        best = corrections[(total.log() + (y.cpu() - means.mean(0)).square() / total).sum(1).argmin()]
        return best[0].item(), best[1].item()

    def moments(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Map `[draws, points, 2]` to the mixture's mean and variance, `[points]` each."""
        means, noise = outputs.unbind(-1)
        return means.mean(0), noise.mean(0) + means.var(0, correction=0)

    def pooled(self, outputs: Tensor, weights: Tensor | None = None) -> Tensor:
        """Merge `[draws, points, 2]` into one draw with the same moments. `weights`, `[draws]`, sum to 1."""
        if weights is None:
            return torch.stack(self.moments(outputs), -1)[None]
        means, noise = outputs.unbind(-1)
        mean = weights @ means
        return torch.stack([mean, weights @ (noise + (means - mean).square())], -1)[None]

    def log_density(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return the log density of answers `[points]` under a Gaussian with the moments of `[draws, points, 2]`."""
        mean, variance = self.moments(outputs)
        return -(torch.log(2 * math.pi * variance) + (y - mean).square() / variance) / 2

    def entropy(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, 2]` to the entropy of a Gaussian with the mixture's variance, `[points]`."""
        return torch.log(2 * math.pi * math.e * self.moments(outputs)[1]) / 2

    def information(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, 2]` to BALD, `[points]`: log(1 + variance of the means / mean noise) / 2."""
        means, noise = outputs.unbind(-1)
        return torch.log1p(means.var(0, correction=0) / noise.mean(0)) / 2

    def marginalise(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Add the uncertainty about the mean to the noise; all `[..., 2]`."""
        return torch.stack([mean[..., 0], mean[..., 1] + variance[..., 0]], -1)


@dataclass(frozen=True)
class Bernoulli:
    """The likelihood of tags, which are independent given the outputs. Outputs are one logit per tag.

    A surrogate for classes never meets it, as that is fitted once for each tag.
    """

    tags: int

    @property
    def outputs(self) -> int:
        return self.tags

    def pooled(self, outputs: Tensor) -> Tensor:
        """Merge `[draws, points, tags]` into one draw that predicts the same."""
        return (functional.logsigmoid(outputs).logsumexp(0) - functional.logsigmoid(-outputs).logsumexp(0))[None]

    def entropy(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, tags]` to the sum of the tags' entropies under the mixture, `[points]`."""
        return _binary_entropy(self.pooled(outputs)[0]).sum(-1)

    def information(self, outputs: Tensor) -> Tensor:
        """Map `[draws, points, tags]` to the sum of the tags' BALD, `[points]`."""
        return (self.entropy(outputs) - _binary_entropy(outputs).mean(0).sum(-1)).clamp(min=0)


def _binary_entropy(logits: Tensor) -> Tensor:
    return functional.softplus(-logits.abs()) + logits.abs() * torch.sigmoid(-logits.abs())


Likelihood = Categorical | Gaussian
