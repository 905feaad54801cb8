from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm

import acquire
from acquire.loops.bandit.round import fit_point
from acquire.strategies.bandit import EpsilonGreedy, Thompson, Ucb, actions

QUICK = {"steps": 80, "members": 4}


def play(campaign, reward, rounds, contexts=lambda: 10):
    for _ in range(rounds):
        choices = campaign.choose(contexts())
        campaign.tell({choice.id: reward(choice) for choice in choices})
    return choices


def test_chances_follow_from_the_draws():
    draws = torch.tensor([[1.0, 0, 0], [1, 3, 0], [1, 0, 0], [1, 0, 1]])[:, None]
    assert Thompson().chances(draws).tolist() == [[0.625, 0.25, 0.125]]
    assert Ucb().chances(draws).tolist() == [[0, 1, 0]]
    assert EpsilonGreedy(epsilon=0.3).chances(draws)[0].tolist() == pytest.approx([0.8, 0.1, 0.1])


def test_with_no_context_thompsons_chance_is_that_of_the_two_means():
    rewards, arms = torch.randn(2000, generator=torch.Generator().manual_seed(0)).double(), torch.arange(2000) % 2
    rewards = rewards - rewards.view(-1, 2).mean(0)[arms] + 0.05 * arms
    chance = Thompson().chances(actions.arm_draws(arms, rewards, torch.ones(2000).double(), 2, 0))[0, 1]
    assert chance == pytest.approx(norm.cdf(0.05 / (2 / 1000) ** 0.5), abs=0.03)


@pytest.mark.parametrize(
    ("strategy", "surrogate"), [("thompson", "auto"), ("ucb", "gp"), ("epsilon-greedy", "dropout")]
)
def test_it_learns_which_action_suits_which_context(strategy, surrogate):
    random, settings = np.random.default_rng(0), QUICK if surrogate == "auto" else {}
    campaign = acquire.bandit([7, 8], strategy=strategy, surrogate=surrogate, set=settings, db=":memory:")
    last = play(campaign, lambda c: (c.action == 7) == (c.context["x0"] > 0), 4, lambda: random.normal(size=(40, 2)))
    assert np.mean([(choice.action == 7) == (choice.context["x0"] > 0) for choice in last]) > 0.8


def test_stored_probabilities_are_those_that_the_choices_were_made_with():
    campaign, random = acquire.bandit("a,b,c", db=":memory:"), np.random.default_rng(0)
    play(campaign, lambda choice: random.normal(), 3)
    choices = campaign.choose(3000)
    for action, chance in zip("abc", choices[0].reason["probabilities"], strict=True):
        own = [choice for choice in choices if choice.action == action]
        assert len(own) / 3000 == pytest.approx(chance, abs=0.03) and all(c.probability == chance for c in own)
    assert campaign.export()["probability"].iloc[-1] == choices[-1].probability


@pytest.mark.parametrize(("forgetting", "follows"), [({}, False), ({"window": 40}, True), ({"discount": 0.95}, True)])
def test_a_window_or_a_discount_follows_rewards_that_drift(forgetting, follows):
    campaign = acquire.bandit("a,b", db=":memory:", **forgetting)
    play(campaign, lambda choice: {"a": 1.0, "b": 0.6}[choice.action], 10, lambda: 50)
    last = play(campaign, lambda choice: {"a": 0.0, "b": 0.6}[choice.action], 12)
    assert (np.mean([choice.action == "b" for choice in last]) > 0.6) == follows


def test_rewards_come_late_or_never_and_a_reopened_bandit_chooses_the_same(db):
    contexts, histories = pd.DataFrame({"size": range(12), "city": list("abc") * 4}), []
    for name in ("unbroken", "reopened"):
        campaign = acquire.bandit(["x", "y"], name=name, set=QUICK)
        first, second = campaign.choose(contexts), campaign.choose(contexts)
        for choices in (second[::-1], first[:5]):
            campaign.tell({choice.id: float(choice.action == "x") for choice in choices})
            campaign = acquire.resume(name) if name == "reopened" else campaign
            histories.append([(c.id, c.action, c.probability) for c in campaign.choose(contexts[["city", "size"]])])
    assert histories[:2] == histories[2:] and campaign.status()["pending"] == 31
    assert campaign.tell({"0": 5, "1": None})["corrected"] == 1
    for wrong, message in (({"6": 1, "99": 1}, "unknown id"), ({"6": 1, "7": "lots"}, "not a finite number")):
        with pytest.raises(acquire.InputError, match=message):
            campaign.tell(wrong)
    with pytest.raises(acquire.InputError, match="no column 'city'"):
        campaign.choose(contexts[["size"]])
    assert campaign.status()["done"] == 17


