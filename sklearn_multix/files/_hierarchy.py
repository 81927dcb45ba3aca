"""A hierarchy of labels. A data set and a schema hold it by name, and an estimator by position."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.hierarchy import Hierarchy
from .._data.sparse_labels import is_large
from ..datasets import load
from ..datasets._columns import listed, loosely
from ..metrics import MaskedScorer, get_scorer, get_scorer_names
from ._targets import LABELS, certain_labels, lists_tags, set_labels

Parents = dict[str, list[str]]


def settle_hierarchy(dataset: Bunch, option: str | Path | None, start: int = 0) -> None:
    """Give a training file the hierarchy that is asked for, and the labels that it implies.

    ``start`` rows of the file come before these.
    """
    if option is not None:
        dataset.hierarchy = None if option == "none" else _read(Path(option).expanduser())
    if not dataset.hierarchy:
        return
    if dataset.target_type not in LABELS:
        raise ValueError(
            f"A hierarchy is for labels, but the target is {dataset.target_type}. If each row has "
            "one tag, pass tag_separator='|'."
        )
    parents, names = _parents(dataset.hierarchy), [*map(str, dataset.label_names)]
    if lacking := sorted(_with_ancestors(names, parents) - {*names}):
        if not lists_tags(dataset) or isinstance(dataset.label_names, range):
            raise ValueError(
                f"The hierarchy has the parents {listed(lacking)}, which are not among the labels "
                f"{listed(names)}. Add their columns, or take them out of the hierarchy."
            )
        set_labels(dataset, names := names + lacking)
    if option is not None:
        _check_names(parents, names, option)
        _check_not_namesakes(dataset, parents, names)
    add_implied_labels(dataset)
    if not (sparse.issparse(dataset.target) and is_large(dataset.target.shape)):
        try:
            hierarchy_of(dataset).fill(certain_labels(dataset))
        except ValueError as error:
            after = f", after the first {start:,}" * (start > 0)
            raise ValueError(
                f"{error} Rows count from 0{after}. hierarchy='none' ignores the hierarchy."
            ) from error


def add_implied_labels(dataset: Bunch) -> None:
    """Add the labels' ancestors, where a file marks only the labels that apply."""
    if not (dataset.hierarchy and dataset.target_type == "multilabel"):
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
    """Return the links among the labels that the data set has."""
    if not dataset.hierarchy:
        return None
    at = {str(name): position for position, name in enumerate(dataset.label_names)}
    links = ((child, above) for child, above in _parents(dataset.hierarchy).items() if child in at)
    return {at[child]: [at[name] for name in above if name in at] for child, above in links}


def by_name(hierarchy: Mapping[Any, Any] | None, names: Any) -> Parents | None:
    """Convert an estimator's ``hierarchy``, which may give a label by name or by position."""
    if not hierarchy or names is None:
        return None
    called = {str(at): str(name) for at, name in enumerate(names)}
    called |= {str(name): str(name) for name in names}
    return {called[c]: [called[p] for p in above] for c, above in _parents(hierarchy).items()}


def scorer(name: str, hierarchy: Mapping[int, Any] | None) -> MaskedScorer:
    """Return a scorer, which has the data's hierarchy even if the model learned without it."""
    if name not in get_scorer_names("hierarchical"):
        return get_scorer(name)
    if hierarchy is None:
        raise ValueError(f"{name} needs a hierarchy. Give one in training, with hierarchy=.")
    return get_scorer(name, hierarchy=hierarchy)


def _parents(hierarchy: Mapping[Any, Any]) -> Parents:
    several = list | tuple | set | np.ndarray
    links = {child: up if isinstance(up, several) else [up] for child, up in hierarchy.items()}
    return {str(child): [str(p) for p in up if p is not None] for child, up in links.items()}


def _with_ancestors(names: list[str], parents: Parents) -> set[str]:
    reached, todo = {*names}, [*names]
    while todo:
        todo += (above := {*parents.get(todo.pop(), ())} - reached)
        reached |= above
    return reached


def _check_names(parents: Parents, names: list[str], file: str | Path) -> None:
    """Warn of labels that only the hierarchy has. They may be misspelled, or it may be larger."""
    unused = sorted(parents.keys() - {*names})
    if len(unused) == len(parents):
        raise ValueError(
            f"No child in {file}, such as {unused[0]!r}, is among the labels {listed(names)}. "
            "Spell them alike, and write each line as child,parent."
        )
    if unused:
        warnings.warn(f"{file} has labels that the data lacks: {listed(unused)}.", stacklevel=2)


def _check_not_namesakes(dataset: Bunch, parents: Parents, names: list[str]) -> None:
    """Refuse a child that the rows put under one parent or another, but never under both."""
    at = {name: position for position, name in enumerate(names)}
    shared = {
        c: ups for c, above in parents.items() if c in at and len(ups := sorted({*above})) > 1
    }
    if not shared:
        return
    present = sparse.csc_array(dataset.target == 1)
    for child, ups in shared.items():
        beside = present[:, [at[up] for up in ups]][present[:, [at[child]]].indices].toarray()
        if beside.any(axis=0).sum() > 1 and beside.sum(axis=1).max() == 1:
            raise ValueError(
                f"The hierarchy gives {child!r} the parents {listed(ups)}, so it would imply them "
                "all, but no row has it with more than one. If these are different labels, name "
                f"them apart, such as '{ups[0]}/{child}'. If not, tag a row with all its parents."
            )


def _read(file: Path) -> Parents:
    """Read lines of child,parent. A header may give the two in either order."""
    table = load(file, [], format="csv", header=False, decimal=".", text=[0, 1]).data
    links = [[str(cell).strip() for cell in row] for row in table.to_numpy().tolist()]
    if sorted(header := [*map(loosely, links[0])]) == ["child", "parent"]:
        links = [link if header[0] == "child" else link[::-1] for link in links[1:]]
    parents = Parents()
    for child, parent, *more in links:
        if more or (parent and not child):
            raise ValueError(f"In {file}, {listed([child, parent, *more])} is not child,parent.")
        if parent:
            parents.setdefault(child, []).append(parent)
    if not parents:
        raise ValueError(f"{file} names no parent. Write a line of child,parent for each link.")
    return parents
