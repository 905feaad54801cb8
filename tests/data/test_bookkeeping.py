"""Counters, and columns filled while answering, are features in no kind of table."""

import itertools

import numpy as np
import pandas as pd
import pytest

import acquire

random = np.random.default_rng(0)
GRID = pd.DataFrame(itertools.product(["CsF", "KOAc", "K2CO3"], [60, 80, 100, 120]), columns=["base", "temp"])
TRIED = np.isin(np.arange(12), [0, 2, 5, 7, 8])


def pool_features(frame, answered, **options):
    frame = frame.assign(y=np.where(answered, np.arange(len(frame)) + 0.5, np.nan))
    kinds = (
        acquire.label(frame, "y", task="regress", db=":memory:", **options)._stored.record().settings["schema"]["kinds"]
    )
    return [name for name, kind in kinds.items() if kind != "unused"]


def conditions(frame, answered, **options):
    frame = frame.assign(y=np.where(answered, np.arange(len(frame)) + 0.5, np.nan))
    return list(
        acquire.tune(frame, maximize="y", db=":memory:", **options)._stored.snapshot().settings.space.parameters
    )


def contexts(frame, answered, **options):
    bandit = acquire.bandit("a,b", db=":memory:", **options)
    bandit.choose(frame.assign(reward=np.where(answered, 1, np.nan)))
    return bandit._stored.record().settings["columns"]


every_table = pytest.mark.parametrize("features", [pool_features, conditions, contexts])


@every_table
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Exp #", range(1, 13)),
        ("Versuch", range(112, 100, -1)),
        ("RunOrder", random.permutation(12) + 1),
        ("entry", [1, 2, 3, 5, 6, 7, 8, 11, 12, 13, 14, 15]),
        ("notes", np.where(np.arange(12) == 2, "cloudy", "")),
        ("minutes", np.where(TRIED, np.arange(12) % 3 + 0.5, np.nan)),
        ("operator", np.where(TRIED, "Ann", "-")),
        ("status", np.where(TRIED, "done", "todo")),
        ("priority", np.where(TRIED, -1, np.arange(12) % 2)),
    ],
)
def test_bookkeeping_is_left_out_with_a_note(features, name, values, caplog):
    assert features(GRID.assign(**{name: values}), TRIED) == ["base", "temp"]
    assert f"Column {name!r}" in caplog.text and "--types" in caplog.text


@every_table
def test_a_small_tables_counter_is_left_out_unless_types_says_otherwise(features):
    frame = GRID[:6].reset_index(names="n")
    assert features(frame, TRIED[:6]) == ["base", "temp"]
    assert features(frame, TRIED[:6], types="n=number") == ["n", "base", "temp"]


@every_table
@pytest.mark.parametrize(
    ("frame", "answered"),
    [
        (GRID.assign(layers=np.arange(12) % 3 + 1), TRIED),
        (pd.DataFrame({"dose": range(1, 13)}), TRIED),
        (pd.DataFrame({"dose": range(1, 13), "plate": ["A", "B"] * 6}), TRIED),
        (GRID.assign(rpm=range(100, 220, 10)), TRIED),
        (GRID, GRID["base"] == "CsF"),
        (GRID.assign(temp=np.arange(12) % 4), np.arange(12) % 4 == 0),
        (GRID.assign(additive=np.where(np.arange(12) == 2, "water", "none")), TRIED),
    ],
)
def test_a_true_factor_stays(features, frame, answered):
    assert features(frame, answered) == list(frame)


def test_a_feature_with_gaps_stays_where_few_rows_are_open():
    frame = pd.DataFrame({"x": random.normal(size=60), "z": np.where(np.arange(60) % 2, np.nan, random.random(60))})
    assert pool_features(frame, np.arange(60) != 1) == ["x", "z"]


def test_notes_beside_answers_are_not_taken_as_the_text():
    notes = np.where(TRIED, [f"meets the criteria, see {n}" for n in range(12)], "")
    frame = pd.DataFrame({"title": [f"a study of topic {n}" for n in range(12)], "note": notes})
    assert pool_features(frame, TRIED, encoder="tfidf") == ["title"]


def test_tried_conditions_are_not_proposed_again_under_another_entry_number():
    frame = pd.concat([GRID.assign(y=np.where(TRIED, np.arange(12), np.nan)), GRID], ignore_index=True)
    campaign = acquire.tune(frame.reset_index(names="entry"), maximize="y", strategy="random", db=":memory:")
    asked = {tuple(trial.parameters.values()) for trial in campaign.ask(7)}
    assert asked == set(GRID[~TRIED].itertuples(index=False))


def test_a_stored_campaign_keeps_its_columns_when_they_come_to_look_like_bookkeeping():
    frame = GRID.assign(y=np.nan, water=np.where(TRIED, 0.5, np.nan))
    acquire.tune(frame, maximize="y")
    campaign = acquire.tune(frame.assign(y=np.where(TRIED, 1, np.nan)), maximize="y")
    assert list(campaign._stored.snapshot().settings.space.parameters) == ["base", "temp", "water"]
