"""One entry to every file reader."""

import codecs
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from inspect import signature
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.hierarchy import FileHierarchy
from .._data.targets import MULTILABEL, MULTIOUTPUT
from ..metrics._kinds import CONTINUOUS, MIXED
from ._arff import read_arff
from ._columns import as_list
from ._declared import COLUMN_TYPES
from ._delimited import read_delimited
from ._excel import read_excel
from ._fasttext import PREFIX, read_fasttext
from ._footprint import check_readable
from ._ids import find_ids, without_columns
from ._jsonl import read_jsonl
from ._label_matrix import stored
from ._libsvm import read_libsvm
from ._like import as_like, follow, inherit
from ._matlab import read_matlab
from ._npz import read_npz
from ._parquet import read_parquet
from ._preprocessing import string_columns
from ._source import DECLARED, Draw, FileError, Source, open_bytes, rereadable, without_compression
from ._table import read_table

_TABLE_OPTIONS = {
    *("drop", "text", "categories", "smiles", "tag_separator", "decimal"),
    *("bag_id", "sample_id", "annotator"),
}
_FURTHER_FIELDS = {"to_predict", "draw", "grows", "keeps_smiles", "list_separator"}
_COLUMN_OPTIONS = ("features", "text", "categories", "smiles")
# Each format's reader, and the options that not every format takes.
_FORMATS: dict[str, tuple[Callable[[Source], Iterable[dict[str, Any]]], set[str]]] = {
    "arff": (read_arff, {"drop", "text", "categories"}),
    "libsvm": (read_libsvm, set()),
    "fasttext": (read_fasttext, {"text"}),
    "matlab": (lambda source: [read_matlab(source)], set()),
    "npz": (lambda source: [read_npz(source)], set()),
    "csv": (
        partial(read_table, read_delimited),
        {*_TABLE_OPTIONS, "header", "separator", "quoting"},
    ),
    "excel": (partial(read_table, read_excel), {*_TABLE_OPTIONS, "header", "sheet"}),
    "jsonl": (partial(read_table, read_jsonl), _TABLE_OPTIONS),
    "parquet": (partial(read_table, read_parquet), _TABLE_OPTIONS),
}
_SUFFIXES = {
    ".arff": "arff",
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm"),
    **dict.fromkeys((".fasttext", ".ft"), "fasttext"),
    ".mat": "matlab",
    ".npz": "npz",
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
}
_OPTIONAL_KEYS = (
    "target",
    "target_type",
    "label_names",
    "hierarchy",
    "views",
    "bag_ids",
    "is_test",
    "sample_weight",
    "sample_of_row",
)


