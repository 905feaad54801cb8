import re

import numpy as np
import pandas as pd
import pytest
from tuning_helpers import UNIT

import acquire
from acquire.loops.tuning.findings import report_data
from acquire.web.report import report_of

X = np.linspace(0.05, 0.95, 10).round(2)


@pytest.fixture(autouse=True)
def without_ax(monkeypatch):
    monkeypatch.setattr(report_data, "by_ax", lambda *_: {})  # Its charts take seconds.


def tried(trials, parameters=None, options=None, **space):
    """A campaign that has these trials, with the ids 0, 1 and so on."""
    campaign = acquire.tune({"parameters": parameters or {"x": UNIT}, **space}, db=":memory:", **options or {})
    campaign.add(pd.DataFrame(trials))
    return campaign


def panels(source):
    report = source if hasattr(source, "panels") else report_of(source)
    return {panel.key: panel for panel in report.panels}


def table(panel):
    return [dict(zip(panel.header, row, strict=True)) for row in panel.rows]


def traces(panel):
    return {trace.get("name"): trace for trace in panel.figure["data"]}


def shapes(panel, name):
    return [shape for shape in panel.figure["layout"]["shapes"] if shape.get("name") == name]


def slices(campaign):
    return {
        piece["parameter"]: piece for piece in report_data.findings(campaign._stored.snapshot(), {}, None)["slices"]
    }


def test_the_pending_trials_and_the_best_settings_come_first_with_the_digits_that_were_told():
    rows = pd.DataFrame({"vial": list("ABCDEF"), "T": [20.5, 31, 44, 1001.25, 70, 85]})
    rows["accuracy"] = [86.38, 1001.658, 5, 7, None, None]
    campaign = acquire.tune(rows, maximize="accuracy", ignore=["vial"], db=":memory:")
    asked = campaign.ask(2)
    report = report_of(campaign)
    pending, best = report.panels[:2]
    assert [(row["trial"], float(row["T"])) for row in table(pending)] == [(t.id, t.parameters["T"]) for t in asked]
    assert {row["vial"] for row in table(pending)} == {"E", "F"}
    assert table(best) == [{"trial": "1", "accuracy": "1001.658", "T": "31", "vial": "B"}]
    assert report.summary.question == "What to run" and "with accuracy 1001.658, at T = 31." in report.sentences[2]


def test_many_parameters_get_a_row_each_and_stay_out_of_the_sentence():
    names = [f"p{number}" for number in range(30)]
    report = report_of(tried([dict.fromkeys(names, 0.25) | {"y": 1}], dict.fromkeys(names, UNIT), maximize=["y"]))
    assert panels(report)["best"].rows[1:] == [[name, "0.25"] for name in names]
    assert report.summary.answer == ["The best is trial 0, with y 1."]


def test_each_pareto_trial_has_its_settings_and_each_result_its_slice_and_its_requirement():
    trials = {"x": X, "gain": 10 * X, "cost": (X - 0.25) ** 2, "heat": 100 * X}
    campaign = tried(trials, maximize=["gain"], minimize=["cost"], require=["heat <= 60"])
    found = panels(campaign)
    assert [row["x"] for row in table(found["best"])] == ["0.25", "0.35", "0.45", "0.55"]
    for key, name, around in (("slice x", "cost", 0.25), ("slice x for gain", "gain", 0.55)):
        curve = found[key].figure["data"][1]
        assert np.interp(X, curve["x"], curve["y"]) == pytest.approx(trials[name], abs=np.ptp(trials[name]) / 10)
        assert found[key].figure["layout"]["shapes"][0]["x0"] == around
    for key in ("required heat", "pareto gain heat", "slice x for heat"):
        assert [line["y0"] for line in shapes(found[key], "required: heat &lt;= 60")] == [60]
    progress = traces(found["best_so_far gain"])
    assert progress["misses a requirement"]["y"] == [6.5, 7.5, 8.5, 9.5] and progress["best so far"]["y"][-1] == 5.5
    assert len(acquire.figures(campaign)) == sum(bool(panel.figure) for panel in found.values())


def test_noisy_results_get_the_warning_and_the_pick_that_best_gives():
    x = np.repeat(X, 2)
    campaign = tried({"x": x, "y": 10 * x + np.tile([-2, 2], 10)}, maximize=["y"])
    report, (pick,) = report_of(campaign), campaign.best()["model_picks"]
    assert "noisy, so the best may be luck" in report.summary.certainty[0]
    (row,) = table(panels(report)["model_picks"])
    shown = [float(number) for number in re.findall(r"[\d.]+", row["expected y"])]
    assert row["trial"] == pick["id"] and shown == pytest.approx(
        [pick["prediction"]["y"], *pick["interval"]["y"]], 1e-3
    )
    clean = report_of(tried({"x": X, "y": 10 * X}, maximize=["y"]))
    assert "model_picks" not in panels(clean) and "luck" not in " ".join(clean.sentences)


