"""What MAPDL would hold when it solves an archive or a script, or why we cannot know.

The model is that of the first modal solve. Without one, it is the model at the end of the file.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fe_models.errors import InputError
from fe_models.formats.ansys import vocabulary
from fe_models.formats.ansys.apdl import Command, Unfollowed
from fe_models.formats.ansys.definitions import Definitions
from fe_models.formats.ansys.restraints import Restraints
from fe_models.formats.ansys.script import Script, Step
from fe_models.formats.ansys.selection import ATTRIBUTES
from fe_models.model.mesh import MAX_NODES

EXPORT = "run the script in MAPDL, end it with ALLSEL and CDWRITE,DB,model,cdb, and give model.cdb"
# Whether each processor leaves the model as it is.
PROCESSORS = {"/PRE": False, "/SOL": False, "FINI": False, "/POS": True, "/AUX": True}
TITLE = re.compile(r"""\*{5} (?:Elements for Body \d+|Create [\w ]+?) ["'](.+)["']""")
Handler = Callable[[list[str], list[list[str]]], None]


class Solve(NamedTuple):
    """Where it stands, and the elements that it leaves out, or else why they are not known."""

    place: str
    is_modal: bool
    unselected: set[int] | str


class Database(Definitions, Restraints):
    """The tables, by MAPDL's own numbers. A command that may change them in an unknown way is an `InputError`.

    Attributes:
        unfollowed: constraints that are not followed, each with its line. MAPDL can still solve the model.
        preloads: the line of the first of each command that loads the structure before it vibrates.
        left_out: the elements that were unselected at the solve.
        text: the commands to give MAPDL for the same model, with branches decided and other files read in.
        sources: the texts of the files.
    """

    def __init__(self, text: str, folder: Path | None = None) -> None:
        super().__init__()
        self.unfollowed: list[str] = []
        self.preloads: dict[str, str] = {}
        self.loads, self.left_out, self.text = 0, list[int](), list[str]()
        self._solve: Solve | None = None
        self._is_modal = self._only_looks = self._skipped_any = False
        self._needed = 0  # how much of the text defines the model
        # Each of these holds the place of its cause.
        self._later_change = self._later_selection = self._unknown_look = self._unknown_analysis = ""
        self._unfinished = ""
        script = Script(text, folder, self)
        for command, doubt in self._steps(script):
            self._take(command, doubt)
            if len(self.nodes) > MAX_NODES:
                raise InputError(f"there are more nodes than the limit of {MAX_NODES:,}")
        self.sources = script.texts
        self._finish()

    @property
    def _is_settled(self) -> bool:
        return self._solve is not None and self._solve.is_modal

    def _steps(self, script: Script) -> Iterator[Step]:
        """After the modal solve, a file that is missing or a loop that is too long only ends the reading."""
        try:
            yield from script
        except InputError:
            if not self._is_settled:
                raise

    def _take(self, command: Command, doubt: str) -> None:
        name, is_kept = command.name, True
        self._watch_ending(command)
        if name in PROCESSORS:  # a deck has no results to look at, so it selects in the preprocessor
            self._only_looks = PROCESSORS[name]
            self.text.append("/PREP7" if self._only_looks else command.text)
            return
        if name in vocabulary.COMPUTING or name in vocabulary.SELECTING:
            is_kept = self._compute(command, doubt) or not (doubt or self._only_looks)
        elif self._is_harmless(command):
            self.loads += name in vocabulary.LOADS
            is_kept = name in vocabulary.SETTINGS and not (doubt or self._only_looks or self._solve)
        elif self._only_looks and name not in ("CSYS", "LOCA", "SELT", "/CLE"):
            if name not in vocabulary.LOOKING:
                self._unknown_look = self._unknown_look or f"{command.place}: {command.word}"
            return
        elif name in vocabulary.SOLVING:
            self._note_solve()
            return
        elif name in vocabulary.PRELOADS:
            self._note_preload(command)
            return
        elif name == "ANTY":
            self._note_analysis(command, doubt)
            return
        elif self._is_settled:
            self._later_change = self._later_change or f"{command.word} at {command.place}"
        else:
            self._define(command, doubt)
            self._needed = len(self.text) + 1
        if is_kept:
            self.text.append(command.text)

    def _is_harmless(self, command: Command) -> bool:
        if command.name == "/CLE":
            return not (self.nodes or self.types or self.materials or self.sections)
        if command.name == "CNCH":  # its other options move nodes or change the contact
            return command.fields[0][:4] in (
                "",
                "DETA",
                "SUMM",
                "POST",
                "DMP",
                "SPLI",
                "TRIM",
                "MERG",
                "OVER",
            )
        return command.name in vocabulary.HARMLESS or command.name[:1] in "/:"

    def _handle(self, command: Command) -> None:
        fields = [self.substituted(field) if field else field for field in command.fields]
        if command.name in vocabulary.COMPUTING and "%" not in command.fields[0]:
            fields[0] = command.fields[0]
        if command.name == "*SET" and isinstance(self.parameters.get(command.fields[1]), str):
            fields[1] = f"'{fields[1]}'"
        handler: Handler | None = getattr(self, f"_on_{command.name.lstrip('*').lower()}", None)
        if command.name in ATTRIBUTES:
            self._current[ATTRIBUTES[command.name]] = self.whole(fields[0]) or int(command.name != "ESYS")
        elif handler is None or command.name.startswith("*") != (command.name in vocabulary.COMPUTING):
            raise Unfollowed
        else:
            handler(fields, command.rows)

    def _compute(self, command: Command, doubt: str) -> bool:
        """Whether a parameter or a selection is followed. If not it becomes unknown, and stops what uses it."""
        if self._is_settled and command.name in vocabulary.SELECTING:
            if (
                command.name in ("ALLS", "ESEL")
                and command.fields[0] in ("", "ALL")
                and not command.fields[3]
            ):
                is_as_solved = self._solve is not None and not self._solve.unselected
                self._later_selection = "" if is_as_solved else f"{command.word} at {command.place}"
            elif "ELEM" in vocabulary.selected_by(command.name, command.fields):
                self._later_selection = f"{command.word} at {command.place}"
            return False
        try:
            if doubt or (self._is_settled and command.name == "*GET" and command.fields[3] != "INT"):
                raise Unfollowed
            self._handle(command)
        except Unfollowed, ValueError, LookupError, TypeError, ArithmeticError:
            self._skipped_any |= bool(doubt) or self._only_looks
            if command.name == "CMBL" and not doubt:
                raise _unreadable(command) from None
            if command.name in vocabulary.COMPUTING:
                self.forget(
                    self.substituted(command.fields[0]) if "%" in command.fields[0] else command.fields[0]
                )
            elif command.name in ("CM", "CMBL", "CMDE", "CMGR"):
                self.components.pop(command.fields[0], None)
            else:
                self.lose_selection(vocabulary.selected_by(command.name, command.fields))
            return False
        is_lost = command.name in vocabulary.SELECTING and self.place in self._hidden.values()
        self._skipped_any |= is_lost and self._only_looks
        return not is_lost

    def _refuse_after_unknown_look(self) -> None:
        """A macro, or RESUME, can change anything from within a postprocessor."""
        if self._unknown_look:
            raise InputError(
                f"{self._unknown_look} is not followed, and the model is used after it; {EXPORT}"
            )

    def _define(self, command: Command, doubt: str) -> None:
        if not re.fullmatch(r"[A-Z*/~][\w ]*", command.name):
            raise InputError(f"{command.place} is no command, so the file is damaged; write it again")
        if not self._only_looks:
            self._refuse_after_unknown_look()
        try:
            if doubt:
                raise Unfollowed(f"{doubt}, which is not decided here")
            self._handle(command)
        except Unfollowed as cause:
            fault = f"{command.word} depends on {cause}" if str(cause) else f"{command.word} is not followed"
            if command.name[:3] == "CYC":
                raise InputError(
                    f"{command.place}: cyclic symmetry is not solved, as damage breaks it; model the whole ring"
                ) from None
            if command.name not in vocabulary.CONSTRAINING or doubt or self._skipped_any:
                raise InputError(f"{command.place}: {fault}; {EXPORT}") from None
            reason = f", which depends on {cause}" if str(cause) else ""
            self.unfollowed.append(f"{command.word} at {command.place}{reason}")
        except ValueError, LookupError, OverflowError, StopIteration:
            raise _unreadable(command) from None

    def _note_solve(self) -> None:
        if self._solve is not None and self._solve.is_modal:
            change = self._later_change or self._later_selection
            if self._is_modal and change:
                raise InputError(
                    f"{self.place}: this modal solve follows {change}, so its model may not be that of "
                    f"the one at {self._solve.place}; keep one of them"
                )
            return
        self._refuse_after_unknown_look()
        if self._unknown_analysis:
            raise InputError(f"{self._unknown_analysis}: the kind of analysis is not decided here; {EXPORT}")
        if self._solve is None:
            self._needed = len(self.text)
        try:
            self._solve = Solve(self.place, self._is_modal, self.unselected("ELEM") & self.elements.keys())
        except Unfollowed as cause:
            self._solve = Solve(self.place, self._is_modal, str(cause))

    def _note_analysis(self, command: Command, doubt: str) -> None:
        kind = self._value_of(command.fields[0])
        self._is_modal = kind[:4] in ("MODA", "2") or (self._is_modal and not kind)
        is_known = not doubt and (kind.isdigit() or kind[:4] in vocabulary.ANALYSES)
        self._unknown_analysis = "" if is_known else command.place

    def _value_of(self, field: str) -> str:
        """A field that may be a word, a number or a parameter."""
        try:
            return f"{self.number(field):g}" if field else ""
        except Unfollowed, ValueError, ArithmeticError:
            word = self.parameters.get(field)
            return word if isinstance(word, str) else field

    def _note_preload(self, command: Command) -> None:
        switches = command.fields[command.name == "CMOM" : 1 if command.name in ("PSTR", "CORI") else 4]
        if any(self._value_of(value) not in ("", "0", "-0", "OFF", "NO") for value in switches):
            if self._is_settled:
                self._later_change = self._later_change or f"{command.word} at {command.place}"
            else:
                self.preloads.setdefault(vocabulary.PRELOADS[command.name], command.place)

    def _watch_ending(self, command: Command) -> None:
        """What Workbench or CDWRITE began must be finished, or else supports at its end may have been lost."""
        if command.name == "/COM":
            found = TITLE.search(command.text)
            self._title = found[1] if found else "" if "*****" in command.text else self._title
        elif command.name == "/WB" and command.fields[0] == "FILE":
            self._unfinished = "/WB,FILE,END" if command.fields[1] == "START" else ""
        elif command.name == "NUMO" and not self.nodes:
            self._unfinished = self._unfinished or "FINISH"
        elif command.name in ("FINI", "/GO") and self._unfinished == "FINISH":
            self._unfinished = ""

    def _finish(self) -> None:
        del self.text[self._needed if self._solve else len(self.text) :]
        if self._solve is None:
            if self._unfinished:
                raise InputError(
                    f"{self.place}: the file ends before its {self._unfinished}, so it is cut short; write it again"
                )
            return
        if isinstance(self._solve.unselected, str):
            raise InputError(
                f"{self._solve.place}: SOLVE depends on {self._solve.unselected}; put ALLSEL before it"
            )
        self.left_out = sorted(self._solve.unselected & self.elements.keys())
        for number in self.left_out:
            del self.elements[number]


def _unreadable(command: Command) -> InputError:
    return InputError(f"{command.place}: cannot read {command.text[:60].splitlines()[0]!r} or its block")
