"""What the table of experiments stores for an edit, and what it refuses."""

import html
import re

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import acquire
from acquire.web.server import application
from acquire.web.state import ServerState

SPACE = {
    "parameters": {
        "T": {"type": "float", "low": 20, "high": 120},
        "stir": {"type": "choice", "values": ["on", "off"]},
        "rpm": {"type": "int", "low": 100, "high": 900, "when": {"stir": "on"}},
    },
    "maximize": ["yield"],
}


class Form:
    """One person's open page, which remembers the rows as they last saw them."""

    def __init__(self, id=1):
        self.api, self.address = (
            TestClient(application(ServerState(None, None)), "http://127.0.0.1"),
            f"/campaigns/{id}",
        )
        self.identity = html.unescape(
            re.search('data-identity="(.*?)"', self.api.get(f"{self.address}/results").text)[1]
        )
        self.visit()

    def visit(self, **body):
        self.table = self.api.post(f"{self.address}/trials", json={"identity": self.identity, **body}).json()
        self.rows = {row["id"]: row for row in self.table.get("rows", [])} or getattr(self, "rows", {})
        return self.table

    def edit(self, id, cells, **others):
        keys = {column["name"]: column["key"] for column in self.table["columns"] if column["is_editable"]}
        seen = {"cells": self.rows[id]["cells"], "is_skipped": self.rows[id]["state"] == "skipped"}
        return {"seen": seen, "cells": {keys[name]: text for name, text in cells.items()}, **others}

    def save(self, id, cells, **others):
        return dict(self.visit(edits={id: self.edit(id, cells, **others)})["outcomes"])[id]


def stored(campaign):
    history = campaign.history()
    return {p["id"]: p for p in [*(p for round in history["rounds"] for p in round["proposals"]), *history["unasked"]]}


def asked(space=SPACE, count=3, **options):
    campaign = acquire.tune(space, strategy="random", **options)
    campaign.ask(count)
    return campaign


def test_each_row_is_stored_whole_or_not_at_all_and_no_message_names_a_flag(db):
    campaign, form = asked(count=7), Form()
    typed = ["71,5", "<5", "failed", "NA", "35,125", "lots", "?"]
    edits = {str(id): form.edit(str(id), {"yield": text, "notes": "=cloudy"}) for id, text in enumerate(typed)}
    outcomes = dict(form.visit(edits=edits)["outcomes"])
    assert [(trial["state"], trial["answer"], trial["added"]) for trial in stored(campaign).values()] == [
        ("done", {"yield": 71.5}, {"notes": "=cloudy"}),
        ("done", {"yield": 5, "yield <": 5}, {"notes": "=cloudy"}),
        ("failed", {}, {"notes": "=cloudy"}),
        *[("pending", {}, {})] * 4,
    ]
    assert [form.rows[id]["cells"]["result:yield"] for id in "012"] == ["71.5", "<5", "failed"]
    campaign.tell({"0": ">99"})
    assert "best yield: &gt;99" in form.api.get("/").text
    for id in "3456":
        assert repr(typed[int(id)]) in outcomes[id]["problem"] and "--" not in outcomes[id]["problem"]


def test_results_and_conditions_can_be_corrected_and_taken_back():
    campaign, form = asked(SPACE | {"maximize": ["yield", "purity"]}), Form()
    for cells, state, answer in (
        ({"yield": "70"}, "pending", {"yield": 70}),
        ({"yield": ""}, "pending", {}),
        ({"yield": "70", "purity": "99"}, "done", {"yield": 70, "purity": 99}),
        ({"purity": ""}, "pending", {"yield": 70}),
        ({"purity": "failed"}, "failed", {"yield": 70}),
        ({"purity": "90", "stir": "off", "T": "20"}, "done", {"yield": 70, "purity": 90}),
        ({"yield": "7", "T": "119", "stir": "on", "rpm": "300"}, "done", {"yield": 7, "purity": 90}),
    ):
        assert "problem" not in form.save("0", cells)
        assert (stored(campaign)["0"]["state"], stored(campaign)["0"]["answer"]) == (state, answer)
    trial = stored(campaign)["0"]
    assert trial["parameters"] == {"T": 119, "stir": "on", "rpm": 300} != trial["proposed"]
    assert form.rows["0"]["captions"]["result:yield"] == "was 70"
    for cells in ({"T": ""}, {"T": "NA"}, {"stir": "maybe"}, {"stir": "off", "rpm": "200"}):
        assert form.save("0", cells)["problem"] and stored(campaign)["0"] == trial


