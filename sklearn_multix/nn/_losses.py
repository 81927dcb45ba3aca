"""Losses over observed cells.

Scores are (..., B, O), with any leading axes for members. ``positive`` and ``observed`` are
(B, O) arrays of 0 and 1; whatever ``positive`` holds in an unobserved cell has no effect.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

_LARGEST_EXPONENT = 20.0


def label_cross_entropy(logits: Tensor, positive: Tensor, observed: Tensor) -> Tensor:
    """Return each row's negative log-likelihood under one sigmoid per label (Column Bundle, eq. 7).

    Parameters
    ----------
    logits : Tensor of shape (..., B, L)
        The scores.
    positive : Tensor of shape (B, L)
        The labels.
    observed : Tensor of shape (B, L)
        The weight of each cell: zero where it is unknown.

    Returns
    -------
    Tensor of shape (..., B)
    """
    targets = positive.expand_as(logits)
    return binary_cross_entropy_with_logits(logits, targets, observed, reduction="none").sum(-1)


def class_cross_entropy(
    logits: Tensor, positive: Tensor, observed: Tensor, class_counts: Sequence[int]
) -> Tensor:
    """Return each row's negative log-likelihood under one softmax an output (Column Bundle, eq. 7).

    Parameters
    ----------
    logits : Tensor of shape (..., B, sum(class_counts))
        The scores, output after output.
    positive : Tensor of shape (B, sum(class_counts))
        The classes, one-hot.
    observed : Tensor of shape (B, sum(class_counts))
        The weight of each cell: zero throughout an unknown output.
    class_counts : sequence of int
        The width of each output.

    Returns
    -------
    Tensor of shape (..., B)
    """
    outputs = [output.log_softmax(-1) for output in logits.split(list(class_counts), dim=-1)]
    return -(torch.cat(outputs, dim=-1) * (positive * observed)).sum(-1)


def pairwise_ranking_loss(scores: Tensor, positive: Tensor, observed: Tensor) -> Tensor:
    """Return each row's mean of ``exp(s_q - s_p)`` over known positives p and negatives q (C2AE,
    eq. 3).

    The mean factorises, so a row costs O(L). It is zero for a row without such a pair, and grows
    linearly beyond ``exp(20)``, so it is finite for any row.

    Parameters
    ----------
    scores : Tensor of shape (..., B, L)
        The scores.
    positive, observed : Tensor of shape (B, L)
        The labels, and 1 where they are known.

    Returns
    -------
    Tensor of shape (..., B)
    """
    positives, negatives = positive * observed, (1 - positive) * observed
    has_pairs = (positives.sum(-1) > 0) & (negatives.sum(-1) > 0)

    def log_mean_exp(values: Tensor, members: Tensor) -> Tensor:
        # A row without pairs averages all its cells, only to keep its gradient from being NaN.
        members = torch.where(has_pairs[:, None], members, 1)
        return (values + (members / members.sum(-1, keepdim=True)).log()).logsumexp(-1)

    exponent = log_mean_exp(-scores, positives) + log_mean_exp(scores, negatives)
    excess = (exponent - _LARGEST_EXPONENT).relu()
    return exponent.clamp(max=_LARGEST_EXPONENT).exp() * (1 + excess) * has_pairs


def alignment_loss(
    feature_code: Tensor, label_code: Tensor, orthogonality: float, shares: Tensor | None = None
) -> Tensor:
    """Return C2AE's latent loss (eq. 2 with multipliers), scaled to ignore the batch's size.

    It is ``mean |zx - zy|^2 + orthogonality * (|mean zx zx' - I|^2 + |mean zy zy' - I|^2)``.

    Parameters
    ----------
    feature_code, label_code : Tensor of shape (..., B, latent_size)
        ``Fx(x)`` and ``Fe(y)``.
    orthogonality : float
        The paper's lambda.
    shares : Tensor of shape (..., B), default=None
        Each row's share of the means; 1/B by default.

    Returns
    -------
    Tensor of shape (...)
    """
    if shares is None:
        shares = torch.ones_like(feature_code[..., 0]) / feature_code.shape[-2]
    loss = ((feature_code - label_code).square().sum(-1) * shares).sum(-1)
    identity = torch.eye(label_code.shape[-1], dtype=label_code.dtype, device=label_code.device)
    for code in (feature_code, label_code):
        second_moment = code.mT @ (code * shares[..., None])
        loss = loss + orthogonality * (second_moment - identity).square().sum((-2, -1))
    return loss


def encode_missing_labels(positive: Tensor, observed: Tensor) -> Tensor:
    """Return C2AE's label input: 1 if positive, 0 if unknown, and else -positives/negatives.

    Parameters
    ----------
    positive, observed : Tensor of shape (B, L)
        The labels, and 1 where they are known.

    Returns
    -------
    Tensor of shape (B, L)
    """
    positives, negatives = positive * observed, (1 - positive) * observed
    ratio = positives.sum(-1, keepdim=True) / negatives.sum(-1, keepdim=True).clamp(min=1)
    return positives - ratio * negatives
