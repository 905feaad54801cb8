"""Stores a change of classes in one transaction: in the answers, the rows' own labels and the settings."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from acquire.data.cells.tag_sets import joined, tags_in
from acquire.errors import counted
from acquire.loops.core import leases
from acquire.loops.core.budget import last_round
from acquire.loops.core.options import Names
from acquire.loops.core.reasons import ASKED_AGAIN, GIVEN, KEPT_TAGS, SEARCH
from acquire.loops.labelling.answering.answers import answers_by_row
from acquire.loops.labelling.create import AUDIT_WITHOUT_TEST
from acquire.loops.labelling.quality.goals import goal_of
from acquire.loops.labelling.quality.reviews import rename_listed
from acquire.loops.labelling.relabel.change import Change
from acquire.loops.labelling.relabel.tallies import follow_in_tallies
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.several.grades import renamed_in_reasons
from acquire.loops.labelling.several.options import spelt_as_targets
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.stored import suggestions_of
from acquire.loops.labelling.team import assignments
from acquire.notes import note
from acquire.storage.backend import retried
from acquire.storage.records import AnswerRecord, Assignment, Json, ProposalRecord
from acquire.storage.store import Store

if TYPE_CHECKING:
    from acquire.loops.labelling.choosing.fit import Fitter


@retried
def relabel(
    stored: StoredLabelling,
    classes: Sequence[object],
    into: Names | None,
    target: str | None,
    fitter: "Callable[[], Fitter]",
) -> Json:
    """Check and store a change, and return it as the history keeps it. Only a split needs the rows' features."""
    settings = LabellingSettings.of(stored.record())
    target = spelt_as_targets("--target", {target: None}, settings.target_names).popitem()[0] if target else None
    if settings.targets:
        with stored.database.write() as store:
            return _relabel_one_target(store, stored, classes, into, target)
    with stored.database.read() as store:
        change = Change.read(classes, into, stored.settings(store), stored.classes_in_use(store))
        order = list(_changed_rows(store, stored, change)) if change.is_split else []
    if order:
        from acquire.loops.labelling.relabel.order import most_useful_first
        from acquire.loops.labelling.snapshot import Snapshot

        order = most_useful_first(Snapshot.of(stored), fitter(), order)
    with stored.database.write() as store:
        change = Change.read(classes, into, stored.settings(store), stored.classes_in_use(store))
        return _apply(store, stored, change, order)


def _relabel_one_target(
    store: Store, stored: StoredLabelling, classes: Sequence[object], into: Names | None, target: str | None
) -> Json:
    """Rename or merge classes of one of several targets: the one named, or else the only one that has them."""
    settings = stored.settings(store)
    one, change = Change.among(classes, into, target, settings, stored.classes_in_use(store))
    old, new = ([settings.answer_of({one.target: name}) for name in names] for names in (change.old, change.new))
    event = _apply(store, stored, Change(old, new), ()) | {"old": change.old, "new": change.new, "target": one.target}
    store.set_reasons(stored.id, renamed_in_reasons(store.proposals(stored.id), one, change.names))
    settings = settings.with_target(_new_settings(one, change, event))
    store.update_campaign(stored.id, settings=replace(settings, relabelled=[*settings.relabelled, event]).to_json())
    return event


def _changed_rows(store: Store, stored: StoredLabelling, change: Change) -> dict[int, str]:
    """Give the standing answer of each row whose answer the change alters."""
    settings, names = stored.settings(store), change.names
    answers = answers_by_row(settings, stored.pool(store), store.proposals(stored.id))
    return {row: str(old) for row, old in answers.items() if settings.target_task.relabelled(old, names) != old}


