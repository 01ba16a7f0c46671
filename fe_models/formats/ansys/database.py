"""What MAPDL would hold after reading an archive or a Workbench deck, up to its own solution."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fe_models.errors import InputError
from fe_models.formats.ansys.apdl import Command, commands
from fe_models.formats.ansys.selection import ATTRIBUTES, Selection, Unfollowed
from fe_models.model.mesh import MAX_NODES

DOF_LABELS = ("UX", "UY", "UZ", "ROTX", "ROTY", "ROTZ")
MODULI = ("EX", "EY", "EZ", "GXY", "GYZ", "GXZ")
ELASTIC = (*MODULI, "PRXY", "PRYZ", "PRXZ", "NUXY", "NUYZ", "NUXZ", "DENS")
# Commands that cannot change the modes: output, solution controls, damping, loads and failure criteria.
INERT = re.compile(
    r"\*(DEL|DIM|GET|MSG|STA|VWR|CFO|CFC|ELS)|[/:].*|ALPH|ANTY|AUTO|BETA|BUCO|CDWR|CNCH|CNTR|CNVT|CEWR|CRPL|CSCI|CUTC"
    r"|DELT|DMP[ORS]|DOF|EQSL|ERES|ETCO|EXTO|FC|FCUM|FINI|IRLF|KBC|KUSE|LNSR|MOD[CO]|MPTE|MXPA|NCNV|NEQI|NLDI|NLGE"
    r"|NROP|NSUB|NUMO|OUT[PR]|PRED|QRDO|RESC|SAVE|SHPP|SOLC|STAB|TB(DA|FI|IN|PT|TE)|TIME|TINT|TOFF|TREF|TUNI|XMLO"
    r"|ACEL|BF(E|EB|BL|UN)?|CGLO|DCGO|DOME|F|FDEL|SF(E|EB|BE|CO|GR)?|THEX|ESIZ|[EN]LIS|CMLI|"
)
# These would end the run, clear it or send its files elsewhere, so a deck leaves them out.
WITHHELD = {"/BAT", "/CLE", "/EOF", "/EXI", "/FIL", "/OUT", "/CON", "/FCL", "/FCO", "/CWD", "/ASS", "CDWR"}
PRELOADS = {"PSTR": "PSTRES", "INIS": "INISTATE", "SLOA": "SLOAD", "PSME": "PSMESH", "PERT": "PERTURB"}
PRELOADS |= {"OMEG": "OMEGA", "CGOM": "CGOMEGA", "CMOM": "CMOMEGA", "CORI": "CORIOLIS"}
# Material tables that leave small vibrations as they are.
INERT_TABLES = {
    "FCLI",
    "BISO",
    "BKIN",
    "MISO",
    "KINH",
    "PLAS",
    "NLIS",
    "CHAB",
    "CREE",
    "SDAM",
    "DMGI",
    "DMGE",
    "HILL",
}
Terms = list[tuple[int, int, float]]  # node, degree of freedom in its own axes, coefficient


@dataclass
class RawSection:
    """A section as APDL states it. ``data`` has a row for each layer of a shell, and one otherwise."""

    kind: str
    subtype: str = ""
    data: list[list[float]] = field(default_factory=list)
    offset: tuple[str, float, float] = ("", 0.0, 0.0)
    control: list[float] = field(default_factory=list)
    fault: str = ""  # something more that defines it


class Database(Selection):
    """The tables, by MAPDL's own numbers.

    Attributes:
        regions: CERIG and RBE3 as the command, its node, the other nodes and the degrees of freedom.
        unfollowed: commands that may change the model in ways not known here.
        text: the commands to give MAPDL for the same model.
    """

    def __init__(self, text: str) -> None:
        super().__init__()
        self.types: dict[int, list[int]] = {}  # the element's number, then its key options from 1
        self.reals: dict[int, list[float]] = defaultdict(list)
        self.materials: dict[int, dict[str, float]] = defaultdict(dict)
        self.material_faults: dict[int, str] = {}
        self.sections: dict[int, RawSection] = {}
        self.systems: dict[int, list[float]] = {}  # the kind, the origin and three angles
        self.fixed: set[tuple[int, int]] = set()
        self.equations: dict[int, Terms] = defaultdict(list)
        self.couplings: dict[int, tuple[int, list[int]]] = {}
        self.regions: list[tuple[str, int, list[int], list[int]]] = []
        self.unfollowed, self.preloads, self.loads = Counter[str](), Counter[str](), 0
        self.text: list[str] = []
        self._current, self._section, self._real = [1, 1, 1, 1, 0], RawSection(""), 0
        self._read(text)

    def _read(self, text: str) -> None:
        opened: list[int] = []  # where in the kept text each open *IF or *DO began
        for command in commands(text):
            name = command.name
            if name == "SOLV" or (name in ("/EOF", "/EXI") and not opened):
                del self.text[opened[0] if opened else len(self.text) :]
                break
            if name == "*DO" or (name == "*IF" and "THEN" in command.fields):
                opened.append(len(self.text))
            elif name in ("*END", "*ENDDO"):
                opened = opened[:-1]
            elif name in PRELOADS:
                if any(
                    value.strip("0.E+-") not in ("", "OFF")
                    for value in command.fields[: 1 if name in ("PSTR", "CORI") else 4]
                ):
                    self.preloads[PRELOADS[name]] += 1
                    continue
            elif name in ("/INP", "CDRE"):
                raise InputError(
                    f"line {command.line} reads another file; write the whole model to one with CDWRITE"
                )
            elif INERT.fullmatch(name):
                self.loads += name in ("F", "SF", "SFE", "SFEB")
            else:
                self._follow(command, conditional=bool(opened))
            if name not in WITHHELD:
                self.text.append(command.text)
            if len(self.nodes) > MAX_NODES:
                raise InputError(f"there are more nodes than the limit of {MAX_NODES:,}")

    def _follow(self, command: Command, conditional: bool) -> None:
        handler: Callable[[list[str], list[list[str]]], None] | None = getattr(
            self, f"_on_{command.name.strip('*').lower()}", None
        )
        try:
            if command.name in ATTRIBUTES:
                self._current[ATTRIBUTES[command.name]] = self._whole(command.fields[0])
            elif handler is None or (conditional and command.name != "*SET"):
                raise Unfollowed
            else:
                handler(command.fields, command.rows)
        except Unfollowed:
            self.unfollowed[command.text.split(",")[0].strip().upper()[:20]] += 1
            if command.name in ("NSEL", "ESEL", "NSLE", "ESLN", "CMSE"):
                self._selected |= dict.fromkeys(("NODE", "ELEM"))
        except (ValueError, LookupError, OverflowError, StopIteration):
            raise InputError(
                f"line {command.line}: cannot read {command.text[:60].splitlines()[0]!r} or its block"
            ) from None

    def _dofs(self, labels: Iterable[str]) -> list[int]:
        groups = {"ALL": range(6), "UXYZ": range(3), "RXYZ": range(3, 6)} | {
            k: [i] for i, k in enumerate(DOF_LABELS)
        }
        return sorted({dof for name in labels for dof in groups.get(name, ())})

    # Definitions

    def _on_set(self, fields: list[str], rows: list[list[str]]) -> None:
        try:
            self._parameters[fields[0]] = self._number(fields[1])
        except Unfollowed:
            self._parameters.pop(fields[0], None)

    def _on_nblo(self, fields: list[str], rows: list[list[str]]) -> None:
        self.nodes |= {int(row[0]): [*map(float, row[1:7]), *[0.0] * (7 - len(row))] for row in rows}

    def _on_n(self, fields: list[str], rows: list[list[str]]) -> None:
        if self._system:
            raise Unfollowed
        self.nodes[self._whole(fields[0]) or max(self.nodes, default=0) + 1] = self._numbers(fields[1:7])

    def _on_eblo(self, fields: list[str], rows: list[list[str]]) -> None:
        records = (list(map(int, row)) for row in rows)
        for row in records:
            if fields[1] == "SOLID":
                while len(row) < 11 + row[8]:
                    row += next(records)
                self.elements[row[10]] = row[:5] + row[11 : 11 + row[8]]
                if row[5]:
                    self.unfollowed["EKILL"] += 1
            elif fields[1] == "COMPACT":
                while len(row) <= int(fields[0]) and len(row) % 19 == 0:
                    row += next(records, [0])
                self.elements[row[0]] = self._current + row[1:]
            else:
                self.elements[row[0]] = [row[3], row[1], row[2], row[1], row[4], *row[5:]]

    def _on_en(self, fields: list[str], rows: list[list[str]]) -> None:
        self.elements[self._whole(fields[0])] = self._current + [self._whole(f) for f in fields[1:9] if f]

    def _on_e(self, fields: list[str], rows: list[list[str]]) -> None:
        self._on_en([str(max(self.elements, default=0) + 1), *fields], rows)

    def _on_edel(self, fields: list[str], rows: list[list[str]]) -> None:
        for number in self._range(fields) if fields[1] else list(self._targets("ELEM", fields[0])):
            self.elements.pop(number, None)

    def _on_emod(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[1][:4] not in ATTRIBUTES:
            raise Unfollowed
        for number in self._targets("ELEM", fields[0]) & self.elements.keys():
            self.elements[number][ATTRIBUTES[fields[1][:4]]] = self._whole(fields[2])

    def _on_mpch(self, fields: list[str], rows: list[list[str]]) -> None:
        self._on_emod([fields[1], "MAT", fields[0]], rows)

    def _on_et(self, fields: list[str], rows: list[list[str]]) -> None:
        number = int(fields[1].lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        self.types[self._whole(fields[0])] = [number, *map(self._whole, fields[2:8]), *[0] * 12]

    def _on_etbl(self, fields: list[str], rows: list[list[str]]) -> None:
        self.types |= {int(row[0]): [*map(int, row[1:]), *[0] * 18] for row in rows}

    def _on_keyo(self, fields: list[str], rows: list[list[str]]) -> None:
        self.types[self._whole(fields[0])][self._whole(fields[1])] = self._whole(fields[2])

    def _on_r(self, fields: list[str], rows: list[list[str]]) -> None:
        self._real = self._whole(fields[0])
        self.reals[self._real] = self._numbers(fields[1:7])

    def _on_rmor(self, fields: list[str], rows: list[list[str]]) -> None:
        self.reals[self._real] += self._numbers(fields[:6])

    def _on_rlbl(self, fields: list[str], rows: list[list[str]]) -> None:
        self.reals |= {int(row[0]): self._numbers(row[2:]) for row in rows}

    def _on_mp(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0] not in ELASTIC:
            return
        value, *slopes = self._numbers(fields[2:7])
        self._property(fields[0], self._whole(fields[1]) or self._current[0], [value, value + any(slopes)])

    def _on_mpda(self, fields: list[str], rows: list[list[str]]) -> None:
        name, material, start, *values = fields[2:] if fields[0] in ("R5.0", "UNBL") else fields
        if name not in ELASTIC:
            return
        known = self.materials[self._whole(material)]
        earlier = [known[name]] if name in known and self._whole(start) > 1 else []
        self._property(name, self._whole(material), earlier + self._numbers(filter(None, values)))

    def _property(self, name: str, material: int, values: list[float]) -> None:
        self.materials[material][name] = values[0]
        if len(set(values)) > 1:
            self.material_faults[material] = f"a temperature-dependent {name}"
        if name[:2] == "NU":  # the later of the two Poisson ratios counts
            self.materials[material].pop(f"PR{name[2:]}", None)

    def _on_tb(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0][:4] not in INERT_TABLES:
            self.material_faults[self._whole(fields[1]) or 1] = f"TB,{fields[0]}"

    def _on_sect(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section = self.sections[self._whole(fields[0])] = RawSection(fields[1][:4], fields[2][:4])

    def _on_secd(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section.data.append(self._numbers(fields[: 4 if self._section.kind == "SHEL" else 14]))

    def _on_secb(self, fields: list[str], rows: list[list[str]]) -> None:
        if self._section.kind != "SHEL":
            raise Unfollowed
        self._section.data = [self._numbers([*row, "", "", ""][:4]) for row in rows]

    def _on_seco(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section.offset = fields[0][:3], self._number(fields[1]), self._number(fields[2])
        if any(self._numbers(fields[3:7])) or (self._section.kind == "PIPE" and fields[0]):
            self._section.fault = "SECOFFSET with more than a node offset"

    def _on_secc(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section.control = self._numbers(fields[:8])

    def _on_secf(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section.fault = "SECFUNCTION"

    def _on_secr(self, fields: list[str], rows: list[list[str]]) -> None:
        self._section.fault = "SECREAD"

    def _on_loca(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0] not in ("R5.0", "UNBL"):
            self._system = self._whole(fields[0])
            self.systems[self._system] = self._numbers(
                [{"CART": "0", "CYLI": "1", "SPHE": "2"}.get(fields[1][:4], fields[1]), *fields[2:8]]
            )
        elif fields[1] in ("LOC", "ANG"):
            system = self.systems.setdefault(self._whole(fields[2]), [0.0] * 7)
            start = 1 if fields[1] == "LOC" else 4
            system[0], system[start : start + 3] = self._number(fields[3]), self._numbers(fields[4:7])

    def _on_csys(self, fields: list[str], rows: list[list[str]]) -> None:
        self._system = self._whole(fields[0])

    def _on_nrot(self, fields: list[str], rows: list[list[str]]) -> None:
        kind, *_, a, b, c = self.systems.get(self._system, [self._system, 0, 0, 0])
        if kind or fields[1]:
            raise Unfollowed
        for node in self._targets("NODE", fields[0]):
            self.nodes[node][3:] = a, b, c

    def _on_lump(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0] in ("ON", "1"):
            raise Unfollowed

    # Constraints

    def _on_d(self, fields: list[str], rows: list[list[str]]) -> None:
        nodes = self._range([fields[0], *fields[4:6]]) if fields[4] else self._targets("NODE", fields[0])
        self.fixed |= {(node, dof) for dof in self._dofs([fields[1], *fields[6:11]]) for node in nodes}

    def _on_ddel(self, fields: list[str], rows: list[list[str]]) -> None:
        nodes = self._range([fields[0], *fields[2:4]]) if fields[2] else self._targets("NODE", fields[0])
        self.fixed -= {(node, dof) for dof in self._dofs([fields[1] or "ALL"]) for node in nodes}

    def _set_number(self, text: str, known: Iterable[int]) -> int:
        return max(known, default=0) + (text == "NEXT") if text in ("", "HIGH", "NEXT") else self._whole(text)

    def _on_ce(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0] in ("R5.0", "UNBL"):  # a DEFI line opens an equation, and NODE lines hold its terms
            number = max(self.equations, default=0) + (fields[1] == "DEFI")
            terms = fields[2:8] if fields[1] == "NODE" else []
        else:
            number, terms = self._set_number(fields[0], self.equations), fields[2:11]
        found = [terms[i : i + 3] for i in range(0, len(terms), 3) if terms[i + 1]]
        if any(name not in DOF_LABELS or self._whole(node) < 0 for node, name, _ in found):
            raise Unfollowed
        self.equations[number] += [
            (self._whole(node), DOF_LABELS.index(name), self._number(c)) for node, name, c in found
        ]

    def _on_cp(self, fields: list[str], rows: list[list[str]]) -> None:
        fields = fields[2:] if fields[0] in ("R5.0", "UNBL") else fields  # an archive counts the nodes first
        if fields[1] not in ("", "ALL", *DOF_LABELS):
            raise Unfollowed
        nodes = [node for text in fields[2:] if text for node in sorted(self._targets("NODE", text))]
        number = self._set_number(fields[0], self.couplings)
        for offset, dof in enumerate(self._dofs(fields[1:2]) or [self.couplings[number][0]]):
            self.couplings.setdefault(number + offset, (dof, []))[1].extend(nodes)

    def _on_ceri(self, fields: list[str], rows: list[list[str]]) -> None:
        dofs = self._dofs(fields[2:7]) or self._dofs(["ALL"])
        self.regions.append(("CERIG", self._whole(fields[0]), sorted(self._targets("NODE", fields[1])), dofs))

    def _on_rbe3(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[3]:
            raise Unfollowed
        self.regions.append(
            (
                "RBE3",
                self._whole(fields[0]),
                sorted(self._targets("NODE", fields[2])),
                self._dofs(fields[1:2]),
            )
        )
