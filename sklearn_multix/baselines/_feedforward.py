"""Fully connected networks, which differ in their loss."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .._learners.network.defaults import Problem, Settings
from .._learners.network.outputs import Target
from .._model.parameters import WHOLE, estimator_class
from ..nn import RandomSource, pairwise_ranking_loss
from ..nn._layers import Dense, Dropout, Features
from ._networks import COSTS_ONLY, BaselineDesign, NetworkBaseline

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": lambda: nn.LeakyReLU(0.1),
    "sigmoid": nn.Sigmoid,
}


def hidden_layers(
    n_members: int, widths: Sequence[int], activation: str, dropout: float, random: RandomSource
) -> nn.Sequential:
    """Build a layer for each width after the first, which is that of the inputs."""
    layers: list[nn.Module] = []
    for below, above in pairwise(widths):
        dense = Dense(n_members, below, above, random)
        layers += [dense, _ACTIVATIONS[activation](), Dropout(dropout, random)]
    return nn.Sequential(*layers)


class Perceptron(nn.Module):
    """``n_layers`` hidden layers of one width and a linear head, giving (M, B, n_outputs)."""

    def __init__(
        self,
        *,
        n_features: int,
        n_outputs: int,
        n_members: int,
        hidden_size: int,
        n_layers: int,
        activation: str,
        dropout: float,
        input_dropout: float,
        random: RandomSource,
    ) -> None:
        super().__init__()
        widths = [n_features, *[hidden_size] * n_layers]
        self.input_dropout = Dropout(input_dropout, random)
        self.body = hidden_layers(n_members, widths, activation, dropout, random)
        self.head = Dense(n_members, widths[-1], n_outputs, random)

    @property
    def output_bias(self) -> Tensor | None:
        return self.head.bias

    def forward(self, x: Features) -> Tensor:
        return self.head(self.body(self.input_dropout(x)))


def warp_loss(scores: Tensor, positive: Tensor, observed: Tensor) -> Tensor:
    """Return each member's and row's ``sum_p (1 + 1/2 + ... + 1/r) / r * sum_q relu(1 - s_p +
    s_q)``.

    p and q are known positives and negatives, and r counts the q with a non-zero term.
    """
    rows, labels = (positive * observed).nonzero(as_tuple=True)
    margins = 1 - scores[:, rows, labels, None] + scores.index_select(1, rows)
    violations = margins.relu() * ((1 - positive) * observed)[rows]
    ranks = torch.arange(1, scores.shape[-1] + 1, dtype=scores.dtype, device=scores.device)
    rank_weights = (1 / ranks).cumsum(0) / ranks
    weights = rank_weights[((violations > 0).sum(-1) - 1).clamp(min=0)]
    return torch.zeros_like(scores[..., 0]).index_add(1, rows, weights * violations.sum(-1))


class PerceptronDesign(BaselineDesign):
    module: ClassVar[type[Perceptron]] = Perceptron
    arguments: tuple[str, ...] = ("n_layers",)
    activation = "relu"

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        return super().architecture(problem, settings) | {"activation": self.activation}


class RankingDesign(PerceptronDesign):
    """Ranks each row's known positives above its known negatives, by these ``row_losses``."""

    def __init__(self, row_losses: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        self.row_losses = row_losses

    def gives_logits(self, settings: Settings) -> bool:
        return False

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        if problem.n_outputs == 1:
            raise ValueError("One label has no pairs to rank. Pass it as a 1-d y, or use DNNBCE.")
        return super().architecture(problem, settings)

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        scores = module(batch)
        return target.mean(self.row_losses(scores, target.positive, target.observed)), scores


class SquaredErrorDesign(PerceptronDesign):
    activation = "sigmoid"

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        logits = module(batch)
        errors = (logits.sigmoid() - target.positive).square() * target.cell_weights
        return target.mean(errors.sum(-1) / 2), logits


@estimator_class
class FeedForward(NetworkBaseline):
    """Base of the estimators that train a :class:`Perceptron`."""

    n_layers: int = 2

    _parameter_constraints = {"n_layers": [WHOLE]}
    _design = PerceptronDesign()


@estimator_class
class DNNBCE(FeedForward):
    """A ReLU network trained on the cross-entropy of the known cells (Nam et al., 2014).

    Parameters
    ----------
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers. With none, this is logistic regression.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    The C2AE paper gives no sizes, so they are chosen here.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> DNNBCE(hidden_size=16, max_epochs=5, random_state=0).fit(X, Y).predict_proba(X).shape
    (100, 5)
    """


@estimator_class
class BPMLL(FeedForward):
    """A ReLU network trained on Zhang and Zhou's (2006) exponential ranking loss.

    A row's loss is the mean of ``exp(tanh(s_q) - tanh(s_p))`` over its known positives p and
    negatives q. The scores are always calibrated, and ``class_weight`` takes only a dict.

    Parameters
    ----------
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against Mulan's code. This one has the body of :class:`DNNBCE` in place of one layer of
    a fifth of the features, and calibration and ``threshold`` in place of a fitted threshold
    function.
    """

    _parameter_constraints = COSTS_ONLY
    _design = RankingDesign(lambda scores, *labels: pairwise_ranking_loss(scores.tanh(), *labels))


@estimator_class
class WARP(FeedForward):
    """A ReLU network trained on the weighted pairwise ranking loss (Gong et al., 2013).

    A known positive pays a hinge for each known negative within a margin of it, and pays more
    the lower it ranks. Ranks are counted, not sampled. The scores are always calibrated, and
    ``class_weight`` takes only a dict.

    Parameters
    ----------
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against ``bbenligiray/rml-cnn``, a third party's, which samples ranks and adds up a
    positive's hinges; here they are averaged. That the original predicts the top three is
    unconfirmed.
    """

    _parameter_constraints = COSTS_ONLY
    _design = RankingDesign(warp_loss)


@estimator_class
class BPNN(FeedForward):
    """Meka's small sigmoid network, trained on the squared error of the known cells.

    Meka takes one step per row, which is slow. That schedule is ``batch_size=1``,
    ``learning_rate=0.1``, ``optimizer=functools.partial(torch.optim.SGD, momentum=0.1)``,
    ``max_epochs=100``, ``early_stopping=False`` and ``weight_averaging=False``.

    Parameters
    ----------
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against Meka's code, and a listing of its options for the 10 units. By default this one
    trains by Adam on mini-batches, with early stopping.
    """

    hidden_size: int | str = 10
    n_layers: int = 1
    dropout: float | str = 0.0
    learning_rate: float | str = 1e-2

    _design = SquaredErrorDesign()
