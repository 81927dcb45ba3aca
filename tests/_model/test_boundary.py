"""What the estimators make of labels and features that could be read in two ways."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MixedColumnBundle,
    MultiInstanceCLB,
    MultixClassifier,
    MultixRegressor,
    update,
)
from sklearn_multix.baselines import BinaryRelevance, TunedKernelRidge

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
Y = pd.DataFrame(X[:, :3] + rng.normal(size=(90, 3)) > [0.2, 0.8, 1.4], columns=[*"abc"]) * 1
TABLE = pd.DataFrame(X, columns=[*"pqrs"])
BAGS = [X[i : i + 1 + i % 3] for i in range(90)]
SMALL = {"max_epochs": 2, "n_members": 1, "hidden_size": 8, "random_state": 0}


def blend(**options):
    return MultixClassifier(["kernel"], random_state=0, **options)


def network(**options):
    return ColumnBundleClassifier(**SMALL | options)


def tags(frame):
    return pd.Series([list(frame.columns[row == 1]) for row in frame.to_numpy()])


@pytest.mark.parametrize("spelt", [lambda y: y[[*"cab"]], lambda y: pl.from_pandas(y)[[*"cab"]]])
def test_columns_of_labels_are_matched_by_name(spelt):
    model = blend().fit(X, Y, X_val=X[:40], y_val=Y[:40])
    other = blend().fit(X, Y, X_val=X[:40], y_val=spelt(Y[:40]))
    assert_array_equal(other.predict_proba(X), model.predict_proba(X))
    assert model.score(X, spelt(Y)) == (model.predict(X) == Y).all(axis=1).mean()


def test_cell_weights_follow_their_labels_in_partial_fit():
    weights = np.random.default_rng(1).uniform(size=Y.shape)
    expected = network().partial_fit(X, Y).partial_fit(X, Y, sample_weight=weights)
    found = network().partial_fit(X, Y).partial_fit(X, Y[[*"cba"]], sample_weight=weights[:, ::-1])
    assert_allclose(found.predict_proba(X), expected.predict_proba(X))


def test_numbers_and_mixed_targets_are_matched_by_name():
    y = TABLE[["p", "q"]] * [1, 100]
    for model in MultixRegressor(["linear"]), MixedColumnBundle(**SMALL):
        assert model.fit(X, y).score(X, y[["q", "p"]]) == model.score(X, y)


def test_other_labels_are_named():
    with pytest.raises(ValueError, match=r"lacks \['a'\] and it has \['z'\]"):
        blend().fit(X, Y).score(X, Y.rename(columns={"a": "z"}))


def test_a_tag_that_is_absent_keeps_its_column():
    without = Y.assign(a=0)
    model = blend().fit(X, tags(Y), X_val=X, y_val=tags(without))
    assert model.score(X, tags(without)) == model.score(X, without)
    unnamed, positions = blend().fit(X, Y.to_numpy()), without.set_axis([0, 1, 2], axis=1)
    assert unnamed.score(X, tags(positions)) == unnamed.score(X, without)
    with pytest.raises(ValueError, match="no names"):
        unnamed.score(X, tags(Y))


@pytest.mark.parametrize("make", [blend, network, BinaryRelevance])
def test_thresholds_are_matched_by_name(make):
    model = make(threshold=pd.Series({"c": 0.1, "a": 0.3, "b": 0.2}, name="cut")).fit(X, Y)
    assert model.thresholds_.tolist() == [0.3, 0.2, 0.1]
    model.set_params(threshold=pd.Series({"b": 0.7}, name="cut"))
    assert model.thresholds_.tolist() == [0.5, 0.7, 0.5]
    assert model.set_params(threshold={"c": 0.9}).thresholds_.tolist() == [0.5, 0.5, 0.9]


def test_thresholds_by_name_survive_a_new_label():
    model = blend(threshold=pd.Series({"c": 0.1, "a": 0.3, "b": 0.2})).fit(X, Y)
    grown = update(model, X, pd.DataFrame({"d": X[:, 3] > 0}))
    assert grown.thresholds_[:3].tolist() == [0.3, 0.2, 0.1]


@pytest.mark.parametrize("spelt", [lambda y: 2 * y - 1, lambda y: y.where(y == 1)])
@pytest.mark.parametrize("make", [blend, lambda: network(shortlist=2), BinaryRelevance])
def test_labels_without_a_zero_are_refused_everywhere(make, spelt):
    with pytest.raises(ValueError, match="no 0"):
        make().fit(X[:12], spelt(Y[:12]))
    with pytest.raises(ValueError, match="no 0"):
        make().fit(X, Y, X_val=X[:12], y_val=spelt(Y[:12]))
    with pytest.raises(ValueError, match="no 0"):
        make().fit(X, Y).score(X, spelt(Y))


def test_known_labels_and_a_small_chunk_may_lack_a_zero():
    model = network().fit(X, Y).partial_fit(X[:1], [[1, -1, 1]])
    assert (model.predict(X, known=Y.where(Y == 1))[Y == 1] == 1).all()


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", [""], [None]])
def test_a_blank_among_tags_is_refused(blank):
    with pytest.raises(ValueError, match=r"Row 89 .* write \[\]"):
        blend().fit(X, pd.Series([*tags(Y)[:-1], blank]))


def test_one_column_of_three_signs_must_be_declared():
    y = np.digitize(X[:, 0], [-0.5, 0.5]) - 1
    with pytest.raises(ValueError, match="ambiguous"):
        blend().fit(X, y)
    assert set(blend(target_type="multiclass").fit(X, y).predict(X)) == {-1, 0, 1}
    assert set(BinaryRelevance().fit(X, pd.Series(y, dtype="category")).predict(X)) == {-1, 0, 1}
    assert set(blend().fit(X, y.reshape(-1, 1)).predict(X).ravel()) == {0, 1}
    assert set(blend().fit(X, np.sign(X[:, 0])).predict(X)) == {-1, 1}


def test_ids_are_no_classes():
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="a class of its own"):
        blend().fit(np.zeros((200, 1)), np.arange(200))


def test_running_out_of_memory_names_a_way_out():
    class Greedy(LogisticRegression):
        def fit(self, X, y):
            raise MemoryError

    with pytest.raises(ValueError, match="fewer rows"):
        BinaryRelevance(Greedy()).fit(X, Y)


def masked(cells):
    return np.ma.masked_array(np.where(cells > 1, 9999, cells), cells > 1)


@pytest.mark.parametrize("make", [blend, lambda: network(views=[1, 3])])
def test_a_mask_means_missing(make):
    gaps = masked(X).filled(np.nan)
    expected = make().fit(gaps, Y).predict_proba(gaps)
    for spelt in masked(X), list(masked(X)), pd.DataFrame(gaps).astype("Sparse[float]"):
        assert_allclose(make().fit(spelt, Y).predict_proba(spelt), expected, atol=1e-6)


def test_a_mask_means_missing_in_bags_and_is_refused_as_nan_is():
    bags = [masked(bag) for bag in BAGS]
    gaps = [bag.filled(np.nan) for bag in bags]
    expected = MultiInstanceCLB(**SMALL).fit(gaps, Y).predict_proba(gaps)
    assert_array_equal(MultiInstanceCLB(**SMALL).fit(bags, Y).predict_proba(bags), expected)
    with pytest.raises(ValueError, match="NaN"):
        BinaryRelevance().fit(masked(X), Y)


WORDS = TABLE.assign(text=np.where(Y["a"], "red apple", "green pear"))
BY_WORD = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")


@pytest.mark.parametrize(
    ("make", "features", "others"),
    [
        (blend, WORDS.mask(TABLE > 1), WORDS.assign(p=50.0, text="plum")),
        (lambda: network(views=BY_WORD), WORDS, WORDS.assign(text="blue plum")),
        (lambda: MultixClassifier(["linear"], random_state=0), BAGS, [9 * b for b in BAGS]),
        (TunedKernelRidge, X, 9 * X),
        (lambda: BinaryRelevance(threshold="f1_micro"), sparse.csr_array(X), sparse.csr_array(X)),
    ],
)
def test_idle_rows_change_nothing(make, features, others):
    if isinstance(features, pd.DataFrame):
        both = pd.concat([others, features])
    else:
        stack = sparse.vstack if sparse.issparse(features) else np.vstack
        both = others + features if isinstance(features, list) else stack([others, features])

    def scores(*data):
        model = make().set_params(random_state=0).fit(*data)
        respond = getattr(model, "predict_proba", None) or model.decision_function
        return np.vstack([respond(features), model.thresholds_])

    expected = scores(features, Y)
    assert_allclose(scores(both, pd.concat([Y * np.nan, Y])), expected, atol=1e-6)
    assert_allclose(scores(both, pd.concat([1 - Y, Y]), np.repeat([0, 1], 90)), expected, atol=1e-6)


@pytest.mark.parametrize("make", [blend, BinaryRelevance])
@pytest.mark.parametrize(
    "column",
    [
        {"case": np.arange(90) + 1000},
        {"ticket_no": rng.permutation(120)[:90]},
        {"PatientID": rng.permutation(10**5)[:90] * 1.0},
        {"Unnamed: 0": rng.permutation(900)[:90]},
    ],
)
def test_an_id_is_not_a_feature(make, column):
    for table in TABLE.assign(**column), pl.from_pandas(TABLE.assign(**column)):
        with pytest.raises(ValueError, match="of X is a row counter or an id"):
            make().fit(table, Y)


def test_measurements_are_not_taken_for_ids():
    table = TABLE.assign(
        year=np.arange(1930, 2020),
        dose=np.arange(90.0),
        price=np.sort(rng.permutation(10**5)[:90]),
        rank=rng.permutation(90),
        shop_id=np.arange(90) % 4,
    )
    assert blend().fit(table, Y).n_features_in_ == 9


def test_file_paths_are_not_features():
    with pytest.raises(ValueError, match="file paths"):
        blend().fit(TABLE.assign(file=[f"slides/{i // 2}.npy" for i in range(90)]), Y)


@pytest.mark.parametrize("make", [blend, BinaryRelevance])
@pytest.mark.parametrize("unit", ["datetime64[ms]", "datetime64[ns]", "timedelta64[us]"])
def test_times_are_refused_in_any_unit_and_library(make, unit):
    times = np.arange(90).astype(unit)
    model = make().fit(TABLE, Y)
    for table in TABLE.assign(p=times), pl.from_pandas(TABLE).with_columns(p=pl.Series(times)):
        for call in model.predict, lambda table: make().fit(table, Y):
            with pytest.raises(ValueError, match="'p' of X holds dates or times"):
                call(table)


@pytest.mark.parametrize("make", [network, BinaryRelevance])
def test_bags_are_sent_to_an_estimator_for_bags(make):
    with pytest.raises(ValueError, match="MultiInstanceCLB"):
        make().fit(BAGS, Y)


@pytest.mark.parametrize("make", [blend, network])
def test_the_default_threshold_is_tuned_on_a_label_matrix(make):
    model = make().fit(X, Y)
    default = model.thresholds_
    assert (default != 0.5).all()
    assert_array_equal(model.set_params(threshold="f1_micro").thresholds_, default)
    assert (model.set_params(threshold=0.5).thresholds_ == 0.5).all()
    assert_array_equal(make(threshold=0.5).fit(X, Y).predict_proba(X), model.predict_proba(X))
    assert_array_equal(model.set_params(threshold="auto").thresholds_, default)
    binary = make().fit(X, Y["c"])
    assert_array_equal(binary.predict(X), binary.predict_proba(X).argmax(axis=1))


def test_the_default_threshold_is_a_half_where_it_cannot_or_must_not_be_tuned():
    models = [
        network(early_stopping=False).fit(X, Y),
        network().partial_fit(X, Y),
        network(class_weight={0: 1, 1: 5}).fit(X, Y),
        ColumnBundleClassifier.from_paper(**SMALL).fit(X, Y),
        C2AEClassifier.from_paper(**SMALL).fit(X, Y),
    ]
    assert [model.thresholds_.tolist() for model in models] == [[0.5] * 3] * 5
    assert (models[1].partial_fit(X, Y, X_val=X, y_val=Y).thresholds_ != 0.5).all()
