"""Predicting from an ONNX file. Only stored steps need more than onnxruntime and SciPy."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.bags import is_bag_sequence, offsets_of, stack_bags
from ..._data.categories import as_codes
from ..._data.containers import check_not_one_text, check_table, unmasked
from ..._data.hierarchy import rank_labels
from ..._data.labels import UNKNOWN, places_among, read_label_subset
from ..._data.lists import tags_to_matrix
from ..._data.matrices import as_dense
from ..._duck import has_shape, is_frame
from ..._optional import require
from .hashing import recognise_categories

FORMAT = 2
CHECKSUM = "sha256"
# The checksum ends the file, as 64 hexadecimal digits in quotes.
_CHECKSUM_BYTES = 66
_CHUNK_SAMPLES, _CHUNK_CELLS = 64, 2**21
_KEYS = (
    *("target_type", "label_names", "classes", "date_type", "depths"),
    *("n_features", "feature_names", "categories", "salt"),
)


def load_onnx(
    path: str | os.PathLike[str], *, n_jobs: int | None = None, trusted: Iterable[Any] = ()
) -> "OnnxModel":
    """Open a file from :func:`export_onnx`, without importing torch. Needs the "onnx" extra.

    Parameters
    ----------
    path : str or path
        The file.
    n_jobs : int, default=None
        The threads that one call may use: one by default, and all with -1.
    trusted : list of classes, functions or their full names, default=()
        As in :func:`load`, for the file's stored steps.

    Returns
    -------
    model
        Its ``predict``, ``predict_proba`` and ``predict_top_k`` take whatever the exported model
        took, and several threads may call them. ``predict_tags`` gives each row's labels by name.
        It also has ``label_names_``, ``classes_`` and the onnxruntime ``session``.

    Raises
    ------
    ValueError
        If the file is damaged or changed, is not from :func:`export_onnx`, comes from a newer
        release, or uses a type that is not trusted.

    Notes
    -----
    A data frame's columns go by name. A regressor's ``predict`` has ``return_std``, mixed targets
    come back as a dict of columns, and ``outputs(X)`` gives everything from one run.
    """
    require("onnxruntime", "onnx")
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0 or n_jobs < -1):
        raise ValueError(f"n_jobs must be a positive number, -1 or None; got {n_jobs!r}.")
    file = Path(path).expanduser()
    file.open("rb").close()
    try:
        session = open_session(str(file), n_jobs)
        metadata = session.get_modelmeta().custom_metadata_map
        version = int(metadata["sklearn_multix_format"])
    except Exception as error:
        raise ValueError(
            f"{path} is damaged, or is not a file that export_onnx wrote. A file from "
            f"sklearn_multix.save opens with sklearn_multix.load. {type(error).__name__}: {error}"
        ) from error
    if version > FORMAT:
        raise ValueError(f"{path} is from a newer release. Upgrade sklearn-multix.")
    if version > 1 or CHECKSUM in metadata:
        _verify(file)
    if not metadata.keys() & {"steps", "search"}:
        return OnnxModel(session, [])
    # scikit-learn takes a second to import.
    from ..._stored import from_plain
    from ..saving import model_from_bytes
    from . import encoders  # noqa: F401
    from .searching import CandidateSearch
    from .stored import hash_lookups

    steps, search = (
        key in metadata and model_from_bytes(base64.b64decode(metadata[key]), path, trusted)[0]
        for key in ("steps", "search")
    )
    steps = from_plain(steps)
    if steps and (salt := json.loads(metadata.get("salt", "null"))):
        hash_lookups(steps, salt)
    return OnnxModel(session, steps or [], search and CandidateSearch(search))


def sealed(content: bytes) -> bytes:
    """End the file's bytes with the checksum of all the earlier ones, in the place kept for it."""
    return b"".join([body := memoryview(content)[:-_CHECKSUM_BYTES], _checksum(body)])


def _checksum(body: memoryview) -> bytes:
    return f'"{hashlib.sha256(body).hexdigest()}"'.encode()


def _verify(file: Path) -> None:
    content = file.read_bytes()
    if not content.endswith(_checksum(memoryview(content)[:-_CHECKSUM_BYTES])):
        raise ValueError(
            f"{file} is damaged or was changed: it does not match its checksum. Copy or export it "
            "again."
        )


