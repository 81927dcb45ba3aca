import numpy as np
import pandas as pd
import pytest

from sklearn_multix import as_label_matrix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.metrics import get_scorer


@pytest.mark.parametrize(
    "Y",
    [
        [[1, -1], [0, 1]],
        [[1.0, np.nan], [0.0, 1.0]],
        [[True, None], [False, True]],
        [["TRUE", np.nan], ["FALSE", " yes"]],
        [[1, pd.NA], [0, 1]],
        np.ma.array([[1, 7], [0, 1]], mask=[[0, 1], [0, 0]]),
        pd.DataFrame({"a": ["TRUE", "FALSE"], "b": [None, "TRUE"]}, dtype="category"),
        pd.DataFrame({"a": [1, 0], "b": [None, 1]}, dtype="Int64"),
    ],
)
def test_spellings(Y):
    matrix = as_label_matrix(Y)
    assert matrix.dtype == np.int8 and matrix.tolist() == [[1, -1], [0, 1]]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ([[1, -1], [-1, 1]], r"negative.*\(Y > 0\).*unknown"),
        ([[0, 2]], "row 0, column 1 is 2"),
        ([[0, np.inf]], "is inf"),
        ([["0", "jazz"]], "is 'jazz'"),
        (np.array([[0, 255]], dtype=np.uint8), "is 255"),
        ([["jazz"], ["jazz", "live"]], "MultiLabelBinarizer"),
        ([0, 1], "reshape"),
    ],
)
def test_refusals(Y, message):
    with pytest.raises(ValueError, match=message):
        as_label_matrix(Y)


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([[1, 0, None], np.array([0, 1, 1]), None], None),
        ([["bug"], {"delivery", "login"}, []], ["bug", "delivery", "login"]),
        ([[2], (33, 10), ()], [2, 10, 33]),
    ],
)
def test_a_series_of_lists_is_a_label_matrix(cells, names):
    y, last = pd.Series(cells), [0 if names else -1] * 3
    assert as_label_matrix(y).tolist() == [[1, 0, 0 if names else -1], [0, 1, 1], last]
    model = BinaryRelevance().fit([[0], [9], [5]], y)
    assert np.array_equal(model.label_names_, names)


def test_later_lists_of_tags_follow_the_models_labels():
    model = BinaryRelevance().fit([[0], [9]], pd.Series([["a"], ["b", "c"]]))
    with pytest.warns(UserWarning, match="'new'"):
        assert model.score([[9]], pd.Series([["c", "b", "new"]])) == 1
    assert get_scorer("f1_micro")(model, [[9]], pd.Series([["c"]])) == pytest.approx(2 / 3)


@pytest.mark.parametrize("cells", [[[1, 0, 0], [0, 1]], [[0.2, 0.8], [0.5, 0.1]], [["a"], "b"]])
def test_odd_lists_are_refused(cells):
    with pytest.raises(ValueError, match="lists"):
        as_label_matrix(pd.Series(cells))
