"""Writing a file whole or not at all."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from errno import EACCES, EDQUOT, EFBIG, ENOSPC, EPERM, EROFS
from pathlib import Path
from typing import Any
from uuid import uuid4

from fe_models.errors import InputError


def check_format(found: object, known: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise ValueError(found)
    if found > known:
        raise unknown_format(found, known)


def unknown_format(found: int, known: int) -> InputError:
    return InputError(
        f"its format is {found}, but this release reads formats up to {known}; upgrade eft-fe-plugin"
    )


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip("'")[:1] in tuple("=+-@\t\r") else text


def replace(source: Path, target: Path) -> None:
    try:
        os.replace(source, target)
    except PermissionError:
        raise OSError(f"{target} is open in another program or read-only; close it and run again") from None


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Name the place, and the mend, if the system refuses to write there."""
    try:
        yield
    except OSError as error:
        if error.errno in (ENOSPC, EDQUOT, EFBIG):
            raise OSError(
                f"{place}: the disk is full, or a quota is reached; make room and run again"
            ) from None
        if error.errno in (EACCES, EPERM, EROFS):
            raise InputError(f"{place} cannot be written ({error.strerror}); choose another place") from None
        raise


def check_writable(path: Path) -> None:
    """Make sure, before any long work, that a file can be made in the place of ``path``."""
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, so nothing can be written under it; choose another place")
    probe = folder / f".{uuid4().hex[:8]}"
    try:
        with writing_to(path.parent):
            probe.write_bytes(b"?")
    except FileNotFoundError:  # the system's own folders take no new files
        raise InputError(f"{path.parent} cannot be written; choose another place") from None
    finally:
        if os.path.exists(probe):
            probe.unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of ``path`` if the block succeeds."""
    scratch = path.with_name(f".{uuid4().hex[:8]}-{path.name}")
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """A NumPy archive, whole or not at all. It is packed in memory, as NumPy leaves a file open if the disk fills."""
    import numpy as np

    packed = io.BytesIO()
    np.savez(packed, **arrays)
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getbuffer())
