"""In real headless Chromium."""

import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import animals, exported, start
from playwright.sync_api import expect, sync_playwright
from servers import Served, chromium

import acquire

MARKUP = "<img src=x onerror=alert(1)></script><b>'\""
SPACE = {
    "parameters": {MARKUP: {"type": "float", "low": 0, "high": 1}, "kind": {"type": "choice", "values": [MARKUP, "b"]}}
}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield chromium(playwright)


@pytest.fixture
def visit(browser):
    """Opens a page as a new person. Its `faults` are console errors and dialogs."""
    contexts = []

    def opened(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.faults = []
        page.on("console", lambda message: page.faults.extend([message.text] * (message.type == "error")))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: page.faults.append(dialog) or dialog.dismiss())
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()


def shown(page):
    expect(page.locator("#item")).to_have_attribute("data-id", re.compile("."))
    return page.get_attribute("#item", "data-id")


def test_two_people_label_by_keyboard_through_a_reload_and_a_restart(visit):
    names = [f"topic {number}" for number in range(149)]
    rows = animals(200).rename(columns={"size": MARKUP}).assign(label=[*names, *[None] * 51])
    campaign, expected = acquire.label(rows, strategy="random", audit=0, batch=8), {}

    def label(page, person, typed, meant):
        id = shown(page)
        page.keyboard.type(typed + "\n")
        expected[id] = meant, person

    with Served() as server:
        ana, ben = (visit(f"{server.address}/campaigns/1/label") for _ in range(2))
        for page, person in ((ana, "ana"), (ben, "ben")):
            page.keyboard.type(f"{person}\n")
        label(ana, "ana", MARKUP, MARKUP)
        for number in range(12):
            label(ana, "ana", f"pic 1{number:02}", f"topic 1{number:02}")
            label(ben, "ben", "TOPIC 7", "topic 7")
        assert MARKUP in ben.inner_text("#item") and ben.inner_text("#guess") == ""
        ben.keyboard.type("<img")
        expect(ben.locator("#choices button").first).to_have_text(MARKUP)
        ben.fill("#answer", "")
        skipped = shown(ben)
        ben.keyboard.press("ArrowRight")
        mistaken = [id for id, (_, person) in expected.items() if person == "ana"][-1]
        expect(ana.locator("#saving")).to_have_text("All saved")
        ana.reload()
        shown(ana)
        ana.keyboard.press("ArrowLeft")
        expect(ana.locator("#item")).to_have_attribute("data-id", mistaken)
        label(ana, "ana", "topic 2", "topic 2")
        expect(ben.locator("#saving")).to_have_text("All saved")
        assert ana.faults == ben.faults == [] and shown(ben)
    label(ben, "ben", "topic 3", "topic 3")
    expect(ben.locator("#saving")).to_contain_text("1 kept in this browser")
    with Served(server.port):
        ben.reload()
        for _ in range(4):
            label(ben, "ben", "topic 4", "topic 4")
        for page in (ana, ben):
            expect(page.locator("#saving")).to_have_text("All saved")
    proposals = [proposal for round in campaign.history()["rounds"] for proposal in round["proposals"]]
    assert {p["id"]: (p["answer"]["label"], p["by"]) for p in proposals if p["state"] == "done"} == expected
    assert len(expected) == 30 and [p["id"] for p in proposals if p["state"] == "skipped"] == [skipped]


def test_number_keys_a_refused_value_the_results_form_and_the_live_report(visit):
    few, values = (
        start(animals(), strategy="random", name=n, budget=2, **o)
        for n, o in (("few", {"classes": "cat,dog"}), ("v", {"task": "regress"}))
    )
    tuning = acquire.tune(SPACE, minimize="loss", name=MARKUP)
    first, second = (campaign.ask()[0].id for campaign in (few, values))
    tuning.ask(3)
    with Served() as server:
        page = visit(f"{server.address}/campaigns/1/label?by=ana")
        shown(page)
        page.keyboard.type("22")
        expect(page.locator("#item")).to_have_text("Nothing is left for you to label.")
        page.goto(f"{server.address}/campaigns/2/label")
        shown(page)
        page.keyboard.type("lots\n")
        expect(page.locator("#problem")).to_contain_text("not a finite number")
        assert shown(page) == second
        page.keyboard.type("2.5\n")
        expect(page.locator("#progress")).to_contain_text("1 of 2 done")
        page = visit(server.address)
        page.click("text=Enter results")
        page.locator("[data-target]").nth(0).fill("0.5")
        page.locator("[data-target]").nth(1).fill("failed")
        page.keyboard.press("Enter")
        expect(page.locator("[data-target]")).to_have_count(1)
        assert MARKUP in page.inner_text("dl")
        page.click("text=Report")
        expect(page.locator(".summary")).to_contain_text("1 trial is done, 1 failed, 1 pending")
        expect(page.locator(".main-svg").first).to_be_visible()
        assert page.faults == []
    assert exported(few)[first] == "dog" and exported(values) == {second: 2.5}


def test_reports_draw_with_the_network_off_and_show_markup_as_text(visit):
    rows = animals().replace("cat", MARKUP).rename(columns={"size": MARKUP})
    labelling = acquire.label(rows, simulate=True, surrogate="gp", audit=0.4, budget=60, name=MARKUP)
    labelling.run()
    labelling.tell({rows["id"][0]: "owl"})
    tuning = acquire.tune(SPACE, minimize="loss", maximize="gain", strategy="random")
    tuning.tell({t.id: {"loss": t.parameters[MARKUP], "gain": t.parameters[MARKUP] ** 2} for t in tuning.ask(7)})
    tuning.tell({tuning.ask(1)[0].id: "failed"})
    (bandit := acquire.bandit([MARKUP, "b"], simulate=pd.DataFrame({MARKUP: [1, 0], "b": [0, 0.5]}), budget=60)).run()
    for source, titles in (
        (
            labelling,
            ["Learning curve", "Reliability", "Confusion", "Class balance", "Map of", "Least sure", "mislabelled"],
        ),
        (
            tuning,
            ["Best loss so far", "Pareto front", "What matters for gain", "Cross-validation", "along kind", "Failures"],
        ),
        (bandit, ["Reward", "Action shares"]),
    ):
        acquire.report(source, "report.html")
        page = visit(Path("report.html").resolve().as_uri(), offline=True)
        assert all(title in page.inner_text("main") for title in titles) and page.faults == []
        assert page.locator(".chart:has(.main-svg)").count() == page.locator(".chart").count() > 1
        assert any(text.startswith(MARKUP[:20]) for text in page.locator("svg text").all_text_contents())
        assert page.locator("main img, main b").count() == 0
