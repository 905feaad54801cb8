"""Two people do seeded random things over a bad link. What is stored is what their screens confirmed."""

import os
import random

import pytest
from labelling_page import messages, stored

CLASSES = ["spam", "not spam", "2fa problem"]
SCREEN = """() => (window.clock += 1000, {
  id: document.querySelector("#item").dataset.id,
  recent: [...document.querySelectorAll("#recent-list button")].map((entry) =>
    ({ id: entry.value, said: entry.querySelector("b").textContent, isSaved: entry.dataset.state === "saved" })),
})"""


class Link:
    """Stands between a page and the server. A slow link keeps a request until it is set again."""

    def __init__(self, page):
        self.state, self._kept = "up", []
        page.route("**/queue", self._carry)

    def set(self, state):
        self.state, kept, self._kept = state, self._kept, []
        for route in kept:
            route.continue_()

    def _carry(self, route):
        if self.state == "slow":
            self._kept.append(route)
        elif self.state == "up":
            route.continue_()
        else:
            if self.state == "loses replies":
                route.fetch()
            route.abort()


def act(someone, screen, meant, choose):
    """Does one thing to the row on screen. `meant` has each row's answers, of which the last should be stored."""
    keyboard, id, recent = someone.page.keyboard, screen["id"], screen["recent"]
    what = choose(["key", "key", "click", "double click", "type", "junk", "skip", "undo", "change"])
    print(what, id)  # For a failure's report.
    if what == "key":
        keyboard.press("1")
        meant[id] = ["spam"]
    elif what in ("click", "double click"):
        meant[id] = [choose(CLASSES)]
        box = someone["#choices button"].nth(CLASSES.index(meant[id][0])).bounding_box()
        someone.page.mouse.click(box["x"] + 9, box["y"] + 9, click_count=1 if what == "click" else 2)
    elif what == "type":
        meant[id] = [choose(CLASSES)]
        keyboard.type(f"{meant[id][0]}\n")
    elif what == "junk":
        keyboard.type(choose(["10\n", "11\n", "pam\n\n", "\n"]))
        keyboard.press("Escape")
    elif what == "skip":
        keyboard.press("ArrowRight")
        meant[id] = ["skipped"]
    elif what == "undo" and recent:
        keyboard.press("ArrowLeft")
        someone.is_on(undone := recent[0]["id"])
        meant[undone].pop()
        if meant[undone]:
            someone.press("ArrowRight")  # Keeps the answer that came back.
    elif what == "change" and recent:
        changed = choose(recent)["id"]
        someone[f"#recent-list button[value={changed}]"].press("Enter")
        keyboard.type("no\n")
        meant[changed] = [*(said for said in meant[changed] if said not in ("skipped", "not spam")), "not spam"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ACQUIRE_PAGE_SEEDS", 1))))
def test_the_stored_answers_are_those_that_the_screens_confirmed(person, seed):
    campaign, choose = messages(120, classes=CLASSES, batch=12), random.Random(seed).choice
    people = [person("ana"), person("ben")]
    links, meant = [Link(someone.page) for someone in people], [{}, {}]
    for someone in people:
        someone.look()
    for _ in range(50 if seed else 30):  # The suite runs only the first seed.
        someone, link, theirs = choose(list(zip(people, links, meant, strict=True)))
        what, screen = choose(["act"] * 12 + ["link"] * 3 + ["reload"]), someone.page.evaluate(SCREEN)
        print(people.index(someone), link.state, what)
        now = stored(campaign)
        for entry in screen["recent"]:
            assert entry["said"] == theirs[entry["id"]][-1]
            assert not entry["isSaved"] or entry["said"] == now[entry["id"]]
        if what == "link":
            link.set(choose(["up", "slow", "loses requests", "loses replies"]))
        elif what == "reload":
            link.set("up" if link.state == "slow" else link.state)
            someone.page.reload()
        else:
            if not screen["id"]:
                link.set("up")
                someone.look()
                screen = someone.page.evaluate(SCREEN)
            act(someone, screen, theirs, choose)
    for someone, link in zip(people, links, strict=True):
        link.set("up")
        someone.saved()
        someone.sees("#saving", "All saved")
    hers, his = ({id: answers[-1] for id, answers in theirs.items() if answers} for theirs in meant)
    assert stored(campaign) == hers | his and not hers.keys() & his.keys()
    proposals = [proposal for round in campaign.history()["rounds"] for proposal in round["proposals"]]
    assert all(p["by"] == ("ana" if p["id"] in hers else "ben") for p in proposals if p["answer"])
    assert len(stored(campaign)) > 10
