"""A small space of motions in which one patch's changed modes are sought, at all of its severities.

Each motion is x = y + w. The intact structure moves by y under loads at the ports of `outside`, and w moves the
patch's inside alone. Only y' M y is approximated, so the mass of a patch that has gone soft is exact.
"""

from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array
from fe_models.pairing import follow
from fe_models.reanalysis.outside import Motions, Outside

# Shares of a correction's energy that are new. Below the first it is only rounding, and below the second much of it is.
NEW, CANCELLED = 1e-8, 1e-3
NEGLIGIBLE = 0.05  # of the allowed squared error
UNDONE = 1e-5  # of the energies of y and of w, below which their sum is no motion
MASSLESS = 1e-3  # of the least mass of a mode of the surroundings; a Ritz vector with less is no mode


class Vectors(NamedTuple):
    """Motions as columns: c (modes, n), f (ports, n), y (rows, n) and w (inside, n)."""

    modal: Array
    forces: Array
    outer: Array
    inner: Array

    @property
    def motions(self) -> Motions:
        return Motions(self.modal, self.forces)

    def mixed(self, shares: Array) -> Vectors:
        """Other motions, which hold ``shares`` (n, others) of these."""
        return Vectors(*(array @ shares for array in self))


class Pairs(NamedTuple):
    """At some rows of the patch's ``weights``: eigenvalues (severities, wanted), and their vectors in the space.

    Attributes:
        gaps: (severities, wanted) the relative distance to the nearest eigenvalue that is not among them.
    """

    weights: Array
    values: Array
    vectors: Array
    gaps: Array

    @property
    def columns(self) -> Array:
        """(n, cases) the vectors."""
        return self.vectors.reshape(-1, self.vectors.shape[-1]).T

    def padded(self, size: int) -> Pairs:
        """In a space that has grown to this size."""
        return self._replace(
            vectors=np.pad(self.vectors, ((0, 0), (0, 0), (0, size - self.vectors.shape[-1])))
        )


