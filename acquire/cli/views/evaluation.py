"""Words `evaluate`'s results for a person."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from acquire.cli.output import say, table
from acquire.cli.views.labelling import with_interval
from acquire.errors import counted
from acquire.evaluation.metrics import SHARES
from acquire.evaluation.naming import metric_text
from acquire.tasks import task_named

Json = Mapping[str, Any]


def show_evaluation(evaluation: Json) -> None:
    task = task_named(evaluation["task"])
    names = task.evaluated_metrics
    results = [result for result in evaluation["results"] if "error" not in result]
    _section(
        f"On {counted(evaluation['test_rows'], 'test row')}, with a 95% interval; before -> after calibration",
        names,
        ([r["surrogate"], _estimate(r, names[0]), *(_change(r, name) for name in names[1:])] for r in results),
    )
    _section(
        f"Mean uncertainty, {task.uncertainty_unit}; cost",
        ["epistemic", "aleatoric", "fit s", "predict s", "one row ms", "parameters"],
        ([r["surrogate"], *_cost(r)] for r in results if r["uncertainty"] or r["parameters"]),
    )
    doubts = list(results[0]["ood"] or ())
    _section(
        f"Telling {counted(evaluation['ood_rows'], 'row')} from elsewhere: AUROC / AUPR, by",
        doubts,
        (
            [r["surrogate"], *("{auroc:.3f} / {aupr:.3f}".format(**r["ood"][d]) for d in doubts)]
            for r in results
            if doubts
        ),
    )
    _section(
        f"Under shift: {names[0]} at each intensity, and the means of {names[-1]} and stability",
        ["shift", *"12345", names[-1], "stability"],
        (row for result in results for row in _shifts(result, names[0], names[-1])),
    )
    keys = [*names, "ood_auroc"] if doubts else names
    _section(
        "By subgroup",
        ["group", "rows", *keys],
        (
            [r["surrogate"], name, f"{g['rows']:,}", _estimate(g, keys[0]), *(_known(key, g[key]) for key in keys[1:])]
            for r in results
            for name, g in r.get("groups", {}).items()
        ),
    )


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if rows := list(rows):
        say(title, style="bold")
        table(["surrogate", *header], rows)
        say("")


def _estimate(result: Json, name: str) -> str:
    return with_interval(name, result[name], result["interval"])


def _known(name: str, value: float | None) -> str:
    return "unknown" if value is None else metric_text(name, value)


def _change(result: Json, name: str) -> str:
    if result[name] is None:
        return "unknown"
    values = [result[variant][name] for variant in ("uncalibrated", "calibrated")]
    return " -> ".join(f"{value:.1%}" if name in SHARES else f"{value:.3f}" for value in values)


def _cost(result: Json) -> list[str]:
    parts, latency = result["uncertainty"] or {}, result["latency_seconds"]
    values = [*map(parts.get, ("epistemic", "aleatoric")), result["fit_seconds"], result["predict_seconds"]]
    cells = ["" if value is None else f"{value:.3g}" for value in [*values, latency and 1000 * latency]]
    return [*cells, f"{result['parameters']:,}" if result["parameters"] else ""]


def _shifts(result: Json, quality: str, calibration: str) -> Iterable[list[str]]:
    for kind in dict.fromkeys(entry["kind"] for entry in result["shift"]):
        entries = [entry for entry in result["shift"] if entry["kind"] == kind]
        means = (metric_text(name, fmean(entry[name] for entry in entries)) for name in (calibration, "stability"))
        yield [result["surrogate"], kind, *(metric_text(quality, entry[quality]) for entry in entries), *means]
