"""How much memory reading a file will take, judged before it is read."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._memory import check_fits
from ._parquet import parquet_size
from ._source import DECOMPRESSORS

STREAMING_FORMATS = ("parquet", "libsvm", "csv", "jsonl", "fasttext")
# Bytes of memory for one of content. These are low, since a file that would fit must be read.
_COPIES = {"parquet": 2, "libsvm": 2, "csv": 2, "jsonl": 3, "fasttext": 3, "arff": 2, "matlab": 2}
_PROBE_BYTES = 2**22


class Footprint(NamedTuple):
    """Estimates of a file's content once it is unpacked. Only streaming formats have rows."""

    n_bytes: float = 0
    n_rows: float = 1


def footprint(path: Path, format: str) -> Footprint:
    # A file that cannot be read is for its reader to report.
    with suppress(Exception):
        if format == "parquet":
            return Footprint(*parquet_size(path))
        if format in ("npz", "excel") and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return Footprint(sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as raw:
            unpack = DECOMPRESSORS.get(path.suffix.lower())
            start = (unpack(raw) if unpack else raw).read(_PROBE_BYTES)
            times = path.stat().st_size / raw.tell()
        return Footprint(times * len(start), times * max(start.count(b"\n"), start.count(b"\r"), 1))
    return Footprint()


def check_readable(path: Path, format: str) -> None:
    """Refuse to read all of a file that memory cannot hold."""
    way_out = (
        "Split it. To train on all of it, use sklearn-multix fit --stream"
        if format in STREAMING_FORMATS
        else "Split it, or save it as Parquet or LIBSVM, which sklearn-multix fit can stream"
    )
    n_bytes = footprint(path, format).n_bytes * _COPIES.get(format, 1)
    check_fits(n_bytes, f"Reading all of {path}", f"{way_out}.")
