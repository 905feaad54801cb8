"""Builds the tables of a tuning campaign's report: the trials to run, the best ones, the rules and the failures."""

from collections.abc import Iterator, Mapping, Sequence

from acquire.errors import listed
from acquire.spaces.limits import shown
from acquire.spaces.rules.definitions import AtMost
from acquire.spaces.space import Space
from acquire.web.charts.axes import Json
from acquire.web.charts.numbers import as_set, as_told, estimate, settings_text
from acquire.web.charts.parts import Panel

_MOST_ROWS, _MOST_COLUMNS = 200, 10

Cells = Mapping[str, str]


def pending(status: Json, found: Json, space: Space) -> Iterator[Panel]:
    if not (trials := found["pending"]):
        return
    reasons = [trial["reason"] for trial in trials]
    predicted = [{f"predicted {name}": text for name, text in _estimates(reason).items()} for reason in reasons]
    purposes = [{"chosen to": reason["purpose"]} if "purpose" in reason else {} for reason in reasons]
    groups = _beside(trials, found), _settings(trials, space), predicted, purposes
    caption = "Predictions were made when each was proposed, and have 90% intervals." if any(predicted) else ""
    yield _table(
        "pending",
        "Trials to run" if status["answers_from"] == "people" else "Trials under way",
        caption,
        trials,
        groups,
    )


def best(status: Json, found: Json, space: Space) -> Iterator[Panel]:
    if not (trials := status["best"]):
        return
    first = next(iter(space.signs))
    trials = sorted(trials, key=lambda trial: -space.gain(first, trial["answer"][first]))
    results = [
        {name: as_told(shown(trial["answer"])[name]) for name in space.targets}
        | {f"{name} off by": as_told(distance) for name, distance in trial.get("distance", {}).items()}
        for trial in trials
    ]
    title, caption = "Best settings", ""
    if space.has_front:
        title, caption = "Pareto set", "No other trial is as good as one of these in every objective."
    elif space.is_weighted:
        title, caption = "Best compromise", f"By the weights, it scores {trials[0]['score']:.2f} of 1."
    caption += f" Only trials with {listed(space.require)} count." if space.require else ""
    yield _table("best", title, caption, trials, (results, _settings(trials, space), _beside(trials, found)))


def model_picks(found: Json, space: Space) -> Iterator[Panel]:
    if picks := found.get("picks"):
        expected = [{f"expected {name}": text for name, text in _estimates(pick).items()} for pick in picks]
        at = f" at {settings_text(picks[0]['context'])}" if "context" in picks[0] else ""
        caption = f"Of the finished trials, what the model rates best{at}, with 90% intervals for the true values."
        yield _table("model_picks", "The model's pick", caption, picks, (expected, _settings(picks, space)))


def rules(status: Json, space: Space) -> Iterator[Panel]:
    rows = [["always", text] for text in space.constraints]
    rows += [
        [f"at most {rule.count} in use", ", ".join(rule.of)]
        if isinstance(rule, AtMost)
        else ["never", str(rule).removeprefix("forbid ")]
        for rule in space.rules
    ]
    roles = {"shared": "one value for a whole batch", "context": "measured, not chosen"}
    rows += [[role, ", ".join(status[key])] for key, role in roles.items() if status[key]]
    if rows:
        yield Panel("rules", "Rules", "Every proposal keeps to these.", header=["rule", "of"], rows=rows)


def failures(status: Json, found: Json) -> Iterator[Panel]:
    if rows := [[f["id"], settings_text(f["parameters"]), f["remark"] or "", f["log"]] for f in found["failures"]]:
        caption = f"The last {len(rows)} of {status['failed']:,}." if len(rows) < status["failed"] else ""
        header = ["trial", "parameters", "why", "end of its log"]
        yield Panel("failures", "Failures", caption, header=header, rows=rows, has_logs=True)


def _estimates(prediction: Json) -> Cells:
    intervals = prediction.get("interval", {})
    return {name: estimate(prediction["prediction"][name], *ends) for name, ends in intervals.items()}


def _settings(trials: Sequence[Json], space: Space) -> list[Cells]:
    points = [trial["parameters"] for trial in trials]
    names = [name for name in dict.fromkeys([*space.parameters, *points[0]]) if any(name in p for p in points)]
    return [{name: as_set(point[name]) if name in point else "" for name in names} for point in points]


def _beside(trials: Sequence[Json], found: Json) -> list[Cells]:
    return [found["beside"].get(trial["id"], {}) for trial in trials]


def _table(key: str, title: str, caption: str, trials: Sequence[Json], groups: Sequence[Sequence[Cells]]) -> Panel:
    """Give each trial a row or, where that would be too wide, a column. Each group has some cells of every trial."""
    columns = [(group, name) for group in groups for name in dict.fromkeys(name for cells in group for name in cells)]
    lines = [["trial", *(name for _, name in columns)]]
    lines += [[t["id"], *(g[row].get(name, "") for g, name in columns)] for row, t in enumerate(trials[:_MOST_ROWS])]
    if len(columns) > max(_MOST_COLUMNS, len(trials)):
        lines = [list(line) for line in zip(*lines, strict=True)]
    caption += f" These are the first {_MOST_ROWS} of {len(trials):,}." if len(trials) > _MOST_ROWS else ""
    return Panel(key, title, caption.strip(), header=lines[0], rows=lines[1:])
