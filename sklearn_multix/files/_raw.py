"""The columns of a table that encoders read, and the files that its cells point to."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from ..bags import from_files
from ..datasets import load
from ..datasets._columns import as_list, find_columns, listed, loosely
from ..datasets._preprocessing import matrices
from ..datasets._smiles import looks_like_smiles
from ._targets import lists_tags, set_labels

log = logging.getLogger(__package__)


def images_and_molecules(
    tables: list[Any], texts: list[str], file: Any
) -> tuple[list[str], list[str]]:
    """Return which of a training file's columns of ``texts`` hold images, and which molecules."""
    images, declared, words = (
        {loosely(str(name)) for name in as_list(names)}
        for names in (file.images, file.options.get("smiles"), file.options.get("text"))
    )

    def holds_smiles(name: str) -> bool:
        cells = dict.fromkeys(cell for table in tables for cell in table[name] if cell)
        return loosely(name) not in words and bool(cells) and looks_like_smiles(name, list(cells))

    molecules = [name for name in texts if loosely(name) in declared or holds_smiles(name)]
    return [name for name in texts if loosely(name) in images], molecules


def follow_paths(dataset: Bunch, table: Path, images: Sequence[str], bags: str | None) -> None:
    """Make the paths of images absolute, or turn a manifest into its bags.

    Relative paths start at the folder of the ``table``.
    """
    folder = table.expanduser().absolute().parent
    if bags:
        dataset.data = from_files(dataset.data.iloc[:, 0], folder=folder)
    for part in matrices(dataset.data) if images else ():
        for name in (part.columns[at] for at in find_columns(list(part), images, "images")):
            paths = [cell and str(folder / Path(cell).expanduser()) for cell in part[name]]
            if lost := [(row, p) for row, p in enumerate(paths, 1) if p and not Path(p).is_file()]:
                raise ValueError(
                    f"{table}, row {lost[0][0]}: there is no image at {lost[0][1]}. {len(lost):,} "
                    "are missing in all. Correct the paths, or leave their cells blank."
                )
            part[name] = paths


def read_descriptions(path: str | Path, dataset: Bunch) -> dict[str, str]:
    """Read ``label,description`` lines. A tag that no row has joins the dataset's labels."""
    rows = load(path, [], features=[0, 1], text=[0, 1], header=False).data.to_numpy().tolist()
    has_header = rows[0][0].lower() in ("label", "tag", "class", "name")
    found = dict(rows[has_header and rows[0][0] not in dataset.label_names :])
    if lists_tags(dataset) and (new := [n for n in found if n not in dataset.label_names]):
        log.info(f"No row has {listed(new)}, which will be predicted from their descriptions")
        set_labels(dataset, [*dataset.label_names, *new])
    return {label: text for label, text in found.items() if text}
