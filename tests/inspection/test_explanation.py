from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MixedColumnBundle,
    MultiInstanceCLB,
    MultixClassifier,
)
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.datasets import TextVectorizer, make_preprocessor
from sklearn_multix.inspection import explain
from sklearn_multix.inspection._shapley import shapley_values
from sklearn_multix.model_selection import CalibratedLabels

SMALL = {"hidden_size": 8, "n_members": 1, "max_epochs": 2, "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(61, 4)) + 3
Y = pd.DataFrame({"first": X[:, 0] > 3, "last": X[:, 3] > 3})
FILLER = ["my", "the", "order", "please", "today", "again", "don't"]
TEXTS = [
    " ".join([*RNG.choice(FILLER, 3), "refund" if first else "hello", "parcel" if last else "you"])
    for first, last in Y.to_numpy()
]
TABLE = pd.DataFrame(
    {"body": TEXTS, "age": X[:, 0], "plan": pd.Categorical(np.where(X[:, 1] > 3.5, "gold", "free"))}
)

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")


def linear():
    return MultixClassifier(["linear"], random_state=0)


def explained(model, samples, **options):
    """The first explanation, once all are seen to add up to the model's own answers."""
    found, answers = explain(model, samples, **options), model.predict_proba(samples)
    answers = np.hstack(answers) if isinstance(answers, list) else answers
    np.testing.assert_allclose([why.prediction for why in found], answers, atol=1e-9)
    totals = [why.baseline + why.contributions.sum(axis=0) for why in found]
    np.testing.assert_allclose(totals, answers, atol=1e-6)
    return found[0]


def by_definition(value, n_parts):
    """What each part adds to those before it, averaged over every order."""
    known, orders = {}, list(permutations(range(n_parts)))

    def of(parts):
        key = tuple(sorted(parts))
        return known[key] if key in known else known.setdefault(key, value(list(key)))

    return [
        np.mean([of(o[: o.index(i) + 1]) - of(o[: o.index(i)]) for o in orders], axis=0)
        for i in range(n_parts)
    ]


@pytest.mark.parametrize("batch_size", [7, 1000])
def test_sampled_orders_are_exact_for_pairwise_effects(batch_size):
    pairs = np.random.default_rng(0).normal(size=(30, 30))

    def value(kept):
        return 5 + np.einsum("ni,ij,nj->n", kept, pairs, kept)[:, None]

    nobody, shares, lost = shapley_values(value, 30, 1, batch_size, seed=0)
    touching = pairs.sum(axis=0) + pairs.sum(axis=1)
    np.testing.assert_allclose(shares[:, 0], touching / 2)
    np.testing.assert_allclose(lost[:, 0], touching - pairs.diagonal())
    assert nobody == 5


@pytest.mark.parametrize(
    "model",
    [
        ColumnBundleClassifier(**SMALL),
        C2AEClassifier(**SMALL),
        MultixClassifier(["kernel", ("own", LogisticRegression())], random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_features_get_their_shapley_values_from_the_medians(model):
    def value(kept):
        row = np.where(np.isin(range(4), kept), X[0], np.median(X, axis=0))
        return model.predict_proba(row[None])[0]

    why = explained(model.fit(X, Y), X[:2], background=X)
    np.testing.assert_allclose(why.contributions, by_definition(value, 4), atol=1e-9)
    np.testing.assert_allclose(why.removal_effects[1], why.prediction - value([0, 2, 3]), atol=1e-9)
    assert (why.names, why.label_names) == (["x0", "x1", "x2", "x3"], ["first", "last"])


@pytest.mark.parametrize(
    "steps",
    [
        [TfidfVectorizer(ngram_range=(1, 2))],
        [TextVectorizer()],
        [HashingVectorizer(n_features=2**17)],
        [TfidfVectorizer(), TruncatedSVD(9, random_state=0)],
    ],
    ids=["words", "characters", "hashed", "embedded"],
)
def test_words_are_named_whatever_reads_them(steps):
    model = make_pipeline(*steps, linear()).fit(TEXTS, Y)
    why = explained(model, ["Don't REFUND my parcel, refund!", "", "you"])
    assert why.names == ["don't", "refund", "my", "parcel", ",", "!"]
    assert why.top("first")[0][0] == "refund" and why.top(1, k=1)[0][0] == "parcel"
    blank, without = model.predict_proba(["", "Don't my parcel, !"])
    np.testing.assert_allclose(why.baseline, blank)
    np.testing.assert_allclose(why.removal_effects[1], why.prediction - without, atol=1e-9)


def test_a_vectorisers_own_columns_are_named_inside_a_search():
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear())
    search = GridSearchCV(pipeline, {}, cv=2).fit(TEXTS, Y)
    why = explained(search, pd.Series(["refund parcel"], index=[7]), by="feature")
    assert why.names == ["parcel", "refund", "refund parcel"]
    (last,) = explain(search, ["refund parcel"], by="feature", labels=["last"])
    np.testing.assert_allclose(last.contributions, why.contributions[:, 1:])
    assert repr(last).startswith("<Explanation of 'last' at ") and "'parcel' +" in repr(last)


def test_a_table_gives_words_beside_features():
    model = make_pipeline(make_preprocessor(TABLE), linear()).fit(TABLE, Y)
    row = pd.DataFrame({"body": ["refund you"], "age": [9.0], "plan": pd.Categorical(["gold"])})
    why = explained(model, row, background=TABLE)
    columns = ["numbers__age", "categories__plan_free", "categories__plan_gold"]
    assert why.names == ["body: refund", "body: you", *columns]
    typical = row.assign(body="", age=TABLE.age.median(), plan=pd.Categorical(["free"]))
    np.testing.assert_allclose(why.baseline, model.predict_proba(typical)[0], atol=1e-6)


def test_views_made_inside_the_model_are_explained_by_column_or_by_view():
    views = [
        ("words", TfidfVectorizer(), "body"),
        ("letters", TfidfVectorizer(analyzer="char"), "body"),
        ("plan", OneHotEncoder(), ["plan"]),
        ("age", "passthrough", ["age"]),
    ]
    model = ColumnBundleClassifier(views=ColumnTransformer(views), **SMALL).fit(TABLE, Y)
    row = pd.DataFrame({"body": ["refund you"], "age": [9.0], "plan": pd.Categorical(["gold"])})
    why = explained(model, row, background=TABLE)
    assert why.names == ["body: refund", "body: you", "age", "plan"]
    free = model.predict_proba(row.assign(plan="free"))[0]
    np.testing.assert_allclose(why.removal_effects[3], why.prediction - free, atol=1e-9)
    of_views = explained(model, row, background=TABLE, by="view")
    assert of_views.names == ["words", "letters", "plan", "age"]
    np.testing.assert_allclose(of_views.baseline, why.baseline)
    np.testing.assert_allclose(of_views.removal_effects[2], why.removal_effects[3], atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("by", ["feature", "view"])
def test_an_absent_view_gets_no_credit(container, by):
    gaps = X.copy()
    gaps[:5, :2] = np.nan
    model = MultixClassifier(["kernel"], views=[2, 2], random_state=0).fit(container(gaps), Y)
    why = explained(model, container(gaps[4:6]), by=by, background=container(gaps))
    half = len(why.names) // 2
    assert not why.contributions[:half].any() and why.contributions[half:].all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_instances_get_their_shapley_values(container):
    bags = [container(X[start : start + 4 - start % 3]) for start in range(57)]
    model = MultiInstanceCLB(**SMALL).fit(bags, Y[:57])
    instances = np.vstack([X[start : start + 4 - start % 3] for start in range(57)])
    typical = np.quantile(instances, 0.5, axis=0, method="lower")[None]

    def value(kept):
        return model.predict_proba([container(X[kept] if kept else typical)])[0]

    why = explained(model, bags[:2], by="instance", background=bags)
    np.testing.assert_allclose(why.contributions, by_definition(value, 4), atol=1e-9)
    assert why.names == [0, 1, 2, 3]
    of_features = explained(model, bags[:1], background=bags)
    np.testing.assert_allclose(of_features.baseline, why.baseline, atol=1e-9)


def test_bags_of_sentences_give_sentences_or_words():
    bags = [text.rsplit(" ", 2) for text in TEXTS]
    model = make_pipeline(InstanceTransformer(TfidfVectorizer()), linear()).fit(bags, Y)
    bag = ["my order", "refund please", "parcel"]
    assert explained(model, [bag], by="instance").top("first")[0][0] == "refund please"
    assert explained(model, [bag]).top("first")[0][0] == "refund"


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_classes_and_columns_keep_their_names(table):
    frame = table(dict(zip("abcd", X.T, strict=True)))
    classes = np.array(["x", "y", "z"])[X[:, :3].argmax(axis=1)]
    model = make_pipeline(StandardScaler(), linear()).fit(frame, classes)
    why = explained(model, frame[:1], background=frame, max_evals=1)
    assert (why.names, why.label_names) == (list("abcd"), list("xyz"))
    assert explained(linear().fit(frame, Y), frame[:1], background=frame).names == list("abcd")
    nameless = make_pipeline(FunctionTransformer(np.fliplr), linear()).fit(frame, classes)
    assert explained(nameless, frame[:1], background=frame).names == ["x0", "x1", "x2", "x3"]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_a_category_or_a_gap_is_one_feature(table):
    columns = {
        "age": [None, *(10 * X[1:, 0]).astype(int).tolist()],
        "plan": ["gold", *TABLE.plan[1:]],
        "member": [True, *(X[1:, 3] > 3.5).tolist()],
    }
    frame = table(columns)
    if table is pd.DataFrame:
        frame = frame.astype({"age": "Int64", "plan": "category"})
    model = MultixClassifier(["kernel"], random_state=0).fit(frame, Y)
    why = explained(model, frame[:2], background=frame)
    age = np.quantile(columns["age"][1:], 0.5, method="lower")
    typical = table({"age": [age], "plan": ["free"], "member": [False]})
    np.testing.assert_allclose(why.baseline, model.predict_proba(typical)[0], atol=1e-9)
    assert why.names == list(columns) and why.contributions.all()
    bags = [frame[start : start + 2] for start in range(60)]
    for by in ("feature", "instance"):
        explained(model.fit(bags, Y[:60]), bags[:1], by=by, background=bags[:9], max_evals=8)


def test_numbers_are_explained_in_their_own_units():
    y = pd.DataFrame({"price": 500 + 90 * X[:, 0], "plan": TABLE.plan})
    model = ColumnBundleRegressor(**SMALL).fit(X, y.price)
    (why,) = explain(model, X[:1], background=X)
    np.testing.assert_allclose(why.baseline + why.contributions.sum(), model.predict(X[:1]))
    mixed = MixedColumnBundle(**SMALL).fit(X, y)
    (why,) = explain(mixed, X[:1], background=X)
    assert why.label_names == ["price", "plan=free", "plan=gold"]
    expected = [*mixed.predict(X[:1]).price, *mixed.predict_proba(X[:1])["plan"][0]]
    np.testing.assert_allclose(why.baseline + why.contributions.sum(axis=0), expected)


def test_the_probabilities_are_those_that_a_hierarchy_leaves():
    model = linear().set_params(hierarchy={"last": "first"})
    explained(model.fit(X, Y.assign(first=Y.any(axis=1))), X[:9], background=X)


def test_mistakes_are_named():
    model = BinaryRelevance().fit(X, Y)
    for options, message in [
        ({}, "background="),
        ({"by": "word"}, "by must be one of"),
        ({"by": "view"}, "views="),
        ({"by": "instance", "background": X}, "needs bags"),
        ({"labels": ["middle"]}, "no label 'middle'"),
    ]:
        with pytest.raises(ValueError, match=message):
            explain(model, X[:1], **options)
    with pytest.raises(ValueError, match="in a list"):
        explain(model, "one text")
    with pytest.raises(ValueError, match="estimator_"):
        explain(CalibratedLabels(model, cv=2).fit(X, Y), X[:1])
    with pytest.raises(ValueError, match="of this package"):
        explain(LogisticRegression().fit(X, Y["last"]), X[:1])
