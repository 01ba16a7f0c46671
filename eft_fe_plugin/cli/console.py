"""What the command prints. Findings go to standard output, and everything else to standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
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


def _bar(name: str, **style: Any) -> Any:
    """One with the time left, on a terminal or in a log. It shows only once its step has taken a while."""
    from tqdm import tqdm

    terminal = sys.stderr.isatty()
    timing = {"delay": 1, "mininterval": 0.2} if terminal else {"delay": 5, "mininterval": 5}
    return tqdm(desc=name, leave=not terminal, smoothing=0.05, **timing, **style)


@contextmanager
def step_bar(name: str, total: float) -> Iterator[Callable[[float], object]]:
    """For `fe_models.progress`."""
    with _bar(name, total=total * (1 + 1e-9), bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]") as bar:
        yield bar.update


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """For the scenarios of a job. Each batch of them gets a bar of its own, whose clock starts with it."""
    with ExitStack() as stack:
        bars: list[Any] = []

        def advance(done: int, total: int) -> None:
            if not done:
                bars.append(stack.enter_context(_bar("solving", total=total, unit=" scenarios")))
            bars[-1].update(done - bars[-1].n)
            if done == total:
                bars[-1].close()

        yield advance
