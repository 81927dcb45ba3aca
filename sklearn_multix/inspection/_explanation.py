"""Why a model gave its answer, as shares that add up to it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar, indexable

from .._data.containers import check_not_one_text
from .._data.inputs import Inputs
from .._data.typical import find_typical
from .._learners.base import MAX_SEED
from .._model.estimator import Estimator, fitted_model, without_raw
from .._model.fitted import FittedModel
from .._sklearn import num_samples, safe_indexing
from .._unwrap import layers
from ..model_selection import CalibratedLabels
from ._models import output_names, position_of, positions_of, unwrap
from ._parts import Features, Instances, Reader, Views
from ._shapley import shapley_values

_PARTS: dict[str, Any] = {
    "auto": Features,
    "feature": Features,
    "instance": Instances,
    "view": Views,
}
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One sample's prediction, as ``baseline + contributions.sum(axis=0)``.

    Attributes
    ----------
    names : list
        The words, features or views; the instances' texts, or else their positions.
    label_names : list
        The labels, classes or targets.
    prediction : ndarray of shape (n_labels,)
        The model's probabilities, or a regressor's predictions.
    baseline : ndarray of shape (n_labels,)
        The same with every part taken out.
    contributions : ndarray of shape (n_parts, n_labels)
        Each part's Shapley value: what it adds, on average over the orders in which parts may join.
    removal_effects : ndarray of shape (n_parts, n_labels)
        How far the prediction falls when that part alone is taken out. These do not add up: of two
        parts that say the same, neither is missed.
    """

    names: list[Any]
    label_names: list[Any]
    prediction: np.ndarray
    baseline: np.ndarray
    contributions: np.ndarray
    removal_effects: np.ndarray

    def top(self, label: Any = None, k: int = 10) -> list[tuple[Any, float]]:
        """Return the parts that move one label most, for it or against it.

        Parameters
        ----------
        label : str or int, default=None
            A name or a position. By default the label with the highest prediction.
        k : int, default=10
            The most parts to list.

        Returns
        -------
        list of (name, contribution)
            The largest in size first, without those that change nothing.
        """
        check_scalar(k, "k", Integral, min_val=1)
        at = self.prediction.argmax() if label is None else position_of(label, self.label_names)
        shares = self.contributions[:, at]
        order = np.argsort(-np.abs(shares), kind="stable")[:k]
        return [(self.names[i], float(shares[i])) for i in order if abs(shares[i]) > 1e-12]

    def __repr__(self) -> str:
        at = self.prediction.argmax()
        parts = "".join(f", {name!r} {share:+.3g}" for name, share in self.top(k=5))
        return (
            f"<Explanation of {self.label_names[at]!r} at {self.prediction[at]:.3g}: "
            f"baseline {self.baseline[at]:.3g}{parts}>"
        )


def explain(
    estimator: Any,
    X: Any,
    *,
    by: str = "auto",
    labels: Any = None,
    background: Any = None,
    max_evals: int = 1024,
    random_state: Any = 0,
) -> list[Explanation]:
    """Share each prediction among the words, features, instances or views behind it.

    The model predicts copies of a sample that lack some of its parts. A word or an instance is
    deleted; a feature or a view takes the training data's medians, or its commonest categories.

    Parameters
    ----------
    estimator : estimator
        A fitted model of this package. It may be in a Pipeline or a search.
    X : array-like of length n_samples
        Whatever the estimator takes. Each sample costs about ``max_evals`` predictions.
    by : {"auto", "feature", "instance", "view"}, default="auto"
        "auto" gives the words of any text, and the other features. "feature" gives the columns
        that reach the model, such as a Pipeline's n-grams.
    labels : list of str or int, default=None
        The labels, classes or targets to explain. By default all.
    background : array-like, default=None
        Samples like ``X``, whose medians stand in for the training data's.
    max_evals : int, default=1024
        Contributions are exact if this covers every subset of the parts, and otherwise estimated,
        from at least three predictions a part. They add up either way.
    random_state : int, RandomState or None, default=0
        Seeds the estimate.

    Returns
    -------
    list of Explanation
        One for each sample.

    Notes
    -----
    Only a row's own words and non-zero columns are parts, so a large vocabulary costs nothing. A
    bag with every instance taken out holds one instance of medians, and the effect of features of
    the whole bag is spread over its instances. ``CalibratedLabels`` changes the probabilities and
    is refused; explain its ``estimator_``.

    Examples
    --------
    >>> from sklearn_multix import MultixClassifier
    >>> texts = [f"{what} order {n}" for n in range(20) for what in ("refund", "track")]
    >>> model = MultixClassifier(["linear"], random_state=0)
    >>> (why,) = explain(model.fit(texts, ["billing", "post"] * 20), ["Refund my order"])
    >>> why.top("billing")[0][0]
    'refund'
    """
    if by not in _PARTS:
        raise ValueError(f"by must be one of {list(_PARTS)}; got {by!r}.")
    check_scalar(max_evals, "max_evals", Integral, min_val=1)
    check_not_one_text(X)
    model, background = unwrap(estimator, background)
    if not isinstance(model, Estimator):
        raise ValueError(f"explain needs a model of this package; got {type(model).__name__}.")
    if any(isinstance(layer, CalibratedLabels) for layer in layers(estimator)):
        raise ValueError(
            "CalibratedLabels changes the probabilities of the model inside. Explain that model: "
            "it is the wrapper's estimator_."
        )
    raw, model = without_raw(model)
    fitted = fitted_model(model)
    typical = fitted.summaries[0]["typical"] if fitted.summaries else None
    if background is not None:
        background = raw[0].transform(background) if raw else background
        typical = find_typical(background, np.arange(len(fitted.encoder.transform(background))))
    reader = Reader(estimator, X, typical, reads_words=by != "feature")
    (X,) = indexable(reader.samples)
    predictions = _outputs(fitted, fitted.encoder.transform(reader.transform(X)))
    names = output_names(estimator, predictions.shape[1], None)
    shown = np.arange(len(names)) if labels is None else positions_of(labels, names)
    names, seed = [names[i] for i in shown], check_random_state(random_state).randint(MAX_SEED)

    def one(row: int) -> Explanation:
        parts = _PARTS[by](safe_indexing(X, [row]), reader)
        n_active = int(parts.active.sum())
        baseline, *effects = shapley_values(
            lambda kept: _outputs(fitted, parts.keeping(kept))[:, shown],
            n_active,
            max_evals,
            1 + _CELLS_AT_ONCE // (parts.n_cells + n_active + predictions.shape[1]),
            seed,
        )
        of_all = np.zeros((2, len(parts.names), len(shown)))
        of_all[:, parts.active] = effects
        return Explanation(parts.names, names, predictions[row, shown], baseline, *of_all)

    return [one(row) for row in range(num_samples(X))]


def _outputs(model: FittedModel, inputs: Inputs) -> np.ndarray:
    """Return probabilities, and numbers in their own units."""
    head: Any = model.head
    scores = np.asarray(model.scores(inputs), dtype=float)
    if not head.is_number.any():
        return scores
    centre, scale = head.per_column(head.centre), head.per_column(head.scale)
    return np.where(head.is_number, centre + scale * scores, scores)
