"""A labelling campaign's status and history."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from acquire.loops.core.budget import budget_left, last_round
from acquire.loops.core.reasons import AUDIT, FORECASTS, GIVEN, KNOWN_PART, is_audit
from acquire.loops.core.sources import UNTRUSTED, Origin
from acquire.loops.core.status import round_summary, shared_status, thinned
from acquire.loops.labelling.quality.error_rates import dataset_error, suggestion_accuracy, why_ungraded
from acquire.loops.labelling.quality.goals import draws_by_weight, goal_status, is_finishing
from acquire.loops.labelling.quality.reviews import review_counts
from acquire.loops.labelling.quality.score import Evidence, is_grade_current, quality, without
from acquire.loops.labelling.quality.stopping import advice
from acquire.loops.labelling.quality.tally import DATASET, SUGGESTIONS, Tally, if_open
from acquire.loops.labelling.relabel.asked_again import split_into
from acquire.loops.labelling.screening.recall import recall_status
from acquire.loops.labelling.settings import REPLIES, LabellingSettings
from acquire.loops.labelling.several.grades import TARGETS, own_grade, own_proposals, own_untrusted
from acquire.loops.labelling.several.status import history_by_target, with_targets
from acquire.loops.labelling.team.events import events_in
from acquire.loops.labelling.team.second_opinions import agreement, opinions_in, workloads
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.store import Store

_NO_PART_OF_A_MODEL = (
    "folder", "source", "batch", "device", "labeller", "audit", "until", "until_metric", "overlap", "instructions",
)  # fmt: skip


def answers_version(store: Store, campaign: int) -> int:
    """Grows with any change to the answers, whether told or added with rows, and with each reply of a suggester."""
    given = sum(part.details["labelled"] for part in store.parts(campaign, "pool"))
    return store.answer_count(campaign) + given + len(store.parts(campaign, REPLIES))


def setup_of(settings: LabellingSettings, rows: int) -> int:
    """A checksum of what a model depends on besides the answers: its settings, and the size of the pool."""
    kept = {key: value for key, value in vars(settings).items() if key not in _NO_PART_OF_A_MODEL}
    return zlib.crc32(json.dumps([kept, rows], sort_keys=True).encode())


def untrusted_answers(store: Store, campaign: int) -> dict[str, Origin]:
    """By id, the origin of each answer that stands and is not trusted."""
    return {id: UNTRUSTED[source] for id, source in store.last_sources(campaign, among=list(UNTRUSTED)).items()}


def untrusted_by_target(store: Store, campaign: int, settings: LabellingSettings) -> dict[str, dict[str, Origin]]:
    if not settings.targets:
        return {}
    log = store.answer_log(campaign)
    return {one.target: own_untrusted(log, one) for one in settings.each_target()}


def status(store: Store, campaign: int, grades: Mapping[str, Json] | None = None) -> Json:
    """With `grades`, by target, give those in place of the stored ones."""
    record, proposals, parts = store.campaign(campaign), store.proposals(campaign), store.parts(campaign, "pool")
    settings, grades = LabellingSettings.of(record), grades or {}
    given = sum(GIVEN in proposal.reason for proposal in proposals)
    rows, labelled = sum(part.size for part in parts), sum(part.details["labelled"] for part in parts)
    labels = [item for part in parts if settings.targets for item in part.details["labels"].items()]
    complete = labelled - sum(count for label, count in labels if settings.is_partial(label))
    open_rows = (labelled if settings.simulate else rows - complete) - (len(proposals) - given)

    setup, grade = setup_of(settings, rows), grades.get(settings.target) or record.grade or {}
    own = _target_status(store, campaign, settings, proposals, grade, setup, untrusted_answers(store, campaign))
    team, goal = _team(store, campaign, settings), own["goal"]
    left = 0 if goal and goal["met"] else budget_left(record.budget, proposals)
    is_awaited = any(person["pending"] for person in team["people"].values())
    whole = {
        **shared_status(record, settings, proposals, left=left, has_more=open_rows > 0, is_awaited=is_awaited),
        "known": 0 if settings.simulate else complete - given,
        "open": open_rows,
        "rows": rows,
        **own,
        "find": settings.find,
        "reviewed": review_counts(store, campaign),
        "group": settings.group,
        "audit": settings.audit,
        "audited": sum(p.state == "done" and AUDIT in p.reason for p in proposals),
        **team,
        "overlap": settings.overlap,
        "encoders": settings.schema.get("encoders", {}),
        "instructions": settings.instructions,
        "batch": settings.batch,
        TARGETS: None,
    }
    if not settings.targets:
        return whole
    each, untrusted = {}, untrusted_by_target(store, campaign, settings)
    for one in settings.each_target():
        grade, mine = grades.get(one.target) or own_grade(record.grade, one.target), own_proposals(proposals, one)
        each[one.target] = _target_status(store, campaign, one, mine, grade, setup, untrusted[one.target])
    return with_targets(whole, each)


def _target_status(
    store: Store,
    campaign: int,
    settings: LabellingSettings,
    proposals: Sequence[ProposalRecord],
    grade: Json,
    setup: int,
    untrusted: Mapping[str, Origin],
) -> Json:
    """The keys that are about one target's answers and model."""
    task, parts = settings.target_task, store.parts(campaign, "pool")
    rows = sum(part.size for part in parts)
    labels = Counter(proposal.answer[settings.target] for proposal in proposals if proposal.answer)
    if not settings.simulate:
        for part in parts:
            for label, count in part.details["labels"].items():
                labels[settings.read_label(label)] += count
        labels -= Counter(settings.read_label(p.reason[GIVEN]) for p in proposals if GIVEN in p.reason)
        labels -= Counter(p.reason.get(KNOWN_PART, {}).get(settings.target) for p in proposals if p.answer)
        del labels[None]

    audited = [proposal for proposal in proposals if is_audit(proposal)]
    trained = labels - Counter(proposal.answer[settings.target] for proposal in audited if proposal.answer)
    is_ready = len(trained) > 1 or _has_prior(store, campaign, settings)
    answered = task.classes_in(labels.elements())
    is_graded = is_grade_current(grade, answers_version(store, campaign), setup)
    evidence = Evidence(
        settings,
        grade,
        proposals,
        rows,
        is_graded,
        answered,
        untrusted,
        unanswered=rows - labels.total(),
        check=if_open(Tally.latest(store, campaign, DATASET), rows),
        suggestions=Tally.latest(store, campaign, SUGGESTIONS) if settings.has_suggestions else None,
    )
    figures = _figures(evidence)
    can_grade = bool(store.parts(campaign, "test")) or any(proposal.state != "skipped" for proposal in audited)
    metrics = without(evidence.score.metrics, evidence.unsupported) if evidence.score else grade.get("metrics", {})
    classes = dict.fromkeys(settings.classes or sorted(split_into(settings)), 0) | dict(sorted(answered.items()))
    graded = store.round_grades(campaign)
    details = store.round(campaign, last).details if (last := last_round(proposals)) else {}
    if settings.part_of:
        graded = [own_grade(whole, settings.target) for whole in graded]
        details = details.get(TARGETS, {}).get(settings.target, {})
    return {
        **({"answered": labels.total()} if settings.part_of else {}),
        "metrics": metrics,
        "unsupported": evidence.unsupported | _why_none(evidence, figures),
        "curve": thinned([next(iter(own["metrics"].values())) for own in graded if own.get("metrics")]),
        "graded_on": grade["labels"] if metrics else None,
        "needs_grading": is_ready and can_grade and not is_graded,
        "model_ready": is_ready,
        **figures,
        "recall": recall_status(evidence),
        "advice": advice(evidence),
        "goal": goal_status(evidence),
        "why": details.get("why", {}),
        "task": settings.task,
        "target": settings.target,
        "classes": classes if task.has_classes else None,
    }


