"""Tagging with tensors and arrays: its forecast, its columns in `predict`, and the encoding of its answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from scipy.special import expit, log_expit
from torch import Tensor

from acquire.data.cells.tag_sets import joined, tags_in
from acquire.data.pools.labels import Answer
from acquire.errors import InputError, listed
from acquire.evaluation.forecasts import RISK_OF_A_SIDE, Floats, Forecast, Json, Rows
from acquire.evaluation.tag_metrics import effective_trials, f1_bounds, tag_metrics
from acquire.models.decisions import Calibration, DecisionOptions, Rules, fitted_temperature, uncertainty_columns
from acquire.models.targets._reliability import reliability_scores
from acquire.models.targets.base import Target
from acquire.surrogates._tags.one_per_tag import for_tags
from acquire.surrogates.base import Surrogate
from acquire.surrogates.likelihoods import Bernoulli

_BINS = 10
_LEAST_LOG = float(np.log(1e-12))


@dataclass(frozen=True)
class TagForecast(Forecast):
    """Each tag's log odds, `[rows, tags]`, and the mutual `information` of answer and draw, `[rows]`.

    Its `truth` is the answers themselves, so that a tag which the model lacks counts as missed.
    """

    task = "tags"
    classes: Sequence[str]
    logits: Floats
    information: Floats

    def truth(self, answers: Sequence[str | float]) -> Rows:
        return np.array(answers, dtype=object)

    @cached_property
    def probabilities(self) -> Floats:
        return np.asarray(expit(self.logits))

    @cached_property
    def predictions(self) -> Rows:
        return np.array(_likely_tags(self.classes, self.logits), dtype=object)

    @property
    def for_python(self) -> Rows:
        return np.fromiter(map(tags_in, self.predictions), dtype=object, count=len(self.logits))

    @property
    def uncertainty(self) -> Floats:
        return 1 - _confidence(self.logits)

    @cached_property
    def entropy(self) -> Floats:
        return np.asarray(-(self.probabilities * self.logits + log_expit(-self.logits)).sum(1))

    def split(self) -> tuple[Floats, Floats]:
        epistemic = np.minimum(self.information, self.entropy)
        return epistemic, self.entropy - epistemic

    def doubts(self) -> dict[str, Floats]:
        return {"confidence": self.uncertainty, "entropy": self.entropy, "epistemic": self.information}

    def tempered(self, temperature: float | Floats) -> Self:
        return replace(self, logits=self.logits / np.reshape(temperature, (-1, 1)))

    def log_chances(self, truth: Rows) -> Floats:
        is_given = _indicators(self.classes, truth)
        lacking = np.array([len(tags_in(answer)) for answer in truth]) - is_given.sum(1)
        return np.asarray(log_expit(np.where(is_given, self.logits, -self.logits)).sum(1) + lacking * _LEAST_LOG)

    def agreement(self, other: Self) -> float:
        return float(np.mean(self.predictions == other.predictions))

    def interval(self, truth: Rows) -> list[float]:
        pair = self.predictions.tolist(), truth.tolist()
        return list(f1_bounds(tag_metrics(*pair)["f1"], effective_trials(*pair), RISK_OF_A_SIDE))

    def scores(self, truth: Rows) -> Json:
        """Reliability is that of each tag in each row: how often it is given, against its probability."""
        chances, is_given = self.probabilities.ravel(), _indicators(self.classes, truth).ravel()
        bins = (chances * _BINS).astype(int).clip(max=_BINS - 1)
        return tag_metrics(self.predictions.tolist(), truth.tolist()) | {
            "nll": float(-self.log_chances(truth).mean()),
            **reliability_scores(chances, is_given, bins, _BINS),
        }


class TagRules(Rules):
    def __init__(
        self, options: DecisionOptions, classes: Sequence[str], audit: Calibration | None, upcoming: Iterable[Any]
    ) -> None:
        if stray := options.flags & {"--max-error", "--class-shares", "--coverage", "--costs"}:
            raise InputError(f"{listed(sorted(stray))} does not go with tags. Decide by the columns p_TAG.")
        super().__init__(options, classes, audit, upcoming)

    def columns(self, raw: TagForecast, is_unusual: Rows) -> dict[str, Any]:
        forecast = self.adjusted(raw)
        columns = {"prediction": pa.array(raw.predictions, pa.large_string()), "confidence": 1 - forecast.uncertainty}
        chances = zip(forecast.classes, forecast.probabilities.T, strict=True)
        return columns | uncertainty_columns(forecast) | {f"p_{name}": column for name, column in chances}


@dataclass(frozen=True)
class Tags(Target):
    """Gives each tag answered so far an output, in sorted order."""

    rules = TagRules
    names: list[str]

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        return cls(sorted({tag for answer in answers for tag in tags_in(str(answer))}))

    @property
    def likelihood(self) -> Bernoulli:  # type: ignore[override]  # Only what `adapted` gives is fitted to it.
        return Bernoulli(len(self.names))

    @property
    def classes(self) -> list[str]:
        return list(self.names)

    def adapted(self, surrogate: Surrogate) -> Surrogate:
        return for_tags(surrogate)

    def encode(self, answers: Sequence[Answer]) -> Tensor:
        """Whether each answer has each tag, `[answers, tags]`."""
        return torch.from_numpy(_indicators(self.names, answers)).float()

    def summarise(self, outputs: Tensor) -> Tensor:
        """Each tag's log odds."""
        return self.likelihood.pooled(outputs)[0]

    def predictions(self, summary: Tensor) -> list[Json]:
        logits = summary.double().numpy()
        pairs = zip(_likely_tags(self.names, logits), _confidence(logits).tolist(), strict=True)
        return [{"prediction": tags, "confidence": confidence} for tags, confidence in pairs]

    def epistemic(self, outputs: Tensor) -> Tensor:
        return self.likelihood.information(outputs)

    def forecast(self, pooled: Tensor, epistemic: Tensor) -> TagForecast:
        return TagForecast(self.classes, pooled.numpy(), epistemic.numpy())

    def label_doubts(self, pooled: Tensor, answers: Sequence[Answer]) -> list[float]:
        """How much likelier the opposite is, for the tag that is contradicted most."""
        doubts: list[float] = (2 * (pooled.sigmoid() - self.encode(answers)).abs().amax(1) - 1).clamp(min=0).tolist()
        return doubts

    def calibration(self, audit: TagForecast, answers: Sequence[Answer], pool: TagForecast) -> Calibration:
        return Calibration(fitted_temperature(audit, audit.truth(answers)), np.zeros(0))


TARGET = Tags


def _indicators(names: Sequence[str], answers: Sequence[Answer] | Rows) -> Rows:
    sets = (set(tags_in(str(answer))) for answer in answers)
    return np.array([[name in tags for name in names] for tags in sets], dtype=bool).reshape(len(answers), len(names))


def _likely_tags(names: Sequence[str], logits: Floats) -> list[str]:
    return [joined(compress(names, row)) for row in (logits > 0).tolist()]


def _confidence(logits: Floats) -> Floats:
    """The chance that every tag of a row is right, taking them as independent."""
    return np.asarray(expit(np.abs(logits)).prod(1))
