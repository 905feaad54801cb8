"""Trials, worded for a person."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from acquire.cli.output import say, table
from acquire.errors import as_typed, counted, listed
from acquire.loops.tuning.wording import caveat, duration, sentence
from acquire.spaces.limits import shown, sign_of, with_limits

Json = Mapping[str, Any]

_WIDEST = 120


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)


def pairs(values: Json) -> str:
    """A censored result reads `yield>99`."""
    return " ".join(f"{name}{sign_of(value) or '='}{_text(value)}" for name, value in values.items())


def curve_label(status: Json) -> str:
    first = next(iter([*status["minimize"], *status["maximize"], *status["match"]]))
    is_compromise = any("score" in trial for trial in status["best"])
    return f"the {first} of the best compromise so far" if is_compromise else f"the best {first} so far"


def trial_line(status: Json) -> str:
    trial = status["trial"]
    outcome = pairs({name: with_limits(trial["answer"])[name] for name in status["targets"] if name in trial["answer"]})
    if trial["state"] != "done":
        return f"{trial['id']:>5}  {trial['state']}  {pairs(trial['parameters'])}  ({trial['remark']})"
    is_best = any(best["id"] == trial["id"] for best in status["best"])
    return f"{trial['id']:>5}  {outcome}  {pairs(trial['parameters'])}{'  <- best' if is_best else ''}"


def status_lines(status: Json) -> dict[str, str]:
    words = {
        "queued": "queued",
        "failed": "failed",
        "stopped": "stopped early",
        "skipped": "skipped",
        "known": "from the table",
    }
    counts = [f"{status[key]:,} {key}" for key in ("done", "pending")]
    counts += [f"{status[key]:,} {word}" for key, word in words.items() if status[key]]
    budget = "no budget" if status["budget"] is None else f"budget {status['budget']:,}"
    if status["time"]:
        time = f"{duration(status['time_spent'])} of {duration(status['time'])} spent"
        budget = time if status["budget"] is None else f"{budget}; {time}"
    lines = {
        "goal": status["goal"],
        "space": listed(status["parameters"])
        + (f"; {counted(status['open'], 'row')} untried" if status["open"] else ""),
        "trials": f"{', '.join(counts)}; {budget}",
        "rounds": f"{status['rounds']:,}, in batches of {status['batch']:,}; "
        f"strategy {status['strategy']}, surrogate {status['surrogate']}",
    }
    roles = {"shared": "one {} for each batch", "context": "{} measured, not chosen"}
    if rules := [*status["rules"], *(words.format(listed(status[key])) for key, words in roles.items() if status[key])]:
        lines["rules"] = "; ".join(rules)
    if status["learn_from"]:
        lines["from"] = listed(status["learn_from"])
    if len(best := status["best"]) == 1:
        results = pairs({name: with_limits(best[0]["answer"])[name] for name in status["targets"]})
        lines["best"] = f"{results} in trial {best[0]['id']}: {pairs(best[0]['parameters'])}"
    elif best:
        lines["best"] = f"{len(best):,} trials in the Pareto set, reaching {pairs(status['metrics'])}"
    elif status["done"] + status["known"]:
        lack = "meets the requirements" if status["require"] else "has a measured value of each objective"
        lack = f"obeys the rules and {lack}" if status["rules"] else lack
        lines["best"] = f"none: no trial {lack} yet"
    if fidelity := status["fidelity"]:
        levels = listed(map(_text, fidelity["levels"]))
        spent = f"{fidelity['parameter']} at {levels}; the cost of {fidelity['spent']:,.1f} full trials is spent"
        lines["fidelity"] = spent
        if "best" in lines and (warning := caveat(fidelity)):
            lines["best"] += f". {warning}"
    lines["advice"] = sentence(status["advice"])
    if failure := status["last_failure"]:
        log = f"; see {failure['log']}" if failure["log"] else ""
        lines["failure"] = f"trial {failure['id']}, as {failure['remark']}{log}"
        if status["answers_from"] in ("command", "function"):
            lines["failure"] += ". After `acquire undo ID`, `resume` runs a trial again"
    return lines


def show_trials(history: Json) -> None:
    placed = [("", "told", trial) for trial in history["unasked"]]
    placed += [(r["round"], _chooser(r, trial), trial) for r in history["rounds"] for trial in r["proposals"]]
    names, cells = _grid([trial for *_, trial in placed])
    remarks = ["remark"] if any(trial["remark"] for *_, trial in placed) else []
    table(
        ["round", "strategy", "id", "state", *names, *remarks],
        (
            [round, strategy, trial["id"], trial["state"], *row, *(trial[key] or "" for key in remarks)]
            for (round, strategy, trial), row in zip(placed, cells, strict=True)
        ),
    )


def _chooser(round: Json, trial: Json) -> str:
    """A round's strategy need not have chosen all of its trials."""
    labels = {"default": "default", "queued": "queued", "replicate_of": "replicate", "guided": "guided"}
    usual = "random" if round["strategy"] == "guided" else round["strategy"]
    return next((label for key, label in labels.items() if key in trial["reason"]), usual)


