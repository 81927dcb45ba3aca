"""Columns of SMILES become Morgan fingerprints."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._optional import require
from ._cells import first_row
from ._source import FileError, Source, Where, shown
from ._targets import LabelColumn

N_BITS, RADIUS = 2048, 2
# RDKit's search for rings is not linear in a molecule's size.
_MAX_LENGTH = 5000
_ATOM = r"\[[^\[\]\s]++\]|Cl|Br|[BCNOPSFIbcnops*]"
_SMILES = re.compile(rf"(?:{_ATOM})(?:{_ATOM}|[-=#$:/\\().%0-9])*+(?: \|.*)?")
# A branch, a multiple bond or a ring tells a molecule from a code such as "BBB" or "C12".
_STRUCTURE = re.compile(r"[(=#][A-Za-z=\[]|[A-Za-z\]]([1-9])[A-Za-z]{2}[^1-9]*+\1")


def looks_like_smiles(name: str, distinct: Sequence[str]) -> bool:
    sample = distinct[:1000]
    valid = [value for value in sample if _SMILES.fullmatch(value)]
    if "smiles" in name.lower():
        return 2 * len(valid) > len(sample)
    structured = sum(bool(_STRUCTURE.search(value[:_MAX_LENGTH])) for value in valid)
    return len(valid) >= 0.8 * len(sample) and 4 * structured > len(sample)


def parse_smiles(text: str) -> Any:
    """Return RDKit's molecule, or None if the text is not one."""
    # RDKit would stop at a space or a foreign letter, and keep the part before it.
    if len(text) > _MAX_LENGTH or not re.fullmatch(r"[!-~]+( \|[ -~]*)?", text):
        return None
    with require("rdkit.rdBase", "chem").BlockLogs():
        return require("rdkit.Chem", "chem").MolFromSmiles(text)


def fingerprints(column: LabelColumn, source: Source, where: Where) -> np.ndarray:
    """Return a row of bits for each sample, or of NaN if its molecule is blank or invalid."""
    _require_rdkit(column)
    generators = require("rdkit.Chem.rdFingerprintGenerator", "chem")
    morgan = generators.GetMorganGenerator(radius=RADIUS, fpSize=N_BITS)
    bits = np.zeros((len(column.values) + 2, N_BITS), dtype=np.uint8)
    valid = np.zeros(len(bits), dtype=bool)
    for code, text in enumerate(column.values):
        if molecule := parse_smiles(text):
            bits[code], valid[code] = morgan.GetFingerprintAsNumPy(molecule), True
    _report_invalid(column, valid[:-2].tolist(), source, where)
    X = bits[column.codes].astype(np.float32)
    X[~valid[column.codes]] = np.nan
    return X


def check_smiles(column: LabelColumn, source: Source, where: Where) -> None:
    """Report a column's invalid molecules as :func:`fingerprints` does, without computing any."""
    _require_rdkit(column)
    _report_invalid(column, [bool(parse_smiles(text)) for text in column.values], source, where)


def _require_rdkit(column: LabelColumn) -> None:
    try:
        require("rdkit.Chem", "chem")
    except ImportError as error:
        raise ImportError(
            f"The column {column.name!r} holds SMILES; to do without their fingerprints, name it "
            f"in text= or drop=. {error}"
        ) from error


def _report_invalid(column: LabelColumn, valid: list[bool], source: Source, where: Where) -> None:
    if invalid := [code for code, is_valid in enumerate(valid) if not is_valid]:
        places = (f"{shown(column.values[c])} ({where(first_row(column, c))})" for c in invalid[:5])
        cause = (
            f"RDKit cannot parse {len(invalid):,} of the molecules in {column.name!r}: "
            f"{', '.join(places)}{', ...' * (len(invalid) > 5)}."
        )
        if not any(valid) and source.features is None:
            raise FileError(f"{cause} If the column holds no SMILES, name it in text=.")
        warnings.warn(f"{cause} Their features are missing.", stacklevel=3)
