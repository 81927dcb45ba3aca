"""What is known of the labels apart from their cells, and how well a row matches that."""

from dataclasses import field

import numpy as np
from scipy import sparse

from .._stored import stored
from .bags import bag_means
from .inputs import Inputs
from .matrices import Array, as_dense, product, values_of, with_values
from .used import select_columns


@stored("label_match")
class Match:
    """The labels' names or descriptions, as ``vectors`` (features, labels) of one kind.

    They line up with the features from ``start`` on. The match is a cosine; or, with ``covers``,
    the squared share of the label's n-grams that the row has, which does not fall with its length.
    """

    start: int
    vectors: Array
    covers: bool = False

    def scores(self, inputs: Inputs) -> Array:
        """Return (samples, labels). A bag has the mean of its instances."""
        X = select_columns(inputs.source, self.start + np.arange(self.vectors.shape[0]))
        X = X if sparse.issparse(self.vectors) else as_dense(X)
        if self.covers:
            found = np.square(product(with_values(X, (values_of(X) > 0) * 1.0), self.vectors))
        else:
            found = product(with_values(X, values_of(X).astype(np.float64)), self.vectors)
        return found if inputs.offsets is None else bag_means(found, inputs.offsets)


@stored("label_features")
class LabelFeatures:
    """What the labels mean, apart from their cells.

    ``embeddings`` has a row of unit length for each label, and is centred on their mean.
    """

    embeddings: np.ndarray
    matches: list[Match] = field(default_factory=list)
