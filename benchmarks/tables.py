"""Results as the tables that the manual shows."""

import pandas as pd


def markdown(table: pd.DataFrame) -> str:
    """The cells as they are written, so format numbers first."""
    alignment = ["left", *["right"] * table.shape[1]]
    return table.to_markdown(disable_numparse=True, colalign=alignment)


def beside_peers(scores: pd.DataFrame, ours: list[str], lowest: bool = False) -> pd.DataFrame:
    """Scores by set and model as text, with each set's best peer, and the complete columns' means.

    A set's best score is bold, and a model that was not run is blank.
    """
    peers, pick = scores.drop(columns=ours), "min" if lowest else "max"
    scores = pd.concat([peers, peers.agg(pick, axis=1).rename("Best peer"), scores[ours]], axis=1)
    scores.loc["mean"] = scores.mean(skipna=False)
    table = scores.map("{:.1f}".format).replace("nan", "")
    best = table.eq(scores.agg(pick, axis=1).map("{:.1f}".format), axis=0)
    return table.mask(best, "**" + table + "**")
