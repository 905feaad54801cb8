"""A linear model on a text's sparse words and its embedding, which weighs the two by how well they predict.

The words stay sparse. A posterior takes their scores as the last columns of its input: see `ReadsWords`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, InstanceOf
from scipy import optimize, sparse, special
from torch import Tensor

from acquire.encoders.features import evenly_spaced
from acquire.errors import InputError, counted
from acquire.surrogates._words.ridge import Matrix, Ridge
from acquire.surrogates.base import Draws, Posterior, TakesLayout
from acquire.surrogates.likelihoods import Categorical, Likelihood

# The shares that the dense features may have, and the prior probability of each.
_SHARES, _PRIOR = np.array([0.05, 0.2, 0.5, 0.95]), np.array([0.55, 0.33, 0.1, 0.02])
_PENALTY, _PENALTY_IN_A_SEARCH = 0.3, 8.0
# In a search, the finds together weigh this many times all other answers.
_WEIGHT_OF_FINDS = 15.0
_MOST_LEFT_OUT, _MOST_LEFT_OUT_IN_A_SEARCH = 1000, 250
_LEAST_FINDS_TO_JUDGE_BY = 3


class Words(TakesLayout):
    """A linear model on texts' words and embeddings. The default for screening texts with --find."""

    kinds: ClassVar[tuple[str, ...]] = ("labelling",)

    share: float | None = Field(None, ge=0, le=1)
    """The weight of the embeddings and the other columns, against the words. Unset: cross-validated."""
    penalty: float | None = Field(None, gt=0, le=1e6)
    """The ridge penalty. Unset: 0.3, or 8 with --find."""
    words: InstanceOf[sparse.csr_array] | None = Field(None, exclude=True)
    """The words of the rows that it is about to fit."""
    sought: int | None = Field(None, exclude=True)
    """The number of the class that is searched for."""

    @property
    def draws(self) -> int:
        return 1

    def with_words(self, words: sparse.csr_array, sought: int | None) -> Self:
        return self.model_copy(update={"words": words, "sought": sought})

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "WordsPosterior":
        if self.words is None and self.layout.embeddings:
            raise InputError("words reads texts, and only in a campaign. To try it on them, use `acquire compare`.")
        dense, answers = x.cpu().numpy(), y.cpu().numpy()
        sample = dense if self.layout.pool is None else evenly_spaced(self.layout.pool, 500)
        length = np.sqrt(np.square(sample).sum(1).mean()) or np.float32(1)
        has_classes = isinstance(likelihood, Categorical)
        targets = np.eye(likelihood.outputs)[answers] if has_classes else answers[:, None]
        is_find = None if self.sought is None or len(set(answers == self.sought)) < 2 else answers == self.sought
        words = sparse.csr_array((len(x), 0), dtype=np.float32) if self.words is None else self.words
        ridge = Ridge(words, dense / length, targets.astype(np.float32), self._noise(len(x), is_find))

        rows, counts = _rows_to_leave_out(len(x), is_find, seed)
        judged = ridge.of_rows(rows)
        share, why = self._share(judged, None if is_find is None else is_find[rows])
        scores = judged.left_out(share)[0]
        if has_classes:
            slope, rest = _class_calibration(scores, answers[rows], counts)
        else:
            errors = judged.targets - scores
            slope, rest = 1.0, np.array([errors.mean(), errors.var() + 1 / len(rows)])
        of_words, of_dense = ridge.weights(share)
        return WordsPosterior(
            torch.from_numpy(of_words * np.float32(slope)),
            torch.from_numpy(of_dense * np.float32(slope / length)).to(x),
            torch.from_numpy(rest).to(x),
            {"share of embeddings": share, "why": f"words {1 - share:.0%}, embeddings {share:.0%}, {why}"},
        )

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> "WordsPosterior":
        return WordsPosterior(tensors["word_weights"].cpu(), tensors["dense_weights"], tensors["offsets"])

    def _noise(self, rows: int, is_find: NDArray[np.bool_] | None) -> Matrix:
        """The penalty over each row's weight, `[rows]`."""
        if is_find is None:
            return np.full(rows, self.penalty or _PENALTY, np.float32)
        weights = np.where(is_find, _WEIGHT_OF_FINDS / is_find.sum(), 1 / (~is_find).sum())
        return np.asarray((self.penalty or _PENALTY_IN_A_SEARCH) * weights.mean() / weights, np.float32)

    def _share(self, ridge: Ridge, is_find: NDArray[np.bool_] | None) -> tuple[float, str]:
        """The dense features' share, as a mean under the prior and the evidence of each, and what that rests on."""
        if self.words is None:
            return 1.0, "as there are no words"
        if self.share is not None:
            return self.share, "as set"
        if is_find is not None and is_find.sum() < _LEAST_FINDS_TO_JUDGE_BY:
            return float(_PRIOR @ _SHARES), "as too few finds are known to weigh them by"
        evidence = []
        for scores, intercepts in map(ridge.left_out, _SHARES):
            if is_find is None:  # A Gaussian log likelihood, at the best variance.
                evidence.append(-len(scores) / 2 * np.log(np.square(ridge.targets - scores - intercepts).mean() + 1e-9))
            else:  # Each find counts by the share of the other rows that it outranks.
                ranked = scores[:, self.sought]
                evidence.append((ranked[is_find, None] > ranked[~is_find]).mean(1).sum())
        share = special.softmax(np.log(_PRIOR) + evidence) @ _SHARES
        return float(share), f"by {counted(len(ridge.targets), 'label')}, each left out in turn"


