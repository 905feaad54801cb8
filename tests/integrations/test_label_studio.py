"""Label Studio's exports, laid out as its converter writes them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import animals, exported, start
from PIL import Image

import acquire


def export(tasks, annotations, format):
    """`annotations` has, for each task, each annotator's label and comment, from the earliest on."""
    full, flat = [], []
    for number, (task, given) in enumerate(zip(tasks, annotations, strict=True), 1):
        full.append({"id": number, **task, "annotations": []})
        for who, (label, comment) in enumerate(given, 1):
            stamps = {"created_at": f"2025-01-0{who}T10:00:00Z", "lead_time": 2.5}
            result = [{"from_name": "label", "value": {"choices": [label]}}]
            result += [{"from_name": "comment", "value": {"text": [comment]}}] * bool(comment)
            full[-1]["annotations"].append({"id": who, "completed_by": who, "result": result, **stamps})
            own = {"id": number, "annotator": who, "annotation_id": who, **stamps}
            flat.insert(0, task["data"] | {"label": label, "comment": comment} | own)
    if format == "csv":
        pd.DataFrame(flat).to_csv("export.csv", index=False)
        return "export.csv"
    Path(f"{format}.json").write_text(json.dumps(full if format == "full" else flat))
    return f"{format}.json"


@pytest.mark.parametrize("format", ["full", "min", "csv"])
def test_each_export_gives_the_same_labels_comments_and_second_opinions(format):
    campaign = start(animals(9).drop(columns="id").assign(source="web"), strategy="random", db=":memory:")
    a, b = (proposal.id for proposal in campaign.ask(2, out="tasks.json"))
    tasks = json.loads(Path("tasks.json").read_text())
    file = export(tasks, [[("cat", "blurry"), ("dog", "barks")], [("owl", ""), ("owl", "")]], format)
    for _ in range(2):
        campaign.tell(file)
        assert exported(campaign) == {a: "cat", b: "owl"}
        assert campaign.history()["added"] == {a: {"comment": "blurry", "comment (annotator 2)": "barks"}}
        assert [campaign.status()["agreement"][key] for key in ("pairs", "conflicts")] == [2, 1]
    campaign.tell({a: "dog"})
    campaign.tell(Path(file).rename(f"later-{file}"))
    assert exported(campaign)[a] == "dog" and campaign.status()["agreement"]["conflicts"] == 0


def test_a_constant_or_common_value_is_no_sign_of_the_right_row():
    frame = animals(12).drop(columns=["id", "speed"]).assign(source="web", is_new=["yes"] * 11 + ["no"])
    campaign = start(frame, db=":memory:")
    with pytest.raises(acquire.InputError, match="is not the pool's row"):
        campaign.tell(frame[:4].assign(id=[4, 5, 6, 7]))


def test_pictures_go_out_as_urls_and_come_back_unedited(monkeypatch):
    Path("pics").mkdir()
    for number in range(2):
        Image.new("L", (8, 8), number).save(f"pics/a {number}.png")
    monkeypatch.setenv("LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT", ".")
    campaign = acquire.label("pics", encoder="pixels", strategy="random", db=":memory:")
    campaign.ask(2, out="tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    assert {task["data"]["image"] for task in tasks} == {f"/data/local-files/?d=pics/a%20{n}.png" for n in range(2)}
    assert campaign.tell(export(tasks, [[("cat", "")]] * 2, "csv"))["new"] == 2 and not campaign.history()["added"]
