"""Multi-instance methods that describe a bag by one vector, and classify that."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils import Tags, gen_batches

from .._data.bags import Bags
from .._data.encoder import InputOptions
from .._data.inputs import Inputs, Matrix
from .._data.matrices import as_dense
from .._learners.base import Learned, Task
from .._learners.sizes import Size
from .._model.estimator import fitted_attribute
from .._model.parameters import COUNT, estimator_class
from .._stored import stored
from ._base import BAGS
from ._geometry import cluster_centres, nearest_centre
from ._members import OneModelALabel

# GaussianMixture takes only dense input.
_MAX_DENSE_CELLS = 2**24


@stored("bag_vectors")
class OnBagVectors:
    """A predictor that describes each bag by one vector.

    ``inner`` reads one vector per bag. The ``components`` are centres, or a Gaussian mixture.
    """

    inner: Any
    components: np.ndarray | GaussianMixture

    def scores(self, inputs: Inputs) -> np.ndarray:
        return self.inner.scores(self.vectors(inputs.data))

    def vectors(self, bags: Bags) -> Inputs:
        describe: Any = _vlad if isinstance(self.components, np.ndarray) else _fisher_vectors
        found = describe(bags, self.components)
        roots = np.copysign(np.sqrt(np.abs(found)), found, out=found)
        return Inputs([Matrix(normalize(roots, copy=False))])


@estimator_class
class BagEncoder(OneModelALabel):
    """Base of the bag encoders, which differ in their ``_components``."""

    n_components: int = 2

    _parameter_constraints = {"n_components": [COUNT]}
    _reads = BAGS

    def _components(self, instances: Any, seed: int) -> np.ndarray | GaussianMixture:
        raise NotImplementedError

    def _member(self) -> Any:
        return LinearSVC(dual=False) if self.estimator is None else self.estimator

    def _input_options(self) -> InputOptions:
        return replace(self._reads, skips_unused=self.estimator is None)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        way_out = "Each bag becomes a dense vector: lower n_components, or use fewer features."
        n_cells = 3 * size.n_rows * self.n_components * size.n_features
        return {**super()._large_arrays(size), way_out: n_cells}

    def _learn(self, task: Task) -> Learned:
        bags = task.training.inputs.data
        # Clustering depends on the order of its input, so give it one that the bags' own
        # order cannot change.
        direction = np.random.default_rng(task.seed).normal(size=bags.instances.shape[1])
        ordered = bags.instances[np.argsort(bags.instances @ direction)]
        model = OnBagVectors(None, self._components(ordered, task.seed))
        task = replace(task, training=task.training._replace(inputs=model.vectors(bags)))
        return Learned(replace(model, inner=super()._learn(task).predictor))


@estimator_class
class MiVLAD(BagEncoder):
    """Bags as vectors of locally aggregated descriptors (Wei, Wu and Zhou, 2017).

    For each k-means centre, a bag sums the offsets of its instances that are nearest to it. The
    signed square root of those sums, at unit length, is the bag's vector.

    Parameters
    ----------
    estimator : classifier, default=None
        Fitted to the vectors, once per label. None is ``LinearSVC(dual=False)``.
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

    centres_ = fitted_attribute(
        lambda model: model.encoder.in_users_columns(model.part(OnBagVectors).components)
    )

    def _components(self, instances: Any, seed: int) -> np.ndarray:
        return cluster_centres(instances, self.n_components, seed)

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
        Fitted to the vectors, once per label. None is ``LinearSVC(dual=False)``.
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

    mixture_ = fitted_attribute(lambda model: model.part(OnBagVectors).components)

    def _components(self, instances: Any, seed: int) -> GaussianMixture:
        n_instances, n_features = instances.shape
        size = min(n_instances, max(_MAX_DENSE_CELLS // n_features, 2))
        sample = as_dense(instances[np.random.default_rng(seed).permutation(n_instances)[:size]])
        return GaussianMixture(
            min(self.n_components, size),
            covariance_type="diag",
            # Without a floor, a feature that one component never saw vary swamps the vector.
            reg_covar=1e-3 * sample.var(axis=0).mean() or 1.0,
            random_state=seed,
        ).fit(sample)


def _vlad(bags: Bags, centres: np.ndarray) -> np.ndarray:
    homes, blocks = nearest_centre(centres, bags.instances), []
    for home, centre in enumerate(centres):
        count, total = _weighted_sums(bags, homes == home, bags.instances)
        blocks.append(total - count * centre)
    return np.hstack(blocks)


def _fisher_vectors(bags: Bags, mixture: GaussianMixture) -> np.ndarray:
    X, blocks = bags.instances, []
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
    """Return each bag's total weight, and then its weighted sum of each matrix."""
    pool = sparse.csr_array((weights.astype(np.float64), np.arange(len(weights)), bags.offsets))
    sums = [as_dense(pool @ matrix) for matrix in values]
    return [pool.sum(axis=1)[:, None], *sums]
