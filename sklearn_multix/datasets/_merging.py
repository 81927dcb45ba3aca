"""Tables with several rows for one sample: a row for each of its labels, or for each annotator."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.censoring import split_bound, split_bounds, with_bounds
from .._data.labels import UNKNOWN
from .._data.matrices import membership
from .._data.targets import MULTILABEL
from .._memory import check_fits
from ..metrics._kinds import CONTINUOUS, SOFT
from ._cells import distinct, filled, objects, strings
from ._columns import as_list, find_columns, listed, loosely
from ._features import Entries, mostly
from ._label_matrix import count, dense
from ._sheets import NUMBER, Sheet
from ._smiles import looks_like_smiles
from ._source import FileError, Source
from ._tags import in_order
from ._targets import LabelColumn, is_label_value
from ._text import are_phrases

# Prodigy's verdicts on a proposed label.
_VERDICTS = {"accept": "1", "reject": "0", "ignore": "?"}

Chosen = list[tuple[str, Entries]]
ReadTarget = Callable[[Sheet, list[str], bool, Source], dict[str, Any]]


class Samples:
    """Which rows of a sheet belong together. Samples are in the order of their first rows."""

    def __init__(self, sheet: Sheet, source: Source) -> None:
        self.sheet, self.source = sheet, source
        self.id, self.annotator = map(self._find, ("sample_id", "annotator"))
        self.of_row = self._codes(self.id) if self.id else np.arange(len(sheet.numbers))
        self.first = np.unique(self.of_row, return_index=True)[1]

    def features(self, chosen: Chosen, labels: list[str]) -> tuple[Sheet, Chosen]:
        """Return a sheet with a row for each sample, and those of the columns that describe it."""
        source, columns, varying = self.source, {}, []
        options = source.features, source.text, source.categories, source.smiles
        named = {loosely(str(name)) for option in options for name in as_list(option)}
        for name, entries in chosen:
            cells, is_named = self.sheet.columns[name], bool(entries) or loosely(name) in named
            if not is_named and (name == self.annotator or (name == self.id and _is_code(cells))):
                continue
            # A tool may write the text in only one of a sample's rows.
            column = filled(name, cells)
            rows, first = np.flatnonzero(column.codes >= 0), self.first.copy()
            first[self.of_row[rows[::-1]]] = rows[::-1]
            differing = rows[column.codes[rows] != column.codes[first][self.of_row[rows]]]
            if len(labels) == 1 and not is_named:
                _check_no_verdicts(name, column.values, labels[0], varies=bool(len(differing)))
            if not len(differing):
                columns[name] = cells[first]
            elif is_named:
                raise FileError(
                    f"The feature {name!r} differs from an earlier row with the same {self.id!r}. "
                    "Correct the cell, or leave the column out with drop=.",
                    self.sheet.where(int(differing[0])),
                )
            else:
                varying.append(name)
        problem = f"These columns differ among the rows of one {self.id!r}: {listed(varying)}."
        if not columns:
            raise FileError(f"No column is left as a feature. {problem * bool(varying)}")
        if varying:
            warnings.warn(
                f"{problem} They are left out. If one says who labelled, name it in annotator=; "
                "if it holds the labels' values, name it second in labels=.",
                stacklevel=2,
            )
        numbers = [self.sheet.numbers[row] for row in self.first]
        merged = self.sheet._replace(columns=self.sheet.columns | columns, numbers=numbers)
        return merged, [each for each in chosen if each[0] in columns]

    def target(self, names: list[str], read: ReadTarget) -> dict[str, Any]:
        """Return each sample's labels. ``read`` gives those of each row."""
        source, columns = self.source, [filled(n, self.sheet.columns[n]) for n in names]
        if source.target_type not in ("auto", SOFT, CONTINUOUS):
            raise FileError(
                "sample_id= merges labels, votes and numbers, not several columns of classes. "
                "Choose one column with labels=."
            )
        own = {"sample_id": self.id, "annotator": self.annotator, "sample_of_row": self.of_row}
        if len(names) == 2 and _are_names(columns[0]) and _are_values(columns[1].values, source):
            return self._pivoted(names[0], names[1], read) | own
        found = read(self.sheet, names, False, _for_rows(source, columns))
        if found["target_type"] != MULTILABEL:
            cells = found["target"].reshape(len(self.of_row), -1)
            rows, labels = np.indices(cells.shape).reshape(2, -1)
            return found | self._averaged(rows, labels, cells.ravel(), cells.shape[1]) | own
        Y = sparse.csr_array(found["target"])
        if self.annotator:
            pairs = np.column_stack([self.of_row, self._codes(self.annotator)])
            pairs, ballots = np.unique(pairs, axis=0, return_inverse=True)
            Y, samples = _united(Y, ballots.ravel()), pairs[:, 0]
        elif self._lists_labels(Y, found):
            return found | {"target": _united(Y, self.of_row)} | own
        else:
            samples = self.of_row
        ones, unknown = (dense(membership(samples) @ cells) for cells in (Y == 1, Y == UNKNOWN))
        return found | self._voted(ones, np.bincount(samples)[:, None] - unknown) | own

    def _find(self, option: str) -> str | None:
        """Find an option's column. A later file may lack it, and then has a row for each sample."""
        names, like, wanted = list(self.sheet.columns), self.source.like, vars(self.source)[option]
        is_inherited = like is not None and like.options.get(option) == wanted
        if wanted is None or (is_inherited and loosely(wanted) not in map(loosely, names)):
            return None
        return names[find_columns(names, wanted, option)[0]]

    def _codes(self, name: str) -> np.ndarray:
        ids = strings(self.sheet.columns[name])
        if (ids == "").any():
            place = self.sheet.where(int((ids == "").argmax()))
            raise FileError(f"The id in {name!r} is blank. Give one in every row.", place)
        return distinct(ids)[0]

    def _lists_labels(self, Y: Any, found: dict[str, Any]) -> bool:
        """Return whether each row names one of a sample's labels.

        Votes would name a label twice.
        """
        are_names = isinstance(found["labels"], str) and found["labels"] not in found["label_names"]
        are_names = are_names and bool(found.get("tag_separator", True))
        if self.source.target_type == SOFT or not are_names or count(Y == 1, axis=1).max() > 1:
            return False
        n_repeats = (Y == 1).sum() - (membership(self.of_row) @ (Y == 1)).nnz
        return bool(n_repeats <= (len(self.of_row) - len(self.first)) / 10)

    def _pivoted(self, name: str, value: str, read: ReadTarget) -> dict[str, Any]:
        """Read a table in which one column names a label, and another gives its value."""
        column, cells = filled(name, self.sheet.columns[name]), self.sheet.columns[value]
        if cells.dtype == object:
            cells = objects(_VERDICTS.get(cell.lower(), cell) for cell in strings(cells))
        source = _for_rows(replace(self.source, like=None), [filled(value, cells)])
        found = read(self.sheet._replace(columns={value: cells}), [value], False, source)
        values, rows = dense(found["target"]).ravel(), np.flatnonzero(column.codes >= 0)
        if found["target_type"] == MULTILABEL:
            values = np.where(values == UNKNOWN, np.nan, values)
            if source.blank is None and not (values == 0).any() and self.source.like is None:
                raise FileError(
                    f"{value!r} never marks a label as absent, so a label that has no row is "
                    "ambiguous. Pass blank='absent' if it is absent, or blank='unknown'."
                )
        names = in_order(column.values)
        place = {label: at for at, label in enumerate(names)}
        labels = np.array([place[label] for label in column.values])[column.codes[rows]]
        merged = self._averaged(rows, labels, values[rows], len(names))
        return found | merged | {"label_names": names, "labels": [name, value]}

    def _averaged(
        self, rows: np.ndarray, labels: np.ndarray, cells: np.ndarray, n_labels: int
    ) -> dict[str, Any]:
        """Average the cells of each sample and label. A bound stands only if nothing else does."""
        shape, (values, sides) = (len(self.first), n_labels), split_bounds(cells)
        check_fits(32 * shape[0] * n_labels, "A table of all samples and labels", "Split the file.")
        places = self.of_row[rows] * n_labels + labels
        exact = ~np.isnan(values) & (sides == 0)
        sums, counts = (
            np.bincount(places[exact], weights, shape[0] * n_labels).reshape(shape)
            for weights in (values[exact], None)
        )
        if self.source.target_type != CONTINUOUS:
            return self._voted(sums, counts.clip(self.source.blank == "absent"))
        means = np.where(counts, sums / counts.clip(1), np.nan)
        merged_sides = np.zeros(shape, dtype=np.int8)
        bounds = np.flatnonzero((sides != 0) & (counts.flat[places] == 0))
        means.flat[places[bounds]] = values[bounds]
        merged_sides.flat[places[bounds]] = sides[bounds]
        Y = with_bounds(means, merged_sides)
        return {"target": Y[:, 0] if n_labels == 1 else Y}

    def _voted(self, ones: np.ndarray, votes: np.ndarray) -> dict[str, Any]:
        """Return the share of each cell's votes, or their majority for a model of hard labels."""
        shares, like = np.where(votes, ones / votes.clip(1), np.nan), self.source.like
        is_hard = votes.max() <= 1 or (like is not None and like.target_type == MULTILABEL)
        if is_hard and self.source.target_type != SOFT:
            Y = np.select([shares > 0.5, shares < 0.5], [1, 0], UNKNOWN).astype(np.int8)
            return {"target": Y, "target_type": MULTILABEL}
        weights = votes.sum(axis=1) / (votes > 0).sum(axis=1).clip(1)
        return {
            "target": shares,
            "target_type": SOFT,
            "sample_weight": weights if np.ptp(weights) else None,
        }


