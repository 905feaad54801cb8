"""Runs a campaign whose answers need no person: a simulation, or a labeller."""

from collections.abc import Callable

from acquire.loops import leases
from acquire.loops.files import row_columns
from acquire.loops.labeller import labeller_arguments, refuse_endless_skipping, run_labeller
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.proposing import Proposer
from acquire.loops.recording import record_answers
from acquire.loops.stored import StoredCampaign, rows_of
from acquire.storage.backend import retried


@retried
def simulate(stored: StoredCampaign, proposer: Proposer, report: Callable[[], None]) -> None:
    """Revealing an answer twice changes nothing, so a simulation needs no lease."""
    while batch := stored.pending() or proposer.propose():
        report()
        rows = rows_of(batch)
        with stored.database.write() as store:
            labels = map(stored.settings(store).read_label, stored.pool(store).labels_at(rows))
            record_answers(store, stored, dict(zip(rows, labels, strict=True)), "simulation")
        report()


@retried
def consult_labeller(
    stored: StoredCampaign, settings: LabellingSettings, proposer: Proposer, report: Callable[[], None]
) -> None:
    assert settings.labeller
    labeller_arguments(settings.labeller, settings.folder)
    database = stored.database
    with database.read() as store:
        logged = store.answer_count(stored.id)
    with leases.holding(database, stored.id) as holder:
        while batch := (
            leases.reclaim(database, stored.id, holder)
            or proposer.propose(holder=holder)
            or leases.wait_for_others(database, stored.id, holder)
        ):
            report()
            with database.read() as store:
                pool = stored.pool(store)
            run_labeller(stored, settings, row_columns(pool, rows_of(batch), typed=True))
            refuse_endless_skipping(stored, logged)
            report()
