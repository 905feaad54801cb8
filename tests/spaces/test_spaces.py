"""Space files, and the points that a space gives."""

import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tuning_helpers import UNIT, in_memory, play

from acquire import InputError
from acquire.spaces.constraints import read_constraint, read_requirement
from acquire.spaces.domain import Domain
from acquire.spaces.read import read_space


def space_of(parameters, **rest):
    return {"parameters": parameters, "minimize": ["loss"], **rest}


def counts(names, high):
    return {name: {"type": "int", "low": 0, "high": high} for name in names}


def domain_of(parameters, **rest):
    return Domain(read_space(space_of(parameters, **rest), {}, {}))


def sampled(domain, count=200):
    return [domain.point(row) for row in domain.sample(count, seed=0)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_yaml_1_2_and_in_any_case(encoding):
    Path("s.yaml").write_text(
        "Parameters:\n  m: {type: float, low: 0, high: 1, when: {é: no}}\n"
        "  lr: {Type: Float, low: 1e-5, high: 1e-1, log: true}\n"
        "  é: {type: choice, values: [no, 2024-01-31, null, true, 1]}\nminimise: loss\n",
        encoding=encoding,
    )
    space = read_space("s.yaml", {}, {})
    assert list(space.parameters) == ["lr", "é", "m"] and space.signs == {"loss": -1}
    assert space.parameters["lr"].low == 1e-5 and space.parameters["é"].values == ["no", "2024-01-31", None, True, 1]


@pytest.mark.parametrize(
    ("parameter", "rest", "cause"),
    [
        ("{type: float, low: 2, high: 1}", "", "'a': low (2) must be below high (1)"),
        ("{type: float, low: 0, high: 1, log: true}", "", "'a': a log scale needs low above 0"),
        ("{type: float, low: 0}", "", "'a': high is missing"),
        ("{type: float, low: 0, hihg: 1}", "", "'a' has the unknown key 'hihg'. Did you mean 'high'"),
        ("{type: flaot, low: 0, high: 1}", "", "'a' has the unknown type 'flaot'. Did you mean 'float'"),
        ("{type: float, low: few, high: 1}", "", "'a': low is 'few'"),
        ("{type: float, low: 0, high: .inf}", "", "'a': high is inf"),
        ("{type: float, low: 0, high: 1, step: 2}", "", "'a': step (2)"),
        ("{type: float, low: 0, high: 1, values: [1]}", "", "'a', of type float, has the unknown key 'values'"),
        ("{type: int, low: 0.5, high: 4}", "", "'a': an int needs whole numbers"),
        ("{type: choice, values: []}", "", "'a': values is empty"),
        ("{type: choice, values: [1, 1.0]}", "", "'a': values has '1.0' twice"),
        ("{type: choice, values: [[1, .inf]]}", "", "'a': the value [1, inf]"),
        ("[0, 1]", "", "'a' is not a mapping"),
        ("{type: int, low: 0, high: 1, when: {cc: u}}", "", "'a' depends on 'cc', which is no parameter"),
        ("{type: int, low: 0, high: 1, when: {c: w}}", "", "'a' depends on 'c' being 'w', which it never is"),
        ("{type: int, low: 0, high: 1, when: {a: 1}}", "", "depend on each other"),
        ("{type: int, low: 0, high: 1, when: {b: 1}}", "", "'a' depends on 'b', a float"),
        ("{type: int, low: 0, high: 1}", "constraints: [a * b <= 1]", "'a * b <= 1' is not linear"),
        ("{type: int, low: 0, high: 1}", "constraints: [a + z <= 1]", "names 'z', no parameter"),
        ("{type: int, low: 0, high: 1}", "constraints: [a + c <= 1]", "names 'c', which is no ordered number"),
        ("{type: int, low: 0, high: 1}", "constraints: [a + b >= 3]", "No point meets 'a + b >= 3'"),
        ("{type: int, low: 0, high: 4}", "constraints: [2*a == 3]", "No point meets"),
        ("{type: int, low: 0, high: 1}", "require: [cheap]", "'cheap' is not one result against a number"),
        ("{type: int, low: 0, high: 1}", "maximize: [loss]", "loss is both"),
        ("{type: int, low: 0, high: 1}", "maximize: [A]", "'A' would name two columns"),
        ("{type: int, low: 0, high: 1}", "constraint: []", "Did you mean 'constraints'"),
        ("{type: int, low: 0, high: 1", "", "is not valid YAML"),
        ("{type: int, low: 0, high: 1}\n  a: {type: int, low: 0, high: 2}", "", "duplicate key"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_stored(cli, parameter, rest, cause):
    others = "  b: {type: float, low: 0, high: 1}\n  c: {type: choice, values: [u, v]}\n"
    Path("s.yaml").write_text(f"parameters:\n  a: {parameter}\n{others}minimize: [loss]\n{rest}\n")
    result = cli("tune", "s.yaml", "--", "touch", "ran")
    assert result.status == 2 and "s.yaml: " in result.err and cause in result.err
    assert [path.name for path in Path().iterdir()] == ["s.yaml"]


@pytest.mark.parametrize(
    ("text", "weights", "relation", "bound"),
    [
        ("a + 2*b <= 1", {"a": 1, "b": 2}, "<=", 1),
        ("a >= b/2 - 1e-1", {"a": -1, "b": 0.5}, "<=", 0.1),
        ("-a + 3 b = 2", {"a": -1, "b": 3}, "==", 2),
        ("a-b (g) + a > -2", {"a-b (g)": -1, "a": -1}, "<", 2),
    ],
)
def test_linear_constraints(text, weights, relation, bound):
    (linear,) = read_constraint(text, ["a", "b", "a-b (g)"])
    assert (linear.weights, linear.relation, linear.bound) == (weights, relation, bound)


def test_a_requirement_may_be_a_range_and_have_any_name():
    needs = read_requirement("2 <= Yield (%) < 9")
    assert [all(need.holds({"Yield (%)": value}) for need in needs) for value in (1, 2, 8.9, 9)] == [0, 1, 1, 0]


def test_points_are_on_their_scales_and_steps():
    points = pd.DataFrame(
        sampled(
            domain_of(
                {
                    "lr": {"type": "float", "low": 1e-6, "high": 1, "log": True},
                    "n": {"type": "int", "low": 1, "high": 4},
                    "even": {"type": "int", "low": 2, "high": 9, "step": 2},
                    "tenth": {"type": "float", "low": 0.1, "high": 0.4, "step": 0.1},
                }
            ),
            2000,
        )
    )
    assert stats.kstest(np.log10(points["lr"]), stats.uniform(-6, 6).cdf).pvalue > 0.01
    assert stats.chisquare(points["n"].value_counts()).pvalue > 0.01 and points["n"].dtype.kind == "i"
    assert set(points["even"]) == {2, 4, 6, 8} and set(points["tenth"]) == {0.1, 0.2, 0.3, 0.4}


def test_a_mixture_is_sampled_evenly():
    points = sampled(domain_of(dict.fromkeys("abcde", UNIT), constraints=["a + b + c + d + e == 1"]), 300)
    assert stats.kstest([point["c"] for point in points], stats.beta(1, 4).cdf).pvalue > 0.01


@given(st.lists(st.integers(1, 3), min_size=3, max_size=3), st.lists(st.integers(0, 4), min_size=3, max_size=3))
def test_whole_numbers_meet_an_equality_that_has_a_solution(weights, solution):
    total = np.dot(weights, solution)
    text = " + ".join(f"{weight}*{name}" for weight, name in zip(weights, "abc", strict=True))
    domain = domain_of(counts("abc", 4), constraints=[f"{text} == {total}"])
    solutions = {point for point in itertools.product(range(5), repeat=3) if np.dot(weights, point) == total}
    assert set(map(tuple, domain.every_point().tolist())) == solutions
    assert {tuple(point.values()) for point in sampled(domain, 16)} <= solutions


@pytest.mark.parametrize("step", [None, 0.01])
def test_five_fractions_sum_to_one(step):
    space = space_of(dict.fromkeys("abcde", UNIT | {"step": step}), constraints=["a+b+c+d+e == 1", "a + b <= 0.7"])
    wanted = dict(zip("abcde", [0.4, 0.1, 0.0, 0.2, 0.3], strict=True))
    campaign = in_memory(space)
    tried = play(campaign, lambda **p: sum((p[name] - wanted[name]) ** 2 for name in p), 10, batch=2)
    for point in tried:
        assert sum(point.values()) == pytest.approx(1, abs=1e-12) and point["a"] + point["b"] <= 0.7 + 1e-12
        assert all(0 <= value == round(value, 2 if step else 6) for value in point.values())
    assert campaign.status()["metrics"]["loss"] < 0.01


def test_a_conditional_parameter_is_there_only_when_it_applies():
    parameters = {
        "kind": {"type": "choice", "values": ["plain", "fancy"]},
        "depth": {"type": "int", "low": 1, "high": 2, "when": {"kind": "fancy"}},
        "x": UNIT | {"when": {"depth": [2]}},
    }
    tried = play(in_memory(space_of(parameters)), lambda kind, depth=0, x=1: abs(x - 0.2), 12)
    assert all(("depth" in p) == (p["kind"] == "fancy") and ("x" in p) == (p.get("depth") == 2) for p in tried)
    assert tried.count({"kind": "plain"}) == 1 and min(abs(p.get("x", 1) - 0.2) for p in tried) < 0.05


def test_a_small_discrete_space_gives_distinct_points():
    parameters = counts("abc", 2) | {"d": {"type": "choice", "values": ["u", "v"]}}
    tried = play(in_memory(space_of(parameters)), lambda a, b, c, d: a + b * c + (d == "u"), 40)
    assert len({tuple(point.values()) for point in tried}) == 40


def test_replicates_are_given_when_asked_for_and_span_batches():
    campaign = in_memory(space_of({"a": {"type": "int", "low": 0, "high": 2}}), replicates=3)
    values = [point["a"] for point in play(campaign, lambda a: a, 4, batch=2)]
    assert campaign.status()["state"] == "waiting"
    values += [point["a"] for point in play(campaign, lambda a: a, 2, batch=2)]
    assert sorted(values) == [0, 0, 0, 1, 1, 1, 2, 2, 2] and values[:3] == [values[0]] * 3
    assert campaign.status()["state"] == "exhausted"


def test_a_grid_is_exhausted():
    grid = {"a": {"type": "choice", "values": ["u", "v"]}, "b": {"type": "int", "low": 1, "high": 3}}
    campaign = in_memory(space_of(grid))
    assert len(play(campaign, lambda a, b: b + (a == "u"), 6)) == 6
    assert campaign.status()["state"] == "exhausted" and campaign.ask() == campaign.ask() == []
    assert campaign.best()["best"][0]["parameters"] == {"a": "v", "b": 1}


def test_a_huge_grid_is_never_listed():
    levels = {"type": "choice", "values": list("abcdefghijklmnopqrst")}
    campaign = in_memory(
        space_of({f"p{i}": levels if i % 2 else {"type": "int", "low": 1, "high": 20} for i in range(10)})
    )
    play(campaign, lambda **point: point["p0"], 1, batch=10)
    tracemalloc.start()
    trials = campaign.ask(2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(trials) == 2 and "score" in trials[0].reason and peak < 50e6


def test_descriptors_come_from_a_file_or_a_mapping():
    Path("s.yaml").write_text(
        "parameters:\n  l: {type: choice, values: [A, B, C], descriptors: l.csv}\nminimize: loss\n"
    )
    Path("l.csv").write_text("name;size;smiles\nc;3,5;CC\nA;1;C\nother;9;N\nB;2;O\n")
    inline = {
        "type": "choice",
        "values": list("ABC"),
        "descriptors": {"A": {"size": 1}, "B": {"size": 2}, "C": {"size": 3.5}},
    }
    for source in ("s.yaml", space_of({"l": inline})):
        assert read_space(source, {}, {}).parameters["l"].descriptors == {"size": [1, 2, 3.5]}
    Path("l.csv").write_text("name,size\nA,1\nB,2\n")
    with pytest.raises(InputError, match="has no row for C"):
        read_space("s.yaml", {}, {})
