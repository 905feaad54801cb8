"""A tuning campaign's status and history."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import accumulate

from acquire.data.space import Space
from acquire.loops.tally import GIVEN, budget_left, last_round, round_summary, thinned
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.trials import StoredTrial, finished, replicates_owed, stored_trials
from acquire.storage.records import Json
from acquire.storage.store import Store

CANDIDATES = "candidates"
"""The role of a table's parts. The last part is the whole table, with the positions that are `withdrawn`."""


def status(store: Store, campaign: int) -> Json:
    record, trials = store.campaign(campaign), stored_trials(store, campaign)
    settings = TuningSettings.of(record)
    space, results = settings.space, finished(trials)
    states = Counter(trial.state for trial in trials if GIVEN not in trial.reason)
    open_rows = None
    if parts := store.parts(campaign, CANDIDATES):
        closed = {*parts[-1].details["withdrawn"], *(trial.position for trial in trials)} - {None}
        open_rows = parts[-1].size - len(closed)
    is_used_up = open_rows == 0 or (record.grade or {}).get("used_up_edition") == settings.edition
    left = budget_left(record.budget, trials)
    can_ask = left != 0 and (not is_used_up or bool(replicates_owed(trials, settings.replicates)))
    is_ours = settings.answers_from != "people"
    if not can_ask and not states["pending"]:
        state = "done" if left == 0 else "exhausted"
    elif settings.simulate or (is_ours and (can_ask or any(trial.holder is not None for trial in trials))):
        state = "running"
    else:
        state = "waiting"
    best, (objective, sign) = set(space.best(results)), next(iter(space.signs.items()))
    firsts = (
        found[objective]
        for found in results.values()
        if objective in found and (not space.require or space.accepts(found))
    )
    failures = [trial for trial in trials if trial.state == "failed"]
    return {
        "name": record.name,
        "kind": record.kind,
        "state": state,
        "budget": record.budget,
        **{name: states[name] for name in ("done", "pending", "failed", "stopped", "skipped")},
        "known": sum(trial.round is None and trial.state != "skipped" for trial in trials),
        "open": 0 if is_used_up else open_rows,
        "rounds": last_round(trials),
        "metrics": _best_values(space, {key: results[key] for key in best}),
        "curve": thinned(list(accumulate(firsts, max if sign > 0 else min))),
        "best": [trial.summary() for trial in trials if trial.key in best],
        "last_failure": _failure(failures[-1]) if failures else None,
        "parameters": list(space.parameters),
        "targets": space.targets,
        **{name: list(getattr(space, name)) for name in ("minimize", "maximize", "require")},
        **{name: getattr(settings, name) for name in ("answers_from", "strategy", "surrogate", "batch", "workers")},
        "seed": record.seed,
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
        front |= finished(before[round.number])
        front = {key: front[key] for key in space.best(front)}
        rounds.append(
            round_summary(round)
            | {"done": done, "metrics": _best_values(space, front)}
            | {name: round.details[name] for name in ("settings", "diagnostics")}
            | {"proposals": [described(trial) for trial in by_round[round.number]]}
        )
    return {"name": record.name, "kind": record.kind, "rounds": rounds, "unasked": [*map(described, by_round[None])]}


def _best_values(space: Space, results: Mapping[str, Json]) -> Json:
    """Each objective's best value among the results that meet the requirements."""
    accepted = [result for result in results.values() if space.accepts(result)]
    return {name: sign * max(sign * r[name] for r in accepted) for name, sign in space.signs.items() if accepted}


def _failure(trial: StoredTrial) -> Json:
    return {"id": trial.key, "remark": trial.remark, "log": trial.reason.get("log")}
