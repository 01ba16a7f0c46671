"""What the fields of an APDL command refer to: parameters, components, and the selected nodes and elements."""

from collections.abc import Callable, Iterable

from fe_models.model.mesh import MAX_NODES

ATTRIBUTES = {"MAT": 0, "TYPE": 1, "REAL": 2, "SECN": 3, "SEC": 3, "ESYS": 4}


class Unfollowed(Exception):
    """A command uses an expression, a selection or an option that is not interpreted here."""


class Selection:
    """Each method ``_on_xxxx`` follows the command that starts with those letters.

    Attributes:
        nodes: by number, x, y, z and three angles.
        elements: by number, the five `ATTRIBUTES` and then the nodes.
    """

    def __init__(self) -> None:
        self.nodes: dict[int, list[float]] = {}
        self.elements: dict[int, list[int]] = {}
        self.components: dict[str, tuple[str, set[int]]] = {}
        self._parameters: dict[str, float] = {}
        self._selected: dict[str, set[int] | None] = {}  # absent if all are, None if not known
        self._system = 0  # the active coordinate system

    def _number(self, text: str) -> float:
        try:
            return self._parameters[text] if text in self._parameters else float(text.replace("D", "E") or 0)
        except ValueError:
            raise Unfollowed from None

    def _whole(self, text: str) -> int:
        return round(self._number(text))

    def _numbers(self, fields: Iterable[str]) -> list[float]:
        return [self._number(text) for text in fields]

    def _all(self, kind: str) -> Iterable[int]:
        return self.nodes if kind == "NODE" else self.elements

    def _targets(self, kind: str, text: str) -> set[int]:
        """The nodes or elements that a field means: the selected ones, a component, or one."""
        if text in self.components:
            return self.components[text][1]
        if text != "ALL":
            return {self._whole(text)}
        chosen = self._selected.get(kind, set(self._all(kind)))
        if chosen is None:
            raise Unfollowed
        return chosen

    def _range(self, fields: list[str]) -> range:
        first, last, step = map(self._whole, fields[:3])
        if last - first > 100 * MAX_NODES:
            raise ValueError
        return range(first, (last or first) + 1, step or 1)

    def _select(self, kind: str, how: str, find: Callable[[], Iterable[int]]) -> None:
        if how == "ALL":
            self._selected.pop(kind, None)
            return
        try:
            found = set() if how == "NONE" else set(self._all(kind) if how == "INVE" else find())
            now = found if how in ("S", "", "NONE") else self._targets(kind, "ALL")
            self._selected[kind] = {
                "R": now & found,
                "A": now | found,
                "U": now - found,
                "INVE": found - now,
            }.get(how, found)
        except Unfollowed:  # harmless unless something then acts on the selection
            self._selected[kind] = None

    def _on_nsel(self, fields: list[str], rows: list[list[str]]) -> None:
        def find() -> Iterable[int]:
            if fields[1] in ("", "NODE"):
                return (
                    self._targets("NODE", fields[3])
                    if fields[3] in self.components
                    else self._range(fields[3:])
                )
            if fields[1] != "LOC" or self._system or fields[2] not in ("X", "Y", "Z"):
                raise Unfollowed
            low, high = sorted(self._numbers([fields[3], fields[4] or fields[3]]))
            slack, axis = 1e-8 * (high - low) or 0.005 * abs(low) or 1e-6, "XYZ".index(fields[2])
            return [node for node, at in self.nodes.items() if low - slack <= at[axis] <= high + slack]

        self._select("NODE", fields[0][:4], find)

    def _on_esel(self, fields: list[str], rows: list[list[str]]) -> None:
        def find() -> Iterable[int]:
            if fields[1] in ("", "ELEM"):
                return self._range(fields[3:])
            if fields[1] not in ATTRIBUTES:
                raise Unfollowed
            wanted = self._range(fields[3:])
            return [number for number, row in self.elements.items() if row[ATTRIBUTES[fields[1]]] in wanted]

        self._select("ELEM", fields[0][:4], find)

    def _on_nsle(self, fields: list[str], rows: list[list[str]]) -> None:
        self._select(
            "NODE",
            fields[0],
            lambda: [
                n
                for e in self._targets("ELEM", "ALL") & self.elements.keys()
                for n in self.elements[e][5:]
                if n
            ],
        )

    def _on_esln(self, fields: list[str], rows: list[list[str]]) -> None:
        self._selected["ELEM"] = None

    def _on_alls(self, fields: list[str], rows: list[list[str]]) -> None:
        self._selected = {} if fields[0] in ("", "ALL") else dict.fromkeys(("NODE", "ELEM"))

    def _on_cmse(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[0] == "ALL":
            return
        if fields[1] not in self.components:
            raise Unfollowed
        kind, members = self.components[fields[1]]
        self._select(kind, fields[0], lambda: members)

    def _on_cm(self, fields: list[str], rows: list[list[str]]) -> None:
        if fields[1][:4] in ("NODE", "ELEM") and self._selected.get(fields[1][:4], ()) is not None:
            self.components[fields[0]] = fields[1][:4], set(self._targets(fields[1][:4], "ALL"))

    def _on_cmbl(self, fields: list[str], rows: list[list[str]]) -> None:
        numbers, members = list(map(int, rows[0])), set[int]()
        for before, number in zip([0, *numbers], numbers):  # a negative number closes a range
            members.update(self._range([str(before), str(-number), ""]) if number < 0 else [number])
        self.components[fields[0]] = fields[1][:4], members

    def _on_cmgr(self, fields: list[str], rows: list[list[str]]) -> None:
        """Assemblies of components are not offered as sets."""

    _on_cmde = _on_cmed = _on_cmgr