def load(
    path: str | os.PathLike[str],
    labels: Any = None,
    *,
    features: Any = None,
    drop: Any = None,
    bag_id: str | int | None = None,
    sample_id: str | None = None,
    annotator: str | None = None,
    text: Any = None,
    categories: Any = None,
    smiles: Any = None,
    tag_separator: str | None = None,
    target_type: str | Mapping[Any, str] = "auto",
    negative: int | None = None,
    blank: str | None = None,
    sparse_labels: bool | str = "auto",
    like: Mapping[str, Any] | None = None,
    format: str | None = None,
    separator: str | None = None,
    quoting: str | None = None,
    decimal: str | None = None,
    header: int | bool = True,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    return_X_y: bool = False,
) -> Any:
    """Read labelled data from a table, or from ARFF, LIBSVM, fastText, MATLAB or ``.npz``.

    Parameters
    ----------
    path : str or path
        The file, which may end in ``.gz``, ``.bz2`` or ``.xz``; or a directory of Parquet files.
        A table is CSV, TSV, Excel, JSON Lines or Parquet.
    labels : str, list, int or path, default=None
        Where the labels are. A table needs this; other formats usually say it themselves.

        - A list of columns, by name or position, gives a label matrix, as does a prefix.
        - Several columns that hold names, such as ``tag1`` and ``tag2``, give tags.
        - With ``sample_id``, two columns may hold a label's name and its value.
        - One column's name gives its classes, or its tags if it holds ``jazz|live`` or lists
          of names or ids, or a label matrix if it holds 0/1 vectors.
        - ``n`` means the first n columns, and ``-n`` the last n.
        - ARFF also takes the path of Mulan's XML; LIBSVM takes the number of labels; MATLAB and
          ``.npz`` take a variable's name.
        - ``[]`` reads a file without labels.
    features : list, str or range, default=None
        The features to read, in this order: columns, or the ``feature_names`` of another file.
        For MATLAB, the variable that holds them, or one variable per view. By default they are
        all other columns, except row counters, ids and file paths.
    drop : str or list, default=None
        Columns to leave out.
    bag_id : str or int, default=None
        The column of a table that groups its rows into bags.
    sample_id : str, default=None
        The column of a table whose rows with one value are merged into one sample. Rows that each
        name one label are united. Otherwise each row is a vote: the target is then the share of
        votes for each label, and ``sample_weight`` is their number. Repeated measurements are
        averaged. Columns that differ within a sample are left out, with a warning.
    annotator : str, default=None
        With ``sample_id``, the column that says who voted. One person's rows count as one vote.
    text, categories : str or list, default=None
        Columns to read as free text, or as categories, whatever they look like.
    smiles : str or list, default=None
        Columns of molecules, which become Morgan fingerprints. By default, those that look like
        SMILES and are not named in ``text`` or ``categories``. Needs the ``chem`` extra.
    tag_separator : str, default=None
        What stands between tags. By default "|", if any cell holds it; "" reads classes.
    target_type : str or dict, default="auto"
        What the label columns hold, if not labels or one column of classes.

        - "multiclass-multioutput": classes in each. ARFF's declarations say so themselves.
        - "continuous": numbers, of which -1 is one, and bounds such as ``<0.1`` or ``ND<5``.
        - "soft": probabilities.
        - "mixed": yes and no, classes or numbers, as each column's cells show.
        - A dict of column to "binary", "multiclass" or "continuous" is "mixed", with those
          columns settled. ``labels`` is then its keys by default.
    negative : {0, -1}, default=None
        The number that marks a label as absent; the other one marks it as unknown. Needed only
        where the file is ambiguous.
    blank : {"unknown", "absent"}, default=None
        What a blank label means. By default it is what it was in ``like``, or else unknown. It
        must be given for a blank among tag lists, and for labels that are never marked absent.
    sparse_labels : bool or "auto", default="auto"
        Whether a label matrix is CSR, in which a stored -1 is unknown. "auto" follows an explicit
        choice in ``like``. Otherwise it is CSR beyond 250 million cells, if the file lists tags or
        stores a sparse matrix and under a quarter of the cells are unknown.
    like : Bunch, default=None
        An earlier result, such as the training file's, whose features and labels this file
        follows by name. A tag that the file lacks is 0, and a label column that it lacks is
        unknown. New labels are left out, with a warning. ``labels`` may then be omitted.
    format : str, default=None
        "arff", "libsvm", "fasttext", "matlab", "npz", "csv", "excel", "jsonl" or "parquet". By
        default it follows from the file's suffix.
    separator : str, default=None
        A CSV file's separator. By default a comma, semicolon, tab or bar, whichever fits.
    quoting : {"minimal", "none"}, default=None
        Whether quotes enclose a CSV file's cells, or are part of the text. By default they
        enclose cells, except in a TSV file that has stray ones.
    decimal : {".", ","}, default=None
        A table's decimal mark. By default a point, unless a column clearly uses commas.
    header : bool or int, default=True
        True finds a table's header below any title, and a number gives its line, from 1.
        With False the columns are named ``column_0``, ``column_1`` and so on.
    encoding : str, default="utf-8-sig"
        A text file's encoding. The default is UTF-8, with or without a byte-order mark.
    sheet : str, default=None
        The sheet of a workbook in which several have content.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple
        data : array, CSR matrix, DataFrame (from tables), or a list of them for bags.
        Missing numbers are NaN. :func:`make_preprocessor` handles those, text and categories.

        target : label matrix of 1, 0 and -1 (unknown); 1-d classes; or one column of classes an
        output, with None for unknown. ``target_type`` says which, as estimators spell it.
        Numbers and soft labels are floats with NaN for unknown, and one column of numbers is 1-d.
        If some numbers are bounds, the array holds objects, with strings such as "<0.1" for those.
        Mixed targets are a DataFrame of boolean, category and float columns.

        feature_names, label_names : lists of str, or ranges of indices if the file names none.

        hierarchy (dict of label to its parent or parents), views (dict of name to slice),
        bag_ids, is_test, sample_weight : None unless the file has them.

        sample_of_row : with ``sample_id``, the sample that each of the file's rows went into.

        options : dict of how the file was read, which ``like`` passes on to the next.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message gives the file, the line and the fix.
        Also if the file is too large for the memory that is free.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "songs.csv")
    ...     _ = path.write_text("tempo,genres\\n120,jazz|live\\n90,folk\\n100,\\n")
    ...     songs = load(path, labels="genres", blank="unknown")
    >>> songs.label_names, songs.target.tolist()
    (['folk', 'jazz', 'live'], [[0, 1, 1], [1, 0, 0], [-1, -1, -1]])
    """
    arguments = dict(locals())
    [dataset] = _read(arguments | {"to_predict": None})
    return (dataset.data, dataset.target) if return_X_y else dataset


