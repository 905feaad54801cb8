"""How often direct arylation gives a yield above 99, when the reagents have descriptors that RDKit computes."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from problems import groups
from rdkit import Chem
from rdkit.Chem import Descriptors
from tuners import Acquire, final_regret

SEEDS = 50


def described(components: pd.DataFrame) -> pd.DataFrame:
    """All of RDKit's descriptors that it can compute for each of these molecules."""
    rows = [Descriptors.CalcMolDescriptors(Chem.MolFromSmiles(smiles)) for smiles in components["smiles"]]
    return pd.DataFrame(rows, index=components["name"]).dropna(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the tables")
    data = parser.parse_args().data
    torch.set_num_threads(1)
    problem = groups(data)["reaction"]["direct arylation"]
    components = pd.read_csv(data / "direct_arylation_components.csv")
    descriptors = {role: described(rows) for role, rows in components.groupby("role")}
    regrets = [final_regret(Acquire(problem, seed, descriptors=descriptors), problem, seed) for seed in range(SEEDS)]
    print(f"{np.sum(np.array(regrets) < 1)} of {SEEDS} above 99")


if __name__ == "__main__":
    main()
