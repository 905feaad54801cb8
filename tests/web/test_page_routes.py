"""What the labelling page's routes store, and for how long a person holds their rows."""

import time

import httpx
import pytest
from helpers import animals
from labelling_page import messages, stored

import acquire


@pytest.fixture
def queue(serve):
    """Visits as the page does, and waits for any rows that are being chosen. A refusal gives its message."""
    with httpx.Client(base_url=f"{serve()}/campaigns/1", trust_env=False) as client:

        def visited(by, move=None, **more):
            reply = client.post("/queue", json={"by": by, "move": move, **more}).json()
            while reply.get("is_choosing"):
                time.sleep(0.06)
                reply = client.post("/queue", json={"by": by, **more}).json() | {"moved": reply["moved"]}
            return reply.get("error", reply)

        visited.client = client
        yield visited


def ids(reply):
    return [item["id"] for item in reply["items"]]


def tell(id, answer, version=0, **more):
    return {"action": "tell", "id": id, "answer": answer, "version": version, **more}


def test_a_hold_is_renewed_while_its_person_is_active_and_ends_an_hour_after(db, queue, minutes_pass):
    campaign = messages(classes="a,b", budget=4)
    hers = ids(queue("ana"))
    for _ in range(3):
        minutes_pass(50)
        assert ids(queue("ben")) == [] and ids(queue("ana")) == hers
    minutes_pass(90)
    assert ids(queue("ana")) == hers  # Nobody came for them meanwhile.
    queue("ana", tell(hers[0], "a"))
    queue("ana", {"action": "undo", "id": hers[0], "version": 1})
    minutes_pass(59)
    assert ids(queue("ana", is_active=False)) == hers and ids(queue("ben")) == []
    minutes_pass(2)
    assert queue("ana", is_active=False)["is_paused"] and ids(queue("ben")) == hers
    # Her page still shows a row. She can no longer set it aside, and her late answer replaces nothing.
    queue("ben", tell(hers[1], "b"))
    queue("ana", {"action": "skip", "id": hers[2], "version": 0})
    assert queue("ana", tell(hers[1], "a"))["recent"][0]["is_opinion"] and stored(campaign) == {hers[1]: "b"}


def test_a_longer_hold_is_not_cut_short(queue, minutes_pass):
    hers = [proposal.id for proposal in messages(classes="a,b", budget=4).ask(by="ana", hold="2d")]
    assert ids(queue("ana")) == hers
    minutes_pass(600)
    assert ids(queue("ben")) == []


def test_a_move_is_stored_once_and_only_on_the_version_that_was_shown(db, queue):
    campaign = messages(classes="a,b")
    id = ids(queue("ana"))[0]
    assert [queue("ana", tell(id, "a"))["moved"] for _ in range(2)] == [1, 1]
    assert "answered “a” under your name" in queue("ana", tell(id, "b"))
    queue("ana", {"action": "undo", "id": id, "version": 1})
    assert "has changed since it was shown" in queue("ana", tell(id, "a")) and stored(campaign) == {}
    queue("ana", tell(id, "a", 2))
    campaign.tell({id: "b"}, by="chief")
    assert "chief has changed it to “b”" in queue("ana", {"action": "undo", "id": id, "version": 3})
    (last,) = queue("ana")["recent"]
    assert last["replaced_by"] == {"by": "chief", "answer": {"label": "b"}} and not last["can_undo"]


def test_an_answer_that_would_be_dropped_or_taken_for_another_is_refused(queue):
    numbers = messages(task="regress")
    id = ids(queue("ana"))[0]
    for typed in ("n/a", "?", "", "35,125"):
        assert isinstance(refusal := queue("ana", {"action": "tell", "id": id, "answer": typed}), str)
        assert "--" not in refusal
    assert queue("ana", {"action": "tell", "id": id, "answer": "2,5"})["undoable"] == [id]
    assert stored(numbers) == {id: 2.5}


