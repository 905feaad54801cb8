import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK_FLAGS, animals, start, truth


def fill(path, frame, rows=slice(None)):
    batch = pd.read_csv(path, dtype=str)
    batch.loc[batch.index[rows], "label"] = batch["id"].map(truth(frame))
    batch.to_csv(path, index=False)


def printed_command(text):
    return shlex.split(text[text.index("acquire ") :].splitlines()[0])[1:]


def test_labelling_by_file_following_only_the_printed_commands(cli):
    frame = animals()
    start(frame, name="other", db="my work.db")
    frame.assign(label="").to_csv("my pool.csv", index=False)
    result = cli(
        "run", "my pool.csv", "--target", "label", "--batch", 6, "--budget", 12, "--db", "my work.db", *QUICK_FLAGS
    )
    assert "The task is classification" in result.err
    for round in (1, 2):
        path = Path(f"my_pool-batch-{round}.csv")
        assert path.read_text().splitlines()[0] == "id,size,speed,label"
        fill(path, frame)
        result = cli(*printed_command(result.out))
        assert f"Stored 6 new answers. Now {6 * round} done and 0 pending." in result.out
        result = cli(*printed_command(result.out))
        assert result.status == 0
    assert len(pd.read_csv("labels.csv").merge(frame)) == 12


def test_running_again_leaves_a_half_filled_batch_alone(cli):
    frame = animals()
    frame.assign(label="").to_csv("pool.csv", index=False)
    first = cli("run", "pool.csv", "--json").json
    assert (first["state"], first["pending"], first["budget"]) == ("waiting", 20, None)
    fill(first["file"], frame, slice(5))
    half_filled = Path(first["file"]).read_text()
    assert cli("run", "pool.csv", "--json").json == cli("resume", "--json").json == first
    for command in (["ask"], ["ask", "--pending"], ["export"]):
        result = cli(*command, "--out", first["file"])
        assert result.status == 2 and "holds 5 answers that acquire has not been told" in result.err
    assert Path(first["file"]).read_text() == half_filled
    assert cli("tell", first["file"], "--json").json["told"] == {"new": 5, "corrected": 0, "unchanged": 0, "empty": 15}
    assert len(cli("ask", "--pending", "--out", first["file"], "--json").json["proposals"]) == 15
    assert len(pd.read_csv(first["file"])) == 15


def test_a_file_that_has_our_name_for_a_batch_is_not_written_over(cli):
    start(animals(), name="../pool")
    Path("_pool-batch-1.csv").write_text("mine")
    assert "_pool-batch-1-2.csv has 20 rows" in cli("ask").out
    assert Path("_pool-batch-1.csv").read_text() == "mine"


def test_the_demo_needs_no_file_and_carries_on(cli):
    result = cli("run", "--strategy", "bald", "--budget", 40, "--audit", 0, "--set", "steps=60", "--json")
    assert "bundled digits" in result.err and "40 labels   accuracy" in result.err
    assert result.json["name"] == "digits" and result.json["metrics"]["accuracy"] > 0.8
    assert cli("run", "--budget", 45, "--json").json["done"] == 45
    assert [line.split()[4] for line in cli("history", "digits").out.splitlines()[1:]] == ["20", "40", "45"]


def test_each_command_prints_one_json_document(cli):
    start(animals())
    animals(3, first=90).to_csv("more.csv", index=False)
    proposals = cli("ask", "--batch", 3, "--json").json["proposals"]
    assert cli("skip", proposals[0]["id"], "--json").json["skipped"] == 1
    assert cli("add", "more.csv", "--json").json["added"] == 3
    assert cli("export", "--out", "labels.jsonl", "--json").json["rows"] == 3
    status = cli("status", "pool", "--json").json
    assert status.items() >= {"kind": "labelling", "state": "waiting", "done": 0, "pending": 2, "failed": 0}.items()
    assert cli("list", "--json").json == {"campaigns": [status]}
    (round,) = cli("history", "--name", "pool", "--json").json["rounds"]
    assert [proposal["state"] for proposal in round["proposals"]] == ["skipped", "pending", "pending"]
    methods = cli("methods", "--json").json
    assert {"auto", "ensemble", "dropout", "gp"} <= {method["name"] for method in methods["surrogates"]}
    for kind, names in {
        "labelling": "auto random bald batchbald epig entropy margin coverage badge lcmd likeliest ei thompson ucb",
        "tuning": "auto bald random ei thompson ucb ax",
    }.items():
        assert {method["name"] for method in methods["strategies"] if kind in method["kinds"]} == set(names.split())
    assert all(method["summary"] for group in methods.values() for method in group)
    assert "no campaign named" in json.loads(cli("status", "nope", "--json").out)["error"]


def test_users_text_is_neither_markup_nor_a_terminal_command(cli):
    start(animals(), name="[bold]x[/] :cat:").tell({"r0": "[/red]\x1b[2J"})
    assert r"[/red]\x1b[2J (1)" in cli("status").out
    assert "[bold]x[/] :cat:" in cli("list").out


@pytest.mark.parametrize("command", [[], ["list"], ["methods"], ["--version"], ["run", "--help"]])
def test_commands_that_need_no_campaign_leave_no_file(cli, command):
    result = cli(*command)
    assert result.status == 0 and result.out
    assert list(Path().iterdir()) == []


def test_the_batch_of_an_earlier_campaign_is_not_taken_for_this_ones(cli):
    for seed, file in enumerate(["pool-batch-1.csv", "pool-batch-1-2.csv"]):
        animals(seed=seed).assign(label="").to_csv("pool.csv", index=False)
        assert cli("run", "pool.csv", "--strategy", "random", "--json").json["file"] == file
        Path("acquire.db").unlink()
