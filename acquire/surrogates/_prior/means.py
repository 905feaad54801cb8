"""Prior means: the probability of each class according to class names, suggestions and the unlabelled rows."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from acquire.encoders.features import InputLayout, evenly_spaced
from acquire.surrogates.base import DEFAULT_DRAWS, Posterior, predictor
from acquire.surrogates.gp.gp import GP
from acquire.surrogates.likelihoods import Categorical
from acquire.surrogates.trees import Trees

_MOST_ROWS = 10_000
_STEPS = 6
# Factors from cosines to logits: for sharing out the pool's rows among the centres, and for predicting.
_SHARING, _PREDICTING = 40.0, 15.0
# The pool moves a centre as far as this many labels would.
_PULL = 8.0
# Before any answer, knowledge is trusted as if this many answers had borne it out.
_ANSWERS_OF_TRUST = 3
_MOST_IMITATED = 5000
# An imitation has this many rows for each thing that it fits, so that it cannot learn a row's own suggestion.
_ROWS_FOR_EACH, _MOST_INDUCING, _TREES = 10, 300, 40

# An imitation is slow to fit and sees no answer, so it is kept from one round to the next.
_latest_imitation: dict[Hashable, Posterior] = {}


class PriorMean(Protocol):
    def __call__(self, x: Tensor) -> Tensor:
        """Map `[points, features]` to probabilities, `[points, classes]`, which may sum to less than 1."""

    def tensors(self) -> dict[str, Tensor]: ...


@dataclass(frozen=True)
class Centres:
    """A direction for each class in the rows' embeddings, `[classes, embedded]`, and the `trust` in it, `[classes]`.

    A centre starts from the class's name, the rows suggested for it and the rows answered with it. Soft k-means then
    moves it towards the pool's rows that are nearest to it. `knowledge_trust` is that in the names and suggestions.
    """

    directions: Tensor
    trust: Tensor
    knowledge_trust: float = 0.0

    @classmethod
    def fit(cls, layout: InputLayout, x: Tensor, y: Tensor, likelihood: Categorical) -> tuple[Self, Tensor]:
        """Also return each label's prior mean, `[labels, classes]`, with the label taken out of its own centre."""
        assert layout.pool is not None
        width = sum(layout.embeddings)
        labelled, hot = normalize(x[:, -width:]), one_hot(y, likelihood.classes).to(x)
        known, trust = x.new_zeros(likelihood.classes, width), x.new_zeros(likelihood.classes)
        for directions in _known_directions(layout, likelihood, x):
            weight = _trust_in(labelled @ directions.T, y)
            known, trust = known + weight * directions, trust.maximum(weight * directions.any(1))
        anchors, counts = known + hot.T @ labelled, hot.sum(0)

        pool = normalize(torch.from_numpy(evenly_spaced(layout.pool, _MOST_ROWS)[:, -width:]).to(x))
        moved = _moved(anchors, pool)
        centres = cls(normalize(moved), trust.where(counts == 0, 1.0), trust.max().item())

        without, is_alone = moved[y] - labelled, counts[y] == 1
        if is_alone.any():  # A class's only label has led the centre to its cluster, so taking it out is not enough.
            without[is_alone] = _moved(known, pool)[y[is_alone]]
        own = (normalize(without) * labelled).sum(1, keepdim=True)
        cosines = (labelled @ centres.directions.T).scatter(1, y[:, None], own)
        return centres, _softmax(_PREDICTING * cosines, anchors.any(1)) * trust.where(counts - hot == 0, 1.0)

    def __call__(self, x: Tensor) -> Tensor:
        cosines = normalize(x[:, -self.directions.shape[1] :]) @ self.directions.to(x).T
        return _softmax(_PREDICTING * cosines, self.directions.any(1)) * self.trust.to(x)

    def tensors(self) -> dict[str, Tensor]:
        return {"directions": self.directions.cpu(), "trust": self.trust.cpu()}

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], likelihood: Categorical) -> Self:
        return cls(tensors["directions"], tensors["trust"])


