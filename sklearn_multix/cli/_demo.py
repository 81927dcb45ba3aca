"""The ``demo`` command: the networks against the classical models, on built-in data."""

from argparse import Namespace

from .._unwrap import final_estimator
from ..comparison import compare, default_estimators
from ..comparison._estimators import set_known
from ..datasets import hide_labels, load_digit_tags
from ._files import check_output

_TITLE = "Digit tags with 30% of the labels hidden"


def run(args: Namespace) -> None:
    check_output(args.report)
    X, Y = load_digit_tags(return_X_y=True)
    partial = hide_labels(Y, 0.3, random_state=0)
    models = default_estimators(X, partial)
    # The default networks go on improving on these easy tags for longer than a demo should take.
    for model in models.values():
        set_known(final_estimator(model), n_members=2, max_epochs=50)
    print(f"{_TITLE}\nFor speed, a network has 2 members and at most 50 epochs.", flush=True)
    result = compare(models, X, partial, cv=3, n_jobs=2)
    print(result, end="\n\n")
    try:
        result.to_html(args.report, title=_TITLE)
    except ImportError as error:
        print(f"No report was written. {error}")
    else:
        print(f"The report is at {args.report.resolve()}")
