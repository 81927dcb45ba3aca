"""Reading a labelled file to learn from, with its groups and without its marked test rows."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..datasets._arff import mulan_file
from ..datasets._columns import as_list, loosely
from ..datasets._load import load_for_models
from ..datasets._source import rereadable
from ..model_selection._seen import row_hashes
from ._corrections import apply_corrections
from ._hierarchy import settle_hierarchy
from ._raw import follow_paths
from ._schema import PathLike, Schema, as_written, digests, file_format, layout_of
from ._targets import CLASSES, TABLES, first_rows, keep_rows, known_cells, known_rows

log = logging.getLogger(__package__)


@dataclass
class TrainingFile:
    """A file and the keywords of ``datasets.load``. It follows the ``schema`` of an earlier one."""

    path: Path
    options: dict[str, Any]
    groups: str | None = None
    hierarchy: str | Path | None = None
    schema: Schema | None = None
    images: Sequence[str] = ()
    bag_files: str | None = None
    corrections: Any = ()

    def __post_init__(self) -> None:
        self.path = self.path.expanduser()
        if isinstance(self.corrections, str | Path):
            self.corrections = [self.corrections]
        if self.bag_files:
            self.options = self.options | {"features": [self.bag_files], "text": [self.bag_files]}
        if text := [name for name in self.images if name not in as_list(self.options.get("text"))]:
            self.options = self.options | {"text": [*as_list(self.options.get("text")), *text]}
        if self.groups is None and self.schema:
            self.groups = self.schema.groups

    def read_every_row(self) -> Bunch:
        """Return the Bunch of ``datasets.load``, with ``groups`` and any corrections."""
        log.info(f"Reading {self.path}")
        with rereadable(self.path) as path:
            groups = replace(self, path=path).read_groups() if self.groups else None
            if self.schema:
                dataset = read_labelled(self.schema, path, self.load_options)
            else:
                dataset = load_for_models(path, keeps_smiles=True, **self.load_options)
                follow_paths(dataset, self.path, self.images, self.bag_files)
        dataset.groups = None if groups is None else groups[first_rows(dataset)]
        samples = dataset.sample_of_row
        if groups is not None and samples is not None and (groups != dataset.groups[samples]).any():
            raise ValueError(f"groups={self.groups!r} differs among the rows of one sample_id=.")
        self.check(dataset)
        for sheet in self.corrections:
            log.info(f"{sheet} corrects {apply_corrections(dataset, sheet):,} label(s)")
        return dataset

    def read(self, *, keep_test: bool = False) -> Bunch:
        """Return the rows to learn from."""
        dataset = self.read_every_row()
        if not keep_test and dataset.is_test is not None and dataset.is_test.any():
            if dataset.is_test.all():
                raise ValueError(f"Every row of {self.path} is marked for testing. Evaluate on it.")
            log.info(f"Leaving out {dataset.is_test.sum():,} marked test rows")
            keep_rows(dataset, ~dataset.is_test)
        kind = self.schema.target_type if self.schema else dataset.target_type
        if dataset.target.shape[1:] == (1,) and kind in CLASSES:
            # One column of classes with blanks becomes a 1-d target, which every estimator takes.
            known = known_cells(dataset.target)[:, 0]
            if not known.all():
                log.info(f"Leaving out {np.sum(~known):,} rows without a class")
            keep_rows(dataset, known)
            dataset.update(target=np.array(dataset.target[:, 0].tolist()), target_type="multiclass")
        if not self.schema:
            settle_hierarchy(dataset, self.hierarchy)
        return dataset

    @property
    def format(self) -> str | None:
        return file_format(self.path, self.options)

    @property
    def load_options(self) -> dict[str, Any]:
        """The keywords that read the features and labels. The column of groups is no feature."""
        finds_by_name = self.schema and isinstance(self.schema.like["feature_names"], list)
        if not self.groups or finds_by_name:
            return self.options
        dropped = as_list(self.options.get("drop"))
        others = [name for name in dropped if loosely(str(name)) != loosely(self.groups)]
        return self.options | {"drop": [*others, self.groups]}

    def check(self, dataset: Bunch) -> None:
        if dataset.target is None:
            raise ValueError(f"{self.path} holds no labels to learn from.")
        if self.groups and loosely(self.groups) in map(loosely, map(str, dataset.label_names)):
            raise ValueError(f"{self.groups!r} is a label, so it cannot be groups= too.")

    @property
    def group_options(self) -> dict[str, Any]:
        """The keywords that read the column of groups alone."""
        if self.format not in (*TABLES, "arff"):
            raise ValueError("groups= names a column of a table or an ARFF file.")
        options = layout_of(self.schema, self.path, self.options) if self.schema else self.options
        return as_written(self.path, options, [str(self.groups)]) | {
            "bag_id": options.get("bag_id")
        }

    def checked_groups(self, found: Iterable[set[str]], unit: str, start: int = 0) -> np.ndarray:
        """Return the one group that each row or bag names. ``start`` samples come before these."""
        for number, names in enumerate(found := [*found], start + 1):
            if any(name.lower() in ("", "?", "na", "n/a") for name in names):
                raise ValueError(f"groups={self.groups!r} is blank in {unit} {number}. Fill it in.")
            if len(names) > 1:
                raise ValueError(f"groups={self.groups!r} differs within bag {number}.")
        return np.array([names.pop() for names in found])

    def recorded_in(self, schema: Schema, learned: Bunch | None) -> Schema:
        """Return the schema of a model that was also made from this file, and ``learned`` rows."""
        own = digests(self.path)
        names = self.hierarchy, self.options.get("labels"), *self.corrections
        others = [Path(name).expanduser() for name in names if isinstance(name, str | Path)]
        others += filter(None, [mulan_file(self.path) if self.format == "arff" else None])
        more = [digest for file in (*others, *self.path.rglob("*")) for digest in digests(file)]
        return replace(
            schema,
            groups=self.groups or schema.groups,
            images=list(self.images or schema.images),
            bag_files=self.bag_files or schema.bag_files,
            sources=[*schema.sources, *own, *more],
            learned_from=[*schema.learned_from, *own[1:] * bool(learned)],
            row_hashes=[
                *schema.row_hashes,
                *(row_hashes(learned.data).tolist() if learned else ()),
            ],
        )

    def read_groups(self) -> np.ndarray:
        try:
            options = self.group_options
            if is_bag_id := loosely(str(options["bag_id"])) == loosely(str(self.groups)):
                options["bag_id"] = None
            data = load_for_models(self.path, **options).data
        except ValueError as error:
            way_out = " If these rows are independent, pass groups=''." * bool(self.schema)
            raise ValueError(f"Cannot read groups={self.groups!r}. {error}{way_out}") from error
        if isinstance(data, list):
            return self.checked_groups(({*bag.iloc[:, 0]} for bag in data), "bag")
        groups = self.checked_groups(({cell} for cell in data.iloc[:, 0]), "row")
        return np.array([*dict.fromkeys(groups)]) if is_bag_id else groups


def read_labelled(schema: Schema, path: PathLike, options: dict[str, Any]) -> Bunch:
    """Read a later file that must hold some of the model's labels."""
    dataset = schema.read(path, **options, to_predict=False)
    if dataset.target is None or not known_rows(dataset.target).any():
        raise ValueError(f"{path} holds none of the model's labels. Say where they are: labels=.")
    return dataset
