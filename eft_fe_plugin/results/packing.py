"""Nested dataclasses of arrays as plain JSON and a list of arrays, and back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fe_models.pairing import Array


def pack(value: Any, arrays: list[Array]) -> Any:
    """The JSON form of ``value``. Its arrays are appended to ``arrays`` and named by their position."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if is_dataclass(value):
        parts = {field.name: pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": type(value).__name__, "fields": parts}
    if isinstance(value, Mapping):
        return pack(list(value.items()), arrays)
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def unpack(packed: Any, arrays: Mapping[str, Array], types: Mapping[str, type]) -> Any:
    """Rebuild what `pack` took apart. Only the given ``types`` can be made."""
    if isinstance(packed, list):
        return tuple(unpack(item, arrays, types) for item in packed)
    if not isinstance(packed, dict):
        return packed
    if "array" in packed:
        return arrays[f"arr_{packed['array']}"]
    return types[packed["type"]](
        **{name: unpack(part, arrays, types) for name, part in packed["fields"].items()}
    )


def fingerprint(value: Any) -> str:
    """A name that changes whenever anything in ``value`` does."""
    arrays: list[Array] = []
    digest = hashlib.sha256(json.dumps(pack(value, arrays), default=str).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]
