"""Metrics and scorers that leave unknown labels and values out."""

from ._decisions import (
    accuracy_score,
    f1_score,
    hamming_loss,
    jaccard_score,
    precision_score,
    recall_score,
)
from ._hierarchical import (
    hierarchical_f1_score,
    hierarchical_precision_score,
    hierarchical_recall_score,
)
from ._numbers import (
    interval_coverage,
    interval_score,
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    relative_root_mean_squared_error,
    root_mean_squared_error,
)
from ._probabilities import average_precision_score, brier_score_loss, log_loss, roc_auc_score
from ._rankings import (
    coverage_error,
    label_ranking_average_precision_score,
    label_ranking_loss,
    one_error,
)
from ._report import classification_report
from ._scorers import MaskedScorer, get_scorer, get_scorer_names
from ._top_k import (
    label_propensities,
    ndcg_at_k,
    precision_at_k,
    propensity_scored_precision_at_k,
    recall_at_k,
)

__all__ = [
    "MaskedScorer",
    "accuracy_score",
    "average_precision_score",
    "brier_score_loss",
    "classification_report",
    "coverage_error",
    "f1_score",
    "get_scorer",
    "get_scorer_names",
    "hamming_loss",
    "hierarchical_f1_score",
    "hierarchical_precision_score",
    "hierarchical_recall_score",
    "interval_coverage",
    "interval_score",
    "jaccard_score",
    "label_propensities",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "log_loss",
    "mean_absolute_error",
    "mean_squared_error",
    "ndcg_at_k",
    "one_error",
    "precision_at_k",
    "precision_score",
    "propensity_scored_precision_at_k",
    "r2_score",
    "recall_at_k",
    "recall_score",
    "relative_root_mean_squared_error",
    "roc_auc_score",
    "root_mean_squared_error",
]
