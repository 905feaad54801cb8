"""The server as a team runs it: on PostgreSQL, with a token, behind nginx with TLS. All of it is on loopback."""

import re
import ssl
from pathlib import Path

import httpx
import pandas as pd
from playwright.sync_api import expect
from servers import Nginx

import acquire

TOKEN = "long+random/token"
MANUAL = Path(__file__).parents[2] / "docs/browser.md"


def test_a_campaign_is_started_and_worked_on_through_the_proxy(postgres, monkeypatch, serve, visit):
    monkeypatch.setenv("ACQUIRE_DB", postgres.new_database())
    # Past 1 MiB, which both nginx and the server would refuse of any other request.
    pd.DataFrame({"T": [20, 40, 60, 80], "remark": "x" * 300_000, "yield": None}).to_csv("plate.csv", index=False)
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with Nginx(location.replace("http://127.0.0.1:8765", serve(TOKEN))) as proxy:
        page = visit(f"{proxy.address}/new?token={TOKEN}", ignore_https_errors=True)
        assert page.url == f"{proxy.address}/new" and page.context.cookies()[0]["secure"]
        page.set_input_files("[name=file]", "plate.csv")
        page.check("text=Plan experiments")
        page.get_by_label("Read remark as").select_option("unused")
        page.click("text=Create the campaign")
        page.click("#start")
        page.click("#more")
        page.locator("[data-target]").first.fill("71")
        page.keyboard.press("Enter")
        expect(page.locator("#progress")).to_contain_text("1 done")
        assert page.faults == [] and acquire.resume().status()["metrics"] == {"yield": 71}

        trusting = ssl.create_default_context(cafile=proxy.certificate)
        with httpx.Client(base_url=proxy.address, verify=trusting, trust_env=False) as robot:
            assert robot.get("/api/campaigns").status_code == robot.post("/new/upload?name=a.csv").status_code == 401
            robot.headers["authorization"] = f"Bearer {TOKEN}"
            (trial,) = robot.post("/api/campaigns/plate/ask", json={"batch": 1}).json()["proposals"]
            tell = {"url": "/api/campaigns/plate/tell", "json": {"answers": {trial["id"]: 90}}}
            assert robot.post(**tell, headers={"origin": "https://other.example"}).status_code == 403
            assert robot.post(**tell).json()["told"]["new"] == 1
            assert "best yield: 90" in robot.get("/").text
    assert not Path("acquire.db").exists()
