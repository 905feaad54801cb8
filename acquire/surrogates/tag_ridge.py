"""Ridge regression of all tags at once, on a text's words and its embedding, or on waves over any other row.

Most tags have too few labels to calibrate alone, so one logistic curve turns the scores of all into probabilities.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field, InstanceOf
from scipy import optimize, sparse, special
from torch import Tensor

from acquire.encoders.features import evenly_spaced
from acquire.encoders.words import WithWords, Words
from acquire.errors import InputError
from acquire.surrogates._words.ridge import Matrix, Ridge
from acquire.surrogates.base import Draws, Posterior, TakesLayout
from acquire.surrogates.likelihoods import Likelihood

_WAVES, _MOST_LEFT_OUT = 1024, 1000
# The centre of a normal prior on the weights of a score, of the log of its tag's count, and of 1; and its deviations.
_USUAL_CURVE, _CURVE_SPREAD = np.array([8.0, 0.0, -4.0]), np.array([4.0, 0.5, 2.0])


class TagRidge(TakesLayout):
    """The default surrogate for tags: one ridge regression on words, embeddings and the tags' names."""

    kinds: ClassVar[tuple[str, ...]] = ("labelling",)
    only_task: ClassVar[str] = "tags"

    share: float = Field(0.5, ge=0, le=1)
    """The weight of the embeddings and the other columns, against the words."""
    penalty: float = Field(0.1, gt=0, le=1e6)
    """The ridge penalty."""
    words: InstanceOf[sparse.csr_array] | None = Field(None, exclude=True)
    """The words of the rows that it is about to fit."""
    names: InstanceOf[WithWords] | None = Field(None, exclude=True)
    """Each tag's name, encoded as a row. It counts as one more label, with that tag alone."""

    @property
    def draws(self) -> int:
        return 1

    def check_task(self, task: str) -> None:
        if task != self.only_task:
            raise InputError("tag-ridge is for --task tags. Use another --surrogate.")

    def with_words(self, words: Words, sought: int | None) -> Self:
        return self.model_copy(update={"words": words})

    def with_names(self, names: WithWords) -> Self:
        return self.model_copy(update={"names": names})

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "TagPosterior":
        """`y` is `[points, tags]`, of zeros and ones."""
        rows, targets = x.cpu(), y.cpu().numpy()
        words = sparse.csr_array((len(x), 0), dtype=np.float32) if self.words is None else self.words
        if self.names is not None:
            rows = torch.cat([rows, torch.from_numpy(self.names[np.arange(len(self.names))])])
            words = sparse.vstack([words, self.names.words], format="csr")
            targets = np.concatenate([targets, np.eye(len(self.names), dtype=np.float32)])
        pool = x.cpu().numpy() if self.layout.pool is None else self.layout.pool
        length = math.sqrt(evenly_spaced(pool, 500).var(0).sum()) or 1.0
        # An embedding is made to be read by a linear model. Other features need a curved one.
        count, generator = 0 if self.layout.embeddings else _WAVES, torch.Generator().manual_seed(seed)
        waves = torch.randn(x.shape[1], count, generator=generator) / length
        dense, share = _dense(rows, waves, length).numpy(), self.share if words.shape[1] else 1.0
        ridge = Ridge(words, dense, targets, np.full(len(rows), self.penalty, np.float32))

        of_words, of_dense = ridge.weights(share)
        intercepts = (targets - words @ of_words - dense @ of_dense).sum(0) / (len(rows) + self.penalty)
        judged = np.random.default_rng(seed).permutation(len(x))[:_MOST_LEFT_OUT]
        left_out = np.add(*ridge.of_rows(np.append(judged, np.arange(len(x), len(rows)))).left_out(share))
        counts = np.log(targets.sum(0).clip(1))
        slope, offsets = _shared_curve(left_out[: len(judged)], targets[judged], counts - counts.mean())
        return TagPosterior(
            torch.from_numpy(slope * of_words).float(),
            torch.from_numpy(slope * of_dense).to(x),
            torch.from_numpy(slope * intercepts + offsets).to(x),
            waves.to(x),
            x.new_tensor(length),
        )

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> "TagPosterior":
        weights, offsets, waves, length = (tensors[name] for name in _DENSE_TENSORS)
        return TagPosterior(tensors["word_weights"].cpu(), weights, offsets, waves, length)


_DENSE_TENSORS = ("dense_weights", "offsets", "waves", "length")


@dataclass(frozen=True)
class TagPosterior:
    """The weights are `[terms, tags]`, on the CPU, and `[dense, tags]`; `offsets` are `[tags]`. See `_dense`."""

    word_weights: Tensor
    dense_weights: Tensor
    offsets: Tensor
    waves: Tensor
    length: Tensor
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    def draw(self, n: int, seed: int) -> Draws:
        def outputs(x: Tensor) -> Tensor:
            of_words = x[:, len(self.waves) :] if len(self.word_weights) else 0
            dense = _dense(self.features(x), self.waves, float(self.length))
            return (dense @ self.dense_weights + of_words + self.offsets)[None]

        return outputs

    def features(self, x: Tensor) -> Tensor:
        return x[:, : len(self.waves)]

    def tensors(self) -> dict[str, Tensor]:
        return {name: vars(self)[name].cpu().contiguous() for name in ("word_weights", *_DENSE_TENSORS)}


def _dense(x: Tensor, waves: Tensor, length: float) -> Tensor:
    """Scale `[points, features]` to a length of about 1, and join the random Fourier features of any `waves`."""
    if not waves.shape[1]:
        return x / length
    phases = x @ waves
    return torch.cat([x / length, torch.cat([phases.cos(), phases.sin()], 1) / math.sqrt(waves.shape[1])], 1) / 2**0.5


def _shared_curve(scores: Matrix, is_given: Matrix, log_counts: Matrix) -> tuple[float, Matrix]:
    """Fit the slope, and the offsets, `[tags]`, that turn left-out `scores`, `[rows, tags]`, into log odds."""
    inputs = np.stack(np.broadcast_arrays(scores, log_counts, 1.0), -1).reshape(-1, 3)
    given = is_given.ravel()

    def loss(weights: Matrix) -> tuple[float, Matrix]:
        logits, away = inputs @ weights, (weights - _USUAL_CURVE) / _CURVE_SPREAD
        total = (np.logaddexp(0, logits) - given * logits).sum() + away @ away / 2
        return total, (special.expit(logits) - given) @ inputs + away / _CURVE_SPREAD

    bounds = [(1, None), (None, None), (None, None)]
    slope, by_count, offset = optimize.minimize(loss, _USUAL_CURVE, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(slope), by_count * log_counts + offset