class Space:
    """It starts with the lowest modes of the surroundings.

    Attributes:
        stiffness, mass: (1 + terms, n, n) the patch's matrices in the space; the first are the whole structure's.
    """

    def __init__(self, outside: Outside) -> None:
        self.outside, self.patch, self.surroundings = outside, outside.patch, outside.surroundings
        (rows, modes), inside, terms = outside.shapes.shape, self.patch.inside, len(self.patch.stiffness)
        self.vectors = Vectors(*(np.empty((size, 0)) for size in (modes, rows - inside, rows, inside)))
        self.stiffness, self.mass = np.empty((2, terms, 0, 0))
        # For each matrix, the force that each vector puts on the patch's unknowns.
        self._elastic: list[list[Array]] = [[] for _ in range(terms)]
        self._inertial: list[list[Array]] = [[] for _ in range(terms)]
        removing = (row for row in self.patch.weights if self.patch.gone(row).any())
        self._visible = next(removing, np.eye(terms)[0])
        count = self.surroundings.explicit
        zeros = np.zeros((rows, count))
        self._append(Vectors(np.eye(modes, count), zeros[inside:], outside.shapes[:, :count], zeros[:inside]))

    def static(self, vectors: Vectors) -> Array:
        """(ports, n) G f."""
        inside = self.patch.inside
        return np.asarray(vectors.outer[inside:] - self.outside.shapes[inside:] @ vectors.modal)

    def products(self, first: Vectors, second: Vectors) -> Array:
        """(n, m) in the intact energy of y plus that of w. Corrections are kept orthonormal in it."""
        of_inner = first.inner.T @ (self.patch.inside_stiffness @ second.inner)
        return np.asarray(self._outer_energy(first, second) + of_inner)

    def _outer_energy(self, first: Vectors, second: Vectors) -> Array:
        return np.asarray(
            first.modal.T * self.surroundings.values @ second.modal + first.forces.T @ self.static(second)
        )

    def grow(self, corrections: Vectors) -> bool:
        """Add what is new in ``corrections`` of unit energy, and say whether anything was."""
        for _ in range(2):  # the second pass mends the rounding of a first that cancelled much
            if not corrections.modal.shape[1]:
                return False
            known = self.vectors.mixed(self.products(self.vectors, corrections))
            corrections = Vectors(*map(np.subtract, corrections, known))
            sizes, axes = np.linalg.eigh(self.products(corrections, corrections))
            corrections = corrections.mixed(axes[:, sizes > NEW] / np.sqrt(sizes[sizes > NEW]))
            if (sizes > CANCELLED).all():
                break
        self._append(corrections)
        return bool(corrections.modal.shape[1])

    def add_inside(self, motions: Array) -> bool:
        """The same for ``motions`` (inside, n) of the inside alone, of any size."""
        energies = (motions * (self.patch.inside_stiffness @ motions)).sum(0)
        zeros = (np.zeros((len(array), motions.shape[1])) for array in self.vectors[:-1])
        return self.grow(Vectors._make([*zeros, motions / np.sqrt(energies)]))

    def _append(self, new: Vectors) -> None:
        patch, inside, count = self.patch, self.patch.inside, len(self.patch.unknowns)
        self.vectors = every = Vectors(*map(np.hstack, zip(self.vectors, new)))
        inner = np.pad(new.inner, ((0, count - inside), (0, 0)))
        whole, every_whole = new.outer[:count] + inner, every.outer[:inside] + every.inner

        # What y alone has of energy and of mass.
        energy = self._outer_energy(every, new)
        mass = every.modal.T @ new.modal + every.outer[count:].T @ new.outer[count:]

        borders = []
        for matrices, kept, of_outer in (
            (patch.stiffness, self._elastic, energy),
            (patch.mass, self._inertial, mass),
        ):
            forces, of_inner = matrices[0] @ whole, matrices[0] @ inner if inner.any() else inner
            columns = [of_outer + every.inner.T @ forces[:inside] + every.outer[:count].T @ of_inner]
            forces[inside:] = of_inner[inside:]  # on the border, y is in balance with f and the surroundings
            kept[0].append(forces)
            for matrix, of_term in zip(matrices[1:], kept[1:]):
                if matrix.nnz:
                    of_term.append(matrix @ whole)
                columns.append(every_whole.T @ of_term[-1][:inside] if matrix.nnz else 0 * of_outer)
            borders.append(np.array(columns))
        self.stiffness, self.mass = map(bordered, (self.stiffness, self.mass), borders)
        self._remainders = self.outside.remainders(every.motions)

    def add_ports(self, motions: Motions) -> None:
        """See `Outside.add_ports`. The space's vectors stay as they are, and gain that mass."""
        added, old = self.outside.add_ports(motions), self.vectors
        forces = np.pad(old.forces, ((0, added), (0, 0)))
        readings = self.outside.on_added(Motions(old.modal, forces))[
            len(old.outer) - len(self.patch.unknowns) :
        ]
        self.vectors = old._replace(forces=forces, outer=np.vstack([old.outer, readings]))
        self.mass[0] += readings.T @ readings
        self._remainders = self.outside.remainders(self.vectors.motions)

    @property
    def visible_mass(self) -> Array:
        """(n, n) the mass in which shapes are compared: the intact one, less that of elements that are removed."""
        return np.asarray(np.tensordot(self._visible, self.mass, 1))

    def motions(self, pairs: Pairs) -> Motions:
        """y of each case."""
        return self.vectors.motions.mixed(pairs.columns)

    def left_out(self, pairs: Pairs) -> Array:
        """(severities, wanted) about the mass of the remainder that no port carries."""
        return np.asarray(((self._remainders @ pairs.columns) ** 2).sum(0).reshape(pairs.values.shape))

    def intact_pairs(self, weights: Array) -> Pairs:
        """The intact modes, once for each row of ``weights``."""
        wanted, overlaps = (
            self.surroundings.wanted,
            self.surroundings.overlaps[: self.surroundings.explicit].T,
        )
        pairs = Pairs(
            weights, np.tile(wanted, (len(weights), 1)), np.tile(overlaps, (len(weights), 1, 1)), np.ones(0)
        )
        return pairs.padded(self.mass.shape[-1])

    def eigenpairs(self, weights: Array) -> Pairs:
        """Those that pair with the intact modes, mass-normalised and signed like them."""
        surroundings, explicit = self.surroundings, self.surroundings.explicit
        overlaps = surroundings.overlaps[:explicit].T @ self.visible_mass[:explicit]
        rigid, mass = surroundings.rigid, np.tensordot(weights, self.mass, 1)
        shift = surroundings.values[rigid] if rigid else 0.0  # so that a free structure can be factored
        # Solved for the inverses, because corrections may have next to no mass.
        stiffness = np.tensordot(weights, self.stiffness, 1) + shift * mass
        kept = self._independent(shift)
        whitening = np.linalg.inv(np.linalg.cholesky(kept @ stiffness @ kept.T)) @ kept
        inverses, vectors = np.linalg.eigh(whitening @ mass @ whitening.mT)
        flexible = slice(inverses.shape[1] - rigid - 1, None, -1)
        inverses, least = inverses[:, flexible], MASSLESS / surroundings.values[-1]
        scales = (inverses > least) / np.sqrt(np.maximum(inverses, least))
        vectors = vectors[..., flexible].mT @ whitening * scales[..., None]
        chosen = follow(overlaps @ vectors.mT, np.sqrt(surroundings.wanted))
        vectors = np.take_along_axis(vectors, chosen[..., None], 1)
        signs = np.where((vectors * overlaps).sum(-1) < 0, -1, 1)
        every = 1 / np.maximum(inverses, least) - shift
        values = np.take_along_axis(every, chosen, 1)
        np.put_along_axis(every, chosen, np.inf, 1)
        gaps = np.abs(every[:, None] / values[..., None] - 1).min(-1)
        return Pairs(weights, values, vectors * signs[..., None], gaps)

    def _independent(self, shift: float) -> Array:
        """(fewer or n, n) rows that span the space, without the motions in which w only undoes y.

        There are such where the patch is much of the structure.
        """
        intact, explicit = self.stiffness[0] + shift * self.mass[0], self.surroundings.explicit
        scales = 1 / np.sqrt(np.append(np.diag(intact)[:explicit], np.ones(len(intact) - explicit)))
        scaled = intact * scales * scales[:, None]
        try:
            np.linalg.cholesky(scaled - UNDONE * np.eye(len(intact)))
        except np.linalg.LinAlgError:
            sizes, axes = np.linalg.eigh(scaled)
            return np.asarray(axes[:, sizes > UNDONE].T * scales)
        return np.eye(len(intact))

    def residuals(self, pairs: Pairs) -> tuple[Array, Array]:
        """The forces that are out of balance: on the rows (rows, cases), and on the modes (modes, cases)."""
        inside, count, (modal, forces) = self.patch.inside, len(self.patch.unknowns), self.motions(pairs)
        weights, values, vectors = (
            pairs.weights.repeat(pairs.values.shape[1], 0),
            pairs.values.ravel(),
            pairs.columns,
        )
        on_rows = np.zeros((len(self.vectors.outer), len(values)))
        for kept, factors in (self._elastic, weights), (self._inertial, -weights * values[:, None]):
            for of_term, factor in zip(kept, factors.T):
                if of_term and factor.any():
                    of_term[:] = [np.hstack(of_term)]
                    on_rows[:count] += of_term[0] @ (vectors * factor)
        on_rows[inside:] += forces
        on_rows[count:] -= self.vectors.outer[count:] @ vectors * values
        on_modes = (self.surroundings.values[:, None] - values) * modal - self.outside.shapes[
            inside:
        ].T @ forces
        return on_rows, on_modes


def principal(gram: Array, urgency: Array, outweighed: float) -> Array:
    """(cases, directions) orthonormal mixtures of some cases, whose products are ``gram``.

    Each case counts with its ``urgency`` as its squared size. A direction is left out if it is then negligible, or
    has less than the share ``outweighed`` of the largest.
    """
    scales = np.sqrt(np.abs(urgency) / (np.abs(np.diag(gram)) + 1e-280))
    sizes, axes = np.linalg.eigh(gram * scales * scales[:, None])
    kept = sizes > max(NEGLIGIBLE, outweighed * sizes[-1])
    return np.asarray(axes[:, kept] * scales[:, None] / np.sqrt(sizes[kept]))


def bordered(matrices: Array, columns: Array) -> Array:
    """Symmetric matrices grown by ``columns``, which run through the new rows too."""
    old, size = matrices.shape[1], columns.shape[1]
    grown = np.empty((len(matrices), size, size))
    grown[:, :old, :old] = matrices
    grown[:, :, old:] = columns
    grown[:, old:] = columns.mT
    return grown
