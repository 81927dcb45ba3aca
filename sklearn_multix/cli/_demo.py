"""The ``demo`` command: the blend and the networks against classical models, on built-in data."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..comparison import compare, default_estimators, make_estimator
from ..datasets import hide_labels, load_digit_tags

_N_ROWS = 600
_TITLE = f"Eight tags of {_N_ROWS} handwritten digits, with 30% of the labels hidden"
_KEY = """\
Blend: MultixClassifier, with its defaults.
Column bundle, C2AE: the two networks, cut to 2 members and 50 epochs for speed.
PCC, BR: logistic models, as a classifier chain and as one for each label."""


def demo(report: Path) -> None:
    digits = load_digit_tags()
    X, Y = digits.data[:_N_ROWS], hide_labels(digits.target[:_N_ROWS], 0.3, random_state=0)
    # Only the report shows the tags' names, and its extra brings pandas.
    with suppress(ImportError):
        import pandas as pd

        Y = pd.DataFrame(Y, columns=digits.label_names)
    print(_TITLE, _KEY, sep="\n\n", end="\n\n", flush=True)
    result = compare(_models(X, Y), X, Y, cv=3, n_jobs=2)
    print(result, end="\n\n")
    try:
        result.to_html(report, title=_TITLE)
    except ImportError as error:
        print(f"No report was written. {error}")
    else:
        print(f"The report is at {report.resolve()}")


def _models(X: Any, Y: Any) -> dict[str, Any]:
    models = default_estimators(X, Y)
    # The default networks go on improving on these easy tags for longer than a demo should take.
    for name in ("Column bundle", "C2AE"):
        models[name].set_params(n_members=2, max_epochs=50)
    return {"Blend": make_estimator("multix", random_state=0), **models}
