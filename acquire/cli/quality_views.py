"""How good a model and its labels are, worded for a person."""

from collections.abc import Callable, Mapping
from typing import Any

from acquire.cli.output import say, table
from acquire.errors import counted, listed

Json = Mapping[str, Any]

_SHARES = ("accuracy", "balanced_accuracy", "coverage_90", "stability")
_VERDICTS = {"go on": "Go on", "slowing": "Gains are slowing", "stop": "You can stop"}
_MOST_CURVE_ROWS = 20


def metric(name: str, value: float) -> str:
    return f"{value:.1%}" if name in _SHARES else f"{value:.4g}"


def estimate(quality: Json) -> str:
    name = quality["metric"]
    low, high = (metric(name, end) for end in quality["interval"])
    return f"{name} {metric(name, quality['value'])} ({low} to {high})"


def quality_lines(status: Json) -> dict[str, str]:
    lines = {}
    if quality := status["quality"]:
        rows = counted(quality["rows"], f"{quality['source']} row")
        lines["quality"] = f"{estimate(quality)}, with {quality['confidence']:.0%} confidence, on {rows}"
        if quality["too_wide"]:
            more = "Label more, or raise --audit." if quality["source"] == "audit" else "It takes more test rows."
            lines[""] = f"That interval is too wide to tell how good the model is. {more}"
        others = (
            f"{name} {metric(name, value)}" for name, value in status["metrics"].items() if name != quality["metric"]
        )
        lines[" "] = f"{listed(others)}; the model learned from {counted(status['graded_on'], 'label')}"
    elif status["model_ready"]:
        is_coming = status["audit"] or status["needs_grading"]
        lines["quality"] = "not graded yet" if is_coming else "unknown: only random rows can tell (see --audit, --test)"
    if goal := status["goal"]:
        side = "at least" if goal["metric"] == "accuracy" else "at most"
        shown = (
            "too few rows to tell yet"
            if goal["bound"] is None
            else f"shown so far: {side} {metric(goal['metric'], goal['bound'])}"
        )
        lines["goal"] = f"{goal['metric']} {side} {metric(goal['metric'], goal['value'])}; {shown}"
    if status["model_ready"] and status["rounds"]:
        lines["advice"] = f"{_VERDICTS[status['advice']['verdict']]}: {status['advice']['evidence']}."
    return lines


def team_lines(status: Json) -> dict[str, str]:
    lines = {}
    if people := status["people"]:
        lines["people"] = listed(
            f"{name} ({p['answers']:,} done, {p['pending']:,} pending)" for name, p in people.items()
        )
    if found := status["agreement"]:
        if "share" in found:
            how = f"{found['share']:.0%} agree" + ("" if found["kappa"] is None else f" (kappa {found['kappa']:.2f})")
        else:
            how = f"they differ by {found['rms_difference']:.4g} (RMS)"
        open_conflicts = f"; {counted(found['conflicts'], 'conflict')} for `acquire review`" * bool(found["conflicts"])
        lines["overlap"] = f"of {counted(found['pairs'], 'second opinion')}, {how}{open_conflicts}"
    return lines


def show_review(review: Json, file: str | None, command: Callable[..., str]) -> None:
    if conflicts := review["conflicts"]:
        say("People disagree on these. The first answer stands until you tell one.", style="bold")
        table(
            ["id", "answer", "by", "others"],
            (
                [
                    c["id"],
                    _value(c["answer"]),
                    c["by"] or "",
                    listed(f"{_value(a)} ({p})" for p, a in c["others"].items()),
                ]
                for c in conflicts
            ),
        )
    if suspects := review["suspects"]:
        say("A model fitted on the other labels doubts these. Many are just hard rows.", style="bold")
        table(
            ["id", "answer", "by", "predicted", "doubt"],
            (
                [s["id"], _value(s["answer"]), s["by"] or "", _value(s["prediction"]), f"{s['doubt']:.2f}"]
                for s in suspects
            ),
        )
    if not conflicts and not suspects:
        say("No label is in doubt.")
    elif file:
        say(f"{file} has these rows. Fill in the right answers, then run: {command('tell', file)}")
    else:
        say(f"To correct them in a file: {command('review', '--out', 'review.csv')}")


def show_comparison(comparison: Json) -> None:
    name, results = comparison["metric"], comparison["results"]
    seeds, rows = counted(comparison["seeds"], "seed"), counted(comparison["test_rows"], "test row")
    say(f"Mean {name} of {seeds} on {rows}" + ", with 95% intervals" * (comparison["seeds"] > 1), style="bold")
    curves = [{point["labels"]: point for point in result["curve"]} for result in results]
    steps = sorted({labels for curve in curves for labels in curve})

    def cell(point: Json | None) -> str:
        reach = f" ± {metric(name, point['interval'][1] - point['mean'])}" if point and point["interval"] else ""
        return metric(name, point["mean"]) + reach if point else ""

    shown = steps[:: -(len(steps) // (_MOST_CURVE_ROWS + 1) + 1)][::-1]
    table(["labels", *(r["strategy"] for r in results)], ([f"{n:,}", *(cell(c.get(n)) for c in curves)] for n in shown))
    for result in (result for result in results if result["strategy"] != "random" and steps):
        goal = f"what random reaches with {steps[-1]:,} labels"
        if (needed := result["labels_to_match"]) is None:
            say(f"{result['strategy']} saves nothing: it ends short of {goal}.")
        else:
            say(f"{result['strategy']} needs about {needed:,.0f} for {goal}, and saves {result['labels_saved']:.0%}.")


def _value(answer: object) -> object:
    return f"{answer:.6g}" if isinstance(answer, float) else answer
