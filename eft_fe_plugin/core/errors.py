"""The error of the statistical core."""

import re
from collections.abc import Sequence


class DataError(ValueError):
    """Observations that cannot be used. The message names the cause and the mend."""

    def named(self, observations: Sequence[str], modes: Sequence[int], sensors: Sequence[str]) -> str:
        """The message with a table's own names, where the core could only count "sensor 2" from 1."""
        names: dict[str, Sequence[object]] = {
            "observation": observations,
            "baseline": observations,
            "mode": modes,
            "sensor": sensors,
        }

        def rename(match: re.Match[str]) -> str:
            return f"{match[1]}{match[2]} " + ", ".join(
                repr(names[match[1]][int(n) - 1]) for n in match[3].split(", ")
            )

        return re.sub(r"(observation|baseline|mode|sensor)(s?) (\d+(?:, \d+)*)", rename, str(self))
