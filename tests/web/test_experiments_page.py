"""The table of experiments in real headless Chromium, as people work in it."""

import random
from itertools import pairwise

import pandas as pd
import pytest
from pages import PHONE, assert_usable
from playwright.sync_api import expect
from tuning_helpers import trials_of

import acquire

MARKUP = "<img src=x onerror=alert(1)>'\""


@pytest.fixture
def screen():
    """A screen of twelve pending reactions, and their ids in the order of the batch."""
    rows = pd.DataFrame({MARKUP: [MARKUP, "THF"] * 8, "T": [t for t in range(20, 100, 10) for _ in "ab"]})
    rows = rows.assign(vial=[f"A{number}" for number in range(16)])
    campaign = acquire.tune(rows, maximize="yield", minimize="waste", ignore="vial", strategy="random", batch=2)
    return campaign, [trial.id for trial in campaign.ask(12)]


def trials(campaign):
    return {trial["id"]: trial for trial in trials_of(campaign)}


def yields(campaign):
    return {id: trial["answer"]["yield"] for id, trial in trials(campaign).items() if "yield" in trial["answer"]}


def cell(page, id, name="yield"):
    return page.get_by_label(f"{name}, Trial {id}", exact=True)


def enter(page, id, text, name="yield"):
    cell(page, id, name).fill(text)
    page.keyboard.press("Enter")


def saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")


def paste(page, id, text, name="waste"):
    cell(page, id, name).evaluate(
        """(input, text) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text/plain", text);
            input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
        }""",
        text,
    )


def test_by_keyboard_results_are_corrected_emptied_skipped_and_given_real_conditions(screen, serve, visit):
    campaign, ids = screen
    page = visit(f"{serve()}/campaigns/1/results")
    cell(page, ids[0]).focus()
    page.keyboard.type("71\n55\n")
    saved(page)
    assert yields(campaign) == {ids[0]: 71, ids[1]: 55} and cell(page, ids[0]).input_value() == "71"
    for key in ("ArrowUp", "Backspace", "ArrowUp", "1", "7", "Tab", "w", "e", "t", "Enter"):
        page.keyboard.press(key)
    saved(page)
    page.reload()
    assert [cell(page, id).input_value() for id in ids[:2]] == ["17", ""] and yields(campaign) == {ids[0]: 17}
    first = page.locator(f"[data-id='{ids[0]}']")
    assert all(text in first.inner_text() for text in ("was 71", f"A{ids[0]}")) and MARKUP in page.inner_text("thead")

    page.get_by_label(f"Change the conditions of Trial {ids[0]}", exact=True).press("Enter")
    enter(page, ids[0], "93.5", "T")
    page.get_by_label(f"Skip Trial {ids[2]}", exact=True).press("Enter")
    expect(page.locator(f"[data-id='{ids[2]}'] .state")).to_have_text("skipped")
    changed, skipped = trials(campaign)[ids[0]], trials(campaign)[ids[2]]
    assert (changed["parameters"]["T"], changed["added"], skipped["state"]) == (93.5, {"notes": "wet"}, "skipped")
    assert f"proposed {changed['proposed']['T']}" in first.inner_text()
    page.keyboard.press("Enter")
    expect(page.locator(f"[data-id='{ids[2]}'] .state")).to_have_text("pending")
    assert_usable(page)


def test_what_is_typed_outlasts_the_tab_and_is_saved_before_more_is_proposed(screen, serve, visit):
    campaign, ids = screen
    closed = visit(address := f"{serve()}/campaigns/1/results", viewport=PHONE)
    cell(closed, ids[0]).fill("71")
    cell(closed, ids[-1]).fill("NA")
    page = closed.context.new_page()
    closed.close()
    page.goto(address)
    expect(page.locator("#saving")).to_have_text("2 rows not saved")
    page.click("#more")
    expect(page.locator("#problem")).to_contain_text("Nothing is proposed until all is saved")
    expect(page.locator("#problem")).to_be_in_viewport(ratio=1)
    expect(cell(page, ids[-1])).to_be_in_viewport()
    assert cell(page, ids[-1]).input_value() == "NA" and "'NA' is no yield" in page.inner_text("#problem")
    assert (len(trials(campaign)), yields(campaign)) == (12, {ids[0]: 71})
    cell(page, ids[-1]).fill("8")
    page.dblclick("#more")
    expect(page.locator("#notes")).to_contain_text("Proposed 2 trials")
    assert (len(trials(campaign)), yields(campaign)) == (14, {ids[0]: 71, ids[-1]: 8})


def test_a_form_left_open_replaces_a_colleagues_result_only_on_purpose_and_both_are_told(screen, serve, visit):
    campaign, ids = screen
    ana, ben = (visit(f"{address}/campaigns/1/results") for address in [serve()] * 2)
    for id in ids[:2]:
        cell(ben, id).fill("50")
        enter(ana, id, "70")
    saved(ana)
    ben.keyboard.press("Enter")
    expect(ben.locator("#problem")).to_contain_text("yield is now 70")
    ben.keyboard.press("Enter")
    ben.locator(f"[data-id='{ids[0]}']").get_by_text("Keep theirs").click()
    expect(ben.locator("#saving")).to_have_text("1 row not saved")
    assert yields(campaign) == dict.fromkeys(ids[:2], 70) and cell(ben, ids[0]).input_value() == "70"
    ben.locator(f"[data-id='{ids[1]}']").get_by_text("Save mine").click()
    saved(ben)
    assert yields(campaign) == {ids[0]: 70, ids[1]: 50}
    ana.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(ana.locator(f"[data-id='{ids[1]}']")).to_contain_text("Changed elsewhere: yield was 70")


