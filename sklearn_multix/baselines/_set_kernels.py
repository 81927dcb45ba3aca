"""Kernel ridge regression on distances between bags, as an estimator."""

from .._learners.base import Learned, Task
from .._learners.set_kernel import fit_set_kernel_ridge
from .._model.parameters import estimator_class
from ._base import BAGS
from ._kernel_ridge import TunedKernelRidge


@estimator_class
class SetKernelRidge(TunedKernelRidge):
    """:class:`TunedKernelRidge` for bags.

    It tries the distance between the bags' normalised kernel means (Gärtner et al., 2002) at
    three widths, and the mean distance from an instance to the other bag's nearest.

    Parameters
    ----------
    n_landmarks : int or "auto", default="auto"
        The bags that span the kernel. "auto" takes all, unless they hold too many instances.
    {shared_parameters}

    Attributes
    ----------
    kernels_, penalty_, dual_coef_
        As in :class:`TunedKernelRidge`.
    """

    _reads = BAGS

    def _learn(self, task: Task) -> Learned:
        return fit_set_kernel_ridge(task, self.n_landmarks)
