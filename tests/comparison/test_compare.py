import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from joblib import parallel_config
from scipy import sparse
from sklearn import metrics as reference
from sklearn.base import BaseEstimator
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from sklearn_multix import MultixClassifier, baselines, compare, load, save
from sklearn_multix._unwrap import final_estimator
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import (
    compare_datasets,
    default_estimators,
    estimator_names,
    make_estimator,
    sweep_hidden_labels,
)
from sklearn_multix.comparison._estimators import set_known
from sklearn_multix.datasets import hide_labels
from sklearn_multix.metrics import f1_score, get_scorer
from sklearn_multix.model_selection import TunedLabelThresholds

X, Y = make_multilabel_classification(60, 8, n_classes=3, random_state=0)
PARTIAL = hide_labels(Y, 0.3, 0)
ROWS = np.arange(60)
CV = KFold(3, shuffle=True, random_state=0)
BAYES = BinaryRelevance(GaussianNB())


@pytest.fixture
def spy():
    class Spy(BaseEstimator):
        """Takes row numbers as features, and logs its fits."""

        accepts_unknown_labels = True
        fits = []

        def fit(self, rows, y):
            self.fits.append((rows.tolist(), y))

        def predict_proba(self, rows):
            return (X[rows, :3] + Y[rows]) / 50

        def predict(self, rows):
            return (self.predict_proba(rows) > 0.5).astype(int)

    return Spy


def test_scores_equal_scikit_learns_for_every_kind_of_model():
    models = {
        "ours": BAYES,
        "matrix": OneVsRestClassifier(GaussianNB()),
        "list": make_pipeline(KNeighborsClassifier()),
        "decisions": RidgeClassifier(),
        "search": GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 7]}, cv=2),
    }
    scoring = {"f1": "f1_micro", "auc": "roc_auc", "theirs": reference.get_scorer("roc_auc")}
    scores = compare(models, X, Y, cv=CV, scoring=scoring, threshold=None).scores
    assert (scores[["fit_time", "predict_time"]] > 0).all(axis=None)
    for name, model in models.items():
        expected = cross_validate(model, X, Y, cv=CV, scoring=scoring)
        for metric in scoring:
            found = scores.loc[scores.model == name, metric].to_numpy()
            assert found == pytest.approx(expected[f"test_{metric}"])


def test_weights_reach_fits_and_scores_and_masked_values_do_not():
    weights = np.random.default_rng(0).random(60)
    masked = np.ma.array(np.where(PARTIAL < 0, 1 - Y, Y), mask=PARTIAL < 0)
    result = compare(make_pipeline(BAYES), X, masked, cv=CV, sample_weight=weights, threshold=0.5)
    for (train, test), found in zip(CV.split(X), result.scores.f1_micro, strict=True):
        model = BinaryRelevance(GaussianNB()).fit(X[train], PARTIAL[train], weights[train])
        assert found == f1_score(PARTIAL[test], model.predict(X[test]), sample_weight=weights[test])


def test_one_threshold_holds_for_all_unless_it_is_none():
    models = {"plain": BinaryRelevance(), "eager": BinaryRelevance(threshold=0.05)}
    options = {"cv": CV, "scoring": "recall_micro"}
    common = compare(models, X, PARTIAL, threshold=0.5, **options)
    own = compare(models, X, PARTIAL, threshold=None, **options).summary().recall_micro
    low = compare(models, X, PARTIAL, threshold=0.05, **options).summary().recall_micro
    assert set(common.summary().recall_micro) == {own["plain"]}
    assert set(low) == {own["eager"]} != {own["plain"]}
    assert list(common.notes) == ["eager"] and "threshold=None" in str(common)


def test_thresholds_are_tuned_on_the_same_training_rows_for_all(spy):
    models, groups = {"a": spy(), "b": spy()}, ROWS // 3
    tuned = compare(models, ROWS, PARTIAL, cv=2, groups=groups, threshold="f1_micro")
    fits = [rows for rows, _ in spy.fits]
    assert fits[:4] == fits[4:] and sorted(fits[1] + fits[3]) == list(ROWS)
    assert set(fits[0]) < set(fits[1]) and len(fits[0]) == 3 * len(set(groups[fits[0]])) == 24
    assert tuned.scores.f1_micro.min() > 0.5
    assert compare(spy(), ROWS, PARTIAL, cv=2, threshold=0.5).scores.f1_micro.max() == 0
    by_default = compare(models, ROWS, PARTIAL, cv=2, groups=groups)
    assert by_default.scores.f1_micro.equals(tuned.scores.f1_micro)