def _for_rows(source: Source, columns: list[LabelColumn]) -> Source:
    """Return the options that read one row's labels, which are hard unless they hold fractions."""
    values = [value for column in columns for value in column.values]
    are_shares = not any(map(_are_names, columns)) and not all(map(is_label_value, values))
    if source.target_type == CONTINUOUS or (source.target_type == SOFT and are_shares):
        return source
    like = source.like
    like = like._replace(target_type=MULTILABEL) if like and like.target_type else like
    return replace(source, target_type="auto", like=like)


def _are_names(column: LabelColumn) -> bool:
    """Return whether most cells are names, so that a stray word among votes does not decide it."""
    words = [split_bound(loosely(value))[0].replace(",", ".") for value in column.values]
    flags = [not (is_label_value(word) or re.fullmatch(NUMBER, word)) for word in words]
    return bool(flags) and mostly(column, flags)


def _are_values(values: Any, source: Source) -> bool:
    return source.declared or all(is_label_value(v) or v.lower() in _VERDICTS for v in values)


def _is_code(cells: np.ndarray) -> bool:
    """Return whether an id says nothing itself, unlike a text or molecule that is its own id."""
    values = distinct(cells)[1]
    return not (are_phrases(dict.fromkeys(values, 1)) or looks_like_smiles("", values))


def _check_no_verdicts(name: str, values: Any, label: str, *, varies: bool) -> None:
    words = {value.lower() for value in values}
    if ("reject" in words and words <= _VERDICTS.keys()) or (
        varies and all(map(is_label_value, words))
    ):
        raise FileError(
            f"The column {name!r} seems to say whether each row's {label!r} applies. If so, pass "
            f"labels={[label, name]}; otherwise leave it out with drop=."
        )


def _united(Y: Any, groups: np.ndarray) -> Any:
    """Give each group the labels of any of its rows.

    A cell is unknown if it is so in all of them.
    """
    members = membership(groups)
    unknown = sparse.coo_array(members @ (Y == UNKNOWN))
    unknown.data = unknown.data == np.bincount(groups)[unknown.row]
    return (members @ (Y == 1) > 0).astype(np.int8) - unknown.tocsr().astype(np.int8)
