"""The examples and the docs' code run as they stand."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
from helpers import animals, exported, start

import acquire

ROOT = Path(__file__).parent.parent


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_python_example(capsys):
    runpy.run_path(str(ROOT / "examples/label_from_python.py"))
    labels, accuracy = re.findall(r"(\d+) labels: accuracy ([\d.]+)%", capsys.readouterr().out)[-1]
    assert labels == "24" and float(accuracy) > 90


def test_the_readme(cli):
    animals().assign(label="").to_csv("pool.csv", index=False)
    for line in code_blocks("README.md", "sh")[1].splitlines():
        _, *arguments = shlex.split(line, comments=True)
        if arguments[0] == "tell":
            pd.read_csv(arguments[1]).assign(label="cat").to_csv(arguments[1], index=False)
        assert cli(*arguments).status == 0
    assert len(pd.read_csv("labels.csv")) == 20
    exec(code_blocks("README.md", "python")[0], {"my_label": lambda row: "dog"})
    assert acquire.resume().status()["classes"] == {"cat": 20, "dog": 20}


def test_the_labeller_in_the_docs():
    Path("label.py").write_text(
        "def decide(row): return row['size'] > 2\n" + code_blocks("docs/labelling.md", "python")[0]
    )
    campaign = start(animals(3), labeller=shlex.join([sys.executable, "label.py"]))
    campaign.run()
    assert exported(campaign) == {"r0": "false", "r1": "true", "r2": "true"}


def test_the_extensions_in_the_docs():
    names = {}
    exec(code_blocks("docs/extending.md", "python")[0], names)
    assert names["found"] > 1.2 * names["pool"]["target"].mean()
