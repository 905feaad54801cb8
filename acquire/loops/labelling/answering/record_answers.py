"""Stores one person's answers: each as a first answer, a correction or a second opinion."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from acquire.data.cells.tag_sets import tags_in
from acquire.data.pools.labels import Answer
from acquire.errors import InputError, listed
from acquire.loops.core.reasons import ASKED_AGAIN, GIVEN, KNOWN_PART, SECOND_OPINION
from acquire.loops.core.tell import Plan
from acquire.loops.core.telling import Telling
from acquire.loops.labelling.relabel.asked_again import kept_tags, split_into, with_kept_tags
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team.assignments import NOBODY
from acquire.loops.labelling.team.second_opinions import opinions_in
from acquire.notes import note
from acquire.storage.records import AnswerRecord, Assignment, ProposalRecord
from acquire.storage.store import Store


@dataclass(frozen=True)
class Retold:
    """Tells which answers only repeat a file that was told before. `lines` has each pool row's place in the file.

    `is_whole` says that each answer was given with the row's kept tags in view, and so has all that are meant.
    """

    telling: Telling
    lines: Mapping[int, int]
    may_settle: bool
    is_whole: bool = False

    def is_outdated(self, row: int, target: str) -> bool:
        return self.telling.is_outdated(self.lines[row], target)

    def is_fresh_word(self, row: int, targets: Iterable[str]) -> bool:
        return self.may_settle and not all(self.telling.is_repeat(self.lines[row], target) for target in targets)


def record_answers(
    store: Store,
    stored: StoredLabelling,
    by_row: Mapping[int, Answer],
    source: str,
    by: str = NOBODY,
    retold: Retold | None = None,
) -> dict[str, int]:
    """An answer for only some targets keeps the row's answers for the others."""
    settings, pool = stored.settings(store), stored.pool(store)
    rows = list(by_row)
    ids = pool.ids(rows)
    proposals, assignments = store.proposals_by_key(stored.id, ids), defaultdict(list)
    for assignment in store.assignments(stored.id, ids):
        assignments[assignment.key].append(assignment)
    opinions = opinions_in(store.answer_log(stored.id, list(proposals)), settings.target)
    plan, corrections, conflicts, ended, untouched = Plan(), [], [], [], []
    for id, row, given in zip(ids, rows, pool.labels_at(rows), strict=True):
        proposal, answer, said = proposals.get(id), by_row[row], opinions[id]
        is_shared = proposal is not None and SECOND_OPINION in proposal.reason
        person = by or _holder(id, assignments[id], is_shared and source == "tell")
        if retold and _is_as_handed_out(settings, proposal, answer, retold.telling):
            plan.counts["empty"] += 1
            untouched.append(id)
            continue
        if retold and not retold.is_whole and (kept := kept_tags(proposal)):
            answer = with_kept_tags(str(answer), kept, settings)
        held = [a for a in assignments[id] if a.is_open and (a.person == person or not is_shared)]
        entry = AnswerRecord(id, "done", {settings.target: answer}, source, person=person or None)
        earlier = _current_answer(settings, proposal, given)
        was_handed = person and person in (assignment.person for assignment in assignments[id])
        if earlier is not None and was_handed and said.author != person:
            earlier, entry = said.said.get(person), replace(entry, state="opinion")
            # Whether numbers conflict depends on all the answers, so only `review` tells.
            conflicts += [id] * (_names_another_class(settings, said.answer, answer) and answer != earlier)
        known = settings.by_target(given) if settings.is_partial(given) and not settings.simulate else {}
        told, before = settings.by_target(answer), settings.by_target(earlier)
        before = known | before if entry.state == "done" else before
        changed = {target: value for target, value in told.items() if before.get(target) != value}
        if not changed:
            plan.counts["unchanged"] += 1
            ended += held
            # A third person's word settles a conflict.
            if said.open and not was_handed and (retold is None or retold.is_fresh_word(row, told)):
                plan.answers.append(replace(entry, answer={settings.target: earlier}))
            continue
        if retold and (before or _is_skipped_or_split(proposal)):
            changed = {target: value for target, value in changed.items() if not retold.is_outdated(row, target)}
        if not changed:
            plan.counts["unchanged"] += 1
            continue
        ended += held
        replaced = [target for target in changed if target in before]
        plan.counts["corrected" if replaced else "new"] += 1
        corrections += [f"id {id!r} from {before[target]!r} to {changed[target]!r}" for target in replaced]
        entry = replace(entry, answer={settings.target: settings.answer_of(before | changed)})
        if proposal is None:
            reason = {} if bool(given) == settings.simulate else {KNOWN_PART: known} if known else {GIVEN: given}
            plan.proposals.append(ProposalRecord(id, None, row, reason=reason))
            if earlier is not None:
                plan.answers.append(AnswerRecord(id, "done", {settings.target: earlier}, "pool"))
        plan.answers.append(entry)
    plan.save(store, stored.id)
    store.assign(stored.id, [replace(assignment, is_open=False) for assignment in ended])
    if corrections:
        note(f"Corrected {listed(corrections, 5)}. The history keeps what was there before.")
    if untouched:
        note(
            f"Id {listed(untouched, 5)} has only what the batch came with, and stays pending. Fill in the rest, "
            + ("or skip it." if settings.targets else "or tell the file with --overrule if no new tag applies.")
        )
    if conflicts:
        note(
            f"Someone else answered id {listed(conflicts, 5)} otherwise. That stands until `acquire review` settles it."
        )
    if volunteered := [proposal.key for proposal in plan.proposals if not proposal.reason]:
        note(f"Kept answers that nobody asked for, outside the budget: id {listed(volunteered, 5)}.")
    return plan.counts


