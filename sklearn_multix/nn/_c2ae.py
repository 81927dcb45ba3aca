"""The Canonical Correlated AutoEncoder (Yeh, Wu, Ko and Wang, Fig. 1)."""

from itertools import pairwise

from torch import Tensor, nn

from ._layers import Dense, Dropout, FeatureLayer, Features, LinearPath
from ._random import RandomSource


class C2AE(nn.Module):
    """An ensemble of C2AEs, from features to scores of shape (n_members, B, n_labels).

    The feature encoder Fx has two hidden layers, and the label encoder Fe and the decoder Fd
    have one each, all leaky ReLU. Codes and scores are linear. A prediction is ``Fd(Fx(x))``.

    Parameters
    ----------
    n_features, n_labels, latent_size : int
        The widths of the input, the output and the codes.
    n_members, hidden_size, n_layers, dropout, input_dropout, linear_path
        As in :class:`~sklearn_multix.C2AEClassifier`. The defaults are the paper's.
    random : RandomSource, default=None
        Draws initial weights and dropout masks; seed 0 by default.

    Attributes
    ----------
    feature_encoder, label_encoder, decoder : Module
        Fx, Fe and Fd.
    """

    def __init__(
        self,
        n_features: int,
        n_labels: int,
        latent_size: int,
        *,
        n_members: int = 1,
        hidden_size: int = 512,
        n_layers: int = 2,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        linear_path: bool = False,
        random: RandomSource | None = None,
    ) -> None:
        super().__init__()
        source = random or RandomSource()

        def stack(
            n_in: int, depth: int, n_out: int, rate: float = 0.0, first: type[Dense] = Dense
        ) -> nn.Sequential:
            layers: list[nn.Module] = []
            for below, above in pairwise([n_in, *[hidden_size] * depth]):
                dense = (Dense if layers else first)(n_members, below, above, source)
                layers += [dense, nn.LeakyReLU(0.1), Dropout(rate, source)]
            return nn.Sequential(*layers, Dense(n_members, hidden_size, n_out, source))

        self.input_dropout = Dropout(input_dropout, source)
        self.feature_encoder = stack(n_features, n_layers, latent_size, dropout, FeatureLayer)
        self.label_encoder = stack(n_labels, 1, latent_size)
        self.decoder = stack(latent_size, 1, n_labels)
        self.linear_path = (
            LinearPath(n_members, n_features, n_labels, source) if linear_path else None
        )

    @property
    def output_bias(self) -> Tensor | None:
        """The decoder's last bias."""
        last = self.decoder[-1]
        assert isinstance(last, Dense)
        return last.bias

    def code_and_scores(self, x: Features) -> tuple[Tensor, Tensor]:
        """Return ``Fx(x)`` of shape (n_members, B, latent_size), and the scores decoded from it."""
        x = self.input_dropout(x)
        code = self.feature_encoder(x)
        scores = self.decoder(code)
        return code, scores if self.linear_path is None else scores + self.linear_path(x)

    def forward(self, x: Features) -> Tensor:
        return self.code_and_scores(x)[1]
