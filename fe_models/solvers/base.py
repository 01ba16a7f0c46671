"""What every solver offers: the baseline, and the modes of scenarios, lazily and in order."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from fe_models.arrays import Array
from fe_models.model.baseline import Baseline
from fe_models.model.probes import Probes
from fe_models.model.scenario import Scenario, families
from fe_models.model.structure import Model
from fe_models.modes import Modes
from fe_models.threads import threaded

MAX_MODES = 500


class Solver(ABC):
    """Turns a model and scenarios into modes. Mode positions count flexible modes from 0."""

    workers: int | None = None  # chunks in hand at once; by default one per core
    is_in_process = (
        False  # whether it holds nothing outside this process, so that a copy of that could use it
    )

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def baseline(self, count: int) -> Baseline:
        """The lowest ``count`` flexible modes, or all if there are fewer."""

    @abstractmethod
    def solve_chunk(self, scenarios: Sequence[Scenario], modes: Array, probes: Probes) -> list[Modes]:
        """The scenarios' modes that pair with the baseline's ``modes``. Safe to call from threads."""

    @property
    def identity(self) -> object:
        """Plain data that, with the model, settles this solver's answers."""
        return type(self).__name__

    def to_within(self, accuracy: float) -> Solver:
        """One that shares this solver's work, and may miss that share of each change of shape."""
        return self

    def effort(self, family: Sequence[Scenario], probes: Probes) -> float:
        """The share of a chunk that this family of scenarios fills."""
        return 1.0

    def forecast(self, scenarios: int) -> str | None:
        """What the user should know before this many scenarios are solved."""
        return None

    def close(self) -> None:  # noqa: B027  # most solvers hold nothing
        """Release whatever the solver started."""

    def chunks(self, scenarios: Iterable[Scenario], probes: Probes) -> Iterator[list[Scenario]]:
        """Cut the scenarios into units of work. The cuts depend on the scenarios alone."""
        chunk: list[Scenario] = []
        load = 0.0
        for family in families(scenarios):
            chunk += family
            load += self.effort(family, probes)
            if load >= 1:
                yield chunk
                chunk, load = [], 0.0
        if chunk:
            yield chunk

    def solve(self, scenarios: Iterable[Scenario], modes: Array, probes: Probes) -> Iterator[Modes]:
        """Yield each scenario's modes in turn."""
        chunks = self.chunks(scenarios, probes)
        for solved in threaded(lambda chunk: self.solve_chunk(chunk, modes, probes), chunks, self.workers):
            yield from solved
