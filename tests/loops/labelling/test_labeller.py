import shlex
import sys
from pathlib import Path

import pytest
from helpers import animals, exported, start

import acquire
from acquire.loops.core import leases

HEAD = """
import json, sys
rows = [json.loads(line) for line in sys.stdin]
def label(row, value=...):
    print(row["id"], file=open("paid.txt", "a"))
    value = ("cat" if row["size"] < 2 else "dog") if value is ... else value
    print(json.dumps({"id": row["id"], "label": value}))
"""


def labeller(body="for row in rows: label(row)", *arguments):
    Path("my labeller.py").write_text(HEAD + body)
    return shlex.join([sys.executable, "my labeller.py", *arguments])


def test_rows_go_in_and_labels_come_out_in_any_order_among_other_output():
    frame = animals()
    campaign = start(frame, labeller=labeller("print('loading')\nfor row in rows[::-1]: label(row)"), batch=4, budget=8)
    assert campaign.run()["state"] == "done"
    answered = campaign.export()
    assert answered["label"].tolist() == ["cat" if size < 2 else "dog" for size in answered["size"]]
    assert len(answered) == 8


def test_null_skips_a_row_and_arguments_meet_no_shell():
    command = labeller("for row in rows: label(row, None if row['id'] == 'r1' else sys.argv[1])", "$(echo a); b")
    campaign = start(animals(3), labeller=command)
    status = campaign.run()
    assert (status["state"], status["skipped"], status["budget"]) == ("exhausted", 1, 200)
    assert exported(campaign) == {"r0": "$(echo a); b", "r2": "$(echo a); b"}


@pytest.mark.parametrize(
    ("body", "kept", "message"),
    [
        ("label(rows[0]); label(rows[1]); sys.exit(3)", 2, "exited with status 3, with 2 rows unanswered"),
        ("print(json.dumps(rows[0] | {'label': ['cat']})); label(rows[1])", 1, "not one class"),
        ("label(rows[0]); print('cat')", 1, "Line 2 of its output, 'cat', is not like"),
        ("print(json.dumps(rows[0] | {'label': 'ant'})); label(rows[1])", 1, "Line 1 of its output: 'ant' is not one"),
        ("print(json.dumps({'id': 'other', 'label': 'cat'})); label(rows[1])", 1, "id 'other' is not in this batch"),
    ],
)
def test_a_failing_labeller_loses_nothing_and_nothing_is_paid_twice(cli, monkeypatch, body, kept, message):
    campaign = start(animals(), labeller=labeller(body), batch=4, budget=4, classes="cat,dog")
    result = cli("resume")
    assert result.status == 1 and message in result.err
    assert len(exported(campaign)) == kept
    labeller()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("resume", "--db", "../acquire.db", "--json").json["state"] == "done"
    assert sorted(Path("../paid.txt").read_text().split()) == sorted(exported(campaign))


def test_a_new_labeller_takes_over_pending_rows_but_not_those_handed_out_later():
    first = start(animals(), batch=2, budget=6).ask()
    campaign = acquire.resume(labeller=labeller())
    handed_out = campaign.ask()
    assert campaign.run()["state"] == "waiting"
    assert campaign.ask(pending=True) == handed_out
    assert {proposal.id for proposal in first} < set(exported(campaign))


def test_rows_of_a_live_process_are_left_to_it():
    campaign, seen = start(animals(), labeller=labeller(), batch=2, budget=2), []

    def run_another_meanwhile(status):
        if status["pending"]:
            seen.append(acquire.resume().run()["done"])

    campaign.run(run_another_meanwhile)
    assert seen == [0]


def test_a_holder_is_alive_only_as_the_very_same_process():
    pid, started, host = leases.this_process().split(" ", 2)
    assert leases.is_alive(f"{pid} {started} {host}", set())
    assert not leases.is_alive(f"{pid} {float(started) - 60} {host}", {f"{pid} {float(started) - 60} {host}"})
    elsewhere = f"{pid} {started} another-host"
    assert leases.is_alive(elsewhere, {elsewhere}) and not leases.is_alive(elsewhere, set())


def test_a_labeller_that_only_skips_is_stopped():
    campaign = start(animals(200), labeller=labeller("for row in rows: label(row, None)"), batch=25)
    for skipped in (50, 100):
        with pytest.raises(acquire.AcquireError, match="null for the last 50 rows"):
            campaign.run()
        assert campaign.status()["skipped"] == skipped
