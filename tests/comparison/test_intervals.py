import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_multix import compare
from sklearn_multix.comparison import compare_datasets
from sklearn_multix.metrics import get_scorer

X, Y = make_multilabel_classification(60, 8, n_classes=3, random_state=0)
ROWS = np.arange(60)
CV = KFold(4, shuffle=True, random_state=0)
MODELS = {"near": KNeighborsClassifier(1), "far": KNeighborsClassifier(15)}
NUMBERS = X[:, :2] + np.random.default_rng(0).normal(size=(60, 2))
CONSTANTS = {str(c): DummyRegressor(strategy="constant", constant=c) for c in (0, 1)}


def ends(frame):
    return frame[["low", "high"]].to_numpy()


def corrected(values, confidence=0.95):
    error = stats.sem(values) * np.sqrt(1 + 4 / 3)
    return pytest.approx(stats.t.interval(confidence, 3, np.mean(values), error))


def test_fold_intervals_are_the_corrected_t_tests_own():
    result = compare(MODELS, X, Y, cv=CV, scoring="f1_micro")
    folds = result.scores.pivot(index="fold", columns="model", values="f1_micro")
    assert ends(result.intervals(confidence=0.8).loc["far"]) == corrected(folds.far, 0.8)
    (gap,) = result.differences().itertuples()
    assert (gap.low, gap.high) == corrected(folds[gap.model_a] - folds[gap.model_b])
    edge = result.differences(confidence=1 - result.significance().p_value[0])
    assert edge.low[0] == pytest.approx(0, abs=1e-9)


def test_an_interval_stops_at_its_metrics_bounds():
    X, Y = make_multilabel_classification(90, n_classes=3, random_state=0)
    X = Y + np.random.default_rng(0).normal(scale=0.25, size=Y.shape)

    def percent(estimator, X, y):
        return 100 * reference.f1_score(y, estimator.predict(X), average="micro")

    scoring = {"f1_macro": "f1_macro", "neg_hamming_loss": "neg_hamming_loss", "f1_own": percent}
    scoring["renamed"] = "recall_micro"
    result = compare({"near": KNeighborsClassifier()}, X, Y, cv=3, scoring=scoring, threshold=0.5)
    highs = [result.intervals(name, confidence=0.9999).high["near"] for name in scoring]
    assert highs[:2] == [1, 0] and highs[2] > 100 and highs[3] == 1
    assert result.per_label("f1_macro", confidence=0.9999).high.max() == 1


def mean_error(estimator, X, y, sample_weight=None):
    return np.average(y - estimator.predict(X), weights=sample_weight)


