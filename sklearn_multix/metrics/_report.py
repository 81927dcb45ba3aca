"""Precision, recall and F1 of every label."""

from typing import Any

import numpy as np

from ._cells import LABELS
from ._decisions import check_decisions
from ._inputs import column_names

_MEASURES = {"precision": "precision", "recall": "recall", "f1-score": "f1"}
_AVERAGES = {f"{average} avg": average for average in ("micro", "macro", "weighted", "samples")}


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    label_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float = 0.0,
) -> Any:
    """Report each label's precision, recall and F1, with its counts of observed and positive cells.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown.
    y_pred : array-like or sparse matrix of shape (n_samples, n_labels)
        0 and 1.
    label_names : sequence of str, default=None
        By default the columns of a DataFrame ``y_true``, or else the column numbers.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights the scores. The counts stay counts, of the rows with any weight.
    digits : int, default=2
        Decimals in the text.
    output_dict : bool, default=False
        Return ``{name: {column: value}}`` instead of text.
    zero_division : {0.0, 1.0, nan}, default=0.0
        As in :func:`f1_score`.

    Returns
    -------
    str or dict

    Examples
    --------
    >>> Y, predicted = [[1, -1], [0, 1], [1, 0]], [[1, 1], [1, 1], [1, 0]]
    >>> print(classification_report(Y, predicted, label_names=["jazz", "live"]))
    label         precision  recall  f1-score  observed  positive
    jazz               0.67    1.00      0.80         3         2
    live               1.00    1.00      1.00         2         1
    <BLANKLINE>
    micro avg          0.75    1.00      0.86         5         3
    macro avg          0.83    1.00      0.90         5         3
    weighted avg       0.78    1.00      0.87         5         3
    samples avg        0.83    1.00      0.89         5         3
    """
    decisions = check_decisions(y_true, y_pred, sample_weight)
    cells = decisions.cells
    names = column_names(label_names, y_true, y_pred, cells.codes.shape[1])
    names = list(map(str, range(cells.codes.shape[1]) if names is None else names))

    columns = {}
    for title, measure in _MEASURES.items():
        each, *means = (
            decisions.ratio(measure, average, zero_division)
            for average in [None, *_AVERAGES.values()]
        )
        columns[title] = each.tolist() + means
    observed, positive = cells.count_observed(LABELS), cells.count(cells.positives, LABELS)
    for title, counts in (("observed", observed), ("positive", positive)):
        columns[title] = counts.tolist() + [int(counts.sum())] * len(_AVERAGES)
    rows = list(zip([*names, *_AVERAGES], *columns.values(), strict=True))

    if output_dict:
        report = {name: dict(zip(columns, values, strict=True)) for name, *values in rows}
        if len(report) < len(rows):
            raise ValueError("output_dict=True needs distinct label names. Pass label_names.")
        return report
    from tabulate import tabulate  # A server of ONNX files imports the metrics, and lacks it.

    text = [[_format(cell, digits) for cell in row] for row in rows]
    text.insert(len(names), [""] * len(text[0]))
    alignment = ["left", *["right"] * len(columns)]
    text = [["label", *columns], *text]
    return tabulate(text, tablefmt="plain", colalign=alignment, disable_numparse=True)


def _format(cell: Any, digits: int) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return "-" if np.isnan(cell) else f"{cell:.{digits}f}"
