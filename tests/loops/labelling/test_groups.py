"""A group's rows never stand on both sides of training and grading."""

import numpy as np
import pandas as pd
import pytest

import acquire
from acquire.evaluation.confidence_bounds import share_at_least
from acquire.loops.labelling.groups import cut_between_groups, shuffled_by_group
from acquire.loops.labelling.snapshot import Snapshot

QUICK = {"simulate": True, "surrogate": "trees", "strategy": "random", "db": ":memory:"}


def customers(count, each=10, first=0):
    """Each customer has one place and one random label, so nothing can be learned about a new one."""
    random = np.random.default_rng(first)
    x = random.normal(size=(count, 3)).repeat(each, 0) + 0.01 * random.normal(size=(count * each, 3))
    names = [f"c{first + row // each}" for row in range(count * each)]
    return pd.DataFrame(x, columns=list("uvw")).assign(
        customer=names, label=random.choice(["a", "b"], count).repeat(each)
    )


def sides(campaign, pool):
    snapshot = Snapshot.of(campaign._stored)
    return [pool.customer[p.position] for p in snapshot.audited], set(pool.customer[list(snapshot.training)])


def test_the_audit_takes_one_row_of_a_group_and_tells_the_truth_about_new_groups():
    pool = customers(100)
    options = QUICK | {"audit": 0.3, "batch": 200, "budget": 400}
    plain = acquire.label(pool, "label", ignore="customer", **options).run()["quality"]
    campaign = acquire.label(pool, "label", group="Customer", **options)
    quality, (audited, trained) = campaign.run()["quality"], sides(campaign, pool)
    assert len(set(audited)) == len(audited) == quality["groups"] > 20 and trained.isdisjoint(audited)
    assert quality["interval"][0] < 0.5 < quality["interval"][1] and plain["interval"][0] > 0.8
    assert "customer" not in campaign.model().feature_names_in_


def test_every_row_can_be_asked_for_and_a_raised_audit_keeps_the_sides_apart():
    pool = customers(30, each=4)
    acquire.label(pool, "label", group="customer", batch=40, budget=40, **QUICK | {"db": None}).run()
    campaign = acquire.resume(audit=0.5, budget=120)
    assert campaign.run()["done"] == 120
    audited, trained = sides(campaign, pool)
    assert len(set(audited)) == len(audited) > 8 and trained == set(pool.customer) - set(audited)


def test_test_rows_count_as_their_groups_and_may_share_none_with_the_pool():
    pool, test = customers(20), customers(12, first=100)
    campaign = acquire.label(pool, "label", group="customer", test=test, budget=20, **QUICK)
    quality = campaign.run()["quality"]
    assert (quality["rows"], quality["groups"], campaign.model().about["audit_rows"]) == (120, 12, 12)
    assert quality["interval"][0] == share_at_least(round(12 * quality["value"]), 12, 0.025)
    with pytest.raises(acquire.InputError, match="shares 1 group"):
        acquire.label(pool, "label", group="customer", test=pool[:3].assign(customer="C0"), **QUICK)


def test_evaluate_holds_out_whole_groups():
    plain, grouped = (
        acquire.evaluate(customers(100), "label", surrogate="trees", **{keyword: "customer"})["results"][0]["accuracy"]
        for keyword in ("ignore", "group")
    )
    assert plain > 0.95 and grouped < 0.75


def test_rows_that_are_their_own_groups_are_split_as_any_rows_are():
    rows = np.arange(0, 46, 2)
    order = shuffled_by_group(np.arange(50), rows, 3)
    assert order.tolist() == np.random.default_rng(3).permutation(rows).tolist()
    assert [len(part) for part in cut_between_groups(np.arange(50), order, [5, 10])] == [5, 5, 13]


def test_the_column_is_checked_and_stays_fixed(cli, db):
    customers(10).assign(label="").to_csv("pool.csv", index=False)
    assert "no column 'client'" in cli("run", "pool.csv", "--group", "client").err
    assert cli("run", "pool.csv", "--group", "customer", "--json").json["group"] == "customer"
    assert "cannot change" in cli("run", "pool.csv", "--group", "u").err
