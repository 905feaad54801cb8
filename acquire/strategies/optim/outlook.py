"""Estimates what more trials would bring, from joint draws of the fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from acquire.spaces.axes import Floats
from acquire.spaces.space import Space
from acquire.strategies.optim.base import Search
from acquire.strategies.optim.multi_output import MultiOutputPosterior, features_of, gain_signs

_DRAWS = 256
_FURTHER_POINTS = 96
_MOST_IN_BATCH = 128
# Fitted to seeds 0 to 8 and 100 to 111 of benchmarks/lab/chance.py, which checks them on other seeds.
_ODDS_POWER, _ODDS_FACTOR = 0.65, 0.77


@dataclass(frozen=True)
class Outlook:
    """`chance` is that of a batch measuring better than the best result, or of its extending the Pareto set.

    `expected_gain` is by how much, in the units of the one objective. `room` is the expected gain in the true value if
    a sample of the space were tried too, as a share of the distance from the median result to the best.
    """

    chance: float
    expected_gain: float | None
    room: float


def outlook_of(search: Search, posterior: MultiOutputPosterior, batch: Floats) -> Outlook:
    """Rate `batch`, the coordinates `[points, parameters]` of trials that have no result yet."""
    space, batch, random = posterior.space, batch[:_MOST_IN_BATCH], np.random.default_rng(search.seed)
    gains_of = partial(_gains, space, space.scales(search.trials.rated(search.domain.space)) if space.weights else {})
    seen = search.trials.results[:, [search.domain.space.targets.index(name) for name in space.targets]]
    gains = gains_of(seen)
    if not np.isfinite(gains).any(0).all():  # No trial has every result of a compromise.
        gains = gains_of(posterior.medians(posterior.tried))
    best, count = np.nanmax(gains, 0), gains.shape[1]
    is_rival = (search.trials.states == "done") & np.array([*map(space.allows, search.trials.points)], dtype=bool)
    spread = next((s for s in (best - np.nanmedian(gains, 0), best - np.nanmin(gains, 0)) if s.all()), np.ones(count))

    points = np.concatenate([batch, search.region.sample(_FURTHER_POINTS, random)])
    true, measured = posterior.sampled_results(features_of(search, points), _DRAWS, random)
    lead = _lead(space, measured[:, : len(batch)], seen[is_rival], spread, gains_of)
    # A lucky measurement would hide real room for improvement, so this compares with the model's own estimates.
    room = _lead(space, true, posterior.medians(posterior.tried), spread, gains_of)
    has_units = count == 1 and np.isfinite(lead).all()
    return Outlook(
        chance=_calibrated(float((lead > 0).mean())),
        expected_gain=float(lead.mean() * spread[0]) if has_units else None,
        room=float(room.clip(max=1).mean()),
    )


def _calibrated(chance: float) -> float:
    """Temper the model's odds. It takes its kernel as known, and the batch was chosen where it is most hopeful."""
    odds_for: float = _ODDS_FACTOR * chance**_ODDS_POWER
    return float(odds_for / (odds_for + (1 - chance) ** _ODDS_POWER))


def _gains(space: Space, scales: Mapping[str, tuple[float, float]], results: Floats) -> Floats:
    """Map `[..., targets]` to what is to be raised: `[..., objectives]`, or `[..., 1]` for a compromise."""
    gains = (results * gain_signs(space))[..., : len(space.signs)]
    for place, name in enumerate(space.signs):
        if name in space.match:
            low, high = space.match[name].ends
            gains[..., place] = -np.maximum(low - gains[..., place], gains[..., place] - high).clip(min=0)
    if not space.is_weighted:
        return gains
    factors = [space.weights[name] / scales[name][1] / sum(space.weights.values()) for name in space.signs]
    return np.asarray(gains @ factors)[..., None]


def _lead(space: Space, drawn: Floats, known: Floats, spread: Floats, gains_of: Callable[[Floats], Floats]) -> Floats:
    """Measure how far the best of each draw's results gets beyond all `known` ones, in `spread`s: `[draws]`.

    `drawn` is `[draws, points, targets]` and `known` `[trials, targets]`. With several objectives this is the additive
    epsilon indicator. It is infinite where a draw meets the requirements and no known result does.
    """
    results = {row: dict(zip(space.targets, values, strict=True)) for row, values in enumerate(known.tolist())}
    whole = {row: found for row, found in results.items() if np.isfinite(known[row]).all()}
    # `best` would scale a compromise by these results alone.
    rivals = [row for row, found in whole.items() if space.accepts(found)] if space.is_weighted else space.best(whole)
    leads, gains = np.full(drawn.shape[:2], np.inf), gains_of(drawn)
    for rival in gains_of(known[rivals]):
        leads = np.minimum(leads, ((gains - rival) / spread).max(-1))
    for need in space.requirements:
        ((name, weight),) = need.weights.items()
        leads[weight * drawn[..., space.targets.index(name)] > need.bound] = 0
    return np.asarray(leads.max(1, initial=0))
