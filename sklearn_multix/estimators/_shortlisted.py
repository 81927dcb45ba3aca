"""What a shortlist means for the two bundle classifiers."""

from typing import Any

from .._learners.network.defaults import Problem, Settings
from .._model.parameters import estimator_class
from .._model.shortlisting import Shortlisting

# Candidates share their mini-columns and each label has its own readout, so these cannot apply.
_NEED_EVERY_LABEL = {
    "share_columns": False,
    "central_readout": False,
    "linear_path": True,
    "adaptive_depth": True,
}


@estimator_class
class ShortlistedBundle(Shortlisting):
    def _obstacles(self) -> list[str]:
        own = [
            name for name, value in _NEED_EVERY_LABEL.items() if getattr(self, name, None) == value
        ]
        return super()._obstacles() + own

    def _architecture(self: Any, problem: Problem, settings: Settings) -> dict[str, Any]:
        own = {"shortlist": [problem.n_labels, problem.n_evidence]} if problem.n_labels else {}
        return super()._architecture(problem, settings) | own
