"""A labelling campaign's status and history."""

from collections import Counter, defaultdict

from acquire.loops.labelling_settings import KIND, LabellingSettings
from acquire.loops.opinions import agreement, voices_in, workloads
from acquire.loops.quality import advice, goal, is_goal_met, latest_score, quality
from acquire.loops.tally import AUDIT, FORECASTS, GIVEN, budget_left, last_round, round_summary, thinned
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

    audited = [proposal for proposal in proposals if AUDIT in proposal.reason]
    trained = labels - Counter(proposal.answer[settings.target] for proposal in audited if proposal.answer)
    grade, team = record.grade or {}, _team(store, campaign, settings.target)

    left = 0 if is_goal_met(settings, grade) else budget_left(record.budget, proposals)
    can_ask = open_rows > 0 and left != 0
    if not can_ask and not states["pending"] and not any(person["pending"] for person in team["people"].values()):
        state = "done" if left == 0 else "exhausted"
    elif settings.simulate or (settings.labeller and (can_ask or any(p.holder is not None for p in proposals))):
        state = "running"
    else:
        state = "waiting"
    is_graded = grade.get("version") == answers_version(store, campaign)
    can_grade = bool(store.parts(campaign, "test")) or any(proposal.state != "skipped" for proposal in audited)
    score = latest_score(grade, proposals, settings.target)
    metrics = score.metrics if score else grade.get("metrics", {})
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
        "metrics": metrics,
        "curve": thinned([next(iter(grade["metrics"].values())) for grade in store.round_grades(campaign)]),
        "graded_on": grade["labels"] if metrics else None,
        "needs_grading": len(trained) > 1 and can_grade and not is_graded,
        "model_ready": len(trained) > 1,
        "quality": quality(grade, score),
        "advice": advice(settings, grade),
        "goal": goal(settings, grade),
        "audit": settings.audit,
        "audited": sum(proposal.state == "done" for proposal in audited),
        **team,
        "overlap": settings.overlap,
        "why": store.round(campaign, last).details.get("why", {}) if (last := last_round(proposals)) else {},
        "encoders": settings.schema.get("encoders", {}),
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


def _team(store: Store, campaign: int, target: str) -> Json:
    if not store.people(campaign):
        return {"people": {}, "agreement": None}
    voices, now = voices_in(store.answer_log(campaign), target), store.now()
    holders = [assignment.person for assignment in store.assignments(campaign) if assignment.is_current(now)]
    return {"people": workloads(voices, holders), "agreement": agreement(voices)}


def history(store: Store, campaign: int) -> Json:
    logs = defaultdict(list)
    for entry in store.answer_log(campaign):
        logs[entry.key].append(entry)
    by_round = defaultdict(list)
    for proposal in store.proposals(campaign):
        log = logs[proposal.key]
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
        rounds.append(
            {
                **round_summary(record),
                "done": done,
                "metrics": grade.get("metrics", {}),
                "interval": grade.get("interval"),
                "graded_on": grade.get("labels"),
                **{key: value for key, value in record.details.items() if key != FORECASTS},
                "proposals": by_round[record.number],
            }
        )
    return {"name": store.campaign(campaign).name, "kind": KIND, "rounds": rounds, "unasked": by_round[None]}
