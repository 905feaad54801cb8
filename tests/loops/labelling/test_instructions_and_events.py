"""What people are told before they label, and what the history tells of them afterwards."""

from pathlib import Path

import pytest
from helpers import animals, start

import acquire
from acquire import InputError


def test_instructions_are_a_text_or_a_file_and_can_change(cli):
    animals().assign(label=None).to_csv("pool.csv", index=False)
    Path("guide.txt").write_bytes("Judge by size.\r\nOwls fly.".encode("utf-16"))
    status = cli("run", "pool.csv", "--strategy=random", "--instructions=guide.txt", "--json").json
    assert status["instructions"] == "Judge by size.\nOwls fly."
    assert cli("resume", "--instructions", "Which animal?", "--json").json["instructions"] == "Which animal?"
    assert cli("resume", "--instructions=guid.txt").status == 2
    assert acquire.resume(instructions="guide.txt").status()["instructions"] == "guide.txt"
    with pytest.raises(InputError, match="20,000 characters"):
        acquire.resume(instructions="x" * 20_001)
    assert acquire.resume(instructions="").status()["instructions"] is None


def test_the_plain_history_shows_skips_undos_corrections_and_new_classes(cli):
    campaign = start(animals(), strategy="random")
    a, b, c = (proposal.id for proposal in campaign.ask(3, by="山田\u3000太郎"))
    campaign.tell({a: "cat", b: "cat"})
    campaign.skip(c, by="ben")
    campaign.undo(a, by="ben")
    campaign.tell({b: "owl"}, by="cy")
    assert [" ".join(line.split()) for line in cli("history").out.splitlines()[-5:]] == [
        f"{a} new class cat 山田 太郎",
        f"{c} skip ben",
        f"{a} undo cat ben",
        f"{b} correction cat owl cy",
        f"{b} new class owl cy",
    ]
