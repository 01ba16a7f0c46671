"""Damage as a change of a few element matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from fe_models.builtin.assembly import Block, batches, connection_blocks, element_block
from fe_models.builtin.restating import Restated
from fe_models.damage import Scenario, SpringLoss, StiffnessLoss
from fe_models.errors import InputError
from fe_models.model import Model
from fe_models.pairing import Array

# The attributes of a model in which `_difference` can find a change.
COMPARED = {"sections", "section_index", "stiffness_factor", "mass_factor", "hinges", "springs", "masses"}


@dataclass(frozen=True)
class Changes:
    """Families of scenarios. A family's stiffness and mass change by its blocks times each of its scales.

    Attributes:
        blocks: each with the family (parts,) that every part belongs to.
        scales: (families, severities), padded by repeating the last.
        kept: (families, severities) about the least share of the intact stiffness that any motion keeps.
        scaled: (families,) whether the blocks are a part of the intact stiffness, and nothing else changes.
        single: (families,) whether the change only scales the stiffness of one element.
        exact: (families,) whether it changes more than matrices, so that it must be solved in full.
    """

    blocks: list[tuple[Array, Block]]
    scales: Array
    kept: Array
    scaled: Array
    single: Array
    exact: Array

    def blocks_of(self, families: Array) -> list[tuple[Array, Block]]:
        """The blocks of some families (ascending), which are renumbered from 0."""
        masks = [(owner, block, np.isin(owner, families)) for owner, block in self.blocks]
        return [
            (np.searchsorted(families, owner[mine]), Block(*(array[mine] for array in block)))
            for owner, block, mine in masks
            if mine.any()
        ]


def find_changes(restated: Restated, families: Sequence[Sequence[Scenario]]) -> Changes:
    """Compare each family of scenarios with the intact model."""
    model = restated.source
    scales = np.ones((len(families), max(map(len, families))))
    kept, (single, exact) = scales.copy(), np.zeros((2, len(families)), bool)
    blocks: list[tuple[Array, Block]] = []
    scaled: dict[int, Array] = {}
    for i, family in enumerate(families):
        first = family[0]
        if not isinstance(first.family, int):
            losses = [d.loss for s in family for d in s.damage if isinstance(d, StiffnessLoss | SpringLoss)]
            scales[i], scales[i, : len(losses)] = -losses[-1], np.negative(losses)
            kept[i] = np.minimum(1 + scales[i], 1)
            if isinstance(damage := first.damage[0], StiffnessLoss):
                try:
                    scaled[i] = damage.elements.elements(model.mesh, model.present)
                except InputError as error:
                    raise InputError(f"scenario {first.name!r}: {error}") from None
                springs = restated.joints.springs_in(scaled[i])
                parts = list(connection_blocks(restated.model.mesh, springs, ()))
                blocks += [(np.full(len(block.nodes), i), block) for block in parts]
                single[i] = len(scaled[i]) == 1 and not springs
                continue
            assert isinstance(damage, SpringLoss)
            first = Scenario(first.name, [SpringLoss(damage.spring, -1.0, damage.directions)])
        damaged = first.apply(model)
        exact[i] = not _changes_matrices_only(model, damaged)
        if not exact[i]:
            parts, least = _difference(restated.model, restated.like(damaged))
            blocks += [(np.full(len(block.nodes), i), block) for block in parts]
            kept[i] = np.minimum(kept[i], least)
    if scaled:
        owner = np.repeat(list(scaled), [len(rows) for rows in scaled.values()])
        rows = np.concatenate(list(scaled.values()))
        for part in batches(model.mesh, rows):
            nodes, stiffness, mass = element_block(restated.model, rows[part])
            blocks.append((owner[part], Block(nodes, stiffness, np.broadcast_to(0.0, mass.shape))))
    return Changes(
        blocks, scales, kept, np.array([not isinstance(f[0].family, int) for f in families]), single, exact
    )


def _changes_matrices_only(model: Model, damaged: Model) -> bool:
    """Whether `_difference` sees all of the change, and the unknowns stay as they are.

    It goes by a list of what is known to be seen, so a new attribute of models is solved in full.
    """
    others = (field.name for field in fields(model) if field.name not in COMPARED)
    if any(getattr(model, name) is not getattr(damaged, name) for name in others):
        return False
    if len(model.springs) != len(damaged.springs) or damaged.masses[: len(model.masses)] != model.masses:
        return False
    same_springs = all(
        a is b or (a.acts_as(b) and ((a.stiffness > 0) == (b.stiffness > 0)).all())
        for a, b in zip(model.springs, damaged.springs)
    )
    # A node outside the elements may not be among the unknowns, and an inertia may need a joint.
    plain_masses = all(
        model.node_weights[point.node] and not point.inertia.any()
        for point in damaged.masses[len(model.masses) :]
    )
    trusses = [
        np.array([getattr(s, "truss", False) for s in m.sections] + [True])[m.section_index]
        for m in (model, damaged)
    ]
    same_elements = (model.present == damaged.present).all() and (trusses[0] == trusses[1]).all()
    return bool(same_springs and plain_masses and same_elements)


def _difference(model: Model, damaged: Model) -> tuple[list[Block], float]:
    """The damaged matrices less the intact ones, and the least ratio of their stiffness diagonals."""
    rows = model.changed_elements(damaged)
    pairs = [
        (element_block(model, rows[p]), element_block(damaged, rows[p])) for p in batches(model.mesh, rows)
    ]
    if springs := [(a, b) for a, b in zip(model.springs, damaged.springs) if a is not b]:
        pairs += zip(*(connection_blocks(model.mesh, state, ()) for state in zip(*springs)))
    least = 1.0
    for before, after in pairs:
        old, new = (np.einsum("eii->ei", block.stiffness) for block in (before, after))
        least = min(least, float((new[old > 0] / old[old > 0]).min()))
    if damaged.hinges:  # a hinge softens one motion far more than the diagonal shows
        least = min(least, 0.1) ** 2
    blocks = [Block(a.nodes, b.stiffness - a.stiffness, b.mass - a.mass) for a, b in pairs]
    return [*blocks, *connection_blocks(model.mesh, (), damaged.masses[len(model.masses) :])], least
