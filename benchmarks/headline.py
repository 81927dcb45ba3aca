"""The default estimators beside their peers, on whole label sets and one thread.

python -m benchmarks.headline [--sets NAME ...] [--models NAME ...] [--all]

A killed run resumes. Delete benchmarks/.cache/scores after changing an estimator; the peers' fits
are kept apart. Only a run of every set and model is recorded.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.data import SMALL_LABEL_SETS, standard_split
from benchmarks.peers import KERNEL_RIDGE, PEERS
from benchmarks.protocol import score_model
from benchmarks.record import as_typed, record
from benchmarks.untuned import UNTUNED_SETS

SETS = {name: partial(standard_split, name) for name in SMALL_LABEL_SETS} | UNTUNED_SETS
OURS = ["Column Bundle", "Blend"]
N_SEEDS = 3
# A peer that takes longer than this to fit a set runs with one seed.
SLOW_SECONDS = 10
# The sets on which a peer is left out for its time, unless --all is given.
TOO_SLOW = {
    "extra trees": ["imdb_genres"],
    "MLPClassifier": ["imdb_genres"],
    "BOOMER": ["imdb_genres"],
    "CatBoost": ["stackex_chess", "corel5k_499", "imdb_genres"],
    "TabM": [*SMALL_LABEL_SETS[7:], "movies", "imdb_genres", "imclef07a", "corel5k_499"],
}


def runs(sets: list[str], models: list[str], everything: bool) -> Iterator[dict[str, Any]]:
    for name in sets:
        split = SETS[name]()
        for model in (each for each in models if everything or name not in TOO_SLOW.get(each, ())):
            for seed in range(N_SEEDS):
                if not (scores := score_model(model, name, split, seed)):
                    break
                yield {"set": name, "model": model, "rows": len(split.Y_train), **scores}
                if model not in OURS and scores["CPU s"] > SLOW_SECONDS and not everything:
                    break


def mean_lead(leads: pd.Series) -> str:
    """The mean over the sets, with Student's 95% interval."""
    margin = stats.t.ppf(0.975, len(leads) - 1) * leads.sem()
    return f"{leads.mean():+.1f} ({leads.mean() - margin:+.1f} to {leads.mean() + margin:+.1f})"


def by_set(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Means over the seeds, with a row for each set and a column for each model."""
    means = results.groupby(["set", "model"])[measure].mean().unstack()
    return means.loc[results["set"].unique(), results["model"].unique()]


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean scores, and how far the blend leads it on the sets where both ran."""
    f1, auc, seconds = (by_set(results, each) for each in ("micro-F1", "ROC AUC", "CPU s"))
    for table in (f1, auc):
        table["the best peer of each set"] = table.drop(columns=OURS).max(axis=1)
    rivals = [name for name in f1 if name != "Blend"]
    untuned = f1.loc[list(UNTUNED_SETS)]
    rows = {
        name: {
            "Sets": f1[name].count(),
            "Sets won": (f1["Blend"] > f1[name]).sum(),
            "Lead in micro-F1": mean_lead((f1["Blend"] - f1[name]).dropna()),
            "Lead in ROC AUC": mean_lead((auc["Blend"] - auc[name]).dropna()),
            "Times the CPU time": f"{(seconds['Blend'] / seconds[name]).median():.2g}"
            if name in seconds
            else "",
        }
        for name in sorted(rivals, key=lambda name: (f1[name] - f1["Blend"]).mean())
    }
    best = "the best peer of each set"
    rows["the same, on the unseen sets"] = {
        "Sets": len(untuned),
        "Sets won": (untuned["Blend"] > untuned[best]).sum(),
        "Lead in micro-F1": mean_lead(untuned["Blend"] - untuned[best]),
        "Lead in ROC AUC": mean_lead((auc["Blend"] - auc[best])[untuned.index]),
        "Times the CPU time": "",
    }
    return pd.DataFrame(rows).T.rename_axis("The blend against")


def details(results: pd.DataFrame) -> pd.DataFrame:
    f1 = by_set(results, "micro-F1")
    peers, seeds = f1.drop(columns=OURS), results[results["model"] == "Blend"].groupby("set")
    table = pd.DataFrame(
        {
            "Training rows": seeds["rows"].first().map("{:,}".format),
            "Best peer": peers.idxmax(axis=1),
            "Its micro-F1": peers.max(axis=1).map("{:.1f}".format),
            "Column Bundle": f1["Column Bundle"].map("{:.1f}".format),
            "Blend": f1["Blend"].map("{:.1f}".format),
            "Its range over seeds": seeds["micro-F1"].agg(np.ptp).map("{:.1f}".format),
            "Its CPU s": seeds["CPU s"].mean().map("{:.0f}".format),
        }
    )
    table = table.loc[f1.index].rename(lambda name: name + " (unseen)" * (name in UNTUNED_SETS))
    return table.rename_axis("Set")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--all", action="store_true", help="with the runs that take hours")
    options = parser.parse_args()
    models = options.models or [*PEERS, KERNEL_RIDGE, *OURS]
    with threadpool_limits(1):
        results = pd.DataFrame(runs(options.sets or list(SETS), models, options.all))
    if options.sets or options.models:
        print(by_set(results, "micro-F1").round(1).to_string())
    else:
        record("headline", summary(results), as_typed())
        record("headline_sets", details(results), as_typed())