@dataclass(frozen=True)
class Imitation:
    """A smooth model of the suggestions, which carries them over to rows that have none."""

    posterior: Posterior
    likelihood: Categorical

    @classmethod
    def fit(cls, layout: InputLayout, x: Tensor, y: Tensor, likelihood: Categorical) -> tuple[Self, Tensor]:
        """Also return each label's prior mean, `[labels, classes]`. The imitation sees no label."""
        rows, suggested = _suggested_rows(layout, _MOST_IMITATED, x)
        inducing = min(max(len(rows) // _ROWS_FOR_EACH, 2), _MOST_INDUCING)
        smooth = GP(exact_up_to=1, inducing=inducing, layout=layout)
        surrogate = Trees(trees=_TREES, leaf=min(inducing, _ROWS_FOR_EACH)) if layout.is_table else smooth
        content = hashlib.sha256(rows.cpu().numpy().tobytes() + suggested.cpu().numpy().tobytes()).digest()
        key = content, rows.shape, rows.device, likelihood.classes, layout.is_table, tuple(layout.embeddings)
        if (posterior := _latest_imitation.get(key)) is None:
            _latest_imitation.clear()
            posterior = _latest_imitation[key] = surrogate.fit(rows, suggested, likelihood, seed=0)
        imitation = cls(posterior, likelihood)
        return imitation, imitation(x) if len(x) else x.new_zeros(0, likelihood.classes)

    def __call__(self, x: Tensor) -> Tensor:
        return self.likelihood.probabilities(predictor(self.posterior, self.likelihood, DEFAULT_DRAWS, 0)(x))

    def tensors(self) -> dict[str, Tensor]:
        return self.posterior.tensors()

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], likelihood: Categorical) -> Self:
        return cls((Trees() if "roots" in tensors else GP()).restore(tensors, likelihood), likelihood)


def _moved(anchors: Tensor, pool: Tensor) -> Tensor:
    """Move `anchors`, `[classes, embedded]`, by soft k-means on the `pool`, `[rows, embedded]`."""
    moved = anchors
    for _ in range(_STEPS):
        shares = _softmax(_SHARING * pool @ normalize(moved).T, anchors.any(1))
        # The mean of a loose cluster is short, so it pulls little: it may be a topic rather than a class.
        moved = anchors + _PULL * (shares.T @ pool) / (shares.sum(0)[:, None] + 1)
    return moved


def _known_directions(layout: InputLayout, likelihood: Categorical, like: Tensor) -> list[Tensor]:
    """Where names and suggestions put each class: `[classes, embedded]` each, of length 1, or 0 if they do not say."""
    found, width = [], sum(layout.embeddings)
    if layout.class_names is not None:
        found.append(normalize(torch.from_numpy(layout.class_names).to(like)))
    if layout.suggested is not None:
        rows, suggested = _suggested_rows(layout, _MOST_ROWS, like)
        found.append(normalize(one_hot(suggested, likelihood.classes).to(like).T @ normalize(rows[:, -width:])))
    return found


def _suggested_rows(layout: InputLayout, most: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Up to `most` rows that have a suggestion, `[rows, features]`, and the suggested classes, `[rows]`."""
    assert layout.pool is not None and layout.suggested is not None
    rows = np.flatnonzero(layout.suggested >= 0)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    return torch.from_numpy(layout.pool[rows]).to(like), torch.from_numpy(layout.suggested[rows]).to(like.device)


def _trust_in(scores: Tensor, y: Tensor) -> float:
    """How well `scores`, `[labels, classes]`, rank the answers `y`: 1 if always first, and about 0 if by chance."""
    skills = (scores.gather(1, y[:, None]) - scores).sign().sum(1) / (scores.shape[1] - 1)
    return (max(skills.sum().item(), 0.0) + _ANSWERS_OF_TRUST) / (len(y) + _ANSWERS_OF_TRUST)


def _softmax(logits: Tensor, is_placed: Tensor) -> Tensor:
    """A softmax over the classes that have a centre. The clamp keeps clear of denormal numbers, which are slow."""
    logits = logits.where(is_placed, -1e4)
    return (logits - logits.amax(1, keepdim=True)).clamp(min=-30).softmax(1) * is_placed
