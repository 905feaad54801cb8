"""Trials, worded for a person."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from acquire.cli.output import say, table
from acquire.errors import counted, listed

Json = Mapping[str, Any]


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)


def pairs(values: Json) -> str:
    return " ".join(f"{name}={_text(value)}" for name, value in values.items())


def trial_line(status: Json) -> str:
    trial = status["trial"]
    outcome = pairs({name: trial["answer"][name] for name in status["targets"] if name in trial["answer"]})
    if trial["state"] != "done":
        return f"{trial['id']:>5}  {trial['state']}  {pairs(trial['parameters'])}  ({trial['remark']})"
    is_best = any(best["id"] == trial["id"] for best in status["best"])
    return f"{trial['id']:>5}  {outcome}  {pairs(trial['parameters'])}{'  <- best' if is_best else ''}"


def status_lines(status: Json) -> dict[str, str]:
    goals = " and ".join(f"{key} {listed(status[key])}" for key in ("minimize", "maximize") if status[key])
    words = {"failed": "failed", "stopped": "stopped early", "skipped": "skipped", "known": "from the table"}
    counts = [f"{status[key]:,} {key}" for key in ("done", "pending")]
    counts += [f"{status[key]:,} {word}" for key, word in words.items() if status[key]]
    budget = "no budget" if status["budget"] is None else f"budget {status['budget']:,}"
    lines = {
        "goal": goals + (f", with {listed(status['require'])}" if status["require"] else ""),
        "space": listed(status["parameters"])
        + (f"; {counted(status['open'], 'row')} untried" if status["open"] else ""),
        "trials": f"{', '.join(counts)}; {budget}",
        "rounds": f"{status['rounds']:,}, in batches of {status['batch']:,}; "
        f"strategy {status['strategy']}, surrogate {status['surrogate']}",
    }
    if len(best := status["best"]) == 1:
        results = pairs({name: best[0]["answer"][name] for name in status["targets"]})
        lines["best"] = f"{results} in trial {best[0]['id']}: {pairs(best[0]['parameters'])}"
    elif best:
        lines["best"] = f"{len(best):,} trials in the Pareto set, reaching {pairs(status['metrics'])}"
    elif status["done"] + status["known"]:
        lines["best"] = "none: no trial meets the requirements yet"
    if failure := status["last_failure"]:
        log = f"; see {failure['log']}" if failure["log"] else ""
        lines["failure"] = f"trial {failure['id']}, as {failure['remark']}{log}"
    return lines


def show_trials(history: Json) -> None:
    placed = [("", "told", trial) for trial in history["unasked"]]
    placed += [(r["round"], r["strategy"], trial) for r in history["rounds"] for trial in r["proposals"]]
    names, cells = _grid([trial for *_, trial in placed])
    remarks = ["remark"] if any(trial["remark"] for *_, trial in placed) else []
    table(
        ["round", "strategy", "id", "state", *names, *remarks],
        (
            [round, strategy, trial["id"], trial["state"], *row, *(trial[key] or "" for key in remarks)]
            for (round, strategy, trial), row in zip(placed, cells, strict=True)
        ),
    )


def show_best(best: Json, status: Json) -> None:
    if not best["best"]:
        done = status["done"] + status["known"]
        say(
            f"No trial meets {listed(status['require'])} yet."
            if done and status["require"]
            else "No trial is done yet."
        )
        return
    several = len(status["minimize"]) + len(status["maximize"]) > 1
    say(
        "The Pareto set: no other trial is as good in every objective." if several else "The best result:", style="bold"
    )
    names, cells = _grid(best["best"])
    table(["id", *names], ([trial["id"], *row] for trial, row in zip(best["best"], cells, strict=True)))
    if picks := best["model_picks"]:
        say("\nThe results are noisy, so that may be luck. The model's pick, with its 90% interval:", style="bold")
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
        names, cells = _grid(estimates)
        table(["id", *names], ([pick["id"], *row] for pick, row in zip(picks, cells, strict=True)))


def _grid(trials: Sequence[Json]) -> tuple[list[str], list[list[str]]]:
    """The names of the parameters and the results, and each trial's cells."""
    columns = [(part, name) for part in ("parameters", "answer") for name in {n: 0 for t in trials for n in t[part]}]
    cells = [[_text(trial[part][name]) if name in trial[part] else "" for part, name in columns] for trial in trials]
    return [name for _, name in columns], cells
