"""Stores one person's answers: each as a first answer, a correction or a second opinion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from acquire.data.labels import Answer
from acquire.errors import InputError, listed
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.opinions import voices_in
from acquire.loops.people import NOBODY
from acquire.loops.stored import StoredCampaign
from acquire.loops.tally import GIVEN, SECOND_OPINION
from acquire.notes import note
from acquire.storage.records import AnswerRecord, Assignment, ProposalRecord
from acquire.storage.store import Store


def record_answers(
    store: Store, stored: StoredCampaign, by_row: Mapping[int, Answer], source: str, by: str = NOBODY
) -> dict[str, int]:
    settings, pool = stored.settings(store), stored.pool(store)
    rows = list(by_row)
    ids = pool.ids(rows)
    proposals, assignments = store.proposals_by_key(stored.id, ids), defaultdict(list)
    for assignment in store.assignments(stored.id, ids):
        assignments[assignment.key].append(assignment)
    voices = voices_in(store.answer_log(stored.id, list(assignments)), settings.target)
    unasked, entries, corrections, conflicts, ended = [], [], [], [], []
    counts = {"new": 0, "corrected": 0, "unchanged": 0}
    for id, row, given in zip(ids, rows, pool.labels_at(rows), strict=True):
        proposal, answer, said = proposals.get(id), by_row[row], voices[id]
        is_shared = proposal is not None and SECOND_OPINION in proposal.reason
        person = by or _holder(id, assignments[id], is_shared and source == "tell")
        ended += [a for a in assignments[id] if a.is_open and (a.person == person or not is_shared)]
        entry = AnswerRecord(id, "done", {settings.target: answer}, source, person=person or None)
        earlier = _current_answer(settings, proposal, given)
        was_handed = person and person in (assignment.person for assignment in assignments[id])
        if earlier is not None and was_handed and said.author != person:
            earlier, entry = said.said.get(person), replace(entry, state="opinion")
            conflicts += [id] * (settings.task == "classify" and answer not in (said.answer, earlier))
        if earlier == answer:
            counts["unchanged"] += 1
            if said.open and not was_handed:  # A third person's word settles a conflict.
                entries.append(entry)
            continue
        counts["new" if earlier is None else "corrected"] += 1
        if earlier is not None:
            corrections.append(f"id {id!r} from {earlier!r} to {answer!r}")
        if proposal is None:
            was_open = bool(given) == settings.simulate
            unasked.append(ProposalRecord(id, None, row, reason={} if was_open else {GIVEN: given}))
            if earlier is not None:
                entries.append(AnswerRecord(id, "done", {settings.target: earlier}, "pool"))
        entries.append(entry)
    store.add_proposals(stored.id, unasked)
    store.add_answers(stored.id, entries)
    store.assign(stored.id, [replace(assignment, is_open=False) for assignment in ended])
    if corrections:
        note(f"Corrected {listed(corrections, 5)}. The history keeps what was there before.")
    if conflicts:
        note(
            f"Someone else answered id {listed(conflicts, 5)} otherwise. That stands until `acquire review` settles it."
        )
    if volunteered := [proposal.key for proposal in unasked if not proposal.reason]:
        note(f"Kept answers that nobody asked for, outside the budget: id {listed(volunteered, 5)}.")
    return counts


def _holder(id: str, assignments: Sequence[Assignment], must_be_named: bool) -> str:
    """Whose answer one with no name is."""
    holders = [assignment.person for assignment in assignments if assignment.is_open]
    if holders and must_be_named:
        raise InputError(
            f"Id {id!r} was handed to {listed(a.person for a in assignments)}. Say who answers, with --by."
        )
    return holders[0] if len(holders) == 1 else NOBODY


def _current_answer(settings: LabellingSettings, proposal: ProposalRecord | None, given: str) -> Answer | None:
    """`given` is the target cell that the row came with."""
    if proposal is not None:
        return proposal.answer[settings.target] if proposal.answer else None
    return settings.read_label(given) if given and not settings.simulate else None
