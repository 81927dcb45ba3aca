"""Accuracy against CPU time, for the blend under each time budget and for every peer.

python -m benchmarks.budget [SET ...]

A peer's time is that of its final fit and prediction, without the fit that tunes its threshold.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.data import standard_split
from benchmarks.peers import KERNEL_RIDGE, PEERS
from benchmarks.protocol import OURS, score_model
from benchmarks.record import as_typed, record
from sklearn_multix import ColumnBundleClassifier, MultixClassifier

FIGURE = Path(__file__).parents[1] / "docs" / "images" / "budget.png"
BUDGETS = {f"Blend, {seconds} s": seconds for seconds in (1, 2, 4)} | {"Blend": None}


def draw(means: pd.DataFrame) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    ax = figure.subplots()
    ours, peers = means.loc[list(BUDGETS)], means.drop(list(BUDGETS))
    ax.plot(ours["CPU s"], ours["micro-F1"], "o-", label="MultixClassifier, by time_budget")
    ax.plot(peers["CPU s"], peers["micro-F1"], "s", color="grey", label="peers")
    for name, (f1, seconds) in means.iterrows():
        text = name.removeprefix("Blend, ").replace("Blend", "none")
        place = {"xytext": (0, 5 if name in BUDGETS else -12), "textcoords": "offset points"}
        ax.annotate(text, (seconds, f1), ha="center", fontsize=8, **place)
    ax.set(xscale="log", xlabel="Mean CPU seconds", ylabel="Mean micro-F1, percent")
    ax.margins(0.1)
    ax.legend(loc="lower left")
    figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["emotions", "medical", "scene", "yeast"])
    names = parser.parse_args().sets
    OURS |= {title: partial(MultixClassifier, time_budget=s) for title, s in BUDGETS.items()}
    with threadpool_limits(1):
        # torch imports more of itself at its first step, which is no part of a fit's cost.
        ColumnBundleClassifier(max_epochs=1).fit(np.eye(4), np.eye(4, dtype=int))
        rows = [
            {"Model": model, **score_model(model, name, standard_split(name), 0)}
            for model in (*BUDGETS, *PEERS, KERNEL_RIDGE)
            for name in names
        ]
    means = pd.DataFrame(rows).groupby("Model", sort=False)[["micro-F1", "CPU s"]].mean()
    draw(means)
    record("budget", means.map("{:.1f}".format), as_typed())
