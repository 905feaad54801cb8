"""Chooses the next trials from a snapshot of the campaign. Nothing is stored here."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import torch

from acquire.devices import falling_back, find_device
from acquire.loops.core.budget import last_round
from acquire.loops.core.propose import Outcome
from acquire.loops.tuning.choosing.costs import cost_exponent, log_cost_of
from acquire.loops.tuning.choosing.pinned import Chosen, pinned_domain, take_compatible, with_contexts
from acquire.loops.tuning.choosing.priors import Priors
from acquire.loops.tuning.choosing.queue import DEFAULT, QUEUED, QueuedTrial, runnable
from acquire.loops.tuning.fidelity.levels import Fidelity
from acquire.loops.tuning.fidelity.promotion import Promoter, at_level
from acquire.loops.tuning.findings.advice import OUTLOOK, basis_of
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Rows, Snapshot
from acquire.loops.tuning.trials import (
    FAILURES_AT_START,
    PROJECTED,
    StoredTrial,
    next_number,
    replicates_owed,
    signature,
)
from acquire.registry import ROLES, Method, Role, method_of
from acquire.seeds import derive_seed
from acquire.spaces.axes import Floats
from acquire.spaces.defaults import default_point
from acquire.spaces.domain import Domain
from acquire.spaces.limits import limit_key
from acquire.storage.records import Json, ProposalRecord, RoundRecord
from acquire.strategies.base import SearchStrategy
from acquire.strategies.optim.base import Choices, Search, Trials
from acquire.strategies.optim.continuous import region_of
from acquire.strategies.optim.discrete import DiscreteRegion, Region
from acquire.strategies.optim.greedy import modelled
from acquire.strategies.optim.guided_start import GUIDED
from acquire.strategies.optim.multi_output import MultiOutputPosterior
from acquire.strategies.optim.outlook import outlook_of
from acquire.strategies.optim.pool_adapter import PoolAdapter
from acquire.strategies.optim.smoothness import smoothness_of
from acquire.strategies.space.ei import Ei

_MOST_RATED = 100


class Searcher:
    """Keeps a table's coordinates from one round to the next. `method_objects` are methods passed as objects."""

    def __init__(self, method_objects: Mapping[Role, object]) -> None:
        self._method_objects = method_objects
        self._encoded: tuple[Rows, Json, Floats] | None = None
        self._priors = Priors()

    @torch.inference_mode(False)  # The caller's own model may be in it.
    @torch.no_grad()
    @falling_back
    def play(self, snapshot: Snapshot, size: int, device: str | None, memory: Json) -> Outcome:
        started, settings, number = time.perf_counter(), snapshot.settings, last_round(snapshot.trials) + 1
        surrogate, strategy = (method_of(settings, role, self._method_objects) for role in ROLES)
        owed = [
            trial
            for trial in replicates_owed(snapshot.trials, settings.replicates)
            if settings.space.holds(trial.point)
        ]
        owed, pinned = take_compatible(settings.space, owed, snapshot.pinned, len(owed))
        wanted = _new_points_wanted(settings, size, len(owed))
        default = _untried_default(snapshot)
        queued, pinned = take_compatible(
            settings.space, [*default, *runnable(snapshot.queued, settings.space)], pinned, wanted
        )
        snapshot = replace(snapshot, pinned=pinned) if pinned else snapshot
        wanted -= len(queued)
        ahead = _as_if_pending(snapshot, queued)
        propose = partial(self._propose, surrogate, strategy, device, cost_exponent(snapshot))
        grade = (snapshot.record.grade or {}) | {OUTLOOK: None}
        if fidelity := Fidelity.of(settings.space):
            choices = Promoter(ahead, fidelity, lambda *asked: propose(*asked)[1], memory).choose(wanted)
            is_used_up = not choices.picks and not ahead.pending  # A pending trial may yet be promoted.
        else:
            search, choices = propose(ahead, wanted, memory)
            least = min(wanted, 1) if settings.space.shared else wanted  # Other shared settings may have more.
            is_used_up = search.region.is_used_up or len(choices.picks) < least
            # Where trials run by themselves, the outlook would be stale before anyone read it.
            if settings.answers_from == "people" and choices.posterior:
                grade[OUTLOOK] = _outlook(snapshot, search, _by_results_alone(search, choices), surrogate.name)
        if pinned or (settings.space.contexts and settings.answers_from == "people"):
            # Other contexts or shared settings may have more to try.
            grade["used_up_edition"] = None
        elif is_used_up:
            grade["used_up_edition"] = settings.edition

        chosen: list[Chosen] = [(trial.chosen, trial.position, {"replicate_of": trial.key}) for trial in owed]
        for trial in queued:
            chosen += [(trial.point, trial.row, {DEFAULT if trial in default else QUEUED: True})] * settings.replicates
        for pick in choices.picks:
            chosen += [(pick.candidate.point, pick.candidate.row, pick.reason)] * settings.replicates
        if not chosen:
            return Outcome(grade=grade)
        batch = _as_proposals(snapshot, chosen[:size], number)
        batch = _with_checkpoints(snapshot, fidelity, batch) if fidelity else batch
        fit_seconds = choices.fit_seconds or 0.0
        details = {
            "settings": {"surrogate": surrogate.settings, "strategy": strategy.settings},
            "diagnostics": choices.diagnostics,
            "memory": choices.memory | {"edition": settings.edition},
        }
        round = RoundRecord(
            number,
            QUEUED if queued and not choices.picks else _chooser(choices, strategy),
            "none" if choices.fit_seconds is None else surrogate.name,
            str(_device(snapshot, device)),
            fit_seconds,
            time.perf_counter() - started - fit_seconds,
            details,
        )
        return Outcome(round, batch, grade)

    def _propose(
        self,
        surrogate: Method,
        strategy: Method,
        device: str | None,
        exponent: float,
        snapshot: Snapshot,
        size: int,
        memory: Json,
    ) -> tuple[Search, Choices]:
        search = self.search(snapshot, surrogate, device, size, memory)
        if not size or search.region.is_used_up:
            return search, Choices([], memory=memory)
        search = replace(
            search,
            prior_means=self._priors.of(search, snapshot.earlier),
            log_cost=log_cost_of(search, snapshot, exponent),
            smoothness=smoothness_of(search),
        )
        method = strategy.instance
        return search, (method if isinstance(method, SearchStrategy) else PoolAdapter(strategy=method)).propose(search)

    @torch.inference_mode(False)
    @torch.no_grad()
    @falling_back
    def outlook(self, snapshot: Snapshot, device: str | None, memory: Json) -> Json:
        """Rate the pending trials or, if there are none, the batch that expected improvement would choose next."""
        surrogate = method_of(snapshot.settings, "surrogate", self._method_objects)
        fidelity = Fidelity.of(snapshot.settings.space)
        full = at_level(snapshot, fidelity, fidelity.top) if fidelity else snapshot
        size = 0 if full.pending else min(snapshot.settings.batch, _MOST_RATED)
        search = self.search(full, surrogate, device, size, memory)
        informed = modelled(search)
        return _outlook(snapshot, search, Ei().choose(informed) if informed else Choices([]), surrogate.name)

    def search(self, snapshot: Snapshot, surrogate: Method, device: str | None, size: int, memory: Json) -> Search:
        record, (domain, points) = snapshot.record, pinned_domain(snapshot)
        coordinates = domain.coordinates(points)
        moved = domain.coordinates(
            [
                (trial.parameters or {}) | {name: point[name] for name in domain.space.contexts}
                for point, trial in zip(points, snapshot.trials, strict=True)
                if trial.parameters != trial.point
            ]
        )
        return Search(
            domain=domain,
            region=self._region(snapshot, domain, np.concatenate([coordinates, moved]), size),
            trials=_trials(snapshot, domain, coordinates),
            size=size,
            seed=derive_seed(record.seed, last_round(snapshot.trials) + 1),
            device=_device(snapshot, device),
            surrogate=surrogate.instance,
            memory=memory,
        )

    def _region(self, snapshot: Snapshot, domain: Domain, taken: Floats, size: int) -> Region:
        rows, seed = snapshot.rows, derive_seed(snapshot.record.seed, "sobol")
        if rows is None:
            return region_of(domain, taken, seed, size)
        table, definition = rows.candidates, snapshot.settings.definition
        if self._encoded is None or self._encoded[0] is not rows or self._encoded[1] != definition:
            self._encoded = rows, definition, domain.coordinates([table.point(row) for row in range(len(table))])
        coordinates = self._encoded[2]
        if domain.pins:  # A row with no context of its own takes the round's.
            coordinates = np.where(np.isnan(coordinates), domain.with_contexts(coordinates), coordinates)
        is_open = domain.agrees(coordinates) & domain.allows(coordinates)
        is_open[[*rows.withdrawn, *(table.positions[key] for key in snapshot.by_key if key in table.positions)]] = False
        for need in [] if snapshot.settings.simulate else domain.space.requirements:
            for name in need.weights.keys() & table.foreknown:
                is_open &= [not isinstance(cell, float) or need.holds({name: cell}) for cell in table.results[name]]
        return DiscreteRegion(domain, coordinates, is_open, taken, seed, table.point, size)