def test_a_new_action_gets_its_turn():
    campaign = acquire.bandit("a,b")
    play(campaign, lambda choice: choice.action == "a", 5)
    assert acquire.bandit("c,b,a").choose()[0].reason["probabilities"][2] >= 1 / 3
    with pytest.raises(acquire.InputError, match="leaves out c"):
        acquire.bandit("a,b")


def test_refits_come_at_a_tenth_more_rewards_up_to_50():
    assert [fit_point(n, None) for n in (7, 21, 23)] == [7, 20, 22] and fit_point(149, 50) == 100
    assert set(np.diff(sorted({fit_point(n, None) for n in range(700, 1000)}))) == {50}


def test_by_file_and_by_simulation(cli):
    Path("visitors.csv").write_text("Age;City\n30,5;=Oslo\n41;Rome\n")
    assert cli("bandit", "visitors.csv", "--actions=a,b", "--out=choices.csv").status == 0
    chosen = pd.read_csv("choices.csv")
    assert list(chosen) == ["id", "Age", "City", "action", "probability", "reward"] and chosen["Age"][0] == 30.5
    chosen.assign(reward=[1, None]).to_csv("choices.csv", index=False)
    assert cli("tell", "choices.csv", "--json").json["told"] == {"new": 1, "corrected": 0, "unchanged": 0, "empty": 1}
    assert all(
        cli(*words).status == 0 for words in (["status"], ["history"], ["list"], ["resume"], ["ask", "--pending"])
    )
    assert all(
        cli(*words).status == 2 for words in (["ask"], ["best"], ["export", "--model=m"], ["add", "choices.csv"])
    )

    pd.DataFrame({"a": np.linspace(0, 1, 50), "b": 0.2}).to_csv("rewards.csv", index=False)
    cli("bandit", "rewards.csv", "--simulate", "--actions=a,b", "--budget=50")
    status = cli("resume", "rewards", "--budget=200", "--json").json
    assert (status["state"], status["done"]) == ("done", 200) and status["metrics"]["mean_reward"] > 0.42
    assert cli("bandit", "--actions=a", "--name=new").status == 2 and len(acquire.campaigns()) == 2


@pytest.mark.parametrize("memory", [{"window": 100}, {"discount": 0.98}])
def test_a_memory_of_nothing_but_successes_is_no_reason_to_play_at_random(memory):
    campaign, contexts = acquire.bandit("a,b", set=QUICK, **memory), pd.DataFrame({"x": [-1, 1] * 25})
    play(campaign, lambda choice: float((choice.action == "a") == (choice.context["x"] > 0)), 10, lambda: contexts)
    assert campaign.export()["reward"][100:].mean() > 0.95


def test_codes_in_a_context_come_back_as_typed(caplog):
    Path("v.csv").write_text("id,customer,zip\n7,9007199254740993123,01067\n8,9007199254740993124,10115\n")
    acquire.bandit("a,b").choose("v.csv", out="c.csv")
    written = pd.read_csv("c.csv", dtype=str)
    assert list(written["customer"]) == ["9007199254740993123", "9007199254740993124"] and written["zip"][0] == "01067"
    assert list(written["id (original)"]) == ["7", "8"] and "an id of its own" in caplog.text


@pytest.mark.parametrize("contexts", [None, 3.0, [[1, 2], [3]]])
def test_what_is_no_table_of_contexts_is_refused(contexts):
    with pytest.raises(acquire.InputError, match="Contexts are"):
        acquire.bandit("a,b").choose(contexts)
