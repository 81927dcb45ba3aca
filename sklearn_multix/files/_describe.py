"""What a data file or a saved model holds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.censoring import split_bounds
from .._data.labels import UNKNOWN
from .._unwrap import fitted_value
from ..datasets._label_matrix import count
from ..datasets._like import as_like
from ..datasets._load import load_for_models
from ..datasets._preprocessing import count_blanks, matrices, string_columns
from ._hierarchy import hierarchy_of
from ._model import FileModel
from ._schema import PathLike
from ._targets import LABELS, columns_of, known_cells, majority_labels

# With fewer positives, five folds leave one or two to score in each.
_RARE = 10
_MOST_LISTED = 10

Fact = tuple[str, str]


def describe_file(path: PathLike, **options: Any) -> list[Fact]:
    """Describe a file's shape, kinds of column, label cardinality, unknown and rare labels.

    Parameters
    ----------
    path : str or path
        Any file that :func:`~sklearn_multix.datasets.load` reads.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`, such as ``labels``.

    Returns
    -------
    list of (str, str)
        Topics, each with a line of text.
    """
    dataset = load_for_models(path, **options)
    facts = [("file", str(path)), *_features(dataset)]
    if dataset.target is None:
        facts.append(("labels", "none"))
    elif dataset.target_type in LABELS:
        facts += _labels(dataset)
    else:
        columns = columns_of(dataset.target)
        describe = _measurements if dataset.target_type == "continuous" else _output
        facts += map(describe, dataset.label_names, columns[:_MOST_LISTED])
        facts += [("targets", f"{len(columns):,} in all")] * (len(columns) > _MOST_LISTED)
    if dataset.hierarchy:
        above = hierarchy_of(dataset).depths - 1
        facts += [
            ("hierarchy", f"{(above == 0).sum():,} at the top, up to {above.max()} ancestors")
        ]
    if dataset.is_test is not None:
        facts.append(("test rows", f"{dataset.is_test.sum():,}"))
    return facts


def describe_model(model: FileModel) -> list[Fact]:
    """Describe what a model reads and predicts, how it decides, and what it was made of.

    Parameters
    ----------
    model : FileModel
        The model.

    Returns
    -------
    list of (str, str)
        Topics, each with a line of text.
    """
    like, facts = as_like(model.schema.like), [("model", model.name)]
    if (names := like.feature_names) is not None:
        listing = f": {_some(names)}" if isinstance(names, list) else ""
        facts.append(("features", f"{len(names):,}{listing}"))
    kinds = (kind for kind in ("text", "categories") if kind in like.options)
    facts += [(kind, _some(like.options[kind])) for kind in kinds]
    if like.target_type == "multiclass":
        facts.append(("classes", f"{len(model.classes[0]):,}: {_some(model.classes[0].tolist())}"))
    elif like.label_names is not None:
        title = "labels" if like.target_type in LABELS else "targets"
        facts.append((title, f"{len(like.label_names):,}: {_some(like.label_names)}"))
    if n_rows := len(model.schema.row_hashes):
        facts.append(("training rows", f"{n_rows:,}"))
    if guarantee := model.guarantee:
        goals = {"precision": guarantee.precision, "recall": guarantee.recall}
        proven = " and ".join(f"{name} {goal:g}" for name, goal in goals.items() if goal)
        facts.append(("guarantee", f"{proven}, with confidence {guarantee.confidence:g}"))
    elif (cuts := fitted_value(model.model, "thresholds_")) is not None:
        ends = dict.fromkeys(f"{end:.3g}" for end in (cuts.min(), cuts.max()))
        facts.append(("threshold", " to ".join(ends)))
    if weights := [row for row in fitted_value(model.model, "leaderboard_") or () if row["weight"]]:
        facts.append(("learners", ", ".join(f"{r['learner']} {r['weight']:.2f}" for r in weights)))
    if n_epochs := len(fitted_value(model.model, "history_") or ()):
        facts.append(("epochs", f"{n_epochs:,}"))
    return facts


def _some(items: Sequence[Any]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(map(str, items[:_MOST_LISTED])) + f" and {more:,} more" * (more > 0)


def _features(dataset: Bunch) -> Iterator[Fact]:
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
    kinds = zip(("text", "categories"), string_columns(X), strict=True)
    yield from ((kind, _some(names)) for kind, names in kinds if names)
    if blank := sum(map(count_blanks, parts)):
        yield "blank numbers", f"{blank:,} ({blank / cells:.1%} of the feature cells)"
    if dataset.views:
        yield "views", _some([f"{name} ({v.stop - v.start})" for name, v in dataset.views.items()])


def _labels(dataset: Bunch) -> Iterator[Fact]:
    Y, names = majority_labels(dataset), dataset.label_names
    (n_rows, n_labels), positives = Y.shape, count(Y == 1, axis=0)
    yield "labels", f"{n_labels:,}: {_some(names)}"
    yield "cardinality", f"{positives.sum() / n_rows:.3f} known positives a row"
    yield "unknown", f"{(Y == UNKNOWN).sum() / (n_rows * n_labels):.1%} of the label cells"
    yield "no positive", f"{(count(Y == 1, axis=1) == 0).sum():,} rows"
    rarest = np.argsort(positives, kind="stable")[: (positives < _RARE).sum()]
    rare = _some([f"{names[label]} ({positives[label]})" for label in rarest])
    yield "rare labels", f"{len(rarest):,} with under {_RARE} positives{rare and ': '}{rare}"
    if dataset.target_type == "soft":
        yield "fractions", f"{(dataset.target % 1 > 0).mean():.1%} of the label cells"


def _measurements(name: Any, column: np.ndarray) -> Fact:
    numbers, sides = split_bounds(column)
    topic, text = _output(name, numbers)
    return topic, text + f"; {(sides != 0).mean():.1%} only as a bound" * bool(sides.any())


def _output(name: Any, column: np.ndarray) -> Fact:
    """Describe one column of classes or of numbers."""
    known = column[known_cells(column)]
    unknown = f"; {1 - len(known) / len(column):.1%} unknown" * (len(known) < len(column))
    if column.dtype.kind != "f":
        counts = [f"{value} ({n:,})" for value, n in Counter(known.tolist()).most_common()]
        return "classes", f"{name} has {len(counts):,}: {_some(counts)}{unknown}"
    if not len(known):
        return "numbers", f"{name} is never known"
    spread = f"mean {known.mean():.4g}, standard deviation {known.std():.4g}"
    return "numbers", f"{name} from {known.min():.4g} to {known.max():.4g}, {spread}{unknown}"
