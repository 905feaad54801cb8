"""Recognises columns of SMILES, and describes their molecules by RDKit, which the extra [chem] installs."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.numbers import is_blank
from acquire.data.cells.text import Column
from acquire.data.files.table import Table
from acquire.errors import InputError, listed
from acquire.notes import note
from acquire.progress import progress_bar

INSTALL = "pip install 'acquire-engine[chem]'"

_LONGEST = 1000
_SAMPLE = 200
_TOKENS = re.compile(r"(?:\[[^\[\]\s]+\]|Cl|Br|[BCNOPSFIbcnops*]|[-=#$:~/\\.()%\d])+")
# A bond, branch, charge or ring sets a molecule apart from a code such as "CO" or a grade such as "BB".
_STRUCTURE = re.compile(r"[=#(\[]|(\d).+\1|C{3}[NOFS]")
# These overflow on large molecules, or take as long as all the others together.
_LEFT_OUT = ("Ipc", "AvgIpc", "qed")


def holds_smiles(table: Table, name: str) -> bool:
    """Judge a column of text by a sample of its values. Without RDKit, a note says what would be gained."""
    values = _distinct(table.columns[name])
    sample, is_named = values[:: len(values) // _SAMPLE + 1], "smiles" in name.casefold()
    enough = max(1.0, len(sample) * (0.5 if is_named else 0.75))
    likely = [value for value in sample if len(value) <= _LONGEST and _TOKENS.fullmatch(value)]
    if len(likely) < enough or not (is_named or 4 * sum(bool(_STRUCTURE.search(v)) for v in likely) >= len(sample)):
        return False
    if find_spec("rdkit") is None:
        note(f"Column {name!r} seems to hold SMILES. To learn from the molecules' structure, start after {INSTALL}.")
        return False
    return sum(molecule_of(value) is not None for value in likely) >= enough


def note_unparsed(table: Table, name: str) -> None:
    if wrong := [value for value in _distinct(table.columns[name]) if molecule_of(value) is None]:
        place = table.place(table.text(name).index(wrong[0]))
        which = listed((repr(value[:60]) for value in wrong), 10)
        note(f"{place}: RDKit cannot parse {which} in column {name!r} as SMILES, so the model sees no structure there.")


def molecule_of(smiles: str) -> Any:
    """Parse a SMILES string of up to 1,000 characters, or return None."""
    try:
        from rdkit import Chem, rdBase
    except ImportError:
        raise InputError(f"Molecules need RDKit. Install it with {INSTALL}.") from None
    if not 0 < len(smiles) <= _LONGEST or not smiles.isascii():
        return None
    options: Any = Chem.SmilesParserParams()
    options.parseName = False  # Or "CO solution" would be methanol.
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles, options)


def describe_molecules(smiles: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Compute each of RDKit's descriptors, `[molecules]`. It is NaN where it has no value, or parsing fails."""
    rows = {}
    with progress_bar("Describing molecules", len(distinct := dict.fromkeys(smiles))) as move:
        for text in distinct:
            rows[text] = _described(text)
            move(advance=1)
    values = np.array([rows[text] for text in smiles], dtype=np.float64).reshape(len(smiles), len(_functions()))
    return dict(zip(_functions(), values.T, strict=True))


def _distinct(column: Column) -> list[str]:
    return [str(value) for value in pc.unique(column.filter(~is_blank(column))).to_pylist()]


@cache
def _functions() -> dict[str, Callable[[Any], float]]:
    molecule_of("")  # Explains a missing RDKit.
    from rdkit.Chem import Descriptors

    return {name: function for name, function in Descriptors.descList if name not in _LEFT_OUT}


@lru_cache(maxsize=100_000)
def _described(smiles: str) -> NDArray[np.float32]:
    """Compute one molecule's descriptors in float32, which drops rounding errors that depend on the atoms' order."""
    molecule, values = molecule_of(smiles), np.full(len(_functions()), np.nan, np.float32)
    from rdkit import rdBase

    with rdBase.BlockLogs():
        for place, function in enumerate(_functions().values() if molecule else ()):
            try:
                values[place] = round(function(molecule), 6)
            except (ValueError, RuntimeError, ZeroDivisionError):  # Some are undefined for metals or single atoms.
                continue
    return np.where(np.isfinite(values), values, np.float32("nan"))
