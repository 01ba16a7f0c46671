"""The papers' results as they came out here, beside the published ones."""

from eft_fe_plugin.results.records import Outcome, Record
from eft_fe_plugin.results.result import Band


class FalseAlarmRow(Record):
    """``paper`` and ``evt`` are the published methods run here, and ``default`` is ours."""

    study: str
    snr_db: int
    mode: int
    published_eft: float
    published_evt: float
    paper: float
    evt: float
    default: float


class StateRow(Record):
    """Alarm rates of the paper's test of mode 1, and of the default test of three modes."""

    study: str
    snr_db: int
    state: str
    paper: float
    default: float


class CompositeRow(Record):
    """For each threshold: delaminations found of two, and false alarms among 1000."""

    mode: int
    published: str
    three_sigma: tuple[int, int]
    f1: tuple[int, int]
    default: tuple[int, int]


class Curves(Record):
    x: list[float]
    y: dict[str, list[float]]


class Reproduction(Outcome):
    """``fits`` counts the sets of baselines behind each rate: of the published methods, and of the default."""

    fits: tuple[int, int]
    false_alarms: list[FalseAlarmRow]
    states: list[StateRow]
    tail: Curves
    bands: list[Band]
    distances: dict[str, Curves]
    composite: list[CompositeRow]

    def findings(self) -> list[str]:
        def span(name: str) -> str:
            rates = [getattr(row, name) for row in self.false_alarms]
            return f"{sum(rates) / len(rates):.1%} ({min(rates):.1%} to {max(rates):.1%})"

        return [
            f"False alarms at a nominal 1%, over {len(self.false_alarms)} cases:",
            f"the paper's EFT: {span('published_eft')} published, {span('paper')} here;",
            f"its EVT: {span('published_evt')} published, {span('evt')} here;",
            f"the default detector: {span('default')}.",
        ]

    def table(self) -> list[dict[str, str]]:
        headings = {
            "published_eft": "EFT published",
            "paper": "EFT here",
            "published_evt": "EVT published",
            "evt": "EVT here",
            "default": "default",
        }
        return [
            {"study": row.study, "dB": str(row.snr_db), "mode": str(row.mode)}
            | {text: f"{getattr(row, name):.2%}" for name, text in headings.items()}
            for row in self.false_alarms
        ]
