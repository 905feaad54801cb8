"""Choices among lists, constraints on conditional parameters, and formulas given as objectives."""

import pandas as pd
import pytest
from tuning_helpers import LINE, UNIT, in_memory, play

import acquire

LAYERS = [[16], [32, 16], [3, 216], {"width": 8, "skip": [True]}]
NETWORK = {"parameters": {"layers": {"type": "choice", "values": LAYERS}, "x": UNIT}, "minimize": ["loss"]}
SWITCH = {"type": "choice", "values": [True, False]}
WHEN_ON = {"when": {"on": True}}


def test_a_function_gets_a_list_of_its_own():
    seen = []

    def objective(layers, x):
        seen.append(layers.copy())
        layers.clear()
        return x + LAYERS.index(seen[-1])

    campaign = in_memory(NETWORK, objective=objective, budget=10)
    assert campaign.run()["done"] == 10 and all(layers in seen for layers in LAYERS)
    assert campaign.best()["best"][0]["parameters"]["layers"] == [16]


def test_lists_come_back_from_a_batch_file_and_from_python(cli):
    campaign = acquire.tune(NETWORK, strategy="random")
    assert cli("ask", "--batch", 4, "--out", "batch.csv").status == 0
    pd.read_csv("batch.csv").assign(loss=5).to_csv("batch.csv", index=False)
    assert campaign.tell("batch.csv")["new"] == 4
    told = [(32, 16), [16], "(3,216)", LAYERS[3]]
    campaign.tell([{"layers": layers, "x": 0.5, "loss": 1} for layers in told])
    stored = [trial["parameters"]["layers"] for trial in campaign.history()["unasked"]]
    assert stored == [[32, 16], [16], [3, 216], LAYERS[3]] and "[32, 16]" in cli("best").out
    with pytest.raises(acquire.InputError, match="not one of the values"):
        campaign.tell([{"layers": [16, 32], "x": 0.5, "loss": 1}])


def test_a_constraint_holds_whenever_its_parameters_are_active():
    a, b = ({"type": "choice", "values": values} for values in ([2, 5, 10], [1, 5, 10]))
    space = {"parameters": {"on": SWITCH, "a": a | WHEN_ON, "b": b}, "constraints": ["a < b"], "minimize": ["loss"]}
    tried = [(trial.parameters.get("a", 0), trial.parameters["b"]) for trial in in_memory(space).ask(20)]
    assert sorted(tried) == [(0, 1), (0, 5), (0, 10), (2, 5), (2, 10), (5, 10)]


def test_the_active_parts_of_a_mixture_make_up_its_total():
    space = {
        "parameters": {"on": SWITCH, "a": UNIT | WHEN_ON, "b": UNIT, "c": UNIT},
        "constraints": ["a + b + c == 1", "b <= a"],
        "minimize": ["loss"],
    }
    tried = play(in_memory(space), lambda on, b, c, a=0: (b - 0.8) ** 2 + a, 3, batch=6)
    assert all(point.get("a", 0) + point["b"] + point["c"] == pytest.approx(1) for point in tried)
    assert {point["b"] <= point["a"] + 1e-9 for point in tried if point["on"]} == {True}
    assert any(point["b"] > 0.5 for point in tried)


@pytest.mark.parametrize("formula", ["abs(pH - 7)", "|pH-7|", "(pH - 7)**2", "loss + 0.1*size", "log(loss + 1)"])
def test_a_formula_is_no_objective(formula):
    with pytest.raises(acquire.InputError, match="is a formula"):
        in_memory(LINE | {"minimize": [formula]})
    with pytest.raises(acquire.InputError, match="is a formula"):
        in_memory(pd.DataFrame({"T": [1.5, 7, 3], "pH": [1, None, None]}), minimize=formula)


def test_names_that_only_look_like_formulas():
    names = ["Yield (%)", "log(D)", "R^2", "Abs (450-500 nm)"]
    assert in_memory(LINE | {"minimize": names}).status()["minimize"] == names


def test_the_best_of_many_parameters_fits_a_terminal(cli):
    campaign = acquire.tune(LINE | {"parameters": {f"parameter{i}": UNIT for i in range(80)}}, strategy="random")
    play(campaign, lambda **point: 1.0, 1)
    lines = cli("best").out.splitlines()
    assert max(map(len, lines)) <= 120 and sum(line.startswith("parameter") for line in lines) == 80
