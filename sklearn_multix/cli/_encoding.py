"""What ``--text-encoder`` does before any training."""

import os
from argparse import Namespace

from sklearn.utils import Bunch

from ..datasets import TextEncoder
from ..datasets._preprocessing import matrices, string_columns
from ._files import progress


def open_encoder(args: Namespace) -> TextEncoder | None:
    """Comes before the file is read, so that a wrong name fails at once."""
    name = args.text_options.get("text_encoder")
    if name is None:
        return None
    if args.quiet:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    progress(f"Loading {name}", args.quiet)
    return TextEncoder(name, verbose=int(not args.quiet)).fit([])


def fill_cache(encoder: TextEncoder, dataset: Bunch) -> None:
    """With a progress bar and every core, which the folds of a comparison would not have."""
    tables = matrices(dataset.data)
    for column in string_columns(tables[0])[0]:
        encoder.transform([text for table in tables for text in table[column]])
