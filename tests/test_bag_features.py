import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_multix import MultiInstanceCLB
from sklearn_multix.bags import InstanceTransformer, add_features, from_table

BAGS, FEATURES = [np.array([[1.0], [2.0]]), np.array([[3.0]])], np.array([[4.0, 5.0], [6.0, 7.0]])
FORMS = [np.asarray, sparse.csr_array, pd.DataFrame]


def cells(bags):
    return [np.asarray(bag.toarray() if sparse.issparse(bag) else bag).tolist() for bag in bags]


@pytest.mark.parametrize(
    ("bag_form", "feature_form"),
    [*((a, b) for a in FORMS for b in FORMS), (np.asarray, pl.DataFrame), (pl.DataFrame, list)],
)
def test_every_instance_gets_its_bags_features(bag_form, feature_form):
    bags = add_features([bag_form(bag) for bag in BAGS], feature_form(FEATURES))
    assert cells(bags) == [[[1, 4, 5], [2, 4, 5]], [[3, 6, 7]]]
    assert sparse.issparse(bags[0]) == (sparse.csr_array in (bag_form, feature_form))


def test_features_go_by_position_and_keep_their_types():
    site = pd.Series([9, 8], index=[1, 0], name="site", dtype="category")
    bags = add_features(BAGS, site)
    assert cells(bags) == [[[1, 9], [2, 9]], [[3, 8]]]
    assert bags[1].columns.tolist() == ["x0", "site"] and bags[1]["site"].dtype == "category"
    assert cells(add_features(BAGS, ["a", "b"])) == [[[1, "a"], [2, "a"]], [[3, "b"]]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_from_table_joins_a_second_table_by_id(frame):
    visits = frame({"id": ["b", "a", "b"], "dose": [1, 2, 3], "ill": [1, 0, 1]})
    people = frame({"age": [30, 40, 50], "id": ["a", "c", "b"]})
    found = from_table(visits, "id", labels="ill", bag_features=people)
    assert cells(found.data) == [[[1, 50], [3, 50]], [[2, 30]]]
    assert found.feature_names == ["dose", "age"] and isinstance(found.data[0], frame)


def test_from_table_joins_arrays_by_position():
    found = from_table([[7, 1], [3, 2]], 0, bag_features=[[3, 30], [7, 70]])
    assert cells(found.data) == [[[1, 70]], [[2, 30]]] and found.feature_names == [1, 2]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ({"id": ["a"], "age": [1]}, "no row for bag 'b'"),
        ({"id": ["a", "b", "b"], "age": [1, 2, 3]}, "several rows for bag b"),
        ({"name": ["a", "b"], "age": [1, 2]}, "lacks the column 'id'"),
        ({"id": ["a", "b"], "dose": [1, 2]}, "both have a column 'dose'"),
    ],
)
def test_bad_second_table(people, message):
    visits = pd.DataFrame({"id": ["a", "b"], "dose": [1, 2]})
    with pytest.raises(ValueError, match=message):
        from_table(visits, "id", bag_features=pd.DataFrame(people))


def test_bad_features():
    with pytest.raises(ValueError, match=r"2 bags.*one row per bag"):
        add_features(BAGS, [1, 2, 3])
    with pytest.raises(ValueError, match="OneHotEncoder"):
        add_features([sparse.csr_array(bag) for bag in BAGS], pd.DataFrame({"site": ["a", "b"]}))
    with pytest.raises(ValueError, match="two libraries"):
        add_features([pl.DataFrame(bag) for bag in BAGS], pd.DataFrame(FEATURES))


def test_a_bags_feature_says_which_sentence_counts():
    rng = np.random.default_rng(0)
    reviews = [rng.choice(["loud", "calm", "long"], 2).tolist() for _ in range(160)]
    wish = rng.choice(["loud", "calm"], 160)
    liked = [word in review for word, review in zip(wish, reviews, strict=True)]
    words = ColumnTransformer(
        [("words", CountVectorizer(), "text")], remainder="passthrough", sparse_threshold=0
    )
    model = MultiInstanceCLB(hidden_size=16, n_members=1, max_epochs=25, random_state=0)
    bags = add_features(reviews, pd.DataFrame({"wish": wish}))
    scores = cross_val_score(make_pipeline(InstanceTransformer(words), model), bags, liked, cv=2)
    assert scores.mean() > 0.95
