"""Networks that encode each instance, pool the encodings over the bag, and classify the result."""

from torch import Tensor, nn

from .._data.encoder import InputOptions
from .._learners.network.defaults import NETWORK_RULES
from .._model.parameters import AUTO, COUNT, estimator_class
from .._sklearn import StrOptions
from ..nn import BagBatch, RandomSource
from ..nn._groups import Ragged
from ..nn._layers import Dense, Dropout
from ..nn._pieces import Piece, Pieces
from ._feedforward import hidden_layers
from ._highway import HighwayColumns
from ._networks import BaselineDesign, NetworkBaseline


class PooledInstances(nn.Module):
    """Logits (M, B, n_outputs) from the pooled encodings ``h_i`` of each bag's instances.

    Attention pools with ``a = softmax_i(w . (tanh(V h_i) * sigmoid(U h_i)))``.
    """

    def __init__(
        self,
        *,
        n_features: int,
        n_outputs: int,
        n_members: int,
        encoder: str,
        hidden_size: int,
        n_layers: int,
        pooling: str = "attention",
        attention_size: int = 0,
        dropout: float,
        input_dropout: float,
        random: RandomSource,
    ) -> None:
        super().__init__()
        self.pooling = pooling
        self.input_dropout = Dropout(input_dropout, random)
        if encoder == "highway":
            width = hidden_size
            stack = HighwayColumns(n_members, 1, n_features, width, n_layers, dropout, random)
            self.encoder = nn.Sequential(stack, nn.Flatten(1, 2))
        else:
            widths = [max(1, hidden_size >> layer) for layer in range(n_layers)]
            width = widths[-1]
            self.encoder = hidden_layers(n_members, [n_features, *widths], "relu", 0.0, random)
            self.encoder.append(Dropout(dropout, random))
        self.head = Dense(n_members, width, n_outputs, random)
        if pooling == "attention":
            self.attention_hidden = Dense(n_members, width, 2 * attention_size, random)
            self.attention_score = Dense(n_members, attention_size, 1, random, bias=False)

    @property
    def output_bias(self) -> Tensor | None:
        return self.head.bias

    def pool(self, states: Tensor, bags: Ragged) -> Tensor:
        if self.pooling == "mean":
            return bags.mean(states)
        if self.pooling == "max":
            return bags.maximum(states)
        if self.pooling == "log_mean_exp":
            largest = bags.maximum(states.detach())
            return largest + bags.mean((states - bags.spread(largest)).exp()).log()
        return bags.total(bags.softmax(self._attention(states)) * states)

    def _attention(self, states: Tensor) -> Tensor:
        content, gate = self.attention_hidden(states).chunk(2, dim=-1)
        return self.attention_score(content.tanh() * gate.sigmoid())

    def forward(self, batch: BagBatch) -> Tensor:
        x = batch.instances
        if not isinstance(x, Pieces):
            states = self.encoder(self.input_dropout(x))
            return self.head(self.pool(states, Ragged(batch.sizes, states.shape[1])))

        def encoded(piece: Piece) -> tuple[Tensor, Tensor | None]:
            states = self.encoder(self.input_dropout(x.read(piece)))
            return states, self._attention(states) if self.pooling == "attention" else None

        return self.head(x.pool(encoded, self.pooling, self.input_dropout.random))


class PoolingDesign(BaselineDesign):
    """The design of a network that pools a bag's instances.

    ``pooled_by`` is the parameter that says how the instances are pooled.
    """

    module = PooledInstances
    rules = NETWORK_RULES | {
        "hidden_size": lambda _, settings: 50 if settings["encoder"] == "highway" else 256,
        "n_layers": lambda _, settings: 11 if settings["encoder"] == "highway" else 3,
    }

    def __init__(self, pooled_by: str) -> None:
        self.arguments = ("encoder", "n_layers", pooled_by)


@estimator_class
class BagNetwork(NetworkBaseline):
    """Base of :class:`MINet` and :class:`AttentionMIL`."""

    encoder: str = "highway"
    hidden_size: int | str = "auto"
    n_layers: int | str = "auto"
    batch_size: int | str = "auto"

    _parameter_constraints = {
        "encoder": [StrOptions({"highway", "dense"})],
        "n_layers": [COUNT, AUTO],
    }
    _reads = InputOptions("bags")


@estimator_class
class MINet(BagNetwork):
    """Pools the instances' encodings unit by unit (Wang, Yan, Tang, Bai and Liu, 2016).

    ``X`` is a sequence of bags, as for :class:`~sklearn_multix.MultiInstanceCLB`.

    Parameters
    ----------
    encoder : {"highway", "dense"}
        Tied highway layers, as in the Column Bundle paper; or the original's ReLU layers, each
        half as wide as the one before, with dropout after the last.
    hidden_size : int or "auto"
        The width of the first layer: 50 for "highway" and 256 for "dense".
    n_layers : int or "auto"
        The depth, counting the layer that reads the input: 11 for "highway" and 3 for "dense".
    pooling : {"mean", "max", "log_mean_exp"}
        How a bag gathers its instances.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against ``yanyongluan/MINNs``.
    """

    pooling: str = "mean"

    _parameter_constraints = {"pooling": [StrOptions({"mean", "max", "log_mean_exp"})]}
    _design = PoolingDesign("pooling")


@estimator_class
class AttentionMIL(BagNetwork):
    """Pools the instances' encodings by gated attention (Ilse, Tomczak and Welling, 2018).

    ``X`` is a sequence of bags, as for :class:`~sklearn_multix.MultiInstanceCLB`.

    Parameters
    ----------
    encoder, hidden_size, n_layers
        As in :class:`MINet`.
    attention_size : int
        The width of the layer that scores an instance.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against torchmil.
    """

    attention_size: int = 128

    _parameter_constraints = {"attention_size": [COUNT]}
    _design = PoolingDesign("attention_size")
