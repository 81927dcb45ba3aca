"""A table's columns become labels, features and bags."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._data.matrices import membership, stored_rows
from .._data.sparse_labels import where_stored
from .._data.targets import MULTICLASS, MULTILABEL, MULTIOUTPUT
from .._optional import require
from ..bags import from_table
from ..metrics._kinds import MIXED, SOFT
from ._cells import distinct, filled, first_row, named_classes, strings
from ._columns import find_columns, follow_labels, listed, loosely, with_exact_names
from ._declared import declared_target
from ._features import choose_features, feature_frame, has_decimal_commas, mostly, vector_column
from ._label_matrix import dense
from ._lists import printed_lists, separated_list, stored_lists, whole_list
from ._merging import Samples
from ._repeats import check_not_repeated
from ._sheets import NUMBER, Sheet
from ._source import FileError, Source, Where, shown
from ._tags import find_tag_separator, list_target, split_tags, tag_matrix, united_tags
from ._targets import LabelColumn, class_outputs, is_label_value, label_matrix, single_target


def read_table(
    read_sheets: Callable[[Source], Iterator[Sheet]], source: Source
) -> Iterator[dict[str, Any]]:
    for sheet in read_sheets(source):
        if (found := interpret(sheet, source)) is None:
            source = replace(source, decimal=",")
            found = interpret(sheet, source)
        assert found is not None
        yield found


def interpret(sheet: Sheet, source: Source) -> dict[str, Any] | None:
    """Return a sheet's samples, or None if its numbers turn out to have decimal commas."""
    if sheet.with_decimal and source.decimal == ",":
        sheet = sheet.with_decimal(",")
    names = list(sheet.columns)
    if source.labels is None and source.like is None:
        raise _ask_for_labels(sheet)
    labels, single = follow_labels(names, source)
    bag_id = find_columns(names, source.bag_id, "bag_id")
    chosen = choose_features(names, source, [*labels, *bag_id])
    for name in (*(names[i] for i in (*labels, *bag_id)), *dict(chosen)):
        if name in sheet.faults:
            raise sheet.faults[name]
    exact = with_exact_names(source, names)
    free = dict(chosen).keys() - {*exact.text, *exact.categories}
    free |= {names[i] for i in labels if source.declared}
    if source.decimal is None and any(has_decimal_commas(sheet.columns[name]) for name in free):
        return None

    if bag_id and source.blank is None and _has_labels_for_each_bag(sheet, labels, bag_id[0]):
        # It is enough for one row of a bag to hold the labels, so the other blanks need no asking.
        exact = replace(exact, blank="unknown")
    titles, found = [names[i] for i in labels], dict[str, Any]()
    if labels and source.merges:
        samples = Samples(sheet, exact)
        sheet, chosen = samples.features(chosen, titles)
        found = samples.target(titles, _target)
    elif labels:
        found = _target(sheet, titles, single, exact)
    data = feature_frame(sheet, chosen, source)
    found |= {"data": data, "feature_names": list(data.columns)}
    found["named"] = {*exact.text, *exact.categories}
    if bag_id:
        return _into_bags(found, sheet, names[bag_id[0]], single, source)
    is_guessed = source.tag_separator != "" and source.target_type == "auto" and not source.like
    if labels and is_guessed and not source.merges:
        check_not_repeated(found, titles[0], source, sheet.where)
    return found


def _has_labels_for_each_bag(sheet: Sheet, labels: list[int], bag_id: int) -> bool:
    columns = list(sheet.columns.values())
    bags, ids = distinct(columns[bag_id])
    return all(len(set(bags[filled("", columns[i]).codes != -1])) == len(ids) for i in labels)