@pytest.mark.parametrize("size", [1, 5])
def test_the_bootstrap_of_a_mean_is_students_interval_over_rows_or_groups(size):
    y = np.repeat(NUMBERS[::size, 0], size)
    options = {"scoring": mean_error, "n_resamples": 2000, "groups": ROWS // size}
    result = compare(CONSTANTS["0"], X, y, cv=[(ROWS[:30], ROWS[30:])], **options)
    units = y[30::size]
    low, high = stats.t.interval(0.95, len(units) - 1, units.mean(), stats.sem(units))
    assert ends(result.intervals())[0] == pytest.approx([low, high], abs=0.03 * (high - low))


def test_resamples_are_paired_and_repeated_folds_are_not_more_data():
    fold, options = (ROWS[:30], ROWS[30:]), {"scoring": mean_error, "n_resamples": 50}
    once, thrice = (compare(CONSTANTS, X, NUMBERS[:, 0], cv=[fold] * k, **options) for k in (1, 3))
    assert ends(thrice.intervals()) == pytest.approx(ends(once.intervals()))
    # The gap is 1 under every shared resample, which is no estimate of noise.
    gap = once.differences()
    assert gap.difference[0] == pytest.approx(1) and np.isnan(ends(gap)).all()


def test_resamples_are_seeded_cached_and_leave_out_weightless_rows(tmp_path):
    def run(y=NUMBERS, **options):
        options |= {"scoring": "neg_mean_absolute_error", "sample_weight": 1.0 * (ROWS != 59)}
        return compare(Ridge(), X, y, cv=KFold(2), n_resamples=20, **options).per_label()

    first = run(cache=tmp_path)
    assert (first.low < first.score).all() and first.equals(run(cache=tmp_path))
    assert ends(run(NUMBERS + 99 * (ROWS == 59)[:, None])) == pytest.approx(ends(first))
    assert not first.low.equals(run(cache=tmp_path, random_state=1).low)


def test_no_interval_is_made_up():
    assert np.isnan(ends(compare(MODELS, X, Y, cv=2, scoring="f1_micro").intervals())).all()
    scoring = {"rigid": lambda model, X, y: 0.5, "deaf": lambda *_, **__: 0.5}
    result = compare(MODELS["near"], X, Y, cv=2, scoring=scoring, n_resamples=20)
    assert all(np.isnan(ends(result.intervals(metric))).all() for metric in scoring)
    assert "No interval on rigid" in str(result) and result.differences().empty


def test_labels_scores_equal_scikit_learns_and_average_to_the_macro_score():
    scoring = {
        "ours": get_scorer("f1_micro", average=None),
        "theirs": reference.make_scorer(reference.f1_score, average=None),
        "macro": "f1_macro",
    }
    model = MODELS["near"]
    named = pd.DataFrame(Y, columns=list("abc"))
    result = compare(model, X, named, cv=CV, scoring=scoring, threshold=0.5)
    expected = np.array(
        [
            reference.f1_score(Y[b], model.fit(X[a], Y[a]).predict(X[b]), average=None)
            for a, b in CV.split(X)
        ]
    )
    for metric in scoring:
        found = result.per_label(metric).set_index("label")
        assert found.score[list("abc")].tolist() == pytest.approx(expected.mean(axis=0))
        assert ends(found.loc["b"]).tolist() == corrected(expected[:, 1])
        assert result.scores[metric].tolist() == pytest.approx(expected.mean(axis=1))


@pytest.mark.parametrize("multioutput", [{}, {"multioutput": "raw_values"}])
def test_each_numeric_target_has_its_score(multioutput):
    scorer = get_scorer("neg_mean_squared_error", **multioutput)
    result = compare(Ridge(), X, NUMBERS, cv=CV, scoring=scorer)
    errors = [Ridge().fit(X[a], NUMBERS[a]).predict(X[b]) - NUMBERS[b] for a, b in CV.split(X)]
    assert result.per_label().score.tolist() == pytest.approx(-np.square(errors).mean(axis=(0, 1)))


def test_classes_are_named_and_a_short_answer_is_refused():
    y = np.array(["b", "c", "a"])[Y[:, 0] + Y[:, 1]]
    recall = reference.make_scorer(reference.recall_score, average=None)
    result = compare(GaussianNB(), X, y, cv=2, scoring={"r": recall, "two": lambda *_: [0, 1]})
    assert result.per_label().label.tolist() == list("abc")
    assert "each of the 3 labels" in result.notes["GaussianNB"][0]


def test_a_rare_label_is_averaged_where_it_is_scored_and_a_failed_model_nowhere():
    rare = np.column_stack([Y[:, 0], np.isin(ROWS, [0, 20])])
    folds = [*KFold(4).split(X), (ROWS[10:24], ROWS[40:])]
    with pytest.warns(FitFailedWarning):
        found = compare(MODELS, X, rare, cv=folds, scoring="roc_auc").per_label()
    assert found.n_folds.tolist() == [5, 0, 2, 0]
    assert found.score.notna().tolist() == [True, False, True, False]
    assert found.low.notna().tolist() == [True, False, False, False]


def test_few_data_sets_get_the_tests_within_each():
    sets = {"first": (X, Y), "second": (X[:, :4], Y)}
    result = compare_datasets(MODELS, sets, cv=3, scoring="f1_micro")
    tests = result.significance_by_dataset().set_index("dataset")
    alone = compare(MODELS, *sets["second"], cv=3, scoring="f1_micro").significance()
    assert tests.loc["second"].tolist() == alone.iloc[0].tolist()
    assert "Within first: " in str(result) and "second: " in result.to_latex(tables="pairs")
    with pytest.raises(ValueError, match="no data set has"):
        compare_datasets(MODELS, sets, cv=2, scoring="f1_micro").significance_by_dataset()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda result: result.intervals(confidence=95), "such as 0.95"),
        (lambda result: result.per_label(), "Add one to scoring"),
        (lambda result: result.to_latex(tables="Ranks"), "Choose from.*Versions"),
        (lambda _: compare(MODELS, X, Y, n_resamples=True), "such as 200"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(compare(MODELS["near"], X, Y, cv=2, scoring="f1_micro"))
