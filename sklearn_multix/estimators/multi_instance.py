"""The Column Bundle for bags of instances."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._data.encoder import InputOptions
from .._model.classifier import Classifier
from .._model.network import network_and_inputs
from .._model.parameters import estimator_class
from .._raw.choosing import RawOptions
from . import _attribution
from ._bundle_base import PAPER, PAPER_GRID, Bundle
from ._bundle_designs import FOR_BAGS, BundleDesign


@estimator_class
class MultiInstanceCLB(Bundle, Classifier):
    """A Column Bundle that classifies bags, with one mini-column per instance.

    ``X`` is a sequence of 2-d dense or sparse arrays, or a 3-d array; a 2-d ``X`` is one instance
    a bag. Results depend neither on the order of instances nor on which bags share a batch.

    Parameters
    ----------
    {target_type}
    {label_parameters}
    {label_features}
    {shortlist_parameter}
    {bundle_parameters}
    {bag_parameters}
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
    >>> model = MultiInstanceCLB(n_members=2, max_epochs=20, random_state=0).fit(bags, y)
    >>> model.predict([np.full((4, 3), -1.0)])
    array([False])
    """

    pooling: str = "max"
    lasso: float = 0.1
    bag_extremes: bool = True
    target_type: str = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_recall: Any = None
    label_features: Any = "auto"
    shortlist: int | str | None = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    threshold: Any = "auto"
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    _reads = InputOptions("bags", raw=RawOptions())
    _design = BundleDesign(FOR_BAGS)

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the architecture, loss and schedule of Pham, Tran and Venkatesh (2017).

        They are those of :meth:`ColumnBundleClassifier.from_paper`, on each bag's mean alone.

        Parameters
        ----------
        **overrides
            Any constructor parameters.

        Returns
        -------
        estimator
        """
        settings: dict[str, Any] = PAPER | {"bag_extremes": False} | overrides
        return cls(**settings)

    @classmethod
    def paper_grid(cls) -> dict[str, list[Any]]:
        """Return the search of the paper, as :meth:`ColumnBundleClassifier.paper_grid` does.

        Returns
        -------
        dict of str to list
        """
        return {name: list(values) for name, values in PAPER_GRID.items()}

    def instance_scores(self, X: Any) -> list[np.ndarray]:
        """Return which instances carry which label: the probabilities of each, alone in a bag.

        This suits labels that one instance can cause. A model that has seen only large bags
        still ranks the instances, but its scores for them are not calibrated.

        Parameters
        ----------
        X : sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        list of ndarray of shape (n_instances, n_outputs)
            One array per bag. The columns are those of :meth:`predict_proba`, side by side if it
            gives a list.
        """
        return _attribution.instance_scores(*network_and_inputs(self, X))
