"""The text of APDL: commands with their fields, and the fixed-width blocks that follow some of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fe_models.errors import InputError

BLOCKS = {"NBLO", "EBLO", "CMBL", "ETBL", "RLBL", "SECB"}
WHOLE_LINE = re.compile(r"\s*(/com|/tit|/sti|c\*\*\*)", re.I)  # a dollar in these is text
STATEMENT = re.compile(r"(?:'[^']*'|[^$])+")
IGES = re.compile(r".{72}[SGDPT] *\d+\s*$")  # the solid model's header in a combined archive


class Command(NamedTuple):
    """``name`` is cut to four letters, as MAPDL reads it. ``text`` is as written, with any block."""

    line: int
    name: str
    fields: list[str]
    rows: list[list[str]]
    text: str


def commands(text: str) -> Iterator[Command]:
    lines, at = text.split("\n"), 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if IGES.match(line) or WHOLE_LINE.match(line):
            continue
        for part in filter(str.strip, STATEMENT.findall(line.partition("!")[0])):
            name, *fields = (field.strip() for field in part.upper().split(","))
            if "=" in name:
                name, fields = "*SET", [side.strip() for side in part.upper().split("=", 1)]
            start, rows = at, list[list[str]]()
            if name[:4] in BLOCKS:
                try:
                    rows, at = _block(name[:4], fields, lines, at)
                except (IndexError, ValueError):
                    raise InputError(
                        f"line {start}: the {name} is damaged or cut short; write the archive again"
                    ) from None
            name = name if name == "*ENDDO" else name[:4]
            yield Command(
                start,
                name,
                fields + [""] * (20 - len(fields)),
                rows,
                "\n".join([part.rstrip(), *lines[start:at]]),
            )


def _spans(line: str) -> list[tuple[int, int]]:
    """Where the fields of a Fortran format such as (3i9,6e21.13e3) lie."""
    spans, at = [], 0
    for item in line.strip(" ()").lower().split(","):
        found = re.match(r"\s*(\d{0,2})[iegfa](\d{1,2})", item)
        if not found:
            raise ValueError(line)
        for _ in range(int(found[1] or 1)):
            spans.append((at, at + int(found[2])))
            at += int(found[2])
    return spans


def _cut(line: str, spans: list[tuple[int, int]]) -> list[str]:
    line = line.rstrip()
    return [line[start:stop].strip() or "0" for start, stop in spans if start < len(line)]


def _block(name: str, fields: list[str], lines: list[str], at: int) -> tuple[list[list[str]], int]:
    """A block's rows of fields, and the line after it."""
    if name == "SECB":
        return [[f.strip() for f in lines[at + i].split(",")] for i in range(int(fields[0]))], at + int(
            fields[0]
        )
    spans, rows, at = _spans(lines[at]), [], at + 1
    if name == "CMBL":
        numbers: list[str] = []
        while len(numbers) < int(fields[2]):
            numbers += _cut(lines[at], spans)
            at += 1
        return [numbers], at
    if name == "RLBL":
        more, at = _spans(lines[at]), at + 1
        for _ in range(int(fields[0])):
            row, size, at = _cut(lines[at], spans), len(spans) - 2, at + 1
            while size < int(row[1]):
                row, size, at = row + _cut(lines[at], more), size + len(more), at + 1
            rows.append(row)
        return rows, at
    skipped = (
        max(sum(stop - start == spans[0][1] for start, stop in spans[:3]) - 1, 0) if name == "NBLO" else 0
    )
    while at < len(lines) and re.match(r"\s*(\d|!|$)", lines[at]):
        if lines[at].partition("!")[0].strip():
            rows.append(_cut(lines[at], spans[:1] + spans[1 + skipped :]))
        at += 1
    if at == len(lines) and str(len(rows)) not in fields[3:4]:
        raise IndexError
    return rows, at + bool(re.match(r"(?i)\s*(-1\b|n,(r5|unbl))", "".join(lines[at : at + 1])))


def write(name: str, *fields: object) -> str:
    """One command. Fields are our own labels and numbers, never a user's text."""
    return ",".join(
        [name, *(repr(float(f) + 0.0) if isinstance(f, float) else str(f) for f in fields)]
    ).rstrip(",")


def label(text: str) -> str:
    """A user's name, reduced to what cannot mean anything in APDL."""
    return re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_")[:28]
