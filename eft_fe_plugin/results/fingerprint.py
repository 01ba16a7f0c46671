"""A short name for everything that goes into a piece of work, by which finished work is found again."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from fe_models.arrays import Array


def fingerprint(value: Any) -> str:
    """It changes whenever anything in ``value`` does: nested dataclasses, mappings, sequences and arrays."""
    arrays: list[Array] = []
    digest = hashlib.sha256(json.dumps(_plain(value, arrays), default=str).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


def _plain(value: Any, arrays: list[Array]) -> Any:
    """The JSON form of ``value``. Its arrays are appended to ``arrays``, and named by their position."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if is_dataclass(value):
        parts = {field.name: _plain(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": type(value).__name__, "fields": parts}
    if isinstance(value, Mapping):
        return _plain(list(value.items()), arrays)
    if isinstance(value, tuple | list):
        return [_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value
