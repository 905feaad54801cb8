import numpy as np
import pandas as pd
import pytest

import acquire
from acquire import InputError

TRUTH = np.repeat(["cat", "kitten", "dog"], 10)
POOL = pd.DataFrame({"size": np.arange(30) / 2, "label": np.where(np.arange(30) % 5 == 0, TRUTH, None)})
TEST = pd.DataFrame({"size": [1.2, 6.2, 7.2, 12.2], "label": ["cat", "kitten", "kitten", "dog"]})


def started(db=":memory:", **options):
    campaign = acquire.label(POOL, strategy="random", surrogate="gp", audit=0, db=db, **options)
    campaign.tell({p.id: TRUTH[int(p.id)] for p in campaign.ask(18, by="Ann")}, by="Ann")
    return campaign


def test_a_merge_reaches_answers_known_labels_test_rows_and_classes(db):
    campaign = started(db, test=TEST, classes="cat,kitten,dog")
    before = campaign.export().set_index("id")["label"]
    change = campaign.relabel("Kitten", "cat")
    assert (change["rows"], change["test_rows"]) == ((before == "kitten").sum(), 2)
    assert campaign.export().set_index("id")["label"].equals(before.replace("kitten", "cat"))

    again = acquire.label(POOL, test=TEST, db=db)
    (late,) = again.ask(1)
    status = again.status()
    assert status["classes"] == before.replace("kitten", "cat").value_counts().to_dict()
    assert (status["quality"]["value"], status["people"]["Ann"]["answers"]) == (1, 18)
    assert again.model().classes_.tolist() == ["cat", "dog"]
    again.tell({late.id: "kitten"})  # From a batch that was handed out before.
    assert "kitten" not in again.status()["classes"]

    history = again.history()
    merged = next(p for p in history["rounds"][0]["proposals"] if TRUTH[int(p["id"])] == "kitten")
    assert (merged["earlier_answers"], merged["answer"], merged["by"]) == (
        [{"label": "kitten"}],
        {"label": "cat"},
        "Ann",
    )
    assert history["relabelled"] == [change]


def test_two_classes_can_swap_names():
    campaign = started()
    before = campaign.export()["label"]
    for old, new in (("cat", "spare"), ("dog", "cat"), ("spare", "dog")):
        campaign.relabel(old, new)
    assert campaign.export()["label"].equals(before.replace({"cat": "dog", "dog": "cat"}))
    assert campaign.status()["classes"]["dog"] == (before == "cat").sum()


def test_a_merge_settles_only_the_conflicts_between_its_classes():
    campaign = acquire.label(POOL, strategy="random", audit=0, overlap=1, db=":memory:")
    first, second = (proposal.id for proposal in campaign.ask(2, by="Ann"))
    campaign.tell({first: "cat", second: "kitten"}, by="Ann")
    campaign.ask(2, by="Bob")
    campaign.tell({first: "kitten", second: "dog"}, by="Bob")
    campaign.relabel(["cat", "kitten"], "feline")
    assert campaign.review(0)["conflicts"] == [
        {"id": second, "answer": "feline", "by": "Ann", "others": {"Bob": "dog"}}
    ]
    assert campaign.status()["agreement"]["share"] == 0.5


def test_a_split_asks_again_for_a_row_of_each_cluster_first(db):
    sizes = np.concatenate([np.repeat([0, 50, 100], 6) + np.arange(18) / 9, [200, 201, 202]])
    pool = pd.DataFrame({"size": sizes, "label": ["pet"] * 18 + ["car", None, None]})
    campaign = acquire.label(pool, strategy="random", audit=0, budget=1, test=pool[17:19], db=db)
    assert campaign.relabel("pet", into="pet,fish,bird")["rows"] == 18
    status = acquire.label(pool, db=db).status()
    assert [status[key] for key in ("pending", "known", "open", "classes")] == [
        18,
        1,
        2,
        {"bird": 0, "fish": 0, "pet": 0, "car": 1},
    ]

    batch = campaign.ask(3)
    assert sorted(int(proposal.id) // 6 for proposal in batch) == [0, 1, 2]
    assert campaign.ask(pending=True)[:3] == batch
    campaign.tell({proposal.id: "fish" for proposal in batch[:2]})
    campaign.skip(batch[2].id)
    assert len(campaign.ask(100)) == 15 + 1
    assert campaign.history()["unasked"][0]["earlier_answers"] == [{"label": "pet"}]
    assert campaign.status()["quality"] is None  # The test set had the old class.


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["kiten", "cat"], "Did you mean 'kitten'"),
        (["cat"], "an old class and a new one"),
        (["cat", "a,b"], "--into"),
        (["cat", "kitten", "dog"], "from 2 to"),
    ],
)
def test_a_refusal_changes_nothing(classes, message):
    campaign = started(classes="cat,kitten,dog")
    before = campaign.history()
    with pytest.raises(InputError, match=message):
        campaign.relabel(*classes)
    assert campaign.history() == before


def test_from_the_command_line(cli):
    started("acquire.db", find="kitten")
    assert cli("relabel", "cat", "kitten", "feline", "--json").json["find"] == "feline"
    assert "are pending" in cli("relabel", "dog", "--into", "hound,pug").out
    assert "Relabelled 'cat', 'kitten' as 'feline'" in cli("history").out
    cli("rename", "pool", "pets")
    assert "Deleted the labelling campaign 'pets'" in cli("delete", "pets", "--yes").out
