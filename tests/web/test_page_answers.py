"""The labelling page stores only what a person saw and chose."""

from labelling_page import messages, stored
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)></script><b>'\""


def test_typing_stores_the_class_that_was_typed_and_a_new_one_takes_a_second_enter(person):
    campaign, ana = messages(labels=["not spam", "ham"]), person()
    first = ana.type("spam\n\n")
    ana.sees("#remark", "No class is named “spam”")
    ana.saved()
    assert ana.look() == first and stored(campaign) == {}
    ana.press("Enter")
    ana.sees("#last", f"spam for This is message number {first[1:]},")
    typo = ana.type("hma\n")
    expect(ana["#choices .name"]).to_have_text(["ham", "Add the new class “hma”"])
    assert ana.type("HAM\n") == typo
    picked = ana.type("not")
    ana.press("ArrowDown", "Enter")
    marked = ana.look()
    ana["#answer"].fill(MARKUP)
    ana.press("Enter", "Enter")
    ana.saved()
    assert stored(campaign) == {first: "spam", typo: "ham", picked: "not spam", marked: MARKUP}
    assert ana["main img"].count() == 0

    current = ana.look()
    ana.click(f"number {first[1:]},", "#recent")
    ana.sees("#context", "You answered “spam”")
    ana.type("ham\n")
    ana.is_on(current)
    ana.saved()
    assert stored(campaign)[first] == "ham"
    ana.press("ArrowLeft")
    ana.sees("#context", "You answered “spam”")
    ana.saved()
    assert stored(campaign)[first] == "spam"


def test_a_closed_list_completes_a_start_never_a_part_and_grows_only_in_a_dialog(person):
    campaign, ana = messages(classes=["not spam", "ham"]), person()
    first = ana.type("spam\n")
    ana.press("Enter")
    ana.sees("#remark", "Choose the class that you mean")
    assert ana.type("no\n") == first
    second = ana.type("bill\n\n")
    ana.sees("#remark", "You can add it below")
    ana.press("Tab", "Enter", "Tab")
    ana.page.keyboard.type("Due\n")
    ana.sees("#choices", "3billDue")
    assert ana.type("\n") == second
    ana.saved()
    assert stored(campaign) == {first: "not spam", second: "bill"}
    assert ana.keys() == {"1": "not spam", "2": "ham", "3": "bill"}


def test_keys_keep_their_classes_through_reloads_renames_undos_and_a_tenth_class(person):
    campaign, ana = messages(labels=list("mnopqrst")), person()
    for name in ("b", "a"):
        ana.type(f"{name}\n")
        ana.press("Enter")
    keys = dict(zip("123456789", "mnopqrstb", strict=True))
    ana.saved()
    assert ana.keys() == keys
    ana.click("Rename a class")
    ana["#dialog select"].select_option("n")
    ana["#dialog input"].fill("o")
    ana.sees("#dialog", "the two classes become one")
    ana["#dialog input"].fill("aardvark")
    ana.press("Enter")
    ana.sees("#choices", "aardvark")
    campaign.relabel("m", "t")
    ana.press("ArrowLeft", "ArrowLeft")
    ana.saved()
    ana.page.reload()
    ana.look()
    del keys["1"]
    assert ana.keys() == keys | {"2": "aardvark"} and stored(campaign).keys() <= {"m0", "m1"}
    nine = ana.type("9")
    ana.saved()
    assert stored(campaign)[nine] == "b"


def test_a_digit_that_starts_a_word_answers_no_row(person):
    campaign, ana = messages(labels=["cat", "dog"]), person()
    first = ana.look()
    for typed in ("10", "12", "2fa problem"):
        ana.press("Escape")
        ana.type(typed)
        expect(ana["#answer"]).to_have_value(typed)
        assert ana.look() == first
    ana.press("Enter", "Enter")
    second = ana.type("2")  # By now it could be the start of a class.
    assert ana.look() == second
    ana.press("Enter")
    third = ana.type("1\n")
    fourth = ana.type("1")
    ana.wait(400)
    fifth = ana["#item"].get_attribute("data-id")
    ana.page.keyboard.press("1")
    ana.saved()
    assert stored(campaign) == {first: "2fa problem", second: "dog", third: "cat", fourth: "cat", fifth: "cat"}
    assert len(campaign.history()["events"]) == 1


