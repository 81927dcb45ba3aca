"""Where the published recipes fail on features that are not standardised.

python -m benchmarks.unscaled
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import minmax_scale, normalize, scale

from benchmarks.cache import cached
from benchmarks.data import standard_split
from benchmarks.record import record
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier

MODELS = {"Column Bundle": ColumnBundleClassifier, "C2AE": C2AEClassifier}


def versions(X: np.ndarray) -> dict[str, tuple[np.ndarray, str | None]]:
    standard = scale(X)
    return {
        "as given": (X, None),
        'as given, `scaling="auto"`': (X, "auto"),
        "standardised": (standard, None),
        "between 0 and 1": (minmax_scale(X), None),
        "standardised, rows of unit length": (normalize(standard), None),
        "standardised, times 2": (2 * standard, None),
        "standardised, times 0.01": (0.01 * standard, None),
        "standardised, times 0.03, plus 0.3": (0.03 * standard + 0.3, None),
    }


def measure(estimator: Any, X: np.ndarray, Y: np.ndarray, scaling: Any) -> float:
    held = np.random.default_rng(1).permutation(len(Y)) < len(Y) // 3
    model = estimator.from_paper(scaling=scaling, max_epochs=100, random_state=0)
    model.fit(X[~held], Y[~held])
    score = average_precision_score(Y[held], model.predict_proba(X[held]), average="micro")
    return 100 * float(score)


def main() -> None:
    split, rows = standard_split("emotions"), {}
    for name, (X, scaling) in versions(split.X_train.astype(float)).items():
        key = "".join(letter for letter in name if letter not in '`"')
        runs = [
            cached(f"unscaled/{model}, {key}", partial(measure, make, X, split.Y_train, scaling))
            for model, make in MODELS.items()
        ]
        rows[name] = [f"{score:.1f}" for score in runs]
    table = pd.DataFrame(rows, index=list(MODELS)).T.rename_axis("Features")
    record("unscaled", table, "unscaled")


if __name__ == "__main__":
    main()
