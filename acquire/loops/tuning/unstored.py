"""Runs a campaign's search for a caller that keeps the trials itself, as Optuna and scikit-learn do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acquire.loops.tuning.round import Searcher
from acquire.loops.tuning.settings import KIND, TuningSettings
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import StoredTrial
from acquire.spaces.parameters import Point
from acquire.spaces.space import Space
from acquire.storage.records import CampaignRecord, Json, State


@dataclass(frozen=True)
class Observation:
    """A trial. The `results` of one that was stopped are those that it was heading for."""

    point: Point
    state: State
    results: Json = field(default_factory=dict)


class UnstoredSearch:
    """Chooses trials as a campaign with default settings would. Between calls it keeps only where a fit starts."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._definition: Json = {}
        self._memory: Json = {}

    def propose(self, space: Space, observations: Sequence[Observation], size: int = 1) -> list[Point]:
        """Return the next points: fewer than `size` only if the space has no more."""
        if (definition := space.model_dump(mode="json")) != self._definition:
            self._definition, self._memory = definition, {}
        settings = TuningSettings(definition=definition, folder=".", objective="<the caller's>")
        trials = [
            StoredTrial(
                str(number), number + 1, parameters=seen.point, point=seen.point, state=seen.state,
                answer=seen.results or None, remark=None,
            )
            for number, seen in enumerate(observations)
        ]  # fmt: skip
        record = CampaignRecord(0, "", KIND, self._seed, None, settings.to_json(), None)
        outcome = Searcher({}).play(Snapshot(record, settings, trials, None), size, None, self._memory)
        if outcome.round:
            self._memory = outcome.round.details["memory"]
        return [proposal.parameters or {} for proposal in outcome.batch]