def test_a_mixtures_slices_keep_its_total_its_ratios_and_its_bounds():
    shares = np.vstack([np.random.default_rng(0).dirichlet([1, 1, 1], 4) * [1, 1, 0.4], [0.2, 0.6, 0.2]])
    shares[:, 0] = 1 - shares[:, 1:].sum(1)
    trials = pd.DataFrame(shares, columns=list("abc")).assign(y=range(5))
    parameters = {"a": UNIT, "b": UNIT, "c": UNIT | {"high": 0.4}}
    pieces = slices(tried(trials, parameters, constraints=["a + b + c == 1"], maximize=["y"]))
    for piece in pieces.values():
        assert all(piece["allowed"]) and [sum(point.values()) for point in piece["points"]] == pytest.approx([1] * 41)
    assert [point["b"] for point in pieces["a"]["points"]] == pytest.approx([3 * p["c"] for p in pieces["a"]["points"]])
    assert pieces["b"]["points"][0] == pytest.approx({"a": 0.6, "b": 0, "c": 0.4})


def test_a_slice_shades_what_is_forbidden_however_narrow_and_predicts_nothing_there():
    parameters = {"x": UNIT, "solvent": {"type": "choice", "values": ["THF", "water", "DMSO"]}}
    trials = {"x": X, "solvent": ["water", "DMSO"] * 5, "y": X}
    forbid = [{"x": "0.5 <= x <= 0.501"}, {"solvent": "THF", "x": "> 0.8"}]
    found = panels(tried(trials, parameters, forbid=forbid, maximize=["y"]))
    (gap,), (left, right) = shapes(found["slice x"], "ruled out"), found["slice x"].figure["data"][1::2]
    assert [left["x"][-1], right["x"][0]] == [gap["x0"], gap["x1"]] == pytest.approx([0.499999, 0.501001])
    assert found["slice solvent"].figure["data"][0]["text"] == ["water", "DMSO"]
    assert [(row["y0"], row["y1"]) for row in shapes(found["slice solvent"], "ruled out")] == [(-0.5, 0.5)]
    assert ["never", "solvent is THF while x is > 0.8"] in found["rules"].rows


def test_slices_obey_limits_on_sums_and_on_ingredients_and_conditions():
    kind = {"type": "choice", "values": ["plain", "coated"]}
    parameters = {"a": UNIT, "b": UNIT, "c": UNIT, "kind": kind, "coat": UNIT | {"when": {"kind": ["coated"]}}}
    trials = {"a": X[:5], "b": 0.3, "c": 0, "kind": ["coated"] + ["plain"] * 4, "coat": [0.7] + [None] * 4, "y": X[:5]}
    rules = {"constraints": ["a + b <= 0.8"], "at_most": [{"count": 2, "of": ["a", "b", "c"]}]}
    pieces = slices(tried(trials, parameters, maximize=["y"], **rules))
    assert pieces.keys() == {"a", "b", "kind"}
    assert pieces["a"]["allowed"] == [value <= 0.5 for value in pieces["a"]["values"]]
    assert [point.get("coat") for point in pieces["kind"]["points"]] == [None, 0.7]


def test_a_compromise_shows_its_window_and_says_when_a_context_may_explain_it():
    parameters = {"x": UNIT, "humidity": {"type": "float", "low": 0, "high": 100, "context": True}}
    trials = {"x": X, "humidity": [20, 80] * 5, "y": X, "pH": 14 * X}
    report = report_of(tried(trials, parameters, maximize=["y"], match={"pH": [6, 8]}, weights={"pH": 9}))
    found = panels(report)
    assert "compromise is trial 5" in report.summary.answer[0] and table(found["best"])[0]["pH off by"] == "0"
    assert [line["y0"] for line in shapes(found["best_so_far pH"], "aim: pH from 6 to 8")] == [6, 8]
    assert "owed to its humidity" in report.summary.certainty[0]


def test_neither_a_cheap_look_nor_an_earlier_problem_is_shown_as_the_best():
    parameters = {"x": UNIT, "epochs": {"type": "int", "low": 1, "high": 9, "fidelity": True}}
    earlier = {"learn_from": [pd.DataFrame({"x": X, "epochs": 9, "loss": X / 100})]}
    trials = {"x": [0.2, 0.4, 0.6], "epochs": [1, 9, 9], "loss": [0.1, 0.5, 0.7]}
    report = report_of(tried(trials, parameters, earlier, minimize=["loss"]))
    progress = traces(panels(report)["best_so_far loss"])
    assert progress["lower fidelity"]["y"] == [0.1] and set(progress["best so far"]["y"]) == {0.5}
    assert "epochs=9" in report.summary.certainty[0] and "None of them counts" in report.summary.certainty[-1]
