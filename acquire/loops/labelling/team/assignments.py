"""Several people: who holds each pending row, for how long, and which rows get a second opinion.

An assignment is open until its person answers, gives the row up, or runs out of time. A pending row whose assignments
have all ended goes to whoever asks next, and keeps its id and its place in the budget.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from acquire.data.cells.text import cell_text, fold
from acquire.errors import InputError, listed
from acquire.loops.core import tell
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reasons import ASKED_AGAIN, SECOND_OPINION
from acquire.seeds import derive_seed
from acquire.storage.records import AnswerRecord, Assignment, ProposalRecord
from acquire.storage.store import Store

NOBODY = ""
"""The person of a row that was handed out with no name."""
_LONGEST_NAME = 100
_JOINERS = re.compile("(?<=.)[\u200c\u200d](?=.)")  # Part of the spelling in Persian and in Indic scripts.


@dataclass(frozen=True)
class Asker:
    """`hold` is in seconds, or None for no limit."""

    person: str = NOBODY
    hold: float | None = None

    def take(self, store: Store, campaign: int, keys: Collection[str]) -> None:
        until = None if self.hold is None else store.now() + timedelta(seconds=self.hold)
        store.assign(campaign, [Assignment(key, self.person, True, until) for key in keys])


def person_named(store: Store, campaign: int, name: object) -> str:
    """As it was first spelt in this campaign."""
    if name is None:
        return NOBODY
    text = "".join(" " if unicodedata.category(letter) == "Zs" else letter for letter in cell_text(name))
    if not text or not _JOINERS.sub("", text).isprintable() or len(text) > _LONGEST_NAME:
        raise InputError(f"--by {text[:40]!r} will not do. Give 1 to {_LONGEST_NAME} printable characters.")
    return next((known for known in store.people(campaign) if fold(known) == fold(text)), text)


def current_holds(store: Store, campaign: int, ids: Collection[str] | None = None) -> list[Assignment]:
    """List the assignments that are open and have not run out, of these rows or of all."""
    now = store.now()
    return [assignment for assignment in store.assignments(campaign, ids) if assignment.is_current(now)]


def held_by(store: Store, campaign: int, person: str) -> list[ProposalRecord]:
    keys = [hold.key for hold in current_holds(store, campaign) if hold.person == person]
    return list(store.proposals_by_key(campaign, keys).values())


def in_asking_order(proposals: Sequence[ProposalRecord]) -> list[ProposalRecord]:
    """The rows of a class that was split come after the others, the most useful first."""
    return sorted(proposals, key=lambda proposal: proposal.reason.get(ASKED_AGAIN, 0))


def hand_over(store: Store, campaign: int, asker: Asker, size: int, overlap: float) -> list[ProposalRecord]:
    """Up to `size` rows that were asked for before: those that nobody holds any more, then second opinions."""
    now = store.now()
    end(store, campaign, [a for a in store.assignments(campaign) if a.is_open and not a.is_current(now)])
    by_key = defaultdict(list)
    for assignment in store.assignments(campaign):
        by_key[assignment.key].append(assignment)
    if not by_key:
        return []
    proposals = store.proposals(campaign)
    free = [
        p
        for p in in_asking_order(proposals)
        if p.state == "pending" and p.holder is None and by_key[p.key] and not any(a.is_open for a in by_key[p.key])
    ][:size]
    seconds: list[ProposalRecord] = []
    if overlap and asker.person:
        record = store.campaign(campaign)
        had = sum(a.person == asker.person for assignments in by_key.values() for a in assignments)
        due = math.floor(overlap * (had + size) + 1e-9) - math.floor(overlap * had + 1e-9)
        left = budget_left(record.budget, proposals)
        others = [
            p
            for p in proposals
            if (p.state == "done" or any(a.is_open for a in by_key[p.key]))
            and SECOND_OPINION not in p.reason
            and by_key[p.key]
            and all(a.person not in (asker.person, NOBODY) for a in by_key[p.key])
        ]
        others.sort(key=lambda p: derive_seed(record.seed, "overlap", p.key))
        seconds = others[: min(due, size - len(free), due if left is None else left)]
    for proposal in seconds:
        store.set_reasons(campaign, {proposal.key: proposal.reason | {SECOND_OPINION: True}})
    asker.take(store, campaign, [proposal.key for proposal in [*free, *seconds]])
    return [*free, *seconds]


def hand_out_by_file(store: Store, campaign: int, ids: Sequence[str]) -> None:
    """Record that whoever has the file holds these rows, unless someone does already."""
    held = {hold.key for hold in current_holds(store, campaign, ids)}
    Asker().take(store, campaign, [id for id in ids if id not in held])


def release(store: Store, campaign: int, ids: Sequence[str], person: str | None) -> int:
    """Give up these rows, or all of this person's. Returns how many there were."""
    assignments = [a for a in store.assignments(campaign, ids or None) if a.is_open and person in (None, a.person)]
    if person and person not in (known := store.people(campaign)):
        raise InputError(f"Nobody named {person!r} has asked for rows. The names are: {listed(known) or 'none'}.")
    pending = {key for key, proposal in store.proposals_by_key(campaign, ids).items() if proposal.state == "pending"}
    unheld = pending - {assignment.key for assignment in assignments} if person is None else set()
    if strays := [id for id in ids if id not in unheld and id not in {a.key for a in assignments}]:
        raise InputError(f"Id {strays[0]!r} is not pending{f' with {person}' if person else ''}. Check the id.")
    end(store, campaign, [*assignments, *(Assignment(key, NOBODY, True) for key in unheld)])
    return len(assignments) + len(unheld)


def end(store: Store, campaign: int, assignments: Sequence[Assignment]) -> None:
    """With no answer. A row that two people held is asked for only once now, which frees a place in the budget."""
    store.assign(campaign, [replace(assignment, is_open=False) for assignment in assignments])
    for key, proposal in store.proposals_by_key(campaign, {a.key for a in assignments}).items():
        if SECOND_OPINION in proposal.reason:
            store.set_reasons(campaign, {key: {k: v for k, v in proposal.reason.items() if k != SECOND_OPINION}})


def skip(store: Store, campaign: int, ids: Sequence[str], person: str) -> None:
    """A row that another person has too is only given up."""
    held = [assignment for assignment in store.assignments(campaign, ids) if assignment.is_open]
    shared = {key for key, p in store.proposals_by_key(campaign, ids).items() if SECOND_OPINION in p.reason}
    given_up = {a.key for a in held if a.person == person and a.key in shared}
    tell.skip(store, campaign, [id for id in ids if id not in given_up], "tell", person or None)
    end(store, campaign, [a for a in held if a.key not in given_up or a.person == person])


def undo(store: Store, campaign: int, ids: Sequence[str], person: str, hold: float | None = None) -> None:
    """The person gets the rows back. Where another's answer stands, only their own opinion is taken back."""
    last = {entry.key: entry for entry in store.answer_log(campaign, ids) if entry.state != "opinion"}
    handed = {assignment.key for assignment in store.assignments(campaign, ids) if assignment.person == person}
    seconds = [id for id in ids if person and id in handed and (id not in last or last[id].person != person)]
    tell.undo(store, campaign, [id for id in ids if id not in seconds], person or None)
    store.add_answers(campaign, [AnswerRecord(id, "opinion", None, "undo", person=person) for id in seconds])
    Asker(person, hold).take(store, campaign, set(ids) if person else handed)
