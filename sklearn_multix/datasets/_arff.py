"""ARFF as Weka, Mulan, MEKA and MIML use it: which attributes are labels, features or bags."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy import sparse

from .._data.matrices import as_dense
from .._data.targets import MULTIOUTPUT
from .._duck import by_position
from .._optional import require
from ._arff_syntax import (
    HIERARCHICAL,
    NOMINAL,
    NUMERIC,
    RELATIONAL,
    STRING,
    Attribute,
    Rows,
    read_header,
)
from ._cells import filled
from ._columns import as_list, find_columns, find_labels, follow_labels, listed, with_exact_names
from ._declared import declared_target
from ._features import text_or_category
from ._hierarchy import hierarchical_target
from ._source import (
    FileError,
    Source,
    Where,
    check_size,
    shown,
    unreadable_as,
    without_compression,
)
from ._targets import (
    LabelColumn,
    class_outputs,
    is_label_value,
    label_matrix,
    meaning,
    numeric_column,
    numeric_target,
    single_target,
)

# With more columns than this, a dense copy could be far larger than the file.
_MAX_DENSE_COLUMNS = 1000


def read_arff(source: Source) -> Iterator[dict[str, Any]]:
    lines = _content_lines(source)
    relation, attributes = read_header(lines)
    labels, single, notes = _choose_labels(source, relation, attributes)
    if source.features is None and source.labels is not None:
        # A label that was not asked for would give the others away, and new rows lack it.
        unused = sorted(set(_marked_labels(source, relation, attributes)) - set(labels))
        names = _names([*attributes, *(child for a in attributes for child in a.children)])
        dropped = {*find_columns(names, source.drop, "drop"), *unused}
        source = replace(source, drop=sorted(dropped))
    has_bags = any(attribute.kind == RELATIONAL for attribute in attributes)
    for batch in source.batches(lines, whole=has_bags):
        rows = Rows(attributes)
        for number, line in batch:
            rows.add(line, number)
        yield notes | _samples(attributes, rows, labels, single, source)


def _samples(
    attributes: list[Attribute], rows: Rows, labels: list[int], single: bool, source: Source
) -> dict[str, Any]:
    cells = rows.matrix()
    found = _target(attributes, cells, labels, single, source, rows.where) if labels else {}
    if rows.weights:
        found["sample_weight"] = np.array([rows.weights.get(i, 1.0) for i in range(cells.shape[0])])
    others = sorted({i for i, a in enumerate(attributes) if a.kind != HIERARCHICAL} - set(labels))
    if any(attributes[column].kind == RELATIONAL for column in others):
        return found | _bags(attributes, cells, others, source, rows)
    dropped = set(find_columns(_names(attributes), source.drop, "drop"))
    return found | _features(attributes, cells, [i for i in others if i not in dropped], source)


def _content_lines(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines(), 1):
        line = line.strip()
        if line and line[0] != "%":
            yield number, line


def _names(attributes: list[Attribute]) -> list[str]:
    return [attribute.name for attribute in attributes]


def _choose_labels(
    source: Source, relation: str, attributes: list[Attribute]
) -> tuple[list[int], bool, dict[str, Any]]:
    """Return the label attributes, whether they make a 1-d target, and what to report of them."""
    names, labels, like = _names(attributes), source.labels, source.like
    if isinstance(labels, Path) or (isinstance(labels, str) and labels.lower().endswith(".xml")):
        return _mulan_labels(Path(labels), names)
    if labels is not None or (like and "labels" in like.options):
        columns, single = follow_labels(names, source)
        chosen = [names[i] for i in columns]
        return columns, single, {"labels": chosen[0] if single else chosen}
    if classes := [i for i, attribute in enumerate(attributes) if attribute.kind == HIERARCHICAL]:
        return classes, False, {}
    if xml := mulan_file(source.path):
        return _mulan_labels(xml, names)
    if like and not _meka_option(relation):
        return *follow_labels(names, source), {}
    return *_declared_labels(relation, attributes, without_compression(source.path).stem), {}


def _marked_labels(source: Source, relation: str, attributes: list[Attribute]) -> list[int]:
    """Return the attributes that the file itself declares as labels, whatever ``labels`` says."""
    with suppress(FileError):
        if xml := mulan_file(source.path):
            return _mulan_labels(xml, _names(attributes))[0]
        if _meka_option(relation):
            return _declared_labels(relation, attributes, "")[0]
    return []


def mulan_file(path: Path) -> Path | None:
    """Find Mulan's list of labels. All parts, such as emotions-train.arff, share emotions.xml."""
    stem = without_compression(path).stem
    stems = stem, re.sub(r"(?i)[-_.](train|test|valid|val)\w*$", "", stem)
    files = (path.with_name(f"{name}.{suffix}") for name in stems for suffix in ("xml", "XML"))
    return next(filter(Path.is_file, files), None)


