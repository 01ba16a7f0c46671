"""The error of the statistical core."""

import re
from collections.abc import Sequence


class DataError(ValueError):
    """Observations that cannot be used. The message names the cause and the mend."""

    def named(self, observations: Sequence[str] | None, modes: Sequence[int], sensors: Sequence[str]) -> str:
        """The message with a table's own names, where the core could only count "sensor 2" from 1."""
        names: dict[str, Sequence[object] | None] = {
            "observation": observations,
            "baseline": observations,
            "mode": modes,
            "sensor": sensors,
        }

        def rename(match: re.Match[str]) -> str:
            known = names[match[1]]
            if known is None:
                return match[0]
            return f"{match[1]}{match[2]} " + ", ".join(repr(known[int(n) - 1]) for n in match[3].split(", "))

        return re.sub(r"(observation|baseline|mode|sensor)(s?) (\d+(?:, \d+)*)", rename, str(self))


class NothingToTest(DataError):
    """The sensors see no shape above the noise."""


class MixedStates(DataError):
    """The baselines are too unlike each other to be of one state."""
