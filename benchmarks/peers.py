"""The classical models to beat. They share no code with the package that they judge."""

import copy
import runpy
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.cache import cached
from benchmarks.data import DATA, Split, without_nan

Scorer = Callable[[Any, np.ndarray, Any, int], np.ndarray]


def _per_label(score: Scorer, X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    columns = []
    for y in Y.T:
        rows = np.flatnonzero(y >= 0)
        if len(np.unique(y[rows])) == 2:
            columns.append(score(X[rows], y[rows], X_new, seed))
        else:
            columns.append(np.full(X_new.shape[0], (y[rows].sum() + 0.5) / (len(rows) + 1)))
    return np.column_stack(columns)


def _jointly(score: Scorer, X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    """Multi-output models cannot skip cells, so unknown labels mean one model a label."""
    return _per_label(score, X, Y, X_new, seed) if (Y < 0).any() else score(X, Y, X_new, seed)


def _logistic(X: Any, y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    return LogisticRegression(max_iter=1000).fit(X, y).predict_proba(X_new)[:, 1]


def _lightgbm(X: Any, y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1).fit(X, y)
    return np.asarray(model.predict_proba(X_new))[:, 1]


def _extra_trees(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    # On 0/1 targets squared error is the Gini criterion. Growing the 100 trees five at a
    # time keeps a forest with a thousand outputs a node within memory.
    forests = (
        ExtraTreesRegressor(5, max_features="sqrt", random_state=20 * seed + part)
        for part in range(20)
    )
    return np.mean([forest.fit(X, Y).predict(X_new) for forest in forests], axis=0)


def _mlp(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    # MLPClassifier silently scrambles an int8 matrix of more than 128 labels.
    probabilities = MLPClassifier(random_state=seed).fit(X, Y.astype(int)).predict_proba(X_new)
    return probabilities[:, 1] if Y.ndim == 1 else probabilities


def _linear_svc(X: Any, y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    return expit(LinearSVC(C=0.3, random_state=0).fit(X, y).decision_function(X_new))


def _svc_on_tfidf(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    if sparse.issparse(X):
        tfidf = TfidfTransformer().fit(X)
        X, X_new = tfidf.transform(X), tfidf.transform(X_new)
    return _per_label(_linear_svc, X, Y, X_new, seed)


def _varying(score: Scorer, X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    """For libraries that refuse a label with one value."""
    Y = Y.reshape(len(Y), -1)
    probabilities = np.tile((Y.sum(axis=0) + 0.5) / (len(Y) + 1), (X_new.shape[0], 1))
    varying = Y.min(axis=0) < Y.max(axis=0)
    probabilities[:, varying] = score(X, Y[:, varying], X_new, seed)
    return probabilities


def _catboost(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    from catboost import CatBoostClassifier

    start = time.process_time()

    class Clock:
        def after_iteration(self, info: Any) -> bool:
            # Ten trees show the pace well enough to give up early.
            pace = (time.process_time() - start) / info.iteration
            return info.iteration < 10 or 300 * pace < _CATBOOST_SECONDS

    loss = "MultiLogloss" if Y.shape[1] > 1 else "Logloss"
    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    model = CatBoostClassifier(
        300, loss_function=loss, border_count=32, random_seed=seed, **options
    )
    if model.fit(X, Y.squeeze(), callbacks=[Clock()]).tree_count_ < 300:
        raise TimeoutError
    return model.predict_proba(X_new)[:, -Y.shape[1] :]


def _boomer(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    from mlrl.boosting import BoomerClassifier

    model = BoomerClassifier(random_state=seed + 1).fit(X, Y.astype(np.uint8))
    return model.predict_proba(X_new)


def _tabm(X: Any, Y: np.ndarray, X_new: Any, seed: int) -> np.ndarray:
    """The library's model and optimiser defaults, with early stopping on an eighth of the rows."""
    import torch
    from tabm import TabM

    torch.manual_seed(seed)
    x, x_new = (torch.tensor(m.toarray() if sparse.issparse(m) else m).float() for m in (X, X_new))
    y = torch.tensor(Y).float()[:, None]
    model = TabM.make(n_num_features=x.shape[1], d_out=Y.shape[1])
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3, weight_decay=3e-4)

    def loss(rows: Any) -> Any:
        logits = model(x[rows])
        truth = y[rows].expand_as(logits)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits, truth.clamp(min=0), (truth >= 0).float()
        )

    held_out, train = torch.randperm(len(x)).tensor_split([len(x) // 8])
    best, waited = np.inf, 0
    while waited < 16:
        model.train()
        for rows in train[torch.randperm(len(train))].split(256):
            optimizer.zero_grad()
            loss(rows).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            now, waited = sum(len(rows) * loss(rows) for rows in held_out.split(1024)), waited + 1
        if now < best:
            best, waited, weights = now, 0, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    with torch.no_grad():
        return torch.cat([model(rows).sigmoid().mean(1) for rows in x_new.split(1024)]).numpy()


PEERS: dict[str, Scorer] = {
    "logistic BR": partial(_per_label, _logistic),
    "LinearSVC": _svc_on_tfidf,
    "LightGBM BR": partial(_per_label, _lightgbm),
    "extra trees": partial(_jointly, _extra_trees),
    "MLPClassifier": partial(_jointly, _mlp),
    "BOOMER": partial(_jointly, partial(_varying, _boomer)),
    "CatBoost": partial(_jointly, partial(_varying, _catboost)),
    "TabM": _tabm,
}
KERNEL_RIDGE = "kernel ridge"
DETERMINISTIC = ("logistic BR", "LinearSVC", "LightGBM BR")
_TAKE_NAN = ("LightGBM BR", "BOOMER", "CatBoost")
_CATBOOST_SECONDS = 600
_MOST_KERNEL_ROWS = 5000
# With this many held-out cells, another draw of rows would cost a slow fit and move nothing.
_CELLS_THAT_PIN_A_THRESHOLD = 50_000


def _timed(peer: str, X: Any, Y: np.ndarray, X_new: Any, seed: int) -> tuple[Any, float]:
    """The probabilities, or None if the peer ran out of time, and the seconds."""
    start = time.process_time()
    if peer not in _TAKE_NAN:
        X, X_new = without_nan(X, X_new)
    if not sparse.issparse(X):
        scaler = StandardScaler().fit(X)
        X, X_new = scaler.transform(X), scaler.transform(X_new)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            probabilities = PEERS[peer](X, Y, X_new, seed).astype(np.float32)
        except TimeoutError:
            probabilities = None
    return probabilities, time.process_time() - start


def _run_kernel_ridge(split: Split) -> dict[str, Any] | None:
    """The reference beside the data. Its leave-one-out scores choose the threshold."""
    Y = split.Y_train
    if len(Y) > _MOST_KERNEL_ROWS or (Y < 0).any():
        return None
    start = time.process_time()
    X, X_new = without_nan(split.X_train, split.X_test)
    kernel_ridge = runpy.run_path(str(DATA.parent / "reference_kernel.py"))["kernel_ridge"]
    validation, test = (scores.clip(0, 1) for scores in kernel_ridge(X, Y, X_new))
    seconds = time.process_time() - start
    return {"validation": validation, "Y_validation": Y, "test": test, "seconds": seconds}


def run_peer(peer: str, task: str, split: Split, seed: int) -> dict[str, Any] | None:
    """Score a held-out eighth for the threshold, then refit on every row for the test.

    ``task`` names the training data, so that a deterministic refit is shared between seeds.
    The result is None where the protocol leaves the peer out.
    """
    if peer == KERNEL_RIDGE:
        return cached(f"{peer}/{task}", lambda: _run_kernel_ridge(split))
    X, Y = split.X_train, split.Y_train
    draw = 0 if Y.size // 8 > _CELLS_THAT_PIN_A_THRESHOLD else seed
    held_out = np.random.default_rng(draw).permutation(len(Y)) < len(Y) // 8
    validation, _ = cached(
        f"{peer}/{task}-held-out-{draw}",
        lambda: _timed(peer, X[~held_out], Y[~held_out], X[held_out], draw),
    )
    if validation is None:
        return None
    refit_seed = 0 if peer in DETERMINISTIC else seed
    test, seconds = cached(
        f"{peer}/{task}-test-{refit_seed}", lambda: _timed(peer, X, Y, split.X_test, refit_seed)
    )
    if test is None:
        return None
    return {"validation": validation, "Y_validation": Y[held_out], "test": test, "seconds": seconds}