def test_cells_are_pasted_by_position_or_by_id_and_never_in_part(screen, serve, visit):
    campaign, ids = screen
    page = visit(f"{serve()}/campaigns/1/results")
    paste(page, ids[-2], "1\r\n2\r\n3\r\n")
    assert "room for 2" in page.inner_text("#problem") and page.inner_text("#saving") == "All saved"
    paste(page, ids[0], "10,5\r\n\r\n30\r\n", "yield")
    paste(page, ids[0], f'id\tYield\tnotes\thumidity\n{ids[5]}\t60\t"two\nlines"\t40\n{ids[4]}\t50\t\t41\n')
    assert "humidity" in page.inner_text("#notes") and yields(campaign) == {}
    page.click("#save")
    saved(page)
    assert yields(campaign) == {ids[0]: 10.5, ids[2]: 30, ids[4]: 50, ids[5]: 60}
    assert trials(campaign)[ids[5]]["added"] == {"notes": "two lines"}


def test_a_context_is_given_beforehand_or_filled_in_with_the_result(serve, visit):
    humidity = {"type": "float", "low": 0, "high": 100, "context": True}
    space = {"parameters": {"humidity": humidity, "T": {"type": "float", "low": 20, "high": 90}}, "maximize": ["yield"]}
    campaign = acquire.tune(space, strategy="random")
    campaign.ask(1)
    page = visit(f"{serve()}/campaigns/1/results")
    cell(page, "0").fill("71")
    cell(page, "0", "humidity").fill("43")
    page.get_by_label("humidity for the next batch").fill("40")
    page.keyboard.press("Enter")
    expect(cell(page, "1", "humidity")).to_have_value("40")
    assert [trial["parameters"]["humidity"] for trial in trials(campaign).values()] == [43, 40]
    assert yields(campaign) == {"0": 71}


def test_a_simulation_has_nowhere_to_type_and_the_home_page_shows_results_as_told(serve, visit):
    rows = pd.DataFrame({"T": [20, 40, 60], "accuracy": [86.38, 12, 3], "loss": [2000, 1001.658, 3000]})
    acquire.tune(rows, maximize="accuracy", minimize="loss", simulate=True, strategy="random", batch=3).run()
    page = visit(serve())
    assert "best accuracy: 86.38\n" in (text := page.inner_text(".card") + "\n") and "best loss: 1001.658\n" in text
    assert_usable(page)
    page.goto(f"{page.url}campaigns/1/results")
    expect(page.locator("[data-id]")).to_have_count(3)
    assert page.locator("input:visible, button:visible").count() == 0


def test_two_people_on_a_bad_link_store_just_what_their_screens_confirm(screen, serve, visit):
    """Each typed value is new. One may be replaced only by a person whose screen showed it."""
    (campaign, ids), chance, address = screen, random.Random(3), serve()
    pages, held = [visit(f"{address}/campaigns/1/results") for _ in range(2)], []
    ids, was_on_screen, typed, fates = ids[:2], {}, [{}, {}], random.Random(1)

    def link(route):
        fate = fates.choice(["lost", "reply lost", "slow", "fine"]) if "yield" in route.request.post_data else "fine"
        if fate == "reply lost":
            route.fetch()
        held.append(route) if fate == "slow" else route.abort() if "lost" in fate else route.continue_()

    for page in pages:
        page.route("**/trials", link)
    for value in map(str, range(1, 17)):
        person, id, move = chance.randrange(2), chance.choice(ids), chance.choice(["type", *["enter"] * 4, "reload"])
        page = pages[person]
        if move == "reload":
            page.reload()
        cell(page, id).focus()
        was_on_screen[value] = {*was_on_screen.get(before := cell(page, id).input_value(), ()), before}
        cell(page, id).fill(value)
        typed[person][id] = value
        if move == "enter":
            page.keyboard.press("Enter")
        while held and fates.random() < 0.5:
            held.pop().continue_()
    for page, mine in zip(pages, typed, strict=True):
        page.unroute_all(behavior="ignoreErrors")
        page.reload()
        cell(page, ids[0]).press("Enter")
        expect(page.locator("#saving")).not_to_have_text("Saving…")
        for id in ids:
            row, now = page.locator(f"[data-id='{id}']"), f"{yields(campaign)[id]:.0f}"
            if row.locator(".unsaved").count():
                assert cell(page, id).input_value() == mine[id] and f"yield is now {now}" in row.inner_text()
            else:
                assert cell(page, id).input_value() == now
    histories = [[*trial["earlier_answers"], trial["answer"]] for trial in map(trials(campaign).get, ids)]
    pairs = [(f"{a['yield']:.0f}", f"{b['yield']:.0f}") for log in histories for a, b in pairwise(log)]
    assert all(old in was_on_screen[new] for old, new in pairs)
