"""What the main classifiers can be told about their labels."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from .._data.hierarchy import FileHierarchy
from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._data.weights import per_label
from .._heads import Head, LabelHead
from .._memory import check_fits
from .._sklearn import Interval
from .growing import Growing
from .known import TakesKnown
from .parameters import COUNT, estimator_class

LABEL_WEIGHT: list[Any] = ["array-like", Mapping, None]
LABEL_WEIGHT_DOC = """label_weight : array-like, dict or None
        A weight for each column of ``y``. In a dict by name or position, the others weigh 1."""

_PARAMETERS = f"""hierarchy : dict or None
        Each label's parent or list of parents, by name or position. A 1 fills in its ancestors
        and a 0 its descendants. No child is likelier than its parent, or predicted without it.
    {LABEL_WEIGHT_DOC}
    label_recall : float, array-like, dict or None
        The share of true labels that were recorded, for all labels or for each, where a 0 may
        only mean unrecorded. Probabilities and tuned thresholds are then of the true labels.
    min_labels, max_labels : int or None
        Bounds on the number of labels predicted for a row. Both at k gives its top k.
    sparse_output : bool
        Whether ``predict`` returns a ``csr_array``."""

_CONSTRAINTS: dict[str, list[Any]] = {
    "hierarchy": [Mapping, None],
    "label_weight": LABEL_WEIGHT,
    "label_recall": [Interval(Real, 0, 1, closed="right"), "array-like", Mapping, None],
    "min_labels": [Interval(Integral, 0, None, closed="left"), None],
    "max_labels": [COUNT, None],
    "sparse_output": ["boolean"],
}


@estimator_class
class LabelOptions(Growing, TakesKnown):
    """A classifier with a hierarchy, weights, unrecorded labels, bounds and ``known``."""

    hierarchy: Mapping[Any, Any] | None = None
    label_weight: Any = None
    label_recall: Any = None
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    _parameter_constraints = _CONSTRAINTS
    _shared_docs = {"label_parameters": _PARAMETERS}
    _weighs_cells = True

    def predict(self, X: Any, known: Any = None) -> Any:
        """The labels above their thresholds, or the likeliest classes.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        known : array-like of shape (n_samples, n_labels), default=None
            As in :meth:`predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            A ``csr_array`` under ``sparse_output``.
        """
        chosen = self._chosen(self._inputs_of(X), known)
        if self.sparse_output:
            self._head.of_labels("sparse_output")
            return sparse.csr_array(chosen)
        return dense_prediction(chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._score(self._chosen(self._inputs_of(X)), y, sample_weight)

    score.__doc__ = TakesKnown.score.__doc__

    def predict_proba(self, X: Any, known: Any = None) -> np.ndarray | list[np.ndarray]:
        """The probability of each label or class.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        known : array-like of shape (n_samples, n_labels), default=None
            A label matrix of what is known of these rows already, or a data frame of some of
            the labels. Its 1s and 0s come back as given, and inform the row's other labels.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples, n_classes), or list of ndarray
            A list has one array for each multi-class output.
        """
        inputs = self._inputs_of(X)
        return self._head.arrange(self._given(inputs, self._read_known(known, len(inputs))))

    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest labels, best first.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        k : int
            How many.

        Returns
        -------
        indices, probabilities : ndarray of shape (n_samples, k)
            The labels' columns, and their probabilities.
        """
        inputs, head = self._inputs_of(X), self._head.of_labels("predict_top_k")
        check_scalar(k, "k", Integral, min_val=1, max_val=len(head.classes))
        return self._top(inputs, k)

    def _top(self, inputs: Inputs, k: int) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self._answer(inputs)
        indices = self._head.of_labels("predict_top_k").ranked(probabilities)[:, :k]
        return indices, np.take_along_axis(probabilities, indices, axis=1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        # A model file keeps only a dict's items, and further training will need the positions.
        if isinstance(self.hierarchy, FileHierarchy) and state.get("label_names_", ()) is None:
            state["hierarchy"] = self.hierarchy.by_position()
        return state

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        head, codes = super()._read_head(y, classes)
        return self._with_options(head, codes)

    def _read_later_targets(self, y: Any) -> np.ndarray:
        """The options may have changed since the last fit."""
        head = self._head
        if isinstance(head, LabelHead):
            head = replace(head, ancestors=None, recall=None)
        head, codes = self._with_options(head, head.encode(y))
        self._set_head(head)
        return codes

    def _with_options(self, head: Any, codes: np.ndarray) -> tuple[Head, np.ndarray]:
        given = [name for name in ("hierarchy", "label_recall") if getattr(self, name) is not None]
        if given:
            head.of_labels(given[0])
        if self.label_recall is not None and (len(given) > 1 or head.kind == "soft"):
            raise ValueError(
                "label_recall says that a 0 may be wrong, which neither a hierarchy nor soft "
                "labels allow. Leave one of them out."
            )
        if self.hierarchy is not None:
            return head.under(self.hierarchy, codes)
        if self.label_recall is not None:
            recall = per_label("label_recall", self.label_recall, len(head.classes), head.names)
            if not ((recall > 0) & (recall <= 1)).all():
                raise ValueError(f"label_recall is a share above 0 and up to 1; got {recall}.")
            return replace(head, recall=recall), codes
        return head, codes

    def _grow(self, head: LabelHead, codes: np.ndarray) -> np.ndarray:
        """Take on a head with further labels. Whatever has an entry a label gets a usual one."""
        n_old, n_new = len(self.classes_), len(head.classes) - len(self.classes_)

        def longer(values: Any) -> np.ndarray:
            return np.append(values, [np.median(values)] * n_new)

        for name in ("threshold", "label_weight", "label_recall"):
            value = getattr(self, name)
            # What is given by name stays so, and leaves the new labels out.
            if n_new and not hasattr(value, "items") and np.shape(value) == (n_old,):
                setattr(self, name, longer(value))
        self._thresholds = {key: longer(cuts) for key, cuts in self._thresholds.items()}
        if (model := self._conditioning) is not None:
            model["weights"] = np.pad(model["weights"], ((0, 0), (0, n_new)))
        grown, codes = self._with_options(head, codes)
        self._set_head(grown)
        return codes

    def _bounds(self) -> tuple[int, int] | None:
        """They follow the parameters, so ``set_params`` changes them without another fit."""
        if self.min_labels is None and self.max_labels is None:
            return None
        n_labels = len(self._head.of_labels("min_labels or max_labels").classes)
        least, most = self.min_labels or 0, min(self.max_labels or n_labels, n_labels)
        if least > most:
            raise ValueError(
                f"min_labels={least} is above max_labels={self.max_labels} or the {n_labels} "
                "labels that there are. Lower it."
            )
        return least, most

    def _plan_decisions(self) -> bool:
        self._bounds()
        if self.sparse_output:
            self._head.of_labels("sparse_output")
        return super()._plan_decisions()

    def _decide(self, inputs: Inputs) -> np.ndarray:
        return dense_prediction(self._chosen(inputs))

    def _chosen(self, inputs: Inputs, known: Any = None) -> Any:
        """The predictions, dense or CSR."""
        known = self._read_known(known, len(inputs))
        probabilities, thresholds = self._given(inputs, known), self.thresholds_
        if known is not None:
            thresholds = np.choose(known + 1, [thresholds, np.inf, -np.inf])
        chosen = self._head.decide(probabilities, thresholds)
        if (bounds := self._bounds()) is None:
            return chosen
        order = self._head.of_labels("min_labels").ranked(probabilities, chosen)
        wanted = np.arange(order.shape[1]) < chosen.sum(axis=1, keepdims=True).clip(*bounds)
        np.put_along_axis(chosen, order, wanted, axis=1)
        return chosen if known is None else np.where(known == UNKNOWN, chosen, known)


def dense_prediction(chosen: Any) -> np.ndarray:
    if not sparse.issparse(chosen):
        return chosen
    check_fits(
        8 * chosen.shape[0] * chosen.shape[1],
        f"A dense prediction of shape {chosen.shape}",
        "Call set_params(sparse_output=True), or use predict_top_k.",
    )
    return chosen.toarray()
