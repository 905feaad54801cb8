"""Calibrates a mixture's confidence without randomly drawn labels.

Chosen rows are harder than the pool's, so accuracy on them says little. How often a left-out prediction is right at
a given confidence carries over much better. That gives an estimate of the accuracy on the pool, and the mixture is
sharpened or flattened until its mean confidence there equals the estimate.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from acquire.surrogates._blend.posterior import BlendPosterior
from acquire.surrogates.base import DEFAULT_DRAWS, left_out_logits, predictor

_LOG_SHARPNESSES = torch.linspace(-1.5, 1.5, 61)
_PRIOR_SPREAD = 0.4
_BANDS, _ROWS_ADDED_TO_A_BAND = 5, 5
# The share of labels that are taken to be wrong whatever the model says, so that one cannot flatten everything.
_SLIPS = 0.01
# The left-out labels still shaped the hyperparameters and the later picks, so their errors are slightly too few.
_OPTIMISM = 1.05
# Noisy classes call for flattening, and show in the mixture's own doubt. Where it has little, the chosen labels mark
# a clean boundary, and leaving one out misleads. So a mean doubt d may grow only to d (1 + 3 d).
_MOST_GROWTH_OF_DOUBT = 3


@torch.no_grad()
def calibrated_sharpness(blend: BlendPosterior, y: Tensor, pool: Tensor, seed: int) -> float:
    """Choose the factor on the log probabilities of a blend that was fitted to classes `y`, `[labels]`.

    `pool`, `[rows, features]`, is a sample of the pool. The factor is 1 if no part that has
    weight predicts left-out labels.
    """
    left_out = {name: logits for name, part in blend.parts.items() if (logits := left_out_logits(part)) is not None}
    if not left_out.keys() & blend.weights.keys():
        return 1.0
    on_pool = {
        name: predictor(part, blend.likelihood, DEFAULT_DRAWS, seed)(pool).softmax(-1).mean(0).cpu()
        for name, part in blend.parts.items()
        if name in left_out or name in blend.weights
    }
    on_labels = {name: logits.float().cpu().softmax(1) for name, logits in left_out.items()}
    shares = {name: weight for name, weight in blend.weights.items() if name in left_out}
    # A mixture is seldom worse than any part of it, and one part's estimate can be far too low.
    accuracy = max(
        estimated_accuracy(_mixed(on_labels, weights), y.cpu(), _mixed(on_pool, weights))
        for weights in [shares, *({name: 1.0} for name in left_out)]
    )
    mixture = _mixed(on_pool, blend.weights)
    mean_confidences = _confidences(mixture, _LOG_SHARPNESSES).mean(1)
    doubt = 1 - mixture.amax(1).mean().item()
    accuracy = max(accuracy, 1 - doubt * (1 + _MOST_GROWTH_OF_DOUBT * doubt))
    return _LOG_SHARPNESSES[(mean_confidences - accuracy).abs().argmin()].exp().item()


def estimated_accuracy(left_out: Tensor, y: Tensor, pool: Tensor) -> float:
    """Estimate a model's accuracy on the rows to which it gives the probabilities `pool`, `[rows, classes]`.

    `left_out`, `[labels, classes]`, are its probabilities for the answers `y`, or NaN where it has none.
    """
    is_known = left_out.isfinite().all(1)
    left_out, y = left_out[is_known], y[is_known]
    confidences = _confidences(left_out, _LOG_SHARPNESSES)
    chances = confidences.where(left_out.argmax(1) == y, 1 - confidences) * (1 - _SLIPS) + _SLIPS / 2
    log_prior = -(_LOG_SHARPNESSES / _PRIOR_SPREAD).square() / 2
    posterior = (chances.log() @ _label_weights(left_out.amax(1), pool.amax(1)) + log_prior).softmax(0)
    confidence = _confidences(pool, (posterior @ _LOG_SHARPNESSES)[None]).mean().item()
    return 1 - _OPTIMISM * (1 - confidence)


def _mixed(probabilities: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """Take the weighted mean of the parts' probabilities, each `[rows, classes]`."""
    weighted = torch.stack([weight * probabilities[name] for name, weight in weights.items()])
    return weighted.sum(0) / sum(weights.values())


def _label_weights(confidences: Tensor, in_pool: Tensor) -> Tensor:
    """Weigh the labels, `[labels]`, towards the confidences that are common in the pool.

    Full importance weights would leave it all to a few labels, so these are their roots.
    """
    bands = torch.bucketize(confidences, in_pool.quantile(torch.arange(1, _BANDS) / _BANDS))
    weights = (bands.bincount(minlength=_BANDS)[bands] + _ROWS_ADDED_TO_A_BAND).rsqrt()
    return weights / weights.mean()


def _confidences(probabilities: Tensor, log_sharpnesses: Tensor) -> Tensor:
    """The likeliest class's probability, `[sharpnesses, rows]`, once `[rows, classes]` are sharpened."""
    ratios = (probabilities / probabilities.amax(1, keepdim=True)).log()
    return torch.stack([1 / (factor * ratios).clamp(min=-30).exp().sum(1) for factor in log_sharpnesses.exp()])
