"""Whether every baseline, with its defaults, is a fair opponent: accurate, quick and lean.

python -m benchmarks.baselines [NAME ...] [--large]

--large adds the score, time and peak memory on tmc2007_500, which take half an hour.

Results are kept under benchmarks/.cache/baselines; delete a model's file to measure it again.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from benchmarks.cache import cached
from benchmarks.data import Split, read, standard_split
from benchmarks.record import as_typed, record
from sklearn_multix import baselines

SCENE_AUC = 80
SCENE_AUC_OF_A_SUBSET = {"PartialBinaryRelevance": 72}
ELEPHANT = 80
PEAK_MEGABYTES = 2000
CPU_SECONDS = 600


def make(name: str) -> Any:
    return getattr(baselines, name)(random_state=0)


def takes_bags(name: str) -> bool:
    return get_tags(make(name)).input_tags.three_d_array


def macro_auc(name: str, split: Split) -> float:
    model = make(name).fit(split.X_train, split.Y_train)
    score = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    return roc_auc_score(split.Y_test, score(split.X_test))


def on_scene(name: str) -> dict[str, float]:
    start = time.process_time()
    auc = macro_auc(name, standard_split("scene").hiding(0.3, seed=0))
    return {"scene AUC": 100 * auc, "scene CPU s": time.process_time() - start}


def on_tmc(name: str) -> dict[str, float]:
    split, start = standard_split("tmc2007_500"), time.process_time()
    with threadpool_limits(1):
        found = {"tmc AUC": 100 * macro_auc(name, split), "tmc CPU s": time.process_time() - start}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return found | {"tmc peak MB": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)}


def on_elephant(name: str) -> dict[str, float]:
    elephant = read("elephant", "bags")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    scoring = {"elephant accuracy": "accuracy", "elephant AUC": "roc_auc"}
    results = cross_validate(
        make(name), elephant["X"], elephant["Y"], cv=folds, scoring=scoring, error_score="raise"
    )
    return {metric: 100 * np.mean(results[f"test_{metric}"]) for metric in scoring}


def in_a_new_process(name: str) -> dict[str, float]:
    """So that the peak memory is this model's own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(tmc_unless_bags, name).result()


def tmc_unless_bags(name: str) -> dict[str, float]:
    return {} if takes_bags(name) else on_tmc(name)


def is_fair(name: str, result: dict[str, float]) -> bool:
    if takes_bags(name):
        return min(result.values()) > ELEPHANT
    return (
        result["scene AUC"] > SCENE_AUC_OF_A_SUBSET.get(name, SCENE_AUC)
        and result.get("tmc CPU s", 0) < CPU_SECONDS
        and result.get("tmc peak MB", 0) < PEAK_MEGABYTES
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=baselines.__all__, help="default: all")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    names = sorted(options.names, key=str.lower)
    if unknown := set(names) - set(baselines.__all__):
        parser.error(f"no such baseline: {sorted(unknown)}; choose from {baselines.__all__}")
    # A child starts at its parent's peak memory, so these run before the parent imports torch.
    large = {
        name: cached(f"baselines/tmc/{name}", partial(in_a_new_process, name))
        for name in (names if options.large else ())
    }
    results = {}
    for name in names:
        measure = partial(on_elephant if takes_bags(name) else on_scene, name)
        results[name] = cached(f"baselines/{name}", measure) | large.get(name, {})
    for title, bags in (("baselines", False), ("bag_baselines", True)):
        if rows := {f"`{name}`": results[name] for name in names if takes_bags(name) == bags}:
            record(title, pd.DataFrame(rows).T.map("{:.1f}".format), as_typed())
    if short := [name for name in names if not is_fair(name, results[name])]:
        sys.exit(f"Short of a bar: {', '.join(short)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