def load_for_models(path: str | os.PathLike[str], **options: Any) -> Bunch:
    """Read as :func:`load` does, but keep the labels sparse wherever an estimator would."""
    [dataset] = _read(_arguments(path, **options))
    return dataset


def load_chunks(
    path: str | os.PathLike[str], labels: Any = None, *, rows: int = 10_000, **options: Any
) -> Iterator[Bunch]:
    """Read as :func:`load` does, in chunks of up to ``rows`` samples and in constant memory.

    One chunk holds everything for Excel, MATLAB, ``.npz`` and bags, and wherever only the whole
    file tells the columns: labels without ``like``, and LIBSVM without ``like`` or ``features``.
    A column whose kind no option gives keeps the kind that it has in the first chunk.
    """
    if rows < 1:
        raise ValueError(f"rows= must be at least 1; got {rows}.")
    return _read(_arguments(path, labels, **{"to_predict": True} | options), rows)


def load_sample(path: Path, size: int, seed: int, **options: Any) -> tuple[Bunch, int]:
    """Read a random sample of a file that can stream, and count the file's rows."""
    draw = Draw(size, seed)
    with closing(_read(_arguments(path, draw=draw, **options), size)) as results:
        return next(results), draw.n_rows


def load_all_like(path: Path, sample: Bunch, rows: int, **options: Any) -> Iterator[Bunch]:
    """Read the file of a ``sample`` in chunks, each of which may add tags and indices to it."""
    options |= dict.fromkeys(_COLUMN_OPTIONS) | {"like": sample, "sparse_labels": True}
    return _read(_arguments(path, grows=True, **options), rows)


def format_of(path: Path, features: Any = None) -> str | None:
    """Return the format that a file's suffix stands for. LIBSVM and fastText share ``.txt``.

    Text to predict has no label to tell it by; but ``features`` then names one column.
    """
    if path.is_dir():
        return "parquet"
    suffix = without_compression(path).suffix.lower()
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    # A file that cannot be read is for its reader to report.
    with suppress(Exception), open_bytes(path) as file:
        if PREFIX.encode() in file.read(2**16).replace(b"\0", b""):
            return "fasttext"
    if suffix not in (".txt", ".train", ".valid", ".test"):
        return None
    is_text = isinstance(features, str | list) and [*map(type, as_list(features))] == [str]
    return "fasttext" if is_text else "libsvm"


