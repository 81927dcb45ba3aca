"""The Column Bundle for any inputs and outputs (Pham, Tran and Venkatesh, Fig. 2)."""

from collections.abc import Sequence

from torch import Tensor, nn

from ._bundle import BundleShape
from ._candidate_bundle import CandidateBatch, CandidateBundle
from ._input_bundles import BagBatch, BagBundle, ViewBatch, ViewBundle, drop_features, drop_views
from ._layers import Dense, Dropout, FeatureLayer, Features, LinearPath
from ._output_bundle import OutputBundle
from ._random import RandomSource


class ColumnBundle(nn.Module):
    """An ensemble of Column Bundles, from a batch to logits of shape (n_members, B, n_outputs).

    Views or bags go through an input bundle, and several outputs come from an output bundle.
    With both, the top central state of the first is the input of the second. The defaults are
    the paper's network; the estimators document each option.

    Parameters
    ----------
    widths : sequence of int
        The number of features of each view, or of the one matrix, or of an instance.
    n_outputs : int
        The number of labels, or of classes over all outputs.
    inputs : {"matrix", "views", "bags"}, default="matrix"
        Whether a batch is a Tensor or :class:`SparseRows`, a :class:`ViewBatch` or a
        :class:`BagBatch`.
    class_counts : sequence of int, default=()
        The classes of each softmax output. Empty for labels.
    n_members, hidden_size, column_size, n_layers, share_layers, pooling, dropout
        As in :class:`~sklearn_multix.ColumnBundleClassifier`.
    share_columns, embedding_size, central_readout, linear_path, input_dropout, view_dropout
        Likewise.
    bag_extremes, adaptive_depth : bool, default=False
        As in :class:`~sklearn_multix.MultiInstanceCLB`.
    shortlist : pair of int, default=()
        The number of labels and of kinds of evidence, if each batch brings its own candidates.
    random : RandomSource, default=None
        Draws initial weights and dropout masks; seed 0 by default.

    Examples
    --------
    >>> import torch
    >>> ColumnBundle([20], 6, n_members=3)(torch.ones(8, 20)).shape
    torch.Size([3, 8, 6])
    """

    def __init__(
        self,
        widths: Sequence[int],
        n_outputs: int,
        *,
        inputs: str = "matrix",
        class_counts: Sequence[int] = (),
        n_members: int = 1,
        hidden_size: int = 256,
        column_size: int = 32,
        n_layers: int = 10,
        share_layers: bool = True,
        pooling: str = "mean",
        dropout: float = 0.5,
        share_columns: bool = True,
        embedding_size: int = 32,
        central_readout: bool = False,
        linear_path: bool = False,
        input_dropout: float = 0.0,
        view_dropout: float = 0.0,
        bag_extremes: bool = False,
        shortlist: Sequence[int] = (),
        adaptive_depth: bool = False,
        random: RandomSource | None = None,
    ) -> None:
        super().__init__()
        random = random or RandomSource()
        shape = BundleShape(
            *(n_members, hidden_size, column_size, n_layers, share_layers, pooling, dropout),
            adaptive_depth,
        )
        self.input_dropout = Dropout(input_dropout, random)
        self.view_dropout = Dropout(view_dropout, random)
        self.input_bundle: ViewBundle | BagBundle | None = None
        if inputs == "views":
            self.input_bundle = ViewBundle(shape, widths, share_columns, random)
        elif inputs == "bags":
            self.input_bundle = BagBundle(shape, widths[0], bag_extremes, random)

        self.output_bundle: OutputBundle | None = None
        self.shortlist_bundle: CandidateBundle | None = None
        width, reader = (widths[0], FeatureLayer) if inputs == "matrix" else (hidden_size, Dense)
        if shortlist:
            n_labels, n_evidence = shortlist
            self.shortlist_bundle = CandidateBundle(
                shape, width, n_labels, n_evidence, random, reader
            )
        elif inputs == "matrix" or (len(class_counts) or n_outputs) > 1:
            self.output_bundle = OutputBundle(
                shape,
                width,
                n_outputs,
                class_counts,
                embedding_size if share_columns else None,
                not central_readout,
                random,
                reader,
            )
        self.readout: Dense | None = None
        if not shortlist and (central_readout or self.output_bundle is None):
            deviation = 0.1 / hidden_size**0.5 if central_readout else None
            self.readout = Dense(n_members, hidden_size, n_outputs, random, deviation=deviation)
        self.starts_at_priors = central_readout
        self.linear_paths = nn.ModuleList(
            LinearPath(n_members, width, n_outputs, random, view=view)
            for view, width in enumerate(widths if linear_path and inputs != "bags" else ())
        )

    @property
    def output_bias(self) -> Tensor | None:
        """The bias that training starts at the priors, if any."""
        return self.readout.bias if self.readout is not None and self.starts_at_priors else None

    def forward(self, batch: Features | ViewBatch | BagBatch | CandidateBatch) -> Tensor:
        if isinstance(batch, CandidateBatch) and self.shortlist_bundle is not None:
            inputs = self._drop_inputs(batch.inputs)
            hidden = inputs if self.input_bundle is None else self.input_bundle(inputs)
            return self.shortlist_bundle(hidden, batch.labels, batch.evidence)
        self._check_scores_every_label()
        assert not isinstance(batch, CandidateBatch)
        batch = self._drop_inputs(batch)
        hidden = batch if self.input_bundle is None else self.input_bundle(batch)
        terms = []
        if self.output_bundle is not None:
            hidden, logits = self.output_bundle(hidden)
            terms.append(logits)
        if self.readout is not None:
            terms.append(self.readout(hidden))
        for view, path in enumerate(self.linear_paths):
            if isinstance(batch, ViewBatch):
                terms.append(path(batch.views[view]) * batch.present[:, view, None])
            else:
                terms.append(path(batch))
        return sum(terms[1:], terms[0])

    def hidden_states(self, batch: Features | ViewBatch | BagBatch) -> dict[str, list[Tensor]]:
        """Return the states of every layer, without dropout between them.

        Returns
        -------
        dict of str to list of Tensor
            "input_central" and "input_columns" if there is an input bundle, and "output_central"
            and "output_columns" if there is an output bundle.
        """
        self._check_scores_every_label()
        found: dict[str, list[tuple[Tensor, Tensor]]] = {}
        if self.input_bundle is not None:
            entry = self.input_bundle.enter(batch)  # type: ignore[arg-type]
            found["input"] = list(self.input_bundle.bundle.states(*entry))
            batch = found["input"][-1][0]
        if self.output_bundle is not None:
            found["output"] = list(self.output_bundle.states(batch))  # type: ignore[arg-type]
        return {
            f"{side}_{part}": [pair[position] for pair in states]
            for side, states in found.items()
            for position, part in enumerate(("central", "columns"))
        }

    def _check_scores_every_label(self) -> None:
        if self.shortlist_bundle is not None:
            raise ValueError(
                "This network scores only a shortlist of labels for each whole sample. Use "
                "inspection.explain, or fit the model with shortlist=None."
            )

    def _drop_inputs(
        self, batch: Features | ViewBatch | BagBatch
    ) -> Features | ViewBatch | BagBatch:
        if isinstance(batch, ViewBatch):
            batch = drop_views(batch, self.view_dropout)
            return batch._replace(views=[self.input_dropout(view) for view in batch.views])
        if isinstance(batch, BagBatch):
            return drop_features(batch, self.input_dropout)
        return self.input_dropout(batch)
