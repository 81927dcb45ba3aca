"""What "auto" means. The rules follow from size, sparsity and label counts alone."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Settings = dict[str, Any]
Rule = Callable[["Problem", Settings], Any]

# Training holds six copies of each weight, so this many take 600 MB.
_MOST_WEIGHTS = 25_000_000


@dataclass(frozen=True)
class Problem:
    """The shape of the training data. ``widths`` has one entry per view.

    If the outputs are each row's candidate labels, ``n_labels`` and ``n_evidence`` are not 0.
    """

    kind: str
    n_samples: int
    widths: list[int]
    is_sparse: bool
    n_outputs: int
    class_counts: list[int]
    has_unknown: bool
    n_labels: int = 0
    n_evidence: int = 0

    @property
    def n_features(self) -> int:
        return sum(self.widths)


def resolve(params: Mapping[str, Any], rules: Mapping[str, Rule], problem: Problem) -> Settings:
    """Replace each "auto" that has a rule, in order, so that a rule can read earlier results."""
    settings = dict(params)
    for name, rule in rules.items():
        if isinstance(settings.get(name), str) and settings[name] == "auto":
            settings[name] = rule(problem, settings)
    return settings


def _hidden_size(problem: Problem, _: Settings) -> int:
    if problem.n_labels:
        return 64
    return 256 if problem.n_samples * problem.n_outputs > 500_000 else 128


def _linear_path(problem: Problem, _: Settings) -> bool:
    is_small = problem.n_features * problem.n_outputs <= _MOST_WEIGHTS / 2
    return problem.is_sparse and is_small and not problem.n_labels


def _n_members(problem: Problem, settings: Settings) -> int:
    """Use more members on small data, which gains most from an ensemble and pays least for it."""
    work = problem.n_samples * (problem.n_outputs + 100)
    wanted = 8 if work < 1e6 else 5 if work < 5e6 else 3
    if problem.n_labels:
        # The evidence is shared, so members differ little.
        wanted = 3 if work < 1e6 else 1
    linear = problem.n_outputs if settings.get("linear_path") else 0
    weights = problem.n_features * (settings["hidden_size"] + linear)
    weights += (problem.n_labels or problem.n_outputs) * settings["hidden_size"]
    return max(1, min(wanted, _MOST_WEIGHTS // weights))


def _validation_fraction(problem: Problem, settings: Settings) -> float:
    """Hold out so much of a small set that, between them, the members validate on every row."""
    if settings["n_members"] < 3 or problem.n_samples > 10_000:
        return 0.1
    return min(0.2, 1 / settings["n_members"])


def _batch_size(problem: Problem, _: Settings) -> int:
    return min(256, max(32, 2 ** round(math.log2(problem.n_samples / 20))))


def _steps_per_epoch(problem: Problem, settings: Settings) -> int:
    return math.ceil(problem.n_samples / settings["batch_size"])


def _weight_decay(problem: Problem, settings: Settings) -> float:
    """Let weights decay over 20 epochs or 400 steps. Only AdamW's decay has such a time scale."""
    if settings["optimizer"] != "adamw":
        return 0.0
    steps = max(400, 20 * _steps_per_epoch(problem, settings))
    return 1 / (settings["learning_rate"] * steps)


def _patience(problem: Problem, settings: Settings) -> int:
    least = 2 if problem.n_labels else 3
    return min(20, max(least, round(120 / _steps_per_epoch(problem, settings))))


NETWORK_RULES: dict[str, Rule] = {
    "hidden_size": _hidden_size,
    "linear_path": _linear_path,
    "n_members": _n_members,
    "validation_fraction": _validation_fraction,
    "dropout": lambda problem, _: 0.3,
    # Among few features, none can stand in for another.
    "input_dropout": lambda problem, _: min(0.2, problem.n_features / 800),
    "learning_rate": lambda problem, _: 1e-2 if problem.is_sparse else 3e-3,
    "batch_size": _batch_size,
    "weight_decay": _weight_decay,
    "patience": _patience,
}

# Noise in the network blurs a number, where it only steadies a class.
NUMBER_RULES: dict[str, Rule] = {
    "dropout": lambda problem, _: 0.05,
    "input_dropout": lambda problem, _: 0.2 * problem.is_sparse,
}
