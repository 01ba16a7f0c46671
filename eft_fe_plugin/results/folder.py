"""An output folder. One job at a time writes there, and replaces only files of its own that no one has changed."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from eft_fe_plugin.results.outputs import atomic, check_format, check_writable, replace, writing_to
from fe_models.errors import InputError

MANIFEST, FORMAT = ".eft-fe.json", 2
LOCK = ".eft-fe.lock"
REPORT, PARTNERS = "report.html", {"run", "place"}  # these two jobs both write one, and may share a folder
# What a report on a mesh may write beside itself.
PICTURES = (
    "mode_[0-9]*.png", "verdict.png", "detection.png", "smallest_loss.png", "localisation.png",
    "damaged_against_intact.png", "layout.png", "inside.png",
)  # fmt: skip


@dataclass(frozen=True)
class Entry:
    """What the manifest knows of one file.

    Attributes:
        digests: of its content. While it is being replaced, both the old and the new one are ours.
        source: stands for what it was made from, for a file that outlives the runs that do not write it.
    """

    job: str
    digests: list[str] = field(default_factory=list)
    source: str | None = None


class Folder:
    """Use it through `claimed`."""

    def __init__(self, path: Path, job: str) -> None:
        self.path, self.job = path, job
        self._digests: dict[tuple[Path, int, int], str] = {}

    @property
    def journal(self) -> Path:
        return self.path / f".eft-fe-{self.job}-solved"

    @property
    def shared(self) -> Path:
        """The journal of the solves that `PARTNERS` share."""
        return self.path / ".eft-fe-shared-solved"

    def name_of(self, name: str) -> str:
        """What this job's file is called here. Beside its partner's report, its own and its pictures take its name."""
        first = self._entries().get(REPORT)
        is_second = first is not None and {first.job, self.job} == PARTNERS
        return f"{self.job}-{name}" if is_second and name.endswith((".html", ".png")) else name

    def check(self, patterns: Iterable[str]) -> None:
        """Refuse if a file that matches one of these names may not be replaced."""
        present = os.listdir(self.path)
        self._check_names(
            name for pattern in map(self.name_of, patterns) for name in present if fnmatch(name, pattern)
        )

    def check_room(self, size: int, what: str) -> None:
        free = shutil.disk_usage(self.path).free
        if size > free:
            raise InputError(
                f"{self.path}: {what} needs {size / 1e6:,.1f} MB of disk, but {free / 1e6:,.1f} MB are free; "
                "make room, or choose another folder"
            )

    @contextmanager
    def staging(self, lasting: Mapping[str, str] | None = None) -> Iterator[Path]:
        """A scratch folder whose files move into place at the end. This job's older files then go.

        Args:
            lasting: names of files that are never deleted, each with what it would be made from now.
        """
        stage = self.path / f".eft-fe-{self.job}-unfinished"
        shutil.rmtree(stage, ignore_errors=True)
        try:
            with writing_to(self.path):
                stage.mkdir()
                yield stage
                self._publish(stage, lasting or {})
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def _publish(self, stage: Path, lasting: Mapping[str, str]) -> None:
        for file in list(stage.iterdir()):
            file.rename(stage / self.name_of(file.name))
        names, entries = sorted(file.name for file in stage.iterdir()), self._entries()
        self._check_names(names)
        new = {name: Entry(self.job, [self._digest(stage / name)], lasting.get(name)) for name in names}
        old = {name: [self._digest(self.path / name)] for name in names if (self.path / name).is_file()}
        self._record(
            entries | {name: Entry(self.job, new[name].digests + old.get(name, [])) for name in names}
        )
        for name in names:
            replace(stage / name, self.path / name)
        for name, entry in list(entries.items()):
            if entry.job != self.job or name in names:
                continue
            if name in lasting and entry.source == lasting[name]:
                continue
            if name in lasting:
                self._set_aside(name)
            elif self._is_unchanged(name, entry):
                (self.path / name).unlink()
            del entries[name]
        self._record(entries | new)

    def _set_aside(self, name: str) -> None:
        """A file from another study must not pass for this one's, and may have taken hours to make."""
        path = self.path / name
        if path.exists():
            free = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
            aside = next(other for other in free if not os.path.lexists(other))
            replace(path, aside)
            logging.getLogger("eft_fe_plugin").warning(
                f"note: {path} came from another study or release, and is now {aside.name}"
            )

    def _check_names(self, names: Iterable[str]) -> None:
        entries = self._entries()
        for name in names:
            if not os.path.lexists(self.path / name):
                continue
            entry = entries.get(name)
            if entry is None or entry.job != self.job:
                cause = f"was written by eft-fe {entry.job}" if entry else "was written by something else"
            elif not self._is_unchanged(name, entry):
                cause = "has been changed since eft-fe wrote it"
            else:
                continue
            raise InputError(f"{self.path / name} {cause}; move it, or choose another folder")

    def _is_unchanged(self, name: str, entry: Entry) -> bool:
        path = self.path / name
        return path.is_file() and not path.is_symlink() and self._digest(path) in entry.digests

    def _digest(self, path: Path) -> str:
        status = path.stat()
        key = path, status.st_size, status.st_mtime_ns
        if key not in self._digests:
            with path.open("rb") as file:
                self._digests[key] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digests[key]

    def _entries(self) -> dict[str, Entry]:
        manifest = self.path / MANIFEST
        if not manifest.exists():
            return {}
        try:
            stored = json.loads(manifest.read_bytes())
            check_format(stored["format"], FORMAT)
            files = {name: entry for name, entry in stored["files"].items() if name == Path(name).name}
            if stored["format"] == 1:
                return {name: self._migrated(name, job) for name, job in files.items()}
            return {name: Entry(**entry) for name, entry in files.items()}
        except InputError as error:
            raise InputError(f"{manifest}: {error}") from None
        except ValueError, LookupError, TypeError, AttributeError:
            raise InputError(f"{manifest} is damaged; choose another folder with -o") from None

    def _migrated(self, name: str, job: str) -> Entry:
        """Format 1 held only the job. It was written last, so a file that is newer than it has been changed."""
        path = self.path / name
        is_older = path.is_file() and path.stat().st_mtime_ns <= (self.path / MANIFEST).stat().st_mtime_ns
        return Entry(job, [self._digest(path)] if is_older else [])

    def _record(self, entries: Mapping[str, Entry]) -> None:
        files = {name: asdict(entry) for name, entry in entries.items()}
        with atomic(self.path / MANIFEST) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, "files": files}, indent=1, sort_keys=True))