def _apply(store: Store, stored: StoredLabelling, change: Change, order: Sequence[int]) -> Json:
    """`order` is that in which a split class's rows are asked again."""
    settings, rows = stored.settings(store), _changed_rows(store, stored, change)
    proposals, suggested = store.proposals(stored.id), suggestions_of(store, stored)
    store.set_reasons(stored.id, _new_reasons(proposals, change, settings, stored.classes_in_use(store)))
    if change.is_split:
        _ask_again(store, stored, {row: rows[row] for row in [*order, *rows] if row in rows}, change)
    else:
        _rename_answers(store, stored, change.names)
        rename_listed(store, stored.id, lambda answer: settings.target_task.relabelled(answer, change.names))
    _rename_labels(store, stored, "pool", change.names)
    test_rows = _rename_labels(store, stored, "test", change.names)
    event = {"old": change.old, "new": change.new, "rows": len(rows), "test_rows": test_rows}
    event["after_round"] = last_round(proposals)
    settings = _new_settings(settings, change, event)
    if change.is_split and test_rows:
        settings = _without_test(store, stored, settings, test_rows)
    # A goal's looks go on being counted, as each has spent some of the risk.
    look = (store.campaign(stored.id).grade or {}).get("look")
    grade = look and {"look": look | {"answers": 0, "rows": 0, "bound": None}}
    store.update_campaign(stored.id, settings=settings.to_json(), grade=grade)
    follow_in_tallies(store, stored, suggested)
    return event


def _rename_answers(store: Store, stored: StoredLabelling, names: Mapping[str, str]) -> None:
    """Log an entry for each row of which anyone has named an old class. An answer keeps its author and its source."""
    settings, log = stored.settings(store), store.answer_log(stored.id)
    task, target = settings.target_task, settings.target
    said: dict[str, Json] = {}
    for entry in log:
        if entry.answer and (new := task.relabelled(entry.answer[target], names)) != entry.answer[target]:
            said.setdefault(entry.key, {})[entry.answer[target]] = new
    last, entries = {entry.key: entry for entry in log if entry.state != "opinion"}, []
    for id, renamed in said.items():
        if (standing := last[id]).answer and standing.answer[target] in renamed:
            answer = standing.answer | {target: renamed[standing.answer[target]]}
            entries.append(replace(standing, answer=answer, parameters=renamed))
        else:
            entries.append(AnswerRecord(id, "opinion", None, "relabel", parameters=renamed))
    store.add_answers(stored.id, entries)


def _ask_again(store: Store, stored: StoredLabelling, answers: Mapping[int, str], change: Change) -> None:
    """Make these rows pending and free for whoever asks next, in this order."""
    settings, ids = stored.settings(store), stored.pool(store).ids(list(answers))
    proposals = store.proposals_by_key(stored.id, ids)
    known = {id: row for id, row in zip(ids, answers, strict=True) if id not in proposals}
    store.add_proposals(stored.id, [ProposalRecord(id, None, row) for id, row in known.items()])
    came_with = [AnswerRecord(id, "done", {settings.target: answers[row]}, "pool") for id, row in known.items()]
    store.add_answers(stored.id, [*came_with, *(AnswerRecord(id, "pending", None, "relabel") for id in ids)])
    reasons = {id: dict(proposals[id].reason) if id in proposals else {} for id in ids}
    for id, answer in zip(ids, answers.values(), strict=True):
        if settings.target_task.is_multi_label:
            reasons[id].pop(KEPT_TAGS, None)
            reasons[id] |= _other_tags(answer, change.names)
    store.set_reasons(stored.id, {id: reasons[id] | {ASKED_AGAIN: place} for place, id in enumerate(ids, 1)})
    held = [held for held in store.assignments(stored.id, ids) if held.is_open and held.person]
    assignments.end(store, stored.id, held)
    store.assign(stored.id, [Assignment(id, assignments.NOBODY, False) for id in ids])
    if settings.labeller:
        store.set_holder(stored.id, ids, leases.RELEASED)


