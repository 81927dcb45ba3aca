import numpy as np
import pytest

from sklearn_multix._data.hierarchy import Hierarchy

NAMES = np.array(["cat", "animal", "pet", "kitten", "car"], dtype=object)
DAG = {"cat": ["animal", "pet"], "kitten": "cat", "car": None}
ABOVE = {0: [0, 1, 2], 1: [1], 2: [2], 3: [0, 1, 2, 3], 4: [4]}


@pytest.mark.parametrize("mapping", [DAG, {0: (1, 2), 3: 0}, {"cat": [1, "pet"], 3: "cat"}])
def test_names_and_positions_give_the_same_ancestors(mapping):
    ancestors = Hierarchy.read(mapping, 5, NAMES).ancestors.toarray()
    assert {i: np.flatnonzero(row).tolist() for i, row in enumerate(ancestors)} == ABOVE


def test_ones_rise_and_zeros_sink():
    codes = np.array([[-1, -1, -1, 1, -1], [-1, 1, 0, -1, 1], [-1, 1, -1, 0, 0]], dtype=np.int8)
    filled = Hierarchy.read(DAG, 5, NAMES).fill(codes)
    assert filled.tolist() == [[1, 1, 1, 1, -1], [0, 1, 0, 0, 1], [-1, 1, -1, 0, 0]]


def test_coherent_probabilities_match_a_loop_and_stay_put():
    hierarchy, p = Hierarchy.read(DAG, 5, NAMES), np.random.default_rng(0).random((50, 5))
    coherent = hierarchy.make_consistent(p)
    for label, above in ABOVE.items():
        below = [other for other in ABOVE if label in ABOVE[other]]
        expected = (p[:, above].min(axis=1) + p[:, below].max(axis=1)) / 2
        np.testing.assert_allclose(coherent[:, label], expected)
        assert (coherent[:, [label]] <= coherent[:, above]).all()
    np.testing.assert_allclose(hierarchy.make_consistent(coherent), coherent)


def test_a_contradiction_is_named():
    codes = np.array([[0, 0, 0, 0, 0], [-1, 1, 0, 1, 0]])
    with pytest.raises(ValueError, match=r"Row 1 .* 'kitten' is 1, but its ancestor 'pet' is 0"):
        Hierarchy.read(DAG, 5, NAMES).fill(codes)


@pytest.mark.parametrize(
    ("mapping", "names", "message"),
    [
        ({**DAG, "pet": "kitten"}, NAMES, "cycle: 'cat' > 'kitten' > 'pet' > 'cat'"),
        ({"car": "car"}, NAMES, "cycle: 'car' > 'car'"),
        ({"cat": "mammal"}, NAMES, "'mammal', which is not a label"),
        ({"cat": "animal"}, None, "pass it as a data frame"),
        ({0: 5}, None, "position below 5"),
        ([(0, 1)], None, "dict of child to parent"),
    ],
)
def test_a_bad_hierarchy_is_named(mapping, names, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy.read(mapping, 5, names)
