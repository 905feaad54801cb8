"""From a key to the next item in Chromium while batches are fitted behind it; and the size of a large pool's report."""

import contextlib
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import acquire

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from servers import Served, chromium

ITEMS, SECONDS_TO_THINK = 80, 0.7
# Resolves with the milliseconds from the next key to the first frame that shows another row.
TIMER = """() => { window.took = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
  const [item, before] = [document.getElementById("item"), document.getElementById("item").dataset.id];
  const isNew = () => item.dataset.id && item.dataset.id !== before;
  const look = () => (isNew() ? resolve(performance.now() - timeStamp) : requestAnimationFrame(look));
  requestAnimationFrame(look);
}, { once: true, capture: true })); }"""


def campaign_on(rows: int, **options):
    x = np.random.default_rng(0).standard_normal((rows, 16), np.float32)
    return acquire.label({"x": x, "y": np.where(np.arange(rows) < 100, x[:, 0] > 0, np.nan)}, **options)


def main() -> None:
    logging.getLogger("acquire").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        campaign, times = campaign_on(100_000), []
        with Served() as server, sync_playwright() as playwright:
            page = chromium(playwright).new_page()
            page.goto(f"{server.address}/campaigns/1/label?by=timer")
            page.wait_for_selector("#item dl", timeout=120_000)
            for number in range(ITEMS):
                time.sleep(SECONDS_TO_THINK)
                page.evaluate(TIMER)
                page.keyboard.press("01"[number % 2])
                times.append(page.evaluate("window.took"))
        fitting = sum(sum(round["seconds"].values()) for round in campaign.history()["rounds"][1:])
        print(f"next item: median {np.median(times):.0f} ms, 95th percentile {np.percentile(times, 95):.0f} ms")
        print(f"meanwhile, batches took {fitting:.0f} s of {ITEMS * SECONDS_TO_THINK:.0f} s to fit and choose")
        (large := campaign_on(10**6, name="large", surrogate="gp")).ask()
        acquire.report(large, "report.html")
        print(f"the report of a million rows: {os.path.getsize('report.html') / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
