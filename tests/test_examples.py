"""The examples and the docs' code run as they stand."""

import re
import runpy
import shlex
import shutil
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
    exec(code_blocks("README.md", "python")[0], {"my_label": lambda row: "dog", "train": lambda lr: lr})
    assert acquire.resume("space").status()["done"] == 4
    assert acquire.resume("pool").status()["classes"] == {"cat": 20, "dog": 20}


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


def test_the_tuning_script(cli):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    _, *arguments = shlex.split(code_blocks("docs/tuning.md", "sh")[0].replace("\\\n", "").splitlines()[1])
    assert cli(*({"python": sys.executable, "30": "1"}.get(word, word) for word in arguments)).status == 0
    (trial,) = cli("history", "--json").json["rounds"][0]["proposals"]
    assert len(trial["progress"]) == 40 and trial["answer"]["loss"] < trial["progress"][0]["loss"] / 2


def test_the_lab_table():
    runpy.run_path(str(ROOT / "examples/lab_table.py"))
    assert acquire.resume().status()["metrics"]["Yield (%)"] > 80


def test_the_function_and_the_space_in_the_docs():
    names = {}
    exec(code_blocks("docs/tuning.md", "python")[0], names)
    assert abs(names["best"]["x"] - 1) < 0.02
    Path("s.yaml").write_text(code_blocks("docs/spaces.md", "yaml")[0])
    assert all(t.parameters["water"] + t.parameters["ethanol"] == 1 for t in acquire.tune("s.yaml").ask(4))
