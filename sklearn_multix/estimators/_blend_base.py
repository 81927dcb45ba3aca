"""What the two blends share."""

from dataclasses import field
from typing import Any

from .._data.encoder import InputOptions
from .._heads import Head
from .._learners.base import Learner
from .._learners.blend.learner import BlendLearner
from .._learners.blend.pooling import BlendUpdate
from .._model.estimator import Estimator, learned_attribute
from .._model.parameters import AUTO, estimator_class
from .._raw.choosing import RawOptions
from ._roster import Roster


@estimator_class
class BlendEstimator(Estimator):
    """The base of the two blends. A subclass is also a ``Classifier`` or a ``Regressor``."""

    learners: Any = field(default="auto", kw_only=False)
    time_budget: float | None = None
    encoder: Any = None
    fine_tune: bool = False
    views: Any = None
    label_weight: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints = {"learners": [AUTO, list, tuple]}
    _reads = InputOptions("matrix or bags", raw=RawOptions(keeps_frozen=True))
    _scales_features = _describes_data = True

    leaderboard_ = learned_attribute("leaderboard")

    def _learner(self, head: Head) -> BlendLearner:
        roster = Roster(self.learners, self.label_weight, self.time_budget)
        return BlendLearner(roster, self.time_budget, self.n_jobs)

    def _updater(self) -> Learner:
        return BlendUpdate(self._learner(self._model.head))
