"""Kernel ridge regression on a bag's nearness to prototypes, as an estimator."""

from .._learners.base import Learned, Task
from .._learners.prototypes import OnPrototypes, fit_prototype_ridge
from .._model.estimator import fitted_attribute
from .._model.parameters import estimator_class
from ._base import BAGS
from ._kernel_ridge import TunedKernelRidge


@estimator_class
class PrototypeKernelRidge(TunedKernelRidge):
    """:class:`TunedKernelRidge` on a bag's nearness to prototypes drawn from the training bags.

    A bag is described in two ways, each on scaled and on raw features: by its highest similarity
    to each prototype instance (as in MILES, Chen et al., 2006), and by its instances' mean
    distance to each prototype bag (as in MInD, Cheplygina et al., 2015).

    Parameters
    ----------
    n_landmarks : int or "auto", default="auto"
        The bags that span the kernel, as in :class:`TunedKernelRidge`.
    {shared_parameters}

    Attributes
    ----------
    prototypes_ : tuple
        The prototype instances, and the offsets of their bags.
    kernels_, penalty_, dual_coef_
        As in :class:`TunedKernelRidge`.

    Notes
    -----
    Both descriptions are recalled from the literature, and checked against no other program. This
    one samples the instances, and uses kernel ridge in place of SVMs.
    """

    _reads = BAGS

    prototypes_ = fitted_attribute(lambda model: model.part(OnPrototypes).prototypes)

    def _learn(self, task: Task) -> Learned:
        return fit_prototype_ridge(task, self.n_landmarks)
