"""The places of a sweep, as a small record that the analysis can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eft_fe_plugin.results.records import MASS
from eft_fe_plugin.study.sweep import Sweep
from fe_models.arrays import Array
from fe_models.model.patches import equal_parts, own_coordinates

NEIGHBOURS = 8  # at most, as around a square of a chessboard
# Times the distance to the nearest place: beyond the diagonal of a square, and short of two steps.
ADJOINING = 1.9
JOINTS, BEAMS, SURFACES, SOLIDS = range(4)  # the dimensions of their elements


@dataclass(frozen=True)
class Places:
    """The places of a sweep.

    Attributes:
        centres, weights: (places, 3), and (places,) their shares of the structure.
        frame: (places, 3) the centres in the structure's own axes.
        parts: (places,) what each is made of: `BEAMS`, `SURFACES`, `SOLIDS` or `JOINTS`.
        owners: (elements,) the place that each element is drawn as, or -1.
        size: the size of a place, in words.
        kind: of the swept damage, and ``losses`` its sizes.
        directions: for each place, the only one in which its spring weakens, if any.
    """

    names: Sequence[str]
    centres: Array
    frame: Array
    weights: Array
    parts: Array
    owners: Array
    size: str
    kind: str
    losses: tuple[float, ...]
    directions: Sequence[str | None]

    @classmethod
    def of(cls, sweep: Sweep, importance: Array | float = 1.0) -> Places:
        """``importance`` (elements,) multiplies each element's share of the structure."""
        parts = [sweep.model.mesh.dimensions[place.rows].max(initial=JOINTS) for place in sweep.places]
        names, weights = [place.name for place in sweep.places], sweep.weights(importance)
        return cls(
            names,
            sweep.centres,
            own_coordinates(sweep.model, sweep.centres),
            weights,
            np.array(parts),
            sweep.owners,
            sweep.size,
            sweep.places[0].kind,
            sweep.losses,
            [place.direction for place in sweep.places],
        )

    @property
    def sizes(self) -> Array:
        """(losses,) on a scale along which a change grows about evenly: their odds, or for a mass itself."""
        losses = np.array(self.losses)
        return losses if self.kind == MASS else losses / (1 - losses)

    def losses_of(self, sizes: Array) -> Array:
        """The inverse of `sizes`."""
        return sizes if self.kind == MASS else sizes / (1 + sizes)

    def regions(self, count: int) -> tuple[Places, Array]:
        """About that many larger places, and (regions, places) which of these each is made of."""
        parts = equal_parts(self.frame, self.weights + 1e-12, np.arange(len(self.names)), count)
        members = np.array([np.isin(np.arange(len(self.names)), part) for part in parts], float)
        regions = replace(
            self,
            names=[f"region {number} (1/{len(parts)} of the whole)" for number in range(1, len(parts) + 1)],
            centres=members @ self.centres / members.sum(1, keepdims=True),
            frame=members @ self.frame / members.sum(1, keepdims=True),
            weights=members @ self.weights,
            directions=[None] * len(parts),
            parts=np.full(len(parts), self.parts.max()),
            owners=np.append(members.argmax(0), -1)[self.owners],
        )
        return regions, members

    def on_elements(self, values: Array) -> Array:
        """One value per element from one per place; NaN where not swept."""
        return np.asarray(np.append(values, np.nan)[self.owners])

    @cached_property
    def neighbours(self) -> Array:
        """(places, `NEIGHBOURS`) positions of adjoining places; a place's own stands for none."""
        from scipy.spatial import KDTree

        neighbours = np.tile(np.arange(len(self.names))[:, None], NEIGHBOURS)
        for part in BEAMS, SURFACES, SOLIDS:
            alike = np.flatnonzero(self.parts == part)
            if len(alike) > 1:
                centres = self.centres[alike]
                distances, nearest = KDTree(centres).query(centres, k=list(range(2, NEIGHBOURS + 2)))
                adjoins = distances <= ADJOINING * distances[:, :1]
                neighbours[alike] = alike[np.where(adjoins, nearest, np.arange(len(alike))[:, None])]
        return neighbours
