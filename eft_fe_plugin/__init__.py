"""Will my sensors notice this damage, how often will they cry wolf, and where should they go?

Names load on first use, so that a small job does not wait for the libraries of a large one.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "fit_detector": "core.fitting",
    "Detector": "core.detector",
    "Verdicts": "core.detector",
    "DataError": "core.errors",
    "Study": "study.study",
    "Result": "results.result",
    "load_detector": "results.detectors",
    "save_detector": "results.detectors",
    "read_table": "measured.reading",
    "run": "jobs.running",
    "init": "jobs.starting",
    "modes": "jobs.summarising",
    "sweep": "jobs.sweeping",
    "fit": "jobs.monitoring",
    "check": "jobs.monitoring",
    "correlate": "jobs.correlating",
    "place": "jobs.placing",
    "reproduce": "jobs.reproducing",
    "decks": "jobs.ansys",
    "doctor": "jobs.ansys",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
