"""A study: a model, its sensors, and the damage to look for."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.results.records import Sensor
from eft_fe_plugin.study import scenarios
from eft_fe_plugin.study.building import build_model, read_model, within
from eft_fe_plugin.study.schema import Spec
from eft_fe_plugin.study.sensors import place_sensors
from eft_fe_plugin.study.solving import Runner
from fe_models import InputError, Model, Scenario
from fe_models.catalog import MESHES
from fe_models.errors import unknown
from fe_models.io import READERS
from fe_models.mapdl.archive import is_archive
from fe_models.solver import Solver
from fe_models.text import read_text, reading

if TYPE_CHECKING:
    from eft_fe_plugin.results.result import Result
    from eft_fe_plugin.study.simulation import Simulation


def builtin_text(name: str) -> str:
    if name not in MESHES:
        raise unknown("built-in study", name, MESHES)
    return (files("eft_fe_plugin.study") / "builtin" / f"{name}.toml").read_text("utf-8")


@dataclass(frozen=True)
class Study:
    """Immutable. Start from `from_file`, `builtin` or `from_dict`.

    Attributes:
        source: the file or built-in name, for messages; paths in the study count from ``folder``.

    Examples:
        >>> result = Study.builtin("frame").run()
        >>> [round(frequency, 1) for frequency in result.frequencies_hz]
        [53.9, 156.9, 236.1]
    """

    spec: Spec
    model: Model
    source: str = "study"
    folder: Path = Path()

    @classmethod
    def from_file(cls, path: str | Path) -> "Study":
        """Read a study file. An Ansys archive or result file stands for a study of that model alone."""
        path = Path(path)
        if path.suffix.lower() == ".rst" or is_archive(path):
            return cls.from_dict({"model": {"mesh": path.name}}, folder=path.parent, source=str(path))
        with reading(path):
            if path.suffix.lower() in (".vtu", ".vtk", *READERS):
                raise InputError(
                    "a mesh needs a study file that gives its sections; eft-fe init writes an example"
                )
            try:
                tables = tomllib.loads(read_text(path))
            except tomllib.TOMLDecodeError as error:
                hint = (
                    "; write paths with / or in single quotes"
                    if "\\" in str(error) or "hex" in str(error)
                    else ""
                )
                raise InputError(f"not a valid study file: {error}{hint}") from None
        return cls.from_dict(tables, folder=path.parent, source=str(path))

    @classmethod
    def builtin(cls, name: str) -> "Study":
        return cls.from_dict(tomllib.loads(builtin_text(name)), model=Model.on(MESHES[name]()), source=name)

    @classmethod
    def open(cls, study: "str | Path | Study") -> "Study":
        """A study as it is, the file of that name, or else the built-in study."""
        if isinstance(study, Study):
            return study
        return (
            cls.from_file(study)
            if (str(study) not in MESHES and _is_path(Path(study))) or Path(study).is_file()
            else cls.builtin(str(study))
        )

    @classmethod
    def from_dict(
        cls,
        tables: Mapping[str, Any],
        model: Model | None = None,
        folder: str | Path = "",
        source: str = "study",
    ) -> "Study":
        """From the tables of a study file. With a ``model``, they add to it and need no mesh."""
        with within(source):
            spec = Spec.parse(dict(tables))
            if model is None:
                if spec.model.mesh is None:
                    raise InputError("model: the key 'mesh' is missing")
                model = read_model(_path(Path(folder), spec.model.mesh), spec.mapdl.preload == "ignore")
            return cls(spec, build_model(spec, model), source, Path(folder))

    def changed(self, **tables: Any) -> "Study":
        """A copy with other keys in the tables that do not describe the structure.

        ``study.changed(measurement={"snr_db": 50})`` changes one key; a list, such as ``sensors``, is replaced.
        """
        given = self.spec.model_dump(exclude_unset=True, exclude_none=True)
        free = {
            "title",
            "sensors",
            "measurement",
            "detector",
            "variability",
            "scenarios",
            "sweep",
            "placement",
        }
        for name, table in tables.items():
            if name not in free and (name, set(table)) != ("model", {"solver"}):
                raise InputError(f"{name} describes the structure or is no table; build a new study instead")
            given[name] = given.get(name, {}) | table if isinstance(table, dict) else table
        with within(self.source):
            return replace(self, spec=Spec.parse(given))

    @property
    def title(self) -> str:
        return self.spec.title or Path(self.source).stem

    def path(self, name: str) -> Path:
        return _path(self.folder, name)

    @cached_property
    def sensors(self) -> list[Sensor]:
        with within(self.source):
            return place_sensors(self.model, self.spec.sensors)

    @cached_property
    def listed(self) -> list[Scenario]:
        with within(self.source):
            return scenarios.listed(self.model, self.spec.scenarios)

    @cached_property
    def sweep(self) -> scenarios.Sweep | None:
        with within(self.source):
            table = self.spec.sweep
            return scenarios.Sweep.of(self.model, table, self.spec.measurement.seed) if table else None

    def mapped(self) -> "Study":
        """This study with its own sweep or else the default one, and without listed scenarios."""
        return self.changed(sweep={"random": None}, scenarios=[])

    def require(self, sensors: bool = True) -> None:
        """Stop before any solve if there is nothing to solve for, or nowhere to measure."""
        if sensors and not self.sensors:
            raise InputError(
                f"{self.source}: there are no [[sensors]]; add some, or get a layout from eft-fe place"
            )
        if not self.listed and not self.sweep:
            raise InputError(f"{self.source}: there is no damage to look at; add [[scenarios]] or a [sweep]")

    @contextmanager
    def solver(self, runner: Runner | None = None) -> Iterator[Solver]:
        """The study's solver, for the length of a block in which complaints name the study."""
        try:
            with within(self.source), closing(self._solver(runner or Runner())) as solver:
                yield solver
        except DataError as error:
            raise InputError(f"{self.source}: {error}") from None

    def _solver(self, runner: Runner) -> Solver:
        spec = self.spec
        results = {table.name: self.path(table.result) for table in spec.scenarios if table.result}
        if (spec.model.mesh or "").lower().endswith(".rst"):
            from fe_models.mapdl.solvers import ResultFiles

            return ResultFiles(self.model, self.path(spec.model.mesh or ""), results)
        if results:
            raise InputError("a scenario's result needs the baseline's .rst file as the mesh in [model]")
        if spec.model.solver == "builtin":
            from fe_models.builtin import BuiltinSolver

            return BuiltinSolver(self.model, runner.workers)
        from fe_models.mapdl.solvers import LiveMapdl, OfflineDecks

        if spec.mapdl.decks is not None:
            return OfflineDecks(self.model, self.path(spec.mapdl.decks))
        return LiveMapdl(self.model, runner.mapdl, runner.clear)

    def simulate(self, runner: Runner | None = None, **options: Any) -> "Simulation":
        """Solve every state once; the answer can be assessed many times. ``options`` are those of `Runner`."""
        from eft_fe_plugin.study.simulation import Simulation

        return Simulation.of(self, runner or Runner(**options))

    def run(self, **options: Any) -> "Result":
        """Solve, measure and detect. Nothing is written. ``options`` are those of `Runner`."""
        from eft_fe_plugin.study.simulation import Simulation

        return Simulation.of(self, Runner(**options), assessed=True).assess()


def _path(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def _is_path(name: Path) -> bool:
    return name.exists() or bool(name.suffix) or len(name.parts) > 1
