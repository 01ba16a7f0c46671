"""How often a table's observations were taken."""

from collections.abc import Sequence
from datetime import datetime

YEAR = 365.25 * 86400


def observations_per_year(times: Sequence[str]) -> float | None:
    """None if the times are too few, are not dates, or could be read with the day or the month first."""
    from dateutil.parser import parse

    if len(times) < 2 or any(len(time) < 8 or time.replace(".", "", 1).isdigit() for time in times):
        return None
    spans = set()
    for day_first in (False,) if times[0][:4].isdigit() else (False, True):
        try:
            stamps = [_seconds(parse(time, dayfirst=day_first)) for time in times]
        except ValueError, OverflowError:
            return None
        spans.add((stamps in (sorted(stamps), sorted(stamps, reverse=True)), max(stamps) - min(stamps)))
    likely = [span for ordered, span in spans if ordered] or [span for _, span in spans]
    return (len(times) - 1) * YEAR / likely[0] if len(likely) == 1 and likely[0] else None


def _seconds(time: datetime) -> float:
    return time.timestamp() if time.tzinfo else (time - datetime(1970, 1, 1)).total_seconds()