def _arguments(*arguments: Any, **options: Any) -> dict[str, Any]:
    """Return the arguments of :func:`load`, and any further fields of a ``Source``."""
    further = {name: options.pop(name) for name in options.keys() & _FURTHER_FIELDS}
    bound = signature(load).bind(*arguments, **options)
    bound.apply_defaults()
    return bound.arguments | {"for_models": True, "to_predict": None} | further


def _read(arguments: dict[str, Any], rows: int | None = None) -> Generator[Bunch, None, None]:
    path, format = arguments.pop("path"), arguments.pop("format")
    del arguments["return_X_y"]
    for name in ("labels", "features", "drop", "text", "categories", "smiles"):
        arguments[name] = _plain(arguments[name])
    if isinstance(kinds := arguments["target_type"], Mapping):
        arguments |= {"target_type": MIXED, "target_types": dict(kinds)}
        if arguments["labels"] is None and arguments["like"] is None:
            arguments["labels"] = list(kinds)
    if arguments["to_predict"] is None:
        arguments["to_predict"] = arguments["labels"] == []
    if arguments["like"] is not None:
        arguments["like"] = as_like(arguments["like"])
    source = Source(path=Path(path).expanduser(), **arguments)
    _check_options(source)
    with _errors_naming(path), rereadable(source.path) as file:
        source = replace(source, path=file)
        if not source.path.is_dir():
            source.check_expansion()
        format = _choose_format(source, format)
        read, applicable = _FORMATS[format]
        source = inherit(source, format, applicable)
        if source.to_predict and not source.declared:
            source = replace(source, blank=source.blank or "unknown")
        knows_columns = source.like or source.unlabelled or source.draw
        joins_rows = source.bag_id is not None or source.merges
        if not joins_rows and format not in ("excel", "matlab", "npz") and knows_columns:
            source = replace(source, rows=rows)
        if not source.rows:
            check_readable(source.path, format)
        results = (_result(found, source, format) for found in read(source))
        first = next(results, None)
        if first is None:
            raise FileError("There are no rows: the file is empty, or holds only a header.")
        yield first
        if source.rows and source.like is None and "text" in applicable and first.bag_ids is None:
            # From here on, the columns are of the kinds that the first chunk showed.
            unset: dict[str, Any] = dict.fromkeys(_COLUMN_OPTIONS)
            later = inherit(replace(source, like=as_like(first), **unset), format, applicable)
            results = (_result(found, later, format) for found in islice(read(later), 1, None))
        yield from results


@contextmanager
def _errors_naming(path: Any) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        place = f", {error.place}" if error.place else ""
        raise ValueError(f"{path}{place}: {error}") from error.__cause__


def _result(found: dict[str, Any], source: Source, format: str) -> Bunch:
    if source.like:
        found = follow(found, source, source.like)
    elif source.features is None and not found.get("views"):
        found = _without_ids(found, source)
    found.pop("named", None)
    # The readers report these as they settled them.
    settled = ("labels", "tag_separator", "negative", "target_types")
    options = {key: found.pop(key, None) for key in (*settled, "bag_id", "sample_id", "annotator")}
    options |= {"format": format, "decimal": source.decimal}
    data = found["data"][0] if isinstance(found["data"], list) else found["data"]
    options["text"], options["categories"] = string_columns(data)
    if source.sparse_labels != "auto":
        options["sparse_labels"] = bool(source.sparse_labels)
    if source.header is False:
        options |= {"header": False, "drop": source.drop}
    if format in ("matlab", "npz"):
        options["labels"] = source.labels
        options["features"] = source.features if format == "matlab" else None
    dataset = Bunch(**dict.fromkeys(_OPTIONAL_KEYS) | found)
    dataset.options = {key: value for key, value in options.items() if value not in (None, [])}
    dataset.options["blank"] = source.blank
    if dataset.target_type == MULTILABEL:
        dataset.target = stored(dataset.target, source)
    if dataset.hierarchy is not None:
        dataset.hierarchy = FileHierarchy(dataset.hierarchy)
        dataset.hierarchy.label_names = list(dataset.label_names)
    return dataset


