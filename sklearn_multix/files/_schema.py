"""How a model's training file was read, so that the next file is read in the same way."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.utils import Bunch

from .._optional import require
from ..datasets._columns import as_list, listed
from ..datasets._like import as_like, describe
from ..datasets._load import format_of, load_chunks, load_for_models
from ..datasets._preprocessing import matrices, string_columns
from ..datasets._source import DECLARED, rereadable, without_compression
from ._hierarchy import add_implied_labels
from ._raw import follow_paths
from ._targets import TABLES, first_rows

PathLike = str | os.PathLike[str]
_KINDS = ("text", "categories", "smiles")
_LAYOUT = ("format", "separator", "quoting", "header", "encoding", "sheet")


@dataclass(frozen=True)
class Schema:
    """What a model remembers of its training file. It is the ``schema`` of a :class:`FileModel`.

    Attributes
    ----------
    like : dict
        The features, labels and reading options, as :func:`~sklearn_multix.datasets.load` takes
        them for ``like``.
    groups : str or None
        The column of groups.
    images : list of str
        The columns of paths to images.
    bag_files : str or None
        The column of paths to bags.

    Notes
    -----
    The other fields are saved with the model, and may change between releases.
    """

    like: dict[str, Any]
    groups: str | None = None
    images: Sequence[str] = ()
    bag_files: str | None = None
    # What the estimator was given. None is not known, as for a model that was fitted in memory.
    container: str | None = None
    bags: bool | None = None
    view_widths: list[int] | None = None
    # The training file, and those of its options that hold only for some later files.
    suffix: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    text_options: dict[str, Any] = field(default_factory=dict)
    # Digests of the files that the model learned from, and of all that it was made from.
    learned_from: Sequence[str] = ()
    sources: Sequence[str] = ()
    # Of the training rows, so that no guarantee is proven on them.
    row_hashes: Sequence[int] = ()
    # What a model that was fitted in memory may leave open.
    unnamed_labels: bool = False
    kinds_unknown: bool = False

    @property
    def target_type(self) -> str | None:
        """The kind of target, such as "multilabel"; None for a classifier of another library."""
        return self.like["target_type"]

    def label_names(self, count: int) -> list[str]:
        """Return the names of the ``count`` labels, outputs or numbers that the model predicts."""
        if not self.unnamed_labels:
            return [str(name) for name in as_like(self.like).label_names]
        return ["label"] if count == 1 else [f"label_{index}" for index in range(count)]

    def is_source(self, path: PathLike) -> bool:
        """Return whether the model was made from this file, or from a copy of it."""
        return not {*self.sources, *self.learned_from}.isdisjoint(digests(Path(path).expanduser()))

    def read(self, path: PathLike, *, keep: Sequence[str] = (), **options: Any) -> Bunch:
        """Read a whole file as the training file was read.

        Parameters
        ----------
        path : str or path
            The file. Its columns are matched by name, and it need not have labels.
        keep : list of str, default=()
            Other columns of a table to read as they are written, such as an id.
        **options
            Keywords of :func:`~sklearn_multix.datasets.load`. ``labels=[]`` reads no labels.

        Returns
        -------
        Bunch
            That of :func:`~sklearn_multix.datasets.load`, with ``data`` as the model takes it.
            ``ids`` is a dict of the kept columns, or of the bags' ids.
        """
        [dataset] = self.read_chunks(path, None, keep=keep, **options)
        return dataset

    def read_chunks(
        self, path: PathLike, rows: int | None, *, keep: Sequence[str] = (), **options: Any
    ) -> Iterator[Bunch]:
        """Yield what :meth:`read` returns, in chunks of up to ``rows`` samples.

        Excel, MATLAB, ``.npz`` and bags come as one chunk.
        """
        with rereadable(Path(path).expanduser()) as file:
            options = {"to_predict": True} | self._load_options(file, options)
            if keep and options["format"] not in TABLES:
                raise ValueError(
                    "keep= copies columns of a CSV, Excel, JSON Lines or Parquet file."
                )
            merges = options.get("sample_id") or "sample_id" in self.like["options"]
            rows = None if merges and options.get("labels") != [] else rows
            if rows and options["like"]["feature_names"] is None and options.get("labels") == []:
                # With nothing to follow, the first chunk settles the kinds of column.
                del options["like"]
            # A second reader, which is only started if it is needed, gives the kept columns.
            kept = _chunks(file, rows, as_written(file, layout_of(self, file, options), keep))
            for dataset in _chunks(file, rows, options):
                if dataset.bag_ids is None:
                    table = next(kept).data.iloc[first_rows(dataset)] if keep else None
                    dataset.ids = {} if table is None else table.to_dict("list")
                elif keep:
                    raise ValueError("keep= copies rows, but the file holds bags, which have ids.")
                else:
                    dataset.ids = {dataset.options.get("bag_id", "bag"): dataset.bag_ids.tolist()}
                if not self.bag_files:
                    dataset.data = self._as_in_training(dataset, path)
                follow_paths(dataset, Path(path), self.images, self.bag_files)
                add_implied_labels(dataset)
                yield dataset

    def _load_options(self, file: Path, given: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords of ``datasets.load`` for a later file."""
        like, options = dict(self.like), dict(given)
        names, labels = like["feature_names"], options.get("labels")
        format = options["format"] = file_format(file, {"features": names} | given)
        if isinstance(names, list) and format != "matlab":
            if options.pop("features", None) not in (None, self.options.get("features")):
                raise ValueError(
                    f"The model finds its columns by name: {listed(names)}. Leave out features=."
                )
            if not self.kinds_unknown:
                # A column is of the kind that it was in training.
                options |= dict.fromkeys(_KINDS)
            elif format in (*TABLES, "arff"):
                like["feature_names"], options["features"] = None, names
                options |= {kind: known for kind in _KINDS if (known := like["options"].get(kind))}
        if format == "libsvm" and like["options"].get("format") != format:
            # Only another LIBSVM file says whether the indices start at 0 or at 1.
            like["feature_names"] = None
        if format in TABLES and names is None and len(as_list(options.get("features"))) == 1:
            # Only a vectoriser, which takes one column of text, does not know its width.
            options["text"] = options["features"]
        if quoting := layout_of(self, file, given).get("quoting"):
            options["quoting"] = quoting
        if format in (*TABLES, "fasttext") and self.unnamed_labels:
            like["hierarchy"] = like["label_names"] = like["target_type"] = None
        if self.target_type in DECLARED and labels != []:
            options.setdefault("target_type", self.target_type)
        is_label = isinstance(like["label_names"], list) and labels in like["label_names"]
        if (
            is_label
            and self.target_type == "multilabel"
            and labels != like["options"].get("labels")
        ):
            # Its cells say yes or no, even if the training file listed tags.
            options["labels"] = [labels]
        return options | {"like": like}

    def _as_in_training(self, dataset: Bunch, path: PathLike) -> Any:
        """Check the features, and return them in the kind of container that the model takes."""
        parts, bags = matrices(dataset.data), isinstance(dataset.data, list)
        names, width = as_like(self.like).feature_names, parts[0].shape[1]
        words, widths = [*chain(*string_columns(parts[0]))], _view_widths(dataset)
        if self.bags not in (None, bags):
            trained, found = ("bags", "rows") if self.bags else ("rows", "bags")
            raise ValueError(f"The model was fitted on {trained}, but {path} holds {found}.")
        if names is not None and width != len(names):
            raise ValueError(f"The model takes {len(names)} features, but {path} has {width}.")
        if widths and self.view_widths and widths != self.view_widths:
            raise ValueError(
                f"The model's views have {self.view_widths} features, but those of {path} have "
                f"{widths}. Save them in the order of training."
            )
        if words and self.container in ("array", "csr"):
            raise ValueError(
                f"{path}: the column {words[0]!r} holds words, but held numbers in training."
            )
        # A vectoriser takes a plain sequence of texts.
        are_texts = names is None and width == 1 and words
        parts = [X.iloc[:, 0].tolist() if are_texts else self._convert(X, names) for X in parts]
        return parts if bags else parts[0]

    def _convert(self, X: Any, names: Any) -> Any:
        if is_into_dataframe(X):
            if self.container == "frame":
                return X.set_axis(names, axis=1)
            X = X.to_numpy()
        if self.container == "csr":
            return sparse.csr_matrix(X)
        if self.container is not None and sparse.issparse(X):
            X = X.toarray()
        is_frame = self.container == "frame"
        return require("pandas", "pandas").DataFrame(X, columns=names) if is_frame else X


