"""In real headless Chromium."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import animals, exported, start
from labelling_page import Person
from playwright.sync_api import expect
from servers import Served

import acquire

MARKUP = "<img src=x onerror=alert(1)></script><b>'\""
SPACE = {
    "parameters": {MARKUP: {"type": "float", "low": 0, "high": 1}, "kind": {"type": "choice", "values": [MARKUP, "b"]}}
}


@pytest.mark.slow
def test_answers_outlast_a_killed_server_and_a_reload(visit):
    campaign = start(animals().rename(columns={"size": MARKUP}), strategy="random", classes=[MARKUP, "dog"], budget=20)
    campaign.ask(20, by="ana")
    with Served() as server:
        ana = Person(visit("about:blank"), f"{server.address}/campaigns/1/label")
        ana.page.keyboard.type("ana\n")
        ana.sees("#item", MARKUP)
        meant = {ana.type("1"): MARKUP}
        ana.saved()
        assert ana.page.faults == []
    meant |= {ana.type("2"): "dog", ana.type("1"): MARKUP}
    ana.press("ArrowLeft")
    meant[ana.type("2")] = "dog"
    ana.sees("#saving", "4 kept in this browser")
    with Served(server.port):
        ana.page.reload()
        assert ana.look() not in meant
        ana.saved()
    assert exported(campaign) == meant and len(meant) == 3


@pytest.mark.slow
def test_the_results_form_and_the_live_report(visit):
    tuning = acquire.tune(SPACE, minimize="loss", name=MARKUP)
    tuning.ask(3)
    with Served() as server:
        page = visit(server.address)
        page.click("text=Enter results")
        page.locator("[data-target]").nth(0).fill("0.5")
        page.locator("[data-target]").nth(1).fill("failed")
        page.keyboard.press("Enter")
        expect(page.locator("[data-state=pending]")).to_have_count(1)
        assert MARKUP in page.inner_text("thead")
        page.click("text=Report")
        expect(page.locator(".summary")).to_contain_text("1 trial is done, 1 failed, 1 pending")
        expect(page.locator(".main-svg").first).to_be_visible()
        assert page.faults == []


@pytest.mark.slow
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
