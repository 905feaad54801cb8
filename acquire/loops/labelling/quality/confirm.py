"""Stores a person's confirmation of answers that `review` doubted."""

from collections.abc import Mapping

from acquire.data.pools.labels import Answer
from acquire.errors import counted
from acquire.loops.core.reasons import GIVEN, KNOWN_PART
from acquire.loops.core.tell import Plan
from acquire.loops.labelling.quality.reviews import checked, listed_rows
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import inform
from acquire.storage.records import AnswerRecord, ProposalRecord
from acquire.storage.store import Store


def record_confirmations(store: Store, stored: StoredLabelling, by_row: Mapping[int, Answer], person: str) -> None:
    """Log each answer that repeats one which `review` listed. Call it after the corrections are stored.

    Answers among which any row was never listed confirm nothing: they are an old batch or an export, told again.
    """
    if not (listed := listed_rows(store, stored.id)):
        return
    settings, pool, rows = stored.settings(store), stored.pool(store), list(by_row)
    if not listed.keys() >= set(ids := pool.ids(rows)):
        return
    done, proposals, plan = checked(store, stored.id), store.proposals_by_key(stored.id, ids), Plan()
    for id, row, given in zip(ids, rows, pool.labels_at(rows), strict=True):
        answer = {settings.target: listed[id]["answer"]}
        is_repeated = settings.by_target(by_row[row]).items() <= settings.by_target(listed[id]["answer"]).items()
        if id in done or not is_repeated or (id in proposals and proposals[id].answer != answer):
            continue
        if id not in proposals:
            reason = {KNOWN_PART: settings.by_target(given)} if settings.is_partial(given) else {GIVEN: given}
            plan.proposals.append(ProposalRecord(id, None, row, reason=reason))
        plan.answers.append(AnswerRecord(id, "done", answer, "tell", person=person or None))
    plan.save(store, stored.id)
    if plan.answers:
        inform(f"Confirmed {counted(len(plan.answers), 'doubted answer')}, which `review` will not list again.")