def test_no_threshold_is_tuned_for_scorers_that_read_none(spy):
    compare(spy(), ROWS, PARTIAL, cv=2, scoring=["roc_auc", "precision_at_1"])
    assert len(spy.fits) == 2


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(BinaryRelevance(threshold=0.9)),
        GridSearchCV(make_pipeline(BAYES), {"binaryrelevance__threshold": [0.95]}, cv=2),
        TunedLabelThresholds(BAYES, scoring="f1_macro", cv=2, random_state=0),
        baselines.ProbabilisticClassifierChain(loss="subset"),
        MultiOutputClassifier(FixedThresholdClassifier(GaussianNB(), threshold=0.9)),
        MultixClassifier(["kernel"], max_labels=1, random_state=0),
    ],
    ids=["number", "searched", "wrapper", "chain", "scikit-learn", "bounds"],
)
def test_a_model_keeps_its_own_decision_rule(model):
    expected = cross_validate(model, X, Y, cv=CV, scoring=get_scorer("f1_micro"))["test_score"]
    found = compare(model, X, Y, cv=CV, scoring="f1_micro").scores.f1_micro
    assert found.tolist() == pytest.approx(expected)


def test_a_users_scorer_gets_the_fitted_model():
    def rows(model, X, y):
        return model.n_samples_fit_

    result = compare(KNeighborsClassifier(), X, Y, cv=CV, scoring=rows, threshold=None)
    assert result.scores.rows.tolist() == [40] * 3


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("threshold", [0.5, "f1_micro"])
def test_groups_reach_the_folds_of_a_search(spy, threshold, routing):
    search = GridSearchCV(spy(), {}, scoring=get_scorer("roc_auc"), cv=GroupKFold(2))
    models = {"search": search, "piped": make_pipeline(search), "plain": spy()}
    with sklearn.config_context(enable_metadata_routing=routing):
        result = compare(models, ROWS, PARTIAL, cv=2, groups=ROWS % 20, threshold=threshold)
    assert not result.failures
    assert all(len(rows) == 3 * len({row % 20 for row in rows}) for rows, _ in spy.fits)


