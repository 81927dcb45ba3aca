"""CNN-RNN without its CNN: a recurrent network names a row's labels one after another."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .._learners.base import Examples, innermost
from .._learners.network.defaults import Problem, Settings
from .._learners.network.outputs import Target
from .._model.estimator import fitted_attribute
from .._model.parameters import estimator_class
from ..nn import RandomSource
from ..nn._layers import Dense, Dropout, Features
from ._networks import COSTS_ONLY, BaselineDesign, NetworkBaseline

_LOG_CERTAIN = -1e-6


class Path(NamedTuple):
    """A decoded sequence: its labels, its log-probability, and each label's highest at any step."""

    named: Tensor
    log_probability: Tensor
    peaks: Tensor


class LabelSequence(nn.Module):
    """An LSTM over label embeddings E, whose step logits are ``E relu(A o_t + B x)``.

    Token L is END, and token L + 1 is START. No label is named twice.
    """

    def __init__(
        self,
        *,
        n_features: int,
        n_outputs: int,
        n_members: int,
        hidden_size: int,
        embedding_size: int,
        beam_width: int,
        longest: int,
        dropout: float,
        input_dropout: float,
        random: RandomSource,
    ) -> None:
        super().__init__()
        self.end, self.hidden_size = n_outputs, hidden_size
        self.beam_width, self.longest = beam_width, longest
        M, E, H = n_members, embedding_size, hidden_size
        self.embeddings = random.weights(M, n_outputs + 2, E, deviation=E**-0.5)
        self.gates = Dense(M, E + H, 4 * H, random)
        self.from_state = Dense(M, H, E, random, bias=False)
        self.from_features = Dense(M, n_features, E, random)
        self.dropout, self.input_dropout = Dropout(dropout, random), Dropout(input_dropout, random)

    def advance(self, tokens: Tensor, state: Tensor) -> Tensor:
        """Take one LSTM step on tokens (M, N). A state (M, N, 2H) is the output beside the cell."""
        embedded = self.embeddings.gather(1, _along(tokens, self.embeddings)).to(state.dtype)
        output, cell = state.chunk(2, dim=-1)
        write, keep, candidate, read = self.gates(torch.cat([embedded, output], -1)).chunk(4, -1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        return torch.cat([read.sigmoid() * cell.tanh(), cell], dim=-1)

    def start(self, drive: Tensor) -> Tensor:
        """Return the state after START, which is the same for every row."""
        tokens = torch.full((len(drive), 1), self.end + 1, device=drive.device)
        state = self.advance(tokens, drive.new_zeros(len(drive), 1, 2 * self.hidden_size))
        return state.expand(-1, drive.shape[1], -1)

    def log_probabilities(self, state: Tensor, drive: Tensor, barred: Tensor) -> Tensor:
        """Return the log-probabilities of the next label or END, as (M, N, L + 1).

        ``drive`` is ``B x``.
        """
        joint = self.dropout((self.from_state(state[..., : self.hidden_size]) + drive).relu())
        logits = joint @ self.embeddings[:, :-1].mT.to(joint.dtype)
        return logits.masked_fill(barred, -torch.inf).log_softmax(-1)

    def sequence_loss(
        self, x: Features, positive: Tensor, observed: Tensor, order: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the (M, B) negative log-likelihood of each row's positives in ``order``, then END.

        Unknown labels are in neither the sequence nor the softmax. The first step's
        log-probabilities come second.
        """
        drive = self.from_features(self.input_dropout(x))
        state, losses = self.start(drive), torch.zeros_like(drive[..., 0])
        order = nn.functional.pad(order, (0, 1), value=self.end)
        waiting = nn.functional.pad(positive * observed, (0, 1), value=1)
        barred = nn.functional.pad(observed == 0, (0, 1))
        rows, steps = torch.arange(len(positive), device=positive.device), []
        while len(rows):
            steps.append(self.log_probabilities(state, drive[:, rows], barred[rows]))
            tokens = order[waiting[rows][:, order].argmax(-1)]
            chosen = steps[-1].gather(2, tokens[:, None].expand(len(drive), -1, 1))
            losses = losses.index_add(1, rows, -chosen[..., 0])
            waiting[rows, tokens], barred[rows, tokens] = 0, True
            going = tokens != self.end
            rows, tokens = rows[going], tokens[going]
            state = self.advance(tokens.expand(len(drive), -1), state[:, going])
        return losses, steps[0][..., :-1]

    def search(self, x: Features) -> Path:
        """Return each member's likeliest sequence for each row, by beam search."""
        drive = self.from_features(x)
        (M, B, _), n_tokens = drive.shape, self.end + 1
        state = self.start(drive)[:, :, None]
        named = torch.zeros(M, B, 1, n_tokens, dtype=torch.bool, device=drive.device)
        totals, peaks = drive.new_zeros(M, B, 1), drive.new_full(named.shape, -torch.inf)
        stay = drive.new_full((n_tokens,), -torch.inf)
        stay[-1] = 0
        for _ in range(self.longest + 1):
            width, ended = named.shape[2], named[..., -1:]
            step = self.log_probabilities(
                state.flatten(1, 2),
                drive.repeat_interleave(width, dim=1),
                (named & ~ended).flatten(1, 2),
            )
            step = torch.where(ended, stay, step.view(named.shape))
            candidates = (totals[..., None] + step).flatten(2)
            totals, best = candidates.topk(min(self.beam_width, width * n_tokens))
            parents, tokens = best // n_tokens, best % n_tokens
            state, named, peaks = (
                part.gather(2, _along(parents, part))
                for part in (state, named, peaks.maximum(step))
            )
            named = named.scatter(3, tokens[..., None], True)
            # Going on only lowers a probability, so a leader that has ended stays the leader.
            if named[:, :, 0, -1].all():
                break
            state = self.advance(tokens.flatten(1), state.flatten(1, 2)).view(state.shape)
        return Path(named[:, :, 0, :-1], totals[:, :, 0], peaks[:, :, 0, :-1])

    def forward(self, x: Features) -> Tensor:
        """Return the log-odds of each label's highest step probability, as (M, B, L)."""
        peaks = self.search(x).peaks.clamp(max=_LOG_CERTAIN)
        return peaks - (-peaks.expm1()).log()


def _along(index: Tensor, values: Tensor) -> Tensor:
    """Repeat ``index``, so that it gathers whole vectors of ``values``."""
    return index[..., None].expand(*index.shape, values.shape[-1])


class SequenceDesign(BaselineDesign):
    module = LabelSequence
    arguments = ("embedding_size", "beam_width", "longest")

    def prepare(self, examples: Examples, params: Settings, earlier: Settings | None) -> Settings:
        targets = examples.targets
        return earlier or {
            "label_order": np.argsort(-targets.counts[1], kind="stable"),
            "longest": int(targets.values[targets.rows].sum(axis=1).max()),
        }

    def gives_logits(self, settings: Settings) -> bool:
        return False

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        order = torch.tensor(settings["label_order"], device=target.positive.device)
        losses, scores = module.sequence_loss(batch, target.positive, target.observed, order)
        return target.mean(losses), scores


@estimator_class
class CNNRNN(NetworkBaseline):
    """The recurrent half of CNN-RNN (Wang et al., 2016), on features that are already extracted.

    An LSTM learns to name a row's known positives, from the most frequent label to the rarest.
    A label's score is its highest probability at any step of the sequence that beam search
    finds. The scores are always calibrated, and ``class_weight`` takes only a dict.

    Parameters
    ----------
    hidden_size : int
        The width of the LSTM.
    embedding_size : int
        The width of a label embedding, and of the layer that joins features and LSTM.
    beam_width : int
        The sequences that the search keeps. None outgrows the longest in training by over one.
    {shared_parameters}

    Attributes
    ----------
    label_order_ : ndarray of shape (n_labels,)
        The labels' positions, in the order in which they are named.
    {shared_attributes}

    Notes
    -----
    Checked against a copy of the paper's method section; the widths of 64 and 512 are unconfirmed.
    This one has a standard LSTM in place of ReLU gates, trains by Adam, and names no label twice.
    ``predict`` cuts the scores, and does not return the sequence.
    """

    embedding_size: int = 64
    beam_width: int = 3

    _parameter_constraints = COSTS_ONLY
    _design = SequenceDesign()

    label_order_ = fitted_attribute(
        lambda model: innermost(model.predictor).training["prepared"]["label_order"]
    )
