import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler

from sklearn_multix.bags import BagSummary, InstanceTransformer, from_table


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "clip": ["b", "a", "b", "c", "a"],
            "pitch": [1.0, 2.0, 3.0, 4.0, 5.0],
            "owl": [1, 0, None, None, 0],
            "wren": ["no", "yes", "no", "no", ""],
            "site": ["x", "y", "x", "x", None],
        },
        index=[9, 8, 7, 6, 5],
    )


@pytest.fixture
def bags():
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, 3)) for n in (2, 1, 4, 3)]


def test_from_table_groups_scattered_rows_in_order_of_first_appearance(table):
    found = from_table(table.drop(columns="site"), "clip", labels=["owl", "wren"])
    assert found.bag_ids.tolist() == ["b", "a", "c"]
    assert [bag["pitch"].tolist() for bag in found.data] == [[1, 3], [2, 5], [4]]
    assert found.target.tolist() == [[1, 0], [0, 1], [-1, 0]]
    assert (found.feature_names, found.label_names) == (["pitch"], ["owl", "wren"])


def test_one_label_column_gives_classes(table):
    _, y = from_table(table, "clip", labels="site", return_X_y=True)
    assert y.tolist() == ["x", "y", "x"]


@pytest.mark.parametrize("container", [np.array, sparse.coo_array, sparse.csc_matrix])
def test_from_table_takes_matrices_and_separate_ids(container):
    found = from_table(container([[1.0, 0], [2, 1], [3, 0]]), [5, 4, 5], labels=1)
    assert [sparse.csr_array(bag).toarray().tolist() for bag in found.data] == [[[1], [3]], [[2]]]
    assert found.target.tolist() == [0, 1]


def test_instance_labels_combine_with_any():
    rows = [[0, 1, 0], [0, 0, 0], [1, 0, -1], [1, 0, 0], [2, -1, 1], [2, 1, 0]]
    assert from_table(rows, 0, labels=[1, 2], combine="any").target.tolist() == [
        [1, 0],
        [0, -1],
        [1, 1],
    ]
    assert from_table(rows, 0, labels=1, combine="any").target.tolist() == [1, 0, 1]
    for labels in (1, [1]):
        with pytest.raises(ValueError, match=r"bag 0 disagree.*combine='any'"):
            from_table(rows, 0, labels=labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bag_id": "file"}, "bag_id names the column 'file'"),
        ({"bag_id": "site"}, "Row 4 has no bag id"),
        ({"bag_id": [1, 2]}, "2 ids, but the table has 5"),
        ({"bag_id": "clip", "labels": "owl"}, "class of bag c is unknown"),
        ({"bag_id": "clip", "combine": "max"}, "'same' or 'any'"),
    ],
)
def test_from_table_names_the_cause(table, options, message):
    with pytest.raises(ValueError, match=message):
        from_table(table, **options)


@pytest.mark.parametrize("container", [list, pd.Series])
def test_transformer_sees_all_instances_at_once(bags, container):
    stacked = np.concatenate(bags)
    model = InstanceTransformer(StandardScaler())
    for out in (model.fit_transform(container(bags)), clone(model).fit(bags).transform(bags)):
        assert [len(bag) for bag in out] == [2, 1, 4, 3]
        assert_allclose(np.concatenate(out), (stacked - stacked.mean(0)) / stacked.std(0))
    assert model.n_features_in_ == 3


def test_sparse_bags_stay_sparse(bags):
    model = InstanceTransformer(MaxAbsScaler())
    out = model.fit_transform([sparse.csc_array(bags[0]), *bags[1:]])
    assert_allclose(sparse.vstack(out).toarray(), np.concatenate(model.fit_transform(bags)))


def test_arrays_are_bags_of_equal_size_or_single_instances():
    model = InstanceTransformer(StandardScaler())
    assert [bag.shape for bag in model.fit_transform(np.ones((2, 4, 3)))] == [(4, 3)] * 2
    assert [bag.shape for bag in model.fit_transform(np.ones((2, 3)))] == [(1, 3)] * 2


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_bags_of_sentences(container):
    reviews = [["slow start", "great end"], ["great cast", "slow plot"]]
    out = InstanceTransformer(TfidfVectorizer()).fit_transform(container(reviews))
    expected = TfidfVectorizer().fit_transform([*reviews[0], *reviews[1]])
    assert_allclose(out[1].toarray(), expected[2:].toarray())


