"""Whether a fit streams its file, and the training if it does."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import Bunch

from ..._data.labels import with_names
from ..._memory import memory_left
from ..._unwrap import preprocessing
from ...datasets._footprint import STREAMING_FORMATS, footprint
from ...datasets._spool import Spool
from ...metrics._thresholds import OBJECTIVES
from .._core import check_network, fit_network
from .._recipe import Recipe
from .._training import TrainingFile, log
from .sample import Sample
from .shuffled import ShuffledFile

# Even the n-grams of a file of text take less than this many times its size.
_MOST_COPIES = 60


def draw_sample(model: Any, file: TrainingFile, recipe: Recipe) -> Sample:
    """Sample a file to stream. What cannot stream is refused before it is read."""
    # Without a format, the reader asks for one.
    if file.format not in (*STREAMING_FORMATS, None):
        raise ValueError("Streaming reads Parquet, LIBSVM, CSV, JSON Lines and fastText files.")
    for key in ("bag_id", "sample_id"):
        if file.options.get(key) is not None:
            raise ValueError(f"Streaming shuffles rows, which would part those of one {key}=.")
    if recipe.text_options.get("text_encoder"):
        raise ValueError("Streaming would embed each text in each epoch. Save them as a column.")
    if file.images or file.bag_files or file.corrections or recipe.label_descriptions:
        raise ValueError(
            "Streaming takes no images=, bag_files=, corrections= or label_descriptions=."
        )
    if recipe.params.get("schedule", "constant") != "constant":
        raise ValueError("Streaming keeps the learning rate constant. Leave out the schedule.")
    check_network(network := _network(model, file, recipe))
    return Sample(file, network, recipe.random_state)


def sample_if_too_large(model: Any, file: TrainingFile, recipe: Recipe) -> Sample | None:
    """Sample a file that would not fit. Where streaming cannot take over, the reader refuses it."""
    if _MOST_COPIES * footprint(file.path, file.format or "").n_bytes < (free := memory_left()):
        return None
    with suppress(ValueError):
        sample = draw_sample(model, file, recipe)
        if (needed := sample.n_rows * sample.bytes_per_row) > free:
            # This is more than progress, since it changes the default model.
            log.warning(
                f"Streaming {file.path}, since a fit in memory needs about {needed / 1e9:,.1f} GB "
                f"and {free / 1e9:,.1f} GB are free. --no-stream, or stream=False, prevents this."
            )
            return sample
    return None


def fit_streaming(
    model: Any, sample: Sample, recipe: Recipe, folder: Path
) -> tuple[Pipeline, Bunch]:
    """Return the fitted model, and the first chunk, which fits the steps before the network."""
    params = _network(model, sample.file, recipe).get_params()
    share = 0.1 if params["validation_fraction"] == "auto" else params["validation_fraction"]
    holds_out = params["early_stopping"] or str(params.get("threshold")) in OBJECTIVES
    with closing(Spool(folder)) as spool:
        rows = ShuffledFile(sample, spool, share * holds_out, recipe.random_state)
        first = rows.first()
        pipeline = recipe.build("clb" if model is None else model, first, sample.file)
        steps = make_pipeline(*preprocessing(pipeline), "passthrough").fit(first.data)

        def chunk(index: int) -> tuple[Any, Any]:
            X, y = rows[index]
            # Training starts with this chunk, and takes the labels' names from it.
            return steps.transform(X), with_names(y, first.label_names) if index == 0 else y

        size = f"{rows.n_rows:,} rows in {len(spool):,} chunk{'s' * (len(spool) > 1)}"
        held = f", with {rows.held_out.n_rows:,} more held out" if rows.held_out else ""
        log.info(f"Fitting {type(pipeline[-1]).__name__} on {size}{held}")
        held_out = rows.held_out and (steps.transform(rows.held_out.X), rows.held_out.y)
        fit_network(
            pipeline[-1], chunk, len(spool), rows.n_rows, held_out, sparsely=sample.is_sparse
        )
    return pipeline, first


def _network(model: Any, file: TrainingFile, recipe: Recipe) -> BaseEstimator:
    """Return one of the kind that will be trained, before the file is read."""
    kind = file.options.get("target_type")
    kind = "mixed" if isinstance(kind, dict) else kind
    return recipe.set_params(recipe.estimator("clb" if model is None else model, kind))
