import numpy as np
import pandas as pd
import pytest

import acquire
from acquire import InputError
from acquire.loops.labelling.class_file import read_class_list

WORDS = {
    "lost_card": ["lost", "card", "stolen", "wallet", "missing"],
    "weather": ["weather", "rain", "sunny", "forecast", "cloud"],
    "music": ["music", "song", "album", "guitar", "playlist"],
}


def texts(count=150, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(list(WORDS), count)
    sentences = [" ".join([*random.choice(WORDS[label], 3), "please", "tell"]) for label in labels]
    return pd.DataFrame({"text": sentences, "label": labels})


def start(pool, classes, **keywords):
    return acquire.label(pool, "label", text="text", encoder="tfidf", classes=classes, db=":memory:", **keywords)


def test_names_give_a_model_before_any_answer(tmp_path):
    campaign, new = start(texts()[["text"]], list(WORDS), audit=0), texts(seed=1)
    campaign.model().save(tmp_path / "model")
    # Half of the rows hold no word of their class's name.
    assert np.mean(acquire.load_model(tmp_path / "model").predict(new[["text"]]) == new["label"]) > 0.95
    assert all(proposal.reason["prediction"] in WORDS for proposal in campaign.ask(3))


def test_descriptions_stand_in_for_meaningless_names():
    codes = {f"c{number}": words[1] for number, words in enumerate(WORDS.values())}
    new = texts(seed=1)
    predicted = start(texts()[["text"]], codes).model().predict(new)
    assert np.mean(predicted == new["label"].map(dict(zip(WORDS, codes, strict=True)))) > 0.95


def test_misleading_names_give_way_to_answers():
    swapped = dict(zip(WORDS, np.roll(list(WORDS), 1), strict=True))
    pool, new = (rows.assign(label=rows["label"].map(swapped)) for rows in (texts(), texts(seed=1)))
    campaign = start(pool, list(WORDS), simulate=True, audit=0, batch=12, budget=12)
    assert np.mean(campaign.model().predict(new) == new["label"]) < 0.05
    campaign.run()
    assert np.mean(campaign.model().predict(new) == new["label"]) > 0.95


def test_untested_names_do_not_steer_the_first_batch():
    batches = [start(texts().assign(label=None), classes, audit=0).ask(8) for classes in (None, list(WORDS))]
    assert [proposal.id for proposal in batches[0]] == [proposal.id for proposal in batches[1]]


def test_names_give_no_model_for_a_table():
    campaign = acquire.label(pd.DataFrame({"x": np.linspace(0, 1, 9)}), classes="low,high", db=":memory:")
    with pytest.raises(InputError, match="no model yet"):
        campaign.model()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffcat: purrs, at times\r\n\r\ndog\r\n"),
        ("a.txt", "cat\tpurrs, at times\ndog\n"),
        ("a.csv", 'name,description\ncat,"purrs, at times"\ndog,\n'),
        ("a.csv", "Our classes\n\nDescription;Intent\npurrs, at times;cat\n;dog\n"),
        ("a.yaml", "cat: purrs, at times\ndog:\n"),
        ("a.json", '[{"name": "cat", "description": "purrs, at times"}, "dog"]'),
    ],
)
def test_a_file_of_classes_reads_alike_in_any_form(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert read_class_list(str(tmp_path / name)) == {"cat": "purrs, at times", "dog": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), ("cat,purrs\ndog,barks\n", "a class or a header"), ("name,about\na,x\na,y\n", "twice")],
)
def test_a_doubtful_file_of_classes_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_class_list(str(tmp_path / "a.csv"))
