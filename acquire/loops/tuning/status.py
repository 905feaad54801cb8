"""A tuning campaign's status and history."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import accumulate

from acquire.loops.core.budget import budget_left
from acquire.loops.core.leases import RELEASED
from acquire.loops.core.reasons import GIVEN
from acquire.loops.core.status import round_summary, shared_status, thinned
from acquire.loops.tuning.choosing.queue import queued_trials, runnable
from acquire.loops.tuning.fidelity.levels import comparable, fidelity_status, full_trials
from acquire.loops.tuning.findings.advice import advice
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.time_budget import is_out_of_time, time_spent
from acquire.loops.tuning.trials import StoredTrial, finished, replicates_owed, stored_trials
from acquire.spaces.space import Space
from acquire.storage.records import Json
from acquire.storage.store import Store

CANDIDATES = "candidates"
"""The role of a table's parts. The last part is the whole table, with the positions that are `withdrawn`."""


def status(store: Store, campaign: int) -> Json:
    record, trials = store.campaign(campaign), stored_trials(store, campaign)
    settings = TuningSettings.of(record)
    space, results = settings.space, comparable(settings.space, trials)
    asked = [trial for trial in trials if GIVEN not in trial.reason]
    open_rows = None
    if parts := store.parts(campaign, CANDIDATES):
        gone = [*parts[-1].details["withdrawn"], *parts[-1].details.get("ruled_out", ())]
        closed = {*gone, *(trial.position for trial in trials)} - {None}
        open_rows = parts[-1].size - len(closed)
    is_used_up = open_rows == 0 or (record.grade or {}).get("used_up_edition") == settings.edition
    queued = runnable(queued_trials(store, campaign, trials), space)
    has_more = not is_used_up or bool(queued) or bool(replicates_owed(trials, settings.replicates))
    best = set(space.best(results))
    failures = [trial for trial in trials if trial.state == "failed"]
    has_time = not is_out_of_time(settings, trials)
    shared = shared_status(
        record, settings, asked, left=budget_left(record.budget, trials) if has_time else 0, has_more=has_more
    )
    if not has_time and all(trial.holder == RELEASED for trial in trials if trial.state == "pending"):
        shared["state"] = "done"  # What is left of a batch waits for more time.
    return {
        **shared,
        "time": settings.time,
        "time_spent": time_spent(settings, trials) if settings.time else None,
        "stopped": sum(trial.state == "stopped" for trial in asked),
        "queued": len(queued),
        "fidelity": fidelity_status(space, trials),
        "learn_from": settings.learn_from,
        "known": sum(trial.round is None and trial.state != "skipped" for trial in trials),
        "open": 0 if is_used_up else open_rows,
        "metrics": _best_values(space, {key: results[key] for key in best}),
        "curve": thinned(_curve(space, results)),
        "best": [trial.summary() | rating(space, results, trial.key) for trial in trials if trial.key in best],
        "advice": advice(settings, record.grade, trials, has_more=has_more),
        "last_failure": _failure(failures[-1]) if failures else None,
        "parameters": list(space.parameters),
        "targets": space.targets,
        **{name: list(getattr(space, name)) for name in ("minimize", "maximize", "require")},
        **space.model_dump(mode="json", include={"match", "weights"}),
        "goal": space.goal,
        "rules": [str(rule) for rule in space.rules],
        "shared": space.shared,
        "context": space.contexts,
        "batch": settings.batch,
        "workers": settings.workers,
    }


def history(store: Store, campaign: int) -> Json:
    record = store.campaign(campaign)
    space, trials = TuningSettings.of(record).space, stored_trials(store, campaign)
    told, progress = defaultdict(list), defaultdict(list)
    for entry in store.answer_log(campaign):
        if entry.answer is not None:
            told[entry.key].append(entry.answer)
    for entry in store.progress(campaign, [trial.key for trial in trials]):
        progress[entry.key].append({"step": entry.step, **(entry.answer or {})})

    def described(trial: StoredTrial) -> Json:
        return trial.summary() | {
            "state": trial.state,
            "proposed": trial.parameters if trial.round else None,
            "earlier_answers": told[trial.key][:-1] if trial.answer else told[trial.key],
            "progress": progress[trial.key],
            "remark": trial.remark,
            "log": trial.reason.get("log"),
            "reason": trial.reason,
        }

    by_round, before = defaultdict(list), defaultdict(list)
    number = 0
    for trial in trials:
        by_round[trial.round].append(trial)
        # A result that nobody asked for counts from the next round on.
        number = trial.round or number
        before[trial.round or number + 1].append(trial)
    rounds, done, front = [], 0, dict[str, Json]()
    for round in store.rounds(campaign):
        done += len(finished(by_round[round.number]))
        front |= finished([t for t in full_trials(space, before[round.number]) if space.allows(t.point)])
        best = {key: front[key] for key in space.best(front)}
        front = front if space.is_weighted else best  # A compromise is scaled by all the results.
        rounds.append(
            round_summary(round)
            | {"done": done, "metrics": _best_values(space, best)}
            | {name: round.details[name] for name in ("settings", "diagnostics")}
            | {"proposals": [described(trial) for trial in by_round[round.number]]}
        )
    queued = [
        {"parameters": q.point, "added": q.added} | ({} if runnable([q], space) else {"is_allowed": False})
        for q in queued_trials(store, campaign, trials)
    ]
    return {"rounds": rounds, "unasked": [*map(described, by_round[None])], "queued": queued}


def rating(space: Space, results: Mapping[str, Json], key: str) -> Json:
    """Give a trial's `distance` from each window to match, and its `score` in a compromise, if there are such."""
    found: Json = {"distance": {n: w.distance(results[key][n]) for n, w in space.match.items()}} if space.match else {}
    return found | (
        {"score": space.compromise(results[key], space.scales(results.values()))} if space.is_weighted else {}
    )


def scales_of(space: Space, results: Mapping[str, Json]) -> Json:
    """Give the values at which each objective of a compromise counts 0 and 1. For one to match, they are distances."""
    found = {}
    for name, (worst, width) in space.scales(results.values()).items():
        sign = -1 if name in space.match else space.signs[name]
        ends = {"worst": sign * worst + 0.0, "best": sign * (worst + width) + 0.0}
        found[name] = ends | {"is_distance": name in space.match, "is_bounded": space.is_bounded(name)}
    return found


def _curve(space: Space, results: Mapping[str, Json]) -> list[float]:
    """The first objective's best value after each result or, in a compromise, its value in the best trial."""
    objective = next(iter(space.signs))
    is_strict = bool(space.require) or space.is_weighted
    counted = [found for found in results.values() if objective in found and (not is_strict or space.accepts(found))]
    scales = space.scales(results.values()) if space.is_weighted else {}
    merits = [space.compromise(r, scales) if scales else space.gain(objective, r[objective]) for r in counted]
    rated = [(merit, -place) for place, merit in enumerate(merits)]  # Of equal merits, the earliest stands.
    return [counted[-place][objective] for _, place in accumulate(rated, max)]


def _best_values(space: Space, results: Mapping[str, Json]) -> Json:
    """Each objective's best value among the results that meet the requirements."""
    accepted = [result for result in results.values() if space.accepts(result)]
    return {name: max((r[name] for r in accepted), key=partial(space.gain, name)) for name in space.signs if accepted}


def _failure(trial: StoredTrial) -> Json:
    return {"id": trial.key, "remark": trial.remark, "log": trial.reason.get("log")}
