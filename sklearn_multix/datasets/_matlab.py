"""MATLAB files: find the features and labels among the variables, and the axis of samples."""

from typing import Any

import numpy as np
from scipy import sparse

from ._arrays import as_features, is_numeric, view_slices
from ._columns import as_list
from ._label_matrix import dense
from ._matlab_bags import group_instances, matlab_target
from ._matlab_variables import is_cell, is_text, read_variables
from ._source import FileError, Source

_FEATURE_NAMES = ("data", "x", "features", "feature", "fea", "bags", "views")
# In a struct, each element of which is a bag.
_BAG_NAMES = ("instances", "instance", "inst", "insts", "bag")
_LABEL_NAMES = ("target", "targets", "y", "labels", "label", "gnd", "gt")
_BAG_LABEL_NAMES = ("bag_labels", "bag_label", "baglabel", "class")


def read_matlab(source: Source) -> dict[str, Any]:
    everything = read_variables(source)
    variables = _candidates(everything, source)
    grouped = group_instances(everything, _named(variables, _FEATURE_NAMES), source)
    if grouped is not None:
        return grouped
    parts = [
        _orient(variables, features, labels) for features, labels in _choose(variables, source)
    ]
    if (
        len(
            {
                (tuple(widths), isinstance(X, list), Y is None or Y.shape[1])
                for X, Y, widths in parts
            }
        )
        > 1
    ):
        raise FileError("The training and test variables differ in their features or labels.")
    blocks, label_blocks, (widths, *_) = zip(*parts, strict=True)
    if isinstance(blocks[0], list):
        X = [bag for block in blocks for bag in block]
    else:
        X = _concatenate(list(blocks), axis=0)
    width = len(source.like.feature_names or ()) if source.like else None
    # Without labels, only the training data tells which axis holds the samples.
    if label_blocks[0] is None and not isinstance(X, list) and X.shape[1] != width == X.shape[0]:
        X, widths = as_features(X.T, "the features"), [width]
    found: dict[str, Any] = {"data": X, "feature_names": range(sum(widths))}
    if len(widths) > 1:
        found["views"] = view_slices(widths)
    if len(parts) > 1:
        found["is_test"] = np.repeat([False, True], [Y.shape[0] for Y in label_blocks])
    if source.unlabelled or label_blocks[0] is None:
        return found
    return found | matlab_target(_concatenate(list(label_blocks), axis=0), source)


def _candidates(everything: dict[str, Any], source: Source) -> dict[str, Any]:
    """Return the variables that may hold data. If plain ones suffice, a struct holds settings."""
    variables = {name: value for name, value in everything.items() if not is_text(value)}
    plain = {name: value for name, value in variables.items() if "." not in name}
    asked = any("." in str(name) for name in (*as_list(source.features), *as_list(source.labels)))
    return plain if not asked and (len(plain) > 1 or _named(plain, _FEATURE_NAMES)) else variables


def _is_bag_table(value: Any) -> bool:
    """Return whether this is a cell array with a row for each bag, of its instances and label."""
    if not is_cell(value) or value.ndim != 2 or min(value.shape) < 2:
        return False
    return all(is_numeric(label) and min(label.shape) == 1 for label in value[:, 1])


def _choose(variables: dict[str, Any], source: Source) -> list[tuple[list[str], str | None]]:
    """Name the feature and label variables: one pair, or a training and a test pair."""
    features, labels = as_list(source.features), as_list(source.labels)
    for name in (*features, *labels):
        if name not in variables:
            raise _ask(variables, f"There is no numeric or cell variable {name!r}")
    if not features and not labels:
        split = [
            (_named(variables, _FEATURE_NAMES, prefix), _named(variables, _LABEL_NAMES, prefix))
            for prefix in ("train_", "test_")
        ]
        whole = _named(variables, _FEATURE_NAMES)
        if all("." in name for name in whole) and all(len(X) == len(Y) == 1 for X, Y in split):
            return [(X, Y[0]) for X, Y in split]
    rest = {name: value for name, value in variables.items() if name not in (*features, *labels)}
    if not labels:
        labels = _named(rest, _LABEL_NAMES)
    if not labels and len(variables) == 2:
        labels = [name for name, value in rest.items() if _looks_like_labels(value)]
    if not features:
        rest = {name: value for name, value in rest.items() if name not in labels}
        features = _named(rest, _FEATURE_NAMES) or list(rest)
        if len(features) != 1:
            raise _ask(variables, "It is not clear which variables to read")
    if len(labels) == 1:
        return [(features, labels[0])]
    if source.unlabelled or (not labels and _is_bag_table(variables[features[0]])):
        return [(features, None)]
    raise _ask(variables, "It is not clear which variable holds the labels")