def _new_points_wanted(settings: TuningSettings, size: int, owed: int) -> int:
    """Count the new points whose replicates fill a batch that already has `owed` trials."""
    room = max(size - owed, 0)
    if settings.space.shared:  # Replicates that are left over would tie the next batch to this one's settings.
        return room // settings.replicates or int(not owed)
    return math.ceil(room / settings.replicates)


def _as_proposals(snapshot: Snapshot, chosen: Sequence[Chosen], round: int) -> list[ProposalRecord]:
    """Give each trial its contexts, and its id: its row's in a table of candidates, or else the next number."""
    if snapshot.settings.space.contexts:
        chosen = with_contexts(snapshot, chosen)
    first = next_number(list(snapshot.by_key))
    ids = snapshot.rows.candidates.ids if snapshot.rows else []
    return [
        ProposalRecord(str(first + place) if row is None else ids[row], round, row, point, reason=reason)
        for place, (point, row, reason) in enumerate(chosen)
    ]


def _chooser(choices: Choices, strategy: Method) -> str:
    if not choices.is_start:
        return strategy.name
    return GUIDED if any(GUIDED in pick.reason for pick in choices.picks) else "random"


def _device(snapshot: Snapshot, device: str | None) -> torch.device:
    """A model of some hundred trials is small, and so leaves the GPU's memory to the trials."""
    return find_device(device or snapshot.settings.device, is_small=True)


