"""Small problems of each kind, built from the digits that scikit-learn ships."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

_TAGS = {
    "even": (0, 2, 4, 6, 8),
    "above_four": (5, 6, 7, 8, 9),
    "prime": (2, 3, 5, 7),
    "multiple_of_three": (0, 3, 6, 9),
    "square": (0, 1, 4, 9),
    "has_loop": (0, 6, 8, 9),
    "straight_strokes": (1, 4, 7),
    "cube": (0, 1, 8),
}
_QUADRANTS = ("top_left", "top_right", "bottom_left", "bottom_right")
_LARGEST_BAG = 5


def load_digit_tags(kind: str = "labels", *, return_X_y: bool = False) -> Any:
    """Tag scikit-learn's 1,797 handwritten digits, with no download.

    The 8 x 8 images are the UCI Optical Recognition of Handwritten Digits set (E. Alpaydin and
    C. Kaynak). Every call gives the same data.

    Parameters
    ----------
    kind : {"labels", "views", "bags"}, default="labels"
        - "labels": 64 pixels, and eight tags that follow from the digit, such as "even".
        - "views": the same tags, with the pixels grouped into the image's four quadrants.
        - "bags": bags of one to five images, and ten labels that say which digits a bag holds.
          No image is in two bags.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple
        data : ndarray of shape (1797, 64), or a list of (n_instances, 64) arrays
        target : ndarray of shape (n_samples, n_labels), of 1 and 0
        feature_names, label_names : list of str
        views : dict of name to slice for "views", to pass as ``views=``; otherwise None
        instance_labels : for "bags", one (n_instances, n_labels) array a bag, which says which
        image carries which label; otherwise None

    Examples
    --------
    >>> digits = load_digit_tags()
    >>> digits.data.shape, digits.target.shape, digits.label_names[:2]
    ((1797, 64), (1797, 8), ['even', 'above_four'])
    >>> load_digit_tags("views").views["top_right"]
    slice(16, 32, None)
    """
    # sklearn.datasets is slow to import, and the file readers do not need it.
    from sklearn.datasets import load_digits

    if kind not in ("labels", "views", "bags"):
        raise ValueError(f"kind must be 'labels', 'views' or 'bags'; got {kind!r}.")
    digits = load_digits()
    tags = np.column_stack([np.isin(digits.target, members) for members in _TAGS.values()])
    result = Bunch(
        data=digits.data,
        target=tags.astype(np.int8),
        feature_names=list(digits.feature_names),
        label_names=list(_TAGS),
        views=None,
        instance_labels=None,
    )
    if kind == "views":
        order = np.arange(64).reshape(2, 4, 2, 4).swapaxes(1, 2).ravel()
        result.data = digits.data[:, order]
        result.feature_names = [digits.feature_names[pixel] for pixel in order]
        result.views = {name: slice(16 * i, 16 * (i + 1)) for i, name in enumerate(_QUADRANTS)}
    elif kind == "bags":
        bags = _deal_into_bags(len(digits.target))
        one_hot = np.eye(10, dtype=np.int8)[digits.target]
        result.data = [digits.data[bag] for bag in bags]
        result.instance_labels = [one_hot[bag] for bag in bags]
        result.target = np.array([labels.max(axis=0) for labels in result.instance_labels])
        result.label_names = [f"digit_{digit}" for digit in range(10)]
    return (result.data, result.target) if return_X_y else result


def _deal_into_bags(n_images: int) -> list[np.ndarray]:
    # RandomState's stream is frozen, so the bags are the same under every NumPy.
    rng = np.random.RandomState(0)
    ends = np.cumsum(rng.randint(1, _LARGEST_BAG + 1, n_images))
    return np.split(rng.permutation(n_images), ends[ends < n_images])
