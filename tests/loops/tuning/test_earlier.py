"""Learning from trials on related problems."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tuning_helpers import SQUARE, SQUARE_FILE, UNIT, bowl, in_memory, play, trials_of

import acquire
from acquire.spaces.domain import Layout
from acquire.surrogates.gp._prior_mean import PriorMean, with_prior_means
from acquire.surrogates.gp.warped_gp import WarpedGP


def related(loss=bowl, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).random((25, 2)), columns=["x", "y"])
    return table.assign(loss=loss(table.x, table.y))


def test_a_campaign_on_another_scale_leads_the_first_trial_and_is_never_best(cli, db):
    old = acquire.tune({"parameters": {"X": UNIT, "y": UNIT, "z": UNIT}, "maximize": ["score"]}, name="old")
    table = related()
    old.add(table.assign(z=0.2, score=900 - 100 * table.loss).drop(columns="loss"))
    Path("new.yaml").write_text(SQUARE_FILE)
    assert "25 earlier trials of old" in cli("tune", "new.yaml", "--from", "old").err
    acquire.delete("old", yes=True)
    campaign = acquire.resume("new")
    (trial,) = trials_of(campaign)
    assert bowl(**trial["parameters"]) < 0.01 and campaign.best()["best"] == []
    campaign.tell({trial["id"]: 7.0})
    status = campaign.status()
    assert (status["learn_from"], status["metrics"], len(campaign.export())) == (["old"], {"loss": 7.0}, 1)


def test_a_resumed_campaign_proposes_the_same(db):
    unbroken = play(in_memory(learn_from=related()), bowl, 5)
    first = play(acquire.tune(SQUARE, learn_from=[related()]), bowl, 4)
    assert first + play(acquire.resume(), bowl, 1) == unbroken


def test_a_file_whose_space_only_overlaps():
    kinds = {"type": "choice", "values": ["a", "b"]}
    space = {"parameters": {"x": UNIT, "kind": kinds, "new": UNIT}, "minimize": ["loss"]}
    table = related(lambda x, y: bowl(x)).assign(KIND=(["a", "b", "gone"] * 9)[:25])
    table.assign(loss=table.loss + (table.KIND != "b") / 4).to_csv("old.csv", sep=";", decimal=",", index=False)
    chosen = in_memory(space, learn_from="old.csv").ask(1)[0].parameters
    assert chosen["kind"] == "b" and abs(chosen["x"] - 0.3) < 0.15


def test_shuffled_results_change_nothing_and_opposite_ones_are_outweighed():
    shuffled = related().assign(loss=np.random.default_rng(1).permutation(25))
    assert play(in_memory(learn_from=shuffled), bowl, 2) == play(in_memory(), bowl, 2)
    campaign = in_memory(learn_from=[related(lambda x, y: -bowl(x, y))])
    assert min(bowl(**point) for point in play(campaign, bowl, 14)) < 0.01
    assert campaign.history()["rounds"][-1]["diagnostics"]["loss"]["weight of table 1"] < 0.1


def test_sources_can_be_added_and_dropped_later():
    assert acquire.tune(SQUARE).status()["learn_from"] == []
    campaign = acquire.tune(SQUARE, learn_from=related())
    assert bowl(**campaign.ask(1)[0].parameters) < 0.01
    assert acquire.tune(SQUARE).status()["learn_from"] == ["table 1"]
    assert acquire.tune(SQUARE, learn_from=[]).status()["learn_from"] == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere", "is no file, and no tuning campaign"),
        ("space", "is this campaign itself"),
        (related().head(2), "has 2 finished trials"),
        (related().rename(columns={"loss": "rmse"}), "has no column 'loss'"),
        (related()[["loss"]], "has none of the parameters"),
        (3, "got a int"),
    ],
)
def test_a_source_that_cannot_be_used_creates_nothing(source, message):
    with pytest.raises(acquire.InputError, match=message):
        acquire.tune(SQUARE, learn_from=source)
    assert acquire.campaigns(None) == []


def test_the_shifted_gp_agrees_with_the_closed_form():
    x = torch.rand(15, 1, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    plain = WarpedGP().fit_response(x, torch.sin(9 * x[:, 0]).numpy(), Layout([1], [0.0]))
    shifted = with_prior_means(plain, [PriorMean("wave", lambda x: torch.sin(9 * x[:, 0] + 0.3), 2.0)])
    new = torch.tensor([[0.5], [1.4]], dtype=torch.float64)
    guess, new_guess = (torch.sin(9 * points[:, 0] + 0.3) - torch.sin(9 * x + 0.3).mean() for points in (x, new))
    precision, y = torch.linalg.inv(plain.factor @ plain.factor.T), plain.factor @ plain.whitened
    # At 15 results, the weight's prior is a normal of mean 1 and deviation 1.
    weight = (guess @ precision @ y + 1) / (guess @ precision @ guess + 1)
    expected = weight * new_guess + plain.kernel.covariance(new, x) @ precision @ (y - weight * guess)
    assert torch.allclose(shifted.moments(new)[0], expected, atol=1e-4)
    assert torch.allclose(shifted.draw(2000, 0)(new)[..., 0].mean(0), expected, atol=0.15)
