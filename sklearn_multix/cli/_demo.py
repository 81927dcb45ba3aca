"""The ``demo`` command: the blend and the networks against classical models, on built-in data."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

from .._optional import require
from .._unwrap import final_estimator
from ..comparison import compare, default_estimators, make_estimator
from ..comparison._estimators import set_known
from ..datasets import hide_labels, load_digit_tags
from ._files import check_output

_N_ROWS = 600
_TITLE = f"Eight tags of {_N_ROWS} handwritten digits, with 30% of the labels hidden"
_KEY = """\
Blend: MultixClassifier, with its defaults.
Column bundle, C2AE: the two networks, cut to 2 members and 50 epochs for speed.
PCC, BR: logistic models, as a classifier chain and as one for each label."""


def run(args: Namespace) -> None:
    check_output(args.report)
    digits = load_digit_tags()
    X, Y = digits.data[:_N_ROWS], hide_labels(digits.target[:_N_ROWS], 0.3, random_state=0)
    # Only the report shows the tags' names, and its extra brings pandas.
    with suppress(ImportError):
        Y = require("pandas", "plot").DataFrame(Y, columns=digits.label_names)
    print(_TITLE, _KEY, sep="\n\n", end="\n\n", flush=True)
    result = compare(_models(X, Y), X, Y, cv=3, n_jobs=2)
    print(result, end="\n\n")
    try:
        result.to_html(args.report, title=_TITLE)
    except ImportError as error:
        print(f"No report was written. {error}")
    else:
        print(f"The report is at {args.report.resolve()}")


def _models(X: Any, Y: Any) -> dict[str, Any]:
    models = default_estimators(X, Y)
    # The default networks go on improving on these easy tags for longer than a demo should take.
    for model in models.values():
        set_known(final_estimator(model), n_members=2, max_epochs=50)
    return {"Blend": make_estimator("multix", random_state=0), **models}
