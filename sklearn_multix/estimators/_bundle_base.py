"""What the Column Bundle estimators share."""

from typing import Any, ClassVar, Self

import numpy as np

from .._heads import TARGET_TYPES
from .._learners.network.defaults import NETWORK_RULES, Problem, Settings
from .._learners.network.parameters import BINS
from .._learners.network.roles import NetworkClassifier
from .._model.label_options import LabelOptions
from .._model.parameters import AUTO, COUNT, NON_NEGATIVE, estimator_class
from .._sklearn import StrOptions
from ..nn import ColumnBundle
from ._adaptive_depth import AdaptiveDepth
from ._attribution import AttentionMixin

_PAPER = {
    "hidden_size": 50,
    "column_size": 50,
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


_PARAMETERS = """hidden_size : int or "auto"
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
        With ``scaling``, each dense feature also enters as this many ramps between its quantiles,
        so that the network can cut it sharply. "auto" is up to 16, and 0 for many features."""

_TARGET_TYPE = """\
target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput", "soft"}
        "auto" reads a 1-d ``y`` as classes and a 2-d one as a label matrix.
        "multiclass-multioutput" gives each column a softmax, and "soft" takes labels that are
        probabilities, such as shares of votes. In those two, NaN and None are unknown."""


@estimator_class
class Bundle(AttentionMixin, AdaptiveDepth):
    """The network's own settings."""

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
        "column_size": [COUNT, AUTO],
        "n_layers": [COUNT],
        "share_layers": ["boolean"],
        "pooling": [StrOptions({"mean", "max", "attention"})],
        "share_columns": ["boolean", AUTO],
        "embedding_size": [COUNT],
        "central_readout": ["boolean"],
        "lasso": [NON_NEGATIVE],
        "n_bins": BINS,
    }
    _prepared_from: ClassVar[tuple[str, ...]] = ("n_bins",)
    _network = ColumnBundle
    _rules = {
        **NETWORK_RULES,
        "column_size": lambda problem, _: 16,
        "share_columns": lambda problem, _: True,
    }
    _shared_docs = {"bundle_parameters": _PARAMETERS}

    @property
    def label_embeddings_(self) -> np.ndarray:
        """The embedding of each label: shape (n_labels, n_members * embedding_size).

        Members learn unrelated axes, so their embeddings stand side by side. Only a fitted model
        whose output columns are shared has this attribute.
        """
        weights = self._state["weights"] if self.__sklearn_is_fitted__() else {}
        if "output_bundle.embeddings" not in weights:
            raise AttributeError(
                "label_embeddings_ needs a model fitted on several labels with share_columns=True, "
                "and without a shortlist."
            )
        return np.hstack([*weights["output_bundle.embeddings"]])

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        names = (
            *("n_members", "hidden_size", "column_size", "n_layers", "share_layers", "pooling"),
            *("share_columns", "embedding_size", "central_readout", "dropout", "input_dropout"),
        )
        return {
            "inputs": problem.kind,
            "adaptive_depth": self.adaptive_depth,
            "widths": problem.widths,
            "n_outputs": problem.n_outputs,
            "class_counts": problem.class_counts,
            **{name: settings[name] for name in names},
        }


@estimator_class
class BundleClassifier(NetworkClassifier, LabelOptions):
    """What :class:`ColumnBundleClassifier` and :class:`MultiInstanceCLB` add to a bundle."""

    target_type: str = "auto"

    _parameter_constraints = {"target_type": [StrOptions(TARGET_TYPES)]}
    _shared_docs = {"target_type": _TARGET_TYPE}
    _paper = _PAPER

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """The architecture, loss and schedule of Pham, Tran and Venkatesh (2017).

        Ten tied highway layers, mean pooling, log class weights, Adam from 0.001 with the
        halving schedule, and one network. The paper searches the widths and does not state the
        dropout rate or batch size; those are from its authors' earlier Column Networks. The
        recipe learns little from raw features, so they are scaled unless ``scaling=None``.

        Parameters
        ----------
        **overrides
            Any constructor parameters.

        Returns
        -------
        estimator
        """
        return cls(**{**cls._paper, **overrides})

    @classmethod
    def paper_grid(cls) -> dict[str, list[Any]]:
        """The search of Pham, Tran and Venkatesh (2017), to run on :meth:`from_paper`.

        The four parameters and the two optimisers are the paper's. It lists no sizes, so those
        are chosen here, but for the mini-columns of 50 in its Figure 4. ``embedding_size`` has no
        effect on a 1-d ``y`` or with ``share_columns=False``; drop it there.

        Returns
        -------
        dict of str to list
            A ``param_grid`` for :class:`~sklearn.model_selection.GridSearchCV`.
        """
        return {
            "hidden_size": [50, 100, 200],
            "column_size": [16, 32, 50],
            "embedding_size": [16, 32, 64],
            "optimizer": ["adam", "rmsprop"],
        }
