import numpy as np
import pandas as pd
import pytest

import acquire
from acquire import InputError


def rows(count=240, right=0.8, seed=0):
    """Three classes in a plane. The machine is right on a share of the rows, and random on the others."""
    random = np.random.default_rng(seed)
    number = random.integers(0, 3, count)
    points = np.array([[0, 0], [5, 0], [0, 5]])[number] + random.normal(size=(count, 2))
    names = np.array(["ant", "bee", "cat"])
    guess = np.where(random.random(count) < right, number, random.integers(0, 3, count))
    columns = {"x": points[:, 0], "y": points[:, 1], "guess": names[guess], "sure": random.random(count).round(2)}
    return pd.DataFrame(columns), pd.Series(names[number])


def start(pool, **keywords):
    keywords = {"suggestions": "guess", "suggestion_confidence": "sure", "db": ":memory:"} | keywords
    return acquire.label(pool, "label", **keywords)


def test_suggestions_give_a_model_for_rows_that_lack_them_and_are_no_answers(tmp_path):
    campaign, (new, truth) = start(rows()[0]), rows(seed=1)
    campaign.model().save(tmp_path / "model")
    model = acquire.load_model(tmp_path / "model")
    assert np.mean(model.predict(new[["x", "y"]]) == truth) > 0.95 > np.mean(new["guess"] == truth)
    assert list(model.predict(new.assign(guess="ant"))) == list(model.predict(new[["x", "y"]]))
    status = campaign.status()
    assert (status["done"], status["known"], status["model_ready"], len(campaign.export())) == (0, 0, True, 0)


def test_a_batch_shows_suggestions_but_never_on_audit_rows(tmp_path):
    pool, truth = rows()
    campaign = start(pool, audit=0.3)
    batch = campaign.ask(10, out=tmp_path / "batch.csv")
    file = pd.read_csv(tmp_path / "batch.csv", index_col="id")
    assert sum("audit" in proposal.reason for proposal in batch) == 3
    for proposal in batch:
        row = int(proposal.id)
        assert list(proposal.row) == ["x", "y"]
        if "audit" in proposal.reason:
            assert "suggestion" not in proposal.reason and file.loc[row, ["guess", "sure"]].isna().all()
        else:
            assert proposal.reason["suggestion"] == file["guess"][row] == pool["guess"][row]
            assert file["sure"][row] == pool["sure"][row]
    assert campaign.tell(tmp_path / "batch.csv")["new"] == 0
    file.assign(label=truth[file.index]).to_csv(tmp_path / "batch.csv")
    assert campaign.tell(tmp_path / "batch.csv")["new"] == 10
    assert list(campaign.export()) == ["id", "x", "y", "label"]


def test_a_fully_labelled_file_is_checked_where_its_labels_are_wrong(tmp_path):
    pool, truth = rows(right=0.85)
    pool = pool.drop(columns="sure").rename(columns={"guess": "label"})
    keywords = {"suggestions": "label", "suggestion_confidence": None, "audit": 0, "db": tmp_path / "a.db"}
    with pytest.raises(InputError, match="--suggestions label to check"):
        acquire.label(pool, "label", db=":memory:")
    picked = [int(proposal.id) for proposal in start(pool, **keywords).ask(20, out=tmp_path / "batch.csv")]
    assert (pool["label"] != truth)[picked].mean() > 3 * (pool["label"] != truth).mean()
    assert list(pd.read_csv(tmp_path / "batch.csv")) == ["id", "x", "y", "label (suggested)", "label"]
    assert start(pool, **keywords).status()["known"] == 0
    with pytest.raises(InputError, match="another pool"):
        start(pool.assign(label="ant"), **keywords)


@pytest.mark.parametrize("strategy", ["bald", "thompson"])
def test_other_strategies_choose_before_any_answer(strategy):
    assert all("prediction" in proposal.reason for proposal in start(rows(40)[0], strategy=strategy).ask(3))


def test_cells_are_spelt_as_the_classes_and_added_rows_may_lack_them():
    pool = rows(12)[0].assign(guess=["ANT", "Bee ", "wasp", ""] * 3)
    campaign = start(pool, classes="ant,bee", audit=0, strategy="random")
    campaign.add(rows(2, seed=1)[0][["x", "y"]])
    campaign.add(rows(1, seed=2)[0].assign(guess="bee"))
    shown = {int(proposal.id): proposal.reason.get("suggestion") for proposal in campaign.ask(15)}
    assert [shown[row] for row in range(15)] == ["ant", "bee", None, None] * 3 + [None, None, "bee"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"suggestions": "gues"}, "no column 'gues'"),
        ({"suggestions": None}, "needs --suggestions"),
        ({"suggestions": "sure", "suggestion_confidence": "guess"}, "not a finite number"),
        ({"suggestions": ["ant"]}, "names a column"),
        ({"classes": "dog,eel"}, "name no class"),
        ({"ignore": "guess"}, "leave it out of"),
        ({"task": "regress"}, "does not go with regression"),
    ],
)
def test_bad_columns_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        start(rows(30)[0], **keywords)