def record_opinions(
    store: Store, stored: StoredLabelling, opinions: Sequence[tuple[str, Answer | None, str]], source: str
) -> None:
    """Store second opinions that were given elsewhere: each an id that has an answer, the opinion and its person."""
    if not opinions:
        return
    target = stored.settings(store).target
    known = opinions_in(store.answer_log(stored.id, {id for id, _, _ in opinions}), target)
    new = [(id, answer, name) for id, answer, name in opinions if answer not in (None, known[id].said.get(name))]
    if unasked := [id for id, _, _ in new if known[id].answer is None]:
        note(f"Left out the second opinions on id {listed(unasked, 5)}, whose answers were not given here.")
    new = [opinion for opinion in new if opinion[0] not in unasked]
    store.add_answers(stored.id, [AnswerRecord(id, "opinion", {target: a}, source, person=name) for id, a, name in new])
    if differing := [f"{answer!r} for id {id!r}" for id, answer, _ in new if answer != known[id].answer]:
        note(f"Kept {listed(differing, 5)} as a second opinion. The first answer stands until `acquire review`.")


def _is_as_handed_out(
    settings: LabellingSettings, proposal: ProposalRecord | None, answer: Answer, telling: Telling
) -> bool:
    """Whether a pending row came back with only the cells that were filled in for it."""
    if proposal is None or proposal.state != "pending":
        return False
    if answer == kept_tags(proposal):
        return telling.is_file and not telling.overrule and split_into(settings).isdisjoint(tags_in(str(answer)))
    known: dict[str, Answer] = proposal.reason.get(KNOWN_PART, {})
    return settings.by_target(answer).items() <= known.items()


def _is_skipped_or_split(proposal: ProposalRecord | None) -> bool:
    return proposal is not None and (proposal.state == "skipped" or ASKED_AGAIN in proposal.reason)


def _names_another_class(settings: LabellingSettings, first: Answer | None, second: Answer) -> bool:
    old, new = settings.by_target(first), settings.by_target(second)
    names = (one.target for one in settings.each_target() if one.target_task.has_classes)
    return any(old.get(name, new[name]) != new[name] for name in names if name in new)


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
