"""The labelling page shows a person what they need, for each kind of row and each ending."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import animals
from labelling_page import Person, messages, stored
from PIL import Image
from playwright.sync_api import expect

import acquire

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
NAMELESS = """() => [...document.querySelectorAll("main :is(button, input, a, img, [role=listbox])")]
  .filter((e) => e.checkVisibility())
  .filter((e) => !(e.ariaLabel || e.alt || e.labels?.length || e.hasAttribute("aria-labelledby") || e.textContent.trim()
    || e.querySelector("[alt]")))
  .map((e) => e.outerHTML)"""


def is_usable(someone):
    """Whether the page fits the screen, and each control has a name for a screen reader."""
    assert someone.page.evaluate(NAMELESS) == []
    return someone.page.evaluate("document.documentElement.scrollWidth") <= someone.page.viewport_size["width"]


def test_the_page_says_what_is_asked_and_one_key_accepts_a_hint_that_audit_rows_lack(person):
    names = {f"topic {number}": f"About {number}" for number in range(150)}
    rows = animals(170).assign(label=[*list(names)[:12] * 2, *[None] * 146], machine="topic 77")
    campaign = acquire.label(
        rows, classes=names, instructions="Read it all.", suggestions="machine", surrogate="gp", audit=0.4, batch=12
    )
    reasons, ana = {proposal.id: proposal.reason for proposal in campaign.ask()}, person()
    ana.sees("#instructions", "Read it all.")
    ana.sees("#asked", "Choose the class for “label”")
    expect(ana["#choices-all button"]).to_have_count(150)
    ana.sees("#choices-all button >> nth=149", "topic 149About 149")
    meant = {}
    while len(set(meant.values())) < 2:
        id = ana.look()
        likeliest = ana["#choices-likeliest .name"].all_inner_texts()
        if "audit" in reasons[id]:
            assert likeliest == [] and ana["#guess"].inner_text() == ""
            ana.press("Enter", "/", "ArrowDown", "ArrowDown", "Enter")
        else:
            assert likeliest == reasons[id]["likeliest"] and likeliest[0] == reasons[id]["prediction"]
            ana.page.keyboard.type("\n\n")
        meant[id] = "topic 1" if "audit" in reasons[id] else "topic 77"
    ana.click("Edit the instructions")
    ana["#dialog textarea"].fill("<b>Skim</b> it.")
    ana.click("Save", "#dialog")
    ana.sees("#instructions", "<b>Skim</b> it.")
    ana.saved()
    assert stored(campaign) == meant and is_usable(ana)


def test_an_enter_after_a_digit_accepts_no_suggestion_and_guesses_are_shown_by_campaign(person):
    rows = animals(6).assign(label=None, machine="dog")
    campaign = acquire.label(rows, classes="cat,dog", suggestions="machine", strategy="random", audit=0)
    campaign.ask()
    ana = person()
    ana["#guesses"].check()
    first = ana.type("1")
    ana.press("Enter")
    ana.sees("#remark", "only ended the digit")
    ana.saved()
    assert stored(campaign) == {first: "cat"}
    second = ana.type("\n")
    ana.saved()
    assert stored(campaign) == {first: "cat", second: "dog"}
    messages(labels=["a", "b"] * 15, simulate=True, name="replay")
    ana.page.goto(ana.address.replace("/1/", "/2/"))
    ana.sees("#item", "This is a simulation")
    assert not ana["#guesses"].is_checked()


def test_a_picture_zooms_a_broken_one_cannot_be_labelled_and_a_mended_failure_ends(person):
    Path("scans").mkdir()
    for number in range(4):
        Image.new("RGB", (1300, 1840), (60 * number, 0, 0)).save(f"scans/{number}.jpg")
    campaign = acquire.label("scans", encoder="pixels", classes="a,b", strategy="random", audit=0, batch=1)
    (first,) = (proposal.id for proposal in campaign.ask())
    shutil.move("scans", "moved")
    ana = person()
    ana.sees("#item", "The picture cannot be shown")
    ana.press("1")
    ana.sees("#remark", "Nothing was stored")
    assert "acquire run" not in ana["#item"].inner_text()
    Path("scans").mkdir()
    Path(f"moved/{first}").rename(f"scans/{first}")
    Path("scans/other.jpg").touch()
    for other in Path("moved").iterdir():
        Path("scans", other.name).write_bytes(b"changed")
    ana.click("Try again", "#item")
    ana.look()
    ana.press("Alt+z")
    expect(ana["#zoom img"]).to_have_js_property("naturalWidth", 1300)
    ana.press("+", "2")
    assert ana["#zoom img"].bounding_box()["width"] == 1.5 * ana.page.viewport_size["width"]
    ana.press("Escape")
    assert ana.type("1") == first
    ana.wait()
    ana.sees("#item", "The next rows could not be chosen")
    shutil.copytree("moved", "scans", dirs_exist_ok=True)
    ana.click("Try again", "#item")
    assert ana.look() != first and stored(campaign) == {first: "a"} and is_usable(ana)


def test_a_long_text_scrolls_by_key_starts_at_its_top_and_can_be_read_whole(person):
    rows = pd.DataFrame({"text": [f"{word} " * 6000 + "The end." for word in ("one", "two", "six")]})
    acquire.label(rows, text="text", encoder="tfidf", classes="a,b", strategy="random", audit=0)
    ana = person()
    ana.look()
    ana.press("PageDown")
    expect(ana["#item"]).not_to_have_js_property("scrollTop", 0)
    ana.sees("#item", "This row has 4,008 more characters.")
    ana.click("Show all of it")
    ana.sees("#item", "The end.")
    ana.type("1")
    expect(ana["#item"]).to_have_js_property("scrollTop", 0)


def test_each_ending_says_why_and_offers_the_next_step(person):
    campaign = messages(4, classes="a,b", budget=3)
    (theirs,), (in_file,) = campaign.ask(1, by="ben"), campaign.ask(1, out="batch.csv")
    ana = person(**PHONE)
    assert ana.type("1") not in (theirs.id, in_file.id)
    ana.wait()
    ana.sees("#item", "ben has 1 row")
    ana.sees("#item", "1 row was handed out in a file")
    assert is_usable(ana)
    campaign.tell({theirs.id: "b"})
    ana.click("Label those rows here")
    ana.click("Take them")
    assert ana.type("2") == in_file.id
    ana.wait()
    ana.sees("#item", "The budget is spent")
    ana.click("Raise the budget")
    ana.click("Raise", "#dialog")
    ana.look()
    assert is_usable(ana)
    question, foot = (ana[part].bounding_box() for part in ("#question", "footer"))
    assert 0 <= foot["y"] - question["y"] - question["height"] < 20
    ana["#choices button"].first.tap()
    ana.sees("#item", "No rows are left in the pool")
    assert campaign.status()["budget"] == 6 and len(stored(campaign)) == 4


def test_a_name_is_asked_for_and_a_lost_token_is_told_from_a_lost_connection(serve, tabs):
    campaign = messages(classes="a,b")
    address = f"{serve('a long token')}/campaigns/1/label"
    ana = Person(tabs("ana"), f"{address}?token=a long token&by=a%07")
    ana.sees("#who", "printable characters")
    assert "--by" not in ana["#who"].inner_text()
    ana.page.keyboard.type("山田\u3000太郎\n")
    ana.sees("#progress", "0 by 山田 太郎")
    ana.look()
    ana.page.context.set_offline(True)
    first = ana.type("2")
    ana.wait()
    ana.sees("#saving", "No connection; 1 kept in this browser")
    ana.page.context.clear_cookies()
    ana.page.context.set_offline(False)
    ana.sees("#saving", "Not signed in; 1 kept")
    ana.click("Enter the token")
    ana["input"].fill("a long token")
    ana.page.keyboard.press("Enter")
    ana.sees("#saving", "All saved")
    assert stored(campaign) == {first: "b"}
    ana.page.goto("about:blank")


def test_tags_are_ticked_a_note_is_kept_and_a_split_leaves_the_other_tags_ticked(person):
    campaign, ana = messages(4, task="tags", labels=["red|big", "old"]), person()
    first = ana.type("13")
    ana.sees("#save", "Save: big, red")
    ana.press("ArrowLeft", "Alt+n")
    ana.page.keyboard.type("Ask 2\n")
    ana.type("wet\n")
    ana.press("Enter", "Enter")
    second = ana.type("\n\n")
    ana.saved()
    assert stored(campaign) == {first: "big|wet", second: "none"}
    assert campaign.export().set_index("id")["note"].dropna().to_dict() == {first: "Ask 2"}

    campaign.relabel("red", into="pink,rust")
    ana.sees("#choices", "rust")
    ana.is_on("m0")
    ana.sees("#save", "Save: big")
    ana.type("pink\n\n")
    ana.saved()
    assert stored(campaign)["m0"] == "big|pink"


def test_a_search_shows_its_progress_and_a_review_settles_conflicts_and_suspects(person):
    rows = animals(40).assign(label=lambda rows: np.where(rows["label"] == "cat", "yes", "no"))
    rows.loc[0, "label"], rows.loc[30:, "label"] = "no", None
    campaign = acquire.label(rows, find="yes", until="recall=0.95", surrogate="gp", overlap=1, batch=1)
    (disputed,) = (proposal.id for proposal in campaign.ask(by="ana"))
    campaign.tell({disputed: {"label": "no", "note": "Too small."}}, by="ana")
    campaign.ask(by="ben")
    campaign.tell({disputed: "yes"}, by="ben")
    ben = person("ben", query="&review")
    ben.sees("#goal", "9 found")
    ben.sees("#goal", "the goal is 95%. 9 more rows without a find")
    ben.sees("#context", "The answer is “no”, by ana. ben answered “yes”.")
    ben.sees("#context", "note: Too small.")
    expect(ben["#choices [aria-selected=true] .name"]).to_have_text("no")
    assert ben.type("yes\n") == disputed and ben.look() == "r0"
    ben.sees("#context", "A model fitted on the other answers says “yes”")
    ben.type("no\n")
    ben.saved()
    assert stored(campaign) == {disputed: "yes", "r0": "no"}
    status = campaign.status()
    assert status["agreement"]["conflicts"] == 0 and status["reviewed"]["confirmed"] == 1


def test_several_targets_are_asked_in_turn_outlast_a_reload_and_may_stay_open(person):
    rows = animals(3).assign(label="cat", price=None, marks=None)
    rows.loc[1:, "label"], rows.loc[0, ["price", "marks"]] = None, [1.5, "big|old"]
    rows.loc[1, "label"] = "dog"
    tasks = {"price": "regress", "marks": "tags"}
    campaign = acquire.label(rows, ["label", "price", "marks"], task=tasks, strategy="random", audit=0)
    ana, meant = person(), {}
    for _ in range(2):
        if (id := ana.look()) == "r1":
            ana.sees("#steps", "label: dog")
            ana.type("7\n\n")
            ana.click("Save without the rest")
            meant[id] = {"label": "dog", "price": 7}
        else:
            ana.type("2\n9\n")
            ana.press("ArrowLeft", "ArrowLeft")
            ana.type("1")
            ana.press("ArrowRight", "1")
            ana.page.reload()
            ana.sees("#steps", "label: catprice: skipped")
            ana.sees("#saving", "Not finished")
            assert ana.type("2\n") == id
            meant[id] = {"label": "cat", "marks": "big|old"}
    ana["#recent-list button[value=r1]"].press("Enter")
    ana.type("1\n")
    ana.sees("#last", "price: 7; marks: big")
    ana.press("ArrowLeft")
    ana.click("Rename a class")
    ana["#dialog select"].select_option("marks: big")
    ana["#dialog input"].fill("huge")
    ana.press("Enter")
    ana.saved()
    ana.sees("#recent", "label: cat; marks: huge, old")
    (round,) = campaign.history()["rounds"]
    renamed = {id: answer | ({"marks": "huge|old"} if "marks" in answer else {}) for id, answer in meant.items()}
    assert {p["id"]: p["answer"] for p in round["proposals"] if p["answer"]} == renamed
