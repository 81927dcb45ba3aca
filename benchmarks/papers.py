"""The protocol that both papers follow: search on validation rows, then repeat the best setting."""

import argparse
import shlex
import sys
import time
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, label_binarize
from skorch.callbacks import EarlyStopping
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.record import record
from benchmarks.tables import markdown
from sklearn_multix import datasets
from sklearn_multix._data.labels import Labels
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.metrics import f1_score
from sklearn_multix.metrics._thresholds import best_thresholds

SENTENCE_VECTOR_SIZE = 100
N_RESAMPLES = 500
# What the protocols are cut down to, so that both commands together take about half an hour.
REDUCED = {"n_settings": 3, "n_seeds": 2, "max_rows": 4000, "max_epochs": 100, "patience": 15}

Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Method:
    model: Any
    grid: Grid = field(default_factory=dict)

    def settings(self, count: int | None) -> list[dict[str, Any]]:
        """The whole grid, or some of it: first a diagonal, which varies every parameter at once."""
        whole = list(ParameterGrid(self.grid))
        if count is None or count >= len(whole):
            return whole

        def pick(values: list[Any], place: int) -> Any:
            if len(values) < count:
                return values[place % len(values)]
            return values[round(place * (len(values) - 1) / max(count - 1, 1))]

        diagonal = [{k: pick(v, place) for k, v in self.grid.items()} for place in range(count)]
        others = [whole[place] for place in np.random.default_rng(0).permutation(len(whole))]
        both = diagonal + others
        return [setting for place, setting in enumerate(both) if setting not in both[:place]][
            :count
        ]


@dataclass(frozen=True)
class Result:
    """A method at its chosen setting.

    Each of ``scores`` is (seeds, 1 + resamples), in percent: on the test rows, and then on
    resamples of them that all methods share. ``cut_short`` is for a network that was still
    improving at the last epoch allowed.
    """

    setting: dict[str, Any]
    scores: dict[str, np.ndarray]
    cut_short: bool

    def mean(self, measure: str) -> float:
        return self.scores[measure][:, 0].mean()

    @property
    def chosen(self) -> str:
        return ", ".join(f"{k.rpartition('__')[2]}={v}" for k, v in sorted(self.setting.items()))


