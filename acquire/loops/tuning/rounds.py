"""One round's work, with no database in sight: from a snapshot to the next trials."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

from acquire.data.axes import Floats
from acquire.data.domain import Domain
from acquire.loops.devices import explaining_memory, find_device
from acquire.loops.methods import ROLES, Method, Role, method_of
from acquire.loops.tally import last_round
from acquire.loops.tuning.stored import Rows, Snapshot
from acquire.loops.tuning.trials import FAILURES_AT_START, PROJECTED, next_number, replicates_owed
from acquire.seeds import derive_seed
from acquire.storage.records import Json, ProposalRecord, RoundRecord
from acquire.strategies.search.by_pool import ByPool
from acquire.strategies.search.contract import Choices, Search, Trials
from acquire.strategies.search.regions import Listed, Region
from acquire.strategies.search.unlisted import region_of


@dataclass(frozen=True)
class Outcome:
    """A round with its batch, unless there was nothing left to propose."""

    is_used_up: bool
    round: RoundRecord | None = None
    batch: list[ProposalRecord] = field(default_factory=list)


class Rounds:
    """Keeps a table's coordinates from one round to the next. `supplied` are methods passed as objects."""

    def __init__(self, supplied: Mapping[Role, object]) -> None:
        self._supplied = supplied
        self._encoded: tuple[Rows, Json, Floats] | None = None

    @torch.inference_mode(False)  # The caller's own model may be in it.
    @torch.no_grad()
    @explaining_memory()
    def play(self, snapshot: Snapshot, size: int, device: str | None, memory: Json) -> Outcome:
        started, settings, number = time.perf_counter(), snapshot.settings, last_round(snapshot.trials) + 1
        surrogate, strategy = (method_of(settings, role, self._supplied) for role in ROLES)
        owed = [
            trial
            for trial in replicates_owed(snapshot.trials, settings.replicates)
            if settings.space.holds(trial.point)
        ]
        wanted = -(max(size - len(owed), 0) // -settings.replicates)
        search = self.search(snapshot, surrogate, device, wanted, memory)
        proposer = strategy.instance if hasattr(strategy.instance, "propose") else ByPool(strategy=strategy.instance)
        choices = proposer.propose(search) if wanted and not search.region.is_used_up else Choices([], memory=memory)
        is_used_up = search.region.is_used_up or len(choices.picks) < wanted

        chosen = [(trial.parameters or {}, trial.position, {"replicate_of": trial.key}) for trial in owed]
        for pick in choices.picks:
            chosen += [(pick.candidate.point, pick.candidate.row, pick.reason)] * settings.replicates
        if not chosen:
            return Outcome(is_used_up)
        first = next_number(list(snapshot.by_key))
        ids = snapshot.rows.candidates.ids if snapshot.rows else []
        batch = [
            ProposalRecord(str(first + place) if row is None else ids[row], number, row, point, reason=reason)
            for place, (point, row, reason) in enumerate(chosen[:size])
        ]
        fit_seconds = choices.fit_seconds or 0.0
        details = {
            "settings": {"surrogate": surrogate.settings, "strategy": strategy.settings},
            "diagnostics": choices.diagnostics,
            "memory": choices.memory | {"edition": settings.edition},
        }
        round = RoundRecord(
            number,
            "random" if choices.is_start else strategy.name,
            "none" if choices.fit_seconds is None else surrogate.name,
            str(search.device),
            fit_seconds,
            time.perf_counter() - started - fit_seconds,
            details,
        )
        return Outcome(is_used_up, round, batch)

    def search(self, snapshot: Snapshot, surrogate: Method, device: str | None, size: int, memory: Json) -> Search:
        settings, record = snapshot.settings, snapshot.record
        points = [trial.point for trial in snapshot.trials]
        domain = Domain(settings.space, points)
        coordinates = domain.coordinates(points)
        moved = domain.coordinates([t.parameters or {} for t in snapshot.trials if t.parameters != t.point])
        return Search(
            domain=domain,
            region=self._region(snapshot, domain, np.concatenate([coordinates, moved])),
            trials=_trials(snapshot, domain, coordinates),
            size=size,
            seed=derive_seed(record.seed, last_round(snapshot.trials) + 1),
            # A model of some hundred trials is small, and so leaves the GPU's memory to the trials.
            device=find_device(device or settings.device, is_small=True),
            surrogate=surrogate.instance,
            memory=memory,
        )

    def _region(self, snapshot: Snapshot, domain: Domain, taken: Floats) -> Region:
        rows, seed = snapshot.rows, derive_seed(snapshot.record.seed, "sobol")
        if rows is None:
            return region_of(domain, taken, seed)
        table, definition = rows.candidates, snapshot.settings.definition
        if self._encoded is None or self._encoded[0] is not rows or self._encoded[1] != definition:
            self._encoded = rows, definition, domain.coordinates([table.point(row) for row in range(len(table))])
        is_open = np.ones(len(table), dtype=bool)
        is_open[[*rows.withdrawn, *(table.positions[key] for key in snapshot.by_key if key in table.positions)]] = False
        for need in [] if snapshot.settings.simulate else domain.space.requirements:
            for name in need.weights.keys() & table.foreknown:
                is_open &= [not isinstance(cell, float) or need.holds({name: cell}) for cell in table.results[name]]
        return Listed(domain, self._encoded[2], is_open, taken, seed, table.point)


def _trials(snapshot: Snapshot, domain: Domain, coordinates: Floats) -> Trials:
    """Those that the model can place in today's space."""
    stored, targets = snapshot.trials, domain.space.targets
    answers = [
        trial.results | trial.reason.get(PROJECTED, {}) if trial.state == "stopped" else trial.results
        for trial in stored
    ]
    results = np.array([[answer.get(name, np.nan) for name in targets] for answer in answers]).reshape(-1, len(targets))
    states = np.array([trial.state for trial in stored], dtype=np.str_)
    results[np.isin(states, ["failed", "skipped"])] = np.nan
    kept = np.asarray(np.isfinite(domain.features(coordinates)).all(1))
    leading = int(np.argmin(np.append(states == "failed", False)))
    if leading >= FAILURES_AT_START and snapshot.settings.answers_from in ("command", "function"):
        kept[:leading] = False
    points = [trial.point for trial, keep in zip(stored, kept, strict=True) if keep]
    return Trials(points, coordinates[kept], results[kept], states[kept])
