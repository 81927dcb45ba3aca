"""Small seeded files, and readers of what the commands print."""

import io

import numpy as np
import pandas as pd

LINEAR = "--set \"learners=['linear']\" -q"
TINY = "--set max_epochs=3 --set n_members=1 --set hidden_size=8 -q"
TICKET_FLAGS = "--labels tags --features text --text text --blank absent --char-ngrams none"
TAGS = np.array(["billing", "bug", "delivery"])

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(120, 3)).round(3), columns=list("uvw"))
Y = (X.to_numpy() + _rng.normal(size=(120, 3)) / 2 > 0).astype(int)
# The last column is of a tag that the tickets lack. A word is wrong in one cell of twelve.
TRUTH = (_rng.random((900, 4)) < 0.35).astype(int)
_SAID = TRUTH ^ (_rng.random(TRUTH.shape) < [0.08, 0.08, 0.08, 0])
_FILLERS = _rng.choice([f"w{n}" for n in range(30)], (900, 3))


def tickets():
    words = np.array(["refund", "crash", "parcel", "offline"])
    texts = [" ".join([*words[row == 1], *more]) for row, more in zip(_SAID, _FILLERS, strict=True)]
    ids = [f"={n}+1" for n in range(900)]
    return pd.DataFrame({"id": ids, "text": texts, "tags": joined(TRUTH[:, :3], TAGS)})


def joined(labels, names):
    return ["|".join(np.array(names)[row == 1]) for row in labels]


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def numbers(text):
    """The figures of each line of printed tables, by the line's first word."""
    lines = [line.split() for line in text.splitlines() if line]
    return {
        line[0]: [float(word) for word in line[1:] if word[-1].isdigit() and "." in word]
        for line in lines
    }
