"""Sets aside the further copies of a paper, so that it is asked for once."""

from acquire.data.pools.pool import Pool
from acquire.data.pools.references import same_papers
from acquire.errors import counted
from acquire.loops.core.reasons import COPY_OF
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import inform
from acquire.storage.backend import retried
from acquire.storage.records import AnswerRecord, ProposalRecord


@retried
def set_copies_aside(stored: StoredLabelling, pool: Pool) -> None:
    """Skip each open row that repeats another. The one kept is one that has been asked for or answered, if any has."""
    if not (groups := same_papers(pool)):
        return
    with stored.database.write() as store:
        is_simulated, proposals = stored.settings(store).simulate, {p.position: p for p in store.proposals(stored.id)}
        copies = []
        for group in groups:
            is_open = {row: row not in proposals and pool.is_labelled[row] == is_simulated for row in group}
            standing = [row for row in group if row not in proposals or COPY_OF not in proposals[row].reason]
            if not (able := [row for row in standing if pool.is_labelled[row] or not is_simulated]):
                continue
            kept = min(able, key=is_open.__getitem__)
            rows = [row for row in group if is_open[row] and row != kept]
            reason = {COPY_OF: pool.ids([kept])[0]}
            copies += [
                ProposalRecord(id, None, row, reason=reason) for id, row in zip(pool.ids(rows), rows, strict=True)
            ]
        store.add_proposals(stored.id, copies)
        store.add_answers(stored.id, [AnswerRecord(copy.key, "skipped", None, "copy") for copy in copies])
    if copies:
        inform(f"Skipped {counted(len(copies), 'further copy', 'further copies')} of papers. The history lists them.")