def _has_prior(store: Store, campaign: int, settings: LabellingSettings) -> bool:
    """Whether class names or suggestions give a model before any answer."""
    is_suggested = settings.suggestions or (settings.suggester and store.parts(campaign, REPLIES))
    return (settings.uses_class_names and bool(settings.classes)) or (
        settings.surrogate == "auto" and bool(is_suggested)
    )


def _figures(evidence: Evidence) -> Json:
    has_one_class = evidence.settings.target_task.has_one_class
    return {
        "quality": quality(evidence),
        "dataset_error": dataset_error(evidence) if has_one_class else None,
        "suggestions": suggestion_accuracy(evidence),
    }


def _why_none(evidence: Evidence, figures: Json) -> dict[str, str]:
    """The reason for each figure that the campaign's settings lead one to expect, and that cannot be given."""
    settings, reasons = evidence.settings, {}
    if draws_by_weight(settings):
        reasons["quality"] = "the random rows count wrong labels, and do not grade the model; --test would"
    if is_finishing(settings):
        reasons["dataset_error"] = "no random rows have checked the model's latest labels yet"
    if settings.has_suggestions:
        reasons["suggestions"] = "--audit is 0"
        if settings.audit or evidence.suggestions:
            reasons["suggestions"] = why_ungraded(evidence) or "no random row has an answer yet"
    return {name: reason for name, reason in reasons.items() if figures[name] is None}


