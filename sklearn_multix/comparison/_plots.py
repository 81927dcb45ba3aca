"""The figures, drawn on given axes."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np

from ._observations import RECALLS
from ._report import p_statement
from ._statistics import RankTest, alike_spans

_INK = "#1f5fa8"
_LONGEST_NAME = 32
MOST_LABELS = 25
# A rarer range of probabilities says little, and its point would jump about.
_FEWEST_CELLS_A_FOLD = 4


def draw_folds(
    ax: Any, scores: dict[str, np.ndarray], ends: np.ndarray, metric: str, interval_kind: str
) -> None:
    """Draw a row per model, with a dot per fold above the mean and its interval."""
    for row, values in enumerate(scores.values()):
        if np.isnan(values).any():
            ax.text(
                0.02, row, "no score", va="center", c="0.45", transform=ax.get_yaxis_transform()
            )
            continue
        ax.plot(values, np.full(len(values), row - 0.2), "o", c="0.5", ms=4, alpha=0.7, mew=0)
        ax.plot(values.mean(), row, "D", c=_INK, mec="white", ms=8, zorder=4)
        ax.hlines(row, *ends[row], color=_INK, lw=2, zorder=3)
    table = np.array(list(scores.values()))
    table[np.isnan(table).any(axis=1)] = np.nan
    ax.plot(table, np.arange(len(table)) - 0.2, c="0.7", lw=0.7, zorder=1)
    ax.set_yticks(range(len(scores)), [as_text(name) for name in scores])
    ax.set(xlabel=f"{as_text(metric)} (higher is better)", ylabel="Model")
    ax.set_ylim(len(scores) - 0.4, -0.6)
    legend = "Dots: folds, each joined across the models. Diamond: their mean."
    if np.isfinite(ends).any():
        legend += f"\nBar: {interval_kind}."
    ax.set_title(legend, size="small", loc="right")
    ax.locator_params(axis="x", nbins=6)
    _tidy(ax, grid="x")


def draw_curves(ax: Any, shares: np.ndarray, curves: dict[str, np.ndarray], metric: str) -> None:
    """Draw each model's mean over the folds against the share hidden, in a band of one SD."""
    lines = []
    for folds, marker in zip(curves.values(), cycle("osD^v<>"), strict=False):
        means = folds.mean(axis=1)
        lines += ax.plot(100 * shares, means, marker=marker, ms=5)
        if folds.shape[1] > 1:
            band = folds.std(axis=1, ddof=1)
            colour = lines[-1].get_color()
            ax.fill_between(100 * shares, means - band, means + band, fc=colour, alpha=0.13)
    names = [
        as_text(name) + " (no score)" * bool(np.isnan(folds.mean(axis=1)).all())
        for name, folds in curves.items()
    ]
    _legend(ax, lines, names)
    ax.set(xlabel="Training labels hidden (%)", ylabel=f"{as_text(metric)} (mean ± SD)")
    _tidy(ax, grid="y")


def draw_precision_recall(curves: dict[str, np.ndarray], order: list[str], ax: Any) -> None:
    lines = [
        ax.plot(RECALLS, precision, markevery=(2 * order.index(m) % 20, 20), **_style(m, order))[0]
        for m, precision in curves.items()
    ]
    _legend(ax, lines, map(as_text, curves))
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    ax.set_title("All known cells pooled; mean over the folds.", size="small", loc="left")
    _tidy(ax, grid="both")


def draw_calibration(bins: dict[str, np.ndarray], order: list[str], ax: Any) -> None:
    ax.plot([0, 1], [0, 1], c="0.6", lw=1, ls="--")
    lines = []
    for model, (weights, predicted, observed) in bins.items():
        shown = weights >= _FEWEST_CELLS_A_FOLD
        points = predicted[shown] / weights[shown], observed[shown] / weights[shown]
        lines += ax.plot(*points, **_style(model, order))
    _legend(ax, lines, map(as_text, bins))
    ax.set(xlabel="Mean predicted probability", ylabel="Share of cells that are positive")
    ax.set_title("A calibrated model follows the diagonal.", size="small", loc="left")
    _tidy(ax, grid="both")


