from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    complete_labels,
    datasets,
    load,
    save,
)
from sklearn_multix._data.labels import Labels
from sklearn_multix._data.targets import TargetTable
from sklearn_multix._heads import LabelHead
from sklearn_multix._learners.base import HeldOut
from sklearn_multix._model.conditioning import fit_conditioning
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.metrics import get_scorer
from sklearn_multix.metrics._thresholds import best_thresholds
from sklearn_multix.model_selection import CalibratedLabels, GuaranteedLabels, TunedLabelThresholds

SMALL = {"hidden_size": 16, "n_members": 2, "max_epochs": 2, "n_bins": 0, "random_state": 0}
LEARNS = SMALL | {"max_epochs": 10, "learning_rate": 0.03, "validation_fraction": 0.3}
bundle = partial(ColumnBundleClassifier, **LEARNS)
blend = partial(MultixClassifier, ["kernel"], random_state=0)
ALL = [partial(n, **SMALL) for n in (ColumnBundleClassifier, MultiInstanceCLB, C2AEClassifier)]
ALL.append(blend)

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
P = expit(2 * X - 0.5)
COIN = rng.random(400) < 0.5
# The features say nothing of the last two labels, which always agree.
Y = np.column_stack([rng.random((400, 2)) < P[:, :2], COIN, COIN]).astype(int)

TREE = {"cat": ["animal", "pet"], "kitten": "cat"}
TAXA = pd.DataFrame(
    {
        "kitten": X.min(axis=1) > 0,
        "cat": X[:, :2].min(axis=1) > 0,
        "animal": X[:, 0] > 0,
        "pet": X[:, 1] > 0,
    }
).astype(int)[:150]
CHILDREN, PARENTS = [0, 1, 1], [1, 2, 3]


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    rng.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.mark.parametrize("make", ALL)
def test_no_child_is_likelier_than_its_parent_or_predicted_without_it(make):
    model = make(hierarchy=TREE, threshold=[0.01, 0.3, 0.6, 0.5]).fit(X[:150], TAXA)
    known = np.where(rng.random(TAXA.shape) < 0.3, TAXA, -1)
    answers = [model.predict_proba(5 * X), model.predict_proba(X[:150], known=known)]
    for least, most in [(None, None), (2, None), (None, 2), (3, 3)]:
        answers.append(model.set_params(min_labels=least, max_labels=most).predict(X))
    for answer in answers:
        assert (answer[:, CHILDREN] <= answer[:, PARENTS]).all()


@pytest.mark.parametrize(
    "wrap",
    [
        partial(TunedLabelThresholds, scoring="f1_macro", cv=2),
        partial(CalibratedLabels, cv=2),
        partial(GuaranteedLabels, recall=0.5, random_state=0),
    ],
)
def test_wrappers_keep_the_hierarchy_and_refuse_bounds(wrap):
    model = wrap(ALL[0](hierarchy=TREE)).fit(X[:150], TAXA)
    for answer in (model.predict_proba(3 * X), model.predict(3 * X)):
        assert (answer[:, CHILDREN] <= answer[:, PARENTS]).all()
    with pytest.raises(ValueError, match="would undo the estimator's min_labels"):
        wrap(blend(min_labels=1)).fit(X[:150], TAXA)


def test_further_training_takes_up_a_hierarchy_and_known_labels_go_by_name():
    model = ALL[0](warm_start=True).fit(X[:150], TAXA).set_params(hierarchy=TREE).fit(X[:150], TAXA)
    p = model.predict_proba(X[:1], known=pd.DataFrame({"cat": [1], "kitten": [0]}))
    assert p.tolist() == [[0, 1, 1, 1]]
    with pytest.raises(ValueError, match=r"no labels \['dog'\]"):
        model.predict_proba(X[:1], known=pd.DataFrame({"dog": [1]}))


def test_scores_leave_out_cells_without_weight():
    model, weights = blend().fit(X, Y), (rng.random(Y.shape) < 0.7) * rng.random((400, 1))
    hidden, by_row = np.where(weights > 0, Y, -1), weights.max(axis=1)
    for score in (model.score, partial(get_scorer("f1_micro"), model)):
        assert score(X, Y, weights) == pytest.approx(score(X, hidden, by_row))


