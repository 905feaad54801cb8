"""Drives the labelling page as a person does, on a clock that the test moves."""

import re

import pandas as pd
from playwright.sync_api import expect

import acquire

# The page judges haste by this clock, so a busy machine changes no test. Its timers still run, only sooner.
CLOCK = """
window.clock = 1000;
performance.now = () => window.clock;
window.realTimeout ??= setTimeout;
window.setTimeout = (work, delay) => realTimeout(work, Math.max(delay / 5, 80));
addEventListener("error", ({ message }) => localStorage.setItem("errors", message));
addEventListener("unhandledrejection", ({ reason }) => localStorage.setItem("errors", reason.stack));
"""
LOOK = """async () => {
  const item = document.querySelector("#item");
  window.clock += 1000;
  for (let tries = 0; !item.dataset.id || item.querySelector("figure > p"); tries++) {
    if (tries > 3000) throw Error(`No row came: ${item.textContent}`);
    await new Promise((resolve) => realTimeout(resolve, 20));
  }
  window.clock += 1000;
  return item.dataset.id;
}"""


def messages(count=30, labels=(), **options):
    """A campaign of texts m0, m1 and so on, whose first rows have these labels. It fits no model."""
    texts = [f"This is message number {row}, with words of its own: {'abcdefg'[row % 7] * 5}" for row in range(count)]
    rows = {"id": [f"m{row}" for row in range(count)], "text": texts, "label": [*labels, *[None] * count][:count]}
    options = {"strategy": "random", "audit": 0, "text": "text", "encoder": "tfidf", "batch": 8} | options
    return acquire.label(pd.DataFrame(rows), "label", **options)


def stored(campaign, target="label"):
    """Each row's answer, or 'skipped'."""
    history = campaign.history()
    proposals = [*(p for round in history["rounds"] for p in round["proposals"]), *history["unasked"]]
    return {p["id"]: p["answer"].get(target, "skipped") for p in proposals if p["state"] != "pending"}


class Person:
    def __init__(self, page, address):
        self.page, self.address = page, address
        if not hasattr(page, "has_clock"):
            page.add_init_script(CLOCK)
            page.has_clock = True
        page.goto(address)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def wait(self, milliseconds=1000):
        self.page.evaluate(f"window.clock += {milliseconds}")

    def look(self):
        """Takes a second over the row on screen, once there is one, and gives its id."""
        return self.page.evaluate(LOOK)

    def type(self, text):
        """Looks at the row, types with no pause, and gives the row's id."""
        id = self.look()
        self.page.keyboard.type(text)
        return id

    def press(self, *keys):
        for key in keys:
            self.wait()
            self.page.keyboard.press(key)

    def click(self, name, within="main"):
        self.wait()
        self[within].locator("button:visible, a:visible").filter(has_text=name).first.click()

    def sees(self, selector, text):
        expect(self[selector]).to_contain_text(text)

    def is_on(self, id):
        expect(self["#item"]).to_have_attribute("data-id", id)

    def saved(self):
        self.wait()
        expect(self["#saving"]).to_have_text(re.compile(r"All saved|^\d+ not saved"))

    def keys(self):
        """The class of each digit, as the page shows them."""
        shown = "all => all.map((option) => [option.ariaKeyShortcuts, option.querySelector('.name').textContent])"
        return {key: name for key, name in self["#choices-all button"].evaluate_all(shown) if key}

    def hold_requests(self):
        """Keeps each request to the queue on the wire, in the list that it gives, until the test lets it go."""
        held = []
        self.page.route("**/queue", lambda route: held.append(route))
        return held

    def until(self, condition):
        for _ in range(3000):
            if condition():
                return
            self.page.wait_for_timeout(10)
        raise AssertionError("It never happened.")
