"""Whether ``fit`` streams its file, and the training if it does."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from ..._data.sparse_labels import suits_a_shortlist
from ..._learners.network.chunks import fit_in_chunks
from ..._memory import memory_left
from ...datasets._footprint import STREAMING_FORMATS, footprint
from ...datasets._source import rereadable
from ...datasets._spool import Spool
from ...metrics._kinds import MIXED
from ...metrics._thresholds import OBJECTIVES
from .._files import file_format, progress
from .._keywords import GOALS, flag, given
from .._models import apply_settings, named_estimator
from .sample import Sample
from .shuffled import ShuffledFile

# Even the n-grams of a file of text take less than this many times its size.
_MOST_COPIES = 60
_SHORTLIST = 64


@contextmanager
def streamed(args: Namespace) -> Iterator[ShuffledFile | None]:
    """The file's rows, checked and shuffled on disk; None if the fit is to hold them in memory."""
    with rereadable(args.file) if args.stream else nullcontext(args.file) as file:
        if args.stream and (obstacle := _obstacle(file, args)):
            raise ValueError(f"--stream {obstacle}")
        sample = _sample(file, args) if args.stream else _sample_if_too_large(args)
        if sample is None:
            yield None
            return
        with closing(Spool(args.output.parent)) as spool:
            yield ShuffledFile(sample, spool, _held_out_share(args), args)


def fit_streaming(model: Pipeline, first: Bunch, rows: ShuffledFile, args: Namespace) -> None:
    """The ``first`` chunk fits the steps before the network."""
    steps, network, X = [step for _, step in model.steps[:-1]], model[-1], first.data
    wants_shortlist = rows.sample.is_shortlisted and network.shortlist == "auto"
    if wants_shortlist and not suits_a_shortlist(first.target):
        # The network sees only the size of a chunk.
        network.set_params(shortlist=_SHORTLIST)
    for step in steps:
        X = step.fit_transform(X)
    del X

    def prepared(X: Any, y: Any) -> tuple[Any, Any]:
        for step in steps:
            X = step.transform(X)
        return X, y

    size = f"{rows.n_rows:,} rows in {len(rows):,} chunk{'s' * (len(rows) > 1)}"
    held = f", with {rows.held_out.n_rows:,} more held out" if rows.held_out else ""
    progress(f"Fitting {type(network).__name__} on {size}{held}", args.quiet)
    held_out = rows.held_out and prepared(*rows.held_out)
    fit_in_chunks(network, lambda at: prepared(*rows[at]), len(rows), rows.n_rows, held_out)


def _sample(file: Path, args: Namespace) -> Sample:
    network, by_label = _network(args), given(args, ("label_weight", "label_recall"))
    needs_every_label = by_label or args.hierarchy not in (None, "none")
    can = getattr(network, "shortlist", None) and not (needs_every_label or network._obstacles())
    return Sample.draw(file, args, may_shortlist=bool(can))


def _sample_if_too_large(args: Namespace) -> Sample | None:
    """Where streaming cannot take over, reading the file says whether it fits."""
    if args.stream is False or args.file.is_fifo():
        return None
    format, free = file_format(args.file, args.options) or "", memory_left()
    if _MOST_COPIES * footprint(args.file, format).n_bytes < free:
        return None
    with suppress(ValueError):
        sample = None if _obstacle(args.file, args) else _sample(args.file, args)
        if sample is not None and (needed := sample.n_rows * sample.bytes_per_row) > free:
            # This changes the default model, so it is said even under --quiet.
            progress(
                f"Streaming {args.file}, since a fit in memory needs about {needed / 1e9:,.1f} GB "
                f"and {free / 1e9:,.1f} GB are free. --no-stream prevents this.",
                quiet=False,
            )
            return sample
    return None


def _obstacle(file: Path, args: Namespace) -> str | None:
    """Why these arguments cannot stream, and the way out."""
    settings = dict(args.settings)
    # Without a format, the reader asks for one.
    if file_format(file, args.options) not in (*STREAMING_FORMATS, None):
        return "reads Parquet, LIBSVM, CSV, JSON Lines and fastText. Save the file as one of those."
    if "bag_id" in args.options:
        return "shuffles rows, which would part those of a bag. Leave out --bag-id or --stream."
    if goals := given(args, GOALS):
        return (
            f"does not take {flag(min(goals))}. Fit without it, and then use the guarantee "
            "command on a file of other rows."
        )
    if "text_encoder" in args.text_options:
        return "would embed every text again in each epoch. Save the embeddings as a column."
    if settings.get("warm_start"):
        return "trains a new model. Leave out --set warm_start=True, or use the update command."
    if settings.get("schedule", "constant") != "constant":
        return "keeps the learning rate constant. Leave out --set schedule."
    network = _network(args)
    if not (hasattr(network, "partial_fit") and hasattr(network, "_rules")):
        return f"needs a network, and {type(network).__name__} is none. Use --model clb."
    network._validate_params()
    return None


def _network(args: Namespace) -> Any:
    """One of the kind that will be trained, before the file is read."""
    kind = args.options.get("target_type")
    network = named_estimator(args.model or "clb", MIXED if isinstance(kind, dict) else kind)
    apply_settings(network, args)
    return network


def _held_out_share(args: Namespace) -> float:
    network = _network(args)
    if not (network.early_stopping or str(getattr(network, "threshold", 0)) in OBJECTIVES):
        return 0
    return 0.1 if network.validation_fraction == "auto" else network.validation_fraction
