"""The manual's table of which surrogates and strategies go together."""

import re
from pathlib import Path

import pytest
from tuning_helpers import LINE

import acquire
from acquire.loops.bandit.settings import BanditSettings
from acquire.loops.core.options import SharedChanges
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.tuning.settings import TuningSettings

COLUMNS = {
    "classes": (LabellingSettings(schema={}, task="classify", folder="."), "classify"),
    "values": (LabellingSettings(schema={}, task="regress", folder="."), "regress"),
    "tuning": (TuningSettings(definition=LINE, folder="."), "regress"),
    "bandit": (BanditSettings(actions=["a", "b"], folder="."), "regress"),
}


def table_in_the_manual():
    page = (Path(__file__).parent.parent / "docs/extending.md").read_text(encoding="utf-8")
    lines = page.split("## Which pairs work")[1].split("\n## ")[0].splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| `")]
    return {name: dict(zip(COLUMNS, row[1:], strict=True)) for row in rows for name in re.findall("`(.+?)`", row[0])}


def is_accepted(column, surrogate, strategy):
    try:
        SharedChanges(surrogate=surrogate, strategy=strategy).shared_values(*COLUMNS[column])
    except acquire.InputError:
        return False
    return True


@pytest.mark.parametrize("column", COLUMNS)
def test_exactly_the_pairs_in_the_manual_are_accepted(column):
    table, methods = table_in_the_manual(), acquire.methods()
    assert set(table) == {method["name"] for method in methods["strategies"]}
    for surrogate in (method["name"] for method in methods["surrogates"]):
        serves = column in {"duq": ["classes"], "words": ["classes", "values"]}.get(surrogate, COLUMNS)
        has_draws = surrogate not in ("deterministic", "duq", "words")
        promised = {
            name: serves and {"yes": True, "draws": has_draws}.get(row[column], False) for name, row in table.items()
        }
        assert {name: is_accepted(column, surrogate, name) for name in table} == promised, surrogate
