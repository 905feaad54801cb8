import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forked import Forked
from helpers import QUICK, animals
from sklearn.metrics import accuracy_score
from torch import nn

import acquire
from acquire.data.files import stream
from acquire.surrogates import Ensemble

SURROGATES = {method["name"]: method["settings"] for method in acquire.methods()["surrogates"]}
TINY = {"steps": 8, "width": 8, "waves": 16, "members": 2, "trials": 2, "leaps": 2, "snapshots": 2, "samples": 1}
SPACE = {
    "parameters": {
        "x": {"type": "float", "low": 0, "high": 2},
        "kind": {"type": "choice", "values": ["a", "b"]},
        "extra": {"type": "int", "low": 1, "high": 3, "when": {"kind": "b"}},
    },
    "maximize": ["gain"],
}


def tiny(name):
    return {key: value for key, value in TINY.items() if key in SURROGATES["ensemble" if name == "auto" else name]}


def finished(rows=None, **options):
    options = {"surrogate": "gp", "budget": 40, "audit": 0.5, "db": ":memory:"} | options
    (campaign := acquire.label(animals() if rows is None else rows, simulate=True, **options)).run()
    return campaign


@pytest.mark.parametrize("name", SURROGATES)
@pytest.mark.usefixtures("short_climbs")
def test_every_surrogate_runs_tunes_and_exports_the_campaigns_own_predictions(name):
    animals().to_csv("pool.csv", index=False)
    campaign = acquire.label("pool.csv", simulate=True, surrogate=name, set=tiny(name), budget=10, batch=10)
    campaign.run()
    own = [proposal for proposal in acquire.resume(budget=15).ask(5) if "prediction" in proposal.reason]
    campaign.model().save("model")
    pd.DataFrame([{"id": proposal.id, **proposal.row} for proposal in own]).to_csv("rows.csv", index=False)
    os.remove("acquire.db")
    os.remove("pool.csv")
    assert Forked("predict", "rows.csv", "--model=model", "--out=out.csv").wait(60) == 0
    found = pd.read_csv("out.csv")
    assert found["id"].tolist() == [p.id for p in own] and found["prediction"].tolist() == [
        p.reason["prediction"] for p in own
    ]
    assert found["confidence"].tolist() == pytest.approx([proposal.reason["confidence"] for proposal in own], abs=1e-4)

    if name not in ("duq", "words"):
        tuning = acquire.tune(SPACE, surrogate=name, set={} if name in ("gp", "auto") else tiny(name), db=":memory:")
        tuning.tell({trial.id: trial.parameters["x"] for trial in tuning.ask(8)})
        (surface := tuning.model()).save("model")
        point = [tuning.ask(1)[0].parameters]
        np.testing.assert_allclose(acquire.load_model("model").predict(point, True), surface.predict(point, True), 1e-4)


def test_a_response_surface_is_in_the_results_units():
    campaign = acquire.tune(SPACE | {"minimize": ["cost"]}, strategy="random", db=":memory:")
    campaign.tell(
        {t.id: {"gain": 100 + 5 * t.parameters["x"], "cost": t.parameters["x"] ** 2} for t in campaign.ask(16)}
    )
    campaign.model().save("model")
    model, rows = acquire.load_model("model"), pd.DataFrame({"kind": "a", "x": [0.5, 1.5, 3]})
    assert model.predict(rows)[:2] == pytest.approx(np.array([[0.25, 102.5], [2.25, 107.5]]), abs=0.15)
    table = model.decide(rows)
    assert (table["cost_lower"] < table["cost_upper"]).all() and table["unusual"].tolist() == [False, False, True]
    with pytest.raises(acquire.InputError, match="no value for 'extra'"):
        model.predict(rows.assign(kind="b"))


def test_it_takes_raw_rows_as_scikit_learn_would():
    rows = animals().assign(
        day=pd.date_range("2024-01-01", periods=90).strftime("%d/%m/%Y"),
        coat=["fur", "down"] * 45,
        note=lambda r: "a small " + r["label"],
    )
    (before := finished(rows, text="note", encoder="tfidf").model()).save("model")
    model = acquire.load_model("model")
    chances = model.predict_proba(rows)
    assert chances == pytest.approx(before.predict_proba(rows)) and list(model.classes_) == ["cat", "dog", "owl"]
    assert accuracy_score(rows["label"], model.predict(rows)) > 0.95 and model.about["audit_rows"] == 20
    for same in (
        rows[:3].iloc[:, ::-1].assign(more=1),
        rows[:3].to_dict("records"),
        rows[:3][model.feature_names_in_].to_numpy(),
    ):
        assert model.predict_proba(same) == pytest.approx(chances[:3], abs=1e-5)
    assert model.predict(rows[:0]).shape == (0,)
    with pytest.raises(acquire.InputError, match="no column 'speed'"):
        model.predict(rows.drop(columns="speed"))