def _with_checkpoints(snapshot: Snapshot, fidelity: Fidelity, batch: Sequence[ProposalRecord]) -> list[ProposalRecord]:
    trials, linked = list(snapshot.trials), []
    for proposal in batch:
        point = proposal.parameters or {}
        linked.append(replace(proposal, reason=proposal.reason | fidelity.lineage(proposal.key, point, trials)))
        trials.append(StoredTrial(**vars(linked[-1]), point=point, remark=None))
    return linked


def _by_results_alone(search: Search, choices: Choices) -> Choices:
    """Fit the posterior again if it presumed more than the results show, as advice must not."""
    if not search.prior_means and not search.smoothness:
        return choices
    plain = modelled(replace(search, prior_means={}, smoothness=0.0))
    return replace(choices, posterior=MultiOutputPosterior.of(plain, {}) if plain else None)


def _outlook(snapshot: Snapshot, search: Search, choices: Choices, model: str) -> Json:
    """Rate the pending trials together with `choices`, for `status`. Only the `basis` is given without a model."""
    trials, basis = search.trials, {"basis": basis_of(snapshot.settings, snapshot.trials)}
    batch = [*trials.coordinates[trials.states == "pending"], *(pick.candidate.coordinates for pick in choices.picks)]
    if choices.posterior is None or not batch:
        return basis
    rated = asdict(outlook_of(search, choices.posterior, np.array(batch)))
    return basis | rated | {"model": model, "results": int(trials.has_result.sum()), "batch": len(batch)}


def _untried_default(snapshot: Snapshot) -> list[QueuedTrial]:
    if (point := default_point(snapshot.settings.space)) is None:
        return []
    return [] if signature(point) in snapshot.known_signatures() else [QueuedTrial(point)]


def _as_if_pending(snapshot: Snapshot, queued: Sequence[QueuedTrial]) -> Snapshot:
    """Add the queued trials to the pending ones, so that the rest of their batch is chosen to go with them."""
    ids = snapshot.rows.candidates.ids if snapshot.rows else []
    pending = [
        StoredTrial("" if q.row is None else ids[q.row], None, q.row, q.point, point=q.point, remark=None)
        for q in queued
    ]
    return replace(snapshot, trials=[*snapshot.trials, *pending]) if pending else snapshot


def _trials(snapshot: Snapshot, domain: Domain, coordinates: Floats) -> Trials:
    """Gather, as arrays, the trials that the model can place in today's space."""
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
    keys = [(limit_key(name, "<"), limit_key(name, ">")) for name in targets]
    sides = np.array([[(above in answer) - (below in answer) for below, above in keys] for answer in answers])
    return Trials(points, coordinates[kept], results[kept], states[kept], sides.reshape(results.shape)[kept])
