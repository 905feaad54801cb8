from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import acquire
from acquire.evaluation.conformal import conformal_bound, least_confidence, rows_for_error
from acquire.evaluation.label_shift import estimated_shares
from acquire.models.costs import class_costs, value_costs


def rows(count, seed=0, sick=0.5):
    random = np.random.default_rng(seed)
    is_sick = random.random(count) < sick
    return pd.DataFrame(
        {"x": random.normal(size=count) + 2.5 * is_sick, "ward": "a", "label": np.where(is_sick, "sick", "well")}
    ).assign(ward=random.choice(["a", "b"], count))


@cache
def model(task="classify", audit=0.8):
    pool = (
        rows(1500)
        if task == "classify"
        else rows(1500).assign(label=lambda r: r["x"] + np.random.default_rng(1).normal(size=1500))
    )
    campaign = acquire.label(
        pool, simulate=True, surrogate="gp", strategy="random", audit=audit, batch=500, budget=500, db=":memory:"
    )
    campaign.run()
    return campaign.model()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "actual,sick,well,defer\nsick,0,10,0.5\nwell,1,0,0.5\n"),
        ("c.csv", "Costs\n\nAction;Well;Sick\nsick;1;0\nwell;0;10\nDefer;0,5;0,5\n"),
        ("c.csv", "actual,action,cost\nsick,well,10\nwell,sick,1\n,defer,0.5\n"),
        ("c.yaml", "actual:\n  sick: {well: 10}\n  well: {sick: 1}\ndefer: 0.5\n"),
    ],
)
def test_ways_to_write_costs(name, text):
    Path(name).write_text(text)
    costs = class_costs(name, ["sick", "well"])
    assert costs.actions == ["sick", "well", "defer"] and costs.matrix.tolist() == [[0, 10, 0.5], [1, 0, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",sick,well\nsick,0,10\nwell,1,0\n", "which way round"),
        ("actual,action,cost\nill,well,1\n", "'ill' is no class"),
        ("actual,action,cost\nsick,treat,1\n", "no cost for 'treat' when a row is 'well'"),
        ("actual,action,cost\nsick,well,1\nsick,well,2\n", "line 3.*already"),
    ],
)
def test_costs_that_could_be_misread_are_refused(text, message):
    Path("c.csv").write_text(text)
    with pytest.raises(acquire.InputError, match=message):
        class_costs("c.csv", ["sick", "well"])


def test_the_action_of_least_expected_cost():
    table = model().decide(rows(500, 1), costs={"actual": {"sick": {"well": 10}, "well": {"sick": 1}}, "defer": 0.5})
    expected = np.select([table["p_sick"] < 0.05, table["p_sick"] > 0.5], ["well", "sick"], "defer")
    assert (table["action"] == expected).all() and table["action"].nunique() == 3
    entropy = -sum(table[name] * np.log(table[name]) for name in ("p_sick", "p_well"))
    assert np.allclose(table["epistemic"] + table["aleatoric"], entropy) and table["epistemic"].min() > 0


def test_unequal_costs_of_a_value_give_a_quantile():
    Path("c.csv").write_text("Too high,too low\n1,9\n")
    assert value_costs("c.csv") == value_costs({"too_high": 1, "too_low": 9})
    row = model("regress").decide(rows(1), costs="c.csv").iloc[0]
    truths = np.random.default_rng(0).normal(row["prediction"], row["std"], 200_000)
    assert row["action"] == pytest.approx(np.quantile(truths, 0.9), abs=0.02)
    assert row["expected_cost"] == pytest.approx(
        np.maximum(row["action"] - truths, 9 * (truths - row["action"])).mean(), rel=0.02
    )
    assert not model("regress").decide(rows(1), costs={"too_high": 1, "too_low": 9, "defer": 1})["accepted"][0]