def open_session(source: str | bytes, n_jobs: int | None = None) -> Any:
    runtime = require("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = max(n_jobs or 1, 0)
    # Its errors are raised too.
    options.log_severity_level = 4
    return runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    """A graph, with the transformers and any search for candidate labels in front of it."""

    def __init__(self, session: Any, steps: list[Any], search: Any = None) -> None:
        self.session, self.steps, self._search = session, steps, search
        metadata = session.get_modelmeta().custom_metadata_map
        self._about = {key: json.loads(metadata.get(key, "null")) for key in _KEYS}
        self._inputs = [given.name for given in session.get_inputs()]
        self._outputs = [given.name for given in session.get_outputs()]
        self._dtype = np.float32 if session.get_inputs()[0].type == "tensor(float)" else np.float64
        self.target_type_: str = self._about["target_type"]
        names, classes = self._about["label_names"], self._about["classes"]
        self.label_names_: Any = None if names is None else np.array(names, dtype=object)
        self.classes_: Any = classes and (
            np.array(classes, self._about["date_type"])
            if self.target_type_ == "multiclass"
            else [values and np.array(values) for values in classes]
        )

    def outputs(self, X: Any, known: Any = None) -> dict[str, np.ndarray]:
        """Return all of the graph's outputs by name, from one run."""
        return self.run(*self._read(X), None if known is None else self._read_known(known))

    def predict(self, X: Any, return_std: bool = False, *, known: Any = None) -> Any:
        """Predict as the model does. Mixed targets come as a dict of columns."""
        if return_std and "std" not in self._outputs:
            raise ValueError("return_std needs a regressor that was fitted with held-out rows.")
        found = self.outputs(X, known)
        if self.target_type_ == "mixed":
            return self._columns(found, return_std)
        if "predictions" in found:
            return (found["predictions"], found["std"]) if return_std else found["predictions"]
        if self.target_type_ != "multiclass-multioutput" or found["labels"].dtype != object:
            return found["labels"]
        return np.array(list(self._likeliest(found).values()), dtype=object).T

    def predict_proba(self, X: Any, known: Any = None) -> Any:
        """Return the model's probabilities, given any ``known`` labels."""
        if "probabilities" not in self._outputs:
            raise ValueError(f"This model gives no probabilities, only {self._outputs}.")
        found = self.outputs(X, known)
        if not isinstance(self.classes_, list):
            return found["probabilities"]
        parts = self._by_output(found)
        if self.target_type_ == "mixed":
            return {self.label_names_[at]: part for at, part in parts.items()}
        return list(parts.values())

    def predict_tags(self, X: Any, known: Any = None) -> list[list[Any]]:
        """Return the names of each row's predicted labels, or their positions if they have none."""
        if self.classes_ is not None or "labels" not in self._outputs:
            raise ValueError("predict_tags needs a model of labels. Use predict.")
        chosen = self.outputs(X, known)["labels"] == 1
        names = np.arange(chosen.shape[1]) if self.label_names_ is None else self.label_names_
        return [names[row].tolist() for row in chosen]

    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each row's ``k`` likeliest labels, and their probabilities."""
        if self.classes_ is not None or "probabilities" not in self._outputs or k < 1:
            raise ValueError("predict_top_k needs probabilities of labels, and a k of 1 or more.")
        indices, values = [], []
        for chunk in self._chunks(*self._read(X), None):
            found = chunk["probabilities"]
            indices.append(rank_labels(found, k, self._about["depths"]).copy())
            values.append(np.take_along_axis(found, indices[-1], axis=1))
        return np.vstack(indices), np.vstack(values)

    def _read_known(self, known: Any) -> np.ndarray:
        """Return a cell for each label. A data frame may have only some of them, in any order."""
        if not self.session.get_overridable_initializers():
            raise ValueError(
                "This file takes no known labels. Export a network or a blend that held rows out."
            )
        width, names = self.session.get_outputs()[0].shape[1], self.label_names_
        cells = read_label_subset(tags_to_matrix(known, range(width) if names is None else names))
        if names is not None and is_frame(known):
            given, cells = cells, np.full((len(cells), width), UNKNOWN)
            cells[:, places_among(known, names)] = given
        if cells.shape[1] != width:
            raise ValueError(f"known has {cells.shape[1]} labels, but the model has {width}.")
        return cells.astype(np.int64)

    def _by_output(self, found: dict[str, np.ndarray]) -> dict[int, np.ndarray]:
        scores = found.get("probabilities", found.get("scores"))
        counts = {at: len(values) for at, values in enumerate(self.classes_) if values is not None}
        spans = pairwise(offsets_of(list(counts.values())))
        return {at: scores[:, a:b] for at, (a, b) in zip(counts, spans, strict=True)}  # type: ignore[index]

    def _likeliest(self, found: dict[str, np.ndarray]) -> dict[int, np.ndarray]:
        """Return each output's likeliest class.

        Unlike in "labels", each output keeps its own type.
        """
        parts = self._by_output(found).items()
        return {at: self.classes_[at][part.argmax(axis=1)] for at, part in parts}

    def _columns(self, found: dict[str, np.ndarray], return_std: bool) -> Any:
        numbers = [at for at, values in enumerate(self.classes_) if values is None]
        columns = self._likeliest(found) | {
            at: found["predictions"][:, place] for place, at in enumerate(numbers)
        }
        named = {name: columns[at] for at, name in enumerate(self.label_names_)}
        if not return_std:
            return named
        return named, dict(zip(self.label_names_[numbers], found["std"].T, strict=True))

    def _read(self, X: Any) -> tuple[Any, np.ndarray | None]:
        """Return ``X`` as a matrix of codes, and the sizes of its bags."""
        check_not_one_text(X := unmasked(X))
        # A selector would only make a table of these texts, which takes longer than all the rest.
        kinds = [type(step).__name__ for step in self.steps]
        skips = kinds == ["ColumnSelector", "RawColumns"] and self.steps[1].takes_strings(X)
        for step in self.steps[skips:]:
            X = step.transform(X)
        sizes = None
        if "sizes" in self._inputs and is_bag_sequence(X):
            bags, header = stack_bags([self._in_order(bag) for bag in X])
            X, sizes = bags.instances, bags.sizes
        else:
            X = header = self._in_order(X)
        check_table(header, "model")
        categories, width = self._about["categories"], self._about["n_features"]
        if not has_shape(X):
            X = np.asarray(X, dtype=object if categories else None)
        if len(X.shape) != 2 or X.shape[1] != width or X.shape[0] == 0:
            raise ValueError(
                f"X has shape {X.shape}, but the model takes one or more rows of {width} features. "
                "A single row goes in a list."
            )
        if not (categories or sparse.issparse(X)):
            X = np.asarray(X)
        if categories and (salt := self._about["salt"]):
            categories = recognise_categories(X, categories, salt)
        elif np.iscomplexobj(X):
            raise ValueError("X holds complex numbers. Pass their real parts, or their sizes.")
        if categories or X.dtype == object:
            X = as_codes(X, categories, header)
        if "sizes" in self._inputs and sizes is None:
            sizes = np.ones(X.shape[0], dtype=np.int64)
        return X, sizes

    def _in_order(self, X: Any) -> Any:
        """Select a data frame's features by name."""
        names = self._about["feature_names"]
        if names is None or not is_frame(X) or list(X.columns) == names:
            return X
        if missing := sorted(set(names).difference(X.columns)):
            raise ValueError(f"X lacks {len(missing)} of the model's columns: {missing[:10]}.")
        return X[names]

    def run(self, X: Any, sizes: Any, known: Any = None) -> dict[str, np.ndarray]:
        """Return the outputs for a matrix of numbers that has passed any stored steps already."""
        chunks = list(self._chunks(X, sizes, known))
        found = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in self._outputs}
        if date_type := self._about["date_type"]:
            found["labels"] = found["labels"].astype(date_type)
        return found

    def _chunks(self, X: Any, sizes: Any, known: Any) -> Iterator[dict[str, np.ndarray]]:
        try:
            for feed in self._feeds(X, sizes, known):
                yield dict(zip(self._outputs, self.session.run(None, feed), strict=True))
        except Exception as error:
            # A graph refuses its input by failing in a node that is named after the cause.
            if cause := re.search(r"Name:'(.+\.) \(v\d+\)'", str(error)):
                raise ValueError(cause[1]) from None
            raise

    def _feeds(self, X: Any, sizes: Any, known: Any) -> Iterator[dict[str, np.ndarray]]:
        is_sparse = "indptr" in self._inputs
        X = X.tocsr() if sparse.issparse(X) else sparse.csr_array(X) if is_sparse else X
        offsets = np.arange(X.shape[0] + 1) if sizes is None else offsets_of(sizes)
        if known is not None and len(known) != len(offsets) - 1:
            raise ValueError(f"known has {len(known)} rows, but X has {len(offsets) - 1}.")
        cells = (np.diff(X.indptr).max() if is_sparse else X.shape[1]) + 256
        step = min(_CHUNK_SAMPLES, 1 + _CHUNK_CELLS // (cells * np.diff(offsets).max()))
        for start in range(0, len(offsets) - 1, step):
            ends = offsets[start : start + step + 1]
            rows = X if ends[-1] - ends[0] == X.shape[0] else X[ends[0] : ends[-1]]
            feed = {} if sizes is None else {"sizes": np.diff(ends)}
            if known is not None:
                feed["known"] = known[start : start + step]
            if self._search:
                feed |= self._search(rows, None if sizes is None else ends - ends[0], self._dtype)
            if is_sparse:
                if not rows.has_canonical_format:
                    (rows := rows.copy()).sum_duplicates()
                feed |= {n: getattr(rows, n).astype(np.int64) for n in ("indices", "indptr")}
            values = rows.data if is_sparse else as_dense(rows)
            # The graph names a value that is too large.
            with np.errstate(over="ignore"):
                feed[self._inputs[0]] = values.astype(self._dtype, copy=False)
            yield feed
