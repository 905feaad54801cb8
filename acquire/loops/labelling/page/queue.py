"""Reads a person's queue: the rows that wait for them, and those that they did last. Nothing here fits a model."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from acquire.loops.core.budget import budget_left
from acquire.loops.core.reasons import ASKED_AGAIN, AUDIT, KEPT_TAGS, KNOWN_PART, LIKELIEST
from acquire.loops.labelling.page.content import contents_of
from acquire.loops.labelling.page.own_answers import OwnAnswer, own_answers, own_notes
from acquire.loops.labelling.page.review import Case, open_cases
from acquire.loops.labelling.page.skips import skipped_by
from acquire.loops.labelling.several.grades import TARGETS
from acquire.loops.labelling.status import status
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.stored import SUGGESTION
from acquire.loops.labelling.team.assignments import current_holds, in_asking_order, person_named
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.told import cell_log, standing_cells

_MOST_ITEMS, _MOST_RECENT = 40, 20


@dataclass(frozen=True)
class Queue:
    """`items` are the first of the rows that are `waiting`. `recent` rows come latest first.

    `skipped` are the rows that this person has skipped.
    `holders` counts the rows that each person holds; '' stands for a file. `room` is what is left of the budget.
    """

    person: str
    items: list[Json]
    waiting: int
    recent: list[Json]
    skipped: list[ProposalRecord]
    holders: Counter[str]
    room: int | None
    has_suggestions: bool
    status: Json


@retried
def queue_of(
    stored: StoredLabelling,
    name: str,
    *,
    with_guesses: bool,
    known: Collection[str] = (),
    suspects: Sequence[Json] | None = None,
) -> Queue:
    """Rows that are `known` to the page come without their cells. With `suspects`, the queue is that of a review."""
    campaign = stored.id
    with stored.database.read() as store:
        person, settings, pool = person_named(store, campaign, name), stored.settings(store), stored.pool(store)
        holds, proposals = current_holds(store, campaign), {p.key: p for p in store.proposals(campaign)}
        cases = {} if suspects is None else open_cases(store, stored, suspects)
        held = in_asking_order([proposals[hold.key] for hold in holds if hold.person == person])
        waiting = [] if settings.simulate else [p.key for p in held] if suspects is None else list(cases)
        first = waiting[:_MOST_ITEMS]
        latest = [id for id in store.latest_by(campaign, person, _MOST_RECENT) if id not in first]
        own = own_answers(store, campaign, [*first, *latest], person)
        notes = own_notes(store, campaign, [*first, *latest], person)
        added = standing_cells(cell_log(store, campaign, first)) if cases else {}
        room = budget_left(store.campaign(campaign).budget, list(proposals.values()))
        skipped = skipped_by(store, campaign, person, proposals.values())
        found = status(store, campaign)
    contents = contents_of(pool, [id for id in [*first, *latest] if id not in known])

    def row(id: str) -> Json:
        reason, case = proposals[id].reason if id in proposals else {}, cases.get(id)
        each = {} if AUDIT in reason or case else reason.get(TARGETS, {settings.target: reason})
        hints = {target: _hints(own_reason, with_guesses) for target, own_reason in each.items()}
        # What is `kept` is ticked from the start: the tags that a split left, or the answer that is being checked.
        if KEPT_TAGS in reason and not proposals[id].answer:
            hints[settings.target] = hints.get(settings.target, _hints({}, False)) | {"kept": reason[KEPT_TAGS]}
        if case:
            hints = {target: _hints({}, False) | {"kept": value} for target, value in case.answer.items()}
        return {
            "id": id,
            "version": own[id].entries if case else own[id].version,
            "note": notes[id][1],
            "known": case.undisputed if case else reason.get(KNOWN_PART, {}),
            "hints": hints,
            **{key: hints.get(settings.target, {}).get(key) for key in ("guess", "suggestion")},
            "case": case and _case(case, added.get(id, {}), is_audit=AUDIT in reason),
            **contents.get(id, {}),
        }

    recent = [row(id) | _said(own[id], proposals[id], room) for id in latest if own[id].is_given]
    items, holders = list(map(row, first)), Counter(hold.person for hold in holds)
    return Queue(person, items, len(waiting), recent, skipped, holders, room, settings.has_suggestions, found)


def _hints(reason: Json, with_guesses: bool) -> Json:
    """Return a machine's `suggestion`, the `likeliest` classes, and on request the model's `guess`."""
    guess = {key: reason.get(key) for key in ("prediction", "confidence", "interval")}
    return {
        "suggestion": reason.get(SUGGESTION),
        "likeliest": reason.get(LIKELIEST, []),
        "guess": _rounded(guess) if with_guesses and "prediction" in reason else None,
    }


def _case(case: Case, added: Json, *, is_audit: bool) -> Json:
    """An audit row grades the model, so the model's opinion may not sway its answer."""
    return asdict(case) | {"added": added, "prediction": None if is_audit else _rounded(case.prediction) or None}


def _rounded(values: Json) -> Json:
    """A person who accepts a guess stores just the digits that they saw."""
    return {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in values.items()}


def _said(own: OwnAnswer, proposal: ProposalRecord, room: int | None) -> Json:
    was_asked = proposal.round is not None or ASKED_AGAIN in proposal.reason
    is_replaced = own.replacement not in (None, own.answer)
    return {
        "answer": own.answer,
        "is_skipped": own.is_skipped,
        "is_opinion": own.is_opinion,
        "replaced_by": {"by": own.replacer, "answer": own.replacement} if is_replaced else None,
        "can_undo": was_asked and not own.replacement and not (own.is_skipped and room == 0),
    }
