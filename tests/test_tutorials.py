"""The tutorials run as they stand, and print what their pages show."""

import re
import runpy
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd
import pytest

import acquire

DOCS = Path(__file__).parent.parent / "docs"
MAKER = runpy.run_path(str(DOCS / "make_tutorials.py"))


def wording(command, output):
    """The words that stay when the numbers change and other rows are chosen."""
    lines = output.splitlines()[:1] if command.endswith(".csv") and command.startswith(("cat", "head")) else [output]
    # Which advice is given, which trials are records and which models have weight all follow from the numbers.
    varying = r"<- best|^ *(advice|model) .*|^(Go on|Gains are|Little is|You can stop).*"
    return re.findall(r"[A-Za-z_]+", re.sub(varying, "", "\n".join(lines), flags=re.MULTILINE))


def are_alike(old, new):
    """Some sentences come only with some numbers, as for a wide interval. So it is the shorter that must match."""
    shorter, longer = sorted(map(len, (old, new)))
    shared = sum(block.size for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks())
    return shared >= max(0.85 * shorter, 0.2 * longer)


def differing_commands(shown, printed):
    steps = zip(MAKER["STEP"].findall(shown), MAKER["STEP"].findall(printed), strict=True)
    return [line for (line, old), (_, new) in steps if not are_alike(wording(line, old), wording(line, new))]


def follow(name, figure):
    """Runs a tutorial. Returns the last number that the pattern `figure` finds, as shown and as printed."""
    shown = (DOCS / "tutorials" / name).read_text(encoding="utf-8")
    printed = MAKER["replay"](shown)
    assert not differing_commands(shown, printed), "Run `make tutorials`, and check that the prose still holds."
    return [float(re.findall(figure, page)[-1]) for page in (shown, printed)]


def test_labelling_texts():
    shown, accuracy = follow("texts.md", r"quality +accuracy ([\d.]+)%")
    assert accuracy == pytest.approx(shown, abs=11) and accuracy > 80
    assert pd.read_csv("labelled.csv")["source"].value_counts().to_dict() == {"model": 480, "person": 120}


def test_tuning_a_script():
    shown, loss = follow("script.md", r"best +loss=([\d.]+)")
    losses = pd.read_csv("trials.csv")["loss"]
    assert len(losses) == 16 and loss == pytest.approx(shown, abs=0.05) and loss < losses[0] / 5


def test_a_lab_screen():
    shown, best = follow("lab_screen.md", r"best result:\nid .* yield\n.* ([\d.]+)\n")
    trials = acquire.resume().export()
    assert best == trials["yield"].max() == pytest.approx(shown, abs=12) and best > 75
    assert len(trials) == 24 and trials.query("solvent == 'THF' and temperature > 65").empty


def test_other_numbers_pass_and_other_words_fail():
    shown = "$ acquire tell a.csv\nStored 20 new answers.\n$ head -n 2 a.csv\nid,topic\n1,login\n"
    assert differing_commands(shown, shown.replace("20", "19").replace("1,login", "7,damage")) == []
    assert differing_commands(shown, shown.replace("Stored", "Refused")) == ["acquire tell a.csv"]
    assert differing_commands(shown, shown.replace("Stored 20 new answers.\n", "")) == ["acquire tell a.csv"]
    assert differing_commands(shown, shown.replace("id,topic", "id,label")) == ["head -n 2 a.csv"]
