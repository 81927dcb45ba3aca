"""From the user's arguments to trials, and from trials to comparisons."""

import inspect
import math
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import check_random_state, indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._data.labels import label_names
from .._data.targets import MULTILABEL
from .._heads.soft import majority_vote
from .._memory import check_fits
from .._sklearn import check_sample_weight
from ..metrics import MaskedScorer, get_scorer
from ..metrics._kinds import CONTINUOUS, SOFT, as_measurements
from ..metrics._scorers import reads_decisions, scores_labels
from ..metrics._thresholds import OBJECTIVES
from ..model_selection._copies import unit_ids
from ..model_selection._split import Fold
from ._cache import entry_paths, read_outcome, write_outcome
from ._intervals import FEWEST_RESAMPLES, Sampling
from ._outcomes import Outcomes
from ._result import OTHER_COLUMNS
from ._scoring import unaveraged
from ._setup import code_name, describe_setup
from ._targets import describe_target, read_target
from ._trial import HELD_OUT_SHARE, Data, Protocol, Trial

LABEL_SCORING = ("f1_micro", "f1_macro", "neg_hamming_loss", "roc_auc")
MANY_LABELS_SCORING = ("f1_micro", "f1_macro", "precision_at_1", "precision_at_5", "ndcg_at_5")
CLASS_SCORING = ("accuracy", "f1_macro")
NUMBER_SCORING = ("neg_arrmse", "r2", "neg_root_mean_squared_error")


class Study(NamedTuple):
    """Named estimators on the folds of one data set."""

    estimators: dict[str, Any]
    data: Data
    folds: list[Fold]
    cv: Any


def check_data(
    X: Any,
    Y: Any,
    groups: Any = None,
    sample_weight: Any = None,
    *,
    target_type: str,
    estimators: Any,
) -> Data:
    kind, y = read_target(Y, target_type, estimators)
    X, y, groups = indexable(X, y, None if groups is None else np.asarray(groups))
    if sample_weight is not None:
        sample_weight = check_sample_weight(sample_weight, y, ensure_non_negative=True)
    rows = groups, unit_ids(X, groups, y.shape[0]), sample_weight
    if kind == SOFT:
        votes = majority_vote(y)
        return Data(X, votes, votes, *rows, MULTILABEL, label_names(Y), y)
    sides = as_measurements(Y)[1] if kind == CONTINUOUS else None
    return Data(X, y, y, *rows, kind, label_names(Y), sides=sides)


