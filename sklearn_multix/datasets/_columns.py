"""Find the columns that the options name."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from .._data.targets import MULTICLASS
from ._source import FileError, Source, shown


def as_list(option: Any) -> list[Any]:
    if option is None:
        return []
    return [option] if isinstance(option, str | Integral) else list(option)


def loosely(text: str) -> str:
    """Normalise a name, so that case, width, spacing and a last full stop do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def warn_of_spellings(column: str, values: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for value in values:
        other = spellings.setdefault(loosely(value), value)
        if other != value:
            warnings.warn(
                f"The column {column!r} holds both {shown(other)} and {shown(value)}, which are "
                "kept apart. If they mean the same, spell them alike.",
                stacklevel=2,
            )
            return


def find_columns(names: Sequence[str], wanted: Any, option: str) -> list[int]:
    """Return the positions of columns given by name, in any case, or by position."""
    wanted = as_list(wanted)
    by_name = {name: position for position, name in enumerate(names)} if wanted else {}
    if any(isinstance(column, str) and column not in by_name for column in wanted):
        by_name = {loosely(name): position for position, name in enumerate(names)} | by_name
    positions = []
    for column in wanted:
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            positions.append(int(column) % len(names))
        elif isinstance(column, str) and (column in by_name or loosely(column) in by_name):
            positions.append(by_name[column if column in by_name else loosely(column)])
        else:
            raise _no_such_column(names, column, option)
    if len(set(positions)) < len(positions):
        raise FileError(f"{option}= names a column twice.")
    return positions


def with_exact_names(source: Source, names: Sequence[str]) -> Source:
    """Return the options, with the columns of each kind as lists of the file's own names."""
    kinds: dict[str, Any] = {
        kind: [names[i] for i in find_columns(names, getattr(source, kind), kind)]
        for kind in ("text", "categories", "smiles")
    }
    return replace(source, **kinds)


def find_labels(names: Sequence[str], labels: Any) -> tuple[list[int], bool]:
    """Return the label columns, and whether the option named just one, for a 1-d target."""
    if isinstance(labels, Integral):
        count = int(labels)
        if not 0 < abs(count) < len(names):
            raise FileError(
                f"A label count of {count} does not fit the {len(names)} columns: n means the "
                "first n, and -n the last n. To choose single columns, list their names."
            )
        columns = list(range(len(names)))
        return columns[:count] if count > 0 else columns[count:], abs(count) == 1
    if not isinstance(labels, str):
        return find_columns(names, labels, "labels"), False
    if any(loosely(name) == loosely(labels) for name in names):
        return find_columns(names, labels, "labels"), True
    prefix = unicodedata.normalize("NFC", labels).removesuffix("*").casefold()
    columns = [i for i, name in enumerate(names) if name.casefold().startswith(prefix)]
    if not columns:
        raise _no_such_column(names, labels, "labels")
    return columns, False


def follow_labels(names: Sequence[str], source: Source) -> tuple[list[int], bool]:
    """Find the labels. With ``like``, its labels are the default, and some may be lacking."""
    labels, like = source.labels, source.like
    if like is None:
        return find_labels(names, labels)
    known = like.label_names if isinstance(like.label_names, list) else []
    present = {loosely(name) for name in names}
    if labels is None:
        labels = like.options.get("labels", known)
        if isinstance(like.feature_names, list):
            present -= {loosely(name) for name in like.feature_names}
        if isinstance(labels, str):
            prefix = loosely(labels).removesuffix("*")
            labels = labels if any(name.startswith(prefix) for name in present) else known
        elif labels != known:
            # These columns name the labels, and a later file may need fewer of them.
            labels = [name for name in labels if loosely(str(name)) in present] or known
    if isinstance(labels, list):
        lacking = {name for name in known if loosely(str(name)) not in present}
        columns = find_columns(names, [name for name in labels if name not in lacking], "labels")
        return columns, len(columns) == 1 and like.target_type == MULTICLASS
    return find_labels(names, labels)


def listed(names: Sequence[Any], limit: int = 12) -> str:
    if len(names) <= limit:
        return ", ".join(map(shown, names))
    return f"{listed(names[: limit // 2])}, ..., {listed(names[-limit // 2 :])}"


def _no_such_column(names: Sequence[str], column: Any, option: str) -> FileError:
    close = get_close_matches(str(column), names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names)}."
    return FileError(f"There is no column {shown(column)}, which is needed for {option}. {hint}")
