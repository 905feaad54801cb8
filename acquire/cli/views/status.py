"""Words statuses, histories and the list of methods for a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acquire.cli.output import say, sketch, table
from acquire.cli.views import bandit, tuning
from acquire.cli.views.labelling import change_line, quality_lines, team_lines
from acquire.errors import as_typed, counted, listed, without_passwords
from acquire.evaluation.naming import metric_name, metric_text
from acquire.loops.tuning.wording import duration
from acquire.tasks import task_named

Json = Mapping[str, Any]

_MOST_EVENTS = 50


@dataclass(frozen=True)
class Hints:
    """Spells commands with the flags that lead back to this campaign."""

    db: str | None
    name: str

    def command(self, *words: str) -> str:
        from acquire.loops.core.lookup import all_campaigns
        from acquire.storage.database import Database

        flags = [f"--db={without_passwords(self.db)}"] if self.db else []
        if len(all_campaigns(Database(self.db))) > 1:
            flags.append(f"--name={self.name}")
        return as_typed(["acquire", *words, *flags])

    def next_step(self, status: Json) -> str:
        if status["state"] == "running":
            return f"Unless it is running now, carry on with: {self.command('resume')}"
        if status["kind"] == "bandit":
            more = self.command("bandit", "FILE") if status["columns"] else self.command("bandit")
            if status["state"] == "done":
                return f"Save the choices with: {self.command('export', '--out', 'choices.csv')}"
            rewards = f", or for rewards: {self.command('tell', 'FILE')}" if status["pending"] else ""
            return f"Next: {more}{rewards}"
        if status.get("time") and status["time_spent"] >= status["time"]:
            more = self.command("resume", "--time", duration(2 * status["time_spent"]))
            return f"The time is spent; go on with: {more}\nSee the best with: {self.command('best')}"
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
        which = ["--all"] if status["dataset_error"] and status["dataset_error"]["unanswered"] else []
        save = f"Save the labels with: {self.command('export', *which, '--out', 'labels.csv')}"
        if status["needs_grading"]:
            save += f"\nGrade the last answers with: {self.command('resume')}"
        if status["goal"] and status["goal"]["met"]:
            return f"The goal is met. {save}\nOr go on with: {self.command('resume', '--until', 'none')}"
        if not status["open"]:
            return f"No rows are left to ask for. {save}"
        more = self.command("resume", "--budget", str(2 * max(status["budget"], status["done"])))
        return f"The budget is spent. {save}\nOr go on with: {more}"


def noun(status: Json) -> str:
    return {"labelling": "row", "tuning": "trial", "bandit": "choice"}[status["kind"]]


def headline(status: Json) -> str:
    """Return a labelling campaign's main metric, if it has been graded."""
    if status.get("targets"):
        return listed(f"{name}: {line}" for name, own in status["targets"].items() if (line := headline(own)))
    name, metrics = task_named(status["task"]).metric, status["metrics"]
    shown = status["quality"]["name"] if status["quality"] else name
    return f"{shown} {metric_text(name, metrics[name])}" if name in metrics else ""


def show_status(status: Json, hints: Hints) -> None:
    say(f"{status['name']}: {status['state']}", style="bold")
    lines = {"labelling": _labelling_lines, "tuning": tuning.status_lines, "bandit": bandit.status_lines}
    for key, line in lines[status["kind"]](status).items():
        say(f"  {key:<9}{line}")
    for target, own in (status["targets"] or {}).items() if status["kind"] == "labelling" else ():
        say(f"{task_named(own['task']).title} of {target!r}: {counted(own['answered'], 'answer')}", style="bold")
        for key, line in _model_lines(status | own | {"reviewed": {}}).items():
            say(f"  {key:<9}{line}")
    if len(status["curve"]) > 1:
        name = task_named(status["task"]).metric if status["kind"] == "labelling" else ""
        label = f" ({tuning.curve_label(status)})" if status["kind"] == "tuning" else ""
        say(f"  {'curve':<9}{sketch(status['curve'], lambda value: metric_text(name, value))}{label}")
    say(hints.next_step(status))