def test_frames_keep_their_column_names(table):
    columns = make_column_transformer((OneHotEncoder(), ["site"]), ("passthrough", ["pitch"]))
    model = InstanceTransformer(columns)
    assert [bag.shape for bag in model.fit_transform(from_table(table, "clip").data)][2] == (1, 4)
    assert model.get_feature_names_out()[-1] == "passthrough__pitch"
    assert "site" in model.feature_names_in_


def test_supervised_transformer_gets_each_bags_target(bags):
    y = [0, 1, 1, 0]
    for bag, label in zip(bags, y, strict=True):
        bag[:, 1] += 100 * label
    model = InstanceTransformer(SelectKBest(k=1)).fit(bags, y)
    assert_array_equal(model.transformer_.get_support(), [False, True, False])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no bags"),
        (["One text. Not split."], "Split each text"),
        ([["fine"], []], "Bag 1 is empty"),
        ([np.ones((2, 3)), np.ones((2, 4))], "Bag 1.*other columns"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "Bag 1.*other columns"),
    ],
)
def test_transformer_names_the_bad_bag(X, message):
    with pytest.raises(ValueError, match=message):
        InstanceTransformer(StandardScaler()).fit(X)


def test_transformer_checks_lengths_and_state(bags):
    with pytest.raises(ValueError, match="one row per instance"):
        InstanceTransformer(FunctionTransformer(lambda X: X[:2])).fit_transform(bags)
    with pytest.raises(ValueError, match="4 bags, but y has 2"):
        InstanceTransformer(StandardScaler()).fit(bags, [0, 1])
    with pytest.raises(NotFittedError):
        InstanceTransformer(StandardScaler()).transform(bags)


def test_polars_tables_give_polars_bags():
    table = pl.DataFrame(
        {
            "clip": ["b", "a", "b"],
            "pitch": [1.0, 2.0, 3.0],
            "owl": [None, 0, 1],
            "wren": ["no", None, "no"],
        }
    )
    found = from_table(table, "clip", labels=["owl", "wren"])
    assert [bag.to_dict(as_series=False) for bag in found.data] == [
        {"pitch": [1, 3]},
        {"pitch": [2]},
    ]
    assert found.target.tolist() == [[1, 0], [0, -1]] and found.bag_ids.tolist() == ["b", "a"]
    assert from_table(table, table["clip"], labels="owl").target.tolist() == [1, 0]
    with pytest.raises(ValueError, match="Row 1 has no bag id"):
        from_table(table, "wren")

    model = InstanceTransformer(MaxAbsScaler().set_output(transform="polars"))
    scaled = model.fit_transform(found.data, pl.DataFrame(found.target))
    assert scaled[0].to_series().to_list() == pytest.approx([1 / 3, 1])
    # Older scikit-learn finds no names in a newer Polars frame, with or without bags.
    names = MaxAbsScaler().fit(table.select("pitch")).get_feature_names_out().tolist()
    assert scaled[0].columns == model.get_feature_names_out().tolist() == names


def test_a_frame_with_numbered_columns_goes_by_name():
    found = from_table(pd.DataFrame({2: [7, 8, 7], 0: [0.1, 0.2, 0.3], 1: [1, 0, 1]}), 2, labels=1)
    assert [bag[0].tolist() for bag in found.data] == [[0.1, 0.3], [0.2]]
    assert InstanceTransformer(MaxAbsScaler()).fit_transform(found.data)[0][1].tolist() == [1]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_bag_summary(container):
    bags = [container(np.array(bag)) for bag in ([[-1, 0], [-5, 4]], [[2, 0]])]
    model = BagSummary().fit(bags)
    found = model.transform(bags)
    assert sparse.issparse(found) == (container is sparse.csr_array)
    assert_array_equal(sparse.csr_array(found).toarray(), [[-3, 2, -5, 0, -1, 4], [2, 0] * 3])
    with pytest.raises(ValueError, match="Bag 1 is empty"):
        model.transform([bags[0], bags[0][:0]])