@contextmanager
def claimed(output: str | Path, job: str, expected: Iterable[str]) -> Iterator[Folder]:
    """The folder, for this job alone until the block ends. Whatever would stop the job's files is found now.

    Args:
        expected: the names that the job may write, with wildcards.
    """
    path = Path(output)
    check_writable(path / MANIFEST)
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    with ExitStack() as stack:
        with writing_to(path):
            path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(path / LOCK, blocking=False))
            except Timeout:
                raise InputError(
                    f"another job is writing to {path}; wait for it to end, or choose another folder with -o"
                ) from None
        try:
            folder = Folder(path, job)
            folder.check(expected)
            yield folder
        finally:
            if new and os.listdir(path) == [LOCK]:  # a job that was refused leaves nothing behind
                stack.close()
                with suppress(OSError):
                    (path / LOCK).unlink(missing_ok=True)
                    for empty in new:
                        empty.rmdir()


@contextmanager
def claimed_if_given(output: str | Path | None, job: str, expected: Iterable[str]) -> Iterator[Folder | None]:
    with ExitStack() as stack:
        yield None if output is None else stack.enter_context(claimed(output, job, expected))


def report_of(job: str, output: Path) -> Path:
    """Where that job's report is in a folder."""
    return output / Folder(output, job).name_of(REPORT)
