"""The ``next-to-label`` command."""

import warnings
from argparse import Namespace

import numpy as np

from .._data.labels import UNKNOWN
from .._data.targets import MULTILABEL
from ..inspection import next_to_label
from ..metrics._kinds import SOFT
from ._files import known_cells
from ._output import joined, open_input, sample_names, write_table
from ._saved import SavedModel
from ._targets import certain_labels


def run(args: Namespace) -> None:
    with open_input(args) as file:
        saved = SavedModel.open(args.model, args.trusted, args.output)
        if saved.kind not in (MULTILABEL, SOFT, None):
            raise ValueError(
                f"next-to-label is for labels, but the model's target is {saved.kind}. Fit reads "
                "one column of 1 and 0 as a label with --labels 'NAME,', and classes as labels "
                "with --tag-separator '|'."
            )
        with warnings.catch_warnings():
            # Rows that nobody has labelled yet are the usual input.
            warnings.filterwarnings("ignore", ".* lacks the labels ")
            dataset = saved.read_any(file, args.options | {"to_predict": True})
        header, *samples = sample_names(saved, file, dataset, args)
    Y = None if dataset.target is None else certain_labels(dataset)
    if dataset.target_type == SOFT:
        Y = np.where(known_cells(dataset.target), dataset.target > 0.5, UNKNOWN)
    cells = next_to_label(saved.model, dataset.data, Y, top_k=args.top_k)
    if not len(cells.row):
        raise ValueError(
            f"Every label in {args.file} is known. Blank those to check and pass --blank unknown, "
            "or rank them all with --labels ''."
        )
    names = saved.label_names(len(saved.model.classes_))
    found = cells.row, cells.column, cells.probability.tolist(), cells.priority.tolist()
    rows = ([*samples[row], names[at], *rest] for row, at, *rest in zip(*found, strict=True))
    write_table([joined(header, ["label", "probability", "priority"]), *rows], args.output)
