"""The regressors beside their peers: python -m benchmarks.regression [SET ...] [--models NAME ...]

aRRMSE is each target's out-of-fold RMSE over that of the training mean, averaged over the targets,
in five shuffled folds. The peers get standardised features and targets.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.cache import cached
from benchmarks.data import DATA, read
from benchmarks.record import as_typed, record
from benchmarks.tables import beside_peers
from sklearn_multix import ColumnBundleRegressor, MultixRegressor

SETS = ("enb", "jura", "wq", "sf2", "atp1d", "oes97", "sarcos_4k")
# From training features and targets and new features, to predictions and their deviations.
Method = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, Any]]


def ours(kind: type) -> Method:
    return lambda X, Y, new: kind(random_state=0).fit(X, Y).predict(new, return_std=True)


def peer(make: Callable[[], Any]) -> Method:
    def predict(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, Any]:
        pipeline = make_pipeline(StandardScaler(), make())
        model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
        return model.fit(X, Y).predict(new), np.nan

    return predict


def lightgbm() -> Any:
    from lightgbm import LGBMRegressor

    return MultiOutputRegressor(LGBMRegressor(n_jobs=1, verbose=-1, random_state=0))


def catboost() -> Any:
    from catboost import CatBoostRegressor

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostRegressor(loss_function="MultiRMSE", random_seed=0, **quiet)


def kernel_ridge(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, Any]:
    reference = runpy.run_path(str(DATA.parent / "reference_kernel.py"))["kernel_ridge"]
    scaler = StandardScaler().fit(Y)
    return scaler.inverse_transform(reference(X, scaler.transform(Y), new)[1]), np.nan


PEERS: dict[str, Method] = {
    "ridge": peer(lambda: RidgeCV(np.logspace(-3, 4, 15))),
    "SVR": peer(lambda: MultiOutputRegressor(SVR())),
    "extra trees": peer(lambda: ExtraTreesRegressor(random_state=0)),
    "LightGBM": peer(lightgbm),
    "CatBoost": peer(catboost),
    "kernel ridge": kernel_ridge,
}
OURS = {kind.__name__: ours(kind) for kind in (ColumnBundleRegressor, MultixRegressor)}


def one_fold(method: Method, X: np.ndarray, Y: np.ndarray, rows: Any) -> tuple[Any, ...]:
    (train, test), start = rows, time.process_time()
    return *method(X[train], Y[train], X[test]), time.process_time() - start


def measure(name: str, model: str) -> dict[str, Any]:
    arrays = read(name, "regression")
    X, Y = arrays["X"].astype(float), arrays["Y"].astype(float)
    (predicted, deviations, means), seconds = np.empty((3, *Y.shape)), []
    for fold, (train, test) in enumerate(KFold(5, shuffle=True, random_state=0).split(X)):
        compute = partial(one_fold, (PEERS | OURS)[model], X, Y, (train, test))
        predicted[test], deviations[test], cost = cached(
            f"regression/{name}/{model}{fold}", compute
        )
        means[test] = Y[train].mean(axis=0)
        seconds.append(cost)
    ratios = np.linalg.norm(predicted - Y, axis=0) / np.linalg.norm(means - Y, axis=0)
    covered = np.abs(predicted - Y) <= ndtri(0.95) * deviations
    found = {"aRRMSE": 100 * ratios.mean(), "coverage": 100 * covered.mean()}
    return {"set": name, "model": model, "CPU seconds a fit": np.mean(seconds), **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--models", nargs="+", choices=[*PEERS, *OURS], default=[*PEERS, *OURS])
    options = parser.parse_args()
    results = pd.DataFrame([measure(s, model) for s in options.sets for model in options.models])

    def of(figure: str) -> pd.DataFrame:
        table = results.pivot(index="set", columns="model", values=figure)
        return table.loc[list(options.sets), options.models]

    ours, errors = [model for model in options.models if model in OURS], of("aRRMSE")
    table = beside_peers(errors, ours, lowest=True)
    shares = errors.div(errors.drop(columns=ours).min(axis=1), axis=0)
    table.loc["mean over the best peer's"] = shares.mean().map("{:.3f}".format)
    table.loc["coverage of 90% intervals"] = of("coverage")[ours].mean().map("{:.1f}".format)
    table.loc["CPU s per fit"] = of("CPU seconds a fit").mean().map("{:.1f}".format)
    record("numbers", table.fillna("").rename_axis("aRRMSE"), as_typed())


if __name__ == "__main__":
    main()