def check_protocol(
    datasets: list[Data], scoring: Any, threshold: Any, seed: Any, n_resamples: Any
) -> Protocol:
    if not isinstance(n_resamples, Integral) or 0 != int(n_resamples) < FEWEST_RESAMPLES:
        raise ValueError(
            f"n_resamples must be 0, or a whole number from {FEWEST_RESAMPLES} such as 200; got "
            f"{n_resamples!r}."
        )
    soft = [data.shares is not None for data in datasets]
    matrices = [data.kind == MULTILABEL for data in datasets]
    numbers = [data.kind == CONTINUOUS for data in datasets]
    if any(numbers) and not all(numbers):
        raise ValueError(
            "Some of the data sets hold numbers, and others labels or classes. Compare them apart; "
            f"or, if all hold numbers, pass target_type={CONTINUOUS!r}."
        )
    if isinstance(threshold, Real) and 0 <= float(threshold) <= 1:
        threshold = float(threshold)
    elif not isinstance(threshold, str | None) or threshold not in ("auto", *OBJECTIVES, None):
        raise ValueError(
            f"threshold must be 'auto', a probability, one of {OBJECTIVES}, or None; got "
            f"{threshold!r}."
        )
    if not any(matrices) and threshold not in ("auto", 0.5, None):
        raise ValueError("threshold is for label matrices. With classes or numbers, leave it out.")
    if any(soft) and threshold in OBJECTIVES:
        raise ValueError("Thresholds are not tuned on soft labels. Pass a number, or None.")
    if scoring is None:
        scoring = LABEL_SCORING if all(matrices) else CLASS_SCORING
        scoring = NUMBER_SCORING if all(numbers) else scoring
        scoring = (*scoring, "neg_log_loss") if all(soft) else scoring
        if all(sparse.issparse(data.y) for data in datasets):
            scoring = MANY_LABELS_SCORING
    scorers = _name_scorers(scoring)
    for name, scorer in scorers.items():
        if list(inspect.signature(scorer).parameters)[:1] == ["y_true"]:
            raise TypeError(
                f"{name!r} is a metric of (y_true, y_pred), but scoring takes names and scorers "
                "of (estimator, X, y). See sklearn_multix.metrics.get_scorer."
            )
        masked = isinstance(scorer, MaskedScorer)
        if any(matrices) and masked and not scores_labels(scorer.name):
            raise ValueError(
                f"{scorer.name!r} does not score a label matrix. "
                "See sklearn_multix.metrics.get_scorer_names()."
            )
        if all(numbers) and masked and scores_labels(scorer.name):
            raise ValueError(
                f"{scorer.name!r} does not score numbers. "
                f"See sklearn_multix.metrics.get_scorer_names({CONTINUOUS!r})."
            )
    first = next(iter(scorers.values()))
    if isinstance(first, MaskedScorer) and first.name == "interval_coverage":
        raise ValueError(
            "The first scorer ranks the models, and the widest intervals have the most coverage. "
            "Put 'neg_interval_score' before 'interval_coverage'."
        )
    if not isinstance(seed, Integral):
        seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
    return Protocol(scorers, threshold, int(seed), int(n_resamples))


def _name_scorers(scoring: Any) -> dict[str, Any]:
    if not isinstance(scoring, Mapping):
        listed = [scoring] if isinstance(scoring, str) or callable(scoring) else list(scoring)
        scoring = {_scorer_title(scorer): scorer for scorer in listed}
        if len(scoring) < len(listed):
            raise ValueError("Two scorers have the same name. Name them in a dict.")
    if not scoring:
        raise ValueError("scoring is empty. Pass None for the default scorers.")
    if taken := set(scoring) & set(OTHER_COLUMNS):
        raise ValueError(f"{taken.pop()!r} is a column of the results; give the scorer a new name.")
    return {
        str(name): scorer if callable(scorer) else get_scorer(scorer)
        for name, scorer in scoring.items()
    }


def _scorer_title(scorer: Any) -> str:
    if isinstance(scorer, str):
        return scorer
    if isinstance(scorer, MaskedScorer):
        shown = (pair for pair in scorer.options.items() if pair[0] != "propensities")
        options = ", ".join(f"{key}={value!r}" for key, value in shown)
        return f"{scorer.name}({options})" if options else scorer.name
    return code_name(scorer).rpartition(".")[2] or "score"


def run_studies(
    studies: list[Study], protocol: Protocol, n_jobs: int | None, cache: Any, verbose: int
) -> list[Outcomes]:
    """Run every trial of every study in one pool."""
    trials = [
        Trial(estimator, study.data, fold, protocol)
        for study in studies
        for estimator in study.estimators.values()
        for fold in study.folds
    ]
    _check_resamples_fit(trials, protocol)
    finished = iter(_run_trials(trials, n_jobs, cache, verbose))
    results = [_collect(finished, study, protocol) for study in studies]
    failures = [pair for outcomes in results for pair in outcomes.failures.items()]
    messages = list(dict.fromkeys(f"{name} failed. {error}" for name, error in failures))
    if len(failures) == sum(len(study.estimators) for study in studies):
        raise ValueError("\n".join(["Every model failed.", *messages]))
    for message in messages:
        warnings.warn(message, FitFailedWarning, stacklevel=3)
    return results


def _check_resamples_fit(trials: list[Trial], protocol: Protocol) -> None:
    by_label = [s for s in protocol.scorers.values() if unaveraged(s, MULTILABEL) is not s]
    n_labels = sum(math.prod(trial.data.y.shape[1:]) for trial in trials)
    # Each is a Python float in a list, and later one in an array.
    check_fits(
        40 * protocol.n_resamples * len(by_label) * n_labels,
        f"Keeping {protocol.n_resamples} resamples of each label's scores",
        "Leave the macro averages out of scoring, or pass n_resamples=0.",
    )


