"""The order in which MAPDL would run a script's commands: through its branches, its loops and its other files."""

import math
import operator
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from fe_models.errors import InputError
from fe_models.formats.ansys.apdl import Command, Unfollowed, commands
from fe_models.formats.ansys.parameters import Parameters
from fe_models.text import read_text, reading

MOST_REPEATS = 300_000  # commands that loops and files read again may run, in all
DEEPEST = 20  # MAPDL's own limit on nested files, and on nested blocks
EQUAL = 1e-10  # MAPDL's tolerance in comparisons
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "EQ": lambda a, b: abs(a - b) <= EQUAL,
    "NE": lambda a, b: abs(a - b) > EQUAL,
    "LT": lambda a, b: a < b - EQUAL,
    "GT": lambda a, b: a > b + EQUAL,
    "LE": lambda a, b: a <= b + EQUAL,
    "GE": lambda a, b: a >= b - EQUAL,
    "ABLT": lambda a, b: abs(a) < abs(b),
    "ABGT": lambda a, b: abs(a) > abs(b),
}
CONJUNCTIONS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}
CLOSERS = {"*IF": "*ENDIF", "*DO": "*ENDDO", "*DOW": "*ENDDO", "*CRE": "*END"}
JUMPS = {"*CYC": "CYCLE", "*EXI": "EXIT", "/EOF": "EOF", "*RET": "EOF", "/EXI": "STOP", "*GO": "GO"}


class Step(NamedTuple):
    """``doubt`` says what decides whether the command runs, if that is not known."""

    command: Command
    doubt: str


class Block(NamedTuple):
    """A loop, a macro or an *IF: each of its ``heads`` has a body."""

    heads: list[Command]
    bodies: list[list[Command | Block]]


Steps = Generator[Step, None, str]  # returns the jump that ended it, if any