def test_only_what_was_on_screen_is_replaced(db):
    campaign, ana, ben = asked(count=4), Form(), Form()
    edit = ana.edit("0", {"yield": "70"})
    for _ in range(2):  # As when the first reply is lost.
        assert "problem" not in dict(ana.visit(edits={"0": edit})["outcomes"])["0"]
    ana.save("1", {"T": "33"})
    ana.save("2", {}, is_skipped=True)
    ana.save("3", {"notes": "cloudy"})
    edits = {id: ben.edit(id, {"yield": "50"}) for id in "0123"}
    outcomes = dict(ben.visit(edits=edits)["outcomes"])
    for id, change in {"0": "yield is now 70", "1": "T is now 33", "2": "now skipped"}.items():
        assert change in outcomes[id]["problem"] and outcomes[id]["disputed"] == ["result:yield"]
    assert [trial["answer"].get("yield") for trial in stored(campaign).values()] == [70, None, None, 50]
    assert stored(campaign)["3"]["added"] == {"notes": "cloudy"} and not stored(campaign)["0"]["earlier_answers"]
    assert "cannot be skipped" in ana.save("3", {}, is_skipped=True)["problem"]
    assert "another campaign" in ana.visit(identity="1 1999-01-01")["error"]


def test_a_tables_own_cells_never_come_back_unannounced():
    rows = pd.DataFrame({"T": [20, 40, 60], "price": [3, 4, 5], "vial": ["A1", "A2", "A3"], "yield": None})
    campaign = acquire.tune(rows, maximize="yield", minimize="price", ignore="vial", strategy="random", budget=1)
    id, form = campaign.ask(1)[0].id, Form()
    assert all("cannot be left empty" in form.save(id, {name: ""})["problem"] for name in ("price", "vial"))
    form.save(id, {}, is_skipped=True)
    other = campaign.ask(1)[0].id
    assert form.save(id, {}, is_skipped=False)["problem"].endswith("Raise the budget.")
    form.save(other, {"yield": "9", "vial": "B7"})
    assert campaign.export()[["vial", "yield", "price"]].values.tolist() == [["B7", 9, 3 + int(other)]]


def test_a_bandits_rewards_are_edited_in_the_same_table():
    bandit = acquire.bandit("a,b", strategy="random")
    first, second = (choice.id for choice in bandit.choose(2))
    form = Form()
    form.visit(edits={id: form.edit(id, {"reward": "1"}) for id in (first, second)})
    assert sorted(choice["reason"]["arrival"] for choice in stored(bandit).values()) == [0, 1]
    form.save(first, {"reward": ""})
    form.save(second, {"reward": "0.5"})
    assert "no reward" in form.save(first, {"reward": "NA"})["problem"]
    assert [choice["answer"] for choice in stored(bandit).values()] == [{}, {"reward": 0.5}]


@pytest.mark.parametrize("route", ["trials", "propose", "upload?name=batch.csv"])
def test_a_simulation_takes_nothing_from_people(route):
    campaign = asked(pd.DataFrame({"T": [20, 40, 60], "yield": [1, 2, 3]}), 1, maximize="yield", simulate=True)
    form, before = Form(), campaign.history()
    edits = {id: form.edit(id, {"yield": "99"}) for id in form.rows}
    body = {"identity": form.identity, "edits": edits} if route == "trials" else {}
    assert "is a simulation" in form.api.post(f"/campaigns/1/{route}", json=body).json()["error"]
    assert campaign.history() == before


def test_a_long_campaign_is_sent_in_parts():
    campaign = asked(count=6)
    campaign.tell(dict.fromkeys("012", 1))
    table = Form().visit(most=1, keep=["2"])
    assert [row["id"] for row in table["rows"]] == ["3", "0", "2"] and table["left_out"] == 3
