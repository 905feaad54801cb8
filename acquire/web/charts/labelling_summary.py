"""Words what a labelling campaign has to show, how sure that is, and what to do next."""

from collections.abc import Iterator

from acquire.errors import counted
from acquire.evaluation.metrics import shown_bound, sign_of
from acquire.evaluation.naming import VERDICTS, counted_labels, metric_name, model_name
from acquire.web.charts.axes import Json
from acquire.web.charts.numbers import distinct_texts, number
from acquire.web.charts.parts import Summary
from acquire.web.wording import plain

_SPELT = {"rmse": "RMSE", "f1": "micro F1"}


def summary(status: Json) -> Summary:
    answers, pending = status["done"] + status["known"], status["pending"]
    waiting = f", and {pending:,} more {'is' if pending == 1 else 'are'} waiting for one" if pending else ""
    standing = (
        f"Of {counted(status['rows'], 'row')}, {answers:,} {'has' if answers == 1 else 'have'} an answer{waiting}."
    )
    if status["skipped"] and not status["find"]:
        standing += f" {counted(status['skipped'], 'row')} {'was' if status['skipped'] == 1 else 'were'} skipped."
    each = {f"{name}: ": status | own for name, own in (status["targets"] or {}).items()} or {"": status}
    answer = [prefix + sentence for prefix, own in each.items() for sentence in _answer(own)]
    certainty = [prefix + sentence for prefix, own in each.items() for sentence in _certainty(own)]
    return Summary(standing, "What you have", answer, certainty, list(_next_steps(status)))


def _answer(status: Json) -> Iterator[str]:
    if recall := status["recall"]:
        run, judge = recall["since_last_find"], f", as the {recall['against']} judges it" if recall["against"] else ""
        yield (
            f"The search has found {counted(recall['found'], 'row')} of class {recall['class']!r}{judge}"
            f"{f', and none in the last {run:,}' if run else ''}; {recall['unread']:,} are unread."
        )
        if recall["copies"]:
            yield f"It skipped {counted(recall['copies'], 'further copy', 'further copies')} of papers."
    elif status["find"]:
        yield f"No row of class {status['find']!r} has been found yet."
    if quality := status["quality"]:
        value = distinct_texts(quality["value"], *quality["interval"], metric=quality["metric"])[0]
        rows = counted(quality["rows"], f"{quality['source']} row")
        yield f"The model's {_spelt(quality['name'])} is {value} on {rows}."
        yield f"That model is {model_name(quality['model'])}."
    elif not status["model_ready"]:
        yield "There is no model yet, as that takes two different answers."
    elif not status["find"] and not status["dataset_error"]:
        yield "There is a model, which can label the other rows." if status["open"] else "There is a model."
    if (error := status["dataset_error"]) and error["model"]:
        rows, share = counted(error["unanswered"], "row"), f"about {error['value']:.1%}"
        yield f"With the model's labels for {rows}, the whole data set's {error['name']} is {share}."
    if found := status["suggestions"]:
        yield f"The suggestions' {found['name']} is about {found['value']:.1%}."


def _certainty(status: Json) -> Iterator[str]:
    if recall := status["recall"]:
        least = shown_bound("recall", recall["interval"][0])
        yield f"With {recall['confidence']:.0%} confidence, its recall is at least {least:.1%}, if {recall['assumes']}."
    if quality := status["quality"]:
        _, low, high = distinct_texts(quality["value"], *quality["interval"], metric=quality["metric"])
        wide = " That is too wide to tell how good it is." if quality["too_wide"] else ""
        yield f"With {quality['confidence']:.0%} confidence, the {_spelt(quality['name'])} is {low} to {high}.{wide}"
        if quality["groups"]:
            groups = counted(quality["groups"], "independent group")
            yield f"The rows count as {groups} by {status['group']}, and the model learned from none of those."
        yield from map(plain, quality["notes"])
    elif status["model_ready"] and "quality" not in status["unsupported"] and not status["find"]:
        yield "How good the model is cannot be told yet, as it has not been graded on randomly drawn rows."
    titles = {"dataset_error": "The whole data set", "suggestions": "The suggestions"}
    yield from (plain(f"{titles[key]}: {phrase}.") for key, phrase in counted_labels(status).items())
    if goal := status["goal"]:
        side, metric = "at least" if sign_of(goal["metric"]) > 0 else "at most", goal["metric"]
        against = (status[{"error": "dataset_error", "recall": "recall"}.get(metric, "quality")] or {}).get("against")
        aim = f"{_spelt(metric_name(metric, against))} {side} {number(float(goal['value']), metric)}"
        yield f"The goal, {aim}, is {'met' if goal['met'] else 'not shown yet'}."


def _next_steps(status: Json) -> Iterator[str]:
    advice, is_over = status["advice"], status["state"] in ("done", "exhausted")
    if conflicts := (status["agreement"] or {}).get("conflicts"):
        yield f"People disagree on {counted(conflicts, 'row')}, which a review should settle."
    if status["find"] and not status["goal"]:
        advice = advice | {"evidence": "with no goal for recall, nothing says when to stop"}
    elif not status["model_ready"] or not status["rounds"]:
        advice = None
    if advice and not advice["current"]:
        yield plain(f"There is no advice, as {advice['evidence']}.")
    elif advice and is_over and advice["verdict"] != "stop" and status["open"]:
        yield plain(f"The budget is spent. More labels may help, as {advice['evidence']}.")
    elif advice and (not is_over or advice["verdict"] == "stop"):
        yield plain(f"{VERDICTS[advice['verdict']]}: {advice['evidence']}.")
    export = f"export {_product(status)}"
    if advice and advice["verdict"] == "stop":
        yield f"Next, {export}."
    elif is_over:
        yield (
            f"Next, raise the budget, or {export}." if status["open"] else f"No row is left to ask for. Next, {export}."
        )
    elif status["answers_from"] != "people":
        yield "Next, let the campaign run on, or start it again if it was stopped."
    else:
        yield "Next, label the waiting rows." if status["pending"] else "Next, ask for a batch and label it."


def _product(status: Json) -> str:
    if status["find"]:
        return "the rows that were found"
    return "all rows with their labels" if status["dataset_error"] else "the labels or the model"


def _spelt(name: str) -> str:
    metric, _, rest = name.partition(" ")
    return f"{_SPELT.get(metric, metric)} {rest}".strip()
