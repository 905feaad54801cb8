"""What each release stored still opens, and carries on. The files under `formats` never change."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import acquire

FOLDERS = sorted((Path(__file__).parent / "formats").glob("[0-9]*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def expected(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def test_each_kind_of_campaign_opens_whole_and_carries_on(expected, db):
    for name, before in expected["exports"].items():
        acquire.copy(name, db="stored.db", to=db)
        assert json.loads(acquire.resume(name).export().to_json(orient="records")) == before
    for name, answer in (("pets", "cat"), ("space", 0.5), ("table", 0.5)):
        campaign = acquire.resume(name, db="stored.db")
        batch, done = [*campaign.ask(pending=True), *campaign.ask(1)], campaign.status()["done"]
        campaign.tell({proposal.id: answer for proposal in batch})
        assert len(batch) > 1 and campaign.status()["done"] == done + len(batch)
    assert acquire.resume("offers", db="stored.db").choose({"age": 3})[0].id == "12"


def test_a_database_of_any_format_takes_added_columns(expected):
    campaign = acquire.resume("pets", db="stored.db")
    first = expected["exports"]["pets"][0]
    campaign.tell(pd.DataFrame([first | {"operator": "Ana"}]))
    assert campaign.history()["added"][first["id"]]["operator"] == campaign.export()["operator"][0] == "Ana"


def test_each_exported_model_predicts_as_it_did(expected):
    for folder, (rows, column, values) in expected["models"].items():
        assert acquire.load_model(folder).decide(pd.DataFrame(rows))[column].tolist() == pytest.approx(values, abs=1e-4)