def _collect(finished: Iterator[dict[str, Any]], study: Study, protocol: Protocol) -> Outcomes:
    """Take one study's share of the finished trials."""
    data = study.data
    arguments = {
        "cv": f"{len(study.folds)} given splits" if np.iterable(study.cv) else study.cv,
        "scoring": list(protocol.scorers.values()),
        "threshold": protocol.threshold,
        "groups": None if data.groups is None else f"{len(np.unique(data.groups))} groups",
        "sample_weight": None if data.sample_weight is None else "given",
        "n_resamples": protocol.n_resamples,
        "random_state": protocol.seed,
    }
    return Outcomes(
        by_model={name: [next(finished) for _ in study.folds] for name in study.estimators},
        bounds={
            name: scorer.bounds if isinstance(scorer, MaskedScorer) else (-np.inf, np.inf)
            for name, scorer in protocol.scorers.items()
        },
        labels=data.labels(),
        sampling=_sampling(data, study.folds, protocol.n_resamples),
        data=describe_target(data.kind, data.y, soft=data.shares is not None),
        protocol=_describe_protocol(study, protocol),
        setup=describe_setup(study.estimators, arguments),
    )


def _sampling(data: Data, folds: list[Fold], n_resamples: int) -> Sampling:
    (trains, tests), weights = zip(*folds, strict=True), data.sample_weight
    ratio = sum(map(len, tests)) / sum(map(len, trains))
    tested = [np.unique(data.units[t if weights is None else t[weights[t] > 0]]) for t in tests]
    n_units, by_fold = len(np.unique(np.concatenate(tested))), np.array(list(map(len, tested)))
    return Sampling(ratio, n_resamples, data.groups is not None, n_units, by_fold)


def _run_trials(trials: list[Trial], n_jobs: int | None, cache: Any, verbose: int) -> list[Any]:
    paths: list[Any] = [None] * len(trials) if cache is None else entry_paths(cache, trials)
    outcomes = [path and read_outcome(path) for path in paths]
    pending = [index for index, outcome in enumerate(outcomes) if outcome is None]
    parallel = Parallel(n_jobs=n_jobs, batch_size=1, return_as="generator_unordered")
    done = len(trials) - len(pending)
    bar = tqdm(total=len(trials), initial=done, unit="fit", leave=False, disable=not verbose)
    # Trials in threads may leave the warning hooks as another trial set them; this restores them.
    with bar, warnings.catch_warnings():
        # Inside the function, the data travels with its task. As an argument, Dask would keep it
        # on one worker and lose it with that worker.
        jobs = (delayed(partial(_run_trial, index, trials[index]))() for index in pending)
        for index, outcome in parallel(jobs):
            outcomes[index] = outcome
            # Only this process writes, so workers need no shared disk. Failures are tried again.
            if (path := paths[index]) and outcome["error"] is None:
                write_outcome(path, outcome)
            bar.update()
    return outcomes


def _run_trial(index: int, trial: Trial) -> tuple[int, dict[str, Any]]:
    return index, trial()


def _describe_protocol(study: Study, protocol: Protocol) -> str:
    folds = f"{len(study.folds)} fold{'s' * (len(study.folds) > 1)}"
    threshold = protocol.threshold
    if study.data.kind == CONTINUOUS or not any(map(reads_decisions, protocol.scorers.values())):
        return folds
    if threshold == "auto":
        threshold = "f1_micro" if study.data.shares is None else 0.5
    if study.data.y.ndim == 1 or threshold is None:
        return f"{folds}, each model's own decisions"
    if isinstance(threshold, str):
        return f"{folds}, thresholds tuned for {threshold} on {HELD_OUT_SHARE:.0%} of training"
    return f"{folds}, probabilities cut at {threshold:g}"