def _rename_labels(store: Store, stored: StoredLabelling, role: str, names: Mapping[str, str]) -> int:
    """Record what the labels that came with these rows now mean, and count those changed. The rows stay as stored."""
    task, changed = stored.settings(store).target_task, 0
    for part in store.parts(stored.id, role):
        before, labels = part.details["labels"], Counter[str]()
        renamed = {label: new for label in before if (new := task.relabelled(label, names)) != label}
        for label, count in before.items():
            labels[renamed.get(label, label)] += count
        earlier = {label: renamed.get(now, now) for label, now in part.details.get("relabelled", {}).items()}
        labelled = part.details["labelled"] - labels.pop("", 0)
        details = {"labels": dict(labels), "labelled": labelled, "relabelled": renamed | earlier}
        store.update_part(part.id, part.details | details)
        changed += sum(before[label] for label in renamed)
    return changed


def _other_tags(answer: str, names: Mapping[str, str]) -> Json:
    """Give the part of a reason that keeps an answer's tags, but for those that are split."""
    kept = [now for tag in tags_in(answer) if (now := names.get(tag, tag))]
    return {KEPT_TAGS: joined(kept)} if kept else {}


def _new_reasons(
    proposals: Sequence[ProposalRecord], change: Change, settings: LabellingSettings, in_use: Sequence[str]
) -> dict[str, Json]:
    """Rename the classes in reasons. A prediction stays as it was made, once its row is answered."""
    task, names, found = settings.target_task, change.names, {}
    # Rows that were ranked for one class say nothing of how much is left of another.
    is_only_renamed = change.old == [settings.find] and not change.is_split and change.new[0] not in in_use
    keeps_search = is_only_renamed or settings.find not in {*change.old, *change.new}
    for proposal in proposals:
        reason = dict(proposal.reason)
        for key in (GIVEN, SEARCH, *(("prediction", "suggestion") if proposal.state == "pending" else ())):
            if reason.get(key):
                reason[key] = task.relabelled(reason[key], names)
                if not reason[key] or (key == SEARCH and not keeps_search):
                    del reason[key]
        reason |= _other_tags(reason.pop(KEPT_TAGS, ""), names)
        if reason != proposal.reason:
            found[proposal.key] = reason
    return found


def _new_settings(settings: LabellingSettings, change: Change, event: Json) -> LabellingSettings:
    def sought(name: str | None) -> str | None:
        """A search for a class that is split goes on for the first of its parts."""
        return change.new[0] if name in change.old and name not in change.new else name

    if change.is_split and sought(settings.find) != settings.find:
        note(f"The campaign now looks for {change.new[0]!r}. Name another class with --find.")
    descriptions = settings.descriptions
    if descriptions:
        merged = [descriptions[name] for name in descriptions if name in (*change.old, *change.new)]
        descriptions = {name: text for name, text in descriptions.items() if name not in change.old}
        descriptions |= {change.new[0]: " ".join(merged)} if merged and not change.is_split else {}
    return replace(
        settings,
        classes=settings.classes and change.classes_after(settings.classes),
        descriptions=descriptions,
        find=sought(settings.find),
        overrides={
            method: values | {"find": sought(values["find"])} if "find" in values else values
            for method, values in settings.overrides.items()
        },
        relabelled=[*settings.relabelled, event],
    )


def _without_test(store: Store, stored: StoredLabelling, settings: LabellingSettings, rows: int) -> LabellingSettings:
    """Set the test set aside. Its rows cannot be asked for, and the rest of it is no fair sample."""
    for part in store.parts(stored.id, "test"):
        store.set_role(part.id, "former test")
    note(f"The test set is set aside, as {counted(rows, 'row')} of it had that class. Give a new one with --test.")
    if (goal := goal_of(settings)) and goal.needs_audit and not settings.audit:
        note(f"Meanwhile, {AUDIT_WITHOUT_TEST:.0%} of the rows asked for are drawn at random, to judge the goal by.")
        return replace(settings, audit=AUDIT_WITHOUT_TEST)
    return settings
