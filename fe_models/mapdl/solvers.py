"""The three ways to MAPDL's modes: live, from decks that a queue has run, and from existing result files."""

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from fe_models.damage import Scenario
from fe_models.errors import InputError
from fe_models.mapdl.deck import Decks
from fe_models.mapdl.instances import Instances
from fe_models.mapdl.results import ModalResult, read_result
from fe_models.mesh import unit
from fe_models.model import Model
from fe_models.modes import Baseline, Modes, Probes, rms_translation
from fe_models.pairing import Array, follow, subspace_mac
from fe_models.solver import Solver
from fe_models.text import read_text

BASELINE = Scenario("baseline")


def modes_to_ask(wanted: int) -> int:
    """Room for rigid modes, and for modes that damage brings down from above."""
    return 2 * wanted + 8


class FromResults(Solver):
    """Pairs the modes in result files with the baseline's."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._lock, self._asked = Lock(), 0
        self._baseline: Baseline | None = None

    @abstractmethod
    def result(self, scenario: Scenario, modes: int) -> ModalResult:
        """With that many modes, where the number is ours to choose."""

    def baseline(self, count: int) -> Baseline:
        with self._lock:
            if self._baseline is None or count + 6 > self._asked:
                self._asked = modes_to_ask(count)
                found = self.result(BASELINE, self._asked)
                shapes, points = found.on(self.model), self.model.mesh.points
                reach = 1 + (points - points.min(0)) ** 2 @ [0.31, 0.17, 0.07] / self.model.mesh.span**2
                signs = np.where(shapes[..., :3] ** 3 @ [3, 2, 1] @ reach < 0, -1, 1)  # the same on every run
                self._baseline = Baseline(
                    self.model, found.frequencies, shapes * signs[:, None, None], found.rigid_modes
                )
            known = self._baseline
        return Baseline(self.model, known.frequencies[:count], known.shapes[:count], known.rigid_modes)

    def solve_chunk(self, scenarios: Sequence[Scenario], modes: Array, probes: Probes) -> list[Modes]:
        return [self._paired(scenario, modes, probes) for scenario in scenarios]

    def _paired(self, scenario: Scenario, modes: Array, probes: Probes) -> Modes:
        """The mass matrix is not known here, so shapes are weighted by length or area."""
        top, damaged = int(modes.max()) + 1, scenario.apply(self.model)
        intact, found = self.baseline(top), self.result(scenario, modes_to_ask(top))
        if found.rigid_modes > intact.rigid_modes:
            raise InputError(f"scenario {scenario.name!r} leaves a mechanism or a loose part; remove less")
        if len(found.frequencies) < top:
            raise InputError(
                f"{found.path} has {len(found.frequencies)} flexible modes, but {top} are needed"
            )
        shapes = found.on(damaged)
        weights = np.sqrt(damaged.node_weights)[:, None] * np.repeat([1, 1e-3 * self.model.mesh.span], 3)
        before, after = (unit((s * weights).reshape(len(s), -1)) for s in (intact.shapes[modes], shapes))
        overlaps = before @ after.T
        chosen = follow(overlaps, intact.frequencies[modes])
        own = overlaps[np.arange(len(modes)), chosen]
        signs = np.where(own < 0, -1, 1)
        shapes, overlaps = shapes[chosen] * signs[:, None, None], (overlaps[:, chosen] * signs).T
        mac = subspace_mac(overlaps.T, intact.frequencies[modes])
        return Modes(
            found.frequencies[chosen],
            probes.read(shapes),
            rms_translation(self.model.remains_in(damaged), shapes),
            mac,
            overlaps,
        )


class LiveMapdl(FromResults):
    def __init__(self, model: Model, mapdl: Any = None, clear: bool = False) -> None:
        super().__init__(model)
        self.decks, self.instances, self.seconds = Decks(model), Instances(mapdl, clear), 0.0
        self.workers = len(self.instances)

    def result(self, scenario: Scenario, modes: int) -> ModalResult:
        start = time.perf_counter()
        found = self.instances.solve(self.decks.deck(scenario), modes)
        self.seconds = time.perf_counter() - start
        return found

    def chunks(self, scenarios: Any, probes: Probes) -> Any:
        """One by one, so that each finished solve is kept."""
        return ([scenario] for scenario in scenarios)

    def forecast(self, scenarios: int) -> str:
        minutes = scenarios * self.seconds / len(self.instances) / 60
        return f"MAPDL has up to {scenarios} solves to do: about {minutes:.3g} minutes, at {self.seconds:.2g} s each"

    def close(self) -> None:
        self.instances.close()


class OfflineDecks(FromResults):
    """Each deck's NAME.rst and NAME.out, in a folder. The names change with the model, so none can be stale."""

    def __init__(self, model: Model, folder: Path) -> None:
        super().__init__(model)
        self.decks, self.folder = Decks(model), folder

    @property
    def identity(self) -> object:
        return sorted(_stamp(path) for path in self.folder.glob("*.rst"))

    def result(self, scenario: Scenario, modes: int) -> ModalResult:
        deck = self.decks.deck(scenario)
        output, result = (self.folder / f"{deck.name}.{suffix}" for suffix in ("out", "rst"))
        if not output.is_file():
            written = (self.folder / f"{deck.name}.dat").is_file()
            mend = (
                "run its deck there"
                if written
                else "the study has changed, so write the decks again with eft-fe decks"
            )
            raise InputError(f"{output} is missing, for {scenario.name!r}; {mend}")
        deck.check(read_text(output))
        return read_result(result if result.is_file() else result.with_stem(f"{deck.name}0"))


class ResultFiles(FromResults):
    """Existing results: the baseline's, and one for each scenario by name."""

    def __init__(self, model: Model, baseline: Path, files: Mapping[str, Path]) -> None:
        super().__init__(model)
        self.files = {BASELINE.name: baseline, **files}

    @property
    def identity(self) -> object:
        return {name: _stamp(path) for name, path in self.files.items() if path.is_file()}

    def result(self, scenario: Scenario, modes: int) -> ModalResult:
        if scenario.name not in self.files:
            raise InputError(
                f'scenario {scenario.name!r}: a result file cannot be solved again; give result = "FILE.rst"'
            )
        return read_result(self.files[scenario.name])


def _stamp(path: Path) -> tuple[str, int, int]:
    return str(path), path.stat().st_size, path.stat().st_mtime_ns
