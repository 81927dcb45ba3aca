"""Whether an ordering that a paper reports holds in the reruns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.papers import Result

OUTCOMES = ("Ahead of", "Level with", "Behind")


@dataclass(frozen=True)
class Lead:
    """How far the paper's method is ahead of a rival, and two standard errors of that."""

    size: float
    noise: float
    loser_cut_short: bool = False

    @classmethod
    def between(cls, ours: Result, rival: Result, measure: str) -> "Lead":
        """The errors add the resampling of the test rows, which is paired, to that of the seeds."""
        a, b = ours.scores[measure], rival.scores[measure]
        leads = (a.mean(0) - b.mean(0)) * (-1 if measure == "hamming" else 1)
        seeds = sum(runs[:, 0].var(ddof=1) / len(runs) for runs in (a, b) if len(runs) > 1)
        loser = rival if leads[0] > 0 else ours
        return cls(leads[0], 2 * np.sqrt(leads[1:].var() + seeds), loser.cut_short)

    def outcome(self, by: float = 0.0) -> str:
        """A network that was stopped while it still improved has not lost."""
        if abs(self.size - by) <= self.noise or self.loser_cut_short:
            return "Level with"
        return "Ahead of" if self.size > by else "Behind"

    def __str__(self) -> str:
        return f"{self.size:+.1f} ± {self.noise:.1f}"


def judge(leads: Mapping[str, Lead], *, most: bool = False, by: float = 0.0) -> dict[str, str]:
    """The verdict on a claim to lead all of these rivals, or ``most``, ``by`` so many points."""
    groups = {
        outcome: [name for name, lead in leads.items() if lead.outcome(by) == outcome]
        for outcome in OUTCOMES
    }
    ahead, level, _ = map(len, groups.values())
    needed = len(leads) // 2 + 1 if most else len(leads)
    if not leads:
        verdict = "Untested"
    elif ahead >= needed:
        verdict = "Holds"
    elif ahead + level < needed:
        verdict = "Does not hold"
    else:
        verdict = "Holds in part" if ahead and not most else "Within noise"
    # With a margin to clear, "behind" would mislead.
    named = {outcome: "" if by else ", ".join(names) for outcome, names in groups.items()}
    return {"Verdict": f"**{verdict}**", **named}


def frame(rows: Mapping[str, Mapping[str, str]], title: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), index=pd.Index(rows, name=title)).fillna("")
