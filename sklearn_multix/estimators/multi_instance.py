"""The Column Bundle for bags of instances."""

from typing import Any

from .._learners.network.defaults import Problem, Settings
from .._model.inputs import TakesBags
from .._model.parameters import estimator_class
from ._attribution import InstanceScoresMixin
from ._bundle_base import BundleClassifier


@estimator_class
class MultiInstanceCLB(InstanceScoresMixin, TakesBags, BundleClassifier):
    """A Column Bundle that classifies bags, with one mini-column an instance.

    ``X`` is a sequence of 2-d dense or sparse arrays, or a 3-d array; a 2-d ``X`` is one instance
    a bag. Results depend neither on the order of instances nor on which bags share a batch.

    Parameters
    ----------
    target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput"}
        As in :class:`ColumnBundleClassifier`.
    hidden_size : int or "auto"
        The width of the central column.
    column_size : int or "auto"
        The width of a mini-column.
    n_layers : int
        The depth, counting the layer that reads the input.
    share_layers : bool
        Whether the layers after the first have the same weights.
    pooling : {"mean", "max", "attention"}
        How the central column gathers the mini-columns.
    share_columns : bool or "auto"
        Whether the labels' mini-columns have the same weights. Instances' always do.
    embedding_size : int
        The width of a label embedding.
    central_readout : bool
        As in :class:`ColumnBundleClassifier`.
    lasso : float
        As in :class:`ColumnBundleClassifier`.
    bag_extremes : bool
        Whether the central column starts from each feature's minimum and maximum over the bag as
        well as its mean. Mostly-zero features always give the mean alone.
    n_bins : int or "auto"
        As in :class:`ColumnBundleClassifier`, for each instance.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    References
    ----------
    Pham, Tran and Venkatesh (2017). One Size Fits Many: Column Bundle for Multi-X Learning.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(size=(rng.integers(2, 9), 3)) for _ in range(60)]
    >>> y = [bag[:, 0].max() > 1 for bag in bags]
    >>> MultiInstanceCLB(random_state=0).fit(bags, y).predict([np.full((4, 3), -1.0)])
    array([False])
    """

    column_size: int | str = "auto"
    pooling: str = "max"
    lasso: float = 0.1
    bag_extremes: bool = True

    _parameter_constraints = {
        "bag_extremes": ["boolean"],
    }
    _rules = {
        **BundleClassifier._rules,
        # An instance is seen only through its mini-column, but each label has one as wide.
        "column_size": lambda problem, _: 64 if problem.n_outputs <= 32 else 16,
        "dropout": lambda problem, _: 0.1,
        "learning_rate": lambda problem, _: 6e-3,
    }
    _paper = {**BundleClassifier._paper, "bag_extremes": False}

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        extremes = self.bag_extremes and not problem.is_sparse
        return {**super()._architecture(problem, settings), "bag_extremes": extremes}
