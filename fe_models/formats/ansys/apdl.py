"""The text of APDL: commands with their fields, and the fixed-width blocks that follow some of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fe_models.errors import InputError
from fe_models.formats.includes import place_of

LOAD_BLOCKS = {"SFEB", "BFBL", "BFEB"}
BLOCKS = {"NBLO", "EBLO", "CMBL", "ETBL", "RLBL", "SECB", "DBLO", "*PRE", *LOAD_BLOCKS}
FORMATTED = {"*VWR", "*MWR", "*VRE", "*MSG"}  # the next line is their format
SPELT_OUT = ("*ENDDO", "*ENDIF", "*ELSEIF")  # four letters do not tell these from others
FIELDS = 20  # of a command, at least; those that it leaves out are blank
WHOLE_LINE = re.compile(r"\s*(/com|/tit|/sti|/axl|/sys|c\*\*\*)", re.I)  # a dollar in these is text
STATEMENT = re.compile(r"(?:'[^']*'|[^$])+")
UNCOMMENTED = re.compile(r"(?:'[^']*'|[^!])*")
ASSIGNMENT = re.compile(r"\s*[A-Z_%][\w%]*\s*(\([^=]*\))?\s*=")
IGES = re.compile(r".{72}[SGDPT] *\d+\s*$")  # the solid model's header in a combined archive
ROW = re.compile(r"\s*(\d|!|$)")
VALUES = re.compile(r"\s*[-+.\d%]")
CLOSING = re.compile(r"\s*(-1\b|(e?n|d|sfe|bfe?) *, *(r5\.\d|unbl|end) *,.*-1\b)", re.I)


class Command(NamedTuple):
    """``name`` is cut to four letters, as MAPDL reads it. ``text`` is as written, with any block.

    Attributes:
        place: its line, and its file if that is not the deck itself.
    """

    place: str
    name: str
    fields: list[str]
    rows: list[list[str]]
    text: str

    @property
    def word(self) -> str:
        """Its name as it is written."""
        return re.split(r"[,\n]", self.text, maxsplit=1)[0].strip().upper()[:20]


class Unfollowed(Exception):
    """A command uses something that is not interpreted here. The message, if any, says what."""


def commands(text: str, file: str = "") -> Iterator[Command]:
    """``file`` names an included file."""
    lines, at, previous = text.split("\n"), 0, ""
    while at < len(lines):
        line, at = lines[at], at + 1
        place = place_of(file, at)
        if IGES.match(line):
            continue
        if WHOLE_LINE.match(line):
            yield Command(place, "/COM", [], [], line)
            continue
        code = UNCOMMENTED.findall(line)[0] if "'" in line else line.partition("!")[0]
        for part in filter(str.strip, STATEMENT.findall(code) if "$" in code else [code]):
            if part.lstrip().startswith(","):  # a blank name repeats the last one
                part = previous + part.lstrip()
            capitals = part.upper()
            name, *fields = _split(
                "*SET," + capitals.replace("=", ",", 1) if ASSIGNMENT.match(capitals) else capitals
            )
            start, rows, previous = at, list[list[str]](), name
            fields += [""] * (FIELDS - len(fields))
            try:
                if name[:4] in BLOCKS:
                    rows, at = _block(name[:4], fields, lines, at)
                elif name[:3] in ("SFE", "SFB", "BFE") and {"R5.0", "UNBL"} & set(
                    fields
                ):  # its values follow
                    at = next(i for i in range(at, len(lines)) if not VALUES.match(lines[i]))
                elif name[:4] in FORMATTED:
                    at = next(i for i in range(at, len(lines)) if not lines[i].rstrip().endswith("&")) + 1
            except IndexError, ValueError, StopIteration:
                raise InputError(
                    f"{place}: the {name[:20]} is damaged or cut short; write the archive again"
                ) from None
            name = name if name in SPELT_OUT else name[:4]
            yield Command(place, name, fields, rows, "\n".join([part.rstrip(), *lines[start:at]]))


def _split(statement: str) -> list[str]:
    """At the commas that are not inside brackets."""
    fields: list[str] = []
    depth = 0
    for piece in statement.split(","):
        if depth > 0:
            fields[-1] += "," + piece.strip()
        else:
            fields.append(piece.strip())
        depth = max(depth, 0) + piece.count("(") - piece.count(")")
    return fields


def _spans(line: str) -> list[tuple[int, int]]:
    """Where the fields of a Fortran format such as (3i9,6e21.13e3) or (i9,a6,2(pg16.9)) lie."""
    spans, at = [], 0
    for item in line.partition("!")[0].strip(" \t()").lower().split(","):
        found = re.match(r"\s*(\d{0,2})\(?(?:\d?p)?[iegfa](\d{1,2})", item)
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
    if name == "*PRE":
        end = next(i for i in range(at, len(lines)) if lines[i].upper().startswith("END PREAD"))
        return [re.findall(r"[-+]?\d*\.\d*(?:E[-+]?\d+)?", " ".join(lines[at:end]).upper())], end + 1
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
    spans = spans[:1] + spans[1 + skipped :]
    while at < len(lines) and ROW.match(lines[at]):
        if lines[at].partition("!")[0].strip() and name not in LOAD_BLOCKS:
            rows.append(_cut(lines[at], spans))
        at += 1
    if at == len(lines) and str(len(rows)) not in fields[3:4]:
        raise IndexError
    while at < len(lines) and CLOSING.match(lines[at]):
        at += 1
    return rows, at


def write(name: str, *fields: object) -> str:
    """One command. Fields are our own labels and numbers, never a user's text."""
    return ",".join(
        [name, *(repr(float(f) + 0.0) if isinstance(f, float) else str(f) for f in fields)]
    ).rstrip(",")


def label(text: str) -> str:
    """A user's name, reduced to what cannot mean anything in APDL."""
    return re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_")[:28]
