"""The examples and the docs' code run as they stand."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import animals, exported, start

import acquire

ROOT = Path(__file__).parent.parent


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def type_in(cli, page, block=0, fill=None):
    """Runs a block of commands. Before each `tell`, the columns in `fill` are filled in."""
    for line in code_blocks(page, "sh")[block].splitlines():
        _, *arguments = shlex.split(line, comments=True)
        if arguments[0] == "tell":
            pd.read_csv(arguments[1]).assign(**fill).to_csv(arguments[1], index=False)
        result = cli(*arguments)
        assert result.status == 0, result.err
    return result


def test_the_python_example(capsys):
    runpy.run_path(str(ROOT / "examples/label_from_python.py"))
    labels, accuracy = re.findall(r"(\d+) labels: accuracy ([\d.]+)%", capsys.readouterr().out)[-1]
    assert labels == "24" and float(accuracy) > 90


def test_the_readme(cli):
    animals().assign(label="").to_csv("pool.csv", index=False)
    type_in(cli, "README.md", 1, {"label": "cat"})
    assert len(pd.read_csv("labels.csv")) == 20
    exec(code_blocks("README.md", "python")[0], {"my_label": lambda row: "dog", "train": lambda lr: lr})
    assert acquire.resume("space").status()["done"] == 4
    assert acquire.resume("pool").status()["classes"] == {"cat": 20, "dog": 20}


def test_the_first_commands_in_the_readme(cli):
    animals().assign(label="").to_csv("pool.csv", index=False)
    Path("papers.ris").write_text("".join(f"TY  - JOUR\nTI  - On {name}\nER  - \n" for name in ("cats", "dogs")))
    Path("space.yaml").write_text("parameters: {lr: {type: choice, values: [1, 2]}}\nminimize: [loss]")
    Path("train.py").write_text("import sys; print(f'loss={sys.argv[2]}')")
    pd.DataFrame({"heat": [20, 40, 60, 80, 100, 120], "yield": None}).to_csv("reactions.csv", index=False)
    for line in re.findall(r"\| `acquire ((?:run|tune) .*?)` \|", (ROOT / "README.md").read_text(encoding="utf-8")):
        offline = ["--encoder", "tfidf"] if "papers" in line else []
        result = cli(*(sys.executable if word == "python" else word for word in shlex.split(line)), *offline)
        assert result.status == 0, result.err
    started = {status["name"]: (status["done"], status["pending"]) for status in acquire.campaigns()}
    assert started == {"pool": (0, 20), "papers": (0, 2), "space": (2, 0), "reactions": (0, 5)}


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


def test_the_botorch_example_in_the_docs():
    names = {}
    exec(code_blocks("docs/extending.md", "python")[1], names)
    last = names["campaign"].history()["rounds"][-1]
    assert (last["surrogate"], last["strategy"]) == ("<matern_gp>", "<qLogNoisyExpectedImprovement>")
    assert min(proposal["answer"]["loss"] for proposal in last["proposals"]) < 0.5


def test_the_tuning_script(cli):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    _, *arguments = shlex.split(code_blocks("docs/tuning.md", "sh")[0].replace("\\\n", "").splitlines()[1])
    assert cli(*({"python": sys.executable, "30": "1"}.get(word, word) for word in arguments)).status == 0
    (trial,) = cli("history", "--json").json["rounds"][0]["proposals"]
    assert len(trial["progress"]) == 40 and trial["answer"]["loss"] < trial["progress"][0]["loss"] / 2


def test_the_lab_table():
    runpy.run_path(str(ROOT / "examples/lab_table.py"))
    assert acquire.resume().status()["metrics"]["Yield (%)"] > 80


def test_three_weeks_of_a_screen():
    measured = runpy.run_path(str(ROOT / "examples/lab_weeks.py"))["measured"]
    status, screen = acquire.resume().status(), pd.read_excel("screen.xlsx", engine="calamine").set_index("id")
    assert (status["done"], status["failed"], status["pending"]) == (23, 1, 0)
    assert screen.loc[5, ["yield", "notes"]].tolist() == [measured, "checked against the chromatogram"]
    assert screen.loc[8, "base"] == 2.6 and screen.groupby(["lot", "humidity"])["T"].nunique().tolist() == [1, 1, 1]
    assert screen.query("solvent == 'THF' and T > 65").empty and status["metrics"]["yield"] > 65


def test_the_rules_in_the_docs():
    Path("s.yaml").write_text(code_blocks("docs/rules.md", "yaml")[0])
    assert len({trial.parameters["T"] for trial in acquire.tune("s.yaml").ask(4)}) == 1


def test_the_function_and_the_space_in_the_docs():
    names = {}
    exec(code_blocks("docs/tuning.md", "python")[0], names)
    assert abs(names["best"]["x"] - 1) < 0.02
    Path("s.yaml").write_text(code_blocks("docs/spaces.md", "yaml")[0])
    assert all(t.parameters["water"] + t.parameters["ethanol"] == 1 for t in acquire.tune("s.yaml").ask(4))


def test_lab_work_in_the_docs(cli):
    pd.DataFrame({"heat": range(20), "Yield (%)": None}).to_csv("reactions.csv", index=False)
    assert "119" in type_in(cli, "docs/lab.md", fill={"Yield (%)": [1, 119, 3, 4]}).out


def test_teams_and_backups_in_the_docs(cli):
    start(animals())
    type_in(cli, "docs/teams.md", fill={"label": "cat"})
    type_in(cli, "docs/teams.md", 1)
    assert acquire.resume("restored").status()["people"]["ana"]["answers"] == 20


def test_deploying_in_the_docs(cli):
    rows = animals(60).replace({"cat": "sick", "dog": "healthy", "owl": "healthy"})
    acquire.label(rows.assign(label=rows["label"][:50]), surrogate="gp")
    rows.drop(columns="label").to_csv("new.csv", index=False)
    type_in(cli, "docs/deploying.md")
    exec(code_blocks("docs/deploying.md", "python")[0], names := {})
    assert list(names["labels"]) == list(pd.read_csv("predictions.csv")["prediction"]) == list(rows["label"])
    Path("costs.csv").write_text(code_blocks("docs/deploying.md", "csv")[0])
    assert set(names["model"].decide(rows, costs="costs.csv")["action"]) >= {"sick", "healthy"}


def test_bandits_in_the_docs(cli):
    exec(code_blocks("docs/bandits.md", "python")[0], names := {})
    assert names["campaign"].status()["done"] == 3
    Path("acquire.db").unlink()
    names["visitors"].to_csv("visitors.csv", index=False)
    type_in(cli, "docs/bandits.md", fill={"reward": 2})
    assert pd.read_csv("log.csv")["reward"].tolist() == [2, 2, 2]


def test_evaluating_in_the_docs(cli):
    for seed, name in enumerate(["train.csv", "test.csv"]):
        animals(30, seed).to_csv(name, index=False)
    assert "sngp" in type_in(cli, "docs/surrogates.md").out and Path("methods.html").exists()


def test_the_command_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/make_commands.py"))["page"]()
    assert written == (ROOT / "docs/commands.md").read_text(encoding="utf-8"), "Run `make docs`."


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], file
