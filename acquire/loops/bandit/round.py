"""From the rewards so far to each action's chance in a context. No database is in sight."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from acquire.devices import falling_back, find_device
from acquire.loops.bandit.contexts import Context, ContextEncoder, feature_columns
from acquire.loops.bandit.settings import REWARD, BanditSettings
from acquire.models.fitted import Model
from acquire.models.targets.regress import Values
from acquire.registry import ROLES, Method, Role, method_of
from acquire.seeds import derive_seed
from acquire.storage.records import ProposalRecord
from acquire.strategies.bandit.actions import arm_draws
from acquire.strategies.base import needs_model
from acquire.strategies.selection.chunks import map_rows
from acquire.surrogates.base import MeasuresNoise

Rewards = Callable[[Sequence[Context], int], Tensor]
"""From contexts and a seed to draws of the mean reward, `[draws, contexts, actions]`."""

_MOST_BETWEEN_FITS = 50
_FIRST_REWARDS = 3
_FAILURES_TO_REMEMBER = 20
# An action whose rewards never come is tried less and less after this many choices.
_PATIENCE = 20
# A bandit refits often, and never needs the noise. Rewards are noisy, and a lucky one must not be learned by heart.
_QUICK = {"width": 32, "activation": "relu", "weight_decay": 1.5, "measures_noise": False}


@dataclass(frozen=True)
class Odds:
    """`chances` and `expected` rewards are `[contexts, actions]`."""

    chances: np.ndarray[Any, Any]
    expected: np.ndarray[Any, Any] | None
    strategy: str
    surrogate: str
    device: str
    fit_seconds: float


def fit_point(rewards: int, every: int | None) -> int:
    """How many the model has seen. Unless told, it refits when they have grown by a tenth, or by 50."""
    if every:
        return rewards - rewards % every
    point = 0
    while (step := max(point // 10, 1)) < _MOST_BETWEEN_FITS and point + step <= rewards:
        point += step
    return point if step < _MOST_BETWEEN_FITS else rewards - (rewards - point) % _MOST_BETWEEN_FITS


@dataclass
class Learner:
    """Keeps a model until the rewards behind it change. `method_objects` are methods passed as objects."""

    method_objects: Mapping[Role, object]
    _fitted: tuple[object, Rewards | None] = field(default=(None, None))

    @torch.inference_mode(False)
    @falling_back
    def odds(
        self,
        settings: BanditSettings,
        choices: Sequence[ProposalRecord],
        contexts: Sequence[Context],
        seeds: tuple[int, int],
    ) -> Odds:
        """`seeds` are the campaign's and the round's."""
        surrogate, strategy = (method_of(settings, role, self.method_objects) for role in ROLES)
        columns, count = feature_columns(settings.columns or [], settings.ignore), len(settings.actions)
        is_plain, device = not columns and settings.surrogate == "auto", find_device(settings.device, is_small=True)
        rewarded = [choice for choice in choices if choice.state == "done"]
        rewarded = rewarded if is_plain else _earliest(rewarded, fit_point(len(rewarded), settings.refit))
        started, rewards = time.perf_counter(), None
        if needs_model(strategy.instance) and len(rewarded) >= _FIRST_REWARDS * count:
            if self._fitted[0] != (settings, rewarded):
                fitted = _fit(settings, None if is_plain else surrogate, rewarded, columns, seeds[0], device)
                self._fitted = (settings, rewarded), fitted
            rewards = self._fitted[1]
        seconds = time.perf_counter() - started
        if rewards is None:
            return Odds(np.full((len(contexts), count), 1 / count), None, "random", "none", "cpu", seconds)
        drawn = rewards(contexts, seeds[1])
        chances, expected = (
            t.expand(len(contexts), -1).numpy() for t in (strategy.instance.chances(drawn), drawn.mean(0))
        )
        owed = _owed(settings, choices).clip(max=2 * _FIRST_REWARDS / len(contexts))  # A few tries of a large batch.
        name = "conjugate" if is_plain else surrogate.name
        return Odds((1 - owed.sum()) * chances + owed, expected, strategy.name, name, str(device), seconds)


def _earliest(rewarded: Sequence[ProposalRecord], count: int) -> list[ProposalRecord]:
    """To arrive, and still in the order they were chosen."""
    return [choice for choice in rewarded if choice.reason.get("arrival", 0) < count]


def _owed(settings: BanditSettings, choices: Sequence[ProposalRecord]) -> np.ndarray[Any, Any]:
    """The chance that goes to each action of which the model knows next to nothing."""
    recent = choices[-(settings.window or len(choices)) :]
    states = Counter((choice.reason["arm"], choice.state == "done") for choice in recent)
    waiting = [
        states[arm, False] if states[arm, True] < _FIRST_REWARDS else np.inf for arm in range(len(settings.actions))
    ]
    return np.asarray((_PATIENCE / np.maximum(waiting, _PATIENCE)) / len(waiting))


def _remembered(
    settings: BanditSettings, rewards: np.ndarray[Any, Any], seed: int | None
) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
    """Their places and weights. A surrogate takes no weights, so with a `seed` an old reward is kept by chance.

    Successes alone do not tell what to avoid, so the memory stretches back until it holds some failures.
    """
    ages = np.arange(len(rewards), dtype=np.float64)[::-1]
    luck = 0 if seed is None else np.random.default_rng(seed).random(len(rewards))
    is_failure = rewards < rewards.max()
    least = min(_FAILURES_TO_REMEMBER, is_failure.sum(), (settings.window or np.inf) / 4)
    while True:
        weights = settings.discount**ages * (ages < (settings.window or np.inf))
        kept = np.flatnonzero(luck < weights)
        if is_failure[kept].sum() >= least:
            return kept, weights[kept]
        ages = ages / 2


def _fit(
    settings: BanditSettings,
    surrogate: Method | None,
    rewarded: Sequence[ProposalRecord],
    columns: list[str],
    campaign_seed: int,
    device: torch.device,
) -> Rewards | None:
    """None while all rewards are equal."""
    seed, count = derive_seed(campaign_seed, "model", len(rewarded)), len(settings.actions)
    every = np.array([(choice.answer or {})[REWARD] for choice in rewarded])
    kept, weights = _remembered(settings, every, seed if surrogate else None)
    rewarded, values = [rewarded[place] for place in kept], every[kept].tolist()
    arms = torch.tensor([choice.reason["arm"] for choice in rewarded])
    if len(set(values)) < 2:
        return None
    if surrogate is None:
        observed = arms, torch.tensor(values, dtype=torch.float64), torch.from_numpy(weights)
        return lambda contexts, seed: arm_draws(*observed, count, seed)

    encoder, features = ContextEncoder.fit(
        [(choice.parameters or {})["context"] for choice in rewarded], columns, settings.types
    )
    marks = 2 * torch.eye(count, dtype=torch.float32, device=device)
    x = torch.cat([torch.from_numpy(features).to(device), marks[arms]], 1)
    model = Model.fit(_quick(surrogate, settings, len(x)), "regress", x, values, seed)
    target = model.target
    assert isinstance(target, Values)

    def rewards(contexts: Sequence[Context], seed: int) -> Tensor:
        draws = model.posterior.draw(model.draws, seed)

        def by_row(rows: Tensor) -> Tensor:
            paired = torch.cat([rows.repeat_interleave(count, 0), marks.repeat(len(rows), 1)], 1)
            return draws(paired)[..., 0].view(-1, len(rows), count).transpose(0, 1)

        found = map_rows(by_row, encoder(contexts), np.arange(len(contexts)), device, max(512 // count, 1))
        return target.centre + target.scale * found.double().transpose(0, 1)

    return rewards


def _quick(surrogate: Method, settings: BanditSettings, rewards: int) -> Any:
    """What --set changed stands, and so does an object's own."""
    if not isinstance(surrogate.instance, MeasuresNoise) or surrogate.name.startswith("<"):
        return surrogate.instance
    chosen = settings.overrides.get(surrogate.name, {})
    quick = _QUICK | {"steps": min(max(rewards // 25, 200), 2000)}
    return surrogate.changed({key: value for key, value in quick.items() if key not in chosen}).instance