def show_best(best: Json, status: Json) -> None:
    if not best["best"]:
        done = status["done"] + status["known"]
        say(
            f"No trial meets {listed(status['require'])} yet."
            if done and status["require"]
            else "No trial that obeys the rules has a measured value of each objective yet."
            if done and status["rules"]
            else "No trial is done yet."
        )
        return
    first, title = best["best"][0], "The best result:"
    if "score" in first:
        title = f"The best compromise, which scores {first['score']:.2f} of 1:"
    elif len(status["minimize"]) + len(status["maximize"]) + len(status["match"]) > 1:
        title = "The Pareto set: no other trial is as good in every objective."
    say(title, style="bold")
    _show_side_by_side([_with_distances(trial) for trial in best["best"]])
    if warning := caveat(status["fidelity"]):
        say(warning)
    if "scales" in best:
        say(_scales(best["scales"]))
    if (picks := best["model_picks"]) and (cause := _why_picks(best["best"], picks)):
        say(f"\n{cause}, with its 90% interval:", style="bold")
        estimates = [
            pick
            | {
                "answer": {
                    name: "{:.4g} ({:.4g} to {:.4g})".format(value, *pick["interval"][name])
                    for name, value in pick["prediction"].items()
                }
            }
            for pick in picks
        ]
        _show_side_by_side(estimates)


def _scales(scales: Json) -> str:
    """Say what each objective's share of a compromise is measured against."""
    lines = []
    for name, scale in scales.items():
        worst, best = _text(scale["worst"]), _text(scale["best"])
        ends = f"a miss of {worst} to 1 on target" if scale["is_distance"] else f"{worst} to 1 at {best}"
        source = "its bounds" if scale["is_bounded"] else "the results so far"
        lines.append(f"{name} counts from 0 at {ends}, by {source}.")
    if (loose := [name for name, scale in scales.items() if not scale["is_bounded"]]) and len(loose) < len(scales):
        lines.append(
            f"Only some have bounds, so a small difference in {listed(loose)} can outweigh a large one in the others. "
            f"Give them all, as in {as_typed(['--results', f'{loose[0]}=LOW:HIGH'])}."
        )
    return "\n".join(lines)


def _why_picks(best: Sequence[Json], picks: Sequence[Json]) -> str:
    """Introduce the model's picks. Empty if they only repeat the best trials, in the context that those had."""
    if not (at := picks[0].get("context")):
        return "The results are noisy, so that may be luck. The model's pick"
    if other := [name for name in at if any(trial["parameters"].get(name) != at[name] for trial in best)]:
        return f"That may be owed to its {listed(other)}. The model's pick for {pairs(at)}"
    is_repeat = {pick["id"] for pick in picks} == {trial["id"] for trial in best}
    return "" if is_repeat else f"The model's pick for {pairs(at)}"


def _with_distances(trial: Json) -> Json:
    distances = {f"{name} off by": distance for name, distance in trial.get("distance", {}).items()}
    return {**trial, "answer": trial["answer"] | distances}


def _show_side_by_side(trials: Sequence[Json]) -> None:
    """Print a row for each trial or, where that is too wide, a column for each, as many at a time as fit."""
    names, cells = _grid(trials)
    header, rows = ["id", *names], [[trial["id"], *row] for trial, row in zip(trials, cells, strict=True)]
    if sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)) <= _WIDEST:
        table(header, rows)
        return
    at_a_time = max((_WIDEST - max(map(len, header))) // (max(len(cell) for row in rows for cell in row) + 2), 1)
    for first in range(0, len(rows), at_a_time):
        if first:
            say("")
        ids, *lines = zip(header, *rows[first : first + at_a_time], strict=True)
        table(ids, lines)


def _grid(trials: Sequence[Json]) -> tuple[list[str], list[list[str]]]:
    """The names of the parameters and the results, and each trial's cells."""
    trials = [{**trial, "answer": shown(trial["answer"])} for trial in trials]
    columns = [(part, name) for part in ("parameters", "answer") for name in {n: 0 for t in trials for n in t[part]}]
    cells = [[_text(trial[part][name]) if name in trial[part] else "" for part, name in columns] for trial in trials]
    return [name for _, name in columns], cells
