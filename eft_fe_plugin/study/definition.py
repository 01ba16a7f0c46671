"""A study as it is defined: its tables, its model, its sensors, and the damage to look for."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from eft_fe_plugin.results.records import Sensor
from eft_fe_plugin.study.comparison import USUAL, compared_sweeps
from eft_fe_plugin.study.model import build_model
from eft_fe_plugin.study.scenarios import listed_scenarios
from eft_fe_plugin.study.schema import Spec
from eft_fe_plugin.study.sensors import place_sensors
from eft_fe_plugin.study.sweep import Sweep
from eft_fe_plugin.study.variability import varied_scenarios
from fe_models.catalog import MESHES
from fe_models.errors import InputError, unknown, within
from fe_models.formats.registry import format_of, holds_modes, read_model
from fe_models.model.scenario import Scenario
from fe_models.model.structure import Model
from fe_models.text import read_text, reading

# The tables that do not describe the structure.
CHANGEABLE = {"title", "sensors", "measurement", "detector", "variability", "scenarios", "sweep", "placement"}


def builtin_text(name: str) -> str:
    if name not in MESHES:
        raise unknown("built-in study", name, MESHES)
    return (files("eft_fe_plugin.study") / "builtin" / f"{name}.toml").read_text("utf-8")


@dataclass(frozen=True)
class Definition:
    """Immutable. Start from `from_file`, `builtin` or `from_dict`.

    Attributes:
        source: the file or built-in name, for messages; paths in the study count from ``folder``.
    """

    spec: Spec
    model: Model
    source: str = "study"
    folder: Path = Path()

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read a study file. A file that holds a whole model, such as an Ansys archive, stands for a study of it."""
        path = Path(path)
        known = format_of(path)
        if known is not None and known.is_whole:
            study = cls.from_dict({"model": {"mesh": path.name}}, folder=path.parent, source=str(path))
            if study.model.sections:
                return study
        with reading(path):
            if known is not None:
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
    def builtin(cls, name: str) -> Self:
        """One of the studies that come with the package, such as "spar" or "frame"."""
        return cls.from_dict(tomllib.loads(builtin_text(name)), model=Model.on(MESHES[name]()), source=name)

    @classmethod
    def open(cls, study: str | Path | Self) -> Self:
        """A study as it is, the file of that name, or else the built-in study."""
        if not isinstance(study, str | os.PathLike):
            return study
        path = Path(study)
        looks_like_a_path = str(study) not in MESHES and (path.exists() or path.suffix or len(path.parts) > 1)
        return cls.from_file(path) if path.is_file() or looks_like_a_path else cls.builtin(str(study))

    @classmethod
    def from_dict(
        cls,
        tables: Mapping[str, Any],
        model: Model | None = None,
        folder: str | Path = "",
        source: str = "study",
    ) -> Self:
        """From the tables of a study file. With a ``model``, they add to it and need no mesh."""
        with within(source):
            spec = Spec.parse(dict(tables))
            if model is None:
                if spec.model.mesh is None:
                    raise InputError("model: the key 'mesh' is missing")
                model = read_model(_path(Path(folder), spec.model.mesh), spec.mapdl.preload == "ignore")
            return cls(spec, build_model(spec, model), source, Path(folder))

    def changed(self, **tables: Any) -> Self:
        """A copy with other keys in the tables that do not describe the structure.

        ``study.changed(measurement={"snr_db": 50})`` changes one key; a list, such as ``sensors``, is replaced.
        """
        given = self.spec.model_dump(exclude_unset=True, exclude_none=True)
        for name, table in tables.items():
            if name not in CHANGEABLE and (name, set(table)) != ("model", {"solver"}):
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
            return listed_scenarios(self.model, self.spec.scenarios)

    @cached_property
    def sweep(self) -> Sweep | None:
        with within(self.source):
            table = self.spec.sweep
            return Sweep.of(self.model, table, self.spec.measurement.seed) if table else None

    @cached_property
    def compared(self) -> list[Sweep]:
        """The other kinds of damage that localisation weighs. By default none, if each is a full solve."""
        table, sweep = self.spec.sweep, self.sweep
        if table is None or sweep is None or sweep.draws is not None:
            return []
        kinds = table.compare
        if kinds is None:
            kinds = (
                tuple(USUAL) if self.spec.model.solver == "builtin" and not holds_modes(self.model) else ()
            )
        with within(self.source), within("sweep"):
            return compared_sweeps(sweep, table, kinds)

    @cached_property
    def varied(self) -> list[Scenario]:
        """For each property that wanders, the state with it one standard deviation up."""
        with within(self.source):
            return varied_scenarios(self.model, self.spec.variability)

    def mapped(self) -> Self:
        """This study with its own sweep or else the default one, and without listed scenarios."""
        return self.changed(sweep={"random": None}, scenarios=[])

    def with_damage(self) -> Self:
        """This study, with the default sweep if it names no damage at all."""
        return self if self.spec.scenarios or self.spec.sweep else self.mapped()

    def require_sensors(self) -> None:
        """Stop before any solve if there is nowhere to measure."""
        if not self.sensors:
            raise InputError(
                f"{self.source}: there are no [[sensors]]; add some, or get a layout from eft-fe place"
            )


def _path(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")
