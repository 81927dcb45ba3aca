"""What a model learned, in figures, and what it says about the label matrix."""

from ._attribution import InstanceScoresDisplay, ViewContributionDisplay
from ._completion import complete_labels, suspect_labels
from ._explanation import Explanation, explain
from ._hidden_states import HiddenStatesDisplay
from ._next_to_label import next_to_label
from ._novelty import novelty
from ._review import review
from ._review_page import Review
from ._similarity import LabelSimilarityDisplay, nearest_labels
from ._threshold_curve import ThresholdCurveDisplay
from ._training_curve import TrainingCurveDisplay

__all__ = [
    "Explanation",
    "HiddenStatesDisplay",
    "InstanceScoresDisplay",
    "LabelSimilarityDisplay",
    "Review",
    "ThresholdCurveDisplay",
    "TrainingCurveDisplay",
    "ViewContributionDisplay",
    "complete_labels",
    "explain",
    "nearest_labels",
    "next_to_label",
    "novelty",
    "review",
    "suspect_labels",
]