def draw_labels(means: dict[str, np.ndarray], labels: list[Any], metric: str, ax: Any) -> None:
    """Draw each model's score on the labels on which the first model is weakest."""
    order = list(means)
    shown = np.argsort(means[order[0]], kind="stable")[:MOST_LABELS]
    offsets = np.linspace(-0.25, 0.25, len(order))
    lines = [
        ax.plot(means[model][shown], np.arange(len(shown)) + dy, ls="", **_style(model, order))[0]
        for model, dy in zip(order, offsets, strict=True)
    ]
    _legend(ax, lines, map(as_text, order))
    ax.set_yticks(range(len(shown)), [as_text(labels[at], 20) for at in shown])
    ax.set(xlabel=f"{as_text(metric)} of each label", ylim=(len(shown) - 0.5, -0.5))
    ax.locator_params(axis="x", nbins=5)
    if len(shown) < len(labels):
        ax.set_title(f"The {len(shown)} hardest of {len(labels):,}.", size="small", loc="left")
    _tidy(ax, grid="y")


def _style(model: str, order: list[str]) -> dict[str, Any]:
    """Return a model's colour in every figure, and a marker that tells it apart in print."""
    at = order.index(model)
    return {"c": f"C{at % 10}", "marker": "osD^v<>PX"[at % 9], "ms": 4, "lw": 1.3}


def _legend(ax: Any, lines: list[Any], names: Iterable[str]) -> None:
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(lines, list(names), frameon=False, fontsize="small", **place)


def draw_ranks(ax: Any, ranks: dict[str, float], test: RankTest | None, metric: str) -> None:
    """Draw a critical-difference diagram, in which each model hangs from its mean rank."""
    spans, critical_difference, remark = [], np.nan, "too few data sets or models to test"
    if test is not None:
        spans, critical_difference = alike_spans(test), test.critical_difference
        remark = f"{test.test} {p_statement(test.p_value)}; bars join models not told apart"
    ranked = sorted(ranks, key=ranks.__getitem__)
    last_rank = max(len(ranked), 2)
    first_row = 1.3 + 0.4 * len(spans)
    rows = first_row + np.arange(len(ranked))
    for row, name in zip(rows, ranked, strict=True):
        ax.plot([ranks[name], ranks[name], 0], [0, row, row], c="0.45", lw=1)
        ax.plot(ranks[name], 0, "o", c=_INK, ms=5, clip_on=False, zorder=3)
    for index, span in enumerate(spans):
        ax.plot(span, [0.6 + 0.4 * index] * 2, c=_INK, lw=4, solid_capstyle="round")
    bottom = first_row + len(ranked) - 0.5
    if np.isfinite(critical_difference):
        ax.plot([1, 1 + critical_difference], [bottom + 0.8] * 2, c="black", lw=1, marker="|")
        ax.text(1, bottom + 0.6, f" critical difference {critical_difference:.2f}", size="small")
        bottom += 1.2
    ax.set_yticks(rows, [f"{as_text(name)} ({ranks[name]:.2f})" for name in ranked])
    ax.set_xticks(range(1, last_rank + 1, 1 + last_rank // 16))
    ax.set_xlim(0.8, np.fmax(last_rank, 1 + critical_difference) + 0.2)
    ax.set_ylim(bottom, 0)
    ax.xaxis.tick_top()
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.xaxis.set_label_position("top")
    ax.set(xlabel=f"Mean rank by {as_text(metric)} (1 is best)", ylabel="Model")
    ax.annotate(
        remark, (0.5, 0), (0, -6), "axes fraction", "offset points", ha="center", va="top", size=8
    )


def as_text(name: Any, longest: int = _LONGEST_NAME) -> str:
    """Return a user's name as matplotlib text: short, printable, and never read as a formula."""
    name = "".join(character if character.isprintable() else " " for character in str(name))
    if len(name) > longest:
        tail = 3 * longest // 8
        name = f"{name[: longest - tail - 1]}…{name[-tail:]}"
    return name.replace("$", r"\$")


def _tidy(ax: Any, grid: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="0.9")
    ax.set_axisbelow(True)
