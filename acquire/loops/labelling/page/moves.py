"""Stores what a person did on the page, unless the row has changed since it was on their screen.

A move may arrive twice, as the page repeats one whose reply was lost. The second time, it changes nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from acquire.data.cells.text import cell_text
from acquire.errors import InputError, listed
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reader import Told
from acquire.loops.labelling.answering.answers import read_answers, record_told
from acquire.loops.labelling.answering.read_labels import position_of
from acquire.loops.labelling.page.holds import HOLD
from acquire.loops.labelling.page.own_answers import OwnAnswer, own_answers, own_notes
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team import assignments
from acquire.notes import held_notes
from acquire.storage.backend import retried
from acquire.storage.records import AnswerRecord, Json
from acquire.storage.store import Store
from acquire.storage.told import AddedCell, add_cells

Action = Literal["tell", "settle", "skip", "undo", "note"]

_LONGEST_NOTE = 2000


@dataclass(frozen=True)
class Move:
    """`settle` gives an answer in a review: it stands, whoever answered before.

    `answer` is a value, or one for each target. `version` is the row's as it was shown, or None to store the move
    regardless. `new_classes` are those that the person chose to add. A `note` replaces the one that `was` shown.
    """

    action: Action
    id: str
    answer: Mapping[str, str | float] | str | float | None = None
    version: int | None = None
    new_classes: Collection[str] = ()
    note: str = ""
    was: str = ""


@retried
def make_move(stored: StoredLabelling, name: str, move: Move) -> int:
    """Store a move, and return the row's version after it. A refusal says why in the person's own terms."""
    with held_notes(drop=True), stored.database.write() as store:
        if stored.settings(store).simulate:
            raise InputError("This campaign is a simulation, which takes its answers from its own file.")
        person = assignments.person_named(store, stored.id, name)
        position_of(stored.pool(store), move.id, "This row")
        own = own_answers(store, stored.id, [move.id], person)[move.id]
        answer = _read(store, stored, move) if move.action in ("tell", "settle") else {}
        if move.action == "note":
            _note(store, stored.id, person, move)
        elif move.version in (None, own.entries if move.action == "settle" else own.version):
            _store(store, stored, person, move, answer, own)
        elif not _is_stored(move, answer, own):
            raise InputError(_what_changed(move, own))
        now = own_answers(store, stored.id, [move.id], person)[move.id]
        if answer and not now.is_given:
            raise InputError("It only repeats what is known of the row. Answer another question, or skip it.")
        return now.version


def _read(store: Store, stored: StoredLabelling, move: Move) -> Json:
    """Parse the answer as `tell` would, and refuse one that `tell` would leave out or take for another."""
    targets = {one.target: one for one in stored.settings(store).each_target()}
    given = move.answer if isinstance(move.answer, Mapping) else {next(iter(targets)): move.answer}
    if not given or given.keys() - targets.keys():
        raise InputError(f"An answer is needed for {listed(map(repr, targets))}.")
    answer = {}
    for target, one in ((target, targets[target]) for target in given):
        cell, in_use = cell_text(given[target]), stored.classes_in_use(store, one)
        (value,) = read_answers([cell], lambda _: "The answer", one, in_use, None, distinct=False)
        if value is None:
            raise InputError("It stands for no answer in this campaign. If the row has none, skip it.")
        named = one.target_task.classes_in
        if taken := [name for name in move.new_classes if name in named([cell]) and name not in named([value])]:
            raise InputError(f"“{taken[0]}” cannot be a new class, as it stands for “{value}” in this campaign.")
        answer[target] = value
    return answer


def _store(store: Store, stored: StoredLabelling, person: str, move: Move, answer: Json, own: OwnAnswer) -> None:
    campaign, ids = stored.id, [move.id]
    proposal = store.proposals_by_key(campaign, ids).get(move.id)
    if move.action == "skip":
        # A row that has gone to someone else is no longer this person's to set aside.
        if any(held.is_open and held.person == person for held in store.assignments(campaign, ids)):
            assignments.skip(store, campaign, ids, person)
        return
    room = budget_left(store.campaign(campaign).budget, store.proposals(campaign))
    if proposal and proposal.state == "skipped" and room == 0:
        raise InputError("It was skipped, and its place in the budget has gone to another row. Raise the budget first.")
    if move.action == "undo":
        if not own.is_given or own.replacement:
            raise InputError("It has gone to someone else, so there is nothing of yours to take back.")
        assignments.undo(store, campaign, ids, person, HOLD)
    elif move.action == "settle" and proposal:
        settings = stored.settings(store)
        before = settings.by_target((proposal.answer or {}).get(settings.target))
        settled = {settings.target: settings.answer_of(before | answer)}
        store.add_answers(campaign, [AnswerRecord(move.id, "done", settled, "tell", person=person)])
    else:
        columns = {target: [cell_text(value)] for target, value in answer.items()}
        record_told(store, stored, Told(ids, columns, lambda _: "The answer"), "tell", person, is_whole=True)


def _is_stored(move: Move, answer: Json, own: OwnAnswer) -> bool:
    if move.action == "undo":
        return not own.is_given
    if move.action == "skip":
        return own.is_skipped
    is_same = own.answer is not None and own.answer.items() >= answer.items()
    return is_same and not (move.action == "settle" and (own.is_opinion or own.replacement))


def _what_changed(move: Move, own: OwnAnswer) -> str:
    if own.replacement:
        return f"{own.replacer or 'Someone'} has changed it to {_quoted(own.replacement)} meanwhile."
    if move.action == "settle" or not own.is_given:
        return "It has changed since it was shown. Look at it again."
    did = f"answered {_quoted(own.answer)}" if own.answer else "skipped"
    return f"It has been {did} under your name meanwhile, in another tab or a file."


def _quoted(answer: Json) -> str:
    return listed(f"“{cell_text(value)}”" for value in answer.values())


def _note(store: Store, campaign: int, person: str, move: Move) -> None:
    (column, standing), text = own_notes(store, campaign, [move.id], person)[move.id], cell_text(move.note)
    if len(text) > _LONGEST_NOTE or "\0" in text:
        raise InputError(f"A note is plain text of {_LONGEST_NOTE:,} characters at most.")
    if standing not in (text, cell_text(move.was)):
        raise InputError(f"Its note has been changed to “{standing}” in another tab meanwhile.")
    if standing != text:
        add_cells(store, campaign, [AddedCell(move.id, column, text, "tell", person)])
