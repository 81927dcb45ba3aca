"""A model's mistakes on labelled rows, and the labels that look wrong."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import expit
from sklearn.utils import check_scalar, indexable

from .._data.labels import UNKNOWN
from .._sklearn import num_samples
from ..model_selection._split import make_folds
from ._completion import cell_doubts
from ._drawing import one_sample
from ._explanation import explain
from ._judging import Judged, judge
from ._review_page import Review, Table

_N_ROWS, _N_PAIRS, _LABELS_A_ROW, _N_REASONS = 20, 10, 3, 5
_LONGEST_TEXT = 400
# With fewer rows, how the labels inform each other cannot be learned from the rows themselves.
_FEWEST_TO_RELATE = 50


def review(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = "auto",
    groups: Any = None,
    sample_weight: Any = None,
    ids: Sequence[Any] | None = None,
    top_k: int = 100,
) -> Review:
    """Find a classifier's weakest labels and worst rows, and the labels that look wrong.

    A model repeats the labels that it was trained on, including the wrong ones. So training rows
    are scored out of fold, each by a clone that was fitted on the other rows of ``X``.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or search with ``predict_proba`` or ``decision_function``.
    X : array-like of length n_samples
        Whatever the estimator takes.
    y : array-like of shape (n_samples, n_labels) or (n_samples,)
        A label matrix, whose unknown cells are left out, or classes. A soft label counts as 1 above
        one half.
    cv : "auto", None, int or splitter, default="auto"
        None scores the fitted model as it is, and a number or a splitter scores out of fold. "auto"
        uses five folds unless the model can tell that the rows are new to it, as the estimators of
        this package can.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights the rows in each fold's fit. The review counts every row once.
    ids : sequence of length n_samples, default=None
        What the result calls each row. By default it is the row's position.
    top_k : int, default=100
        The most suspect labels to list.

    Returns
    -------
    Review

    See Also
    --------
    suspect_labels : Ranks every known cell, and nothing else.

    Examples
    --------
    >>> from sklearn_multix.baselines import BinaryRelevance
    >>> X = np.linspace(-3, 3, 200).reshape(-1, 1)
    >>> Y = np.hstack([X > 0, X > 1]).astype(int)
    >>> Y[190, 0] = 0
    >>> found = review(BinaryRelevance().fit(X, Y), X, Y)
    >>> found.out_of_fold, found.suspects["row"][0], found.suspects["suggested"][0]
    (True, 190, 1)
    """
    check_scalar(top_k, "top_k", Integral, min_val=1)
    X, groups, sample_weight = indexable(X, groups, sample_weight)
    ids = list(range(num_samples(X)) if ids is None else np.asarray(ids, dtype=object))
    if not len(ids) == num_samples(X) == num_samples(y):
        raise ValueError("X, y and any ids must have one entry for each row, but differ in length.")
    judged = judge(estimator, X, y, cv, groups, sample_weight)
    labels = _label_scores(judged)
    return Review(
        n_rows=len(ids),
        out_of_fold=len(judged.models) > 1,
        f1_micro=_f1(*(cells.sum() for cells in _outcomes(judged))),
        labels=labels,
        pairs=_confused_pairs(judged),
        rows=_worst_rows(judged, X, ids),
        suspects=_suspects(judged, X, ids, top_k),
    )


def _outcomes(judged: Judged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the true positives, the false positives and the false negatives."""
    truth, predicted = judged.truth, judged.predicted
    hits, extra, missed = ((truth == a) & (predicted == b) for a, b in ((1, 1), (0, 1), (1, 0)))
    return hits, extra, missed


def _share(part: Any, whole: Any) -> Any:
    return part / np.where(whole, whole, np.nan)


def _f1(hits: Any, extra: Any, missed: Any) -> Any:
    return np.where(hits + missed, _share(2 * hits, 2 * hits + extra + missed), np.nan)[()]


def _label_scores(judged: Judged) -> Table:
    hits, extra, missed = (cells.sum(axis=0) for cells in _outcomes(judged))
    positives, f1 = (judged.truth == 1).sum(axis=0), _f1(hits, extra, missed)
    table = {
        "label": judged.names,
        "positives": positives,
        "predicted": hits + extra,
        "precision": np.where(positives, _share(hits, hits + extra), np.nan),
        "recall": _share(hits, hits + missed),
        "f1": f1,
    }
    # Of labels that score alike, the commoner matters more. NaN sorts last.
    order = np.lexsort([-positives, f1])
    return {name: column[order].tolist() for name, column in table.items()}


