"""The tables of a study file. `docs/study-file.md` says what each key means."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fe_models import DOFS, InputError, Selector
from fe_models.errors import unknown
from fe_models.solvers.base import MAX_MODES

MAX_SENSORS, MAX_SCENARIOS = 2000, 1_000_000

Positive = Annotated[float, Field(gt=0)]
Scatter = Annotated[float, Field(ge=0, le=0.5)]
Loss = Annotated[float, Field(gt=0, lt=1)]
Vector = tuple[float, float, float]
Dof = Literal["ux", "uy", "uz", "rx", "ry", "rz"]
Dofs = Annotated[tuple[Dof, ...], BeforeValidator(lambda value: DOFS if value == "all" else value)]
Direction = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z", "normal", "-normal"] | Vector
ModeNumber = Annotated[int, Field(ge=1, le=MAX_MODES)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def one_of(self, *keys: str, required: bool = True) -> str:
        """The one of these keys that is given."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1 or (required and not given):
            raise InputError(f"give exactly one of {', '.join(given or keys)}")
        return given[0] if given else ""


class Selection(Table):
    set: str | None = None
    ids: tuple[Annotated[int, Field(ge=0, lt=2**62)], ...] | None = None
    near: Vector | None = None
    radius: Positive | None = None
    x: float | tuple[float, float] | None = None
    y: float | tuple[float, float] | None = None
    z: float | tuple[float, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _all(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "all":
            raise ValueError(f'write "all", or a table such as {{ set = "{value}" }}')
        if isinstance(value, dict) and "radius" in value and "near" not in value:
            raise ValueError("a radius needs near")
        return {} if value == "all" else value

    @property
    def selector(self) -> Selector:
        return Selector(**dict(self))


ALL = Selection.model_construct()


class ModelTable(Table):
    mesh: str | None = None
    solver: Literal["builtin", "mapdl"] = "builtin"
    keep_coincident: bool = False
    lumped_mass: bool | None = None


class MaterialTable(Table):
    young: Positive
    poisson: float
    density: Annotated[float, Field(ge=0)]
    young_2: Positive | None = None
    shear: tuple[Positive, Positive, Positive] | None = None
    young_3: Positive | None = None
    poisson_13: float | None = None
    poisson_23: float | None = None


class NodeTable(Table):
    name: str
    at: Vector


class PlyTable(Table):
    material: str | None = None
    thickness: Positive | None = None
    angle: float = 0.0


class Taper(Table):
    x: tuple[float, ...] | None = None
    y: tuple[float, ...] | None = None
    z: tuple[float, ...] | None = None
    values: Annotated[tuple[Positive, ...], Field(min_length=2)]


class ShellTable(Table):
    elements: Selection = ALL
    material: str | None = None
    thickness: Positive | Taper | None = None
    plies: Annotated[tuple[PlyTable, ...], Field(min_length=1, max_length=1000)] | None = None
    axis: Vector = (1.0, 0.0, 0.0)
    offset: float = 0.0
    added_mass: Annotated[float, Field(ge=0)] = 0.0
    membrane: bool = False


class SolidTable(Table):
    elements: Selection = ALL
    material: str
    axis: Vector = (1.0, 0.0, 0.0)
    axis_3: Vector = (0.0, 0.0, 1.0)


class GeneralProfile(Table):
    area: Positive
    iy: Positive
    iz: Positive
    torsion: Positive
    iyz: float = 0.0
    shear_areas: tuple[Positive, Positive] | None = None
    shear_centre: tuple[float, float] = (0.0, 0.0)


class Release(Table):
    start: Dofs = ()
    end: Dofs = ()


Sizes = tuple[Positive, ...] | None


class BeamTable(Table):
    elements: Selection = ALL
    material: str
    rectangle: Sizes = None
    circle: Positive | None = None
    tube: Sizes = None
    box: Sizes = None
    i: Sizes = None
    t: Sizes = None
    l: Sizes = None  # noqa: E741
    channel: Sizes = None
    general: GeneralProfile | None = None
    y_axis: Vector | None = None
    towards: Vector | None = None
    along: Vector | None = None
    offset: tuple[float, float] = (0.0, 0.0)
    truss: bool = False
    added_mass: Annotated[float, Field(ge=0)] = 0.0
    release: Release | Literal["pinned"] | None = None


class SupportTable(Table):
    nodes: Selection
    fix: Dofs = get_args(Dof)


class MassTable(Table):
    nodes: Selection
    mass: Annotated[float, Field(ge=0)]
    inertia: Vector | tuple[Vector, Vector, Vector] = (0.0, 0.0, 0.0)


class SpringTable(Table):
    name: str | None = None
    nodes: Selection
    to: Selection | None = None
    stiffness: dict[Dof, float]
    axes: tuple[Vector, Vector] | None = None


class LinkTable(Table):
    name: str | None = None
    kind: Literal["rigid", "distributing", "coupled", "revolute"]
    nodes: Selection
    reference: Selection | None = None
    dofs: Dofs = get_args(Dof)
    axis: Vector | None = None


class TieTable(Table):
    name: str | None = None
    elements: Selection
    to: Selection = ALL
    nodes: Selection | None = None
    gap: Annotated[float, Field(ge=0)] = 0.0
    stiffness: tuple[Positive, Positive] | None = None


class Term(Table):
    node: Selection
    dof: Dof
    coefficient: float


class EquationTable(Table):
    name: str | None = None
    terms: Annotated[tuple[Term, ...], Field(min_length=1)]


class SensorTable(Table):
    name: str | None = None
    at: Vector | None = None
    node: int | None = None
    nodes: Selection | None = None
    direction: Direction


class Band(Table):
    band: tuple[float, float] | None = None
    effective_mass: Loss | None = None


class Measurement(Table):
    modes: ModeNumber | Annotated[tuple[ModeNumber, ...], Field(min_length=1)] | Band | None = None
    snr_db: Annotated[float, Field(ge=0, le=160)] = 40.0
    frequency_noise: Annotated[float, Field(gt=0, le=0.1)] = 0.002
    noise_from: str | None = None
    baselines: Annotated[int, Field(ge=1, le=100_000)] = 50
    fits: Annotated[int, Field(ge=2, le=10_000)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0


class DetectorTable(Table):
    method: Literal["eft", "paper", "evt", "gaussian"] = "eft"
    alpha: Annotated[float, Field(gt=0, le=0.5)] = 0.01
    use_frequencies: bool = False
    directed: bool = False


class Variability(Table):
    young: Scatter = 0.0
    density: Scatter = 0.0
    masses: Scatter = 0.0
    springs: Scatter = 0.0
    regions: Annotated[int, Field(ge=1, le=200)] | tuple[Selection, ...] = 1


class DamageTable(Table):
    elements: Selection | None = None
    nodes: Selection | None = None
    spring: str | None = None
    link: str | None = None
    tie: str | None = None
    loss: float | None = None
    thickness_loss: float | None = None
    crack: float | None = None
    mass: Positive | None = None
    delamination: int | None = None
    remove: Literal[True] | None = None
    at: Vector | None = None
    face: str = "+z"
    along: Literal["y", "z"] | None = None
    directions: Dofs = get_args(Dof)


class ScenarioTable(Table):
    name: Annotated[str, Field(min_length=1)]
    damage: tuple[DamageTable, ...] = ()
    result: str | None = None


class Patch(Table):
    share: Annotated[float, Field(gt=0, le=1)] | None = None
    overlap: Annotated[int, Field(ge=1, le=100)] = 1
    radius: Positive | None = None
    sets: tuple[str, ...] | None = None


class SweepTable(Table):
    elements: Selection = ALL
    patch: Literal["element", "member", "spring"] | Patch | None = None
    losses: Annotated[tuple[Loss, ...], Field(min_length=1, max_length=50)] = (0.05, 0.2, 0.5, 0.8, 0.95)
    kind: str = "stiffness"
    face: Literal["+y", "-y", "+z", "-z", "y", "z"] | None = None
    interface: Annotated[int, Field(ge=1)] | None = None
    compare: tuple[str, ...] | None = None
    random: Annotated[int, Field(ge=1, le=MAX_SCENARIOS)] | None = None


class Weight(Table):
    elements: Selection
    weight: Annotated[float, Field(ge=0)]


class PlacementTable(Table):
    candidates: Selection = ALL
    forbidden: Selection | tuple[Selection, ...] = ()
    directions: Annotated[tuple[Direction, ...], Field(min_length=1)] | None = None
    triaxial: bool = False
    keep: bool | tuple[str, ...] = False
    spacing: Annotated[float, Field(ge=0)] = 0.0
    objective: Literal["coverage", "worst", "mean", "one-fails"] = "coverage"
    coverage: Annotated[float, Field(gt=0, le=1)] = 0.9
    weights: tuple[Weight, ...] = ()


class MapdlTable(Table):
    decks: str | None = None
    preload: Literal["refuse", "ignore"] = "refuse"


class Spec(Table):
    """A whole study file."""

    format: Literal[1] = 1
    title: str | None = None
    model: ModelTable = Field(default_factory=ModelTable)
    mapdl: MapdlTable = Field(default_factory=MapdlTable)
    materials: dict[str, MaterialTable] = Field(default_factory=dict)
    nodes: tuple[NodeTable, ...] = ()
    shells: tuple[ShellTable, ...] = ()
    beams: tuple[BeamTable, ...] = ()
    solids: tuple[SolidTable, ...] = ()
    ties: tuple[TieTable, ...] = ()
    supports: tuple[SupportTable, ...] = ()
    masses: tuple[MassTable, ...] = ()
    springs: tuple[SpringTable, ...] = ()
    links: tuple[LinkTable, ...] = ()
    equations: tuple[EquationTable, ...] = ()
    sensors: tuple[SensorTable, ...] = ()
    measurement: Measurement = Field(default_factory=Measurement)
    detector: DetectorTable = Field(default_factory=DetectorTable)
    variability: Variability = Field(default_factory=Variability)
    scenarios: tuple[ScenarioTable, ...] = ()
    sweep: SweepTable | None = None
    placement: PlacementTable = Field(default_factory=PlacementTable)

    @classmethod
    def parse(cls, tables: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise InputError(_explain(error, tables)) from None


def _explain(error: ValidationError, tables: dict[str, Any]) -> str:
    """The most telling of the complaints, with its place in the file's own words."""

    def place(location: tuple[int | str, ...]) -> list[int | str]:
        path, value = [], tables
        for part in location:  # pydantic's names for the branches of a union are not in the file
            if (
                (part in value)
                if isinstance(value, dict)
                else isinstance(value, list | tuple) and part in range(len(value))
            ):
                path.append(part)
                value = value[part]  # type: ignore[index]
        return path

    found = max(error.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(place(e["loc"]))))
    path, last = place(found["loc"]), found["loc"][-1]
    message = found["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    message += f", not {found['input']!r:.60}"
    if found["type"] == "extra_forbidden":
        path, keys = path[:-1], {key for table in Table.__subclasses__() for key in table.model_fields}
        message = str(unknown("key", str(last), keys - {last})).split("; known")[0]
    elif found["type"] == "missing":
        message = f"the key {last!r} is missing" if isinstance(last, str) else "the list is too short"
    where = "".join(f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    return f"{where}: {message}" if where else message