def _meka_option(relation: str) -> re.Match[str] | None:
    """Find MEKA's ``-C n``.

    Between a Weka scheme's name and the next colon, it is that scheme's.
    """
    options = re.finditer(
        r"weka\.(?:classifiers|clusterers|attributeSelection)[^:]*+"
        r"|(?<![^\s:'\"])-[Cc]\s+(-?[0-9]{1,18})(?![\w.])",
        relation,
    )
    return next((option for option in options if option[1]), None)


def _declared_labels(
    relation: str, attributes: list[Attribute], stem: str
) -> tuple[list[int], bool]:
    names, meka = _names(attributes), _meka_option(relation)
    # Weka's filters move columns and leave an earlier -C in the relation's name.
    if meka and not re.search(r"attribute\.(Remove|Reorder)-", relation[meka.end() :]):
        return find_labels(names, int(meka[1]))[0], False
    kinds = [attribute.kind for attribute in attributes]
    if RELATIONAL in kinds[:-1] and not meka:
        return find_labels(names, kinds.index(RELATIONAL) + 1 - len(kinds))
    # Weka's class comes last, but so does the last of several labels.
    if len(kinds) > 1 and kinds[-1] == NOMINAL and not meka:
        several = all(a.kind == NOMINAL and _is_label(a) for a in attributes[-2:])
        if not several:
            return [len(kinds) - 1], True
    cause = (
        f"Weka has moved columns since the relation was named '-C {meka[1]}'"
        if meka
        else "The file does not say which attributes are labels"
    )
    raise FileError(
        f"{cause}. Put Mulan's {stem}.xml beside it, or set labels= to their names, a prefix, "
        f"n for the first n or -n for the last n. The attributes are {listed(names)}."
    )


def _mulan_labels(xml: Path, names: list[str]) -> tuple[list[int], bool, dict[str, Any]]:
    with xml.open("rb") as file, unreadable_as(f"ARFF with the labels in {xml.name}"):
        elements = ElementTree.parse(file).iter()
        labels = {e: e.get("name", "") for e in elements if e.tag.rpartition("}")[2] == "label"}
    if not labels:
        raise FileError(f"{xml.name} holds no <label name=...> element.")
    written = list(dict.fromkeys(labels.values()))
    columns = find_columns(names, written, f"the labels in {xml.name}")
    name = dict(zip(written, (names[i] for i in columns), strict=True))
    nested = {name[labels[c]]: name[labels[e]] for e in labels for c in e if c in labels}
    return sorted(columns), False, {"hierarchy": nested or None}


def _is_label(attribute: Attribute) -> bool:
    return all(map(is_label_value, attribute.values))


def _stores_its_meaning(attribute: Attribute) -> bool:
    """Return whether a cell's stored number is the label itself, as it is for {no,yes}."""
    return attribute.kind == NUMERIC or [*map(meaning, attribute.values)] == [0, 1]


def _column(cells: Any, column: int) -> np.ndarray:
    if not sparse.issparse(cells):
        return cells[:, column]
    stored = slice(*cells.indptr[column : column + 2])
    dense = np.zeros(cells.shape[0])
    dense[cells.indices[stored]] = cells.data[stored]
    return dense


def _codes(cells: Any, column: int) -> np.ndarray:
    return np.nan_to_num(_column(cells, column), nan=-1).astype(np.intp)


def _texts(attribute: Attribute, cells: Any, column: int) -> np.ndarray:
    if attribute.kind == NUMERIC:
        _, codes, values = numeric_column(attribute.name, _column(cells, column))
    else:
        codes, values = _codes(cells, column), attribute.values
    return np.array([*values, ""], dtype=object)[codes]


