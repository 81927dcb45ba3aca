"""The network learner as a classifier and as a regressor."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

from ..._model.classifier import Classifier
from ..._model.label_options import LABEL_WEIGHT, LABEL_WEIGHT_DOC
from ..._model.parameters import estimator_class
from ..._model.regressor import PredictsNumbers, Regressor
from ..._model.task import HeldOut
from ..._sklearn import Interval, StrOptions, fit_context
from ...metrics._thresholds import OBJECTIVES
from .estimator import Network
from .parameters import SHARED_ATTRIBUTES, SHARED_PARAMETERS

_CLASSIFIER_PARAMETERS = """
    class_weight : {"log", "balanced"}, dict or None
        "log" weighs each class, or each label's 0 and 1, by the logarithm of its inverse
        frequency, and "balanced" by the inverse itself; ``predict_proba`` undoes both. A dict of
        class to weight states costs, and tilts the predictions as it does in scikit-learn.
    threshold : float, array-like, dict or {"auto", "f1_micro", "f1_macro", "f1_samples"}
        A label is predicted above this probability. A name tunes it on validation rows, and a
        dict or Series goes by label. On a label matrix, "auto" is "f1_micro" if rows are held out
        and ``class_weight`` states no costs, and otherwise 0.5; of classes, it picks the likeliest.
        For a binary ``y`` a threshold applies to the second class; more classes take none."""

_CLASSIFIER_ATTRIBUTES = """classes_ : ndarray or list of ndarray
        The classes, the positions of the labels, or the classes of each output.
    target_type_ : {"multiclass", "multilabel", "multiclass-multioutput", "soft"}
        How ``y`` was read.
    thresholds_ : ndarray of shape (n_labels,) or None
        The thresholds that ``predict`` applies; None for more than two classes.
    """


@estimator_class
class NetworkClassifier(Network, Classifier):
    """A network for labels or classes."""

    class_weight: str | Mapping[Any, float] | None = None
    threshold: Any = "auto"

    _parameter_constraints = {
        "class_weight": [StrOptions({"log", "balanced"}), Mapping, None],
        "threshold": [
            Interval(Real, 0, 1, closed="both"),
            StrOptions({"auto", *OBJECTIVES}),
            Mapping,
            "array-like",
        ],
    }
    _shared_docs = {
        "shared_parameters": SHARED_PARAMETERS + _CLASSIFIER_PARAMETERS,
        "shared_attributes": _CLASSIFIER_ATTRIBUTES + SHARED_ATTRIBUTES,
    }

    @property
    def _tunes_auto(self) -> bool:  # type: ignore[override]
        # Tuning would undo the tilt that the user's costs ask for.
        return not isinstance(self.class_weight, Mapping)

    def _thresholds_in_training(self, held_out: HeldOut | None) -> Any:
        return self._thresholds_for(held_out)

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train for one epoch on a chunk of the data, keeping the optimiser's state.

        The first chunk settles the scaling and every "auto", so it should be a fair sample.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.
        classes : array-like, default=None
            All classes of a 1-d ``y``, or of each output, if the first chunk lacks some.
        X_val, y_val : array-like, default=None
            Rows for calibration and thresholds; required by an F1 as ``threshold``, unless an
            earlier call tuned it.

        Returns
        -------
        self
        """
        resumes = self.__sklearn_is_fitted__()
        tuned = self._thresholds if resumes else {}
        is_objective = isinstance(self.threshold, str) and self.threshold in OBJECTIVES
        if is_objective and X_val is None and self.threshold not in tuned:
            raise ValueError(
                f"threshold={self.threshold!r} is tuned on validation rows, and partial_fit holds "
                "none out. Pass X_val and y_val, or set a number."
            )
        options = {"classes": classes, "resumes": resumes, "streams": True}
        return self._run(X, y, sample_weight, None, X_val, y_val, **options)


@estimator_class
class NumberNetwork(Network, PredictsNumbers):
    """A network of which some or all targets are numbers."""

    label_weight: Any = None

    _parameter_constraints = {"label_weight": LABEL_WEIGHT}
    _shared_docs = {
        "shared_parameters": f"{LABEL_WEIGHT_DOC}\n    {SHARED_PARAMETERS}",
        "shared_attributes": SHARED_ATTRIBUTES,
    }
    _weighs_cells = True

    @fit_context(prefer_skip_nested_validation=False)
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train for one epoch on a chunk of the data, keeping the optimiser's state.

        The first chunk settles the scaling and every "auto", so it should be a fair sample.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`.
        X_val, y_val : array-like, default=None
            Rows for calibration, and for the errors that ``return_std`` learns from.

        Returns
        -------
        self
        """
        resumes = self.__sklearn_is_fitted__()
        return self._run(X, y, sample_weight, None, X_val, y_val, resumes=resumes, streams=True)


@estimator_class
class NetworkRegressor(NumberNetwork, Regressor):
    """A network for numbers."""
