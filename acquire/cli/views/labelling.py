"""Words, for a person, how good a model and its labels are."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acquire.cli.output import say, table
from acquire.errors import counted, listed
from acquire.evaluation.metrics import shown_bound
from acquire.evaluation.naming import VERDICTS, counted_labels, goal_phrases, metric_name, metric_text, model_name
from acquire.tasks import task_named

Json = Mapping[str, Any]

_MOST_CURVE_ROWS = 20


def with_interval(name: str, value: float, interval: Sequence[float]) -> str:
    low, high = (metric_text(name, end) for end in interval)
    return f"{metric_text(name, value)} ({low} to {high})"


def estimate(quality: Json) -> str:
    return f"{quality['name']} {with_interval(quality['metric'], quality['value'], quality['interval'])}"


def quality_lines(status: Json) -> dict[str, str]:
    lines = _search_lines(status) if status["find"] else {}
    if quality := status["quality"]:
        rows = counted(quality["rows"], f"{quality['source']} row")
        lines["quality"] = f"{estimate(quality)}, with {quality['confidence']:.0%} confidence, on {rows}"
        if quality["too_wide"]:
            more = "Label more, or raise --audit." if quality["source"] == "audit" else "It takes more test rows."
            lines[""] = f"That interval is too wide to tell how good the model is. {more}"
        lines[" "] = listed(_other_metric(status, name) for name in status["metrics"] if name != quality["metric"])
        lines["graded"] = model_name(quality["model"])
        if quality["notes"]:
            lines["note"] = " ".join(quality["notes"])
    elif "quality" in status["unsupported"]:
        lines["quality"] = f"unknown, as {status['unsupported']['quality']}"
    elif status["model_ready"] and not status["find"]:
        is_coming = status["audit"] or status["needs_grading"]
        lines["quality"] = "not graded yet" if is_coming else "unknown: only random rows can tell (see --audit, --test)"
    titles = {"dataset_error": "data set", "suggestions": "machine"}
    lines |= {titles[key]: phrase for key, phrase in counted_labels(status).items()}
    if "machine" in lines:
        lines["machine"] = f"of the suggestions: {lines['machine']}"
    if status["goal"]:
        goal, shown = goal_phrases(status)
        lines["goal"] = f"{goal}; shown so far: {shown}" if shown else f"{goal}; too few rows to tell yet"
    if any(status["reviewed"].values()):
        lines["review"] = "of the doubted answers, {confirmed:,} confirmed and {corrected:,} corrected".format(
            **status["reviewed"]
        )
    if status["model_ready"] and status["rounds"]:
        advice = status["advice"]
        lines["advice"] = f"{VERDICTS[advice['verdict']] if advice['current'] else 'None yet'}: {advice['evidence']}."
    return lines


def progress_of(recall: Json) -> str:
    """Say how a search is going, in a few words."""
    return f"{recall['found']:,} found, none in the last {recall['since_last_find']:,}"


def _search_lines(status: Json) -> dict[str, str]:
    if (recall := status["recall"]) is None:
        return {"search": f"no row of class {status['find']!r} has been found yet"}
    copies = f"; {counted(recall['copies'], 'further copy', 'further copies')} skipped" if recall["copies"] else ""
    least, judge = shown_bound("recall", recall["interval"][0]), recall["against"]
    return {
        "search": f"for {recall['class']!r}: {progress_of(recall)}; {recall['unread']:,} unread{copies}",
        "recall": f"at least {least:.1%}{f' of what the {judge} would find' if judge else ''}, "
        f"with {recall['confidence']:.0%} confidence, if {recall['assumes']}",
    }


def _other_metric(status: Json, name: str) -> str:
    value, shown = status["metrics"][name], metric_name(name, status["quality"]["against"])
    return (
        f"{shown} unknown, as {status['unsupported'][name]}" if value is None else f"{shown} {metric_text(name, value)}"
    )


def change_line(change: Json) -> str:
    """Say what a `relabel` did."""
    old, new = (listed(map(repr, change[side])) for side in ("old", "new"))
    did = f"Split {old} into {new}" if len(change["new"]) > 1 else f"Relabelled {old} as {new}"
    test = f" and {counted(change['test_rows'], 'test row')}" if change["test_rows"] else ""
    return f"{did}, in {counted(change['rows'], 'answer')}{test}."


def team_lines(status: Json) -> dict[str, str]:
    lines = {}
    if people := status["people"]:
        lines["people"] = listed(
            f"{name} ({p['answers']:,} done, {p['pending']:,} pending)" for name, p in people.items()
        )
    if found := status["agreement"]:
        how = task_named(status["task"]).agreement_phrase(found)
        lines["overlap"] = f"of {counted(found['pairs'], 'second opinion')}, {how}"
        if found["conflicts"]:
            lines["overlap"] += f"; {counted(found['conflicts'], 'conflict')} for `acquire review`"
    return lines


def show_review(review: Json, file: str | None, command: Callable[..., str]) -> None:
    if conflicts := review["conflicts"]:
        say("People disagree on these. The first answer stands until you tell one.", style="bold")
        rows = []
        for conflict in conflicts:
            others = listed(f"{_value(answer)} ({person})" for person, answer in conflict["others"].items())
            rows.append([conflict["id"], _value(conflict["answer"]), conflict["by"] or "", others])
        table(["id", "answer", "by", "others"], rows)
    if suspects := review["suspects"]:
        say("A model fitted on the other labels doubts these. Many are just hard rows.", style="bold")
        table(
            ["id", "answer", "by", "predicted", "doubt"],
            (
                [
                    s["id"],
                    _value({s["target"]: s["answer"]} if "target" in s else s["answer"]),
                    s["by"] or "",
                    _value(s["prediction"]),
                    f"{s['doubt']:.2f}",
                ]
                for s in suspects
            ),
        )
    if done := sum(review["reviewed"].values()):
        say(f"Left out: {counted(done, 'row')} that a person has checked since an earlier review.")
    if not conflicts and not suspects:
        say("No label is in doubt.")
    elif file:
        say(f"{file} has these rows. Answer each one that you check, then run: {command('tell', file)}")
    else:
        say(f"To correct them in a file: {command('review', '--out', 'review.csv')}")


def show_comparison(comparison: Json) -> None:
    name, results = comparison["metric"], comparison["results"]
    seeds, rows = counted(comparison["seeds"], "seed"), counted(comparison["test_rows"], "test row")
    intervals = ", with 95% intervals over the seeds" if comparison["seeds"] > 1 else ""
    say(f"Mean {name} of {seeds} on {rows}{intervals}", style="bold")
    if comparison["model"]:
        say(f"The model graded is {comparison['model']}, fitted on {comparison['model_input']} of the picked rows.")
    curves = [{point["labels"]: point for point in result["curve"]} for result in results]
    steps = sorted({labels for curve in curves for labels in curve})

    def cell(point: Json | None) -> str:
        if not point:
            return ""
        mean, interval = point["mean"], point["interval"]
        return with_interval(name, mean, interval) if interval else metric_text(name, mean)

    stride = len(steps) // (_MOST_CURVE_ROWS + 1) + 1
    shown = sorted(steps[::-stride])  # Counted from the end, to keep the last.
    table(["labels", *(r["strategy"] for r in results)], ([f"{n:,}", *(cell(c.get(n)) for c in curves)] for n in shown))
    for result in (result for result in results if result["strategy"] != "random" and steps):
        goal = f"what random reaches with {steps[-1]:,} labels"
        if (needed := result["labels_to_match"]) is None:
            say(f"{result['strategy']} saves nothing: it ends short of {goal}.")
        elif result["beyond_chance"]:
            say(f"{result['strategy']} needs about {needed:,.0f} for {goal}, and saves {result['labels_saved']:.0%}.")
        else:
            say(
                f"{result['strategy']} needed about {needed:,.0f} for {goal}, but with {seeds} and {rows} the "
                "difference may be chance."
            )


def _value(answer: object) -> object:
    if isinstance(answer, dict):
        return "; ".join(f"{target}: {_value(value)}" for target, value in answer.items())
    return f"{answer:.6g}" if isinstance(answer, float) else answer
