"""Defaults make the first trial, and lean the search."""

import math

import pytest
from tuning_helpers import UNIT, bowl, in_memory, play

import acquire


def space_of(parameters, **more):
    return {"parameters": parameters, "minimize": ["loss"], **more}


def test_the_defaults_are_run_first_and_once():
    space = space_of(
        {
            "lr": {"type": "float", "low": 1e-5, "high": 0.1, "log": True, "default": 3e-4},
            "units": {"type": "int", "low": 1, "high": 64, "default": 8.0},
            "layers": {"type": "int", "low": 1, "high": 5},
            "depth": {"type": "choice", "values": [3, None]},
            "norm": {"type": "choice", "values": [True, False], "default": False},
            "momentum": UNIT | {"default": 0.9, "when": {"norm": True}},
        }
    )
    first, second = acquire.tune(space).ask(2)
    assert first.parameters == {"lr": 3e-4, "units": 8, "layers": 3, "depth": None, "norm": False}
    assert first.reason == {"default": True} and type(first.parameters["units"]) is int
    assert first.parameters not in (second.parameters, acquire.resume().ask(1)[0].parameters)


def test_parameters_without_a_default_make_up_a_total():
    space = space_of({"a": UNIT | {"default": 0.8}, "b": UNIT, "c": UNIT}, constraints=["a + b + c == 1"])
    point = in_memory(space).ask(1)[0].parameters
    assert point["a"] == 0.8 and point["b"] + point["c"] == pytest.approx(0.2)


def test_the_search_stays_near_a_default_at_first_and_leaves_a_bad_one():
    tried = play(in_memory(space_of({"x": UNIT | {"default": 1}, "y": UNIT | {"default": 0}})), bowl, 14)
    assert all(math.dist((1, 0), point.values()) < 0.55 for point in tried[:3])
    assert min(bowl(**point) for point in tried) < 0.01


@pytest.mark.parametrize(
    ("parameter", "constraints", "message"),
    [
        (UNIT | {"default": 2}, [], "from low to high"),
        (UNIT | {"default": True}, [], "must be a number"),
        ({"type": "int", "low": 0, "high": 3, "default": 1.5}, [], "whole number"),
        ({"type": "choice", "values": ["a"], "default": "b"}, [], "none of its values"),
        (UNIT | {"default": 0.9}, ["x + y <= 0.5"], "allows no trial with these defaults"),
    ],
)
def test_a_default_outside_the_space_is_refused(parameter, constraints, message):
    with pytest.raises(acquire.InputError, match=message):
        in_memory(space_of({"x": parameter, "y": UNIT}, constraints=constraints))
