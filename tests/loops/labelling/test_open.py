"""Pools of each format, and carrying a campaign on."""

import os
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, animals, answer, asked, exported, start

import acquire
from acquire import InputError
from acquire.data.pools import arrays


def test_every_format_gives_the_same_campaign():
    frame = animals(40).drop(columns="id")
    frame.to_csv("a.csv.gz", index=False)
    frame.to_csv("b.tsv", sep="\t", index=False)
    frame.to_csv("c.csv", sep=";", decimal=",", index=False)
    frame.to_excel("d.xlsx", index=False)
    frame.to_parquet("e.parquet")
    frame.to_json("f.jsonl", orient="records", lines=True)
    np.savez("g.npz", x=frame[["size", "speed"]].to_numpy(), y=frame["label"].to_numpy(str))
    histories = []
    for pool in [frame, *sorted(Path().iterdir())]:
        campaign = acquire.label(pool, "label", simulate=True, surrogate="gp", batch=5, budget=10)
        campaign.run()
        histories.append(asked(campaign.history()))
    assert histories == [histories[0]] * 8
    assert [status["name"] for status in acquire.campaigns()] == ["pool", *"abcdefg"]


def test_a_small_array_is_copied_and_grows_by_content():
    x = np.random.default_rng(0).integers(256, size=(30, 2, 2), dtype=np.uint8)
    np.save("x.npy", x[:20])
    acquire.label("x.npy")
    Path("x.npy").unlink()
    campaign = acquire.resume("x")
    assert campaign.add({"x": x[15:], "y": [""] * 14 + ["last"]}) == {"added": 10, "already_there": 5, "answers": 0}
    assert campaign.export().to_numpy().tolist() == [["29", *x[29].ravel(), "last"]]
    with pytest.raises(InputError, match=r"rows of shape \(4,\)"):
        campaign.add(x.reshape(30, 4))


def test_a_big_array_is_referred_to_and_may_move_but_not_change(monkeypatch):
    monkeypatch.setattr(arrays, "COPIED_UP_TO_BYTES", 1000)
    x = np.random.default_rng(0).normal(size=(2000, 20))
    np.save("x.npy", x)
    (first,) = acquire.label("x.npy").ask(1)
    assert Path("acquire.db").stat().st_size < x.nbytes / 2
    os.utime("x.npy", (0, 0))
    assert acquire.resume().ask(pending=True) == [first]

    Path("x.npy").rename("moved.npy")
    with pytest.raises(InputError, match=r"x\.npy, which holds this campaign's rows, is gone"):
        acquire.resume().ask()
    assert acquire.resume().tell({first.id: "kept"})["new"] == 1
    acquire.label("moved.npy", name="x")
    assert exported(acquire.resume()) == {first.id: "kept"}

    np.save("moved.npy", x[::-1])
    with pytest.raises(InputError, match=r"moved\.npy has changed"):
        acquire.resume().ask()


def test_a_pool_may_lack_the_target_once_the_answers_are_described():
    frame = animals().drop(columns="label")
    assert acquire.label(frame, "animal", classes="cat,dog", name="a").status()["open"] == 90
    assert acquire.label(frame, "weight", task="regress", name="b").status()["task"] == "regress"
    with pytest.raises(InputError, match="Did you mean 'label'"):
        acquire.label(animals(), "labl", classes="cat,dog,owl")


def test_flags_left_out_keep_their_values_and_the_others_change():
    frame = animals()
    answer(start(frame, batch=6, budget=30, seed=4), frame)
    campaign = acquire.label(frame.assign(label=None).sample(frac=1), strategy="margin", set={"spread": "top"})
    answer(campaign, frame)
    answer(acquire.resume(surrogate="gp", batch=2, budget=40), frame)
    answer(acquire.resume(surrogate="ensemble", set={"surrogate.members": "2", "width": ""}), frame)
    _, second, third, fourth = campaign.history()["rounds"]
    assert (second["strategy"], len(second["proposals"])) == ("margin", 6)
    assert second["settings"]["surrogate"].items() >= QUICK.items()
    assert (third["surrogate"], third["settings"]["strategy"]["spread"], len(third["proposals"])) == ("gp", "top", 2)
    assert fourth["settings"]["surrogate"].items() >= {"steps": 30, "members": 2, "width": 128}.items()
    assert (campaign.status()["budget"], campaign.status()["seed"]) == (40, 4)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"seed": 1}, "with --seed 0"),
        ({"target": "size"}, "with --target label"),
        ({"id": "size"}, "with --id id"),
        ({"ignore": ["size"]}, "without --ignore"),
        ({"task": "regress"}, "with --task classify"),
        ({"simulate": True}, "without --simulate"),
        ({"pool": animals(seed=5).assign(label=None)}, "another pool"),
        ({"pool": animals()[:-1].assign(label=None)}, "another pool"),
        ({"pool": animals()}, "acquire add"),
        ({"pool": np.eye(3)}, "another pool"),
        ({"test": animals(seed=2)}, "other test rows"),
    ],
)
def test_what_is_fixed_is_refused_by_name(changed, message):
    start(animals(), test=animals(seed=1))
    before = Path("acquire.db").read_bytes()
    with pytest.raises(InputError, match=message):
        acquire.label(**{"name": "pool", "budget": 7, **changed})
    assert Path("acquire.db").read_bytes() == before


def test_the_pool_is_still_recognised_after_it_has_grown_and_been_labelled():
    frame = animals(12)
    grown = frame.assign(label=frame["label"][:2])
    campaign = start(frame[:9])
    campaign.add(grown)
    assert [acquire.label(pool).status()["rows"] for pool in (grown, frame[:9].assign(label=None))] == [12, 12]


def test_test_rows_can_come_later():
    frame = animals()
    answer(start(frame, budget=20), frame)
    campaign = acquire.label(name="pool", test=animals(seed=1).drop(columns="id"))
    assert campaign.status()["needs_grading"]
    assert campaign.ask() == []
    assert campaign.history()["rounds"][0]["metrics"]["accuracy"] > 0.6 and not campaign.status()["needs_grading"]


def test_the_database_comes_from_the_environment_or_stays_in_memory(monkeypatch):
    start(animals(), db=":memory:").ask()
    assert list(Path().iterdir()) == [] == acquire.campaigns()
    monkeypatch.setenv("ACQUIRE_DB", "other.db")
    start(animals())
    assert [path.name for path in Path().iterdir()] == ["other.db"]


def test_types_overrule_what_is_inferred():
    frame = animals(12).assign(dose=range(0, 60, 5), version=["1.2.10", "1.3.11"] * 6)
    with pytest.raises(InputError, match="version=category"):
        start(frame)
    for _ in range(2):
        campaign = start(frame, types="Dose=number, version=category", strategy="random")
    with campaign._database.read() as store:
        assert campaign._stored.pool(store).schema.kinds.items() >= {"dose": "number", "version": "category"}.items()
