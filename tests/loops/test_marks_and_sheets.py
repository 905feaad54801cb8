"""--missing and --sheet, in labelling and tuning."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import animals

import acquire

RANDOM = ("--strategy=random", "--batch=2")
SCOPE = pd.DataFrame(itertools.product("ABC", [20, 40, 60]), columns=["ligand", "temp"])
SCOPE["yield"] = [10.5, 30, 50, *["PENDING"] * 6]


def workbook(name, **sheets):
    with pd.ExcelWriter(name) as writer:
        for title, frame in sheets.items():
            frame.to_excel(writer, sheet_name=title, index=False)


def test_a_mark_is_suggested_and_then_holds_for_tell_and_add_in_tuning(cli, db):
    SCOPE.to_csv("scope.csv", index=False)
    refused = cli("tune", "scope.csv", "--maximize=yield")
    assert refused.status == 2 and "--missing PENDING" in refused.err
    made = cli("tune", "scope.csv", "--maximize=yield", "--missing=pending", "--missing=-1", *RANDOM, "--json").json
    assert (made["done"] + made.get("known", 0), made["pending"]) == (3, 2)
    pd.read_csv(made["file"]).assign(**{"yield": ["70", "-1.0"]}).to_csv("told.csv", index=False)
    assert cli("tell", "told.csv", "--json").json["told"] == {"new": 1, "corrected": 0, "unchanged": 0, "empty": 1}
    assert acquire.resume().add(SCOPE[3:].assign(ligand="D")[:3])["added"] == 3
    assert cli("tune", "scope.csv").status == 0
    assert sorted(acquire.resume().export()["yield"]) == [10.5, 30, 50, 70]


def test_a_mark_is_suggested_and_then_holds_for_tell_and_add_in_labelling(cli):
    frame = animals(12)
    frame.assign(label=[*frame["label"][:6], *["TODO"] * 6]).to_csv("pool.csv", index=False)
    assert "--missing TODO" in cli("run", "pool.csv").err
    assert cli("run", "pool.csv", "--missing=TODO", *RANDOM, "--json").json["known"] == 6
    campaign = acquire.label("pool.csv")
    first, second = (row.id for row in campaign.ask(pending=True))
    assert campaign.tell({first: "todo", second: "cat"})["empty"] == 1
    campaign.add(animals(3, first=20).assign(label="TODO"))
    assert set(campaign.export()["label"]) == {"cat", "dog", "owl"} and campaign.status()["known"] == 6
    with pytest.raises(acquire.InputError, match="'cat', which is a class"):
        acquire.resume(missing="cat")


def test_a_number_can_be_a_mark_and_tell_takes_one_for_now(cli):
    frame = animals(12).assign(label=[*np.arange(6) + 0.5, *[-999.0] * 6])
    campaign = acquire.label(frame, missing=-999, strategy="random")
    assert (campaign.status()["task"], campaign.status()["known"]) == ("regress", 6)
    Path("told.csv").write_text("id,label\nr7,later\nr8,2\n")
    assert "--missing later" in cli("tell", "told.csv").err
    assert cli("tell", "told.csv", "--missing=later", "--json").json["told"]["empty"] == 1


def test_the_sheet_with_the_target_is_read_and_a_workbook_is_offered(cli):
    notes = pd.DataFrame({"column": ["ligand", "yield"], "meaning": ["which", "how much"]})
    workbook("lab.xlsx", Notes=notes, Data=SCOPE.replace("PENDING", None))
    made = cli("tune", "lab.xlsx", "--maximize=yield", *RANDOM)
    assert "only 'Data' was read" in made.err and "--pending --out lab-batch-1.xlsx" in made.err
    workbook("told.xlsx", Notes=notes, Batch=pd.read_csv("lab-batch-1.csv").assign(**{"yield": 5}))
    assert cli("tell", "told.xlsx", "--json").json["told"]["new"] == 2


def test_a_named_sheet_is_read_and_remembered(cli):
    old, new = animals(6).assign(label=None), animals(9, first=10).assign(label=None)
    workbook("pool.xlsx", Old=old, New=new)
    assert "only 'Old', 'New'" in cli("run", "pool.xlsx", "--sheet=Newer").err
    assert cli("run", "pool.xlsx", "--sheet=new", *RANDOM, "--json").json["open"] == 7
    assert acquire.label("pool.xlsx").add("pool.xlsx", sheet="Old")["added"] == 6

    scope = SCOPE.replace("PENDING", None)
    workbook("lab.xlsx", Old=scope.assign(temp=scope["temp"] + 1), New=scope)
    acquire.tune("lab.xlsx", maximize="yield", sheet="New")
    assert acquire.tune("lab.xlsx").export()["temp"].tolist() == [20, 40, 60]