class Script:
    """Whoever takes the steps must follow each before asking for the next, as conditions go by the parameters.

    Attributes:
        texts: of the deck, and of each file that it read.
    """

    def __init__(self, text: str, folder: Path | None, parameters: Parameters) -> None:
        self.texts, self.folder, self.parameters = [text], folder, parameters
        self._repeats, self._files, self._lasting = 0, dict[Path, list[Command | Block]](), ""

    def __iter__(self) -> Iterator[Step]:
        yield from self._run(_nested(commands(self.texts[0])), "", 0)

    def _run(self, body: list[Command | Block], doubt: str, depth: int, repeats: bool = False) -> Steps:
        for item in body:
            self._repeats += repeats
            command = item.heads[0] if isinstance(item, Block) else item
            if self._repeats > MOST_REPEATS:
                raise InputError(
                    f"{command.place}: the script repeats more than the limit of {MOST_REPEATS:,} commands"
                )
            self.parameters.place, jump = command.place, ""
            if isinstance(item, Block):
                if command.name != "*CRE":
                    jump = yield from (self._branch if command.name == "*IF" else self._loop)(
                        item, doubt, depth, repeats
                    )
            elif command.name in ("/INP", "CDRE"):
                jump = yield from self._include(command, doubt, depth, repeats)
            elif command.name == "*IF" or command.name in JUMPS:
                jump = self._jump(command, doubt)
            else:
                yield Step(command, doubt or self._lasting)
            if jump:
                return jump
        return ""

    def _jump(self, command: Command, doubt: str) -> str:
        """After a jump that may or may not be taken, or that goes to a label, everything is in doubt."""
        jump = JUMPS.get(command.name) or _action(command)
        try:
            if command.name == "*IF" and not self._holds(command):
                return ""
        except Unfollowed:
            doubt = command.place
        if not doubt and jump in ("CYCLE", "EXIT", "EOF", "STOP"):
            return jump
        self._lasting = self._lasting or f"the jump at {command.place}"
        return ""

    def _holds(self, command: Command) -> bool:
        def compared(first: str, how: str, second: str) -> bool:
            if how not in COMPARISONS:
                raise Unfollowed
            words = [
                text.strip("' ") if text[:1] == "'" else self.parameters.parameters.get(text)
                for text in (first, second)
            ]
            if how in ("EQ", "NE") and all(isinstance(word, str) for word in words):
                return (words[0] == words[1]) == (how == "EQ")
            return COMPARISONS[how](self.parameters.number(first), self.parameters.number(second))

        fields = command.fields
        if fields[3] in CONJUNCTIONS:
            return bool(CONJUNCTIONS[fields[3]](compared(*fields[:3]), compared(*fields[4:7])))
        return compared(*fields[:3])

    def _branch(self, block: Block, doubt: str, depth: int, repeats: bool) -> Steps:
        for head, body in zip(*block):
            try:
                holds = head.name == "*ELS" or self._holds(head)
            except Unfollowed:
                doubt = doubt or f"the condition at {head.place}"
                yield from self._run(body, doubt, depth, repeats)
                continue
            if holds:
                return (yield from self._run(body, doubt, depth, repeats))
        return ""

    def _loop(self, block: Block, doubt: str, depth: int, repeats: bool) -> Steps:
        (head,), (body,) = block
        try:
            first, last, step = self.parameters.numbers(head.fields[1:4])
            count = math.floor((last - first) / (step or 1) + EQUAL) + 1
        except Unfollowed, OverflowError:
            count = MOST_REPEATS
        if doubt or head.name == "*DOW" or self._repeats + count * (1 + len(body)) > MOST_REPEATS:
            self.parameters.forget(head.fields[0])
            return (yield from self._run(body, doubt or f"the loop at {head.place}", depth, repeats))
        lasting = self._lasting
        for turn in range(count):
            value = repr(first + turn * (step or 1))
            assignment = Command(head.place, "*SET", [head.fields[0], value], [], f"{head.fields[0]}={value}")
            jump = yield from self._run([assignment, *body], "", depth, repeats=True)
            if jump not in ("", "CYCLE") or self._lasting != lasting:
                return "" if jump in ("CYCLE", "EXIT") else jump
        return ""

    def _include(self, command: Command, doubt: str, depth: int, repeats: bool) -> Steps:
        path = self._file_of(command)
        if depth >= DEEPEST:
            raise InputError(
                f"{command.place}: {path.name} reads itself, or lies more than {DEEPEST} files deep"
            )
        repeats = repeats or path in self._files
        if path not in self._files:
            with reading(path):
                self.texts.append(read_text(path))
            self._files[path] = _nested(commands(self.texts[-1], path.name))
        jump = yield from self._run(self._files[path], doubt, depth + 1, repeats)
        return jump if jump == "STOP" else ""

    def _file_of(self, command: Command) -> Path:
        """Only a file within the deck's own folder is read, in any letter case."""
        fields = [self.parameters.substituted(field).strip("' ") for field in command.fields]
        is_archive = command.name == "CDRE"
        name, suffix, folder, line = fields[is_archive:][:4]
        if not name:
            raise InputError(f"{command.place}: give the file's name after a comma, as in /INPUT,name,inp")
        suffix = suffix or ("cdb" if is_archive and not Path(name).suffix else "")
        wanted = "/".join(filter(None, [folder, f"{name}.{suffix}" if suffix else name])).replace("\\", "/")
        if line.strip("01") or (is_archive and fields[0] not in ("", "DB", "COMB", "GEOM", "LOAD")):
            raise InputError(
                f"{command.place}: {command.word} of a part of a file, or of geometry, is not followed"
            )
        path = self.folder
        for part in wanted.split("/"):
            if path is not None and part != ".":
                entries = sorted(path.iterdir()) if path.is_dir() else []
                alike = [entry for entry in entries if entry.name.upper() == part.upper()]
                path = max(alike, key=lambda entry: entry.name in command.text, default=None)
        if path is None or self.folder is None or not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(
                f"{command.place}: {command.word} names {wanted.lower()[:80]!r}, which is not within the deck's "
                "folder; copy it there, and name it without a path"
            )
        return path


def _action(command: Command) -> str:
    """What an *IF does when its condition holds."""
    return command.fields[7 if command.fields[3] in CONJUNCTIONS else 3]


def _nested(flat: Iterator[Command]) -> list[Command | Block]:
    top: list[Command | Block] = []
    opened: list[Block] = []
    for command in flat:
        body, inside = (opened[-1].bodies[-1], opened[-1].heads[0].name) if opened else (top, "")
        if command.name == CLOSERS.get(inside):
            opened.pop()
        elif inside == "*CRE":  # a macro is only written here
            continue
        elif command.name in CLOSERS and (command.name != "*IF" or _action(command) == "THEN"):
            opened.append(Block([command], [[]]))
            body.append(opened[-1])
        elif command.name in ("*ELS", "*ELSEIF") and inside == "*IF":
            opened[-1].heads.append(command)
            opened[-1].bodies.append([])
        else:
            body.append(command)
        if len(opened) > DEEPEST:
            raise InputError(f"{command.place}: blocks are nested more than {DEEPEST} deep")
    if opened:
        head = opened[-1].heads[0]
        raise InputError(
            f"{head.place}: this {head.word} has no {CLOSERS[head.name]}; the file may be cut short"
        )
    return top
