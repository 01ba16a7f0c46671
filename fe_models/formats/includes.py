"""The files that a deck reads in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fe_models.errors import InputError
from fe_models.text import read_text, reading

MOST_FILES = 5000  # read in all; a few files that each name the next several times would otherwise never end


class Files:
    """``texts`` are those of the deck and of each file that it has read."""

    def __init__(self, path: Path) -> None:
        self.path, self.texts = path, [read_text(path)]

    def included(self, name: str, place: str, chain: tuple[Path, ...]) -> tuple[Path, str]:
        """The file of this ``name``, from the folder of the deck or of the last file of the ``chain`` that led here.

        Decks often come from Windows, so letter case and the kind of slash do not matter.
        """
        found = (
            _existing(folder, name.strip().replace("\\", "/"))
            for folder in (self.path.parent, chain[-1].parent)
        )
        path = next(filter(None, found), None)
        if path is None:
            raise InputError(
                f"{place}: the included file {name.strip()[:120]!r} is missing; put it beside the deck"
            )
        if path.resolve() in (file.resolve() for file in chain):
            raise InputError(f"{place}: {path.name} includes itself; break the loop")
        if len(self.texts) > MOST_FILES:
            raise InputError(f"{place}: the deck reads more files than the limit of {MOST_FILES}")
        if not path.stat().st_size:
            return path, ""
        with reading(path):
            self.texts.append(read_text(path))
        return path, self.texts[-1]


def _existing(folder: Path, name: str) -> Path | None:
    path = Path("/") if name.startswith("/") else folder
    try:
        if (folder / name).is_file():
            return folder / name
        for part in filter(None, name.split("/")):
            alike = (entry for entry in sorted(path.iterdir()) if entry.name.lower() == part.lower())
            path = path / part if (path / part).exists() else next(alike, path / part)
        return path if path.is_file() else None
    except OSError, ValueError:
        return None


def place_of(file: str, line: int) -> str:
    """``file`` is the name of an included file, or empty for the deck itself."""
    return f"line {line} of {file}" if file else f"line {line}"


def names_its_line(error: InputError) -> bool:
    return str(error).startswith("line ")


@contextmanager
def at_line(place: str, entry: str) -> Iterator[None]:
    """Put a card or a keyword, and its place, before any complaint that does not name a line already."""
    try:
        yield
    except InputError as error:
        if names_its_line(error):
            raise
        raise InputError(f"{place}: {entry}: {error}") from None