def test_a_file_s_hierarchy_goes_with_its_array_of_labels(tmp_path):
    rows = [f"{x:.2f},{'b/c' if x > 1 else 'b' if x > 0 else 'a'}" for x in X[:80, 0]]
    head = "@attribute x real\n@attribute c hierarchical a,b,b/c\n@data\n"
    (tmp_path / "tree.arff").write_text(head + "\n".join(rows))
    data = datasets.load(tmp_path / "tree.arff")
    model = clone(blend(hierarchy=data.hierarchy)).fit(data.data, data.target)
    assert get_scorer("hierarchical_f1")(model, data.data, data.target) > 0.9
    save(TunedLabelThresholds(clone(model), cv=2).fit(data.data, data.target), tmp_path / "model")
    assert load(tmp_path / "model").estimator.hierarchy == {"b/c": "b"}
    save(model, tmp_path / "model")
    p = load(tmp_path / "model").fit(data.data, data.target).predict_proba(data.data)
    np.testing.assert_array_equal(p, model.predict_proba(data.data))
    assert (p[:, 2] <= p[:, 1]).all()


def test_implied_cells_need_not_be_given():
    sparing = TAXA.copy()
    sparing.loc[TAXA.cat == 1, ["animal", "pet"]] = -1
    sparing.loc[TAXA.animal == 0, ["cat", "kitten"]] = -1
    whole, spare = (blend(hierarchy=TREE).fit(X[:150], y).predict_proba(X) for y in (TAXA, sparing))
    np.testing.assert_array_equal(whole, spare)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"hierarchy": {"pet": "cat"}}, TAXA, "'pet' is 1, but its ancestor 'cat' is 0"),
        ({"hierarchy": {1: 0}}, TAXA.cat, "hierarchy needs a label matrix"),
        ({"hierarchy": TREE, "label_recall": 0.5}, TAXA, "Leave one of them out"),
        ({"label_recall": [0.5, 1]}, TAXA, "y has 4 column"),
        ({"label_recall": {"cat": 50}}, TAXA, "a share above 0 and up to 1"),
        ({"label_weight": {"dog": 2}}, TAXA, "label_weight holds 'dog'"),
        ({"label_weight": [1, 1, -1, 1]}, TAXA, "none below 0"),
        ({"min_labels": 3, "max_labels": 2}, TAXA, "min_labels=3 is above"),
        ({"max_labels": 1}, TAXA.cat, "max_labels needs a label matrix"),
        ({"target_type": "soft"}, 3 * TAXA, r"Column '\w+' of y is 3 .* Divide votes"),
        ({"target_type": "soft"}, TAXA - 1, "turn an unknown -1 into NaN"),
        ({}, TAXA / 2, "target_type='soft'"),
    ],
)
def test_options_that_do_not_fit_the_labels_are_named(params, y, message):
    with pytest.raises(ValueError, match=message):
        bundle(**params).fit(X[:150], y)


def test_bounds_keep_the_likeliest_labels():
    model = blend().fit(X, Y)
    p, plain = model.predict_proba(X), model.predict(X)
    ranks = np.argsort(np.argsort(-p, axis=1, kind="stable"), axis=1)
    for least, most in [(1, None), (None, 1), (2, 2), (1, 3)]:
        bounded = model.set_params(min_labels=least, max_labels=most).predict(X)
        counts = plain.sum(axis=1, keepdims=True).clip(least, most)
        np.testing.assert_array_equal(bounded, ranks < counts)
    indices, top = model.predict_top_k(X, 2)
    np.testing.assert_array_equal(top, -np.sort(-p, axis=1)[:, :2])
    np.testing.assert_array_equal(np.take_along_axis(p, indices, axis=1), top)


@pytest.mark.parametrize("make", [bundle, blend])
def test_known_labels_inform_the_others_even_in_one_row(make):
    model = make_pipeline(StandardScaler(), make()).fit(X, Y)
    known = np.where([False, False, True, False], Y, -1)
    p = model.predict_proba(X, known=known)
    assert (p[:, 2] == COIN).all() and np.abs(p[:, 3] - COIN).mean() < 0.2
    assert (model.predict(X, known=known)[:, 2:] == Y[:, 2:]).all()
    np.testing.assert_allclose(model.predict_proba(X[:1], known=known[:1]), p[:1])
    np.testing.assert_allclose(complete_labels(FrozenEstimator(model), X[:1], known[:1]), p[:1])
    nothing = np.full(Y.shape, np.nan)
    np.testing.assert_array_equal(model.predict_proba(X, known=nothing), model.predict_proba(X))
    with pytest.raises(ValueError, match="known has 3 rows, but X has 400"):
        model.predict_proba(X, known=known[:3])


