import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUICK, animals, answer
from random_tensors import normal
from torch.testing import assert_close

import acquire
from acquire.encoders.features import InputLayout
from acquire.models.candidate_forecasts import merits_of
from acquire.surrogates import Categorical, Gaussian
from acquire.surrogates._blend.calibration import calibrated_sharpness, estimated_accuracy
from acquire.surrogates._blend.posterior import BlendPosterior
from acquire.surrogates._blend.relevance import relevance
from acquire.surrogates._blend.weights import is_hopeless, weights_by
from acquire.surrogates.auto import Auto
from acquire.surrogates.gp.gp import GP

CRIPPLED = {"steps": 1, "learning_rate": 1e-6, "width": 8}


def test_weights_follow_the_evidence():
    noise = normal(3, 100)
    noise = noise - noise.mean(1, keepdim=True)
    assert weights_by(noise).tolist() == pytest.approx([1 / 3] * 3)
    assert weights_by(noise + torch.tensor([[0], [1], [1.0]])).tolist() == pytest.approx([0, 0.5, 0.5])


def test_candidates_are_compared_on_the_answers_that_both_forecast():
    merits = normal(3, 100) + torch.tensor([[0], [2], [0.0]])
    merits[:, :50] += 10  # Easy rows, which the better candidate missed.
    merits[1, :50] = torch.nan
    assert weights_by(merits).tolist() == [0, 1, 0]


def test_a_hopeless_candidate_rests_until_its_forecasts_are_old():
    merits, auto = normal(2, 300) + torch.tensor([[0], [3.0]]), Auto(changes={"ensemble": CRIPPLED})
    merits[0, 100:] = torch.nan
    assert is_hopeless(merits[:, :200]).tolist() == [True, False] and not is_hopeless(merits).any()
    assert not is_hopeless(merits[:, :99]).any()  # Too early to tell.
    for answers, fitted in (200, {"gp", "trees"}), (300, {"gp", "trees", "ensemble"}):
        bad, good = merits[:, :answers].tolist()
        x = normal(10, 2)
        posterior = auto.with_merits({"ensemble": bad, "gp": good, "trees": good}).fit(x, x[:, 0], Gaussian(), 0)
        assert set(posterior.parts) == fitted and posterior.weights == {"gp": 0.5, "trees": 0.5}


def test_a_well_tested_candidate_of_no_weight_makes_one_fit_in_three():
    x, auto = normal(10, 2), Auto(changes={"ensemble": CRIPPLED, "trees": {"trees": 2}})
    for answers, fits in (98, 3), (100, 1):
        behind = [-3.7 / answers**0.5 + (-1) ** answer for answer in range(answers)]  # By 3.7 standard errors.
        weighed = auto.with_merits({"ensemble": behind, "gp": [0] * answers, "trees": [0] * answers})
        posteriors = [weighed.fit(x, x[:, 0], Gaussian(), seed) for seed in range(3)]
        assert sum("ensemble" in posterior.parts for posterior in posteriors) == fits
        assert all(posterior.weights == {"gp": 0.5, "trees": 0.5} for posterior in posteriors)


def test_networks_are_lighter_on_a_table_unless_the_user_says_otherwise():
    lighter = {"width": 64, "steps": 120}
    table = Auto(changes={"ensemble": {"steps": 7}}).candidates(8, lighter)["ensemble"].surrogate
    texts = Auto(layout=InputLayout(embeddings=(8,))).candidates(8, lighter)["ensemble"].surrogate
    assert (table.width, table.steps, texts.width, texts.steps) == (64, 7, 128, None)


def test_forecasts_are_judged_whichever_candidates_a_round_had():
    merits = merits_of([({"gp": ["a", "b"]}, "b"), ({"gp": ["a"], "trees": ["c", "a"]}, "c")], has_classes=True)
    assert merits["gp"] == [0.5, 0] and math.isnan(merits["trees"][0]) and merits["trees"][1] == 1
    assert merits_of([({"gp": [1, 2]}, 5)], has_classes=False) == {"gp": [pytest.approx(-2 - math.log(2))]}


def test_a_candidate_that_predicts_worse_is_dropped_and_the_round_says_why():
    frame = animals(150)
    campaign = acquire.label(frame.assign(label=None), "label", set=QUICK | CRIPPLED | {"trees": 20}, audit=0, batch=30)
    for _ in range(3):
        answer(campaign, frame)
    second, third = campaign.history()["rounds"][1:]
    assert second["why"]["surrogate"] == "gp 33%, ensemble 33%, trees 33%, as none has been tested yet"
    assert "ensemble 0%" in third["why"]["surrogate"] and "by 30 answers that they" in third["why"]["surrogate"]
    assert third["surrogate"] in ("gp", "trees") and "forecasts" not in third


