"""The ``describe`` command."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch
from tabulate import tabulate

from .._data.labels import UNKNOWN
from .._data.targets import MULTILABEL
from ..datasets._label_matrix import count
from ..datasets._load import load_for_models
from ..datasets._preprocessing import count_blanks, matrices, string_columns
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._hierarchy import hierarchy_of
from ._targets import cells_of

# With fewer positives, five folds leave one or two to score in each.
_RARE = 10
_MOST_LISTED = 10

Facts = Iterator[tuple[str, str]]


def run(args: Namespace) -> None:
    dataset = load_for_models(args.file, **args.options)
    facts = [("file", str(args.file)), *_features(dataset)]
    if dataset.target is None:
        facts.append(("labels", "none"))
    else:
        facts += _TARGETS.get(dataset.target_type, _classes)(dataset)
    if dataset.hierarchy:
        facts += _hierarchy(dataset)
    if dataset.is_test is not None:
        facts.append(("test rows", f"{dataset.is_test.sum():,}"))
    print(tabulate(facts, tablefmt="plain", disable_numparse=True))


def _some(items: list[str], total: int | None = None) -> str:
    more = (total or len(items)) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _features(dataset: Bunch) -> Facts:
    parts = matrices(dataset.data)
    X, sizes = parts[0], [part.shape[0] for part in parts]
    if isinstance(dataset.data, list):
        yield "bags", f"{len(sizes):,}"
        yield "instances", f"{sum(sizes):,} ({min(sizes):,} to {max(sizes):,} a bag)"
    else:
        yield "rows", f"{X.shape[0]:,}"
    cells, storage = sum(sizes) * X.shape[1], ""
    if sparse.issparse(X):
        storage = f" (sparse, {sum(part.nnz for part in parts) / cells:.2%} filled)"
    yield "features", f"{X.shape[1]:,}{storage}"
    for kind, names in zip(("text", "categories"), string_columns(X), strict=True):
        if names:
            yield kind, _some(names)
    if blank := sum(map(count_blanks, parts)):
        yield "blank numbers", f"{blank:,} ({blank / cells:.1%} of the feature cells)"
    if dataset.views:
        yield "views", _some([f"{name} ({v.stop - v.start})" for name, v in dataset.views.items()])


def _labels(dataset: Bunch) -> Facts:
    Y, names = dataset.target, dataset.label_names
    n_rows, n_labels = Y.shape
    positives = count(Y == 1, axis=0)
    n_unknown = int((Y == UNKNOWN).sum())
    yield "labels", f"{n_labels:,}: {_some([str(n) for n in names[:_MOST_LISTED]], n_labels)}"
    yield "cardinality", f"{positives.sum() / n_rows:.3f} known positives a row"
    yield "unknown", f"{n_unknown / (n_rows * n_labels):.1%} of the label cells"
    yield "no positive", f"{(count(Y == 1, axis=1) == 0).sum():,} rows"
    rare = np.flatnonzero(positives < _RARE)
    rarest = rare[np.argsort(positives[rare], kind="stable")[:_MOST_LISTED]]
    counts = _some([f"{names[label]} ({positives[label]})" for label in rarest], len(rare))
    yield "rare labels", f"{len(rare):,} with under {_RARE} positives{counts and ': '}{counts}"


def _classes(dataset: Bunch) -> Facts:
    columns = dataset.target.reshape(len(dataset.target), -1).T.tolist()
    return map(_column_of_classes, dataset.label_names, columns)


def _column_of_classes(name: Any, column: list[Any]) -> tuple[str, str]:
    counts = Counter(column)
    unknown = _unknown(counts.pop(None, 0) / len(column))
    classes = _some([f"{value} ({n:,})" for value, n in counts.most_common()])
    return "classes", f"{name} has {len(counts):,}: {classes}{unknown}"


def _numbers(dataset: Bunch) -> Facts:
    columns = dataset.target.reshape(len(dataset.target), -1).T
    yield from map(_column_of_numbers, dataset.label_names, columns[:_MOST_LISTED])
    if len(columns) > _MOST_LISTED:
        yield "numbers", f"and {len(columns) - _MOST_LISTED:,} more"


def _column_of_numbers(name: Any, column: np.ndarray) -> tuple[str, str]:
    known = column[~np.isnan(column)]
    if not len(known):
        return "numbers", f"{name} is never known"
    spread = f"mean {known.mean():.4g}, standard deviation {known.std():.4g}"
    unknown = _unknown(1 - len(known) / len(column))
    return "numbers", f"{name} from {known.min():.4g} to {known.max():.4g}, {spread}{unknown}"


def _soft_labels(dataset: Bunch) -> Facts:
    """A label counts as positive above one half."""
    shares = dataset.target
    yield from _labels(
        Bunch(
            target=np.where(np.isnan(shares), UNKNOWN, shares > 0.5),
            label_names=dataset.label_names,
        )
    )
    yield "fractions", f"{((shares > 0) & (shares < 1)).mean():.1%} of the label cells"


def _mixed(dataset: Bunch) -> Facts:
    for name, column in dataset.target.items():
        if column.dtype.kind == "f":
            yield _column_of_numbers(name, column.to_numpy())
        else:
            yield _column_of_classes(name, cells_of(column).tolist())


def _hierarchy(dataset: Bunch) -> Facts:
    depths = hierarchy_of(dataset).depths
    yield "hierarchy", f"{(depths == 1).sum():,} at the top, up to {depths.max() - 1} ancestors"


def _unknown(share: float) -> str:
    return f"; {share:.1%} unknown" if share else ""


_TARGETS = {MULTILABEL: _labels, CONTINUOUS: _numbers, SOFT: _soft_labels, MIXED: _mixed}
