"""Which unknown cells a model would learn most from."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_scalar

from .._data.labels import UNKNOWN, read_label_subset
from .._sklearn import num_samples
from ..metrics._responses import first_method, label_response
from ._models import as_fitted_labels, names_of, unwrap


def next_to_label(estimator: Any, X: Any, Y: Any = None, *, top_k: int | None = 100) -> Bunch:
    """Rank the unknown cells by how much the model stands to learn from them.

    A cell ranks by the variance of its answer, ``p * (1 - p)``, over the square root of the
    evidence that its label already has, from known cells and from those ranked above it. So a rare
    or new label gets its turn, and no label takes the whole list.

    Parameters
    ----------
    estimator : classifier
        Fitted on a label matrix, with ``predict_proba``. It may be in a Pipeline or a search.
    X : array-like of length n_samples
        Whatever the estimator takes: its training rows, or others.
    Y : array-like of shape (n_samples, n_labels), default=None
        1, 0 and unknown. By default every cell is unknown.
    top_k : int or None, default=100
        How many cells to return; None for all the unknown ones.

    Returns
    -------
    Bunch
        Arrays of one length, the best cell first, ready for ``pandas.DataFrame``. ``row`` and
        ``column`` are positions in ``Y``, ``label`` is the column's name if it has one,
        ``probability`` is the model's, and ``priority`` is what they are sorted by.

    Examples
    --------
    >>> from sklearn_multix.baselines import BinaryRelevance
    >>> X, Y = [[-2], [-1], [0.1], [1], [2], [9]], [[0], [0], [-1], [1], [1], [-1]]
    >>> next_to_label(BinaryRelevance().fit(X, Y), X, Y).row.tolist()
    [2, 5]
    """
    if top_k is not None:
        check_scalar(top_k, "top_k", Integral, min_val=1)
    model = unwrap(estimator)[0]
    if getattr(model, "target_type_", None) not in ("multilabel", "soft"):
        raise ValueError(
            "next_to_label needs a classifier of this package, fitted on a label matrix. Give two "
            "classes as one column of 1, 0 and -1, and wrap another library's in BinaryRelevance."
        )
    shape = num_samples(X), len(model.classes_)
    cells = np.full(shape, UNKNOWN, dtype=np.int8)
    if Y is not None:
        cells = read_label_subset(as_fitted_labels(estimator, Y, shape[1]))
    if len(cells) != shape[0]:
        raise ValueError(f"X has {shape[0]} rows, but Y has {len(cells)}.")
    method = first_method(estimator, ["predict_proba"])
    probabilities = label_response(estimator, method, X, shape[1])
    unknown = cells == UNKNOWN
    priorities = _priorities(probabilities * (1 - probabilities) * unknown, cells)[unknown]
    order = np.argsort(-priorities, kind="stable")[:top_k]
    rows, columns = np.divmod(np.flatnonzero(unknown)[order], shape[1])
    return Bunch(
        row=rows,
        column=columns,
        label=np.array(names_of(estimator, shape[1], None, Y), dtype=object)[columns],
        probability=probabilities[rows, columns],
        priority=priorities[order],
    )


def _priorities(variances: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Divide each cell's variance by the root of the evidence on its label.

    That evidence is the Fisher information on the label's log-odds, which is the sum of its cells'
    variances.
    """
    positives, negatives = ((cells == value).sum(axis=0) for value in (1, 0))
    known = positives * negatives / np.maximum(positives + negatives, 1)
    order, above = np.argsort(-variances, axis=0, kind="stable"), np.empty_like(variances)
    np.put_along_axis(above, order, np.take_along_axis(variances, order, 0).cumsum(axis=0), 0)
    return variances / np.sqrt(1 + known + above)
