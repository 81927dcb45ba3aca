"""The verdicts on the papers' claims."""

import numpy as np
import pytest

from benchmarks.claims import Lead, judge
from benchmarks.papers import Method, Result

AHEAD, LEVEL, BEHIND = Lead(2, 1), Lead(0.5, 1), Lead(-2, 1)


@pytest.mark.parametrize(
    ("leads", "options", "verdict"),
    [
        ([], {}, "Untested"),
        ([AHEAD, AHEAD], {}, "Holds"),
        ([AHEAD, LEVEL], {}, "Holds in part"),
        ([LEVEL, Lead(-2, 1, loser_cut_short=True)], {}, "Within noise"),
        ([AHEAD, AHEAD, BEHIND], {}, "Does not hold"),
        ([AHEAD, AHEAD, BEHIND], {"most": True}, "Holds"),
        ([AHEAD, LEVEL, BEHIND], {"most": True}, "Within noise"),
        ([AHEAD], {"by": 5}, "Does not hold"),
    ],
)
def test_verdicts(leads, options, verdict):
    assert judge(dict(zip("abc", leads, strict=False)), **options)["Verdict"] == f"**{verdict}**"


def test_noise_that_both_methods_share_cancels():
    shared = np.array([0, 9, -9])
    ours = Result({}, {"hamming": np.array([[4], [6]]) + shared}, cut_short=False)
    rival = Result({}, {"hamming": np.array([[8, 11, 5]]) + shared}, cut_short=True)
    assert Lead.between(ours, rival, "hamming") == Lead(3, 2 * np.sqrt(9 + 1), True)


def test_a_few_settings_span_the_grid():
    method = Method(None, {"a": [1, 2, 3, 4, 5], "b": ["x", "y"]})
    assert [(s["a"], s["b"]) for s in method.settings(3)] == [(1, "x"), (3, "y"), (5, "x")]
    assert len({tuple(sorted(s.items())) for s in method.settings(8)}) == 8
    assert len(method.settings(None)) == 10