def _target(
    attributes: list[Attribute],
    cells: Any,
    labels: list[int],
    single: bool,
    source: Source,
    where: Where,
) -> dict[str, Any]:
    chosen = [attributes[column] for column in labels]
    are_labels = source.target_type == "auto" and not single
    if are_labels and sparse.issparse(cells) and all(map(_stores_its_meaning, chosen)):
        found = numeric_target(cells[:, labels], source, where, names=_names(chosen))
        return found | {"label_names": _names(chosen)}
    check_size(cells.shape[0] * len(labels), "cells")
    if source.declared:
        values = [
            _column(cells, i) if attributes[i].kind == NUMERIC else _texts(attributes[i], cells, i)
            for i in labels
        ]
        coded = [a.name for a in chosen if a.kind == NOMINAL]
        return declared_target(_names(chosen), values, source, where, coded)
    if len(chosen) == 1 and chosen[0].kind == HIERARCHICAL:
        column = filled(chosen[0].name, _texts(chosen[0], cells, labels[0]))
        return hierarchical_target(chosen[0].hierarchy, column, source, where)
    columns = (_label_column(attributes[column], cells, column) for column in labels)
    has_classes = any(a.kind == NOMINAL and not _is_label(a) for a in chosen)
    if single:
        found = single_target(next(columns), source, coded=chosen[0].kind == NOMINAL)
    elif has_classes or source.target_type == MULTIOUTPUT:
        found = class_outputs(columns, source)
    else:
        # With ? for unknown, a declared {-1,1} can only mean no and yes.
        signed = all(a.kind == NOMINAL and len(a.values) == 2 for a in chosen)
        found = label_matrix(columns, source, where, signed=signed)
    return found | {"label_names": _names(chosen)}


def _label_column(attribute: Attribute, cells: Any, column: int) -> LabelColumn:
    if attribute.kind == NUMERIC:
        return numeric_column(attribute.name, _column(cells, column))
    if attribute.kind == NOMINAL:
        return LabelColumn(attribute.name, _codes(cells, column), attribute.values)
    raise FileError(
        f"The label {shown(attribute.name)} is of type {attribute.kind}, but must be nominal or "
        "numeric. Check labels=."
    )


def _features(
    attributes: list[Attribute], cells: Any, columns: list[int], source: Source
) -> dict[str, Any]:
    source = with_exact_names(source, _names(attributes))
    given = {*source.text, *source.categories}
    named = given | {attribute.name for attribute in attributes if attribute.kind == STRING}
    strings = {attributes[i].name: i for i in columns if attributes[i].name in named}
    numbers = [i for i in columns if attributes[i].name not in named]
    X, names = _one_hot([attributes[i] for i in numbers], cells[:, numbers])
    if source.features is not None:
        X, names = _with_wanted_values(X, names, attributes, cells, source)
    order = every = [*names, *strings]
    if source.features is not None:
        chosen = find_columns(every, source.features, "features")
        order = [every[i] for i in chosen]
        strings = {every[i]: strings[every[i]] for i in chosen if i >= len(names)}
        kept = [i for i in chosen if i < len(names)]
        X, names = X[:, kept], [names[i] for i in kept]
    if not names and not strings:
        raise FileError("No attribute is left as a feature.")
    if not strings:
        return {"data": X, "feature_names": names}
    if sparse.issparse(X) and X.shape[1] > _MAX_DENSE_COLUMNS:
        raise FileError(
            f"A sparse matrix cannot hold the strings of {listed(list(strings))}. Leave them out "
            "with drop=, or read them alone with features=."
        )
    frame = require("pandas", "pandas").DataFrame(as_dense(X), columns=names)
    for name, column in strings.items():
        frame[name] = text_or_category(name, _texts(attributes[column], cells, column), source)
    return {"data": frame[order], "feature_names": order, "named": given}


