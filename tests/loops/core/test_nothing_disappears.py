"""Generated batches, with added, renamed and reordered columns: each cell told is exported or named in a note."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from helpers import animals, start
from tuning_helpers import in_memory

import acquire
from acquire.notes import gathered_notes

SPACE = {
    "parameters": {
        "T (°C)": {"type": "int", "low": 20, "high": 120},
        "time (h)": {"type": "float", "low": 1, "high": 9},
    },
    "maximize": ["Yield (%)"],
}
NEW_NAMES = ["notes", "Operator", "humidity", "Bemerkung ü", "=remark", "ID 2", "probability 2", "label 2"]
TEXTS = ["cloudy", "a, b", 'said "no"', "=1+1", "007", "<b>x</b>", "naïve 日本", "two\nlines", "41.5", "-3", "NA"]


def labelling():
    frame = animals(12).assign(**{"weight (kg)": range(100, 112), "site": [f"zoo {n % 4}" for n in range(12)]})
    campaign = start(frame, db=":memory:", strategy="random", types={"weight (kg)": "number"})
    campaign.ask(6, out="batch.csv")
    return campaign, "label", ["size", "weight (kg)"]


def tuning():
    campaign = in_memory(SPACE, strategy="random")
    campaign.ask(6, out="batch.csv")
    return campaign, "Yield (%)", ["T (°C)", "time (h)"]


def bandit():
    campaign = acquire.bandit(["x", "y"], db=":memory:", strategy="random")
    campaign.choose(pd.DataFrame({"age (y)": [31, 58, 44, 23, 67, 39]}), out="batch.csv")
    return campaign, "reward", ["age (y)"]


def retyped(name, chance):
    return chance.choice([name.upper(), f" {name} ", name.replace("°", "").replace(" ", "_"), f"my {name[::-1]}"])


def tell(campaign, table, way):
    if way == "dicts":
        return campaign.tell(table.to_dict("records"))
    if way == "frame":
        return campaign.tell(table)
    if way == "jsonl":
        Path("told.jsonl").write_text("\n".join(map(json.dumps, table.to_dict("records"))))
    elif way == "parquet":
        table.to_parquet("told.parquet")
    else:
        table.to_csv(f"told.{way}", index=False, sep="," if way == "csv" else "\t")
    return campaign.tell(f"told.{way}")


def is_equal(told, exported):
    try:
        return told == exported or (not isinstance(exported, str) and float(told) == pytest.approx(exported))
    except (ValueError, TypeError):
        return False


@pytest.mark.parametrize("kind", [labelling, tuning, bandit])
def test_every_cell_told_is_exported_or_named_in_a_note(kind):
    accepted = 0
    for seed in range(12):
        chance = random.Random(seed)
        campaign, target, editable = kind()
        table = pd.read_csv("batch.csv", dtype=str, keep_default_na=False)
        Path("batch.csv").unlink()
        table[target] = [chance.choice(["", "1", "2", "3"]) for _ in table.index]
        table.loc[chance.randrange(6), chance.choice(editable)] = "77"
        for name in chance.sample(NEW_NAMES, chance.randint(1, 3)):
            table[name] = [chance.choice(["", *TEXTS]) for _ in table.index]
        ids, is_answered = table["id"], table[target] != ""
        table = table.rename(columns={name: retyped(name, chance) for name in chance.sample(editable, seed % 2)})
        table = table.sample(frac=1, axis=1, random_state=seed).sample(frac=1, random_state=seed)
        way, before = ["csv", "tsv", "jsonl", "parquet", "frame", "dicts"][seed // 2], campaign.history()
        try:
            with gathered_notes() as notes:
                tell(campaign, table.reset_index(drop=True), way)
        except acquire.InputError:
            assert campaign.history() == before
            continue
        accepted += 1
        exported, after = campaign.export().set_index("id"), campaign.history()
        proposals = {p["id"]: p for round in after["rounds"] for p in round["proposals"]}
        for row, cells in table.iterrows():
            id = ids[row]
            for name, cell in cells.drop("id").items():
                if id in exported.index:
                    assert not cell or any(is_equal(cell, kept) for kept in exported.loc[id]), (seed, id, name)
                elif name in NEW_NAMES and cell:
                    assert after["added"][id][name] == cell and not is_answered[row]
                    assert any(repr(name) in note and id in note for note in notes), (seed, id, name)
                elif cell == "77":
                    kept = [*after["added"].get(id, {}).values(), *proposals[id].get("parameters", {}).values()]
                    assert any(is_equal(cell, value) for value in kept) and notes, (seed, id, name)
        tell(campaign, table.reset_index(drop=True), way)
        assert campaign.history() == after
    assert accepted >= 10