def _without_ids(found: dict[str, Any], source: Source) -> dict[str, Any]:
    """Leave out the features that only tell the rows apart, unless an option names them."""
    names = found["feature_names"]
    # A lone column to predict is whatever the model was trained on.
    if isinstance(names, range) or (source.unlabelled and len(names) == 1):
        return found
    ids = find_ids(found["data"], names, keep=found.get("named", ()))
    kept = [name for position, name in enumerate(names) if position not in ids]
    return found | {"data": without_columns(found["data"], ids), "feature_names": kept}


def _plain(option: Any) -> Any:
    """Convert tuples, arrays and pandas indexes to lists, and NumPy's scalars to Python's."""
    if isinstance(option, np.generic):
        return option.item()
    if isinstance(option, str | Integral | range | Path | None):
        return option
    return [each.item() if isinstance(each, np.generic) else each for each in option]


def _check_options(source: Source) -> None:
    choices = {
        "target_type": ("auto", MULTIOUTPUT, *DECLARED),
        "negative": (None, 0, -1),
        "decimal": (None, ".", ","),
        "blank": (None, "unknown", "absent"),
        "sparse_labels": ("auto", True, False),
        "quoting": (None, "minimal", "none"),
    }
    for name, allowed in choices.items():
        if getattr(source, name) not in allowed:
            raise ValueError(f"{name}= must be one of {allowed}; got {getattr(source, name)!r}.")
    if odd := [kind for kind in source.target_types.values() if kind not in COLUMN_TYPES]:
        raise ValueError(f"In target_type=, a column is one of {COLUMN_TYPES}; got {odd[0]!r}.")
    if source.sample_id is not None and source.bag_id is not None:
        raise ValueError("sample_id= merges rows, and bag_id= keeps each as an instance. Pick one.")
    merges = source.sample_id is not None or (source.like and "sample_id" in source.like.options)
    if source.annotator is not None and not merges:
        raise ValueError("annotator= needs sample_id=, the column that says what was labelled.")
    has_numbers = source.declared and not (merges and source.target_type != CONTINUOUS)
    misplaced = {
        "tag_separator": has_numbers and source.tag_separator,
        "negative": has_numbers and source.target_type != MIXED and source.negative is not None,
        "blank": source.target_type == CONTINUOUS and source.blank == "absent",
    }
    for name in filter(misplaced.get, misplaced):
        raise ValueError(f"{name}= does not apply to target_type={source.target_type!r}.")
    if source.separator is not None and (len(source.separator) != 1 or source.separator in '"\r\n'):
        raise ValueError(
            f"separator= must be one character, such as ';'; got {source.separator!r}."
        )
    try:
        codecs.lookup(source.encoding)
    except LookupError:
        raise ValueError(f"encoding={source.encoding!r} is not one that Python knows.") from None


def _choose_format(source: Source, format: str | None) -> str:
    features = source.features or (source.like and source.like.feature_names)
    format = format or format_of(source.path, features)
    if format not in _FORMATS:
        suffix = without_compression(source.path).suffix.lower()
        fix = "Save it as .xlsx or CSV, or set" if suffix in (".xls", ".ods") else "Set"
        raise FileError(f"The format is not known. {fix} format= to one of {', '.join(_FORMATS)}.")
    if source.path.is_dir() and format != "parquet":
        raise FileError("This is a directory, which only format='parquet' reads.")
    for name in sorted({*_TABLE_OPTIONS, "separator", "quoting", "sheet"} - _FORMATS[format][1]):
        if getattr(source, name) not in (None, []):
            raise FileError(f"{name}= does not apply to a file read with format={format!r}.")
    return format
