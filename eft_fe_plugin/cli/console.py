"""What the command prints. Findings go to standard output, and everything else to standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

MOST_ROWS = 60


def show(outcome: Any, as_json: bool = False, rows: Sequence[Mapping[str, str]] | None = None) -> None:
    for note in getattr(outcome, "notes", ()):
        print(f"note: {note}", file=sys.stderr)
    if as_json:
        sys.stdout.buffer.write(outcome.as_json().encode() + b"\n")
        return
    show_table(outcome.table() if rows is None else rows)
    print("\n".join(outcome.findings()))


def show_table(rows: Sequence[Mapping[str, str]]) -> None:
    if not rows:
        return
    from rich.console import Console
    from rich.table import Table

    table = Table(*rows[0], box=None, pad_edge=False)
    for row in rows[:MOST_ROWS]:
        table.add_row(*row.values())
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 250).print(
        table
    )
    print(f"and {len(rows) - MOST_ROWS} more rows\n" if len(rows) > MOST_ROWS else "")


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left, on a terminal or in a log."""
    from tqdm import tqdm

    terminal = sys.stderr.isatty()
    with tqdm(
        desc="solving",
        unit=" scenarios",
        leave=not terminal,
        delay=1 if terminal else 5,
        mininterval=0.2 if terminal else 5,
        smoothing=0.05,
    ) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