def test_any_fitted_model_completes_one_row():
    model = BinaryRelevance().fit(X, Y)
    completed = complete_labels(FrozenEstimator(model), X[:1], [[1, -1, -1, -1]])
    np.testing.assert_allclose(completed[0], [1, *model.predict_proba(X[:1])[0, 1:]], atol=1e-5)


def test_conditioning_is_a_penalised_logistic_regression_on_the_surprises():
    labels = np.column_stack([Y[:, 0], Y[:, 0] & Y[:, 1], Y[:, 1]])
    held_out = HeldOut(np.arange(400), np.full((400, 3), 0.5), TargetTable.from_cells(labels))
    model = fit_conditioning(held_out, LabelHead(None))
    weights = model.weights[np.argsort(model.informants)]
    oracle = LogisticRegression(fit_intercept=False).fit(labels[:, [0, 2]] - 0.5, labels[:, 1])
    np.testing.assert_allclose(weights[[0, 2], 1], oracle.coef_[0], rtol=0.05)
    assert (np.diag(weights) == 0).all()


def test_fractions_are_learned_as_probabilities():
    votes = np.where(rng.random(P.shape) < 0.2, np.nan, rng.binomial(5, 0.3 + 0.4 * P) / 5)
    model = bundle(target_type="soft", threshold="f1_micro").fit(X, votes)
    assert np.abs(model.predict_proba(X) - (0.3 + 0.4 * P)).mean() < 0.05


@pytest.mark.parametrize("make", [bundle, blend])
def test_label_recall_gives_the_probabilities_of_the_true_labels(make):
    recall = np.array([0.5, 0.7, 1])
    recorded = rng.random(P.shape) < recall * P
    p = make(label_recall=recall).fit(X, recorded).predict_proba(X)
    np.testing.assert_allclose(p.mean(axis=0), recorded.mean(axis=0) / recall, atol=0.05)
    assert np.abs(p - P).mean() < 0.12


def test_a_heavy_cell_counts_as_several():
    weights = np.ones(Y.shape)
    weights[COIN, 2] = 4
    p = bundle().fit(X, Y, sample_weight=weights).predict_proba(X).mean(axis=0)
    np.testing.assert_allclose(p[2:], expit(logit(COIN.mean()) + np.log([4, 1])), atol=0.06)


def test_label_weights_are_weights_on_cells_and_zero_is_unknown():
    make = ALL[0]
    by_label = make(label_weight={1: 3}).fit(X, Y).predict_proba(X)
    by_cell = make().fit(X, Y, sample_weight=np.tile([1, 3, 1, 1], (400, 1))).predict_proba(X)
    np.testing.assert_array_equal(by_label, by_cell)
    kept = rng.random(Y.shape) < 0.7
    hidden = make().fit(X, np.where(kept, Y, -1)).predict_proba(X)
    np.testing.assert_array_equal(make().fit(X, Y, sample_weight=kept).predict_proba(X), hidden)


@pytest.mark.parametrize("model", [BinaryRelevance(), C2AEClassifier(feature_loss=0.0)])
def test_weights_on_cells_are_never_ignored(model):
    with pytest.raises(ValueError, match="cannot weigh the cells of a row differently"):
        model.fit(X, Y, sample_weight=rng.random(Y.shape))


def test_tuned_thresholds_count_each_cell_by_its_weight_and_worth():
    scores, truth, weights = P[:40], rng.random((40, 3)) < P[:40], rng.random((40, 3))
    labels = Labels(truth, np.ones_like(truth))

    def weighted(cut):
        return f1_score(truth.ravel(), scores.ravel() > cut, sample_weight=weights.ravel())

    def doubled(cut):
        return 4 * (truth & (scores > cut)).sum() / ((scores > cut).sum() + 2 * truth.sum())

    for f1, options in [
        (weighted, {"sample_weight": weights}),
        (doubled, {"expected_positives": 2.0 * truth}),
    ]:
        found = best_thresholds(scores, labels, "f1_micro", **options)[0]
        assert f1(found) == pytest.approx(max(map(f1, [0, *scores.ravel()])))


def test_threads_predict_at_once_and_a_new_fit_replaces_the_network():
    model = ALL[0]().fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(model.predict_proba, X[:40, None]))
    np.testing.assert_allclose(np.vstack(rows), model.predict_proba(X[:40]))
    np.testing.assert_array_equal(
        model.fit(X, 1 - Y).predict_proba(X), ALL[0]().fit(X, 1 - Y).predict_proba(X)
    )
