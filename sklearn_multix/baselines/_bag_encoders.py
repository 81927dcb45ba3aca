"""Multi-instance methods that describe a bag by one vector, and classify that."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils import Tags, gen_batches

from .._data.bags import Bags
from .._data.inputs import Inputs, as_dense, check_bag_inputs
from .._data.labels import Labels
from .._data.used import Public, in_users_columns, kept
from .._learners.classical import Size
from .._model.inputs import TakesBags
from .._model.parameters import (
    COUNT,
    estimator_class,
)
from ._geometry import cluster_centres, nearest_centre
from ._members import OneModelALabel

# GaussianMixture takes only dense input.
_MAX_DENSE_CELLS = 2**24


@estimator_class
class BagEncoder(TakesBags, OneModelALabel):
    """Base of the bag encoders, which differ in ``_fit_components`` and ``_describe``."""

    n_components: int = 2

    _parameter_constraints = {"n_components": [COUNT]}

    def _fit_components(self, instances: Any, seed: int) -> None:
        raise NotImplementedError

    def _describe(self, bags: Bags) -> np.ndarray:
        raise NotImplementedError

    def _member(self) -> Any:
        return LinearSVC(dual=False) if self.estimator is None else self.estimator

    @property
    def _skips_unused(self) -> bool:  # type: ignore[override]
        return self.estimator is None

    def _large_arrays(self, size: Size) -> dict[str, float]:
        way_out = "Each bag becomes a dense vector: lower n_components, or use fewer features."
        n_cells = 3 * size.n_rows * self.n_components * size.n_features
        return {**super()._large_arrays(size), way_out: n_cells}

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, dtype=np.float64, truth=truth)

    def _fit(self, X: Bags, labels: Labels, weights: np.ndarray, seed: int, **params: Any) -> None:
        # Clustering depends on the order of its input, so give it one that the bags' own
        # order cannot change.
        direction = np.random.default_rng(seed).normal(size=X.instances.shape[1])
        self._fit_components(X.instances[np.argsort(X.instances @ direction)], seed)
        super()._fit(self._encode(X), labels, weights, seed, **params)

    def _scores(self, X: Bags) -> np.ndarray:
        return super()._scores(self._encode(X))

    def _encode(self, bags: Bags) -> np.ndarray:
        vectors = self._describe(bags)
        return normalize(np.copysign(np.sqrt(np.abs(vectors)), vectors, out=vectors), copy=False)


@estimator_class
class MiVLAD(BagEncoder):
    """Bags as vectors of locally aggregated descriptors (Wei, Wu and Zhou, 2017).

    For each k-means centre, a bag sums the offsets of its instances that are nearest to it. The
    signed square root of those sums, at unit length, is the bag's vector.

    Parameters
    ----------
    estimator : classifier, default=None
        Fitted to the vectors, once a label. None is ``LinearSVC(dual=False)``.
    n_components : int, default=2
        k-means centres.
    n_jobs : int, default=None
        Labels handled at once.
    {shared_parameters}

    Attributes
    ----------
    centres_ : ndarray of shape (n_components, n_features)
        The centres of the training instances.
    estimators_ : list
        The classifier of each label; None for a label that lacks a positive or a negative.

    Notes
    -----
    Checked against the authors' read-me and VLFeat's documentation, but not the authors' code or
    settings. The default of two components is chosen here. A bag's vector is dense, so reduce very
    wide instances first.

    Examples
    --------
    >>> bags = [[[0, 1], [5, 0]], [[4, 1]], [[0, 0], [1, 1], [0, 2]], [[1, 0]]]
    >>> model = MiVLAD(n_components=1).fit(bags, ["hit", "hit", "miss", "miss"])
    >>> model.predict([[[6, 0], [0, 1]], [[0, 1]]]).tolist()
    ['hit', 'miss']
    """

    centres_ = Public(in_users_columns)

    def _fit_components(self, instances: Any, seed: int) -> None:
        self.centres_ = cluster_centres(instances, self.n_components, seed)

    def _describe(self, bags: Bags) -> np.ndarray:
        centres = kept(self, "centres_")
        homes, blocks = nearest_centre(centres, bags.instances), []
        for home, centre in enumerate(centres):
            count, total = _weighted_sums(bags, homes == home, bags.instances)
            blocks.append(total - count * centre)
        return np.hstack(blocks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's checks use bags of one instance, of which only a direction is left.
        tags.classifier_tags.poor_score = True
        return tags


@estimator_class
class MiFV(BagEncoder):
    """Bags as Fisher vectors (Wei, Wu and Zhou, 2017).

    A diagonal Gaussian mixture is fitted to the instances. A bag's vector is the gradient of its
    mean log-likelihood in the mixture's weights, means and deviations, whitened, and normalised
    as in :class:`MiVLAD`.

    Parameters
    ----------
    estimator : classifier, default=None
        Fitted to the vectors, once a label. None is ``LinearSVC(dual=False)``.
    n_components : int, default=2
        Gaussians in the mixture.
    n_jobs : int, default=None
        Labels handled at once.
    {shared_parameters}

    Attributes
    ----------
    mixture_ : GaussianMixture
        Fitted to the training instances, or to a sample of them beyond 16 million values.
    estimators_ : list
        The classifier of each label; None for a label that lacks a positive or a negative.

    Notes
    -----
    Checked against the authors' read-me and VLFeat's documentation, but not the authors' code or
    settings. The default of two components is chosen here. So are the weights' gradient and a floor
    on the variances. A bag's vector is dense, so reduce very wide instances first.
    """

    def _fit_components(self, instances: Any, seed: int) -> None:
        n_instances, n_features = instances.shape
        size = min(n_instances, max(_MAX_DENSE_CELLS // n_features, 2))
        sample = as_dense(instances[np.random.default_rng(seed).permutation(n_instances)[:size]])
        self.mixture_ = GaussianMixture(
            min(self.n_components, size),
            covariance_type="diag",
            # Without a floor, a feature that one component never saw vary swamps the vector.
            reg_covar=1e-3 * sample.var(axis=0).mean() or 1.0,
            random_state=seed,
        ).fit(sample)

    def _describe(self, bags: Bags) -> np.ndarray:
        X, mixture, blocks = bags.instances, self.mixture_, []
        chunks = gen_batches(X.shape[0], _MAX_DENSE_CELLS // X.shape[1] + 1)
        shares = np.vstack([mixture.predict_proba(as_dense(X[rows])) for rows in chunks])
        shares /= np.repeat(bags.sizes, bags.sizes)[:, None]
        squares = X.power(2) if sparse.issparse(X) else X**2
        for share, weight, mean, variance in zip(
            shares.T, mixture.weights_, mixture.means_, mixture.covariances_, strict=True
        ):
            mass, first, second = _weighted_sums(bags, share, X, squares)
            spread = (second - 2 * mean * first + mass * mean**2) / variance
            blocks += [
                (mass - weight) / np.sqrt(weight),
                (first - mass * mean) / np.sqrt(weight * variance),
                (spread - mass) / np.sqrt(2 * weight),
            ]
        return np.hstack(blocks)


def _weighted_sums(bags: Bags, weights: np.ndarray, *values: Any) -> list[np.ndarray]:
    """For each bag, the sum of its instances' weights, then their weighted sum of each matrix."""
    pool = sparse.csr_array((weights.astype(np.float64), np.arange(len(weights)), bags.offsets))
    sums = [as_dense(pool @ matrix) for matrix in values]
    return [pool.sum(axis=1)[:, None], *sums]
