"""The class attribute of Clus's hierarchical ARFF, as a tree of paths or a graph of edges."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from typing import Any

from ._cells import first_row
from ._source import FileError, Source, Where, shown
from ._tags import split_tags, tag_matrix
from ._targets import LabelColumn

_ROOT = "root"
# A path names each of its ancestors, so their names take the square of its length.
_MAX_DEPTH = 100


def hierarchical_target(
    declared: list[str], column: LabelColumn, source: Source, where: Where
) -> dict[str, Any]:
    """Return a label for each class, which is on if the row names it or a class below it."""
    column = split_tags(column, "@")
    paths = [[part.strip() for part in entry.split("/")] for entry in declared if entry != _ROOT]
    if not paths or not all(all(path) and len(path) <= _MAX_DEPTH for path in paths):
        raise FileError(
            f"{shown(column.name)} needs a list of paths such as a,a/b, of at most {_MAX_DEPTH} "
            "levels, or of edges such as root/a,a/b."
        )
    # A tree's rows give whole paths, and a graph's give single nodes.
    by_path = any("/" in name for names in column.values for name in names)
    is_graph = not by_path and all(len(path) == 2 for path in paths)
    parents = _graph(paths) if is_graph else _tree(paths)

    closed = []
    for code, names in enumerate(column.values):
        todo, reached = [n for n in names if n in parents or n not in (_ROOT, "none")], set()
        while todo:
            if (name := todo.pop()) not in parents:
                raise FileError(
                    f"The class {shown(name)} is not in the hierarchy of {shown(column.name)}.",
                    where(first_row(column, code)),
                )
            if name not in reached:
                reached.add(name)
                todo += parents[name]
        closed.append(reached)
    hierarchy = {name: above if is_graph else above[0] for name, above in parents.items() if above}
    # ARFF's blank is a question mark, which is unknown.
    source = replace(source, blank=source.blank or "unknown")
    found = tag_matrix(column._replace(values=closed), source, where, list(parents))
    return found | {"hierarchy": hierarchy}


def _tree(paths: list[list[str]]) -> dict[str, list[str]]:
    names = (name for path in paths for name in accumulate(path, "{}/{}".format))
    return {name: name.rsplit("/", 1)[:-1] for name in names}


def _graph(edges: list[list[str]]) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {name: [] for edge in edges for name in edge if name != _ROOT}
    for parent, child in dict.fromkeys(map(tuple, edges)):
        if _ROOT not in (parent, child):
            parents[child].append(parent)
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        raise FileError(f"The hierarchy has the cycle {shown(error.args[1])}.") from None
    return parents