def schema_of(dataset: Bunch, path: Path, options: dict[str, Any], text_options: Any) -> Schema:
    """Describe a training file that was read with these options."""
    X, like = matrices(dataset.data)[0], describe(dataset)
    if "decimal" not in options:
        # A mark that was found rather than given is found again, since files may differ.
        like["options"].pop("decimal", None)
    given = {key: options.get(key) for key in ("features", "quoting")}
    return Schema(
        like,
        container="frame" if is_into_dataframe(X) else "csr" if sparse.issparse(X) else "array",
        bags=isinstance(dataset.data, list),
        view_widths=_view_widths(dataset),
        suffix=without_compression(path).suffix,
        options={key: value for key, value in given.items() if isinstance(value, str | list)},
        text_options=dict(text_options),
    )


def layout_of(schema: Schema, file: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that find a file's rows and bags, for reading other columns of it."""
    earlier = schema.like["options"]
    layout = {key: earlier[key] for key in ("header", "bag_id") if key in earlier}
    if "quoting" in schema.options and without_compression(file).suffix == schema.suffix:
        layout["quoting"] = schema.options["quoting"]
    return layout | given


def file_format(file: Path, options: dict[str, Any]) -> str | None:
    return options.get("format") or format_of(file, options.get("features"))


def as_written(file: Path, options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Return the keywords of ``datasets.load`` that read some columns as strings."""
    layout = {key: options[key] for key in _LAYOUT if key in options}
    if file_format(file, options) in TABLES:
        # No number is read, so the decimal mark needs no guessing.
        layout["decimal"] = "."
    # Blank rows are kept or skipped as they are with the features.
    rows = {"labels": [], "to_predict": options.get("to_predict", False)}
    return layout | rows | {"features": names, "text": names, "list_separator": "|"}


def digests(file: Path) -> list[str]:
    """Return what recognises a file: its place, in case it is edited, and then its content."""
    if not file.is_file():
        return []
    place = hashlib.sha256(os.fsencode(file.resolve()))
    with file.open("rb") as stream:
        return [place.hexdigest(), hashlib.file_digest(stream, "sha256").hexdigest()]


def _chunks(file: Path, rows: int | None, options: dict[str, Any]) -> Iterator[Bunch]:
    yield from (
        load_chunks(file, rows=rows, **options) if rows else [load_for_models(file, **options)]
    )


def _view_widths(dataset: Bunch) -> list[int]:
    return [view.stop - view.start for view in (dataset.views or {}).values()]
