"""Writing files whole or not at all, and only over our own."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fe_models.errors import InputError

MANIFEST = ".eft-fe.json"  # which job wrote which file in an output folder


def check_format(found: object, known: int) -> None:
    if found != known:
        raise InputError(
            f"its format is {found}, but this release reads format {known}; upgrade eft-fe-plugin"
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
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield scratch
        replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


class Folder:
    """An output folder. A job's files appear together, and replace only what an earlier job wrote there."""

    def __init__(self, path: str | Path, job: str, expected: Iterable[str] = ()) -> None:
        self.path, self.job = Path(path), job
        if any(place.exists() and not place.is_dir() for place in (self.path, *self.path.parents)):
            raise InputError(f"{self.path} is a file or lies under one; give a folder with -o")
        self._check(expected)

    @property
    def journal(self) -> Path:
        return self.path / f".eft-fe-{self.job}-solved"

    @property
    def _owners(self) -> dict[str, str]:
        manifest = self.path / MANIFEST
        try:
            return dict(json.loads(manifest.read_bytes())["files"]) if manifest.exists() else {}
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{manifest} is damaged; choose another folder with -o") from None

    def _check(self, names: Iterable[str]) -> None:
        owners = self._owners
        for name in names:
            if os.path.lexists(self.path / name) and owners.get(name) != self.job:
                maker = f"eft-fe {owners[name]}" if name in owners else "something else"
                raise InputError(
                    f"{self.path / name} was written by {maker}; move it, or choose another folder"
                )

    def _record(self, owners: dict[str, str]) -> None:
        with atomic(self.path / MANIFEST) as scratch:
            scratch.write_text(json.dumps({"format": 1, "files": owners}, indent=1, sort_keys=True))

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder whose files move into place at the end. This job's older files then go."""
        stage = self.path / f".eft-fe-{self.job}-unfinished"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(parents=True)
        try:
            yield stage
            names, before = sorted(file.name for file in stage.iterdir()), self._owners
            self._check(names)
            self._record(owners := before | dict.fromkeys(names, self.job))
            for name in names:
                replace(stage / name, self.path / name)
            for name in [name for name, job in before.items() if job == self.job and name not in names]:
                (self.path / Path(name).name).unlink(missing_ok=True)
                del owners[name]
            self._record(owners)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
