"""The ``guarantee`` command."""

import warnings
from argparse import Namespace

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._data.targets import MULTILABEL
from .._io.saving import write_model
from .._unwrap import final_estimator
from ..metrics._kinds import SOFT
from ..model_selection._seen import unseen_rows
from ._files import check_output, fingerprint, input_files, progress
from ._goals import check_provable, guaranteed, read_goals, summary
from ._keywords import BOUNDS
from ._notes import fitted, revised_notes
from ._saved import SavedModel
from ._targets import certain_labels
from ._training import keep_rows, load_training_data


def run(args: Namespace) -> None:
    check_output(args.output, *input_files(args))
    if not (goals := read_goals(args)):
        raise ValueError("Give a goal: --precision, --recall or both.")
    saved = SavedModel.open(args.model, args.trusted, args.output)
    if fingerprint(args.file) in saved.notes.get("learned_from", ()):
        raise ValueError(
            f"The model learned from {args.file}, so its rows prove nothing. Use other rows, or "
            "give the goal to fit, which holds some out."
        )
    dataset = load_training_data(args, saved)
    if not (is_unseen := unseen_rows(dataset.data, saved.notes.get("row_hashes", ()))).all():
        progress(f"Leaving out {np.sum(~is_unseen):,} rows that the model learned from", args.quiet)
        keep_rows(dataset, is_unseen)
    if dataset.target_type == SOFT and not (dataset.target % 1 > 0).any():
        dataset.target, dataset.target_type = certain_labels(dataset), MULTILABEL
    check_provable(dataset, goals)
    if any(getattr(final_estimator(saved.model), bound, None) for bound in BOUNDS):
        warnings.warn("A guarantee ignores the model's bounds on a row's labels.", stacklevel=2)

    model = guaranteed(FrozenEstimator(saved.without_guarantee()), dataset, goals, 0)
    # The goals count every cell once.
    weights = None if dataset.sample_weight is None else np.sign(dataset.sample_weight)
    model.fit(dataset.data, dataset.target, weights, groups=dataset.groups)
    model.label_names_ = fitted(saved.model, "label_names_")
    # Else the file would hold the model twice: as it was given, and the proven copy.
    model.set_params(estimator=model.estimator_)
    progress(summary(model), args.quiet)
    write_model(model, args.output, args.trusted, revised_notes(saved.notes, args, None))
    progress(f"Saved {args.output}", args.quiet)
