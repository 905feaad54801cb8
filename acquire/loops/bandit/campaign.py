"""The bandit campaign, as Python callers and the command line see it."""

import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from acquire.data.cells import cell_text, fold
from acquire.data.reading import PathLike
from acquire.data.writing import Cell, to_frame, writable_path, write_table
from acquire.errors import InputError, listed
from acquire.loops.bandit.contexts import Context, context_table, feature_columns, read_contexts
from acquire.loops.bandit.rewards import read_rewards, record_rewards
from acquire.loops.bandit.settings import REWARD, Action, BanditSettings
from acquire.loops.campaign import Campaign
from acquire.loops.methods import Role
from acquire.loops.paths import batch_paths, keep_aside
from acquire.loops.tally import last_round
from acquire.notes import held_notes, note
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord, ProposalRecord, RoundRecord
from acquire.storage.store import Store

if TYPE_CHECKING:
    from acquire.loops.bandit.learning import Learner


@dataclass(frozen=True, eq=False)
class Choice:
    """`action` had this `probability`. `reason` has all `probabilities`, and the `expected` rewards."""

    id: str
    round: int
    action: Action
    probability: float
    context: dict[str, Any]
    reason: dict[str, Any]


class BanditCampaign(Campaign):
    """Made by `acquire.bandit` or `acquire.resume`."""

    def __init__(self, database: Database, record: CampaignRecord, supplied: Mapping[Role, object]) -> None:
        super().__init__(database, record.id, record.name)
        self._supplied = supplied

    def choose(self, contexts: Any = 1, *, out: PathLike | None = None) -> list[Choice]:
        """An action for each row of a DataFrame, an array or a file; or that many with no context."""
        path, (record, _) = None if out is None else self._output(out), self._stored()
        settings = BanditSettings.of(record)
        if settings.simulate:
            raise InputError(f"{self.name!r} is a simulation, which makes its own choices. Use run().")
        with held_notes():
            rows = read_contexts(context_table(contexts, settings.columns), settings.columns)
        chosen = self._choose(rows) if rows else []
        if rows and (path or settings.columns is None) and "id" in map(fold, rows[0]):
            note("Each choice has an id of its own, by which to tell its reward. The contexts' is 'id (original)'.")
        if rows and settings.columns == [] and (unused := feature_columns(list(rows[0]), settings.ignore)):
            note(
                f"{self.name!r} began with no context, so it leaves {listed(unused)} aside. Start another to use them."
            )
        if path is not None:
            self._write(path, chosen)
        return list(map(_choice, chosen))

    def ask(
        self, batch: int | None = None, *, pending: bool = False, out: PathLike | None = None, device: None = None
    ) -> list[Choice]:
        """With `pending`, the choices that await a reward. Otherwise as `choose`, with no context."""
        record, choices = self._stored()
        if not pending and (columns := BanditSettings.of(record).columns):
            raise InputError(f"{self.name!r} chooses by context ({columns[0]} and so on). Run `acquire bandit FILE`.")
        if not pending:
            return self.choose(batch or 1, out=out)
        waiting = [choice for choice in choices if choice.state == "pending"]
        if out is not None:
            self._write(self._output(out), waiting)
        return list(map(_choice, waiting))

    @retried
    def tell(self, rewards: Any) -> dict[str, int]:
        """Store `{id: reward}`, or a DataFrame or file with `id` and `reward`: all of it, or none."""
        with held_notes():
            told = read_rewards(rewards)
            with self._database.write() as store:
                return record_rewards(store, self._id, told, "tell")

    def run(self, progress: Callable[[dict[str, Any]], None] | None = None) -> dict[str, Any]:
        """Simulate until the budget is spent. `progress` gets the status after each batch."""
        from acquire.loops.bandit.simulating import simulate

        simulate(self, lambda: progress(self.status()) if progress else None)
        return self.status()

    def export(self, out: PathLike | None = None) -> pd.DataFrame:
        """Every choice: `id`, its context, `action`, `probability` and any `reward`."""
        choices = self._stored()[1]
        if out is not None:
            self._write(self._output(out), choices)
        return to_frame(_columns(choices))

    @cached_property
    def _learner(self) -> "Learner":
        from acquire.loops.bandit.learning import Learner  # Only now is torch needed.

        return Learner(self._supplied)

    @retried
    def _stored(self) -> tuple[CampaignRecord, list[ProposalRecord]]:
        with self._database.read() as store:
            return store.campaign(self._id), store.proposals(self._id)

    @retried
    def _choose(
        self,
        contexts: Sequence[Context],
        settle: Callable[[Store, list[ProposalRecord]], list[ProposalRecord]] | None = None,
    ) -> list[ProposalRecord]:
        """Other processes' choices do not clash with these, so only their numbers wait for the lock.

        A simulation's `settle` stores them itself.
        """
        started, (record, earlier) = time.perf_counter(), self._stored()
        settings = BanditSettings.of(record)
        if is_first := settings.columns is None:
            settings = replace(settings, columns=feature_columns(list(contexts[0]), settings.ignore))
        odds = self._learner.odds(settings, earlier, contexts, (record.seed, derive_seed(record.seed, len(earlier))))
        seconds = odds.fit_seconds, time.perf_counter() - started - odds.fit_seconds
        with self._database.write() as store:
            earlier = store.proposals(self._id)
            number, marks = last_round(earlier) + 1, odds.chances.cumsum(1)
            luck = np.random.default_rng(derive_seed(record.seed, "action", number)).random((len(contexts), 1))
            chosen = []
            for row, arm in enumerate((marks <= luck * marks[:, -1:]).sum(1).tolist()):
                reason = {"arm": arm, "probabilities": odds.chances[row].tolist()}
                reason |= {} if odds.expected is None else {"expected": odds.expected[row].tolist()}
                parameters = {"action": settings.actions[arm], "context": contexts[row]}
                chosen.append(ProposalRecord(str(len(earlier) + row), number, None, parameters, reason=reason))
            if settle and not (chosen := settle(store, chosen)):
                return []
            if is_first:
                store.update_campaign(
                    self._id, settings=store.campaign(self._id).settings | {"columns": settings.columns}
                )
            store.add_round(self._id, RoundRecord(number, odds.strategy, odds.surrogate, odds.device, *seconds, {}))
            store.add_proposals(self._id, [] if settle else chosen)
        return chosen

    def _output(self, out: PathLike) -> Path:
        if (path := writable_path(out)).resolve() == self._database.path:
            raise InputError(f"{path} is this campaign's database. Name another file with --out.")
        return path

    def _write(self, path: Path, choices: Sequence[ProposalRecord]) -> None:
        """A file that is there is renamed first, unless its rewards are all stored."""
        if path.exists() and path.stat().st_size and not self._has_stored(path):
            keep_aside(path)
        write_table(path, _columns(choices))

    def _has_stored(self, path: Path) -> bool:
        try:
            with held_notes(drop=True):
                ids, rewards, *_ = read_rewards(path)
        except InputError:
            return False
        known = {choice.key: choice.answer for choice in self._stored()[1]}
        return all(id in known and (r is None or known[id] == {REWARD: r}) for id, r in zip(ids, rewards, strict=True))

    def _hand_out(self, batch: Sequence[Choice]) -> str:
        """For the command line: write the choices to a file that we name."""
        path, ids = next(p for p in batch_paths(self.name, batch[-1].round) if not p.exists()), {c.id for c in batch}
        self._write(path, [choice for choice in self._stored()[1] if choice.key in ids])
        return str(path)


def _choice(record: ProposalRecord) -> Choice:
    parameters, reason = deepcopy((record.parameters or {}, record.reason))
    chance = reason["probabilities"][reason["arm"]]
    return Choice(record.key, record.round or 0, parameters["action"], chance, parameters["context"], reason)


def _columns(records: Sequence[ProposalRecord]) -> dict[str, Sequence[Cell]]:
    contexts = [(record.parameters or {})["context"] for record in records]
    actions = [(record.parameters or {})["action"] for record in records]
    ours: dict[str, Sequence[Cell]] = {
        "action": [cell_text(action) if isinstance(action, bool) else action for action in actions],
        "probability": [record.reason["probabilities"][record.reason["arm"]] for record in records],
        REWARD: [(record.answer or {}).get(REWARD) for record in records],
    }
    names = dict.fromkeys(name for context in contexts for name in context)
    theirs = {f"{n} (original)" if fold(n) in ("id", *ours) else n: [c.get(n) for c in contexts] for n in names}
    return {"id": [record.key for record in records], **theirs, **ours}