def test_pictures_and_values():
    x = np.random.default_rng(0).random((60, 8, 8))
    (before := finished({"x": x, "y": 1000 + x.mean((1, 2))}, surrogate="auto", set=QUICK).model()).save("model")
    mean, deviation = acquire.load_model("model").predict(x, return_std=True)
    assert (
        mean == pytest.approx(before.predict(x), abs=1e-5) and abs(mean.mean() - 1000.5) < 0.05 and deviation.min() > 0
    )


def test_a_users_network_must_be_passed_again_and_is_never_imported_by_the_folder():
    Path("own_net.py").write_text("import torch\ndef make(shape, outputs): return torch.nn.Linear(shape[0], outputs)")
    for given, network in (
        ({"surrogate": "ensemble", "set": {"network": "own_net:make", "steps": 5}}, "own_net:make"),
        ({"surrogate": Ensemble(network=nn.Linear(2, 3), steps=5)}, nn.Linear(2, 3)),
    ):
        (before := finished(**given).model()).save("model")
        with pytest.raises(acquire.InputError, match="Pass it again"):
            acquire.load_model("model")
        assert acquire.load_model("model", network=network).predict_proba(animals()) == pytest.approx(
            before.predict_proba(animals())
        )


def test_a_damaged_or_newer_folder_is_refused_by_name_and_no_other_is_replaced(cli):
    finished(db=None)
    assert (
        cli("export", "--model=good", "--json").json["about"]["labels"] == 20
        and cli("export", "--model=good").status == 0
    )
    manifest = json.loads(Path("good/model.json").read_text())
    for name, content, message in (
        ("weights.safetensors", "cut", "weights.safetensors has changed"),
        ("model.json", "{", "model.json cannot be read"),
        ("model.json", json.dumps(manifest).replace("owl", "elk"), "model.json has changed"),
        ("model.json", json.dumps(manifest | {"format": 2}), "newer acquire"),
    ):
        shutil.copytree("good", "bad", dirs_exist_ok=True)
        Path("bad", name).write_text(content)
        with pytest.raises(acquire.InputError, match=f"in bad.*{message}"):
            acquire.load_model("bad")
    Path("good/notes.txt").touch()
    assert cli("export", "--model=good").status == 2 and Path("good/notes.txt").exists()
    result = cli("export", "--model=all", "--train-on-all", "--json")
    assert (result.json["about"]["labels"], result.json["about"]["audit_rows"]) == (
        40,
        0,
    ) and "--max-error" in result.err


@pytest.mark.parametrize(
    ("name", "out"), [("a.csv", "o.parquet"), ("a.tsv.gz", "o.xlsx"), ("a.jsonl", "o.csv.gz"), ("a.parquet", "o.jsonl")]
)
def test_a_file_read_in_blocks_gives_what_it_does_whole(name, out, cli, monkeypatch):
    model, rows = finished().model(), animals().assign(id=lambda r: "=" + r["id"], remark=['é, "x"\ny'] * 90)
    model.save("model")
    {
        "a.csv": lambda: rows.to_csv(name, index=False, sep=";", decimal=",", encoding="utf-16"),
        "a.tsv.gz": lambda: rows.to_csv(name, index=False, sep="\t", encoding="cp1252"),
        "a.jsonl": lambda: rows.to_json(name, orient="records", lines=True),
        "a.parquet": lambda: rows.to_parquet(name),
    }[name]()
    monkeypatch.setattr(stream, "_BLOCK", 300)
    monkeypatch.setattr(stream, "_CELLS_AT_ONCE", 300)
    assert len(list(stream.stream_sources(name, ["label", "id"]))) > 3
    assert cli("predict", name, "--model=model", "--out", out, "--json").json["rows"] == 90
    found = stream.read_source(out, ["id"]).table
    assert found.text("id") == rows["id"].tolist()
    assert list(map(float, found.text("p_dog"))) == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-5)


def test_a_fault_late_in_the_file_is_placed_and_leaves_no_output(cli, monkeypatch):
    finished(db=None)
    monkeypatch.setattr(stream, "_BLOCK", 300)
    Path("a.csv").write_text(animals().to_csv(index=False) + "r,1,2,3,4\n")
    result = cli("predict", "a.csv", "--out=o.csv")
    assert result.status == 2 and "line 92 has 5 cells" in result.err and not Path("o.csv").exists()
    assert cli("predict", "a.csv", "--out=a.csv").status == 2