def _with_wanted_values(
    X: Any, names: list[str], attributes: list[Attribute], cells: Any, source: Source
) -> tuple[Any, list[str]]:
    """Add the columns of values that the training file declared otherwise, or stored densely."""
    nominal = {
        attribute.name: i for i, attribute in enumerate(attributes) if attribute.kind == NOMINAL
    }
    extra, present = {}, {*names, *source.text, *source.categories}
    for wanted in as_list(source.features):
        name, equals, value = str(wanted).partition("=")
        if wanted not in present and name in nominal:
            values = attributes[nominal[name]].values
            if equals or set(values) <= {"0", "1"}:
                matches = [
                    *(each == (value or "1") for each in values),
                    np.nan if len(values) <= 2 else 0,
                ]
                extra[wanted] = np.array(matches, dtype=float)[_codes(cells, nominal[name])]
    if not extra:
        return X, names
    block = np.column_stack(list(extra.values()))
    X = sparse.hstack([X, block], format="csr") if sparse.issparse(X) else np.hstack([X, block])
    return X, [*names, *extra]


def _one_hot(attributes: list[Attribute], cells: Any) -> tuple[Any, list[str]]:
    """Give each value of a nominal attribute a 0/1 column; two values share one.

    In a sparse file the first value gets none, since that column would be dense.
    """
    skipped = int(sparse.issparse(cells))
    names: list[str] = []
    starts = np.zeros(len(attributes), dtype=np.intp)
    for index, attribute in enumerate(attributes):
        starts[index], values = len(names), attribute.values
        if values in ([], ["0", "1"]):
            names.append(attribute.name)
        else:
            own_column = values[-1:] if len(values) <= 2 else values[skipped:]
            names.extend(f"{attribute.name}={value}" for value in own_column)
    spread = np.array([len(attribute.values) > 2 for attribute in attributes], dtype=bool)
    if not spread.any():
        return (cells.tocsr() if skipped else np.ascontiguousarray(cells)), names

    if not skipped and len(names) - len(attributes) <= _MAX_DENSE_COLUMNS:
        owners = np.repeat(np.arange(len(attributes)), np.diff(starts, append=len(names)))
        X, is_code = cells.take(owners, axis=1), spread[owners]
        # A missing value equals no code, and so sets none of its attribute's columns.
        X[:, is_code] = X[:, is_code] == (np.arange(len(names)) - starts[owners])[is_code]
        return X, names

    if skipped:
        stored = cells.tocoo()
        rows, columns, numbers = stored.row, stored.col, stored.data
    else:
        (rows, columns), numbers = np.indices(cells.shape).reshape(2, -1), cells.ravel()
    is_code = spread[columns]
    keep = np.where(is_code, numbers >= skipped, numbers != 0)
    rows, columns, numbers, is_code = (part[keep] for part in (rows, columns, numbers, is_code))
    columns = starts[columns] + np.where(is_code, numbers - skipped, 0).astype(np.intp)
    entries = np.where(is_code, 1.0, numbers), (rows, columns)
    return sparse.csr_matrix(entries, shape=(cells.shape[0], len(names))), names


def _bags(
    attributes: list[Attribute], cells: Any, others: list[int], source: Source, rows: Rows
) -> dict[str, Any]:
    column = next(i for i in others if attributes[i].kind == RELATIONAL)
    bag = attributes[column]
    dropped = find_columns(_names([*attributes, *bag.children]), source.drop, "drop")
    id_column = column - 1
    unused = [attributes[i].name for i in others if i not in (id_column, column, *dropped)]
    if unused and not source.unlabelled:
        raise FileError(
            "Apart from the bags and their id, the file has the attributes "
            f"{listed(unused)}. Name them in labels= or in drop=."
        )
    instances, offsets = Rows(bag.children), [0]
    for text, number in zip(_texts(bag, cells, column), rows.line_numbers, strict=True):
        for line in filter(None, map(str.strip, text.split("\n"))):
            instances.add(line, number)
        if len(instances.line_numbers) == offsets[-1]:
            raise FileError("The bag is empty. Remove the row.", f"line {number}")
        offsets.append(len(instances.line_numbers))
    kept = [i for i in range(len(bag.children)) if i + len(attributes) not in dropped]
    found = _features(bag.children, instances.matrix(), kept, source)
    found["data"] = [by_position(found["data"])[start:end] for start, end in pairwise(offsets)]
    ids = attributes[id_column]
    # When the labels are not read, the attribute before the bag may be one of them.
    if id_column in others and not (source.unlabelled and ids.kind == NOMINAL and _is_label(ids)):
        numeric = ids.kind == NUMERIC
        found["bag_ids"] = _column(cells, id_column) if numeric else _texts(ids, cells, id_column)
    return found
