"""The parts that results share. Rates and losses are fractions, and mode numbers count from 1."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from math import isnan
from operator import not_
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from fe_models.arrays import Array

if TYPE_CHECKING:
    from pyvista import UnstructuredGrid

Interval = tuple[float, float]
Point = Sequence[float]
JOINT, MASS = "joint", "mass"  # the kinds of damage whose places or sizes are unlike the others'
NOTABLE = 0.02  # a kind of damage that is less likely goes unmentioned
# What each kind of damage is called, and how its size is told.
KIND_WORDS = {
    "stiffness": ("stiffness loss", "a stiffness loss of {}"),
    "thickness": ("thinning", "thinning by {}"),
    "mass": ("added mass", "an added mass of {} of the place's own"),
    "joint": ("a soft joint", "a loss of {} of the joint's stiffness"),
    "debond": ("a debond", "a debond of {} of the place"),
    "crack": ("a crack", "a crack through {} of the depth"),
    "delamination": ("delamination", "a delamination of {} of the place"),
}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Outcome(Record):
    """What a job returns. It prints as JSON, and shows as a table in Jupyter."""

    format: int = 1
    _grid: Any = PrivateAttr(None)  # a function that makes it, and that can be pickled

    def __eq__(self, other: object) -> bool:
        """By the findings. The mesh is made from them on demand."""
        return type(other) is type(self) and self.__dict__ == other.__dict__

    def with_grid(self, make: Callable[[], UnstructuredGrid]) -> Self:
        self._grid = make
        return self

    @property
    def has_grid(self) -> bool:
        return self._grid is not None

    @property
    def grid(self) -> UnstructuredGrid:
        """The mesh with the findings on it, as in the job's VTU file. Its accessor ``.eft`` draws them."""
        if self._grid is None:
            raise ValueError("this result has no mesh; give the job a study")
        return self._grid()

    def as_json(self) -> str:
        return self.model_dump_json()

    def table(self) -> list[dict[str, str]]:
        """The main findings as rows of text."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        rows = self.table()
        lines = [("th", list(rows[0]) if rows else []), *(("td", list(row.values())) for row in rows[:100])]
        cells = ("".join(f"<{tag}>{escape(text)}</{tag}>" for text in line) for tag, line in lines)
        more = f"<p>and {len(rows) - 100} more rows</p>" if len(rows) > 100 else ""
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in cells) + "</table>" + more


class Sensor(Record):
    name: str
    node: int
    at: Point
    direction: Point


class Cause(Record):
    """One kind of damage at one place.

    Attributes:
        probability: that the damage is of this kind and at this place.
        loss, interval: its size as in a sweep of that kind, and bounds that then hold it with 90% probability.
        direction: the only one in which a spring seems to have weakened, if any.
    """

    kind: str
    probability: float
    loss: float
    interval: Interval
    direction: str | None = None

    def __str__(self) -> str:
        size = KIND_WORDS.get(self.kind, ("", f"{self.kind} of {{}}"))[1].format(percent(self.loss))
        size += f" in {self.direction}" if self.direction else ""
        low, high = self.interval
        if high <= self.loss:  # the largest size that was simulated
            return f"{size} or more (at least {percent(low)})"
        return f"{size} (between {percent(low)} and {percent(high)})"


class Candidate(Record):
    """A place that may hold the damage. Its ``causes`` come likeliest first, and ``loss`` is the first one's."""

    place: str
    centre: Point
    probability: float
    loss: float
    causes: Sequence[Cause] = Field((), exclude_if=not_)

    @property
    def where(self) -> str:
        at = ", ".join(f"{round(value, 9) + 0:.5g}" for value in self.centre)
        return f"{self.place} at ({at}), probability {percent(self.probability)}"


class Location(Record):
    """The places that together hold the damage with 90% probability, likeliest first.

    Attributes:
        explained: false if no simulated damage fits the observation, so that the list is not to be trusted.
        kind, kinds: the likeliest kind of damage, and the probability of each that was compared. Damage of any
            other kind may be put in a wrong place.
        share: the part of the swept structure that they cover.
    """

    explained: bool
    kind: str
    share: float
    candidates: list[Candidate]
    modes_left_out: Sequence[int] = ()
    kinds: Mapping[str, float] = Field({}, exclude_if=not_)

    @property
    def joints(self) -> list[tuple[Point, float]]:
        """Where those of the candidates lie that are joints, and their probabilities."""
        return [
            (one.centre, one.probability)
            for one in self.candidates
            if one.causes and one.causes[0].kind == JOINT
        ]

    def __str__(self) -> str:
        if not self.explained:
            tried = f" (compared: {', '.join(map(_noun, self.kinds))})" if len(self.kinds) > 1 else ""
            return f"no simulated damage explains it{tried}"
        best, *others = self.candidates
        runner_up = f"runner-up {others[0].where}" if others else "no runner-up in the 90% set"
        places = f"{best.where}; {runner_up}"
        if self.share:
            places += f"; the 90% set covers {percent(self.share)} of what was swept"
        if len(self.kinds) < 2:
            size = best.causes[0] if best.causes else f"a loss of {percent(best.loss)}"
            return f"{places}. This assumes {_noun(self.kind)}; at {best.place} it would be {size}"
        kinds = ", ".join(f"{_noun(kind)} {percent(p)}" for kind, p in self.kinds.items() if p >= NOTABLE)
        return f"{places}. Its kind: {kinds}. At {best.place} it would be {best.causes[0]}"


def _noun(kind: str) -> str:
    return KIND_WORDS.get(kind, (kind,))[0]


def percent(fraction: float | None, absent: str = "undetectable") -> str:
    if fraction is None:
        return absent
    return f"{100 * fraction:.1f}%" if 0.995 <= fraction < 0.9995 else f"{float(f'{100 * fraction:.2g}'):g}%"


def p_text(p_value: float) -> str:
    """Far beyond the baselines, a p-value's digits mean nothing."""
    return "< 1e-06" if p_value < 1e-6 else f"{p_value:.2g}"


def or_none(value: Array | float) -> float | None:
    return None if isnan(value) else float(value)
