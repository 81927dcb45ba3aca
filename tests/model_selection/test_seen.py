import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_multix.model_selection._seen import row_hashes, unseen_rows

X = np.random.default_rng(0).normal(size=(40, 6)).clip(-0.5) + 0.5
WORDS = [f"word {row}" for row in range(40)]


@pytest.mark.parametrize(
    "convert", [np.float32, np.asfortranarray, np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame]
)
def test_numbers_are_recognised_in_any_container(convert):
    np.testing.assert_array_equal(row_hashes(convert(X)), row_hashes(X))


@pytest.mark.parametrize(
    ("rows", "copies"),
    [
        (WORDS, pd.Series(WORDS[:3])),
        (np.array(WORDS), WORDS[:3]),
        (
            pd.DataFrame({"n": range(40), "text": "same"}),
            pd.DataFrame({"n": [0.0, 1.0, 2.0], "text": "same"}),
        ),
        ([X[: 1 + row] for row in range(40)], [X[row::-1] for row in range(3)]),
        ([{"n": row} for row in range(40)], [{"n": row} for row in range(3)]),
    ],
    ids=["series", "texts", "table", "bags", "dicts"],
)
def test_other_inputs_are_recognised(rows, copies):
    assert unseen_rows(rows, row_hashes(copies)).tolist() == [False] * 3 + [True] * 37


def test_a_common_row_is_no_copy_unless_the_whole_set_is():
    training = np.eye(4).repeat(30, axis=0)
    assert unseen_rows(training[::2], row_hashes(training)).all()
    with pytest.raises(ValueError, match="120 of the 120 held-out rows are copies"):
        unseen_rows(training[::-1], row_hashes(training))


def test_the_hashes_that_saved_models_hold_do_not_change():
    assert row_hashes(pd.DataFrame({"n": [0, 1.5], "text": ["a", "b"]})).tolist() == [
        2310958192,
        2227905448,
    ]