def test_a_cv_that_splits_groups_is_refused():
    with pytest.raises(ValueError, match="rows of one group"):
        compare(BAYES, X, Y, cv=CV, groups=ROWS // 6)


def test_a_search_that_scored_nothing_is_a_failure():
    search = GridSearchCV(BAYES, {}, scoring=reference.get_scorer("f1_micro"), cv=2)
    with pytest.raises(ValueError, match=r"none of its candidates.*get_scorer"):
        compare(make_pipeline(search), X, PARTIAL, cv=2)


def test_a_frozen_model_is_flagged():
    result = compare({"old": FrozenEstimator(BinaryRelevance().fit(X, Y))}, X, Y, cv=2)
    assert "never saw these rows" in result.notes["old"][0]
    piped = make_pipeline(FrozenEstimator(BinaryRelevance().fit(X, Y)))
    assert "never saw these rows" in compare(piped, X, Y, cv=2).notes["FrozenEstimator"][0]


def test_a_scorers_options_are_part_of_its_name():
    result = compare(BAYES, X, Y, cv=2, scoring=["f1_micro", get_scorer("f1_micro", top_k=1)])
    assert result.metrics == ["f1_micro", "f1_micro(top_k=1)"]


def test_a_failing_model_is_reported_and_the_others_are_kept():
    models = {"knn": KNeighborsClassifier(), "bayes": BAYES}
    with pytest.warns(FitFailedWarning, match="knn failed.*BinaryRelevance"):
        result = compare(models, X, PARTIAL, cv=3)
    summary = result.summary()
    assert list(summary.index) == ["bayes", "knn"] and list(result.failures) == ["knn"]
    assert summary.f1_micro.isna().tolist() == summary.error.notna().tolist() == [False, True]
    assert "knn failed" in str(result)
    with pytest.raises(ValueError, match=r"(?s)Every model failed.*BinaryRelevance"):
        compare(KNeighborsClassifier(), X, PARTIAL)


def test_a_model_that_fails_on_one_fold_gets_no_mean():
    folds = [(ROWS[:40], ROWS[40:]), (ROWS[:10], ROWS[40:])]
    with pytest.warns(FitFailedWarning):
        result = compare({"knn": KNeighborsClassifier(20), "bayes": BAYES}, X, Y, cv=folds)
    assert result.scores.f1_micro.isna().tolist() == [False, True, False, False]
    assert np.isnan(result.summary().f1_micro["knn"])


def test_a_model_without_probabilities_lacks_only_those_scores():
    model = BinaryRelevance(RidgeClassifier())
    result = compare({"ridge": model}, X, PARTIAL, cv=2, scoring=["roc_auc", "neg_log_loss"])
    assert result.scores.roc_auc.min() > 0.6 and result.scores.neg_log_loss.isna().all()
    assert not result.failures and "CalibratedLabels" in str(result)
    with pytest.raises(ValueError, match="no probabilities to cut"):
        compare(model, X, PARTIAL, cv=2, threshold=0.3)
    with pytest.raises(ValueError, match=r"failed\. No neg_log_loss"):
        compare(model, X, PARTIAL, cv=2, scoring="neg_log_loss")


def test_classes():
    y, model = pd.Series(np.array(["a", "b", "c"])[Y[:, 0] + Y[:, 1]]), GaussianNB()
    expected = cross_validate(model, X, y, cv=CV)["test_score"]
    assert compare(model, X, y, cv=CV).scores.accuracy.to_numpy() == pytest.approx(expected)


TEXTS = [" ".join(np.array(["jazz", "live", "solo"])[row == 1]) + " music" for row in Y]
BAGS = [np.tile(row, (1 + index % 3, 1)) for index, row in enumerate(X)]
TABLE = pd.DataFrame({"text": TEXTS, "kind": pd.Categorical(ROWS % 3), "size": X[:, 0]})
POLARS = pl.DataFrame({"text": TEXTS, "kind": list("abc") * 20, "size": X[:, 0]}).cast(
    {"kind": pl.Categorical}
)
FOR_LABELS = ["Column bundle", "C2AE", "PCC", "BR"]
FOR_BAGS = ["MultiInstanceCLB", "PCC", "BR"]
FOR_CLASSES = ["Logistic", "Extra trees"]
INPUTS = {
    "table": (pd.DataFrame(X), PARTIAL, FOR_LABELS),
    "blanks": (np.where(X == 3, np.nan, X).tolist(), PARTIAL, FOR_LABELS),
    "sparse classes": (sparse.coo_array(X), Y[:, 0], ["Column bundle", *FOR_CLASSES]),
    "texts": (TEXTS, PARTIAL, FOR_LABELS),
    "mixed table": (TABLE, PARTIAL, FOR_LABELS),
    "polars": (POLARS, pl.DataFrame(PARTIAL), FOR_LABELS),
    "bags": (BAGS, PARTIAL, FOR_BAGS),
    "text bags": (pd.Series(map(str.split, TEXTS)), PARTIAL, FOR_BAGS),
    "polars bags": ([POLARS[row : row + 2] for row in range(60)], PARTIAL, FOR_BAGS),
    "sparse bags": ([*map(sparse.csr_array, BAGS)], Y[:, 0], ["MultiInstanceCLB", *FOR_CLASSES]),
}


def quick_defaults(features, target):
    models = default_estimators(features, target)
    for model in models.values():
        set_known(final_estimator(model), max_epochs=1, n_members=1, n_estimators=3)
    return models


@pytest.mark.parametrize(("features", "target", "names"), INPUTS.values(), ids=INPUTS)
def test_the_default_estimators_suit_the_data(features, target, names):
    result = compare(quick_defaults(features, target), features, target, cv=0.3)
    assert result.models == names
    assert result.scores[result.metrics].notna().all(axis=None)


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, (*_, names) in INPUTS.items() for name in names]
)
def test_every_default_estimator_can_be_saved(kind, name, tmp_path):
    features, target, _ = INPUTS[kind]
    model = quick_defaults(features, target)[name].fit(features, target)
    save(model, tmp_path / "model")
    found = load(tmp_path / "model").predict_proba(features)
    np.testing.assert_array_equal(found, model.predict_proba(features))


