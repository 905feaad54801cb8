"""What the strategies choose."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK
from scipy.spatial.distance import pdist
from tuning_helpers import LINE, SQUARE, UNIT, bowl, in_memory, play, trials_of

import acquire
from acquire.strategies import Batch

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))]
STRATEGIES = ["ei", "thompson", "ucb", "bald"]
SETTINGS = {"gp": {}, "ensemble": QUICK | {"steps": 80}, "dropout": {"steps": 80, "width": 32}}
GRID = [{"x": x, "y": y} for x, y in itertools.product([0.05, 0.35, 0.65, 0.95], repeat=2)]


def told(campaign, points, objective):
    campaign.tell([point | objective(**point) for point in points])
    return campaign


def places(trials):
    return np.array([list(trial.parameters.values()) for trial in trials])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("surrogate", SETTINGS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_pairing_uses_the_results_and_the_pending_trials(strategy, surrogate, device):
    campaign = in_memory(strategy=strategy, surrogate=surrogate, set=SETTINGS[surrogate], device=device)
    known = [point for point in GRID if strategy != "bald" or point["x"] < 0.5]
    told(campaign, known, lambda x, y: {"loss": bowl(x, y)})
    chosen = places([*campaign.ask(2), *campaign.ask(1)])
    assert pdist(chosen).min() > 0.005
    assert chosen[:, 0].max() > 0.6 if strategy == "bald" else min(bowl(*point) for point in chosen) < 0.06
    round = campaign.history()["rounds"][-1]
    assert (round["strategy"], round["surrogate"], round["device"]) == (strategy, surrogate, device)
    low, high = round["proposals"][0]["reason"]["interval"]["loss"]
    assert low < round["proposals"][0]["reason"]["prediction"]["loss"] < high


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("strategy", "surrogate"), [*((s, "gp") for s in STRATEGIES), ("ei", "ensemble")])
@pytest.mark.usefixtures("short_climbs")
def test_each_strategy_takes_a_mixed_space_with_objectives_requirements_and_failures(strategy, surrogate, device):
    parameters = {"x": UNIT, "n": {"type": "int", "low": 1, "high": 5}, "c": {"type": "choice", "values": ["u", None]}}
    space = {"parameters": parameters, "minimize": ["a"], "maximize": ["b"], "require": ["cost <= 4"]}
    campaign = in_memory(space, strategy=strategy, surrogate=surrogate, set=SETTINGS[surrogate], device=device)
    tried = play(campaign, lambda x, n, c: {"a": x * n, "b": x + (c is None), "cost": n} if n > 1 else "failed", 1, 6)
    tried += [trial.parameters for trial in campaign.ask(3)]
    assert len({tuple(point.values()) for point in tried}) == 9 and campaign.status()["failed"]
    assert all(math.isfinite(trial["reason"]["score"]) for trial in trials_of(campaign)[6:])


@pytest.mark.parametrize("form", ["closed", "sampled"])
def test_ei_finds_the_best_point_that_meets_a_requirement(form):
    campaign = in_memory(SQUARE | {"require": ["size >= 1.2"]}, set={"form": form})
    play(campaign, lambda x, y: {"loss": bowl(x, y), "size": x + y}, 16)
    (best,) = campaign.best()["best"]
    assert best["answer"]["size"] >= 1.2 and best["answer"]["loss"] == pytest.approx(0.045, abs=0.01)


def test_ei_spreads_along_a_pareto_front():
    campaign = in_memory({"parameters": SQUARE["parameters"], "minimize": ["near_0", "near_1"]})
    play(campaign, lambda x, y: {"near_0": x**2 + (y - 0.3) ** 2, "near_1": (x - 1) ** 2 + (y - 0.3) ** 2}, 10, 2)
    front = pd.DataFrame(best["parameters"] for best in campaign.best()["best"])
    assert len(front) >= 10 and (front["y"] - 0.3).abs().median() < 0.05
    assert np.diff([0, *sorted(front["x"]), 1]).max() < 0.25


def test_random_is_spread_more_evenly_than_chance():
    chosen = places(in_memory(strategy="random").ask(16))
    assert len({(int(4 * x), int(4 * y)) for x, y in chosen}) == 16
    assert not np.array_equal(chosen, places(in_memory(strategy="random", seed=1).ask(16)))


@pytest.mark.usefixtures("short_climbs")
def test_a_constant_objective_gives_spread_out_points():
    tried = play(in_memory(), lambda x, y: 1.0, 16)
    assert pdist([list(point.values()) for point in tried]).min() > 0.03


def test_one_huge_result_does_not_drag_the_search():
    campaign = told(in_memory(LINE), [{"x": x} for x in np.linspace(0, 0.98, 15)], lambda x: {"loss": bowl(x)})
    campaign.tell([{"x": 0.8, "loss": 1e50}])
    assert campaign.ask()[0].parameters["x"] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("best_x", [0.3, 0.9])
def test_the_search_learns_where_trials_fail(best_x):
    campaign = in_memory()
    tried = play(campaign, lambda x, y: math.nan if x > 0.7 else (x - best_x) ** 2 + (y - 0.6) ** 2, 35)
    assert len({tuple(point.values()) for point in tried}) == 35
    assert sum(point["x"] > 0.7 for point in tried[15:]) <= (4 if best_x > 0.7 else 2)
    assert campaign.best()["best"][0]["parameters"]["x"] == pytest.approx(min(best_x, 0.7), abs=0.05)


def test_an_edited_space_is_obeyed_and_old_results_still_inform():
    def space(low, high, values):
        return LINE | {
            "parameters": {"x": UNIT | {"low": low, "high": high}, "c": {"type": "choice", "values": values}}
        }

    def loss(x, c):
        return (x - 0.3) ** 2 + {"u": 0.2, "v": 0.1, "w": 0}[c]

    play(acquire.tune(space(0, 1, ["u", "v"])), loss, 12)
    narrowed = acquire.tune(space(0.6, 1, ["v"]))
    (first,) = narrowed.ask()
    assert first.parameters == {"x": pytest.approx(0.6, abs=0.03), "c": "v"} and first.parameters["x"] >= 0.6
    narrowed.tell({first.id: loss(**first.parameters)})
    widened = acquire.tune(space(-1, 2, ["u", "v", "w"]))
    play(widened, loss, 8)
    assert widened.best()["best"][0]["parameters"] == {"x": pytest.approx(0.3, abs=0.1), "c": "w"}


def test_a_converged_search_restarts_and_finds_the_deeper_well():
    def two_wells(x):
        return min((x - 0.2) ** 2, 3 * (x - 0.85) ** 2 - 0.02)

    campaign = in_memory(LINE)
    told(campaign, [{"x": x} for x in np.linspace(0, 0.6, 40)], lambda x: {"loss": two_wells(x)})
    play(campaign, two_wells, 20)
    assert any(trial["reason"].get("restart") for trial in trials_of(campaign))
    assert campaign.status()["metrics"]["loss"] == pytest.approx(-0.02, abs=1e-3)


def test_descriptors_point_to_a_value_that_was_never_tried():
    sizes = dict(zip("qwertyuiopas", np.linspace(0, 1, 12), strict=True))
    choice = {"type": "choice", "values": sorted(sizes), "descriptors": {n: {"size": s} for n, s in sizes.items()}}
    campaign = in_memory(LINE | {"parameters": {"c": choice}})
    told(campaign, [{"c": name} for name in "qetips"], lambda c: {"loss": (sizes[c] - sizes["y"]) ** 2})
    assert campaign.ask()[0].parameters["c"] in "yu"


def test_best_gives_the_model_s_pick_only_where_results_are_noisy():
    xs, random = [{"x": x} for x in np.linspace(0, 1, 60)], np.random.default_rng(0)
    assert told(in_memory(LINE), xs, lambda x: {"loss": bowl(x)}).best()["model_picks"] == []
    noisy = told(in_memory(LINE), xs, lambda x: {"loss": bowl(x) + random.normal(0, 0.05)})
    noisy.tell([{"x": 0.6, "loss": -0.12}])
    best = noisy.best()
    (pick,) = best["model_picks"]
    assert best["best"][0]["parameters"] == {"x": 0.6} and pick["parameters"]["x"] == pytest.approx(0.3, abs=0.12)
    low, high = pick["interval"]["loss"]
    assert low < bowl(**pick["parameters"]) < high < low + 0.08


def test_a_user_s_own_strategy_chooses_among_sampled_points():
    class Highest:
        def select(self, request):
            means = request.draws(request.inputs(request.open_rows))[..., 0].mean(0)
            return Batch(request.open_rows[means.topk(request.size).indices.tolist()])

    campaign = told(in_memory(strategy=Highest()), GRID, lambda x, y: {"loss": bowl(x, y)})
    assert max(bowl(*point) for point in places(campaign.ask(2))) < 0.01


def test_a_strategy_of_the_other_kind_is_refused():
    with pytest.raises(acquire.InputError, match="'margin' does not go with tuning"):
        in_memory(strategy="margin")
    with pytest.raises(acquire.InputError, match="has only one"):
        in_memory(strategy="bald", surrogate="deterministic")