def _confused_pairs(judged: Judged) -> Table:
    _, extra, missed = _outcomes(judged)
    rows = extra.any(axis=1) & missed.any(axis=1)
    given, taken = (np.flatnonzero(cells[rows].any(axis=0)) for cells in (missed, extra))
    counts = missed[rows][:, given].T.astype(np.float32) @ extra[rows][:, taken]
    best = np.argsort(-counts, axis=None, kind="stable")[: min(_N_PAIRS, np.count_nonzero(counts))]
    down, across = np.divmod(best, max(len(taken), 1))
    return {
        "recorded": judged.names[given[down]].tolist(),
        "predicted": judged.names[taken[across]].tolist(),
        "rows": counts[down, across].astype(int).tolist(),
    }


def _worst_rows(judged: Judged, X: Any, ids: list[Any]) -> Table:
    """List each wrong cell of the rows whose wrong cells have the highest log loss."""
    _, extra, missed = _outcomes(judged)
    losses = np.logaddexp(0, np.where(missed, -1, 1) * judged.logits) * (extra | missed)
    totals, found = losses.sum(axis=1), []
    for row in np.argsort(-totals, kind="stable")[: min(_N_ROWS, np.count_nonzero(totals))]:
        wrong = np.argsort(-losses[row], kind="stable")[: np.count_nonzero(losses[row])]
        wrong, text = wrong[:_LABELS_A_ROW], _text(X, row)
        for label, reasons in zip(wrong, _reasons(judged, X, row, wrong), strict=True):
            chance, recorded = expit(judged.logits[row, label]), judged.truth[row, label]
            found.append((ids[row], text, judged.names[label], int(recorded), chance, reasons))
    return _table(found, "row", "text", "label", "recorded", "probability", "reasons")


def _reasons(judged: Judged, X: Any, row: int, labels: np.ndarray) -> list[list[tuple[Any, float]]]:
    """Explain by the model that made the mistake. Another library's gives no reasons."""
    model = judged.models[judged.model_of_row[row]]
    with suppress(ValueError):
        (why,) = explain(model, one_sample(X, row), max_evals=256)
        names = why.label_names
        if not judged.are_classes and judged.names[0] not in names:
            return [why.top(names[at], _N_REASONS) for at in labels]
        return [why.top(name, _N_REASONS) if name in names else [] for name in judged.names[labels]]
    return [[] for _ in labels]


def _suspects(judged: Judged, X: Any, ids: list[Any], top_k: int) -> Table:
    truth, chances, names = judged.truth, expit(judged.logits), judged.names
    if judged.are_classes:
        # A row is in doubt only if another class is likelier than all the rest together.
        doubts = (
            (1 - chances) * (truth == 1) * ((chances * (truth == 0)).max(axis=1) > 0.5)[:, None]
        )
    elif len(truth) < _FEWEST_TO_RELATE:
        doubts = np.abs(truth - chances) * (truth != UNKNOWN)
    else:
        folds = judged.folds or make_folds(5, None, truth, None, random_state=0)
        doubts = cell_doubts(judged.logits, truth, folds)
    found = []
    for at in np.argsort(-doubts, axis=None, kind="stable")[: min(top_k, (doubts > 0.5).sum())]:
        row, label = divmod(at, len(names))
        cell = names[label], int(truth[row, label]), 1 - int(truth[row, label])
        if judged.are_classes:
            cell = "class", names[label], names[chances[row].argmax()]
        found.append((ids[row], _text(X, row), *cell, doubts[row, label]))
    return _table(found, "row", "text", "label", "recorded", "suggested", "doubt")


def _table(rows: list[Any], *names: str) -> Table:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def _text(X: Any, row: int) -> str:
    """Return the start of whatever strings a sample holds."""
    sample = nw.from_native(one_sample(X, row), eager_only=True, pass_through=True)
    cells = sample.row(0) if isinstance(sample, nw.DataFrame) else next(iter(sample))
    cells = cells if isinstance(cells, tuple | list) or np.ndim(cells) == 1 else [cells]
    text = " | ".join(cell for cell in cells if isinstance(cell, str) and cell)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
