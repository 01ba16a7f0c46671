"""Changes of a system, each as a few fixed matrices with scalar weights.

A family is one change at several severities. At the severity s,

    K(s) = K + sum over the terms t of weight(s, t) * K_t

and the mass likewise. The matrices of the terms do not depend on s, so one basis serves the whole family.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import qr

from fe_models.arrays import Array, Sparse
from fe_models.errors import InputError
from fe_models.linalg.system import Block, System

# Entries that show how severities combine, and the share of the largest that is noise.
SAMPLE, ROUNDING = 2000, 1e-14


class Parts(NamedTuple):
    """A block, with the ``family`` and the ``term`` (parts,) that each of its parts belongs to."""

    family: Array
    term: Array
    block: Block


class Patches(NamedTuple):
    """The terms of some families, each on the few equations that it touches.

    Attributes:
        equations, is_real: (families, most) these equations, and which of them are not padding.
        stiffness, mass: for each term, a sparse matrix with one diagonal block (most, most) for each family.
    """

    equations: Array
    is_real: Array
    stiffness: list[Sparse]
    mass: list[Sparse]


@dataclass(frozen=True)
class Changes:
    """Many families at once, so that small ones can be solved together.

    Attributes:
        weights: (families, severities, terms). A family with fewer severities repeats its last.
        retained: (families, severities) about the least share of the intact stiffness that any motion keeps. It is
            zero wherever the change may set something free.
        is_scaling: (families,) whether there is one term only, which is a part of the intact stiffness.
    """

    parts: list[Parts]
    weights: Array
    retained: Array
    is_scaling: Array

    @classmethod
    def scalings(cls, parts: Iterable[tuple[Array, Block]], gains: Sequence[ArrayLike]) -> Changes:
        """Parts of the intact stiffness, by their families, that gain the fractions ``gains`` in turn."""
        weights = _padded([np.asarray(row, float) for row in gains])
        massless = [
            Parts(
                family,
                np.zeros(len(family), int),
                block._replace(mass=np.broadcast_to(0.0, block.mass.shape)),
            )
            for family, block in parts
        ]
        return cls(massless, weights[..., None], np.minimum(1 + weights, 1), np.ones(len(weights), bool))

    @classmethod
    def of_elements(cls, system: System, patches: Sequence[ArrayLike], gains: Sequence[ArrayLike]) -> Changes:
        """The stiffness of each patch of elements gains its fractions in turn; a loss is a negative gain."""
        if len(patches) != len(gains):
            raise InputError(
                f"there are {len(patches)} patches and {len(gains)} rows of gains; give one row for each"
            )
        least = min(float(np.asarray(row).min()) for row in gains)
        if least <= -1:
            raise InputError(
                f"a gain is a fraction above -1, so {least:g} cannot be one; -0.2 is a loss of 20%"
            )
        elements = [np.unique(patch) for patch in patches]
        family = np.repeat(np.arange(len(elements)), [len(patch) for patch in elements])
        blocks = system.element_matrices(np.concatenate(elements))
        return cls.scalings(((family[positions], block) for positions, block in blocks), gains)

    @classmethod
    def spanning(cls, differences: Sequence[Sequence[Block]], retained: ArrayLike) -> Changes:
        """One family, from the change of the same parts at each severity.

        Its terms are the fewest of those changes whose sums give all of them: one for an added mass, and about four
        for the thinning of a shell.
        """
        chosen, weights = _skeleton(
            [[matrix for block in blocks for matrix in block[1:]] for blocks in differences]
        )
        terms = [differences[severity] for severity in chosen]
        parts = [
            Parts(np.zeros(len(block.equations), int), np.full(len(block.equations), term), block)
            for term, blocks in enumerate(terms)
            for block in blocks
        ]
        return cls(parts, weights[None], np.asarray(retained)[None], np.zeros(1, bool))

    @classmethod
    def joined(cls, several: Sequence[Changes]) -> Changes:
        """The families of each, one after the other."""
        starts = np.cumsum([0, *map(len, several)])
        parts = [
            part._replace(family=part.family + start)
            for one, start in zip(several, starts)
            for part in one.parts
        ]
        terms = max(one.weights.shape[2] for one in several)
        widened = (
            np.pad(one.weights, ((0, 0), (0, 0), (0, terms - one.weights.shape[2]))) for one in several
        )
        weights = _padded([row for table in widened for row in table])
        retained = _padded([row for one in several for row in one.retained])
        return cls(parts, weights, retained, np.concatenate([one.is_scaling for one in several]))

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def scales_one_part(self) -> Array:
        """(families,) whether the change only scales the stiffness of a single element or spring."""
        families = np.concatenate([np.empty(0, int), *(part.family for part in self.parts)])
        return np.asarray(self.is_scaling & (np.bincount(families, minlength=len(self)) == 1))

    @property
    def reach(self) -> Array:
        """(families,) how many equations each touches."""
        keys = [part.family[:, None] + len(self) * part.block.equations for part in self.parts]
        touched = np.unique(np.concatenate([np.empty(0, int), *(key.ravel() for key in keys)]))
        return np.bincount(touched % len(self), minlength=len(self))

    @property
    def is_distinct(self) -> Array:
        """(families, severities) False for a severity that only repeats the one before it."""
        differs = (self.weights[:, 1:] != self.weights[:, :-1]).any(-1)
        return np.column_stack([np.ones(len(self), bool), differs])

    def of(self, families: Array) -> Changes:
        """Only these families (ascending), which are numbered from 0 again."""
        parts = []
        for family, term, block in self.parts:
            chosen = np.isin(family, families)
            if chosen.all():
                parts.append(Parts(np.searchsorted(families, family), term, block))
            elif chosen.any():
                parts.append(
                    Parts(np.searchsorted(families, family[chosen]), term[chosen], block.parts(chosen))
                )
        terms = 1 + max((int(part.term.max()) for part in parts), default=0)
        return Changes(
            parts, self.weights[families, :, :terms], self.retained[families], self.is_scaling[families]
        )

    def patches(self, size: int) -> Patches:
        """For a system of ``size`` equations."""
        keys = [part.family[:, None] * size + part.block.equations for part in self.parts]
        touched = np.unique(np.concatenate([np.zeros(int(not keys), int), *(key.ravel() for key in keys)]))
        family, equation = np.divmod(touched, size)
        slot = np.arange(len(touched)) - np.searchsorted(family, family)
        equations = np.full((len(self), slot.max() + 1), -1)
        equations[family, slot] = equation
        places = [(family * equations.shape[1] + slot)[np.searchsorted(touched, key)] for key in keys]
        stiffness, mass = [], []
        for term in range(self.weights.shape[2]):
            blocks = [
                part.block._replace(equations=at).parts(part.term == term)
                for part, at in zip(self.parts, places)
                if (part.term == term).any()
            ]
            stiffness.append(
                _summed([(block.equations, block.stiffness) for block in blocks], equations.size)
            )
            mass.append(_summed([(block.equations, block.mass) for block in blocks], equations.size))
        return Patches(np.maximum(equations, 0), equations >= 0, stiffness, mass)

    def applied(self, system: System, family: int, severity: int) -> System:
        """The system with one of the changes made. Its rigid motions must stay as they are."""
        stiffness, mass = [], []
        for _, term, block in self.of(np.array([family])).parts:
            weights = self.weights[family, severity, term][:, None, None]
            stiffness.append((block.equations, weights * block.stiffness))
            mass.append((block.equations, weights * block.mass))
        changed = system.stiffness + _summed(stiffness, system.size), system.mass + _summed(mass, system.size)
        return replace(system, stiffness=changed[0], mass=changed[1])


def _padded(rows: Sequence[Array]) -> Array:
    """Stacked, with the last entry of each short one repeated."""
    most = np.arange(max(map(len, rows)))
    return np.array([row[np.minimum(most, len(row) - 1)] for row in rows])


def _skeleton(severities: list[list[Array]]) -> tuple[Array, Array]:
    """Some of the severities, and the weights (severities, some) that give every one's matrices from theirs.

    They are found on a sample of the entries, by a QR factorisation with pivots. If they then miss any entry by more
    than rounding, every severity stands for itself.
    """
    count = len(severities)
    every = np.arange(count), np.eye(count)
    stacks = [np.reshape(same, (count, -1)) for same in zip(*severities)] if count > 1 else []
    stacks = [stack / np.abs(stack).max() for stack in stacks if stack.any()]
    if not stacks:
        return every
    sample = np.hstack([stack[:, :: stack.shape[1] // SAMPLE | 1] for stack in stacks])
    triangle, order = qr(sample.T, mode="r", pivoting=True)
    chosen = order[: max(1, (np.abs(np.diag(triangle)) > ROUNDING * np.abs(triangle[0, 0])).sum())]
    if len(chosen) == count:
        return every
    weights = np.linalg.lstsq(sample[chosen].T, sample.T)[0].T
    weights[chosen] = np.eye(len(chosen))
    is_exact = all(np.abs(weights @ stack[chosen] - stack).max() <= ROUNDING for stack in stacks)
    return (chosen, weights) if is_exact else every


def _summed(parts: list[tuple[Array, Array]], size: int) -> Sparse:
    """The sparse sum of dense matrices (parts, n, n) on their equations (parts, n)."""
    rows, columns, values = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0)]
    for equations, matrices in parts:
        part, row, column = np.nonzero(matrices)
        rows.append(equations[part, row])
        columns.append(equations[part, column])
        values.append(matrices[part, row, column])
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array(entries, shape=(size, size))
