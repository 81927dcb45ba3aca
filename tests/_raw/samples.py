"""Small raw data sets in which the right answers are plain."""

import numpy as np
import pandas as pd
import torch
from torch import nn

TOPICS = [
    *("refund", "delivery", "password", "invoice", "warranty", "upgrade"),
    *("discount", "battery", "screen", "keyboard", "printer", "voucher"),
]
FILLERS = ["please", "help", "with", "my", "the", "today", "again", "about", "thanks"]
WORDS = [*TOPICS, *FILLERS]
QUICK = {"max_epochs": 30, "n_members": 1, "hidden_size": 16, "random_state": 0}


def tickets(n_rows, seed=0, topics=TOPICS):
    """Each text names its own tags, among fillers."""
    rng = np.random.default_rng(seed)
    Y = pd.DataFrame(rng.random((n_rows, len(topics))) < 1.5 / len(topics), columns=topics)
    words = ([*Y.columns[row], *rng.choice(FILLERS, rng.integers(3, 8))] for row in Y.to_numpy())
    return [" ".join(rng.permutation(some)) for some in words], Y.astype(int)


def pictures(n_rows, seed=0):
    """A label for each colour, which says whether that colour is bright."""
    rng = np.random.default_rng(seed)
    Y = rng.integers(2, size=(n_rows, 3))
    return (150 * Y[:, None, None] + rng.integers(100, size=(n_rows, 10, 12, 3))).astype("u1"), Y


def signals(n_rows, seed=0):
    """Noise of shape (2, 16), with a spike anywhere in each channel whose label is on."""
    rng = np.random.default_rng(seed)
    X, Y = 0.2 * rng.normal(size=(n_rows, 2, 16)), rng.integers(2, size=(n_rows, 2))
    for channel in range(2):
        X[np.arange(n_rows), channel, rng.integers(16, size=n_rows)] += 3 * Y[:, channel]
    return X, Y


def seeded(*layers):
    module, generator = nn.Sequential(*layers), torch.Generator().manual_seed(0)
    for weight in module.parameters():
        if weight.ndim > 1 or weight.std() > 0:
            weight.data.uniform_(-0.3, 0.3, generator=generator)
    return module


def spike_finder():
    return seeded(
        *(nn.Conv1d(2, 24, 1), nn.BatchNorm1d(24), nn.ReLU(), nn.Dropout(0.05)),
        *(nn.AdaptiveMaxPool1d(1), nn.Flatten()),
    )


def trained_steps(model):
    return [block.step for block in model._model.encoder.raw.blocks if block.is_trained]
