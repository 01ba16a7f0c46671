"""What the core has to say of its data. It knows only positions, so its callers supply the names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fe_models.errors import listing


class Names(NamedTuple):
    """The user's own names, each by position. Where there are none, positions are counted from 1."""

    observations: Sequence[object] = ()
    modes: Sequence[object] = ()
    sensors: Sequence[object] = ()


@dataclass(frozen=True)
class Remark:
    """A note or a complaint.

    Attributes:
        text: with "{}" where the things that it is about are named.
        noun: "observation", "baseline", "mode" or "sensor".
        positions: of those things, from 0.
        of_baselines: whether it is about the baselines at hand, and would not hold for others of the structure.
    """

    text: str
    noun: str = ""
    positions: tuple[int, ...] = ()
    of_baselines: bool = False

    @classmethod
    def on(cls, noun: str, positions: ArrayLike, text: str, of_baselines: bool = False) -> Remark:
        return cls(text, noun, tuple(np.ravel(positions).tolist()), of_baselines)

    def worded(self, names: Names | None = None) -> str:
        if not self.noun:
            return self.text
        names = names or Names()
        known = {"mode": names.modes, "sensor": names.sensors}.get(self.noun, names.observations)
        items = (repr(known[position]) if len(known) else position + 1 for position in self.positions)
        return self.text.replace("{}", listing(self.noun, items, most=20))
