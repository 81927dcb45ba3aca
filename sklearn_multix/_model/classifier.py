"""The base of every classifier: the public methods that turn scores into predictions."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metaestimators import available_if

from .._candidates.learner import Shortlisting
from .._data.hierarchy import FileHierarchy
from .._data.matrices import Array, best_first, scattered
from .._heads import Head
from .._learners.base import Learner
from .._memory import check_fits
from .decision import DecisionOptions, Rule, Thresholding
from .estimator import Estimator, fitted_attribute
from .fitting import Plan
from .targets import TargetOptions


class Classifier(ClassifierMixin, Estimator):
    """Scores with probabilities, or with margins that are positive where a label is likely."""

    threshold: Any = "auto"
    target_type: str = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_recall: Any = None
    shortlist: int | str | None = None
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    _is_stacked = False

    def _gives_probabilities(self) -> bool:
        return True

    def _target_options(self) -> TargetOptions:
        return TargetOptions(
            self.target_type,
            hierarchy=self.hierarchy,
            label_weight=self.label_weight,
            label_recall=self.label_recall,
            shortlist=self.shortlist,
            as_lists=self._is_stacked,
        )

    def _decision_options(self) -> DecisionOptions:
        limits = self.min_labels, self.max_labels, self.sparse_output
        return DecisionOptions(self.threshold, *limits, margins=not self._gives_probabilities())

    def _plan(self) -> Plan:
        def learner(head: Head) -> Learner:
            inner, size = self._learner(head), self.shortlist
            return Shortlisting(inner, size) if size and head.is_sparse else inner

        return replace(super()._plan(), learner=learner)

    def _rule(self) -> Rule:
        """Return what ``predict`` applies. It follows the parameters, without another fit."""
        model, options = self._current, self._decision_options()
        return Thresholding(
            options.thresholds(model.head, model.decision), options.bounds(model.head)
        )

    def _decide(self, X: Any, known: Any = None) -> Array:
        """Return the predictions, dense or CSR."""
        model = self._current
        inputs = model.encoder.transform(X)
        return model.decide(inputs, self._rule(), self._read_known(known, len(inputs)))

    def _read_known(self, known: Any, n_rows: int) -> np.ndarray | None:
        if known is None:
            return None
        cells = self._model.head.of_labels("known").encode_known(known)
        if len(cells) != n_rows:
            raise ValueError(f"known has {len(cells)} rows, but X has {n_rows}.")
        return cells

    def predict(self, X: Any, known: Any = None) -> Any:
        """Return the labels above their thresholds, or the likeliest classes.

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
        chosen = self._decide(X, known)
        if self.sparse_output:
            self._model.head.of_labels("sparse_output")
            return sparse.csr_array(chosen)
        if not sparse.issparse(chosen):
            return chosen
        check_fits(
            8 * chosen.shape[0] * chosen.shape[1],
            f"A dense prediction of shape {chosen.shape}",
            "Call set_params(sparse_output=True), or use predict_top_k.",
        )
        return chosen.toarray()

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any, known: Any = None) -> np.ndarray | list[np.ndarray]:
        """Return the probability of each label or class.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        known : array-like of shape (n_samples, n_labels), default=None
            For a network or a blend, a label matrix of what is known of these rows already, or a
            data frame of some of the labels. Its 1s and 0s come back as given, and inform the
            row's other labels.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples, n_classes), or list of ndarray
            A list has one array for each multi-class output.
        """
        model = self._current
        inputs = model.encoder.transform(X)
        return model.head.format_proba(model.scores(inputs, self._read_known(known, len(inputs))))

    def predict_scores(self, X: Any) -> np.ndarray | sparse.csr_array:
        """Return the scores that ``predict`` cuts, as one matrix whatever the model is.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.

        Returns
        -------
        ndarray or csr_array of shape (n_samples, n_labels) or (n_samples, n_classes)
            Probabilities if the model has them, and otherwise its decision values. A model with a
            shortlist gives a ``csr_array`` that holds each row's candidates.
        """
        model = self._current
        inputs = model.encoder.transform(X)
        if not model.head.is_sparse:
            return model.scores(inputs)
        labels, scores = model.scorer.candidates(inputs)
        return scattered(scores, labels, len(model.head.classes))

    @available_if(lambda self: self._gives_probabilities())
    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's likeliest labels, best first.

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
        model = self._current
        inputs, head = model.encoder.transform(X), model.head.of_labels("predict_top_k")
        check_scalar(k, "k", Integral, min_val=1, max_val=len(head.classes))
        if head.is_sparse:
            labels, scores = model.scorer.candidates(inputs, k)
            indices = np.take_along_axis(labels, best := best_first(scores, k), axis=1)
        else:
            indices = best = head.ranked(scores := model.scores(inputs), k)
        return indices.astype(np.int64), np.take_along_axis(scores, best, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: for several labels, the share of rows with all known cells right.

        Parameters
        ----------
        X : array-like
            Samples, as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            True targets. Unknown cells, and rows without an observed one, are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.

        Returns
        -------
        float
        """
        return self._score(self._decide(X), y, sample_weight)

    shortlist_ = fitted_attribute(lambda model: model.n_candidates)

    @property
    def thresholds_(self) -> np.ndarray | None:
        """What ``predict`` applies, one per label; None where it picks the likeliest class.

        They follow the parameter, so ``set_params`` changes them without another fit.
        """
        model = self._current
        return self._decision_options().thresholds(model.head, model.decision)

    @thresholds_.setter
    def thresholds_(self, thresholds: Any) -> None:
        decision = self._decision_options().with_thresholds(self._current.decision, thresholds)
        self._model = replace(self._model, decision=decision)

    def __sklearn_clone__(self) -> Self:
        """Work round ``StackingClassifier``, which mistakes two labels for two classes.

        It reads a list of arrays rightly, so the clones that it makes answer with one. A stack
        shows itself to its members in no other way than as their caller.
        """
        clone = super().__sklearn_clone__()
        modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        caller = next((name for name in modules if name not in (__name__, "sklearn.base")), None)
        if self._is_stacked or caller == "sklearn.ensemble._stacking":
            clone._is_stacked = True  # noqa: SLF001
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state, hierarchy = super().__getstate__(), vars(self).get("hierarchy")
        # A model file keeps only a dict's items, and further training will need the positions.
        if isinstance(hierarchy, FileHierarchy) and "_model" in state and self.label_names_ is None:
            state["hierarchy"] = hierarchy.by_position()
        return state


def decision_rule(classifier: Classifier) -> Rule:
    """Return what turns the classifier's scores into its predictions."""
    return classifier._rule()  # noqa: SLF001
