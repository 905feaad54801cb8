"""SMILES become descriptors: in a space, in a table of candidates, and in a pool."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tuning_helpers import in_memory

import acquire
from acquire.data.files.read import read_table
from acquire.data.pools import molecules
from acquire.spaces.read import read_space

pytest.importorskip("rdkit")

ACIDS = {f"C{length}": "C" * length + "(=O)O" for length in range(1, 13)}


def space_with(**fields):
    return {"parameters": {"acid": {"type": "choice", "values": list(ACIDS), **fields}}, "maximize": ["y"]}


def test_descriptors_are_those_of_the_molecule_however_it_is_spelt():
    found = molecules.describe_molecules(["CCO", "OCC", "c1ccccc1", "C1CCCCC1", "C(("])
    assert found["MolWt"][:4] == pytest.approx([46.069, 46.069, 78.114, 84.162], abs=1e-3)
    assert found["NumAromaticRings"][:4].tolist() == [0, 0, 1, 0] and np.isnan(found["MolWt"][4])


def test_a_file_and_a_mapping_of_smiles_give_one_space():
    rows = "".join(f"acid;{name.lower()};{smiles}\n" for name, smiles in reversed(ACIDS.items()))
    Path("parts.csv").write_text(f"Role;Name;SMILES\nbase;KOH;[K+].[OH-]\n{rows}")
    spaces = [read_space(space_with(**given), {}, {}) for given in ({"smiles": ACIDS}, {"smiles": "parts.csv"})]
    assert spaces[0] == spaces[1] == read_space(space_with(descriptors="parts.csv"), {}, {})
    assert spaces[0].parameters["acid"].descriptors["MolWt"] == list(range(1, 13))


def test_the_column_of_names_is_not_read_as_smiles_for_its_header():
    table = pd.DataFrame(ACIDS.items(), columns=["smiles id", "smiles"])
    assert read_space(space_with(smiles=table), {}, {}) == read_space(space_with(smiles=ACIDS), {}, {})


@pytest.mark.parametrize(("smiles", "named"), [(ACIDS | {"C3": "C1CC"}, "C3 .'C1CC'"), ({"C1": "C"}, "no row for C2")])
def test_a_smiles_that_is_wrong_or_missing_is_named(smiles, named):
    with pytest.raises(acquire.InputError, match=named):
        read_space(space_with(smiles=smiles), {}, {})


@pytest.mark.parametrize(
    "cells", [["B", "BB", "BBB", "C", "CC", "CCC"], ["CO", "NC", "SC", "IN"], ["C1", "C2"], ["(N)", "no", "N/A"]]
)
def test_codes_are_not_taken_for_molecules(cells):
    assert not molecules.holds_smiles(read_table(pd.DataFrame({"x": cells}), []), "x")


def test_a_table_s_untried_molecules_are_judged_by_their_structure(caplog):
    table = pd.DataFrame({"acid": [*ACIDS.values(), "C(C"], "y": [1, 2, None, 4, None, 6, None, 8, 9, *[None] * 4]})
    campaign = in_memory(table, maximize="y")
    assert "'acid' holds SMILES" in caplog.text and "cannot parse 'C(C'" in caplog.text
    short, long = campaign.model().predict(table.iloc[[2, 9]])
    assert short < 4 and long > 7
    assert campaign.add(pd.DataFrame({"acid": ["c1ccccc1", "C1CCCCC1"]}))["added"] == 2


def test_a_pool_of_molecules_gives_a_model_of_molecules_that_it_never_saw(caplog):
    chains = [f"{'C' * length}{end}" for length in range(1, 9) for end in ("C(=O)O", "C#N", "c1ccccc1")]
    pool = pd.DataFrame({"mol": [*chains, "C1C"], "acid": ["yes", "no", "no"] * 8 + [None]})
    acquire.label(pool, target="acid", surrogate="gp", db=":memory:").model().save("model")
    assert "'mol' holds SMILES" in caplog.text and "cannot parse 'C1C'" in caplog.text
    new = pd.DataFrame({"mol": ["OC(=O)CCCCCCCCC", "N#CCCCCCCCCC", "C("]})
    decided = acquire.load_model("model").decide(new)
    assert decided["prediction"][:2].tolist() == ["yes", "no"] and decided["unusual"][2]


def test_without_rdkit_a_note_says_how_to_get_it(monkeypatch, caplog):
    monkeypatch.setattr(molecules, "find_spec", lambda name: None)
    assert len(in_memory(pd.DataFrame({"acid": ACIDS.values(), "T": [20, 40] * 6}), maximize="y").ask(2)) == 2
    assert "acquire-engine[chem]" in caplog.text