def _named(variables: dict[str, Any], names: tuple[str, ...], prefix: str = "") -> list[str]:
    """Return the variables with a usual name, and the fields with one in a struct that has the
    prefix.
    """
    fields = names + (_BAG_NAMES if names is _FEATURE_NAMES else _BAG_LABEL_NAMES)
    found = []
    for name in variables:
        struct, _, field = name.lower().rpartition(".")
        in_struct = struct and struct.startswith(prefix.rstrip("_")) and field in fields
        if in_struct or field in [prefix + usual for usual in names]:
            found.append(name)
    return found


def _looks_like_labels(value: Any) -> bool:
    if not is_numeric(value):
        return False
    return bool(np.isin(value.data if sparse.issparse(value) else value, (-1, 0, 1)).all())


def _ask(variables: dict[str, Any], cause: str) -> FileError:
    described = ", ".join(
        f"{name} ({'x'.join(map(str, value.shape))}{' cell' if is_cell(value) else ''})"
        for name, value in variables.items()
    )
    return FileError(
        f"{cause}. Name the variables with features= and labels=. The file holds "
        f"{described or 'no numeric or cell variable'}."
    )


def _orient(
    variables: dict[str, Any], features: list[str], labels: str | None
) -> tuple[Any, Any, list[int]]:
    """Return a matrix or bags, the labels with one row per sample, and the views' widths."""
    name, value = ", ".join(features), variables[features[0]]
    Y = None if labels is None else _label_array(variables[labels], labels)
    in_cells = len(features) == 1 and is_cell(value)
    bag_table = in_cells and _is_bag_table(value)
    if bag_table:
        rows = [dense(_label_array(label, name)).ravel() for label in value[:, 1]]
        if Y is None and len({len(row) for row in rows}) > 1:
            raise FileError(f"The bags of {name!r} differ in their number of labels.")
        value, Y = value[:, :1], np.array(rows) if Y is None else Y
    if in_cells and not 0 < value.size == max(value.shape):
        raise FileError(f"{name!r} must be one row or one column of cells, of views or of bags.")
    matrices = value.ravel() if in_cells else [variables[feature] for feature in features]
    blocks = [as_features(block, name) for block in matrices]

    # Each reading that the shapes allow, as (samples, axis); bags have no axis.
    readings: list[tuple[int, int | None]] = []
    # The elements of an array of structs are samples, not views.
    if not bag_table and not (in_cells and labels and "." in name and is_cell(variables[labels])):
        for axis in (0, 1):
            if len({block.shape[axis] for block in blocks}) == 1:
                readings.append((blocks[0].shape[axis], axis))
    if in_cells and len({block.shape[1] for block in blocks}) == 1:
        readings.append((len(blocks), None))
    # The reading with the most samples wins; on a tie, transposed features come last.
    readings.sort(key=lambda reading: reading[1] == 1)
    if Y is None:
        readings = [reading for reading in readings if reading[1] != 1] or readings
    else:
        counts = Y.shape[:1] if labels and is_cell(variables[labels]) else Y.shape
        readings = [reading for reading in readings if reading[0] in counts]
    if not readings:
        raise _ask(variables, f"The shapes in {name!r} fit neither each other nor the labels")
    n_samples, samples_axis = max(readings, key=lambda reading: reading[0])

    by_sample = bag_table or (labels is not None and is_cell(variables[labels]))
    if Y is not None and Y.shape == (n_samples, n_samples) and n_samples > 1 and not by_sample:
        raise FileError(
            f"{labels!r} is square, so it is not clear whether its rows or its columns are the "
            "samples. Read it with scipy.io.loadmat."
        )
    if Y is not None and Y.shape[0] != n_samples:
        Y = Y.T
    if samples_axis is None:
        return blocks, Y, [blocks[0].shape[1]]
    blocks = [as_features(block.T, name) if samples_axis else block for block in blocks]
    return _concatenate(blocks, axis=1), Y, [block.shape[1] for block in blocks]


def _label_array(value: Any, name: str) -> Any:
    if is_cell(value) and value.size and all(isinstance(c, np.ndarray) for c in value.flat):
        # One cell a sample, as an array of structs gives it.
        if len({(cell.size, is_text(cell)) for cell in value.flat}) > 1:
            raise FileError(f"The samples of {name!r} differ in their number of labels.")
        value = np.array([cell.ravel() for cell in value.flat])
        if is_text(value) and value.shape[1] == 1:
            return value
    if not is_numeric(value) or value.ndim != 2 or 0 in value.shape:
        raise FileError(f"The labels in {name!r} are not a matrix of numbers.")
    return value


def _concatenate(blocks: list[Any], axis: int) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if any(sparse.issparse(block) for block in blocks):
        stack = sparse.hstack if axis else sparse.vstack
        return stack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.concatenate(blocks, axis=axis)
