"""Fits a surrogate to answers, and turns its outputs back into classes or values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.data.pools.labels import Answer
from acquire.encoders.features import Features
from acquire.encoders.words import WithWords, WithWordScores
from acquire.evaluation.forecasts import Forecast
from acquire.models.suggested import Suggested, SuggestionModel
from acquire.models.targets import target_type
from acquire.models.targets.base import Target
from acquire.seeds import derive_seed
from acquire.strategies.base import RowNumbers
from acquire.strategies.selection.chunks import map_rows
from acquire.surrogates import Draws, Posterior, Surrogate
from acquire.surrogates.base import (
    HasMoments,
    HasParts,
    HasPredictive,
    ReadsWords,
    draw_count,
    left_out_logits,
    predictor,
)

_ROWS_AT_ONCE, _MOST_KEPT = 4096, 2**24


@dataclass(frozen=True)
class Model:
    """A fitted surrogate. `suggestions` are those for a campaign's pool, and the model of what they are worth."""

    target: Target
    posterior: Posterior
    draws: int
    seed: int
    device: torch.device
    suggestions: tuple[Suggested, SuggestionModel] | None = None

    @classmethod
    def fit(
        cls,
        surrogate: Surrogate,
        task: str,
        x: Tensor,
        answers: Sequence[Answer],
        seed: int,
        classes: Sequence[str] = (),
    ) -> Self:
        """Fit the surrogate. `x` is `[answers, features]`. With the `classes` known beforehand, at least two differ."""
        target = target_type(task).of([*answers, *classes])
        y = target.encode(answers).to(x.device)
        posterior = target.adapted(surrogate).fit(x, y, target.likelihood, derive_seed(seed, "fit"))
        return cls(target, posterior, draw_count(surrogate), derive_seed(seed, "draws"), x.device)

    def with_suggestions(self, suggested: Suggested, rows: RowNumbers, x: Tensor, answers: Sequence[Answer]) -> Self:
        """Learn what the pool's suggestions are worth, from the `rows` that the model was fitted on."""
        left_out = left_out_logits(self.posterior)
        if left_out is None:  # The suggestions are then judged alone, as if they told of nothing that the model knows.
            left_out = torch.zeros(len(rows), self.target.likelihood.outputs)
        logs, y = left_out.float().cpu().log_softmax(1), self.target.encode(answers)
        return replace(self, suggestions=(suggested, SuggestionModel.fit(logs, x.cpu(), suggested.at(rows), y)))

    @property
    def parts(self) -> dict[str, Self]:
        """The candidates of a blend, each as a model."""
        parts = self.posterior.parts if isinstance(self.posterior, HasParts) else {}
        return {name: replace(self, posterior=part) for name, part in parts.items()}

    def inputs(self, features: Features) -> Features:
        """Return what the posterior's functions take: the features, and the scores of the words if it reads them."""
        if not isinstance(self.posterior, ReadsWords) or not len(self.posterior.word_weights):
            return features
        assert isinstance(features, WithWords), "These rows were taken without their words."
        return WithWordScores(features, self.posterior.word_weights.numpy())

    def draw(self) -> Draws:
        return self.posterior.draw(self.draws, self.seed)

    def predictive(self) -> Draws:
        """Return functions whose equal mixture is the prediction."""
        return predictor(self.posterior, self.target.likelihood, self.draws, self.seed)

    def predict(self, features: Features, rows: RowNumbers | None = None) -> list[dict[str, Any]]:
        """Return each row's `prediction`, with its `confidence` or its 90% `interval`."""
        outputs, rows = self.predictive(), np.arange(len(features)) if rows is None else rows
        summary = map_rows(lambda x: self.target.summarise(outputs(x)), self.inputs(features), rows, self.device)
        return self.target.predictions(summary) if len(rows) else []

    def pooled(self, features: Features, rows: RowNumbers) -> Tensor:
        """Return log probabilities, `[rows, classes]`, or a standardised mean and variance, `[rows, 2]`, on the CPU."""
        outputs, inputs = self.predictive(), self.inputs(features)
        return map_rows(lambda x: self.target.likelihood.pooled(outputs(x))[0], inputs, rows, self.device)

    def predict_pool(self, features: Features, rows: RowNumbers | None = None) -> list[dict[str, Any]]:
        """As `predict`, for rows of the campaign's own pool, given each row's suggestion."""
        if self.suggestions is None:
            return self.predict(features, rows)
        rows = np.arange(len(features)) if rows is None else rows
        summary = self.map_pool(features, self.target.summarise, rows)
        return self.target.predictions(summary) if len(rows) else []

    def suggestion_doubts(self, features: Features, rows: RowNumbers) -> NDArray[np.float64]:
        """For rows of the pool, the chance that each one's suggestion is wrong."""
        assert self.suggestions is not None
        suggested = self.suggestions[0]
        doubts = [
            1 - logs.softmax(1).gather(1, suggested.at(some).classes.clamp(min=0)[:, None])[:, 0]
            for some, logs in self._given_suggestions(features, rows)
        ]
        return torch.cat(doubts).double().numpy()

    def map_pool(self, features: Features, function: Callable[[Tensor], Tensor], rows: RowNumbers) -> Tensor:
        """Apply a function of outputs, `[1, points, classes]`, to the pool's `rows`, given their suggestions."""
        results = [function(logs[None]) for _, logs in self._given_suggestions(features, rows)]
        return torch.cat(results) if results else torch.empty(0)

    def _given_suggestions(self, features: Features, rows: RowNumbers) -> Iterator[tuple[RowNumbers, Tensor]]:
        """Blocks of the rows, each with its log probabilities, `[points, classes]`."""
        assert self.suggestions is not None
        (suggested, combine), kept = self.suggestions, self._kept_logs

        def logs(some: RowNumbers) -> Tensor:
            return combine(self.pooled(features, some), torch.from_numpy(features[some]), suggested.at(some))

        def blocks(all_rows: RowNumbers) -> list[RowNumbers]:
            return [all_rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(all_rows), _ROWS_AT_ONCE)]

        # A round goes over most of the pool several times.
        is_worth_keeping = 2 * len(rows) > len(features) and len(features) * self.target.likelihood.outputs < _MOST_KEPT
        if is_worth_keeping and not kept:
            kept.append(torch.cat([logs(some) for some in blocks(np.arange(len(features)))]))
        return ((some, kept[0][some] if is_worth_keeping else logs(some)) for some in blocks(rows))

    @cached_property
    def _kept_logs(self) -> list[Tensor]:
        """A cache for `_given_suggestions`: empty, or the whole pool's log probabilities as its one item."""
        return []

    @cached_property
    def forecast(self) -> Callable[[Features], Forecast]:
        """A function of rows, which draws once however often it is called."""
        target, posterior, likelihood = self.target, self.posterior, self.target.likelihood
        predictive, has_own = self.predictive(), isinstance(posterior, HasMoments | HasPredictive)
        draws = self.draw() if has_own else None

        def described(x: Tensor) -> Tensor:
            outputs = predictive(x)
            epistemic = target.epistemic(draws(x) if draws else outputs)
            return torch.cat([likelihood.pooled(outputs)[0], epistemic[:, None]], 1)

        def forecast(features: Features) -> Forecast:
            table = map_rows(described, self.inputs(features), np.arange(len(features)), self.device).double()
            table = table.view(len(features), likelihood.outputs + 1)
            return target.forecast(table[:, :-1], table[:, -1])

        return forecast
