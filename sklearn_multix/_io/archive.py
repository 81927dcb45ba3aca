"""A model file: a skops archive that names our classes by their public paths, and a manifest."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._migrations import FORMAT
from .trust import public_module

_MANIFEST, _SCHEMA = "sklearn_multix.json", "schema.json"

# At the level of compression that save uses, even zeros shrink by less than this.
_MOST_EXPANSION = 250
_ALWAYS_ALLOWED_BYTES = 2**24


def pack(content: bytes, manifest: dict[str, Any]) -> bytes:
    """Turn the bytes that skops wrote into those of a model file."""
    extra = {_MANIFEST: json.dumps({"format": FORMAT, **manifest})}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return _rewrite(archive, _public_schema(archive), extra, zipfile.ZIP_DEFLATED)


def is_model_file(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()
    return False


def unpack(content: bytes, path: Any) -> tuple[bytes, dict[str, Any]]:
    """Return the bytes for skops and the manifest, from a model file of any format so far."""
    foreign = ValueError(
        f"{path} is not a model that sklearn_multix.save wrote. If it is a pickle that you trust, "
        "open it with joblib.load."
    )
    if not b"PK".startswith(content[:2]):
        raise foreign
    limit = max(_ALWAYS_ALLOWED_BYTES, _MOST_EXPANSION * len(content))
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(entry.file_size for entry in archive.infolist()), limit)
            manifest = (
                json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else {}
            )
            version = manifest.get("format") if isinstance(manifest, dict) else None
            if isinstance(version, int) and version <= FORMAT:
                schema = _public_schema(archive)
                # Many arrays of the schema could each be read from one entry.
                reads = {
                    (node.get("__id__"), node["file"]) for node in _nodes(schema) if "file" in node
                }
                _check_size(sum(archive.getinfo(name).file_size for _, name in reads), limit)
                return _rewrite(archive, schema, {}, zipfile.ZIP_STORED), manifest
    except MemoryError as error:
        raise ValueError(f"{path} is too large to open: {error}") from None
    except ImportError as error:
        raise ValueError(f"{path} needs a library that is missing: {error}. Install it.") from error
    except Exception as error:
        raise ValueError(f"{path} is truncated or damaged. Copy or save it again.") from error
    if not isinstance(version, int):
        raise foreign
    raise ValueError(
        f"{path} is in format {version}, from a newer release than this one, which reads up to "
        f"format {FORMAT}. Upgrade sklearn-multix."
    )


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise MemoryError(
            f"it would expand to {size / 1e6:,.0f} MB, which is over {_MOST_EXPANSION} times its "
            "size and more than save ever compresses. Save the model again."
        )


def _public_schema(archive: zipfile.ZipFile) -> Any:
    schema = json.loads(archive.read(_SCHEMA))
    for node in _nodes(schema):
        node["__module__"] = public_module(node["__module__"], node["__class__"])
        if node["__loader__"] == "FunctionNode" and "content" in node:
            function = node["content"]
            function["module_path"] = public_module(function["module_path"], function["function"])
    return schema


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    waiting = [schema]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
            if isinstance(value.get("__loader__"), str):
                yield value


def _rewrite(archive: zipfile.ZipFile, schema: Any, extra: dict[str, str], method: int) -> bytes:
    buffer, texts = io.BytesIO(), {_SCHEMA: json.dumps(schema), **extra}
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as copy:
        for name in dict.fromkeys([*archive.namelist(), *texts]):
            copy.writestr(name, texts[name] if name in texts else archive.read(name))
    return buffer.getvalue()