def test_the_error_bound_holds_at_its_rate_and_needs_59_rows():
    random, cuts, broken, accepted = np.random.default_rng(0), np.linspace(0, 0.98, 50), 0, []
    for _ in range(150):
        sure = random.random(400)
        least = least_confidence(sure, random.random(400) < 0.4 * (1 - sure), cuts, 0.1, 0.05)
        broken += 0.2 * (1 - least) > 0.1  # The true error rate above that cut.
        accepted.append(max(1 - least, 0))
    assert broken <= 0.05 * 150 and np.mean(accepted) > 0.05
    assert rows_for_error(0.05, 0.05) == 59 and least_confidence(np.ones(59), np.zeros(59, bool), cuts, 0.05, 0.05) == 0
    with pytest.raises(acquire.InputError, match="at least 59 audit rows"):
        model(audit=0.1).decide(rows(5), max_error="5%")


def test_the_conformal_bound_covers_at_exactly_its_rate():
    scores = np.random.default_rng(0).random((4000, 20))
    assert np.mean([row[-1] <= conformal_bound(row[:-1], 0.9) for row in scores]) == pytest.approx(0.9, abs=0.015)
    with pytest.raises(acquire.InputError, match="at least 19 audit rows"):
        conformal_bound(scores[0, :18], 0.95)


def test_promises_hold_on_fresh_rows():
    fresh = rows(4000, 1)
    table = model().decide(fresh, max_error=0.05, coverage=0.97)
    assert (table["prediction"] != fresh["label"])[table["accepted"]].mean() < 0.05 < 0.4 < table["accepted"].mean() < 1
    assert ((table["action"] == "defer") != table["accepted"]).all()
    assert np.mean(
        [label in found for label, found in zip(fresh["label"], table["set"], strict=True)]
    ) == pytest.approx(0.97, abs=0.02)
    values, truths = (
        model("regress").decide(fresh, coverage=0.6),
        fresh["x"] + np.random.default_rng(2).normal(size=4000),
    )
    assert truths.between(values["lower"], values["upper"]).mean() == pytest.approx(0.6, abs=0.06)


def test_class_shares_are_estimated_and_corrected_for():
    rare = rows(4000, 1, sick=0.1)
    exact = expit(2.5 * (rare["x"].to_numpy() - 1.25))
    assert estimated_shares(np.stack([exact, 1 - exact], 1), np.array([0.5, 0.5]))[0] == pytest.approx(0.1, abs=0.015)
    for shares in ("estimate", "sick=1,well=9"):
        right = (model().decide(rare, class_shares=given)["prediction"] == rare["label"] for given in (shares, None))
        assert next(right).mean() > next(right).mean() + 0.02


def test_rows_unlike_any_seen_are_flagged():
    strange = pd.DataFrame({"x": [1, 30, None, 1], "ward": ["a", "a", "a", "new"]})
    assert model().decide(strange)["unusual"].tolist() == [False, True, True, True]
    assert model().decide(rows(2000, 1))["unusual"].mean() < 0.03


@pytest.mark.parametrize(
    "wishes",
    [
        {"max_error": 0.1, "costs": {}},
        {"coverage": 1},
        {"coverage": 0.9, "class_shares": "estimate"},
        {"class_shares": "sick=1"},
    ],
)
def test_wishes_that_cannot_be_met_are_refused(wishes):
    with pytest.raises(acquire.InputError):
        model().decide(rows(3), **wishes)


@pytest.mark.parametrize(
    ("rows", "actions"),
    [
        (",review,0.5", ["sick", "well", "review"]),
        ("sick,well,10\n,review,0.5", ["sick", "well", "review"]),
        (",treat,1\nsick,wait,10\nwell,wait,0", ["treat", "wait"]),
    ],
)
def test_classes_stay_actions_unless_the_file_has_a_choice_of_its_own(rows, actions):
    Path("costs.csv").write_text(f"actual,action,cost\n{rows}\n")
    assert class_costs("costs.csv", ["sick", "well"]).actions == actions
