"""APDL's parameters, and the arithmetic in the fields of its commands."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fe_models.formats.ansys.apdl import Unfollowed

LONGEST = 640  # characters in an APDL line
NUMBER = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+)([ED][-+]?\d+)?(?![\w.])")
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: min,  # in APDL, a < b is the lesser of the two
    ast.Gt: max,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ABS": abs,
    "SQRT": math.sqrt,
    "EXP": math.exp,
    "LOG": math.log,
    "LOG10": math.log10,
    "SINH": math.sinh,
    "COSH": math.cosh,
    "TANH": math.tanh,
    "MOD": math.fmod,
    "SIGN": math.copysign,
    "MAX": max,
    "MIN": min,
    "NINT": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
}
OF_ANGLES: dict[str, Callable[..., float]] = {"SIN": math.sin, "COS": math.cos, "TAN": math.tan}
TO_ANGLES: dict[str, Callable[..., float]] = {
    "ASIN": math.asin,
    "ACOS": math.acos,
    "ATAN": math.atan,
    "ATAN2": math.atan2,
}


@dataclass
class Dimensioned:
    """An array, or a table whose rows go by a ``variable`` that column 0 holds. What was never set is zero."""

    rows: int
    is_table: bool
    variable: str
    values: dict[tuple[int, ...], float] = field(default_factory=dict)

    def at(self, *index: int) -> float:
        return self.values.get(_full(index), 0.0)


def _full(index: Iterable[int]) -> tuple[int, ...]:
    return (*index, 1, 1)[:3]


@lru_cache(maxsize=4096)
def _parsed(text: str) -> ast.expr:
    try:
        plain = NUMBER.sub(lambda number: repr(float(number[0].replace("D", "E"))), text)
        return ast.parse(plain if len(text) <= LONGEST and "#" not in text else "", mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise Unfollowed(f"{text[:40]!r}, which is no number") from None


class Parameters:
    """Each method ``_on_xxxx`` follows the command that starts with those letters.

    Attributes:
        place: where the command in hand stands.
    """

    def __init__(self) -> None:
        self.parameters: dict[str, float | str | Dimensioned] = {
            "_CDRDOFF": 0.0
        }  # archives test it before any sets it
        self.place = ""
        self._unknown: dict[str, str] = {}  # where each was last set in a way that is not followed
        self._radians = 1.0  # per unit of angle

    def number(self, text: str) -> float:
        try:
            value = float(text or 0)
        except ValueError:
            try:
                value = float(self._evaluated(_parsed(text)))
            except ArithmeticError, TypeError, ValueError, RecursionError:
                raise Unfollowed(f"{text[:40]!r}, which has no value") from None
        if not math.isfinite(value):
            raise Unfollowed(f"{text[:40]!r}, which is no finite number")
        return value

    def whole(self, text: str) -> int:
        return round(self.number(text))

    def numbers(self, fields: Iterable[str]) -> list[float]:
        return [self.number(text) for text in fields]

    def substituted(self, text: str) -> str:
        """A field with the words that parameters stand for: as the whole of it, or between percent signs."""

        def value(found: re.Match[str]) -> str:
            known = self.parameters.get(found[1])
            return (
                known if isinstance(known, str) else f"{known:.15g}" if isinstance(known, float) else found[0]
            )

        word = self.parameters.get(text)
        return word if isinstance(word, str) else re.sub(r"%(\w+)%", value, text) if "%" in text else text

    def forget(self, target: str) -> None:
        """The parameter, or the array of this entry, now has a value that is not known."""
        name = target.partition("(")[0].strip()
        self.parameters.pop(name, None)
        self._unknown[name] = self.place
        if name in ("DEG", "RAD"):  # an *AFUN that may not have run
            self._radians = math.nan

    def known(self, name: str) -> float | str | Dimensioned:
        if name in self.parameters:
            return self.parameters[name]
        if name in self._unknown:
            raise Unfollowed(f"{name}, whose value from {self._unknown[name]} is not known")
        raise Unfollowed(f"{name[:40]}, which is not defined")

    def _evaluated(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=float(value)):
                return value
            case ast.Name(id=name):
                known = self.known(name)
                return known if isinstance(known, float) else None
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](self._evaluated(operand))
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](self._evaluated(left), self._evaluated(right))
            case ast.Compare(left=left, ops=[sign], comparators=[right]) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](self._evaluated(left), self._evaluated(right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._called(name, [self._evaluated(argument) for argument in arguments])
        raise ValueError

    def _called(self, name: str, arguments: list[float]) -> Any:
        if name in FUNCTIONS:
            return FUNCTIONS[name](*arguments)
        if name in OF_ANGLES:
            return OF_ANGLES[name](*(angle * self._radians for angle in arguments))
        if name in TO_ANGLES:
            return TO_ANGLES[name](*arguments) / self._radians
        array = self.known(name)
        if not isinstance(array, Dimensioned) or array.is_table:
            raise Unfollowed(f"{name}, which is no array")
        return array.at(*map(round, arguments))

    def _on_set(self, fields: list[str], rows: list[list[str]]) -> None:
        name, _, index = (part.strip() for part in fields[0].partition("("))
        if not index:
            if fields[1].startswith("'"):
                self.parameters[name] = fields[1].strip("' ")
            elif fields[1]:
                self.parameters[name] = self.number(fields[1])
            else:
                self.forget(name)
            return
        array, call = self.known(name), _parsed(fields[0])
        if not isinstance(array, Dimensioned) or not isinstance(call, ast.Call):
            raise Unfollowed
        row, *rest = _full(round(self._evaluated(argument)) for argument in call.args)
        for step, text in enumerate(fields[1:]):
            if text:
                array.values[row + step, *rest] = self.number(text)

    def _on_dim(self, fields: list[str], rows: list[list[str]]) -> None:
        is_table, is_flat = fields[1][:4] == "TABL", max(self.numbers(fields[3:5])) <= 1
        if fields[1][:4] not in ("", "ARRA", "TABL") or (
            is_table and (not is_flat or self.number(fields[8]))
        ):
            raise Unfollowed
        self.parameters[fields[0]] = Dimensioned(self.whole(fields[2]) or 1, is_table, fields[5])

    def _on_tax(self, fields: list[str], rows: list[list[str]]) -> None:
        name, _, index = fields[0].rstrip(")").partition("(")
        if self.whole(fields[1]) == 1:
            self._on_set([f"{name}({index.split(',')[0]},0)", *fields[2:]], rows)

    def _on_pre(self, fields: list[str], rows: list[list[str]]) -> None:
        """An archive stores an array column by column, and a table with its row 0 and its column 0."""
        array = self.known(fields[0])
        if not isinstance(array, Dimensioned):
            raise Unfollowed
        first = int(not array.is_table)
        for position, text in enumerate(rows[0]):
            column, row = divmod(position, array.rows + 1 - first)
            array.values[row + first, column + first, 1] = float(text)

    def _on_del(self, fields: list[str], rows: list[list[str]]) -> None:
        ordinary = [name for name in self.parameters if not name.startswith("_")]
        for name in ordinary if fields[0] == "ALL" else fields[:1]:
            self.forget(name)

    def _on_afu(self, fields: list[str], rows: list[list[str]]) -> None:
        self._radians = {"DEG": math.pi / 180, "RAD": 1.0}.get(fields[0][:3], self._radians)
