"""Which rows are unlike those that a model learned from."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_scalar

from .._data.encoder import InputEncoder
from .._data.folds import FoldPlan
from .._data.summary import FEWEST_ROWS, Summary, novelty_scores, summarise_inputs
from .._data.targets import TargetTable
from .._model.estimator import Estimator, fitted_model
from ._models import unwrap
from ._parts import no_summary


def novelty(
    estimator: Any, X: Any, *, false_alarm_rate: float = 0.05, background: Any = None
) -> Bunch:
    """Flag the samples that are unlike the training data, whose predictions deserve less trust.

    A sample is odd if it has too many, too few or too rare non-zero features, a value out of range,
    or values that do not go together. Each view is judged apart, and a bag by its instances and
    size. The model keeps a small summary for this, so the training data is not needed.

    Parameters
    ----------
    estimator : estimator
        A fitted network or blend. It may be in a Pipeline or a search.
    X : array-like of length n_samples
        Whatever the estimator takes.
    false_alarm_rate : float, default=0.05
        About this share of samples like the training data is flagged.
    background : array-like, default=None
        Ordinary samples to compare with, in place of the model's summary.

    Returns
    -------
    Bunch
        Arrays of one entry per sample, ready for ``pandas.DataFrame``. ``score`` is higher for an
        odder sample: most ordinary ones lie between 0 and 1. ``p_value`` is the share of
        ordinary samples that score as high, and ``is_novel`` says if that is within the rate.

    Notes
    -----
    The summary holds column statistics and 24 principal components, from up to 2,000 training rows,
    and no rows. It watches the values of each view's 2,048 most used columns, and only counts the
    others. A view is also odd if it is absent when it rarely was. Further training adds a summary
    if its rows are of another kind, and ``partial_fit`` keeps that of an early chunk. It takes 20
    training rows, and 99 for a rate of 1%.

    Examples
    --------
    >>> from sklearn_multix import MultixClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> model = MultixClassifier(["kernel"], random_state=0).fit(X, X > 0)
    >>> novelty(model, [[0.5, -1, 0], [0.5, -100, 0]], background=X).is_novel.tolist()
    [False, True]
    """
    check_scalar(
        false_alarm_rate,
        "false_alarm_rate",
        Real,
        min_val=0,
        max_val=1,
        include_boundaries="neither",
    )
    model, X = unwrap(estimator, X)
    if not isinstance(model, Estimator):
        raise ValueError(f"This needs a model of this package; got {type(model).__name__}.")
    encoder, summaries = fitted_model(model).encoder, fitted_model(model).summaries
    if background is not None:
        summaries = [_summary_of(encoder, unwrap(estimator, background)[1])]
    if not summaries:
        raise ValueError(no_summary(model))
    if not summaries[0]["profiles"]:
        raise ValueError(
            f"Telling what is ordinary takes at least {FEWEST_ROWS} rows. Fit on more, or pass "
            "more as background=."
        )
    ordinary = summaries[0]["ordinary"]
    if false_alarm_rate < 1 / (len(ordinary) + 1):
        raise ValueError(
            f"No row could be flagged: the summary rests on {len(ordinary)} rows, so "
            f"false_alarm_rate must be at least 1/{len(ordinary) + 1}. Raise it."
        )
    inputs = encoder.transform(X)
    score, p_value = novelty_scores(inputs, np.arange(len(inputs)), summaries)
    return Bunch(is_novel=p_value <= false_alarm_rate, p_value=p_value, score=score.astype(float))


def _summary_of(encoder: InputEncoder, X: Any) -> Summary:
    inputs = encoder.transform(X)
    X = X if encoder.raw is None else encoder.raw.transform(X)
    known = np.ones((len(inputs), 1), dtype=bool)
    return summarise_inputs(X, FoldPlan(inputs, TargetTable(known, known, known[:, 0] * 1.0), None))
