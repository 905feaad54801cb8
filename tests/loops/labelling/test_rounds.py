"""Asking: what is proposed, when it ends, and what each round records."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, animals, answer, asked, exported, start, truth

import acquire
from acquire.strategies.pool.model_free import CoverPool

SURROGATES = {"ensemble": QUICK | {"steps": 100}, "dropout": {"steps": 100}, "gp": {}}


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_a_simulation_grades_every_round_and_ends_with_a_fit(surrogate):
    frame = animals()
    campaign = acquire.label(
        frame, "label", simulate=True, test=animals(seed=1), surrogate=surrogate, set=SURROGATES[surrogate],
        batch=6, budget=15, device="cpu",
    )  # fmt: skip
    status, rounds = campaign.run(), campaign.history()["rounds"]
    assert [status[key] for key in ("state", "done", "pending", "failed", "budget")] == ["done", 15, 0, 0, 15]
    assert [(r["round"], r["strategy"], r["done"], r["graded_on"]) for r in rounds] == [
        (1, "coverage", 6, 6),
        (2, "coverage", 12, 12),
        (3, "coverage", 15, 15),
    ]
    assert status["metrics"] == rounds[-1]["metrics"] and status["metrics"]["accuracy"] > 0.95
    assert (rounds[1]["surrogate"], rounds[1]["device"]) == (surrogate, "cpu") and min(
        rounds[1]["seconds"].values()
    ) > 0
    for proposal in rounds[2]["proposals"]:
        assert proposal["answer"] == {"label": truth(frame)[proposal["id"]]}
        assert set(proposal["reason"]) == {"score", "prediction", "confidence"}


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_regression_answers_in_the_targets_own_units(surrogate):
    x = np.linspace(-2, 2, 120)
    frame = pd.DataFrame({"x": x, "y": 1e9 + 0.25 + 100 * np.sin(x)})
    campaign = acquire.label(
        frame[::2],
        "y",
        simulate=True,
        test=frame[1::2],
        surrogate=surrogate,
        set=SURROGATES[surrogate],
        batch=10,
        budget=20,
    )
    assert campaign.run()["metrics"]["rmse"] < 15
    proposal = campaign.history()["rounds"][1]["proposals"][0]
    low, high = proposal["reason"]["interval"]
    assert low < proposal["reason"]["prediction"] < high
    assert proposal["reason"]["prediction"] == pytest.approx(proposal["answer"]["y"], abs=40)


def test_a_simulation_chooses_as_if_it_did_not_know_the_labels():
    frame = animals()
    simulated = acquire.label(frame, "label", simulate=True, set=QUICK, batch=5, budget=15, db=":memory:")
    simulated.run()
    by_hand = start(frame, surrogate="auto", audit=0.1, batch=5, db=":memory:")
    for _ in range(3):
        answer(by_hand, frame)
    assert asked(simulated.history()) == asked(by_hand.history())


def test_a_simulation_asks_only_for_rows_that_it_can_answer():
    frame = animals(12)
    frame.loc[:3, "label"] = None
    status = acquire.label(frame, "label", simulate=True, strategy="random").run()
    assert (status["state"], status["done"], status["budget"]) == ("exhausted", 8, 200)


def test_the_seed_decides_the_proposals():
    first, again, other = (
        [p.id for p in start(animals(), strategy="random", seed=s, db=":memory:").ask()] for s in (1, 1, 2)
    )
    assert first == again != other


def test_one_class_keeps_covering_and_says_that_the_model_is_not_ready(cli):
    campaign = start(animals())
    campaign.tell({proposal.id: "cat" for proposal in campaign.ask(4)})
    assert len(campaign.ask(4)) == 4
    assert campaign.history()["rounds"][1]["strategy"] == "coverage"
    assert campaign.status()["model_ready"] is False
    assert "not ready" in cli("status").out


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_a_class_first_seen_in_round_5(surrogate):
    frame = animals()
    campaign = start(
        frame, surrogate=surrogate, set={} if surrogate == "gp" else {"steps": 10}, batch=3, test=animals(seed=1)
    )
    for _ in range(4):
        answer(campaign, frame)
    earlier = exported(campaign)
    late = campaign.ask(1)[0].id
    campaign.tell({late: "ant"})
    assert len(campaign.ask()) == 3
    assert exported(campaign) == earlier | {late: "ant"}
    assert campaign.status()["classes"]["ant"] == 1


@pytest.mark.parametrize(
    "strategy", [method["name"] for method in acquire.methods()["strategies"] if "labelling" in method["kinds"]]
)
def test_ten_different_rows_from_a_pool_of_copies(strategy):
    frame = pd.concat([animals(50)] * 10, ignore_index=True).assign(id=[f"r{row}" for row in range(500)])
    campaign = start(frame, strategy=strategy, batch=10)
    rows = [tuple(proposal.row.values()) for _ in range(3) for proposal in answer(campaign, frame)]
    assert len(set(rows)) == 30


def test_the_last_rows_and_then_a_clear_end(cli):
    frame = animals(13)
    campaign = start(frame, batch=10)
    assert [len(answer(campaign, frame)) for _ in range(3)] == [10, 3, 0]
    assert campaign.status()["state"] == "exhausted"
    result = cli("ask")
    assert result.status == 0 and "No rows are left" in result.out


def test_the_budget_counts_pending_rows_but_not_known_or_skipped_ones():
    frame = animals()
    campaign = acquire.label(frame.assign(label=frame["label"][:6]), "label", set=QUICK, batch=4, budget=6)
    first, second = campaign.ask(), campaign.ask()
    assert (len(first), len(second), campaign.ask()) == (4, 2, [])
    campaign.skip([first[0].id])
    (third,) = campaign.ask()
    assert len({p.id for p in [*first, *second, third]} - set(frame["id"][:6])) == 7
    assert campaign.ask(pending=True) == [*first[1:], *second, third]
    with pytest.raises(acquire.InputError, match="Raise --budget"):
        campaign.undo(first[0].id)
    campaign.tell({proposal.id: "cat" for proposal in campaign.ask(pending=True)})
    status = campaign.status()
    assert [status[key] for key in ("state", "done", "known", "skipped", "open")] == ["done", 6, 6, 1, 77]


def test_a_half_answered_round_gets_no_grade_of_its_own():
    frame = animals()
    campaign = start(frame, test=animals(seed=1), batch=8)
    campaign.tell({proposal.id: truth(frame)[proposal.id] for proposal in campaign.ask()[:5]})
    campaign.ask()
    assert campaign.status()["graded_on"] == 5
    assert [round["metrics"] for round in campaign.history()["rounds"]] == [{}, {}]


def test_a_round_that_loses_a_race_chooses_again_within_the_budget(monkeypatch):
    campaign, rival = start(animals(), batch=5, budget=8), []
    cover = CoverPool.select

    def cover_while_another_process_asks(self, request):
        monkeypatch.setattr(CoverPool, "select", cover)
        rival.extend(acquire.resume().ask())
        return cover(self, request)

    monkeypatch.setattr(CoverPool, "select", cover_while_another_process_asks)
    mine = campaign.ask()
    assert (len(rival), len(mine), len({proposal.id for proposal in rival + mine})) == (5, 3, 8)


@pytest.mark.parametrize("surrogate", SURROGATES)
def test_the_callers_torch_settings_change_no_proposal(surrogate):
    def proposals():
        frame = animals()
        campaign = start(frame, surrogate=surrogate, set=SURROGATES[surrogate], batch=6, db=":memory:")
        return [proposal.id for _ in range(2) for proposal in answer(campaign, frame)]

    usual = proposals()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            assert proposals() == usual
    finally:
        torch.set_default_dtype(torch.float32)
