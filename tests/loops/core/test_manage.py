import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select

import acquire
from acquire.storage.database import Database
from acquire.storage.tables import metadata
from acquire.web.server import application
from acquire.web.state import ServerState

SPACE = {"parameters": {"x": {"type": "float", "low": 0, "high": 1}}}


def labelling(db, name="pets", answer="cat"):
    pool = pd.DataFrame({"size": np.arange(12) / 2, "label": None})
    campaign = acquire.label(pool, classes=[answer, "dog"], strategy="random", audit=0, name=name, db=db)
    campaign.tell({proposal.id: answer for proposal in campaign.ask(3, by="Ann")[:2]})
    return campaign


def row_counts(db):
    with Database(db).read() as store:
        return [store.connection.scalar(select(func.count()).select_from(table)) for table in metadata.sorted_tables]


def test_a_renamed_campaign_keeps_its_history_and_takes_no_name_in_use(db):
    before = labelling(db).history()
    acquire.bandit(["a", "b"], name="other", db=db)
    assert acquire.rename("pets", "animals", db=db)["name"] == "animals"
    assert acquire.resume("animals", db=db).history() == before | {"name": "animals"}
    with pytest.raises(acquire.InputError, match="named 'other' already"):
        acquire.rename("animals", "other", db=db)


def test_delete_needs_confirming_and_removes_only_its_own_rows(db):
    labelling(db, "kept")
    before, gone = row_counts(db), labelling(db)
    with pytest.raises(acquire.InputError, match="2 answers, 1 pending, its copy of 12 rows"):
        acquire.delete("pets", db=db)
    assert gone.status()["done"] == 2
    assert acquire.delete("pets", yes=True, db=db)["answers"] == 2
    assert row_counts(db) == before

    labelling(db)
    with pytest.raises(acquire.InputError, match="deleted"):
        gone.tell({"0": "cat"})


def test_deleted_answers_cannot_be_read_from_the_file(tmp_path):
    labelling(tmp_path / "a.db", answer="confidential")
    acquire.delete("pets", yes=True, db=tmp_path / "a.db")
    assert b"confidential" not in (tmp_path / "a.db").read_bytes()


def test_a_running_campaign_is_not_deleted(tmp_path):
    def objective(*values, **named):
        with pytest.raises(acquire.InputError, match="A process is running"):
            acquire.delete("space", yes=True, db=tmp_path / "a.db")
        return 1.0

    assert acquire.tune(SPACE, minimize="y", objective=objective, budget=1, db=tmp_path / "a.db").run()["done"] == 1


def test_the_api_follows_renames_and_deletions(tmp_path):
    labelling(db := str(tmp_path / "a.db"))
    client = TestClient(application(ServerState(db, None)), base_url="http://localhost/api/campaigns")
    assert client.post("/pets/rename", json={"new": "animals"}).json()["done"] == 2
    assert client.get("/pets/status").status_code == 404
    assert "would delete" in client.post("/animals/delete").json()["error"]
    assert client.post("/animals/delete", json={"yes": True}).json()["deleted"]["answers"] == 2
    assert client.get("/animals/status").status_code == 404


def test_a_batch_is_a_flat_frame_that_can_be_told_back():
    rows = labelling(":memory:", name="<b>")
    frame = rows.ask(2).to_frame()
    assert list(frame)[:3] == ["id", "round", "size"]
    assert rows.tell(frame.assign(label="dog"))["new"] == 2
    assert "&lt;b&gt;" in rows._repr_html_()
    assert "cat: 2, dog: 2" in rows._repr_html_()

    trials = acquire.tune(SPACE, minimize="y", db=":memory:")
    assert trials.tell(trials.ask(2).to_frame().assign(y=[1.0, 2.0]))["new"] == 2
    bandit = acquire.bandit(["a", "b"], db=":memory:")
    frame = bandit.choose(pd.DataFrame({"age": [30, 40]})).to_frame()
    assert frame[["age", "reason.probabilities"]].to_numpy().tolist() == [[30, "0.5|0.5"], [40, "0.5|0.5"]]
    assert bandit.tell(frame.assign(reward=1))["new"] == 2