def test_nothing_typed_or_clicked_early_lands_on_an_unseen_row(person):
    campaign, ana = messages(classes=["ham", "meat"], batch=2), person()
    first, held = ana.look(), ana.hold_requests()
    ana["#choices button"].first.dblclick()
    ana.page.keyboard.press("ArrowRight")
    second = ana.type("meat\n")
    ana.sees("#item", "Choosing the next rows")
    ana.page.keyboard.type("ham\nha")
    ana.until(lambda: held)
    ana.page.unroute("**/queue")
    expect(ana["#question"]).to_be_visible()
    ana.page.keyboard.type("m\n")
    expect(ana["#answer"]).to_have_value("")
    third = ana.type("ham\n")
    ana.saved()
    assert stored(campaign) == {first: "ham", second: "meat", third: "ham"}


def test_a_number_is_stored_as_meant_and_a_late_refusal_swaps_no_row(person):
    campaign, ana = messages(task="regress", missing=-999), person()
    first = ana.type("2,5\n")
    second = ana.look()
    assert ana["#answer"].get_attribute("inputmode") == "decimal"
    for typed in ("n/a", "?", "lots"):
        ana.type(f"{typed}\n")
        ana.sees("#remark", f"“{typed}” is not a number")
    ana.type("35,125\n")
    ana.sees("#remark", "Is “35,125” 35.125 or 35125?")
    ana.press("ArrowDown", "Enter")
    ana.saved()
    held = ana.hold_requests()
    refused = ana.type("-999\n")
    fourth = ana.type("1")
    ana.until(lambda: held)
    ana.page.unroute("**/queue")
    ana.sees("#problem", f"“-999” for id {refused} was not stored")
    ana.sees("#saving", "1 not saved")
    assert ana.type("7\n") == fourth and ana.type("3\n") == refused
    ana.saved()
    assert stored(campaign) == {first: 2.5, second: 35.125, fourth: 17, refused: 3}
    expect(ana["#problem"]).to_be_hidden()


def test_a_second_tab_overwrites_nothing(person):
    campaign, ana = messages(classes="cat,dog"), person()
    first, tab = ana.look(), person("ANA", tab="ben")
    assert tab.look() == first
    ana.type("1")
    ana.saved()
    tab.sees("#context", "You have answered “cat” elsewhere")
    assert tab.type("2") == first
    tab.saved()
    tab.sees("#problem", "It has been answered “cat” under your name meanwhile")
    assert stored(campaign) == {first: "cat"}
    tab.click("Show the row")
    tab.type("2")
    tab.saved()
    assert stored(campaign) == {first: "dog"}


def test_a_skip_can_be_undone_near_the_budgets_end_and_undo_never_sticks(person):
    campaign, ana = messages(classes="cat,dog", budget=3), person()
    first, second = ana.type("1"), ana.look()
    ana.press("ArrowRight")
    ana.saved()
    ana.press("ArrowLeft")
    ana.is_on(second)
    ana.press("ArrowRight")
    third, fourth = ana.type("2"), ana.look()
    ana.saved()
    ana.press("ArrowLeft")
    ana.is_on(third)
    ana.press("ArrowLeft")
    ana.sees("#problem", "Its place in the budget has gone to another row")
    ana.press("ArrowLeft")
    ana.is_on(first)
    assert [ana.type("2") for _ in range(3)] == [first, third, fourth]
    ana.wait()
    ana.sees("#item", "The budget is spent")
    assert stored(campaign) == {first: "dog", second: "skipped", third: "dog", fourth: "dog"}
    ana.click("Bring back your 1 skipped row")
    ana.sees("#dialog", "the budget is raised to 4")
    ana.press("Enter")
    assert ana.look() == second


def test_a_row_stays_on_screen_while_its_person_works_and_after_they_have_lost_it(person, minutes_pass):
    campaign, ana = messages(classes="cat,dog", budget=3), person()
    meant = {}
    for _ in range(2):
        ana.look()
        minutes_pass(50)
        meant[ana.type("1")] = "cat"
        ana.saved()
    assert campaign.ask(by="ben") == []
    last = ana.look()
    with ana.page.expect_response(lambda response: not response.request.post_data_json["is_active"]):
        ana.wait(16 * 60_000)
    minutes_pass(61)
    assert [proposal.id for proposal in campaign.ask(by="ben")] == [last]
    ana.sees("#context", "This row has gone to someone else")
    assert ana.look() == last
    ana.press("ArrowRight")
    ana.sees("#item", "ben has 1 row")
    assert stored(campaign) == meant
