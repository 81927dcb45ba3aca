"""Which step reads each part of a raw ``X``: the user's ``encoder``, or what its cells call for."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import validate_data

from .._data.bag_files import BagFile
from .._data.categories import as_codes, find_categories, holds_objects, holds_words
from .._data.containers import check_table
from .._data.identifiers import check_identifiers, is_path
from .._data.views import resolve_views
from .._duck import by_position, has_shape, is_estimator, is_frame, is_missing, is_torch, shape_of
from .._sklearn import num_samples, safe_indexing
from ..datasets import ImageEncoder, MoleculeEncoder, TextEncoder, TextVectorizer
from ..datasets._columns import listed
from ..datasets._encoder import PretrainedEncoder
from ..datasets._pictures import is_image
from ..datasets._smiles import looks_like_smiles
from ..datasets._steps import CategoryEncoder, NumberPreprocessor
from ..datasets._text import are_phrases
from .columns import Block, RawColumns, as_table, instances_of, naming_bags
from .trained import TorchEncoder, TunedEncoder

_KINDS = {
    TextEncoder: "text",
    TextVectorizer: "text",
    ImageEncoder: "images",
    MoleculeEncoder: "SMILES",
}
_CELLS_SEEN = 1000


@dataclass(frozen=True)
class RawOptions:
    """The parameters ``encoder`` and ``fine_tune``.

    With ``keeps_frozen``, as in a blend, an encoder that trains also gives the features that it had
    before. Its trained features then come last, and belong to no view.
    """

    encoder: Any = None
    fine_tune: bool = False
    keeps_frozen: bool = False

    @property
    def trains(self) -> bool:
        return self.fine_tune or any(is_torch(step, "nn.Module") for step in self._given)

    @property
    def _given(self) -> list[Any]:
        values = self.encoder.values() if isinstance(self.encoder, Mapping) else [self.encoder]
        return [step for value in values for step in _listed(value)]

    def fit(
        self, X: Any, form: str, views: Any, phrases: Sequence[str]
    ) -> tuple[RawColumns, Any] | None:
        """Return the fitted reader and the features, or None if ``X`` needs no such reading.

        The n-grams of the ``phrases`` join any vocabulary.
        """
        self._check(views)
        if isinstance(views, ColumnTransformer) or (self.encoder is None and _is_plain(X)):
            return None
        bags = form != "matrix" and views is None and self._holds_bags(X, form)
        table, offsets = instances_of(X) if bags else (X, None)
        if (raw := self._unfitted(table, views, bags)) is None:
            return None
        table = table if raw.n_features is None else as_table(_with_shape(table))
        parts = []
        for block in raw.blocks:
            own = {"phrases": phrases} if isinstance(block.step, TextVectorizer) else {}
            with naming_bags(offsets):
                parts.append(block.step.fit_transform(block.select(table), **own))
        raw = raw.measured(parts)
        n_trained = sum(block.width for block in raw.blocks if block.is_trained)
        raw = replace(raw, n_tuned=self.keeps_frozen * n_trained)
        return raw, raw.joined(parts, offsets)

    def _check(self, views: Any) -> None:
        if odd := [s for s in self._given if not (is_torch(s, "nn.Module") or is_estimator(s))]:
            raise ValueError(
                "encoder takes a torch module, a transformer such as TextEncoder(name), or a dict "
                f"of them by column or view; got {odd[0]!r}."
            )
        if self.fine_tune and not any(isinstance(s, PretrainedEncoder) for s in self._given):
            raise ValueError(
                "fine_tune=True trains a pretrained encoder, and there is none. Give a TextEncoder "
                "or an ImageEncoder as the encoder."
            )
        if self._given and isinstance(views, ColumnTransformer):
            raise ValueError("With an encoder, give views as a dict of columns, not a transformer.")

    def _holds_bags(self, X: Any, form: str) -> bool:
        if is_frame(X) or sparse.issparse(X) or not num_samples(X):
            return False
        first = by_position(X)[0]
        if is_frame(first) or isinstance(first, BagFile):
            return True
        if is_torch(self.encoder, "nn.Module"):
            return form == "bags" or not TorchEncoder.of(self.encoder, X).reads(X)
        if isinstance(self.encoder, ImageEncoder):
            return isinstance(first, list | tuple) or np.ndim(first) in (1, 4)
        if len(shape_of(X)) > 1 or np.ndim(first) != 1:
            return False
        # Rows of strings that are all of one length could as well be a table.
        are_strings = all(isinstance(cell, str) for cell in first)
        return are_strings and (form == "bags" or len(set(map(len, X))) > 1)

    def _unfitted(self, X: Any, views: Any, bags: bool) -> RawColumns | None:
        by_name = isinstance(self.encoder, Mapping)
        is_module = is_torch(self.encoder, "nn.Module")
        if not (by_name or views or is_frame(X)) and (is_module or not _is_table(X, self.encoder)):
            kind = None if is_module else _kind_of("", _first_cells(X), alone=True)
            if self.encoder is None and kind is None:
                return None
            blocks = list(self._blocks(X, self.encoder, Block(None, None, None, kind)))
            return RawColumns(self._ordered(blocks), None, None, bags, None)
        if not _is_table(X, None):
            raise ValueError("With views, or a dict as the encoder, X must be a table of columns.")
        X = _with_shape(X)
        if self.encoder is None and not holds_objects(X):
            return None
        validate_data(checker := BaseEstimator(), X, skip_check_array=True)
        names, width = vars(checker).get("feature_names_in_"), X.shape[1]
        views = None if views is None else resolve_views(views, width, names)
        chosen, table = self._by_column(views, names, width), as_table(X)
        blocks = [
            block
            for view, columns in (views or {None: range(width)}).items()
            for block in self._view_blocks(table, view, list(map(int, columns)), chosen)
        ]
        kinds = {block.kind for block in blocks}
        if not self._given and kinds <= {"numbers", "categories"}:
            return None
        if self._given and not chosen and (kind := _KINDS.get(type(self._given[0]))) not in kinds:
            raise ValueError(
                f"No column of X holds {kind or 'what the encoder is known to read'}. Leave out "
                "the encoder, or name its column in a dict: encoder={'column': encoder}."
            )
        check_table(table, "model")
        for block in blocks if is_frame(table) else ():
            if isinstance(block.step, NumberPreprocessor | CategoryEncoder):
                # These columns pass the checks for ids that those of a plain table do.
                own = safe_indexing(table, block.columns, axis=1)
                check_identifiers(as_codes(own, find_categories(own, own), own), own)
        return RawColumns(self._ordered(blocks), width, names, bags, views)

    def _by_column(self, views: Any, names: Any, width: int) -> dict[tuple[str, Any], Any]:
        """Return the encoders of a dict, each under ("view", name) or ("column", position)."""
        if not isinstance(self.encoder, Mapping):
            is_module = is_torch(self.encoder, "nn.Module")
            return {("view", view): self.encoder for view in views or [None] if is_module}
        known = {n: ("column", at) for at, n in enumerate(range(width) if names is None else names)}
        known |= {view: ("view", view) for view in views or ()}
        if strangers := [key for key in self.encoder if key not in known]:
            raise ValueError(
                f"encoder names {strangers[0]!r}, which is no column or view. There are "
                f"{listed(list(known))}."
            )
        return {known[key]: value for key, value in self.encoder.items()}

    def _view_blocks(self, X: Any, view: Any, columns: list[int], chosen: Any) -> Iterator[Block]:
        whole = chosen.get(("view", view))
        if is_torch(whole, "nn.Module"):
            yield from self._blocks(X, whole, Block(None, columns, view, "numbers"))
            return
        plain: dict[str, list[int]] = {"numbers": [], "categories": []}
        for at in columns:
            kind = _column_kind(X, at) if is_frame(X) else "numbers"
            given = chosen.get(("column", at), whole)
            if given is None and not chosen and kind in [_KINDS.get(type(g)) for g in self._given]:
                given = self.encoder
            if given is None and kind in plain:
                plain[kind].append(at)
            else:
                place = Block(None, [at] if kind == "numbers" else at, view, kind)
                yield from self._blocks(X, given, place)
        # Raw numbers would dwarf the other features, which are of about unit length.
        steps = NumberPreprocessor(impute=False, scale=True), CategoryEncoder()
        pairs = zip(steps, plain.items(), strict=True)
        yield from (Block(step, at, view, kind) for step, (kind, at) in pairs if at)

    def _blocks(self, X: Any, given: Any, place: Block) -> Iterator[Block]:
        """Yield a block in this ``place`` for each step. A list of steps is taken as it is."""
        steps, kind = _listed(given), place.kind
        if given is None and kind not in ("text", "SMILES"):
            raise ValueError(
                f"X holds {kind}, which need an encoder. Pass encoder=ImageEncoder(name) for "
                "images, or a torch module for arrays; or drop the column."
            )
        if given is None:
            steps = [TextVectorizer() if kind == "text" else MoleculeEncoder()]
        elif isinstance(given, TextEncoder) and (self.keeps_frozen or not self.fine_tune):
            steps = [given, TextVectorizer()]
        for step in steps:
            block = replace(place, kind=_KINDS.get(type(step), kind))
            if isinstance(block.columns, list) and type(step) in _KINDS:
                # A column of texts that are all blank or digits.
                block = replace(block, columns=block.columns[0])
            is_module = is_torch(step, "nn.Module")
            trains = is_module or (self.fine_tune and isinstance(step, PretrainedEncoder))
            build = partial(TorchEncoder.of, X=block.select(X)) if is_module else clone
            if self.keeps_frozen or not trains:
                yield replace(block, step=build(step))
            if trains:
                own = build(step) if is_module else TunedEncoder(clone(step), {})
                yield replace(block, step=own, is_trained=True)

    def _ordered(self, blocks: list[Block]) -> list[Block]:
        """Share out the vocabulary, and put a blend's trained blocks last."""
        vectorizers = [block.step for block in blocks if isinstance(block.step, TextVectorizer)]
        for step in vectorizers:
            step.max_features = step.max_features and max(step.max_features // len(vectorizers), 1)
        if not self.keeps_frozen:
            return blocks
        frozen = [block for block in blocks if not block.is_trained]
        return [*frozen, *(replace(block, view=None) for block in blocks if block.is_trained)]


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _is_plain(X: Any) -> bool:
    """Return whether ``X`` is numbers at a glance, or no sequence at all."""
    is_numbers = isinstance(X, np.ndarray) and X.dtype.kind not in "OU"
    return is_numbers or sparse.issparse(X) or not isinstance(X, Sized) or isinstance(X, str)


def _is_table(X: Any, encoder: Any) -> bool:
    if has_shape(X) or not num_samples(X):
        return len(shape_of(X)) == 2
    return not isinstance(encoder, ImageEncoder) and np.ndim(next(iter(X))) == 1


def _with_shape(X: Any) -> Any:
    return X if has_shape(X) else np.array(X, dtype=object)


def _first_cells(column: Any) -> list[Any]:
    known = (c for c in column if not is_missing(c) and not (isinstance(c, str) and not c))
    return list(islice(known, _CELLS_SEEN))


def _column_kind(X: Any, at: int) -> str:
    column = nw.from_native(X, eager_only=True)[:, at]
    if isinstance(column.dtype, nw.Categorical | nw.Enum):
        return "categories"
    if column.dtype.is_numeric() or column.dtype in (nw.Boolean, nw.Unknown):
        return "numbers"
    cells = _first_cells(column.to_list())
    if kind := _kind_of(str(column.name), cells, alone=False):
        return kind
    return "categories" if holds_words(np.array(cells, dtype=object)) else "numbers"


def _kind_of(name: str, cells: list[Any], *, alone: bool) -> str | None:
    """Say what the cells hold, unless numbers or categories. Strings ``alone`` are neither."""
    if not cells or sparse.issparse(cells[0]):
        return None
    if not all(isinstance(cell, str) for cell in cells):
        is_array = not alone and np.ndim(cells[0]) > 0
        is_picture = (not alone or np.ndim(cells[0]) == 0) and is_image(cells[0])
        return "images" if is_picture else "arrays" if is_array else None
    if all(map(is_image, cells)):
        return "images"
    distinct = Counter(cells)
    if looks_like_smiles(name, list(distinct)):
        return "SMILES"
    is_text = alone or are_phrases(distinct)
    return "text" if is_text and not all(map(is_path, distinct)) else None