def _labelling_lines(status: Json) -> dict[str, str]:
    counts = [f"{status['done']:,} done", f"{status['pending']:,} pending"]
    counts += [
        f"{status[key]:,} {word}" for key, word in (("skipped", "skipped"), ("known", "from the pool")) if status[key]
    ]
    budget = "no budget" if status["budget"] is None else f"budget {status['budget']:,}"
    whose = f": {status['target']}" if status["targets"] else f" of {status['target']!r}"
    lines = {
        "task": f"{task_named(status['task']).title}{whose}",
        "answers": f"{', '.join(counts)}; {budget}",
        "pool": f"{counted(status['rows'], 'row')}, {status['open']:,} not yet asked for",
        "rounds": f"{status['rounds']:,}, in batches of {status['batch']:,}; "
        f"strategy {status['strategy']}, surrogate {status['surrogate']}",
    }
    return lines | team_lines(status) | ({} if status["targets"] else _model_lines(status))


def _model_lines(status: Json) -> dict[str, str]:
    lines = {}
    if status["classes"]:
        commonest = sorted(status["classes"].items(), key=lambda item: -item[1])
        lines[task_named(status["task"]).class_noun[1]] = listed(
            (f"{name} ({count:,})" for name, count in commonest), 10
        )
    if not status["model_ready"]:
        lines["model"] = "not ready: it needs two different answers"
    elif "surrogate" in status["why"]:
        lines["model"] = status["why"]["surrogate"]
    return lines | quality_lines(status)


def show_history(history: Json) -> None:
    _show_rounds(history)
    _show_events(history.get("events", ()))
    for trial in history.get("queued", ()):
        lead = "Queued" if trial.get("is_allowed", True) else "Not to be run, as the space no longer allows it"
        say(f"{lead}: {tuning.pairs(trial['parameters'] | trial['added'])}")
    if added := history["added"]:
        names = list(dict.fromkeys(name for cells in added.values() for name in cells))
        say("\nAdded columns:", style="bold")
        table(["id", *names], ([id, *(cells.get(name, "") for name in names)] for id, cells in added.items()))


def _show_rounds(history: Json) -> None:
    rounds = history["rounds"]
    for change in history.get("relabelled", ()):
        say(f"After round {change['after_round']:,}: {change_line(change)}")
    if history["kind"] == "tuning" and (rounds or history["unasked"]):
        tuning.show_trials(history)
        return
    if not rounds:
        say(f"{history['name']} has had no round yet.")
        return
    if history["kind"] == "bandit":
        bandit.show_choices(history)
        return
    metrics = list(dict.fromkeys(name for round in rounds for name in round["metrics"]))
    table(
        [
            "round",
            "strategy",
            "surrogate",
            "asked",
            "done",
            "seconds",
            *(metric_name(name, history["against"]) for name in metrics),
        ],
        (
            [
                *(round[key] for key in ("round", "strategy", "surrogate")),
                len(round["proposals"]),
                round["done"],
                f"{sum(round['seconds'].values()):.2f}",
                *(_cell(name, round["metrics"].get(name)) for name in metrics),
            ]
            for round in rounds
        ),
    )
    if history["unasked"]:
        say(f"Besides, {counted(len(history['unasked']), 'row')} got an answer without being asked for.")


def _show_events(events: Sequence[Json]) -> None:
    if not events:
        return
    say("\nSkips, undos, corrections and new classes, oldest first:", style="bold")
    shown = events[-_MOST_EVENTS:]
    rows = ([e["id"], e["event"], _values(e["before"]), _values(e["answer"]), e["by"] or ""] for e in shown)
    table(["id", "what", "was", "now", "by"], rows)
    if len(events) > len(shown):
        say(f"These are the last {len(shown)} of {len(events):,}. --json has them all.")


def _values(answer: Json) -> str:
    return listed(f"{value:.10g}" if isinstance(value, float) else value for value in answer.values())


def _cell(name: str, value: float | None) -> str:
    return "" if value is None else metric_text(name, value)


def show_campaigns(statuses: Sequence[Json]) -> None:
    if not statuses:
        say("No campaigns yet. Start one with `acquire run` or `acquire tune`.")
        return
    keys = ["name", "kind", "state", "done", "pending"]
    rows = []
    for status in statuses:
        so_far = headline(status) if status["kind"] == "labelling" else tuning.pairs(status["metrics"])
        rows.append([*(status[key] for key in keys), status["budget"] or "", so_far])
    table([*keys, "budget", "so far"], rows)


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
    by_owners: dict[str, list[tuple[str, str, str]]] = {}
    for described, names in owners.items():
        by_owners.setdefault(", ".join(names), []).append(described)
    say("Settings, with their defaults. Change one with --set KEY=VALUE.", style="bold")
    for title, settings in by_owners.items():
        say(f"\n{title}:")
        for key, default, summary in settings:
            say(f"  {f'{key}={default}':<24}{summary}")
