from concurrent.futures import Future

import pandas as pd
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import acquire
from acquire.web.report import report_of
from acquire.web.server import application
from acquire.web.state import ServerState

SPACE = {"parameters": {"x": {"type": "float", "low": 0, "high": 1}}, "maximize": ["y"]}


def told(*results):
    campaign = acquire.tune(SPACE, strategy="random")
    campaign.tell(dict(zip((trial.id for trial in campaign.ask(len(results))), results, strict=True)))
    return campaign


def test_an_open_report_shows_a_correction_that_leaves_the_status_as_it_was(serve, visit):
    campaign, page = told(9, 2), visit("about:blank", viewport={"width": 375, "height": 700})
    page.clock.install()
    page.goto(f"{serve()}/campaigns/1")
    expect(page.locator("#freshness")).to_have_text("This page keeps itself up to date.")
    status = campaign.status()
    campaign.tell({"1": 3})
    assert campaign.status() == status
    page.clock.fast_forward(5000)
    page.wait_for_selector(""".chart[data-figure*='"y": [9.0, 3.0]'] .main-svg""")
    assert page.faults == [] and page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_version_follows_all_that_a_report_shows_and_not_the_report_itself(db):
    campaign = acquire.tune(SPACE, strategy="random", db=db)
    versions = [campaign._stored.version()]
    for change in (
        lambda: campaign.ask(3),
        lambda: campaign.tell({"0": 1, "1": 2, "2": 3}),
        lambda: campaign.tell({"0": 1.5}),
        lambda: campaign.tell(pd.DataFrame({"id": ["1"], "y": [2], "notes": ["cloudy"]})),
        lambda: campaign.add(pd.DataFrame({"x": [0.125]})),
        lambda: acquire.resume(db=db, budget=50),
    ):
        change()
        versions.append(campaign._stored.version())
    report_of(campaign)
    assert len(set(versions)) == 7 and campaign._stored.version() == versions[-1]


def test_a_campaign_that_changes_during_each_fit_still_gets_reports_and_they_are_marked(monkeypatch):
    campaign, state, jobs = told(9, 2), ServerState(None, None), []
    monkeypatch.setattr(state.reporting, "start", lambda *_: jobs.append(Future()) or jobs[-1])
    client = TestClient(application(state, None), base_url="http://127.0.0.1")

    def poll(**query):
        return client.get("/campaigns/1/report", params=query).json()

    assert poll() == {"is_busy": True}
    jobs[0].set_result(report_of(campaign))
    campaign.tell({"0": 7})
    late = poll(is_waiting=True)
    assert "with y 9" in late["html"] and late["is_busy"] and poll(shown=late["version"]) == {"is_busy": True}
    jobs[1].set_result(report_of(campaign))
    current = poll(is_waiting=True)
    assert "with y 7" in current["html"] and not current["is_busy"] and poll(shown=current["version"]) == {}