@dataclass(frozen=True)
class Experiment:
    """One file, and the effort that each method gets on it. The defaults are the papers' own.

    ``max_rows`` limits the test rows, and the others. ``patience`` stops every network after so
    many epochs without improvement, whatever its schedule.
    """

    path: Path
    test_path: Path | None = None
    labels: str | None = None
    random_split: bool = False
    n_settings: int | None = None
    n_seeds: int = 5
    max_rows: int | None = None
    max_epochs: int = 500
    patience: int | None = None

    @property
    def title(self) -> str:
        return self.path.name.partition(".")[0] + (", random split" if self.random_split else "")

    @cached_property
    def dataset(self) -> Any:
        labels = self.labels
        if labels is not None and labels.lstrip("-").isdigit():
            labels = int(labels)
        dataset = datasets.load(self.path, labels)
        if self.test_path is not None:
            test = datasets.load(self.test_path, labels)
            dataset.is_test = np.repeat([False, True], [len(dataset.target), len(test.target)])
            dataset.data = _stack(dataset.data, test.data)
            dataset.target = np.concatenate([dataset.target, test.target])
        return dataset

    @cached_property
    def parts(self) -> list[tuple[Any, np.ndarray]]:
        """Training, validation and test rows. A sixth of those that are not for testing validate.

        Without a split of its own, a set gives a random quarter for testing.
        """
        X, Y, is_test = self.dataset.data, self.dataset.target, self.dataset.is_test
        if is_test is None or self.random_split:
            is_test = np.random.default_rng(0).permutation(len(Y)) < len(Y) // 4
        order = np.random.default_rng(1).permutation(len(Y))
        rest, test = (order[side[order]][: self.max_rows] for side in (~is_test, is_test))
        rows = rest[len(rest) // 6 :], rest[: len(rest) // 6], test
        if isinstance(X, list):
            features = [[X[row] for row in part] for part in rows]
        else:
            features = [getattr(X, "iloc", X)[part] for part in rows]
        if (prepare := _preparation(X)) is not None:
            features = [prepare.fit_transform(features[0]), *map(prepare.transform, features[1:])]
        return [(part, Y[chosen]) for part, chosen in zip(features, rows, strict=True)]

    def run(
        self, name: str, method: Method, criteria: tuple[str, ...], hidden: float = 0.0
    ) -> Result:
        """Choose by ``criteria`` on the validation rows. ``hidden`` spares the test cells."""

        def fit(setting: dict[str, Any], seed: int) -> dict[str, Any]:
            trial = joblib.hash([repr(sorted(setting.items())), self.max_epochs, self.patience])
            key = f"papers/{self.title} {self._fingerprint}/{name}, hidden {hidden}, {trial[:8]}"
            model = clone(method.model).set_params(**setting, random_state=seed)
            return cached(f"{key}, seed {seed}", partial(self._fit, model, hidden, seed))

        settings = method.settings(self.n_settings)
        search = [fit(setting, 0) for setting in settings]
        best = np.argmax([sum(run["validation"][c] for c in criteria) for run in search])
        runs = [search[best], *(fit(settings[best], seed) for seed in range(1, self.n_seeds))]
        scores = [self._resampled(run["predicted"]) for run in runs]
        return Result(
            settings[best],
            {measure: np.array([score[measure] for score in scores]) for measure in scores[0]},
            any(run["best_epoch"] > 0.95 * self.max_epochs for run in runs),
        )

    @cached_property
    def _fingerprint(self) -> str:
        files = [path.read_bytes() for path in (self.path, self.test_path) if path is not None]
        return joblib.hash([files, self.labels, self.max_rows])[:8]

    def _fit(self, model: Any, hidden: float, seed: int) -> dict[str, Any]:
        (X, Y), (X_val, Y_val), (X_test, _) = self.parts
        if hidden:
            Y, Y_val = (
                datasets.hide_labels(part, hidden, seed, keep_positive=True) for part in (Y, Y_val)
            )
        if hasattr(model, "max_epochs"):
            stop = [EarlyStopping(patience=self.patience)] if self.patience else None
            model.set_params(max_epochs=self.max_epochs, callbacks=stop)
        start = time.process_time()
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*never observed")
            model.fit(X, Y, X_val=X_val, y_val=Y_val)
            decide = self._decide_classes if Y.ndim == 1 else _decide_labels
            validation, predicted = decide(model, X_val, Y_val, X_test)
        losses = [epoch["valid_loss"] for epoch in getattr(model, "history_", [])]
        return {
            "validation": validation,
            "predicted": predicted,
            "best_epoch": np.argmin(losses) + 1 if losses else 0,
            "seconds": time.process_time() - start,
        }

    def _as_labels(self, y: np.ndarray) -> np.ndarray:
        """Micro-F1 is then the accuracy of many classes, and the F1 of the second of two."""
        return y if y.ndim == 2 else label_binarize(y, classes=np.unique(self.dataset.target))

    def _decide_classes(self, model: Any, X_val: Any, y_val: Any, X: Any) -> tuple[Any, Any]:
        predicted = self._as_labels(model.predict(X)).astype(bool)
        accuracy = np.mean(model.predict(X_val) == y_val)
        return {"micro": accuracy}, dict.fromkeys(("own", "micro", "macro"), predicted)

    def _resampled(self, predicted: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        y = self.parts[2][1]
        Y = self._as_labels(y)
        draws = np.random.default_rng(0).multinomial(len(Y), [1 / len(Y)] * len(Y), N_RESAMPLES)
        weights = np.vstack([np.ones(len(Y)), draws])

        def f1(decision: str, pooled: bool) -> np.ndarray:
            called = predicted[decision] & (Y >= 0)
            hits, sizes = weights @ (called & (Y == 1)), weights @ called + weights @ (Y == 1)
            if pooled:
                return 200 * hits.sum(1) / sizes.sum(1).clip(1)
            return (200 * hits / sizes.clip(1)).mean(1)

        wrong, known = (predicted["own"] != Y) & (Y >= 0), (Y >= 0).sum(1)
        wrong, known = (wrong.any(1), known > 0) if y.ndim == 1 else (wrong.sum(1), known)
        return {
            "micro": f1("micro", pooled=True),
            "macro": f1("macro", pooled=False),
            "untuned": f1("own", pooled=True),
            "hamming": 100 * (weights @ wrong) / (weights @ known),
        }


def _decide_labels(model: Any, X_val: Any, Y_val: Any, X: Any) -> tuple[Any, Any]:
    """Validation scores, and test decisions at the model's own cut and at the tuned ones."""
    score = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    on_validation, scores = score(X_val), score(X)
    validation, predicted = {}, {"own": scores > model.thresholds_}
    for average in ("micro", "macro"):
        cuts = best_thresholds(on_validation, Labels.from_matrix(Y_val), f"f1_{average}")
        called = (on_validation > cuts).astype(int)
        validation[average] = f1_score(Y_val, called, average=average, zero_division=0)
        predicted[average] = scores > cuts
    return validation, predicted


def _stack(first: Any, second: Any) -> Any:
    if isinstance(first, list):
        return first + second
    if sparse.issparse(first):
        return sparse.vstack([first, second], format="csr")
    return np.vstack([first, second])


def _preparation(X: Any) -> Any:
    """Dense features are standardised, and sparse instances are read as the words of sentences."""
    if not isinstance(X, list):
        return None if sparse.issparse(X) else StandardScaler()
    steps = []
    if sparse.issparse(X[0]):
        vectors = TruncatedSVD(SENTENCE_VECTOR_SIZE, random_state=0)
        steps = [TfidfTransformer(sublinear_tf=True), vectors]
    return InstanceTransformer(make_pipeline(*steps, StandardScaler()))


def make_parser(doc: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("path", nargs="?", type=Path, help="a file for datasets.load; default: the manual's sets")
    add("--test", dest="test_path", type=Path, metavar="PATH", help="a file of test rows")
    add("--labels", help="as in datasets.load: Mulan's XML, a prefix, or -N for the last N columns")
    add("--random-split", action="store_true", help="test on a random quarter of the rows")
    add("--full", action="store_true", help="whole grids and schedules, all rows, and five runs")
    add("--settings", dest="n_settings", type=int, help="how many of its grid each method tries")
    add("--seeds", dest="n_seeds", type=int, help="runs of the chosen setting")
    add("--max-rows", type=int, help="the most rows to learn from, and the most to test on")
    add("--max-epochs", type=int, help="the most epochs of any network")
    return parser


def chosen_experiments(options: argparse.Namespace, usual: list[Experiment]) -> list[Experiment]:
    """The given file, or else the usual ones; options replace what those specify."""
    fields = Experiment.__dataclass_fields__
    given = {name: value for name, value in vars(options).items() if name in fields and value}
    effort = {} if options.full else REDUCED
    return [
        replace(e, **effort | given)
        for e in ([Experiment(options.path)] if options.path else usual)
    ]


def report(options: argparse.Namespace, command: str, tables: dict[str, pd.DataFrame]) -> None:
    """Print the tables. The manual keeps the verdicts of a run on the usual sets."""
    for name, table in tables.items():
        if options.path is None and name.endswith("_claims"):
            record(name, table, shlex.join([command, *sys.argv[1:]]))
        else:
            print(markdown(table))
        print()