@dataclass(frozen=True)
class WordsPosterior:
    """The weights are `[terms, scores]`, on the CPU, and `[features, scores]`.

    `offsets`, `[outputs]`, are added to the classes' scores; for a value, they are the intercept and the noise.
    """

    word_weights: Tensor
    dense_weights: Tensor
    offsets: Tensor
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    def draw(self, n: int, seed: int) -> Draws:
        width, count = self.dense_weights.shape

        def outputs(x: Tensor) -> Tensor:
            scores = x[:, :width] @ self.dense_weights + (x[:, width:] if len(self.word_weights) else 0)
            return (torch.nn.functional.pad(scores, (0, len(self.offsets) - count)) + self.offsets)[None]

        return outputs

    def features(self, x: Tensor) -> Tensor:
        return x[:, : len(self.dense_weights)]

    def tensors(self) -> dict[str, Tensor]:
        named = {"word_weights": self.word_weights, "dense_weights": self.dense_weights, "offsets": self.offsets}
        return {name: tensor.cpu().contiguous() for name, tensor in named.items()}


def _rows_to_leave_out(rows: int, is_find: NDArray[np.bool_] | None, seed: int) -> tuple[NDArray[np.int64], Matrix]:
    """Sample the labels, with up to half of them finds. Also returns how many labels each stands for."""
    order = np.random.default_rng(seed).permutation(rows)
    if is_find is None:
        return order[:_MOST_LEFT_OUT], np.ones(min(rows, _MOST_LEFT_OUT))
    finds = order[is_find[order]][: _MOST_LEFT_OUT_IN_A_SEARCH // 2]
    others = order[~is_find[order]][: _MOST_LEFT_OUT_IN_A_SEARCH - len(finds)]
    counts = np.repeat([is_find.sum() / len(finds), (~is_find).sum() / len(others)], [len(finds), len(others)])
    return np.concatenate([finds, others]), counts


def _class_calibration(scores: Matrix, answers: NDArray[np.int64], counts: Matrix) -> tuple[float, Matrix]:
    """Fit the slope and the offsets, `[classes]`, that turn left-out `scores`, `[rows, classes]`, into logits.

    The slope is positive, so that it never reverses a ranking. Normal priors keep both finite with few labels.
    """
    spread, right = max(float(scores.std()), 1e-2), np.eye(scores.shape[1])[answers]

    def loss(values: Matrix) -> tuple[float, Matrix]:
        scaled = np.exp(values[0]) * scores / spread
        logs = special.log_softmax(scaled + values[1:], axis=1)
        errors = counts[:, None] * (np.exp(logs) - right)
        total = -(counts[:, None] * right * logs).sum() + values @ values / 2
        return total, np.append((errors * scaled).sum(), errors.sum(0)) + values

    bounds = [(-3, 3)] + [(None, None)] * scores.shape[1]
    best = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(best[0]) / spread), best[1:]
