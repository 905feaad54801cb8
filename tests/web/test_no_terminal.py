"""A whole campaign from an empty folder: an upload, its columns, the work, and the downloads."""

import io
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import animals, start
from pages import assert_usable
from playwright.sync_api import expect

import acquire
from acquire.web.security import LARGEST_UPLOAD
from acquire.web.server import application
from acquire.web.state import ServerState
from acquire.web.wording import plain

NOTES = "id,text,size,label\n" + "".join(f"r{n},a few words on item {n},{n % 4},\n" for n in range(12))


def uploaded(api, content=NOTES, name="notes.csv", target="label"):
    key = api.post("/new/upload", params={"name": name}, content=content).json()["upload"]
    return {"upload": key, "targets": [{"name": target}]}


def download(page, text):
    with page.expect_download() as started:
        page.get_by_role("button", name=text, exact=True).click()
    started.value.save_as(path := Path("downloads", started.value.suggested_filename))
    return path


def test_a_new_process_can_create_the_campaign():
    with TestClient(application(ServerState(None, None), None), "http://127.0.0.1") as api:
        assert api.post("/new/create", json=uploaded(api)).json()["id"] == 1
    assert acquire.resume("notes").status()["open"] == 12


def test_a_chemist_goes_from_a_workbook_to_a_model(serve, visit):
    rows = pd.DataFrame({"Run": range(1, 13), "ligand": [1, 2, 3] * 4, "T (°C)": sorted([20, 40, 60, 80] * 3)})
    with pd.ExcelWriter("screen.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="Notes", index=False)
        rows.assign(**{"Yield (%)": "PENDING"}).to_excel(book, sheet_name="Data", index=False)
    page = visit(serve())
    page.click("text=Start a campaign")
    page.set_input_files("[name=file]", "screen.xlsx")
    expect(page.locator("[name=sheet]")).to_have_value("Data")
    page.check("text=Plan experiments")
    page.select_option("[data-field=column]", "Yield (%)")
    page.click("text=Create the campaign")
    expect(page.locator("#problem")).to_contain_text("give it as the mark for that")
    page.click("summary")
    page.get_by_label("Mark for").fill("PENDING")
    page.get_by_label("Highest possible").fill("100")
    expect(page.get_by_label("Read Run as")).to_have_value("unused")
    expect(page.get_by_label("Read ligand as")).to_have_value("number")
    page.get_by_label("Read ligand as").select_option("category")
    page.get_by_label("Rows in a batch").fill("4")
    assert_usable(page)
    page.click("text=Create the campaign")
    page.click("text=Work in a spreadsheet")
    batch = pd.read_excel(path := download(page, "Download a new batch"), engine="calamine")
    batch.assign(**{"Yield (%)": [10, 50, 30, None], "operator": "ana"}).to_excel(path, index=False)
    page.set_input_files("[name=file]", path)
    page.click("button:text-is('Upload')")
    expect(page.locator("[data-action=upload] .notice")).to_contain_text(
        "3 new, 0 corrected, 0 unchanged, 1 left empty"
    )
    results = pd.read_excel(download(page, "Download the results"), engine="calamine")
    assert results[["id", "Yield (%)"]].values.tolist() == [[batch["id"][n], y] for n, y in enumerate([10, 50, 30])]
    zipfile.ZipFile(download(page, "Download the model")).extractall()
    assert acquire.load_model("screen-model").about["labels"] == 3
    space = acquire.resume()._stored.snapshot().settings.space
    assert space.parameters["ligand"].values == ["1", "2", "3"] and space.results["Yield (%)"].high == 100
    assert_usable(page)


def test_a_reviewer_screens_a_ris_file(serve, visit):
    record = "TY  - JOUR\nTI  - A study of {0} in group {1}\nAB  - We gave {0} to {1} people.\nPY  - 2001\nER  - \n\n"
    Path("search.ris").write_text("".join(record.format(["tea", "coffee"][n % 2], n) for n in range(12)))
    Path("notes.pdf").write_text("no table")
    page = visit(f"{serve()}/new")
    page.set_input_files("[name=file]", "notes.pdf")
    expect(page.locator("#file-problem")).to_contain_text("not a kind of table")
    page.set_input_files("[name=file]", "search.ris")
    expect(page.get_by_label("Read abstract as")).to_have_value("text")
    page.get_by_label("Instructions").fill("Include trials of tea.")
    page.get_by_text("Create the campaign").press("Enter")
    expect(page.locator("#start")).to_be_focused()
    status = acquire.resume("search").status()
    assert (status["find"], status["instructions"]) == ("include", "Include trials of tea.")
    assert list(status["classes"]) == ["include", "exclude"] and status["goal"] and status["rows"] == 12


def test_several_targets_each_get_their_kind_and_classes(serve, visit):
    Path("notes.csv").write_text(NOTES)
    page = visit(f"{(address := serve())}/new")
    page.set_input_files("[name=file]", "notes.csv")
    page.get_by_label("Classes or tags").fill("cat: it purrs\ndog")
    page.click("text=Add another")
    second = page.get_by_role("group", name="Target 2")
    second.get_by_label("Name of the new column").fill("marks")
    second.get_by_label("Kind of answer").select_option("tags")
    page.click("text=Create the campaign")
    expect(page.locator("#start")).to_be_visible()
    targets = acquire.resume().status()["targets"]
    assert [(name, own["task"], list(own["classes"])) for name, own in targets.items()] == [
        ("label", "classify", ["cat", "dog"]),
        ("marks", "tags", []),
    ]
    for cells, replaced in (("cat,", ""), ("cat,a|b", ""), ("dog,", "id r1 had cat, and now has dog")):
        told = page.request.post(f"{address}/campaigns/1/upload?name=b.csv", data=f"id,label,marks\nr1,{cells}\n")
        named = [note for note in told.json()["notes"] if "replaced" in note]
        assert named == ([f"The file replaced 1 saved answer: {replaced}."] if replaced else [])
    assert all(page.request.get(address + path).ok for path in ("/", "/campaigns/1/files"))


def test_changing_one_column_leaves_the_others_as_they_were_shown(client):
    api = client()
    choices = uploaded(api, NOTES.replace(",size", ",done"))
    only_texts = uploaded(api, pd.read_csv(io.StringIO(NOTES)).assign(size=range(12)).to_csv(index=False))

    def readings(body):
        return [column["reading"] for column in api.post("/new/preview", json=body).json()["columns"]]

    assert readings(choices) == ["id", "unused", "number", "answer"]
    assert readings(only_texts) == ["id", "text", "unused", "answer"]
    assert readings(only_texts | {"columns": {"size": "number"}}) == ["id", "text", "number", "answer"]
    problem = api.post("/new/preview", json=choices | {"columns": {"done": "id"}}).json()["problem"]
    assert problem.startswith("notes.csv, line 6: duplicate id") and "--" not in problem


def test_a_labs_rules_can_be_chosen(client):
    api, rows = client(), "T,dose,humidity,pH,cost\n20,1,35,6,3\n20,2,60,8,4\n40,1,,,\n40,2,,,\n"
    targets = [{"name": "pH", "aim": "match", "value": 7}, {"name": "cost", "aim": "at most", "value": 3.5}]
    choices = uploaded(api, rows) | {"job": "tune", "targets": targets}
    choices["columns"] = {"T": "shared", "humidity": "context"}
    columns = api.post("/new/preview", json=choices).json()["columns"]
    assert [column["reading"] for column in columns] == ["shared", "number", "context", "answer", "answer"]
    assert "--" not in " ".join(api.post("/new/create", json=choices).json()["notes"])
    status = acquire.resume().status()
    assert (status["shared"], status["context"], status["require"]) == (["T"], ["humidity"], ["cost <= 3.5"])
    assert status["match"] == {"pH": {"low": 7, "high": 7}}


def test_the_browser_sets_no_command_names_no_path_and_changes_no_other_campaign(client):
    Path("secret.txt").write_text("alpha\nbeta\n")
    api, before = client(), start(animals(), name="taken").status()
    choices = uploaded(api, name="../../..\\notes.csv")
    for extra in ({"labeller": "true"}, {"command": "true"}, {"encoder": "."}, {"columns": {"text": "image"}}):
        assert api.post("/new/create", json=choices | extra).status_code == 422
    for extra in (
        {"upload": "secret.txt"},
        {"targets": [{"name": "label", "classes": "secret.txt"}]},
        {"name": "taken", "budget": 5},
    ):
        assert api.post("/new/create", json=choices | extra).status_code == 400
    assert api.post("/new/upload?name=space.yaml", content="parameters: {}").status_code == 400
    assert acquire.campaigns() == [before]
    assert api.post("/new/create", json=choices | {"instructions": "secret.txt"}).json()["id"] == 2
    assert acquire.resume("notes").status()["instructions"] == "secret.txt"
    assert sorted(path.name for path in Path().iterdir() if path.is_file()) == ["acquire.db", "secret.txt"]


def test_uploads_have_a_limit_and_need_the_token_from_another_machine(client):
    start(animals())
    for address in ("/new/upload?name=a.csv", "/campaigns/1/upload?name=a.csv"):
        refused = client().post(address, content=b"", headers={"content-length": str(LARGEST_UPLOAD + 1)})
        assert refused.status_code == 413 and "50 MiB" in refused.json()["error"]
        assert client("open sesame").post(address, content=NOTES).status_code == 401
        assert client(client=("192.0.2.1", 1)).post(address, content=NOTES).status_code == 403
    assert client().post("/new/upload?name=a.csv", content=b"x\n" * 2**20).status_code == 200
    assert client(only="pool").get("/new").status_code == 403


def test_labels_go_out_and_come_back_by_file(client):
    campaign, api = start(animals(), strategy="random", audit=0, budget=4), client()

    def fetched(what, **options):
        return pd.read_csv(io.BytesIO(api.post("/campaigns/1/download", json={"what": what, **options}).content))

    def told(batch, name):
        return api.post(f"/campaigns/1/upload?name={name}&by=ana", content=batch.to_csv(index=False)).json()

    batch = fetched("batch", batch=4, by="ana").assign(label=["cat", "dog"] * 2)
    assert told(batch.assign(id="nobody"), "a.csv")["error"].startswith("a.csv, line 2")
    assert told(batch, "a.csv")["told"]["new"] == 4
    assert f"id {batch['id'][0]} had cat, and now has dog" in told(batch[:1].assign(label="dog"), "b.csv")["notes"][0]
    assert len(fetched("answers")) == 4 and fetched("all")["label"].notna().sum() == campaign.status()["rows"]
    assert "budget is spent" in api.post("/campaigns/1/download", json={"what": "batch"}).json()["error"]
    assert api.post("/campaigns/1/budget", json={"budget": 5}).json() == {"budget": 5} and len(fetched("batch")) == 1


def test_a_wrong_address_and_a_missing_token_are_pages(serve, visit):
    page = visit(f"{(address := serve('one+two&three'))}/new")
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("not this server's token")
    assert_usable(page)
    page.get_by_label("Token").fill("one+two&three")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Start a campaign")
    for path in ("/campaigns/7", "/campaigns/seven", "/nowhere"):
        assert page.goto(address + path).status == 404 and page.inner_text("h1") == "There is nothing at this address"


def test_a_token_with_a_plus_can_be_pasted_into_the_address(client):
    assert all(client("a+b/c+d=").get(f"/?token={text}").status_code == 200 for text in ("a+b/c+d=", "a%2Bb/c%2Bd="))
    assert client("a+b/c+d=").get("/?token=a%20b/c%20d=").status_code == 401


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("--budget must be at least 1. Check --db.", "The budget must be at least 1."),
        ("It is empty. Add rows, or see --types.", "It is empty. Add rows."),
        ("'--x. Or `y`' is no class. Run `acquire relabel`. Check it.", "'--x. Or `y`' is no class. Check it."),
        ("The row's id -- 7 -- is a pool's.", "The row's id -- 7 -- is a pool's."),
    ],
)
def test_messages_lose_their_flags_and_keep_the_users_text(message, worded):
    assert plain(message) == worded
