import pickle

import numpy as np
import pytest
import sklearn
import skops.io
from sklearn import metrics as reference
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import as_label_matrix, metrics
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.metrics import get_scorer, get_scorer_names

X, Y = make_multilabel_classification(90, 8, n_classes=4, random_state=0)
PARTIAL = np.where(np.random.default_rng(0).random(Y.shape) < 0.3, -1, Y)
WEIGHTS = np.random.default_rng(1).random(len(Y))
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


def search(scoring, **options):
    grid = {"estimator__C": [1e-6, 1]}
    return GridSearchCV(BinaryRelevance(LogisticRegression()), grid, scoring=scoring, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_every_name_scores_and_shared_names_equal_scikit_learns():
    model = OneVsRestClassifier(LogisticRegression()).fit(X, Y)
    # scikit-learn reads a matrix of probabilities as one multi-class output in these two.
    shared = set(reference.get_scorer_names()) - {"neg_log_loss", "neg_brier_score"}
    for name in get_scorer_names():
        value = get_scorer(name)(model, X[:30], Y[:30])
        assert np.signbit(value) == name.startswith("neg_")
        if name in shared:
            assert value == pytest.approx(reference.get_scorer(name)(model, X[:30], Y[:30]))
    top = metrics.f1_score(Y, model.decision_function(X), top_k=2)
    assert get_scorer("f1_micro", top_k=2)(model, X, Y) == top


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("n_labels", [1, 2, 4])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), BinaryRelevance()),
        OneVsRestClassifier(LogisticRegression()),
        make_pipeline(StandardScaler(), TREE),
        RidgeClassifier(),
    ],
    ids=["ours", "matrix", "list", "decision_function"],
)
def test_any_models_output_is_read_as_one_column_a_label(model, n_labels):
    y = Y[:, :n_labels]
    model = sklearn.clone(model).fit(X, y)
    scores = getattr(model, "predict_proba", None) or model.decision_function
    scores = scores(X)
    if isinstance(scores, list):
        scores = np.column_stack([part[:, 1] for part in scores])
    scores = scores.reshape(len(y), -1)[:, -n_labels:]
    expected = np.mean([reference.roc_auc_score(*pair) for pair in zip(y.T, scores.T, strict=True)])
    assert get_scorer("roc_auc")(model, X, y) == pytest.approx(expected)
    f1 = reference.f1_score(y.ravel(), model.predict(X).ravel())
    assert get_scorer("f1_micro")(model, X, y) == pytest.approx(f1)


def test_constant_labels_in_a_list_of_probabilities():
    constant = np.column_stack([np.zeros(90, int), np.ones(90, int)])
    assert get_scorer("neg_brier_score")(sklearn.clone(TREE).fit(X, constant), X, constant) == 0


@pytest.mark.parametrize("name", ["f1_macro", "roc_auc", "balanced_accuracy", "neg_log_loss"])
def test_one_dimensional_targets_where_minus_one_is_a_class(name):
    y = 2 * Y[:, 0] - 1
    model = LogisticRegression().fit(X, y)
    expected = reference.get_scorer(name)(model, X, y, sample_weight=WEIGHTS)
    assert get_scorer(name)(model, X, y, sample_weight=WEIGHTS) == expected
    assert get_scorer("neg_hamming_loss")(model, X, y) == pytest.approx(model.score(X, y) - 1)


def test_built_in_scorers_void_a_search_and_masked_ones_do_not():
    with pytest.warns(UserWarning, match="Scoring failed|non-finite"):
        voided = search("f1_micro", cv=3).fit(X, PARTIAL)
    assert np.isnan(voided.best_score_) and voided.best_index_ == 0
    assert search(get_scorer("f1_micro"), cv=3).fit(X, PARTIAL).best_index_ == 1


def test_built_in_roc_auc_ignores_masks():
    model = BinaryRelevance().fit(X, Y)
    masked = np.ma.array(Y, mask=PARTIAL == -1)
    built_in, ours = reference.get_scorer("roc_auc"), get_scorer("roc_auc")
    assert built_in(model, X, masked) == built_in(model, X, Y)
    assert ours(model, X, masked) == ours(model, X, PARTIAL) != ours(model, X, Y)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")
def test_an_integer_cv_needs_minus_one():
    with_nan = np.where(PARTIAL == -1, np.nan, Y)
    with pytest.raises(ValueError, match="NaN"):
        search(get_scorer("f1_micro"), cv=3).fit(X, with_nan)
    converted = search(get_scorer("f1_micro"), cv=3).fit(X, as_label_matrix(with_nan))
    direct = search(get_scorer("f1_micro"), cv=KFold(3)).fit(X, with_nan)
    assert converted.best_score_ == direct.best_score_


def test_labels_of_only_plus_and_minus_one_are_refused():
    model, scorer = BinaryRelevance().fit(X, PARTIAL), get_scorer("recall_micro")
    with pytest.raises(ValueError, match="ambiguous"):
        scorer(model, X, 2 * Y - 1)
    assert scorer(model, X[:5], np.where(Y == 1, 1, np.nan)[:5]) == scorer(model, X[:5], Y[:5])


@pytest.mark.parametrize("name", ["f1_micro", "roc_auc"])
def test_a_model_that_learnt_unknown_as_a_class_is_refused(name):
    with pytest.raises(ValueError, match="BinaryRelevance"):
        get_scorer(name)(sklearn.clone(TREE).fit(X, PARTIAL), X, PARTIAL)


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weight_reaches_a_dict_of_scorers(routing):
    train, test = np.arange(60), np.arange(60, 90)
    with sklearn.config_context(enable_metadata_routing=routing):
        tree, scorer, twin = (
            sklearn.clone(TREE),
            get_scorer("f1_micro"),
            reference.get_scorer("f1_micro"),
        )
        if routing:
            tree.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
            twin.set_score_request(sample_weight=True)
        scoring = {"ours": scorer, "twin": twin}
        grid = GridSearchCV(tree, {}, scoring=scoring, refit=False, cv=[(train, test)])
        results = grid.fit(X, Y, sample_weight=WEIGHTS).cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_twin"])


def test_a_fitted_search_survives_pickle_and_skops():
    fitted = search(get_scorer("f1_macro", zero_division=1), cv=2).fit(X, PARTIAL)
    saved = skops.io.dumps(fitted)
    trusted = skops.io.get_untrusted_types(data=saved)
    for loaded in (pickle.loads(pickle.dumps(fitted)), skops.io.loads(saved, trusted=trusted)):
        assert loaded.score(X, PARTIAL) == fitted.score(X, PARTIAL)


def test_a_model_fitted_on_words_is_not_read_as_never_positive():
    words = np.where(Y, "TRUE", "FALSE")
    with pytest.raises(ValueError, match="as_label_matrix"):
        get_scorer("roc_auc")(DecisionTreeClassifier().fit(X, words), X, words)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="Did you mean 'f1_micro'"):
        get_scorer("f1-micro")
    with pytest.raises(ValueError, match="no option 'k'"):
        get_scorer("f1_micro", k=3)
    with pytest.raises(AttributeError, match="CalibratedLabels"):
        get_scorer("neg_log_loss")(RidgeClassifier().fit(X, Y), X, Y)
    with pytest.raises(ValueError, match="1-d target"):
        get_scorer("balanced_accuracy")(RidgeClassifier().fit(X, Y), X, Y)
