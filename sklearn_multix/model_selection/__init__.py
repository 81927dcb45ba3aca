"""Splitters, out-of-fold predictions, thresholds, calibration and guarantees."""

from ._calibration import CalibratedLabels
from ._guarantee import GuaranteedLabels
from ._predict import cross_val_predict
from ._split import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    RepeatedMultilabelStratifiedKFold,
    train_test_split,
)
from ._thresholds import TunedLabelThresholds

__all__ = [
    "CalibratedLabels",
    "GuaranteedLabels",
    "MultilabelStratifiedGroupKFold",
    "MultilabelStratifiedKFold",
    "RepeatedMultilabelStratifiedKFold",
    "TunedLabelThresholds",
    "cross_val_predict",
    "train_test_split",
]
