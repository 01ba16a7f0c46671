"""Localising observations among the places of a sweep, and among the kinds of damage that it is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from eft_fe_plugin.analysis.localisation import Localisation, Signatures, likeliest, localise
from eft_fe_plugin.analysis.trials import shifts
from eft_fe_plugin.analysis.updating import as_measured, mismatch
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.results.records import JOINT, MASS, Candidate, Cause, Location
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.mixing import Aligned
from eft_fe_plugin.simulation.places import Places
from eft_fe_plugin.simulation.states import States
from fe_models.arrays import Array

MOST_CANDIDATES = 1000
# Ice and fouling cover whole regions, so added mass is also sought on these shares of the structure. Each size of
# region is as likely beforehand as this, beside 1 for the places of a kind.
REGIONS, REGION_ODDS = (16, 8, 3), 0.05
REGION_LOSSES = 0.1, 1.0
JOINT_ODDS = 3.0  # a joint is as likely as an average place with its three kinds, unless joints are the many


class Located(NamedTuple):
    """The likely places, and (elements,) the probability of each element's place; NaN where it has none."""

    location: Location
    on_elements: Array


class Locator:
    """A detector, and sweeps at its sensors and in the order of its modes.

    Args:
        sweeps: one for each kind, the study's own first. Each holds its first place at every loss, then the second.
        left_out: the numbers of the modes that are to play no part, by their positions.
    """

    def __init__(
        self,
        detector: EftDetector,
        instrument: Instrument,
        sweeps: Sequence[tuple[Places, States]],
        left_out: Mapping[int, int] | None = None,
    ) -> None:
        self.detector, self.instrument, self.left_out = detector, instrument, left_out or {}
        self.kinds = [places for places, _ in sweeps]
        self._states = [instrument.groups.aligned(states) for _, states in sweeps]
        self._mismatch = mismatch(detector, instrument)
        self._odds = [_odds(places, self.kinds) for places in self.kinds]
        masses = [(places, states) for places, states in zip(self.kinds, self._states) if places.kind == MASS]
        for (places, states), count in product(masses[-1:], REGIONS):
            if 2 * count <= len(places.names):
                self._add_regions(places, states, count)
        self._signatures: tuple[bytes, list[Signatures]] | None = None
        # A hypothesis is one kind at one place. Places of the same name are one.
        self._hypotheses = [(places, row) for places in self.kinds for row in range(len(places.names))]
        numbers: dict[str, int] = {}
        self._place_of = np.array(
            [numbers.setdefault(kind.names[row], len(numbers)) for kind, row in self._hypotheses]
        )
        self._is_joint = (
            np.bincount(self._place_of, [places.kind == JOINT for places, _ in self._hypotheses]) > 0
        )
        self._starts = np.cumsum([len(places.names) for places in self.kinds])[:-1]

    def _add_regions(self, places: Places, states: Aligned, count: int) -> None:
        """Small masses change the modes by the sum of what each does, so no region needs a solve."""
        regions, members = places.regions(count)
        intact = self.instrument.healthy
        smallest = states.plus(intact, -1.0).rows(slice(None, None, len(places.losses)))
        summed = Aligned(*(np.tensordot(members, change, 1) for change in smallest))
        each_loss = summed.rows(np.arange(len(members)).repeat(len(REGION_LOSSES)))
        self._states.append(intact.plus(each_loss, np.tile(REGION_LOSSES, len(members)) / places.losses[0]))
        self.kinds.append(replace(regions, losses=REGION_LOSSES))
        self._odds.append(REGION_ODDS)

    def locate(self, observed: Observations) -> Located:
        """For one observation."""
        observed = self.detector.paired(observed).without_modes(list(self.left_out))
        found = localise(
            self.detector.whiten(observed)[0],
            self._like(observed),
            self._mismatch,
            self.detector.features.mode_of,
        )
        of_places = np.bincount(self._place_of, found.probability)
        likely = likeliest(of_places, self._is_joint)
        kinds = dict.fromkeys((places.kind for places in self.kinds), 0.0)
        for places, own in zip(self.kinds, np.split(found.probability, self._starts)):
            kinds[places.kind] += float(own.sum())
        on_elements, share = self._drawn(of_places, likely)
        location = Location(
            explained=found.explained,
            kind=max(kinds, key=kinds.__getitem__),
            kinds=dict(sorted(kinds.items(), key=lambda item: -item[1])),
            share=share,
            candidates=[self._candidate(found, place) for place in likely[:MOST_CANDIDATES]],
            modes_left_out=list(self.left_out.values()),
        )
        return Located(location, on_elements)

    def _candidate(self, found: Localisation, place: int) -> Candidate:
        own, causes = np.flatnonzero(self._place_of == place), dict[str, Cause]()
        for hypothesis in own[np.argsort(-found.probability[own], kind="stable")]:
            places, row = self._hypotheses[hypothesis]
            # A kind may have several hypotheses here, as for each direction of a spring. The likeliest sizes it.
            if places.kind not in causes:
                alike = [other for other in own if self._hypotheses[other][0].kind == places.kind]
                loss, low, high = places.losses_of(found.sizes[:, hypothesis]).tolist()
                probability = found.probability[alike].sum()
                causes[places.kind] = Cause(
                    kind=places.kind,
                    probability=probability,
                    loss=loss,
                    interval=(low, high),
                    direction=places.directions[row],
                )
        ranked = sorted(causes.values(), key=lambda cause: -cause.probability)
        return Candidate(
            place=places.names[row],
            centre=places.centres[row].tolist(),
            probability=found.probability[own].sum(),
            loss=ranked[0].loss,
            causes=ranked,
        )

    def _drawn(self, of_places: Array, likely: Array) -> tuple[Array, float]:
        """The probabilities by element, and the share of the structure that the ``likely`` places cover."""
        each = list(zip(self.kinds, np.split(self._place_of, self._starts)))
        drawn = np.fmax.reduce([places.on_elements(of_places[numbers]) for places, numbers in each])
        covered = np.any(
            [places.on_elements(np.isin(numbers, likely)) == 1 for places, numbers in each], axis=0
        )
        own, numbers = next((one for one in each if one[0].kind == "stiffness"), each[0])
        is_drawn = own.owners >= 0
        elements = np.bincount(own.owners[is_drawn], minlength=len(numbers))
        shares = np.bincount(own.owners[is_drawn], covered[is_drawn], len(numbers)) / np.maximum(elements, 1)
        return drawn, float(own.weights @ np.where(np.isin(numbers, likely), 1, shares))

    def _like(self, observed: Observations) -> list[Signatures]:
        """With the observation's gaps and covariates."""
        pattern = np.isnan(observed.shapes).tobytes() + observed.covariates.tobytes()
        if self._signatures is None or self._signatures[0] != pattern:
            self._signatures, intact = (pattern, []), as_measured(self.detector, self.instrument)
            for places, states, odds in zip(self.kinds, self._states, self._odds):
                changes = np.concatenate(
                    list(shifts(self.detector, self.instrument, states, observed, intact))
                )
                changes = changes.reshape(len(places.names), len(places.losses), -1)
                self._signatures[1].append(
                    Signatures(changes, places.sizes, odds * places.weights, places.neighbours)
                )
        return self._signatures[1]


def _odds(places: Places, kinds: Sequence[Places]) -> float:
    """How likely the damage is beforehand to be among these places."""
    others = [len(other.names) for other in kinds if other.kind != JOINT]
    if places.kind != JOINT or not others:
        return 1.0
    return min(1.0, JOINT_ODDS * len(set(places.names)) / others[0])
