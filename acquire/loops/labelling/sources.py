"""The sources of labels that need no person: a simulation, and a labeller."""

from collections.abc import Sequence

from acquire.loops.core.sources import BatchSource, Report
from acquire.loops.labelling.answering.labeller import labeller_arguments, refuse_endless_skipping, run_labeller
from acquire.loops.labelling.answering.read_labels import row_columns
from acquire.loops.labelling.answering.record_answers import record_answers
from acquire.loops.labelling.stored import StoredLabelling, rows_of
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord


class Simulation(BatchSource):
    """Reveals the labels that came with the pool."""

    is_paid_for = False

    def __init__(self, stored: StoredLabelling) -> None:
        self._stored = stored

    @retried
    def answer(self, batch: Sequence[ProposalRecord], report: Report) -> None:
        report({})
        stored, rows = self._stored, rows_of(batch)
        with stored.database.write() as store:
            labels = map(stored.settings(store).read_label, stored.pool(store).labels_at(rows))
            record_answers(store, stored, dict(zip(rows, labels, strict=True)), "simulation")
        report({})


class Labeller(BatchSource):
    """Runs the user's command on each batch."""

    @retried
    def __init__(self, stored: StoredLabelling) -> None:
        with stored.database.read() as store:
            self._stored, self._settings, self._logged = stored, stored.settings(store), store.answer_count(stored.id)
        labeller_arguments(self._settings.labeller or "", self._settings.folder)

    @retried
    def answer(self, batch: Sequence[ProposalRecord], report: Report) -> None:
        report({})
        with self._stored.database.read() as store:
            pool = self._stored.pool(store)
        run_labeller(self._stored, self._settings, row_columns(pool, rows_of(batch), typed=True))
        refuse_endless_skipping(self._stored, self._logged)
        report({})
