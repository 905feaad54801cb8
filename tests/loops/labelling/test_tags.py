"""Campaigns whose answers are sets of tags."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import asked, exported, truth
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import acquire
from acquire import InputError
from acquire.evaluation.tag_metrics import effective_trials, f1_bounds, tag_metrics

TAGS = ["big", "fast", "rare"]


def things(rows=150, seed=0):
    """Each tag follows one column."""
    x = np.random.default_rng(seed).normal(size=(rows, 3)).round(3)
    labels = ["|".join(np.array(TAGS)[has]) or "none" for has in x > [0, 0.5, 1.5]]
    return pd.DataFrame(x, columns=list("uvw")).assign(id=[f"r{row}" for row in range(rows)], label=labels)


def start(frame=None, **options):
    return acquire.label((things() if frame is None else frame).assign(label=None), task="tags", **options)


def finished(frame=None, **options):
    options = {"task": "tags", "simulate": True, "budget": 60, "audit": 0.3} | options
    (campaign := acquire.label(things() if frame is None else frame, **options)).run()
    return campaign


def indicators(labels):
    return pd.Series(list(labels)).str.get_dummies("|").reindex(columns=TAGS, fill_value=0)


@pytest.mark.parametrize(
    "typed", [["b", "a"], ("a", "b", "a"), {"a", "b"}, np.array(["a", "b"]), " B | a ", "a, b", "['a', 'b']"]
)
def test_tags_are_the_same_however_they_come(typed):
    frame = things(4).assign(label=["a", "b|a", None, None])
    told = pd.DataFrame({"id": ["r2", "r3"], "label": [typed, "none" if isinstance(typed, str) else []]})
    told.to_json("t.jsonl", orient="records", lines=True)
    told.to_parquet("t.parquet")
    told.to_csv("t.csv", index=False)
    for given in (truth(told), told, "t.jsonl", "t.parquet", "t.csv"):
        (campaign := acquire.label(frame, task="tags", db=":memory:")).tell(given)
        assert exported(campaign) == {"r0": "a", "r1": "a|b", "r2": "a|b", "r3": "none"}
    assert campaign.status()["classes"] == {"a": 3, "b": 2}


@pytest.mark.parametrize(("typed", "said"), [("a|none", "neither"), ("a|z", "not one of"), ("x, y", "one tag or")])
def test_a_doubtful_cell_is_refused_and_nothing_is_stored(typed, said):
    campaign = start(classes="a,b")
    with pytest.raises(InputError, match=said):
        campaign.tell({"r0": "a", "r1": typed})
    assert not exported(campaign)


@pytest.mark.parametrize(
    "options",
    [
        {"find": "big"},
        {"until": "error=0.1"},
        {"suggester": "cat"},
        {"strategy": "margin"},
        {"strategy": "epig", "surrogate": "gp"},
        {"surrogate": "words"},
        {"classes": ["a|b", "c"]},
        {"classes": ["None", "c"]},
    ],
)
def test_what_does_not_go_with_tags_is_refused_before_anything_is_stored(options):
    with pytest.raises(InputError, match="tag"):
        start(**options)
    assert not acquire.campaigns()


def test_the_grade_and_the_exported_model_agree_with_scikit_learn(db, cli):
    test = things(200, seed=1)
    campaign = finished(test=test, audit=0)
    campaign.model().save("model")
    model, status = acquire.load_model("model"), campaign.status()
    predicted = model.predict(test)
    assert list(model.classes_) == TAGS
    assert list(predicted) == [list(model.classes_[row]) for row in model.predict_proba(test) > 0.5]
    pair = indicators(test["label"]), indicators(map("|".join, predicted))
    assert status["quality"]["value"] == pytest.approx(f1_score(*pair, average="micro"))
    assert status["metrics"]["macro_f1"] == pytest.approx(f1_score(*pair, average="macro"))
    assert status["quality"]["value"] > 0.85
    test.to_csv("rows.csv", index=False)
    assert cli("predict", "rows.csv", "--out", "out.csv").status == 0
    assert list(pd.read_csv("out.csv")["prediction"]) == ["|".join(tags) or "none" for tags in predicted]
    assert "does not go with tags" in cli("predict", "rows.csv", "--out", "out.csv", "--coverage", 0.9).err
    assert "f1 " in cli("status").out


def test_the_interval_of_f1_holds_at_its_rate_when_a_rows_tags_go_wrong_together():
    random = np.random.default_rng(0)

    def rows(count):
        has = random.random((count, 5)) < 0.4
        flipped = random.random((count, 5)) < np.where(random.random((count, 1)) < 0.2, 0.7, 0.02)
        return [["|".join(np.array(list("abcde"))[row]) or "none" for row in each] for each in (has ^ flipped, has)]

    true = tag_metrics(*rows(10_000))["f1"]
    bounds = [f1_bounds(tag_metrics(*p)["f1"], effective_trials(*p), 0.025) for p in map(rows, [20] * 300)]
    assert np.mean([low <= true <= high for low, high in bounds]) >= 0.95
    assert np.mean([high - low for low, high in bounds]) < 0.45


def test_a_rare_tag_gets_more_labels_than_at_random():
    counts = [
        finished(things(600), audit=0, budget=80, strategy=strategy, db=":memory:").status()["classes"]["rare"]
        for strategy in ("auto", "random")
    ]
    assert counts[0] > 2 * counts[1]


def test_a_campaign_that_is_opened_afresh_each_round_asks_the_same():
    whole, labels = finished(name="whole", batch=10, budget=30), truth(things())
    start(name="parts", batch=10, budget=30, audit=0.3)
    while batch := acquire.resume("parts").ask():
        acquire.resume("parts").tell({proposal.id: labels[proposal.id] for proposal in reversed(batch)})
    assert asked(acquire.resume("parts").history()) == asked(whole.history())


@pytest.mark.parametrize("options", [{"surrogate": "gp", "strategy": "bald"}, {"surrogate": LogisticRegression()}])
def test_a_surrogate_for_classes_is_fitted_for_each_tag(options):
    model, test = finished(budget=40, audit=0, **options).model(), things(seed=1)
    assert f1_score(indicators(test["label"]), indicators(map("|".join, model.predict(test))), average="micro") > 0.8
    if "strategy" in options:
        model.save("model")
        assert acquire.load_model("model").predict_proba(test) == pytest.approx(model.predict_proba(test))


def test_named_tags_give_a_model_of_texts_before_any_answer():
    texts = [f"my {first} and {second} is late" for first in ("card", "loan", "parcel") for second in ("fee", "pin")]
    pool = pd.DataFrame({"id": range(24), "text": texts * 4})
    model = start(pool, text="text", encoder="tfidf", classes="card,loan,fee").model()
    chances = pd.DataFrame(model.predict_proba(pool[:6]), columns=model.classes_)
    assert chances["loan"][2:4].min() > chances["loan"].drop([2, 3]).max()


def test_evaluate_grades_a_model_that_reads_words_and_its_file_of_predictions(cli):
    pool = things(60).assign(text=lambda frame: "so " + frame["label"].str.replace("|", " and "))
    pool = pool.drop(columns=list("uvw"))
    campaign = finished(pool, text="text", encoder="tfidf", budget=20, test=pool)
    campaign.model().decide(pool).to_csv("out.csv", index=False)
    graded = [acquire.evaluate(), acquire.evaluate(predictions="out.csv", test=pool, task="tags")]
    assert [found["results"][0]["f1"] for found in graded] == [pytest.approx(campaign.status()["metrics"]["f1"])] * 2
    assert "one --target" in cli("compare", "out.csv", "--target=a", "--target=b").err


def test_review_the_report_and_the_whole_export_know_tags():
    frame = things()
    wrong = frame["u"].idxmax()
    known = frame.assign(label=frame["label"].where((frame.index < 100) | (frame.index == wrong)))
    known.loc[wrong, "label"] = "none"
    campaign = acquire.label(known, task="tags", test=things(40, seed=1))
    assert campaign.review(1)["suspects"][0]["id"] == f"r{wrong}"
    every = campaign.export(all=True)
    assert (every["label"] == frame["label"])[every["source"] == "model"].mean() > 0.7
    assert "micro F1" in " ".join(acquire.report(campaign, "report.html"))
    assert "added wrongly" in Path("report.html").read_text()


def test_relabel_changes_one_tag_within_each_answer():
    campaign = acquire.label(things(5).assign(label=["a|b", "b|c", "c", None, None]), task="tags")
    campaign.tell({"r3": "a|c"})
    assert campaign.relabel("a", "b")["rows"] == 2
    campaign.tell({"r4": ["a", "d"]})
    assert exported(campaign) == {"r0": "b", "r1": "b|c", "r2": "c", "r3": "b|c", "r4": "b|d"}
    with pytest.raises(InputError, match="cannot name a tag"):
        campaign.relabel("b", "x|y")
    campaign.relabel("c", into="e,f")
    assert {proposal.id for proposal in campaign.ask(pending=True)} == {"r1", "r2", "r3"}


def test_groups_stay_on_one_side_of_the_audit():
    frame = things().assign(customer=np.arange(150) // 3)
    status = finished(frame, group="customer").status()
    assert status["quality"]["groups"] == status["audited"] > 10


def test_the_prompt_takes_tags_and_an_undo(cli, monkeypatch):
    from acquire.cli.prompt import Prompt

    campaign = start(batch=2, budget=2)
    monkeypatch.setattr("sys.stdin", io.StringIO("a\nundo\nb | a\nnone\n"))
    Prompt(campaign).run()
    assert sorted(exported(campaign).values()) == ["a|b", "none"]


@pytest.mark.parametrize("task", ["tags", None])
def test_label_studios_multiple_choices_are_tags(task):
    def annotated(id, *choices):
        result = [{"from_name": "label", "type": "choices", "value": {"choices": choices}}] if choices else []
        return {"data": {"acquire_id": id}, "annotations": [{"id": 1, "result": result}]}

    Path("export.json").write_text(json.dumps([annotated("r0", "b", "a"), annotated("r1", "a"), annotated("r2")]))
    (campaign := acquire.label(things().assign(label=None), task=task)).tell("export.json")
    campaign.tell("export.json")
    assert exported(campaign) == {"r0": "a|b", "r1": "a", "r2": "none"}
    with pytest.raises(InputError, match="--task tags"):
        acquire.label(things().assign(label=None), task="classify", name="one").tell("export.json")
