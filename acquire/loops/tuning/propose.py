"""A tuning round's steps in the loop."""

from collections.abc import Mapping
from dataclasses import replace

from acquire.loops.core.budget import budget_left, last_round
from acquire.loops.core.propose import Ask, Outcome, Rounds
from acquire.loops.tuning.choosing.queue import QUEUED
from acquire.loops.tuning.findings.advice import OUTLOOK
from acquire.loops.tuning.options import refuse_large_batch
from acquire.loops.tuning.round import Searcher
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.time_budget import is_out_of_time
from acquire.loops.tuning.trials import StoredTrial, chosen_point, signature, stored_trials
from acquire.registry import Role
from acquire.storage.backend import retried
from acquire.storage.records import Json
from acquire.storage.store import Store
from acquire.storage.told import AddedCell, add_cells

Start = tuple[Snapshot, Json]
"""The campaign, and the memory that the last round left for the next."""


class TuningRounds(Rounds[Start, Outcome]):
    stored: StoredTuning

    def __init__(self, stored: StoredTuning, method_objects: Mapping[Role, object]) -> None:
        self.stored, self._searcher = stored, Searcher(method_objects)

    @retried
    def snapshot(self) -> Start:
        with self.stored.database.read() as store:
            snapshot = self.stored.snapshot(store)
            number = last_round(snapshot.trials)
            memory = store.round(self.stored.id, number).details["memory"] if number else {}
        return snapshot, memory if memory.get("edition") == snapshot.settings.edition else {}

    def play(self, start: Start, ask: Ask) -> Outcome | None:
        snapshot, memory = start
        wanted, left = ask.size or snapshot.settings.batch, budget_left(snapshot.record.budget, snapshot.trials)
        refuse_large_batch(wanted)
        if left == 0 or is_out_of_time(snapshot.settings, snapshot.trials):
            return None
        if ask.contexts:
            snapshot = replace(snapshot, pinned=ask.contexts[0])
        return self._searcher.play(snapshot, min(wanted, left or wanted), ask.device, memory)

    def finalise(self, store: Store, start: Start, outcome: Outcome) -> Outcome | None:
        """The outcome is stale if another process added a trial, or changed the space or the budget."""
        snapshot, record = start[0], store.campaign(self.stored.id)
        if (record.budget, record.settings["edition"]) != (snapshot.record.budget, snapshot.settings.edition):
            return None
        trials = stored_trials(store, self.stored.id)
        return outcome if trials == snapshot.trials or _counts(trials) == _counts(snapshot.trials) else None

    def refresh_outlook(self, device: str | None) -> None:
        """Fit on the present results, and store what more trials would bring. No proposal depends on it."""
        snapshot, memory = self.snapshot()
        self._save_outlook(self._searcher.outlook(snapshot, device, memory))

    @retried
    def _save_outlook(self, outlook: Json) -> None:
        with self.stored.database.write() as store:
            grade = store.campaign(self.stored.id).grade or {}
            store.update_campaign(self.stored.id, grade=grade | {OUTLOOK: outlook})

    def save_extras(self, store: Store, start: Start, outcome: Outcome, ask: Ask) -> None:
        """A queued trial's added cells can be stored now that it has an id."""
        added = {signature(trial.point): trial.added for trial in start[0].queued}
        cells = [
            AddedCell(trial.key, name, value, "import")
            for trial in outcome.batch
            if QUEUED in trial.reason
            for name, value in added[signature(chosen_point(trial))].items()
        ]
        add_cells(store, self.stored.id, cells)


def _counts(trials: list[StoredTrial]) -> tuple[int, int]:
    return len(trials), sum(trial.state == "skipped" for trial in trials)