def _target(sheet: Sheet, names: list[str], single: bool, source: Source) -> dict[str, Any]:
    if source.declared:
        return _declared(sheet, names, source)
    given = source.labels if type(source.labels) is str else names
    if len(names) > 1 and (tags := _tags_in_columns(sheet, names, source)):
        found = tag_matrix(tags, source, sheet.where)
        return found | {"labels": given, "tag_separator": source.tag_separator or "|"}
    if len(names) == 1 and (lists := _label_lists(sheet, names[0], source)):
        return list_target(lists, source, sheet.where) | {"labels": names[0]}
    columns = (named_classes(name, sheet.columns[name], source, sheet.where) for name in names)
    are_tags = len(names) == 1 and _holds_tags(sheet, names[0], source)
    if single or source.tag_separator or are_tags:
        column = next(columns)
        separator = _tag_separator(column, source, sheet.where) or "|" * are_tags
        found = {"labels": names[0], "tag_separator": separator}
        if separator:
            return found | tag_matrix(split_tags(column, separator), source, sheet.where)
        found |= single_target(column, source, coded=column.name in sheet.coded)
        return found | {"label_names": names}
    # A prefix also finds the labels that only a later file has.
    found = {"label_names": names, "labels": given}
    if source.target_type == MULTIOUTPUT:
        return found | class_outputs(columns, source)
    return found | label_matrix(columns, source, sheet.where)


def _holds_tags(sheet: Sheet, name: str, source: Source) -> bool:
    """Return whether a column holds tags, since rows are merged or the earlier file had them."""
    were_tags = source.like and source.like.options.get("tag_separator")
    if not (source.merges or were_tags) or not (column := filled(name, sheet.columns[name])).values:
        return False
    # One stray word must not turn a label's column into tags.
    return mostly(column, [not is_label_value(loosely(value)) for value in column.values])


def _tags_in_columns(sheet: Sheet, names: list[str], source: Source) -> LabelColumn | None:
    """Return the tags of several columns as one column of sets, or None if the columns hold no
    tags.
    """
    like, separator = source.like, source.tag_separator
    separator = separator or (like.options.get("tag_separator") if like else None)
    if source.target_type != "auto" or (like and like.target_type and not separator):
        return None
    if not source.tag_separator and all(map(is_label_value, _first_values(sheet, names))):
        return None
    columns = [named_classes(name, sheet.columns[name], source, sheet.where) for name in names]
    united, n_named = united_tags(columns, separator or "|")
    if separator:
        return united
    # Columns of classes may share their names too, but then a row often repeats one.
    shared = set(columns[0].values).intersection(columns[1].values)
    never_repeats = n_named == sum(len(united.values[code]) for code in united.codes if code >= 0)
    are_words = not any(re.fullmatch(NUMBER, value) or is_label_value(value) for value in shared)
    return united if len(shared) > 1 and never_repeats and are_words else None


def _first_values(sheet: Sheet, names: list[str]) -> list[str]:
    return [value for name in names[:2] for value in filled(name, sheet.columns[name]).values]


def _declared(sheet: Sheet, names: list[str], source: Source) -> dict[str, Any]:
    columns = [sheet.columns[name] for name in names]
    found = {"labels": source.labels if type(source.labels) is str else names}
    if len(names) == 1 and (Y := vector_column(names[0], columns[0], sheet.where)) is not None:
        return {"labels": names[0]} | declared_target(
            range(Y.shape[1]), list(Y.T), source, sheet.where
        )
    return found | declared_target(names, columns, source, sheet.where, sheet.coded)


def _label_lists(sheet: Sheet, name: str, source: Source) -> LabelColumn | None:
    if stored := stored_lists(name, sheet.columns[name]):
        return stored
    classes = source.tag_separator == "" or (source.like and source.like.target_type == MULTICLASS)
    column = None if classes else printed_lists(name, sheet.columns[name])
    if column is None:
        return None
    read = partial(separated_list, separator=mark) if (mark := source.tag_separator) else whole_list
    lists = [
        read(name, cell, place=partial(lambda code: sheet.where(first_row(column, code)), code))
        for code, cell in enumerate(column.values)
    ]
    return column._replace(values=lists)


def _tag_separator(column: LabelColumn, source: Source, where: Where) -> str:
    like = source.like
    if source.tag_separator is not None:
        return source.tag_separator
    if like is None or like.target_type is None:
        return find_tag_separator(column, where)
    if like.target_type != MULTILABEL:
        return ""
    if "tag_separator" in like.options:
        return like.options["tag_separator"]
    known = set(map(str, like.label_names))
    if loosely(column.name) in map(loosely, known) and all(map(is_label_value, column.values)):
        return ""
    # A file in which every row happens to have one tag still holds tags.
    return "|" if known.issuperset(column.values) else find_tag_separator(column, where) or "|"


