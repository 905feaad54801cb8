import itertools

import numpy as np
import pytest
from tuning_helpers import UNIT

from acquire import InputError
from acquire.spaces.domain import Domain
from acquire.spaces.read import read_space

SOLVENT = {"type": "choice", "values": ["THF", "MeCN", "water"]}
HEAT = {"type": "float", "low": 20, "high": 120}
PARTS = list("abcde")


def space_of(parameters, **keys):
    return read_space({"parameters": parameters, "maximize": ["y"], **keys}, {}, {})


def points_of(space, count=300):
    """Those of an even sample, and those that arbitrary coordinates are moved to."""
    domain = Domain(space)
    moved = domain.settled(domain.from_units(np.random.default_rng(0).random((count, len(domain.axes)))))
    return [domain.point(row) for row in np.concatenate([domain.sample(count, 0), moved])]


@pytest.mark.parametrize(
    "rule",
    [
        {"solvent": ["THF", "MeCN"], "T": "> 80"},
        {"Solvent": ["thf", "MeCN"], "T": "80 < T"},
        {"solvent": ["THF", "MeCN"], "T": {"low": 80.5}},
        "solvent=THF|MeCN and T>80",
        "solvent == THF | MeCN & 80 < T ≤ 120",
    ],
)
def test_a_forbidden_combination_however_it_is_written(rule):
    space = space_of({"solvent": SOLVENT, "T": HEAT}, forbid=[rule])
    allowed = {(s, T): space.allows({"solvent": s, "T": T}) for s in SOLVENT["values"] for T in (80, 81)}
    assert [key for key, is_allowed in allowed.items() if not is_allowed] == [("THF", 81), ("MeCN", 81)]


@pytest.mark.parametrize("step", [None, 0.1])
def test_rules_and_a_total_hold_after_rounding(step):
    space = space_of(
        {**dict.fromkeys(PARTS, UNIT | {"step": step}), "solvent": SOLVENT, "T": HEAT},
        constraints=["a + b + c + d + e == 1"],
        at_most=[{"count": 3, "of": PARTS}, "1 of d,e"],
        forbid=[{"a": "> 0", "b": "> 0"}, {"solvent": "THF", "T": ">= 80"}, {"c": "> 0.3", "solvent": "water"}],
    )
    points = points_of(space, 100)
    assert len(points) > 150
    for p in points:
        assert sum(p[name] for name in PARTS) == pytest.approx(1) and sum(p[name] != 0 for name in PARTS) <= 3
        assert not (p["a"] and p["b"]) and not (p["d"] and p["e"])
        assert not (p["solvent"] == "THF" and p["T"] >= 80) and not (p["solvent"] == "water" and p["c"] > 0.3)
    assert all(any(p[name] for p in points) for name in PARTS)


def test_a_listed_space_has_exactly_the_allowed_points():
    steps = UNIT | {"high": 0.4, "step": 0.1}
    parameters = {"a": steps, "b": steps, "s": SOLVENT, "c": steps | {"when": {"s": "THF"}}}
    domain = Domain(space_of(parameters, at_most="2 of a,b,c", forbid={"a": "> 0.3", "s": "water"}))
    levels = [0, 0.1, 0.2, 0.3, 0.4]
    expected = {
        (a, b, s, c if s == "THF" else None)
        for a, b, s, c in itertools.product(levels, levels, SOLVENT["values"], levels)
        if not (a and b and c and s == "THF") and not (a == 0.4 and s == "water")
    }
    assert {tuple(map(domain.point(row).get, "absc")) for row in domain.every_point()} == expected


def test_a_sample_spreads_evenly_over_what_is_allowed():
    domain = Domain(space_of(dict.fromkeys(PARTS, UNIT) | {"T": HEAT}, at_most="2 of a,b,c,d,e", forbid="T>30"))
    sample = domain.sample(2000, 0)
    assert (sample[:, :5] > 0).mean(0) == pytest.approx([0.4] * 5, abs=0.04)
    assert np.quantile(sample[:, :5][sample[:, :5] > 0], [0.25, 0.75]) == pytest.approx([0.25, 0.75], abs=0.04)
    assert np.quantile(sample[:, 5], [0.25, 0.75]) == pytest.approx([22.5, 27.5], abs=0.4)


def test_rules_that_leave_nothing_are_named_and_innocent_ones_are_not():
    with pytest.raises(InputError) as refusal:
        space_of({"solvent": SOLVENT, "T": HEAT}, forbid=["T>=60", {"solvent": "THF"}, "T<70"])
    assert "`forbid T is >= 60` together with `forbid T is < 70`" in str(refusal.value)
    assert "THF" not in str(refusal.value)
    parts = dict.fromkeys(PARTS, UNIT | {"high": 0.4})
    with pytest.raises(InputError, match="under `at_most 2 of a, b, c, d, e`, within the bounds and the constraints"):
        space_of(parts, constraints=["a + b + c + d + e == 1"], at_most="2 of a,b,c,d,e")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"forbid": {"solvant": "THF"}}, "Did you mean 'solvent'"),
        ({"forbid": {"solvent": "DMF"}}, "which it never is"),
        ({"forbid": {"solvent": "> 3"}}, "which is no number"),
        ({"forbid": {"T": "> hot"}}, "cannot be read"),
        ({"forbid": {"T": "90 < T < 30"}}, "no numbers in it"),
        ({"forbid": [{}]}, "lists no conditions"),
        ({"forbid": {"wet": "> 0.5"}}, "only contexts"),
        ({"at_most": {"count": 1.5, "of": ["T"]}}, "whole number"),
        ({"at_most": {"count": 1, "of": ["T", "solvent"]}}, "no amount"),
        ({"at_most": {"count": 0, "of": ["T"]}}, "No point is left"),
        ({"constraints": ["T + wet <= 50"]}, "is a context"),
        ({"match": {"y": 7}}, "both to match"),
        ({"match": {"pH": [8, 6]}}, "lower end first"),
        ({"match": {"pH": 15}, "results": {"pH": [0, 14]}}, "outside its bounds"),
        ({"weights": {"yy": 1}}, "is no objective"),
        ({"weights": {"y": -1}}, "0 or more"),
        ({"weights": {"y": 0}}, "Every weight is 0"),
    ],
)
def test_a_wrong_rule_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        space_of({"solvent": SOLVENT, "T": HEAT, "wet": UNIT | {"context": True}}, **keys)


def test_the_best_by_match_and_by_weights():
    results = {"a": {"y": 90, "pH": 5}, "b": {"y": 50, "pH": 7.2}, "c": {"y": 80, "pH": 8}, "d": {"y": 40, "pH": 7}}

    def best(**keys):
        return space_of({"T": HEAT}, **keys).best(results)

    assert best(match={"pH": 7}, maximize=[]) == ["d"]
    assert best(match={"pH": 7}) == ["a", "c", "b", "d"]
    assert best(match={"pH": [6.5, 7.5]}) == ["a", "c", "b"]
    # Yields count 1, 0.2, 0.8 and 0, and the pH 0, 0.9, 0.5 and 1.
    assert [best(match={"pH": 7}, weights={"y": weight}) for weight in (3, 1, 0.6, 0.1)] == [["a"], ["c"], ["b"], ["d"]]
    assert best(match={"pH": 7}, weights={"y": 1}, results={"y": [0, 1000]}) == ["d"]
    results["d"]["pH <"] = 7
    assert best(match={"pH": 7}, maximize=[]) == ["b"]
