"""Status, history and the rest, worded for a person."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acquire.cli import bandit_views, tuning_views
from acquire.cli.output import say, sketch, table
from acquire.cli.quality_views import metric, quality_lines, team_lines
from acquire.errors import counted, listed, without_passwords

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Hints:
    """Spells commands with the flags that lead back to this campaign."""

    db: str | None
    name: str

    def command(self, *words: str) -> str:
        from acquire.loops.lookup import all_campaigns
        from acquire.storage.database import Database

        flags = [f"--db={without_passwords(self.db)}"] if self.db else []
        if len(all_campaigns(Database(self.db))) > 1:
            flags.append(f"--name={self.name}")
        return shlex.join(["acquire", *words, *flags])

    def next_step(self, status: Json) -> str:
        if status["state"] == "running":
            return f"Unless it is running now, carry on with: {self.command('resume')}"
        if status["kind"] == "bandit":
            more = self.command("bandit", *["FILE"] * bool(status["columns"]))
            if status["state"] == "done":
                return f"Save the choices with: {self.command('export', '--out', 'choices.csv')}"
            return f"Next: {more}" + f", or for rewards: {self.command('tell', 'FILE')}" * bool(status["pending"])
        if status["pending"]:
            again = self.command("ask", "--pending")
            return f"Next: {self.command('tell', 'FILE')}\nTo get the pending {noun(status)}s again: {again}"
        if status["state"] == "waiting" and any(person["pending"] for person in status.get("people", {}).values()):
            return f"Second opinions are outstanding. Next: {self.command('tell', 'FILE')}"
        if status["state"] == "waiting":
            return f"Next: {self.command('ask')}"
        if status["kind"] == "tuning":
            more = self.command("resume", "--budget", str(2 * (status["budget"] or 0)))
            spent = status["state"] == "done" and status["open"] != 0
            ending = f"The budget is spent; go on with: {more}" if spent else "Nothing is left to try."
            return f"{ending}\nSee the best with: {self.command('best')}"
        save = f"Save the labels with: {self.command('export', '--out', 'labels.csv')}"
        save += f"\nGrade the last answers with: {self.command('resume')}" * status["needs_grading"]
        if status["goal"] and status["goal"]["met"]:
            return f"The goal is met. {save}\nOr go on with: {self.command('resume', '--until', 'none')}"
        if not status["open"]:
            return f"No rows are left to ask for. {save}"
        more = self.command("resume", "--budget", str(2 * max(status["budget"], status["done"])))
        return f"The budget is spent. {save}\nOr go on with: {more}"


def noun(status: Json) -> str:
    return {"labelling": "row", "tuning": "trial", "bandit": "choice"}[status["kind"]]


def headline(metrics: Json) -> str:
    return next((f"{name} {metric(name, metrics[name])}" for name in ("accuracy", "rmse") if name in metrics), "")


def show_status(status: Json, hints: Hints) -> None:
    say(f"{status['name']}: {status['state']}", style="bold")
    lines = {"labelling": _labelling_lines, "tuning": tuning_views.status_lines, "bandit": bandit_views.status_lines}
    for key, line in lines[status["kind"]](status).items():
        say(f"  {key:<9}{line}")
    if len(status["curve"]) > 1:
        name = "accuracy" if status.get("task") == "classify" else ""
        say(f"  {'curve':<9}{sketch(status['curve'], lambda value: metric(name, value))}")
    say(hints.next_step(status))


def _labelling_lines(status: Json) -> dict[str, str]:
    from acquire.loops.labelling_settings import TASK_NAMES

    counts = [f"{status['done']:,} done", f"{status['pending']:,} pending"]
    counts += [
        f"{status[key]:,} {word}" for key, word in (("skipped", "skipped"), ("known", "from the pool")) if status[key]
    ]
    budget = "no budget" if status["budget"] is None else f"budget {status['budget']:,}"
    lines = {
        "task": f"{TASK_NAMES[status['task']]} of {status['target']!r}",
        "answers": f"{', '.join(counts)}; {budget}",
        "pool": f"{counted(status['rows'], 'row')}, {status['open']:,} not yet asked for",
        "rounds": f"{status['rounds']:,}, in batches of {status['batch']:,}; "
        f"strategy {status['strategy']}, surrogate {status['surrogate']}",
    }
    if status["classes"]:
        commonest = sorted(status["classes"].items(), key=lambda item: -item[1])
        lines["classes"] = listed((f"{name} ({count:,})" for name, count in commonest), 10)
    if not status["model_ready"]:
        lines["model"] = "not ready: it needs two different answers"
    elif "surrogate" in status["why"]:
        lines["model"] = status["why"]["surrogate"]
    return lines | team_lines(status) | quality_lines(status)


def show_history(history: Json) -> None:
    rounds = history["rounds"]
    if history["kind"] == "tuning" and (rounds or history["unasked"]):
        tuning_views.show_trials(history)
        return
    if not rounds:
        say(f"{history['name']} has had no round yet.")
        return
    if history["kind"] == "bandit":
        bandit_views.show_choices(history)
        return
    metrics = list(dict.fromkeys(name for round in rounds for name in round["metrics"]))
    table(
        ["round", "strategy", "surrogate", "asked", "done", "seconds", *metrics],
        (
            [
                *(round[key] for key in ("round", "strategy", "surrogate")),
                len(round["proposals"]),
                round["done"],
                f"{sum(round['seconds'].values()):.2f}",
                *(metric(name, round["metrics"][name]) if name in round["metrics"] else "" for name in metrics),
            ]
            for round in rounds
        ),
    )
    if history["unasked"]:
        say(f"Besides, {counted(len(history['unasked']), 'row')} got an answer without being asked for.")


def show_campaigns(statuses: Sequence[Json]) -> None:
    if not statuses:
        say("No campaigns yet. Start one with `acquire run` or `acquire tune`.")
        return
    keys = ["name", "kind", "state", "done", "pending"]
    table(
        [*keys, "budget", "so far"],
        (
            [
                *(s[k] for k in keys),
                s["budget"] or "",
                (headline if s["kind"] == "labelling" else tuning_views.pairs)(s["metrics"]),
            ]
            for s in statuses
        ),
    )


def show_methods(catalogue: Json) -> None:
    for role, methods in catalogue.items():
        say(role.capitalize(), style="bold")
        for method in methods:
            only = f" ({method['kinds'][0]})" if len(method["kinds"]) == 1 else ""
            say(f"  {method['name']:<16}{method['summary']}{only}")
        say("")
    owners: dict[tuple[str, str, str], list[str]] = {}
    for method in (method for methods in catalogue.values() for method in methods):
        for key, setting in method["settings"].items():
            default = "unset" if setting["default"] is None else str(setting["default"])
            only = f" ({setting['kinds'][0]})" if setting["kinds"] != method["kinds"] else ""
            owners.setdefault((key, default, setting["summary"]), []).append(method["name"] + only)
    table(
        ["--set", "default", "of", "meaning"],
        ([key, default, ", ".join(names), summary] for (key, default, summary), names in owners.items()),
    )
