"""The simulation of a table of candidates. The other source of results that needs no person is in `runner`."""

from collections.abc import Sequence

from acquire.loops.core.sources import BatchSource, Report
from acquire.loops.tuning.results.answers import ToldTrial
from acquire.loops.tuning.results.match_answers import plan_telling
from acquire.loops.tuning.stored import StoredTuning
from acquire.notes import held_notes
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord


class Simulation(BatchSource):
    """Reveals the results that came with the table."""

    is_paid_for = False

    def __init__(self, stored: StoredTuning) -> None:
        self._stored = stored

    @retried
    def answer(self, batch: Sequence[ProposalRecord], report: Report) -> None:
        with held_notes(drop=True), self._stored.database.write() as store:
            snapshot = self._stored.snapshot(store)
            assert snapshot.rows
            # A row that lacks one of its results has failed: nothing more will come.
            lacking = dict.fromkeys(snapshot.settings.space.targets, "no result")
            table = snapshot.rows.candidates
            told = [ToldTrial("", t.key, lacking | table.results_at(table.positions[t.key])) for t in batch]
            plan_telling(snapshot, told, "simulation").save(store, self._stored.id)
        trials = self._stored.snapshot().by_key
        for trial in batch:
            report(trials[trial.key].progress())
