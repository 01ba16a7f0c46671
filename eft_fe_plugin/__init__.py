"""Will my sensors notice this damage, how often will they cry wolf, and where should they go?

Names load on first use, so that a small job does not wait for the libraries of a large one.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "fit_detector": "eft_fe_plugin.core.fitting",
    "Detector": "eft_fe_plugin.core.detector",
    "Verdicts": "eft_fe_plugin.core.detector",
    "DataError": "eft_fe_plugin.core.errors",
    "Study": "eft_fe_plugin.workflow.study",
    "Simulation": "eft_fe_plugin.workflow.study",
    "Options": "eft_fe_plugin.simulation.runner",
    "Result": "eft_fe_plugin.results.result",
    "load_detector": "eft_fe_plugin.results.detectors",
    "save_detector": "eft_fe_plugin.results.detectors",
    "read_table": "eft_fe_plugin.measured.readers",
    "ModeTable": "eft_fe_plugin.measured.table",
    "InputError": "fe_models.errors",
    "SolverError": "fe_models.errors",
    "run": "eft_fe_plugin.jobs.run",
    "init": "eft_fe_plugin.jobs.init",
    "modes": "eft_fe_plugin.jobs.modes",
    "sweep": "eft_fe_plugin.jobs.sweep",
    "fit": "eft_fe_plugin.jobs.fit",
    "check": "eft_fe_plugin.jobs.check",
    "correlate": "eft_fe_plugin.jobs.correlate",
    "place": "eft_fe_plugin.jobs.place",
    "reproduce": "eft_fe_plugin.jobs.reproduce",
    "decks": "eft_fe_plugin.jobs.decks",
    "doctor": "eft_fe_plugin.jobs.doctor",
}

if TYPE_CHECKING:  # the same names again, for type checkers; a test holds the two lists together
    from eft_fe_plugin.core.detector import Detector as Detector
    from eft_fe_plugin.core.detector import Verdicts as Verdicts
    from eft_fe_plugin.core.errors import DataError as DataError
    from eft_fe_plugin.core.fitting import fit_detector as fit_detector
    from eft_fe_plugin.jobs.check import check as check
    from eft_fe_plugin.jobs.correlate import correlate as correlate
    from eft_fe_plugin.jobs.decks import decks as decks
    from eft_fe_plugin.jobs.doctor import doctor as doctor
    from eft_fe_plugin.jobs.fit import fit as fit
    from eft_fe_plugin.jobs.init import init as init
    from eft_fe_plugin.jobs.modes import modes as modes
    from eft_fe_plugin.jobs.place import place as place
    from eft_fe_plugin.jobs.reproduce import reproduce as reproduce
    from eft_fe_plugin.jobs.run import run as run
    from eft_fe_plugin.jobs.sweep import sweep as sweep
    from eft_fe_plugin.measured.readers import read_table as read_table
    from eft_fe_plugin.measured.table import ModeTable as ModeTable
    from eft_fe_plugin.results.detectors import load_detector as load_detector
    from eft_fe_plugin.results.detectors import save_detector as save_detector
    from eft_fe_plugin.results.result import Result as Result
    from eft_fe_plugin.simulation.runner import Options as Options
    from eft_fe_plugin.workflow.study import Simulation as Simulation
    from eft_fe_plugin.workflow.study import Study as Study
    from fe_models.errors import InputError as InputError
    from fe_models.errors import SolverError as SolverError
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
