from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from sklearn_multix import compare
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import RankTest, compare_datasets
from sklearn_multix.comparison._statistics import alike_spans, corrected_t_tests, holm, rank_test

MODELS = {
    "dummy": DummyClassifier(strategy="constant", constant=[0, 0, 1]),
    "knn": KNeighborsClassifier(),
    "bayes": BinaryRelevance(GaussianNB()),
}
SETS = {
    str(seed): make_multilabel_classification(80, n_classes=3, random_state=seed)
    for seed in range(5)
}


def scores(n_models, n_sets):
    return dict(enumerate(np.random.default_rng(0).random((n_models, n_sets))))


def test_the_corrected_t_test_is_the_paired_one_with_a_wider_variance():
    result = compare(MODELS, *SETS["0"], cv=5, scoring="f1_micro", threshold=None)
    folds = result.scores.pivot(index="fold", columns="model", values="f1_micro")
    tests = result.significance()
    for test in tests.itertuples():
        t = stats.ttest_rel(folds[test.model_a], folds[test.model_b]).statistic / np.sqrt(1 + 5 / 4)
        assert (test.t, test.p_value) == pytest.approx((t, 2 * stats.t.sf(abs(t), 4)))
    assert tests.p_holm.min() == pytest.approx(3 * tests.p_value.min())
    assert result.summary().p_vs_best.tolist()[1:] == tests.p_holm.tolist()[:2]
    assert "Significantly behind: dummy" in " ".join(str(result).split())


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([np.nan, 0.6, 0.01])) == pytest.approx([np.nan, 1, 0.03], nan_ok=True)


def test_no_variance_is_never_called_significant():
    base = np.array([0.1, 0.2, 0.7])
    same, shifted, _ = corrected_t_tests({"a": base, "b": base, "c": base + 0.1}, 0.5)
    assert same.p_value == 1 and np.isnan(shifted.p_value)
    assert rank_test(dict.fromkeys("abc", np.arange(5.0))).p_value == 1


def test_friedman_reads_one_mean_a_data_set():
    result = compare_datasets(MODELS, SETS, cv=2, scoring="f1_micro")
    means = result.scores.pivot_table(index="dataset", columns="model", values="f1_micro")
    test = result.significance()
    assert test.n_datasets == 5
    assert test.p_value == pytest.approx(stats.friedmanchisquare(*means.to_numpy().T).pvalue)
    expected = means.rank(axis=1, ascending=False).mean().to_dict()
    assert test.mean_ranks == result.summary().mean_rank.to_dict() == pytest.approx(expected)
    assert "critical difference 1.48" in result.plot(ax=Figure().subplots()).texts[0].get_text()


def test_the_critical_difference_is_demsars_worked_example():
    assert rank_test(scores(4, 14)).critical_difference == pytest.approx(1.25, abs=0.005)


def test_two_models_get_wilcoxons_test():
    pair = scores(2, 8)
    test = rank_test(pair)
    assert (test.test, test.p_value) == ("Wilcoxon", stats.wilcoxon(*pair.values()).pvalue)


@pytest.mark.parametrize("seed", range(20))
def test_wilcoxons_p_value_counts_every_choice_of_signs(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 6, (2, 6 + seed % 9))
    gaps = (a - b)[a != b]
    ranks = np.array([(abs(gaps) < g).sum() + ((abs(gaps) == g).sum() + 1) / 2 for g in abs(gaps)])
    sums = np.array(list(product([-1, 1], repeat=len(gaps)))) @ ranks
    # In tenths, equal gaps differ in their last bits.
    test = rank_test({"a": a / 10, "b": b / 10})
    assert test.p_value == pytest.approx(np.mean(abs(sums) >= abs(np.sign(gaps) @ ranks)))
    assert test.statistic == min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())


@pytest.mark.parametrize(
    ("gaps", "p_value"), [(range(6), 0.0625), ([1] * 14, 2**-13), ([0] * 6, 1), ([0] * 5 + [1], 1)]
)
def test_wilcoxon_with_zeros_and_ties(gaps, p_value):
    assert rank_test({"a": np.array(gaps), "b": np.zeros(len(gaps))}).p_value == p_value


def test_wilcoxon_with_ties_on_many_data_sets_is_exact():
    gaps = np.repeat([1, -1], [15, 5])
    found = rank_test({"a": gaps, "b": np.zeros(20)}).p_value
    assert found == pytest.approx(stats.binomtest(5, 20).pvalue)


def test_bars_join_the_models_that_are_not_told_apart():
    test = RankTest("Friedman", 0, 0.01, dict(enumerate([1.0, 2.5, 3.0, 3.8, 4.9])), 1.2, 9)
    assert alike_spans(test) == [(2.5, 3.0), (3.0, 3.8), (3.8, 4.9)]
    assert alike_spans(test._replace(critical_difference=2.1)) == [(1, 3), (2.5, 3.8), (3, 4.9)]
    assert alike_spans(test._replace(p_value=0.2)) == [(1.0, 4.9)]


def test_too_few_are_said_to_be_too_few():
    two_sets = {name: SETS[name] for name in "01"}
    for result, cause in [
        (compare(MODELS, *SETS["0"], cv=2, scoring="f1_micro"), "Too few folds"),
        (compare_datasets(MODELS, two_sets, cv=5, scoring="f1_micro"), "Too few data sets"),
    ]:
        assert cause in str(result)
        with pytest.raises(ValueError, match=cause):
            result.significance()