def test_an_answer_follows_a_rename_but_a_former_name_is_no_new_class(queue):
    campaign = messages(labels=["kitten", "dog"])
    first, second, third, *_ = ids(queue("ana"))
    queue("ana", tell(first, "kitten"))
    queue("ana", tell(second, "dgo", new_classes=["dgo"]))
    queue("ana", {"action": "undo", "id": second, "version": 1})
    queue("ana", tell(third, "dog"))
    for old, new in (("kitten", "cat"), ("dgo", "dog")):
        assert queue.client.post("/label/rename", json={"target": "label", "old": old, "new": new}).json() == {}
    reply = queue("ana")
    assert reply["classes"] == ["dog", "cat"] and reply["undoable"] == [third, first]
    assert "stands for “cat”" in queue("ana", tell(second, "kitten", 2, new_classes=["kitten"]))
    queue("ana", tell(second, "kitten", 2))
    assert stored(campaign) == {first: "cat", second: "cat", third: "dog"}


def test_a_class_or_a_tag_is_added_to_its_own_targets_list(queue):
    lists = {"label": {"dog": "Barks", "cat": ""}, "marks": "old,big"}
    tasks = {"label": "classify", "marks": "tags", "price": "regress"}
    rows = animals(3).assign(**dict.fromkeys(tasks))
    campaign = acquire.label(rows, list(tasks), task=tasks, classes=lists, missing="-9", strategy="random", audit=0)
    id = ids(queue("ana"))[0]

    def add(target, name):
        return queue.client.post("/label/add", json={"target": target, "name": name}).json().get("error")

    assert add("label", " ant ") is None and add("marks", "wet") is None
    assert "“dog” is on the list" in add("label", "DOG") and "stands for no answer" in add("label", "-9")
    assert "cannot name a tag" in add("marks", "a|b") and "fixed list" in add("price", "high")
    label, marks, _ = (q["classes"] for q in queue("ana", tell(id, {"label": "ant", "marks": "wet"}))["questions"])
    assert [tuple(entry.values()) for entry in label] == [("dog", "1", "Barks"), ("cat", "2", None), ("ant", "3", None)]
    assert marks[2]["name"] == stored(campaign, "marks")[id] == "wet"


def test_a_person_gets_back_only_their_own_skips_and_the_budget_grows_only_as_agreed(queue):
    campaign = messages(classes="a,b", budget=3)
    *hers, his = (proposal.id for proposal in campaign.ask())
    campaign.skip(hers, by="ana")
    campaign.skip(his, by="ben")
    campaign.ask(2, by="ben")
    assert queue("ana", is_active=False)["skipped"] == {"rows": 2, "budget_short": 1}
    assert "less room" in queue.client.post("/label/unskip", json={"by": "ana"}).json()["error"]
    queue.client.post("/label/unskip", json={"by": "ana", "may_raise_by": 5})
    reply = queue("ana")
    assert ids(reply) == hers and reply["budget"] == 4 and stored(campaign) == {his: "skipped"}


def test_notes_replace_nobody_elses_and_a_simulation_takes_nothing(queue):
    campaign = messages(classes="a,b")
    id = ids(queue("ana"))[0]
    for by, text in (("ana", "hers"), ("ben", "his")):
        queue(by, {"action": "note", "id": id, "note": text})
    assert "changed to “hers”" in queue("ana", {"action": "note", "id": id, "note": "from another tab"})
    assert campaign.history()["added"] == {id: {"note": "hers", "note (ben)": "his"}}
    replay = messages(labels=["a", "b"] * 15, simulate=True, name="replay")
    reply = queue.client.post("/../2/queue", json={"by": "ana", "move": tell(replay.ask()[0].id, "a")})
    assert "simulation" in reply.json()["error"] and stored(replay) == {}


def test_a_review_of_several_targets_asks_only_about_those_in_dispute(queue):
    rows = animals(6).assign(label=None, price=None)
    tasks = {"label": "classify", "price": "regress"}
    campaign = acquire.label(rows, list(tasks), task=tasks, strategy="random", audit=0, overlap=1, batch=1, budget=2)
    for by, label in (("ana", "cat"), ("ben", "dog")):
        id = campaign.ask(by=by)[0].id
        campaign.tell({id: {"label": label, "price": 2}}, by=by)
    (item,) = queue("ana", review="first")["items"]
    assert item["known"] == {"price": 2} and item["case"]["others"] == {"ben": {"label": "dog", "price": 2}}
    settle = tell(id, {"label": "dog", "price": 2}, item["version"]) | {"action": "settle"}
    assert queue("ana", settle, review="first")["ending"]["title"] == "No more answers to check"
    assert "has changed since it was shown" in queue("cy", settle | {"answer": {"label": "cat"}})
    assert stored(campaign) == {id: "dog"}
