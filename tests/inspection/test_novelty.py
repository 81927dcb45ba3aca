import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import mahalanobis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_multix import MultixClassifier
from sklearn_multix._data import summary
from sklearn_multix._data.inputs import Matrix
from sklearn_multix.inspection import novelty

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")
MIXING = np.random.default_rng(0).normal(size=(4, 40))


def correlated(n, seed):
    rng = np.random.default_rng(seed)
    return 100 + rng.normal(size=(n, 4)) @ MIXING + 0.3 * rng.normal(size=(n, 40))


def fingerprints(n, seed):
    return np.random.default_rng(seed).random((n, 500)) < 0.9 / np.arange(1, 501) ** 0.7


def shuffled(X, axis):
    return np.random.default_rng(0).permuted(X, axis=axis)


def flagged(train, *samples, views=None, **options):
    """The share of each batch of samples that is flagged."""
    few = train[:20]
    model = MultixClassifier(["kernel"], views=views, random_state=0).fit(few, [0, 1] * 10)
    return [novelty(model, X, background=train, **options).is_novel.mean() for X in samples]


def test_the_distance_is_that_of_mahalanobis():
    X = correlated(200, 0)[:, :4]
    profile = summary._profile(Matrix(X), np.arange(200))
    precision = np.linalg.inv(np.cov(X.T, bias=True))
    expected = [np.log1p(mahalanobis(x, X.mean(axis=0), precision) ** 2) / 2 for x in X[:9] + 1]
    found = summary._row_measures(X[:9] + 1, np.zeros(9), profile)
    np.testing.assert_allclose(found[:, 5], expected, rtol=0.01)


@pytest.mark.parametrize("n_rows", [40, 300])
def test_the_stated_share_of_ordinary_rows_is_flagged(n_rows):
    new = correlated(500, 99)
    shares = [flagged(correlated(n_rows, seed), new, false_alarm_rate=0.1) for seed in range(12)]
    assert np.mean(shares) == pytest.approx(0.1, abs=0.035)


def test_copies_do_not_make_new_rows_look_odd():
    assert flagged(correlated(100, 0).repeat(5, axis=0), correlated(500, 1))[0] < 0.12


def test_broken_dense_rows_are_flagged():
    new = correlated(100, 1)
    wrong_unit, huge = new * np.append(10, np.ones(39)), new * 1e130
    assert min(flagged(correlated(300, 0), shuffled(new, 0), wrong_unit, huge)) > 0.95


def test_random_fingerprints_are_flagged_whether_sparse_or_dense():
    train, new = fingerprints(600, 0), fingerprints(400, 1)
    ordinary, random = flagged(train, new, shuffled(new, 1))
    assert ordinary < 0.1 and random > 0.9
    assert flagged(sparse.csr_array(train), new, sparse.coo_matrix(new)) == [ordinary] * 2


def test_a_text_of_unknown_words_is_flagged():
    texts = [" ".join(f"w{i}" for i in np.flatnonzero(row)) for row in fingerprints(200, 0)]
    model = make_pipeline(TfidfVectorizer(), MultixClassifier(["linear"])).fit(texts, [0, 1] * 100)
    found = novelty(model, [texts[0], "quelque chose"], background=texts)
    assert found.is_novel.tolist() == [False, True] and found.p_value[1] == pytest.approx(1 / 201)


def test_a_view_is_novel_if_broken_or_absent_for_the_first_time():
    train, new = correlated(400, 0), correlated(200, 1)
    train[::3, :10] = np.nan
    usual, unusual, broken = new.copy(), new.copy(), new.copy()
    usual[:, :10] = unusual[:, 10:] = np.nan
    broken[:, :10] = shuffled(new[:, :10], 0)
    shares = flagged(train, usual, unusual, broken, views=[10, 30])
    assert shares[0] < 0.1 and min(shares[1:]) > 0.9


def test_a_bag_is_novel_for_one_instance_or_for_its_size():
    train, new = (np.split(correlated(600, seed), 150) for seed in (0, 1))
    strangers = shuffled(correlated(150, 2), 0)
    spoilt = [np.vstack([bag[1:], stranger]) for bag, stranger in zip(new, strangers, strict=True)]
    ordinary, *odd = flagged(train, new, spoilt, [correlated(40, 3)])
    assert ordinary < 0.12 and min(odd) > 0.9


def test_too_few_rows_are_named():
    with pytest.raises(ValueError, match="at least 1/41"):
        flagged(correlated(40, 0), correlated(1, 1), false_alarm_rate=0.01)
    model = MultixClassifier(["kernel"]).fit(correlated(10, 0), [0, 1] * 5)
    with pytest.raises(ValueError, match="at least 20 rows"):
        novelty(model, correlated(1, 1), background=correlated(10, 0))
