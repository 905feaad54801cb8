"""Turns the SMILES of a choice's values into descriptors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from acquire.data.pools.molecules import describe_molecules, molecule_of
from acquire.errors import InputError, listed


def molecular_descriptors(smiles: Sequence[str]) -> dict[str, list[float]]:
    """Rank the molecules by each descriptor that tells them apart. Text that is no molecule gets the middle rank.

    Ranks keep one odd molecule, such as water among organic solvents, from making all the others look alike.
    """
    values = pd.DataFrame(describe_molecules(smiles))
    molecules = values.dropna(how="all").dropna(axis=1)
    ranks = molecules.loc[:, molecules.nunique() > 1].rank().reindex(values.index).fillna((len(molecules) + 1) / 2)
    return {str(name): np.asarray(column).tolist() for name, column in ranks.items()}


def checked_descriptors(name: str, values: Sequence[str], smiles: Sequence[str]) -> dict[str, list[float]]:
    """Describe the molecules that a user gave for `values`, refusing any that does not parse. Empty text is none."""
    pairs = zip(values, smiles, strict=True)
    if wrong := [f"{value} ({text[:60]!r})" for value, text in pairs if text and molecule_of(text) is None]:
        raise InputError(
            f"RDKit cannot parse the SMILES of {listed(wrong, 10)}, in {name!r}. "
            "Correct it, or leave it empty for a value that is no molecule."
        )
    return molecular_descriptors(smiles)
