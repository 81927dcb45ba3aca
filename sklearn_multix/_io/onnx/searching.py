"""The search for each row's candidate labels, which runs in front of the graph."""

from typing import Any

import numpy as np

from ..._candidates.searcher import find_candidates
from ..._data.encoder import Codes
from ..._stored import from_plain


class CandidateSearch:
    """Takes the plain state of a model's "encoder" and "searcher", and the "size" of its lists."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = from_plain(state)

    def __call__(self, X: Any, offsets: np.ndarray | None, dtype: Any) -> dict[str, np.ndarray]:
        """Return the graph's further inputs for these rows or bags."""
        inputs = self.state["encoder"].encode(Codes(X.astype(float), offsets))
        searcher, size, matches = map(self.state.get, ("searcher", "size", "matches"))
        labels, evidence, _ = find_candidates(searcher, inputs, size, matches or ())
        return {"candidates": labels.astype(np.int64), "evidence": evidence.astype(dtype)}