def _team(store: Store, campaign: int, settings: LabellingSettings) -> Json:
    if not store.people(campaign):
        return {"people": {}, "agreement": None}
    opinions, now = opinions_in(store.answer_log(campaign), settings.target), store.now()
    holders = [assignment.person for assignment in store.assignments(campaign) if assignment.is_current(now)]
    return {"people": workloads(opinions, holders), "agreement": agreement(settings.target_task, opinions)}


def history(store: Store, campaign: int) -> Json:
    logs, whole_log = defaultdict(list), store.answer_log(campaign)
    for entry in whole_log:
        logs[entry.key].append(entry)
    by_round = defaultdict(list)
    for proposal in store.proposals(campaign):
        log = [entry for entry in logs[proposal.key] if entry.answer or not entry.parameters]
        told = [entry for entry in log if entry.state == "done"]
        by_round[proposal.round].append(
            {
                "id": proposal.key,
                "state": proposal.state,
                "answer": proposal.answer or {},
                "by": told[-1].person if proposal.answer else None,
                "earlier_answers": [entry.answer for entry in (told[:-1] if proposal.answer else told)],
                "log": [{"state": entry.state, "answer": entry.answer or {}, "by": entry.person} for entry in log],
                "reason": proposal.reason,
            }
        )
    rounds, done = [], 0
    for record in store.rounds(campaign):
        done += sum(proposal["state"] == "done" for proposal in by_round[record.number])
        grade = record.grade or {}
        each = {name: own | _graded(own_grade(grade, name)) for name, own in record.details.get(TARGETS, {}).items()}
        rounds.append(
            {
                **round_summary(record),
                "done": done,
                **_graded(grade),
                **{key: value for key, value in record.details.items() if key != FORECASTS},
                **({TARGETS: each} if each else {}),
                "proposals": by_round[record.number],
            }
        )
    against = next((grade["against"] for grade in store.round_grades(campaign) if grade.get("against")), None)
    settings = LabellingSettings.of(store.campaign(campaign))
    found = {
        "rounds": rounds,
        "unasked": by_round[None],
        "against": against,
        "relabelled": settings.relabelled,
        "events": events_in(whole_log, settings, store.parts(campaign, "pool")),
    }
    return history_by_target(found, settings) if settings.targets else found


def _graded(grade: Json) -> Json:
    metrics = without(grade.get("metrics", {}), grade.get("unsupported", ()))
    return {"metrics": metrics, "interval": grade.get("interval"), "graded_on": grade.get("labels")}
