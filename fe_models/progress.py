"""Long steps say how far they are. Nothing is shown unless a program asks for it, as the command does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

type Advance = Callable[[float], object]  # called with the work done since the last call
type Display = Callable[
    [str, float], AbstractContextManager[Advance]
]  # from a step's name and its whole work

_displays: list[Display] = [lambda name, total: nullcontext(lambda done: None)]


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """For the length of a block, and on all threads."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)


def hide() -> None:
    """From now on, as in a copy of the process."""
    _displays.append(_displays[0])


def step(name: str, total: float) -> AbstractContextManager[Advance]:
    """A block that does ``total`` work, in any unit."""
    return _displays[-1](name, total)


def each[Item](items: Iterable[Item], name: str, count: int) -> Iterator[Item]:
    """The ``count`` items, as one step."""
    with step(name, count) as advance:
        for item in items:
            advance(1)
            yield item
