"""Words how near a campaign is to its goal, and why a person has no more rows."""

from acquire.errors import counted, listed
from acquire.evaluation.metrics import shown_bound
from acquire.evaluation.naming import goal_phrases
from acquire.loops.labelling.page.queue import Queue
from acquire.loops.labelling.team.assignments import NOBODY
from acquire.web.api import Json


def goal(status: Json) -> str | None:
    """Say where a search or a goal stands."""
    aim, recall = status["goal"], status["recall"]
    if status["find"] is None:
        return _towards(status) if aim else None
    if recall is None:
        return f"No row of class “{status['find']}” has been found yet."
    least = shown_bound("recall", recall["interval"][0])
    wanted = aim["value"] if aim and aim["metric"] == "recall" else None
    judge = f" of what the {recall['against']} would find" if recall["against"] else ""
    text = (
        f"{recall['found']:,} found, none in the last {recall['since_last_find']:,}; {recall['unread']:,} unread. "
        f"Recall is at least {least:.1%}{judge}, with {recall['confidence']:.0%} confidence"
    )
    if not wanted:
        return f"{text}."
    return f"{text}; the goal is {100 * wanted:g}%. {status['advice']['evidence'].capitalize()}."


def ending(found: Queue, *, is_review: bool) -> Json:
    """Return the `title`, the `lines` that say why, and the names of the `actions` that the page is to offer."""
    status = found.status
    if status["answers_from"] == "simulation":
        return _ending("This is a simulation", ["It takes its answers from its own file, not from people."], "report")
    if is_review:
        counts = "So far, {confirmed:,} doubted answers were confirmed and {corrected:,} corrected."
        lines = ["A search lists 20 at most, and needs 10 answers of two kinds.", counts.format(**status["reviewed"])]
        return _ending("No more answers to check", lines, "search", "label", "download")
    done = [f"The campaign has {counted(status['done'], 'answer')}."]
    if status["skipped"]:
        done.append(f"{counted(status['skipped'], 'row was', 'rows were')} skipped.")
    waits = _held_elsewhere(found)
    if status["goal"] and status["goal"]["met"]:
        return _ending("The goal is met", [*done, *waits], "download", "report", "review", "go on")
    if waits:
        next_steps = ["release"] if NOBODY in found.holders else []
        if found.room == 0:
            cause = "They take the rest of the budget."
            next_steps += ["budget"] if status["open"] else []
        else:
            cause = "The next rows depend on those answers." if status["open"] else "The pool has no other rows."
        return _ending("Others have the remaining rows", [*waits, cause], *next_steps, "review", "report")
    if not status["open"]:
        unskip = ["unskip"] if found.skipped else []
        return _ending("No rows are left in the pool", done, "download", *unskip, "report", "review")
    left = f"{counted(status['open'], 'row has', 'rows have')} not been asked for."
    if found.room == 0:
        return _ending("The budget is spent", [*done, left], "download", "budget", "report", "review")
    return _ending("No row can be chosen", [*done, left, "The report says where it stands."], "report", "download")


def _ending(title: str, lines: list[str], *actions: str) -> Json:
    return {"title": title, "lines": lines, "actions": list(actions)}


def _held_elsewhere(found: Queue) -> list[str]:
    lines = []
    if people := [f"{name} has {counted(count, 'row')}" for name, count in found.holders.items() if name]:
        lines.append(f"{listed(people)}. Rows that were taken on this page come free an hour after it is closed.")
    if in_files := found.holders[NOBODY]:
        lines.append(f"{counted(in_files, 'row was', 'rows were')} handed out in a file, which has not come back.")
    if not lines and found.status["pending"]:
        lines.append(f"A program is answering {counted(found.status['pending'], 'row')}.")
    return lines


def _towards(status: Json) -> str:
    goal, shown = goal_phrases(status)
    return f"Goal: {goal}. Shown so far: {shown}." if shown else f"Goal: {goal}. Too few rows to tell yet."