def test_polars_scores_as_pandas_does():
    table = TABLE.assign(kind=pd.Categorical(POLARS["kind"].to_list()))
    first, second = (
        compare(default_estimators(frame, Y)["BR"], frame, Y, cv=2, groups=groups).scores.roc_auc
        for frame, groups in [(table, ROWS // 2), (POLARS, pl.Series(ROWS // 2))]
    )
    assert first.tolist() == pytest.approx(second.tolist())


def test_pandas_sparse_and_nullable_numbers_are_not_text():
    types = {0: "Sparse[float]", 1: "Float64", 2: "boolean"}
    frame = pd.DataFrame(Y).astype(types)
    assert not isinstance(default_estimators(frame, Y)["Column bundle"], Pipeline)


def test_the_bag_summary_that_old_pickles_name_still_works():
    summarise = pickle.loads(b"csklearn_multix.comparison._estimators\n_summarise_bags\n.")
    assert summarise([np.array([[1.0], [5.0]])]).tolist() == [[3, 1, 5]]


def test_estimators_by_name():
    names = estimator_names()
    assert {"ColumnBundleClassifier", "MultiInstanceCLB", "C2AEClassifier"} < set(names)
    assert set(baselines.__all__) < set(names)
    assert [type(make_estimator(name.upper())).__name__ for name in names] == names
    assert make_estimator("CLB", n_layers=2).n_layers == 2
    with pytest.raises(ValueError, match="Did you mean 'BinaryRelevance'"):
        make_estimator("binary_relevance")


def test_parallel_runs_equal_serial_ones_and_results_pickle():
    serial = compare(["br", "pcc"], X, PARTIAL, cv=2)
    with parallel_config(backend="threading"):
        threaded = pickle.loads(pickle.dumps(compare(["br", "pcc"], X, PARTIAL, cv=2, n_jobs=2)))
    pd.testing.assert_frame_equal(threaded.scores[serial.metrics], serial.scores[serial.metrics])


def test_the_progress_bar_goes_to_stderr_unless_silenced(capsys):
    compare(BAYES, X, Y, cv=2)
    assert "0/2" in capsys.readouterr().err
    compare(BAYES, X, Y, cv=2, verbose=0)
    assert capsys.readouterr() == ("", "")


def test_the_sweep_hides_nested_training_cells_and_scores_all_test_cells(spy):
    result = sweep_hidden_labels(
        {"spy": spy()}, ROWS, Y, fractions=[0.6, 0, 0.3], cv=2, scoring="roc_auc"
    )
    rows, labels = zip(*spy.fits[::2], strict=True)
    assert rows[0] == rows[1] == rows[2]
    assert [np.mean(y == -1) for y in labels] == pytest.approx([0, 0.3, 0.6], abs=0.08)
    assert (labels[2][labels[1] == -1] == -1).all()
    summary = result.summary()
    assert list(summary.columns) == [0, 0.3, 0.6] and summary.loc["spy"].nunique() == 1
    assert result.scores.hidden.tolist() == [0, 0, 0.3, 0.3, 0.6, 0.6]


def test_several_data_sets_give_each_sets_own_comparison():
    datasets = {"partial": (X, PARTIAL), "classes": {"data": X, "target": Y[:, 0]}}
    result = compare_datasets({"bayes": BAYES}, datasets, cv=2)
    alone = compare({"bayes": BAYES}, X, PARTIAL, cv=2, scoring=result.metrics)
    assert result.scores.query("dataset == 'partial'").f1_macro.tolist() == list(
        alone.scores.f1_macro
    )
    assert result.summary().accuracy["bayes"] == pytest.approx(result.scores.accuracy.mean())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compare(X, Y, Y), "estimators, X, Y"),
        (lambda: compare([], X, Y), "no estimators"),
        (lambda: compare([BAYES, BAYES], X, Y), "Name them"),
        (lambda: compare(BAYES, X[:5], Y), "inconsistent"),
        (lambda: compare(BAYES, X, 2 * Y - 1), "ambiguous"),
        (lambda: compare(BAYES, X, Y, scoring="f1"), "does not score a label matrix"),
        (lambda: compare(BAYES, X, Y, scoring={"fold": get_scorer("f1_micro")}), "new name"),
        (lambda: compare(BAYES, X, Y, scoring=f1_score), "is a metric"),
        (lambda: compare(BAYES, X, PARTIAL, scoring=reference.get_scorer("roc_auc")), "get_scorer"),
        (lambda: compare(BAYES, X, Y, cv=[(ROWS, ROWS[:9])]), "also trains on"),
        (lambda: compare(BAYES, X, Y, threshold=50), "threshold must be"),
        (lambda: compare(BAYES, X, Y[:, 0], threshold="f1_micro"), "label matrices"),
        (lambda: compare(BAYES, X, Y, cv=3).plot("r2"), "was not scored"),
        (lambda: compare_datasets(BAYES, {"a": (X, Y), "b": (X.copy(), Y)}), "same data"),
        (lambda: compare_datasets(BAYES, {"a": (X, Y + 1)}), "Data set 'a'"),
        (lambda: sweep_hidden_labels(BAYES, X, Y, fractions=[30]), "shares"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
