"""What the Column Bundle estimators share."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._data.encoder import InputOptions
from .._learners.base import innermost
from .._model.network import NetworkEstimator, network_and_inputs
from .._model.parameters import AUTO, COUNT, DOCS, NON_NEGATIVE, estimator_class
from .._model.targets import TargetOptions
from .._raw.choosing import RawOptions
from .._sklearn import StrOptions, fit_context
from . import _attribution

# Candidate labels share their mini-columns and each has its own readout, so these cannot apply.
_NEED_EVERY_LABEL = {
    "share_columns": False,
    "central_readout": False,
    "linear_path": True,
    "adaptive_depth": True,
}

# The paper lists no sizes, but for the mini-columns of 50 in its Figure 4.
PAPER_GRID: dict[str, tuple[Any, ...]] = {
    "hidden_size": (50, 100, 200),
    "column_size": (16, 32, 50),
    "embedding_size": (16, 32, 64),
    "optimizer": ("adam", "rmsprop"),
}

PAPER: dict[str, Any] = {
    "hidden_size": 50,
    "column_size": 50,
    "label_features": None,
    "threshold": 0.5,
    "n_layers": 10,
    "share_layers": True,
    "pooling": "mean",
    "central_readout": False,
    "lasso": 0.0,
    "n_bins": 0,
    "dropout": 0.5,
    "input_dropout": 0.0,
    "optimizer": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "halving",
    "patience": 10,
    "weight_averaging": False,
    "batch_size": 100,
    "max_epochs": 500,
    "class_weight": "log",
    "calibrate": False,
    "n_members": 1,
}


_PARAMETERS = """
    hidden_size : int or "auto"
        The width of the central column.
    column_size : int or "auto"
        The width of a mini-column.
    n_layers : int
        The depth, counting the layer that reads the input.
    adaptive_depth : bool
        Whether each mini-column of each sample learns when to halt, after ``n_layers`` at most.
        :meth:`layers_used` shows where they do.
    ponder_cost : float
        With ``adaptive_depth``, what a layer costs in the loss of each target.
    share_layers : bool
        Whether the layers after the first have the same weights.
    pooling : {"mean", "max", "attention"}
        How the central column gathers the mini-columns.
    share_columns : bool or "auto"
        Whether the mini-columns have the same weights. Labels then differ by their embeddings.
    embedding_size : int
        The width of a label embedding.
    central_readout : bool
        Whether each label has its own head, which also reads the central column and starts at
        the label's prior. If False, all labels share one head on their mini-columns.
    lasso : float
        A penalty that lets the network ignore features, weighed against the loss summed over
        rows: L1 on the linear path, and a group lasso on each feature's first-layer weights.
    n_bins : int or "auto"
        With ``scaling``, each dense feature also gets a piecewise-linear encoding with this many
        pieces between its quantiles, which helps the network to learn sharp changes. "auto" is up
        to 16, and 0 if there are many features."""

_TARGET_TYPE = """\
target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput", "soft"}
        "auto" reads a 1-d ``y`` as classes and a 2-d one as a label matrix.
        "multiclass-multioutput" gives each column a softmax, and "soft" takes labels that are
        probabilities, such as shares of votes. In those two, NaN and None are unknown."""


_VIEWS = """views : list of int, dict, ColumnTransformer or None
        The widths of consecutive views; or a dict of view name to columns (names, indices or a
        slice); or a transformer, cloned and fitted inside ``fit``, whose parts are the views. A
        view that is all NaN in a row is absent there.
    view_dropout : float
        The share of rows that lose some views, up to all but one, in each step of training. It
        teaches the network to answer when views are absent.
    linear_path : bool or "auto"
        Whether a linear function of the features is added to the outputs."""

_VIEW_ATTRIBUTES = """views_ : dict or None
        The column positions of each view, by name.
    view_transformer_ : ColumnTransformer or None
        The fitted clone of ``views``."""

_BAGS = """bag_extremes : bool
        Whether the central column starts from each feature's minimum and maximum over the bag as
        well as its mean. Mostly-zero features always give the mean alone."""


@estimator_class
class Bundle(NetworkEstimator):
    """The network's own settings, and the methods that look inside it."""

    encoder: Any = None
    fine_tune: bool = False
    label_weight: Any = None
    adaptive_depth: bool = False
    ponder_cost: float = 1e-3
    column_size: int | str = "auto"
    n_layers: int = 2
    share_layers: bool = True
    pooling: str = "mean"
    share_columns: bool | str = "auto"
    embedding_size: int = 16
    central_readout: bool = True
    lasso: float = 1.0
    n_bins: int | str = "auto"

    _parameter_constraints = {
        "adaptive_depth": ["boolean"],
        "ponder_cost": [NON_NEGATIVE],
        "column_size": [COUNT, AUTO],
        "share_layers": ["boolean"],
        "pooling": [StrOptions({"mean", "max", "attention"})],
        "share_columns": ["boolean", AUTO],
        "central_readout": ["boolean"],
        "lasso": [NON_NEGATIVE],
    }
    _shared_docs = {
        "bundle_parameters": DOCS["encoder_parameters"] + _PARAMETERS,
        "target_type": _TARGET_TYPE,
        "view_parameters": _VIEWS,
        "view_attributes": _VIEW_ATTRIBUTES,
        "bag_parameters": _BAGS,
    }

    _reads = InputOptions(raw=RawOptions())

    def _target_options(self) -> TargetOptions:
        dense = [name for name, value in _NEED_EVERY_LABEL.items() if vars(self).get(name) == value]
        return replace(super()._target_options(), weighs_cells=True, also_dense=tuple(dense))

    @property
    def label_embeddings_(self) -> np.ndarray:
        """The embedding of each label: shape (n_labels, n_members * embedding_size).

        Members learn unrelated axes, so their embeddings stand side by side. Only a fitted model
        whose output columns are shared has this attribute.
        """
        weights = innermost(self._current.predictor).weights
        if "output_bundle.embeddings" not in weights:
            raise AttributeError(
                "label_embeddings_ needs a model fitted on several labels with share_columns=True, "
                "and without a shortlist."
            )
        return np.hstack([*weights["output_bundle.embeddings"]])

    def attention_weights(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return each instance's or view's share in the pooling, averaged over members and layers.

        With ``pooling="attention"`` these are the softmax weights. With "max" they are the shares
        of units in which each is the largest, and with "mean" they are equal. All labels share
        them; :func:`~sklearn_multix.inspection.explain` gives the credit for one label.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_views), or list of ndarray of shape (n_instances,)
            A sample's weights add up to one. Views are in the order of ``views_``, and an absent
            one gets zero.
        """
        return _attribution.attention_weights(*network_and_inputs(self, X))

    def layers_used(self, X: Any) -> dict[str, Any]:
        """Return how many layers each mini-column takes for each sample, averaged over the members.

        A sample's central column goes on until the last of its mini-columns has halted. Without
        ``adaptive_depth``, they all take ``n_layers``.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        dict
            "inputs", for views or bags: an array (n_samples, n_views) with 0 for an absent view,
            or a list of arrays (n_instances,). "outputs", for a matrix or several targets: an
            array (n_samples, n_targets).
        """
        return _attribution.layers_used(*network_and_inputs(self, X))


@estimator_class
class NumberBundle(Bundle):
    """A bundle of which some or all targets are numbers, and which so takes no ``classes``."""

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
        return self._fit(X, y, sample_weight, None, X_val, y_val, resumes=True, streams=True)
