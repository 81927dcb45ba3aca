"""``--hierarchy``. A data set and the notes hold it by name, and an estimator by position."""

import csv
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.hierarchy import Hierarchy
from .._data.sparse_labels import is_large
from .._data.targets import MULTILABEL
from ..datasets._columns import listed, loosely
from ..metrics import MaskedScorer, get_scorer, get_scorer_names
from ..metrics._kinds import SOFT
from ._targets import certain_labels, lists_tags, with_labels

Parents = dict[str, list[str]]


def settle_hierarchy(dataset: Bunch, option: str | None, start: int = 0) -> None:
    """Give a training file the hierarchy that is asked for, and the labels that it implies.

    ``start`` rows of the file come before these.
    """
    if option is not None:
        dataset.hierarchy = None if option == "none" else _read(Path(option).expanduser())
    if not dataset.hierarchy:
        return
    if dataset.target_type not in (MULTILABEL, SOFT):
        raise ValueError(
            f"A hierarchy is for labels, but the target is {dataset.target_type}. If each row has "
            "one tag, pass --tag-separator '|'."
        )
    parents, names = _parents(dataset.hierarchy), [*map(str, dataset.label_names)]
    if lacking := sorted(_with_ancestors(names, parents) - {*names}):
        if not lists_tags(dataset) or isinstance(dataset.label_names, range):
            raise ValueError(
                f"The hierarchy has the parents {listed(lacking)}, which are not among the labels "
                f"{listed(names)}. Add their columns, or take them out of the hierarchy."
            )
        names += lacking
        dataset.target, dataset.label_names = with_labels(dataset, names), names
    if option is not None:
        _check_names(parents, names, option)
    add_implied_labels(dataset)
    if not (sparse.issparse(dataset.target) and is_large(dataset.target.shape)):
        try:
            hierarchy_of(dataset).fill(certain_labels(dataset))
        except ValueError as error:
            after = f", after the first {start:,}" * (start > 0)
            raise ValueError(
                f"{error} Rows count from 0{after}. --hierarchy none ignores the hierarchy."
            ) from error


def add_implied_labels(dataset: Bunch) -> None:
    """Where a file marks only the labels that apply, it need not mark their ancestors too."""
    if not (dataset.hierarchy and dataset.target_type == MULTILABEL):
        return
    if lists_tags(dataset) or dataset.options.get("blank") == "absent":
        implied = sparse.csr_array(dataset.target == 1) @ hierarchy_of(dataset).ancestors
        if sparse.issparse(dataset.target):
            Y, implied = dataset.target, sparse.csr_matrix(implied != 0, dtype=np.int8)
            dataset.target = Y - Y.multiply(implied) + implied
        else:
            dataset.target[implied.nonzero()] = 1


def hierarchy_of(dataset: Bunch) -> Hierarchy:
    names = [*map(str, dataset.label_names)]
    return Hierarchy.read(by_position(dataset) or {}, len(names), names)


def by_position(dataset: Bunch) -> dict[int, list[int]] | None:
    """The links among the labels that there are."""
    if not dataset.hierarchy:
        return None
    at = {str(name): position for position, name in enumerate(dataset.label_names)}
    links = ((child, above) for child, above in _parents(dataset.hierarchy).items() if child in at)
    return {at[child]: [at[name] for name in above if name in at] for child, above in links}


def by_name(hierarchy: Mapping[Any, Any] | None, names: Any) -> Parents | None:
    """An estimator's ``hierarchy``, which may give a label either way."""
    if not hierarchy or names is None:
        return None
    called = {str(at): str(name) for at, name in enumerate(names)}
    called |= {str(name): str(name) for name in names}
    return {called[c]: [called[p] for p in above] for c, above in _parents(hierarchy).items()}


def scorer(name: str, hierarchy: Mapping[int, Any] | None) -> MaskedScorer:
    """Any model can be scored by the data's hierarchy, even one that learned without it."""
    if name not in get_scorer_names("hierarchical"):
        return get_scorer(name)
    if hierarchy is None:
        raise ValueError(f"{name} needs a hierarchy. Give one in training, with --hierarchy.")
    return get_scorer(name, hierarchy=hierarchy)


def _parents(hierarchy: Mapping[Any, Any]) -> Parents:
    return {
        str(child): [
            str(parent)
            for parent in (above if isinstance(above, list | tuple | set | np.ndarray) else [above])
            if parent is not None
        ]
        for child, above in hierarchy.items()
    }


def _with_ancestors(names: list[str], parents: Parents) -> set[str]:
    reached, todo = {*names}, [*names]
    while todo:
        todo += (above := {*parents.get(todo.pop(), ())} - reached)
        reached |= above
    return reached


def _check_names(parents: Parents, names: list[str], file: str) -> None:
    """A taxonomy may be larger than the data; but a misspelled label looks just the same."""
    unused = sorted(parents.keys() - {*names})
    if len(unused) == len(parents):
        raise ValueError(
            f"No child in {file}, such as {unused[0]!r}, is among the labels {listed(names)}. "
            "Spell them alike, and write each line as child,parent."
        )
    if unused:
        warnings.warn(f"{file} has labels that the data lacks: {listed(unused)}.", stacklevel=2)


def _read(file: Path) -> Parents:
    """Lines of child,parent. A header may give the two in either order."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise ValueError(f"{file} is not UTF-8 text. Save it as a CSV file in UTF-8.") from None
    first = next((line for line in lines if line.strip()), "")
    mark = next(
        (mark for mark in "\t;," if len(next(csv.reader([first], delimiter=mark))) > 1), ","
    )
    parents, order = Parents(), 1
    for number, row in enumerate(csv.reader(lines, delimiter=mark), 1):
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        if not parents and sorted(map(loosely, cells)) == ["child", "parent"]:
            order = 1 if loosely(cells[0]) == "child" else -1
            continue
        if len(cells) != 2 or not cells[::order][0]:
            raise ValueError(
                f"{file}, line {number}: {lines[number - 1][:60]!r} is not child,parent. Give a "
                "label one line for each of its parents."
            )
        child, parent = cells[::order]
        if parent:
            parents.setdefault(child, []).append(parent)
    if not parents:
        raise ValueError(f"{file} names no parent. Write a line of child,parent for each link.")
    return parents
