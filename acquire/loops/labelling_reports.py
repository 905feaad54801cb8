"""A labelling campaign's status and history."""

from collections import Counter, defaultdict

from acquire.loops.labelling_settings import KIND, LabellingSettings
from acquire.loops.tally import GIVEN, budget_left, last_round, round_summary
from acquire.storage.records import Json
from acquire.storage.store import Store


def answers_version(store: Store, campaign: int) -> int:
    """Grows with any change to the answers, whether told or added with rows."""
    return store.answer_count(campaign) + sum(part.details["labelled"] for part in store.parts(campaign, "pool"))


def status(store: Store, campaign: int) -> Json:
    record, proposals, parts = store.campaign(campaign), store.proposals(campaign), store.parts(campaign, "pool")
    settings = LabellingSettings.of(record)
    states = Counter(proposal.state for proposal in proposals)
    given = [proposal.reason[GIVEN] for proposal in proposals if GIVEN in proposal.reason]
    rows, labelled = sum(part.size for part in parts), sum(part.details["labelled"] for part in parts)
    open_rows = (labelled if settings.simulate else rows - labelled) - (len(proposals) - len(given))

    labels = Counter(proposal.answer[settings.target] for proposal in proposals if proposal.answer)
    if not settings.simulate:
        for part in parts:
            labels.update({settings.read_label(label): count for label, count in part.details["labels"].items()})
        labels -= Counter(map(settings.read_label, given))

    left = budget_left(record.budget, proposals)
    can_ask = open_rows > 0 and left != 0
    if not can_ask and not states["pending"]:
        state = "done" if left == 0 else "exhausted"
    elif settings.simulate or (settings.labeller and (can_ask or any(p.holder is not None for p in proposals))):
        state = "running"
    else:
        state = "waiting"
    grade = record.grade or {}
    is_graded = grade.get("version") == answers_version(store, campaign)
    return {
        "name": record.name,
        "kind": record.kind,
        "state": state,
        "budget": record.budget,
        **{name: states[name] for name in ("done", "pending", "failed", "skipped")},
        "known": 0 if settings.simulate else labelled - len(given),
        "open": open_rows,
        "rows": rows,
        "rounds": last_round(proposals),
        "metrics": grade.get("metrics", {}),
        "graded_on": grade.get("labels"),
        "needs_grading": len(labels) > 1 and bool(store.parts(campaign, "test")) and not is_graded,
        "model_ready": len(labels) > 1,
        "task": settings.task,
        "target": settings.target,
        "classes": (dict.fromkeys(settings.classes or [], 0) | dict(sorted(labels.items())))
        if settings.task == "classify"
        else None,
        "answers_from": settings.answers_from,
        "strategy": settings.strategy,
        "surrogate": settings.surrogate,
        "batch": settings.batch,
        "seed": record.seed,
    }


def history(store: Store, campaign: int) -> Json:
    told = defaultdict(list)
    for entry in store.answer_log(campaign):
        if entry.answer is not None:
            told[entry.key].append(entry.answer)
    by_round = defaultdict(list)
    for proposal in store.proposals(campaign):
        answers = told[proposal.key]
        by_round[proposal.round].append(
            {
                "id": proposal.key,
                "state": proposal.state,
                "answer": proposal.answer or {},
                "earlier_answers": answers[:-1] if proposal.answer else answers,
                "reason": proposal.reason,
            }
        )
    rounds, done = [], 0
    for record in store.rounds(campaign):
        done += sum(proposal["state"] == "done" for proposal in by_round[record.number])
        grade = record.grade or {}
        rounds.append(
            {
                **round_summary(record),
                "done": done,
                "metrics": grade.get("metrics", {}),
                "graded_on": grade.get("labels"),
                **record.details,
                "proposals": by_round[record.number],
            }
        )
    return {"name": store.campaign(campaign).name, "kind": KIND, "rounds": rounds, "unasked": by_round[None]}
