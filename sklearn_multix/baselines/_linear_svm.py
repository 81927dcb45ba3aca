"""One linear support vector machine a label, as an estimator."""

from .._learners.base import Learned, Task
from .._learners.linear_svm import fit_linear_svm
from .._model.estimator import learned_attribute
from .._model.parameters import AUTO, POSITIVE, estimator_class
from ._base import SelfValidating


@estimator_class
class TunedLinearSVM(SelfValidating):
    """``LinearSVC`` for each label on its known rows: the classical choice for text.

    Counts become sublinear TF-IDF, other mostly-zero rows get unit length, and dense features
    are standardised.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The inverse penalty, for rows of unit length. "auto" takes the best of 0.1, 0.3, 1 and 3
        by held-out average precision on the eight most frequent labels.
    relevance : bool, default=False
        Whether each label's features are first stretched by their correlation with it, which
        penalises the telling ones less. It suits labels that a few of many features give away.
    {shared_parameters}

    Attributes
    ----------
    C_ : float
        The value used.
    coef_ : ndarray of shape (n_learned_labels, n_features)
        The weights of the transformed features.
    intercept_ : ndarray of shape (n_learned_labels,)
        Added to the scores.
    """

    C: float | str = "auto"
    relevance: bool = False

    _parameter_constraints = {"C": [POSITIVE, AUTO], "relevance": ["boolean"]}

    C_ = learned_attribute("C")
    coef_ = learned_attribute("coef", by_feature=True)
    intercept_ = learned_attribute("intercept")

    def _learn(self, task: Task) -> Learned:
        return fit_linear_svm(task, self.C, self.relevance)
