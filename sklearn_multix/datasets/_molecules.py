"""SMILES strings become descriptors and count fingerprints."""

import warnings
from functools import lru_cache
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._optional import require
from .._sklearn import Interval, fit_context
from ._smiles import RADIUS, parse_smiles
from ._source import shown
from ._text import as_texts

# Each takes longer than all the others together on a large molecule, and Ipc overflows.
_SLOW = ("Ipc", "AvgIpc")


class MoleculeEncoder(TransformerMixin, BaseEstimator):
    """RDKit's descriptors of each molecule, beside the counts of its Morgan fingerprint.

    The networks and blends apply one to any column of SMILES. It needs the "chem" extra. Every
    value passes through arcsinh, which evens out their scales. A molecule that is blank, or that
    RDKit cannot parse, is NaN throughout; a warning names the second kind.

    Parameters
    ----------
    n_bits : int, default=1024
        The length that the radius-2 fingerprint is folded to. 0 leaves it out.

    Attributes
    ----------
    descriptors_ : list of str
        The descriptors that RDKit had at the fit. Later calls compute the same ones.
    """

    _parameter_constraints: dict = {"n_bits": [Interval(Integral, 0, None, closed="left")]}

    def __init__(self, n_bits: int = 1024) -> None:
        self.n_bits = n_bits

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Note RDKit's descriptors. Nothing is learned from ``X``."""
        self.descriptors_ = [name for name in _descriptors() if name not in _SLOW]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the float32 features of a sequence of SMILES."""
        check_is_fitted(self)
        if gone := sorted(set(self.descriptors_) - _descriptors().keys()):
            raise ValueError(f"This RDKit lacks {gone}. Install that of the fit, or fit again.")
        names, texts = tuple(self.descriptors_), [text.strip() for text in as_texts(X)]
        found = np.full((len(texts), len(names) + self.n_bits), np.nan, dtype=np.float32)
        invalid = []
        for row, text in enumerate(texts):
            if text and (features := _features(text, names, self.n_bits)) is not None:
                found[row] = features
            elif text:
                invalid.append(f"{shown(text)} at position {row}")
        if invalid:
            warnings.warn(
                f"RDKit cannot parse {len(invalid):,} of the molecules, so their features are "
                f"missing: {', '.join(invalid[:5])}{', ...' * (len(invalid) > 5)}.",
                stacklevel=2,
            )
        return found

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the descriptors' names, and then "morgan_0", "morgan_1" and so on."""
        check_is_fitted(self)
        bits = (f"morgan_{bit}" for bit in range(self.n_bits))
        return np.array([*self.descriptors_, *bits], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def _descriptors() -> dict[str, Any]:
    return dict(require("rdkit.Chem.Descriptors", "chem").descList)


# A molecule takes milliseconds, and folds and searches ask for each one many times.
@lru_cache(maxsize=2**15)
def _features(smiles: str, names: tuple[str, ...], n_bits: int) -> np.ndarray | None:
    if (molecule := parse_smiles(smiles)) is None:
        return None
    functions, values = _descriptors(), np.full(len(names) + n_bits, np.nan)
    with require("rdkit.rdBase", "chem").BlockLogs():
        for place, name in enumerate(names):
            try:
                values[place] = functions[name](molecule)
            except (ArithmeticError, RuntimeError, ValueError):
                continue  # Some descriptors are undefined for metals, or for a lone atom.
    if n_bits:
        generators = require("rdkit.Chem.rdFingerprintGenerator", "chem")
        morgan = generators.GetMorganGenerator(radius=RADIUS, fpSize=n_bits)
        values[len(names) :] = morgan.GetCountFingerprintAsNumPy(molecule)
    return np.arcsinh(np.where(np.isfinite(values), values, np.nan)).astype(np.float32)
