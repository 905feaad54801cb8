"""Writes today's formats into a new folder here: `python make.py NUMBER`. Do that whenever a format changes."""

import json
import os
import sqlite3
import sys
from pathlib import Path

import pandas as pd

import acquire

(folder := Path(__file__).parent / sys.argv[1]).mkdir()
os.chdir(folder)
os.environ["ACQUIRE_DB"], os.getcwd = "stored.db", lambda: "."
rows = pd.DataFrame(
    {"id": [f"{n:03}" for n in range(40)], "size": [n % 13 / 2 for n in range(40)], "coat": ["fur", "down"] * 20}
)
pets = acquire.label(
    rows.assign(label=None), name="pets", batch=10, audit=0.3, set={"steps": 20, "width": 4, "members": 2}
)
for person in ("a", "b"):
    pets.tell({p.id: "cat" if p.row["size"] < 3 else "owl" for p in pets.ask(by=person)}, by=person)
pets.tell(pd.DataFrame({"id": [pets.export()["id"][0]], "label": "dog", "notes": "barks"}))
pets.skip(pets.ask(3, by="a")[0].id)
parameters = {
    "x": {"type": "float", "low": 0.1, "high": 9, "log": True},
    "kind": {"type": "choice", "values": ["a", "b"]},
}
space, table = (
    acquire.tune({"parameters": parameters, "minimize": ["loss"]}),
    acquire.tune(rows.assign(gain=None), maximize="gain"),
)
for campaign in (space, table):
    campaign.tell({trial.id: float(trial.parameters.get("x", 0) + n) for n, trial in enumerate(campaign.ask(6))})
    campaign.ask(1)
space.add([{"x": 2, "kind": "a", "loss": None, "notes": "baseline"}])
offers = acquire.bandit(["x", "y"], name="offers")
offers.tell({choice.id: choice.context["age"] % 2 for choice in offers.choose(pd.DataFrame({"age": range(12)}))[:9]})

models = {}
for campaign, given, column in (
    (pets, {"size": [1, 5], "coat": ["fur", "new"]}, "p_cat"),
    (space, {"x": [1, 5], "kind": ["a", "b"]}, "upper"),
):
    campaign.model().save(f"{campaign.name}-model")
    models[f"{campaign.name}-model"] = given, column, campaign.model().decide(pd.DataFrame(given))[column].tolist()
exports = {c.name: json.loads(c.export().to_json(orient="records")) for c in (pets, space, table, offers)}
Path("expected.json").write_text(json.dumps({"exports": exports, "models": models}))
sqlite3.connect("stored.db").executescript("PRAGMA page_size = 1024; VACUUM")