def _ask_for_labels(sheet: Sheet) -> FileError:
    binary = [
        name
        for name, cells in sheet.columns.items()
        if (values := filled(name, cells[:200]).values) and all(map(is_label_value, values))
    ]
    hint = f" These hold only yes and no: {listed(binary)}." if binary else ""
    return FileError(
        "Set labels= to the label columns' names or their prefix, or to the one column of tags "
        f"or classes. The columns are {listed(list(sheet.columns))}.{hint}"
    )


def _into_bags(
    found: dict[str, Any], sheet: Sheet, id_column: str, single: bool, source: Source
) -> dict[str, Any]:
    ids = strings(sheet.columns[id_column])
    if (ids == "").any():
        place = sheet.where(int((ids == "").argmax()))
        raise FileError(f"The bag id in {id_column!r} is blank. Give one in every row.", place)
    bags = from_table(found["data"], ids)
    found |= {"data": bags.data, "bag_ids": bags.bag_ids, "bag_id": id_column}
    if "target" not in found:
        return found

    target, implied = found["target"], source.blank == "absent"
    if source.declared:
        return found | {"target": _values_of_bags(target, ids, source, sheet.where)}
    if target.dtype == np.int8:
        target = _labels_of_bags(target, ids, implied, sheet.where)
        complete = UNKNOWN not in target.data
        target = target if found["target_type"] == MULTILABEL else dense(target)
    else:
        first = _first_of_bags(require("pandas", "pandas").DataFrame(target), ids, sheet.where)
        complete = first.notna().all(axis=None)
        target = np.where(first.notna(), first, np.array(None)).astype(target.dtype)
    if single and target.shape[1] == 1 and complete:
        return found | {"target": np.array(dense(target)[:, 0].tolist()), "target_type": MULTICLASS}
    return found | {"target": target}


def _labels_of_bags(Y: Any, ids: np.ndarray, implied: bool, where: Where) -> Any:
    """Give each bag the labels of any of its rows.

    An ``implied`` 0, which was a blank, says nothing.
    """
    pd = require("pandas", "pandas")
    Y, bag = sparse.csr_array(Y.reshape(len(ids), -1)), pd.factorize(ids)[0]
    members = membership(bag)
    present, unknown = members @ (Y == 1), members @ (Y == UNKNOWN)
    if implied:
        unknown = unknown > 0
        clashes = present.multiply(unknown) > 0
    else:
        clashes = (present > 0) > _in_every_row(present + unknown, bag)
        unknown = _in_every_row(unknown, bag)
    if clashes.nnz:
        # One label is enough to find the row to blame.
        cells = pd.DataFrame(Y[:, clashes.indices[:1]].toarray())
        _first_of_bags(cells.mask(cells == (0 if implied else UNKNOWN)), ids, where)
    return (present > 0).astype(np.int8) - unknown.astype(np.int8)


def _in_every_row(counts: Any, bag: np.ndarray) -> Any:
    return where_stored(counts, counts.data == np.bincount(bag)[stored_rows(counts)])


def _values_of_bags(target: Any, ids: np.ndarray, source: Source, where: Where) -> Any:
    cells = require("pandas", "pandas").DataFrame(target, copy=True)
    labels = cells if source.target_type == SOFT else cells.select_dtypes("boolean")
    implied = list(labels) if source.blank == "absent" else []
    for name in implied:
        cells[name] = cells[name].mask(cells[name].isin([0]))
    first = _first_of_bags(cells, ids, where).reset_index(drop=True)
    first = first.fillna({name: first[name].dtype.type(0) for name in implied})
    return first if source.target_type == MIXED else first.to_numpy().reshape(-1, *target.shape[1:])


def _first_of_bags(cells: Any, ids: np.ndarray, where: Where) -> Any:
    """Return each bag's first filled value, and refuse a row that differs from it."""
    by_bag = cells.groupby(ids, sort=False)
    differs = (cells.notna() & (cells != by_bag.transform("first"))).any(axis=1).to_numpy(bool)
    if differs.any():
        row = int(differs.argmax())
        raise FileError(
            f"The labels differ from those of an earlier row of bag {shown(ids[row])}. If they "
            "belong to the instances, use bags.from_table with combine='any'.",
            where(row),
        )
    return by_bag.first()