def test_labels_that_came_all_at_once_are_held_out_to_weigh_by():
    x, auto = normal(120, 130), Auto(changes={"ensemble": CRIPPLED, "trees": {"trees": 10}})
    posterior = auto.fit(x, x[:, 0], Gaussian(), 0)
    assert "by 30 held-out labels" in posterior.diagnostics["why"] and posterior.leader == "gp-relevant"
    assert_close(auto.restore(posterior.tensors(), Gaussian()).predictive(0)(x), posterior.predictive(0)(x))


def test_trees_and_relevance_are_for_tables_only():
    for layout in InputLayout(embeddings=(20,)), InputLayout(image=(1, 8, 8)):
        suited = {name: found for name, found in Auto(layout=layout).candidates(64).items() if found.suits}
        assert "trees" not in suited and not any(found.by_relevance for found in suited.values())


def test_irrelevant_columns_are_shrunk():
    x = normal(150, 40)
    factors = relevance(x, (x[:, 3] + x[:, 7] > 0).long(), Categorical(2), 0)
    assert set(factors.topk(2).indices.tolist()) == {3, 7} and 0 < factors.min() < factors.median() < 0.4


def test_a_gp_s_left_out_predictions_are_in_the_order_of_the_labels():
    x = normal(60, 1) + 4 * (y := torch.arange(60) % 2)[:, None]
    assert (GP().fit(x, y, Categorical(2), 0).left_out.argmax(1) == y).float().mean() > 0.9


@pytest.mark.parametrize("distortion", [0.5, 2.0])
def test_accuracy_on_the_pool_is_estimated_from_hard_labels(distortion):
    truth = (2 * normal(20_000, 3)).softmax(1)
    said = (distortion * truth.log()).softmax(1)
    generator = torch.Generator().manual_seed(1)
    hard = torch.multinomial((1 - truth.amax(1)).square(), 2000, generator=generator)
    y = torch.multinomial(truth[hard], 1, generator=generator)[:, 0]
    accuracy = truth.amax(1).mean().item()
    assert (said[hard].argmax(1) == y).float().mean() < accuracy - 0.15 and abs(said.amax(1).mean() - accuracy) > 0.1
    assert estimated_accuracy(said[hard], y, said) == pytest.approx(accuracy, abs=0.04)


def test_a_restored_blend_keeps_its_sharpness():
    x, auto = normal(40, 3), Auto(changes={"ensemble": CRIPPLED})
    posterior = auto.fit(x, (x[:, 0] > 0).long(), Categorical(2), 0)
    restored = auto.restore(posterior.tensors(), Categorical(2))
    assert posterior.sharpness > 1.5
    assert np.allclose(restored.predictive(0)(x), posterior.predictive(0)(x), atol=1e-5)


def test_one_part_s_poor_left_out_predictions_do_not_flatten_the_mixture():
    x = normal(60, 2, seed=6)
    y = (x[:, 0] + 1.5 * normal(60, seed=7) > 0).long()  # Noisy, since a confident mixture is never flattened much.
    good = GP().fit(x, y, Categorical(2), 0)
    parts = {"good": good, "poor": replace(good, left_out=good.left_out.roll(1, 0))}
    alone, beside, right = (
        calibrated_sharpness(BlendPosterior(fitted, {"poor": 1.0}, Categorical(2)), y, x, 0)
        for fitted in ({"poor": parts["poor"]}, parts, {"poor": good})
    )
    assert 0.3 < alone < 0.8 * beside and beside == right


@pytest.mark.slow
def test_rounds_on_a_table_load_no_slow_library_but_torch():
    code = """
import sys, numpy, acquire
x = numpy.random.default_rng(0).normal(size=(60, 3))
for task, y in ("classify", x[:, 0] > 0), ("regress", x[:, 0]):
    options = {"simulate": True, "batch": 20, "budget": 40, "set": {"steps": 2}, "db": ":memory:"}
    acquire.label({"x": x, "y": y * 1}, "y", task=task, **options).run()
print(*sorted({"botorch", "gpytorch", "scipy", "sklearn", "torch"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "torch\n"
