"""Whether rounding has spoilt a stiffness matrix, and which contrast of stiffness is to blame."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fe_models.builtin.assembly import Block, batches, element_block
from fe_models.errors import listing
from fe_models.mesh import rigid_transfer
from fe_models.model import Model
from fe_models.pairing import Array

NOTABLE = 1e4  # a ratio of stiffnesses that is worth naming; ordinary members and materials differ by less


def _element_blocks(model: Model) -> Iterator[tuple[Array, Block]]:
    rows = np.flatnonzero(model.present)
    for part in batches(model.mesh, rows):
        yield rows[part], element_block(model, rows[part])


def strain_energy(model: Model, motion: Array) -> float:
    """Twice the strain energy of a ``motion`` (nodes, 6), free of the rounding that rigid motion causes.

    Each element moves relative to its first node, so a stiff one that is only carried along adds nothing.
    """
    points, total = model.mesh.points, 0.0
    for _, block in _element_blocks(model):
        first = block.nodes[:, :1]
        carried = rigid_transfer(points[block.nodes] - points[first]) @ motion[first][..., None]
        relative = (motion[block.nodes] - carried[..., 0]).reshape(len(first), -1)
        total += np.einsum("ei,eij,ej->", relative, block.stiffness, relative)
    for spring in model.springs:
        total += spring.stiffness @ (spring.stretch(model.mesh) @ motion[list(spring.nodes)].ravel()) ** 2
    return float(total)


class Contrast:
    """How stiff each part of a model is: the largest force per displacement at any of its nodes."""

    def __init__(self, model: Model) -> None:
        self.model, self.elements = model, np.zeros(len(model.present))
        for rows, block in _element_blocks(model):
            diagonal = np.einsum("eii->ei", block.stiffness).reshape(len(rows), -1, 6)
            self.elements[rows] = diagonal[..., :3].max(axis=(1, 2))
        self.usual = float(np.median(self.elements[model.present]))
        sizes = np.where(model.mesh.is_line, model.mesh.sizes, np.sqrt(model.mesh.sizes))
        self._per_rotation = np.repeat([1, np.median(sizes[model.present]) ** 2], 3)

    def levelled(self) -> Model:
        """The model with every part equally stiff. It has the same mechanisms, and no contrast to hide them."""
        model = self.model
        factors = model.stiffness_factor * self.usual / np.where(self.elements > 0, self.elements, self.usual)
        springs = (
            replace(spring, stiffness=self.usual * self._per_rotation * (spring.stiffness > 0))
            for spring in model.springs
        )
        return replace(model, stiffness_factor=factors, springs=tuple(springs))

    def explanation(self) -> str:
        model, mesh = self.model, self.model.mesh
        stiffest, softest = self.elements.max(), self.elements[self.elements > 0].min()
        springs = {
            spring.name: (spring.stiffness / self._per_rotation)[spring.stiffness > 0].min()
            for spring in model.springs
            if spring.stiffness.any()
        }
        weakest = min(springs.values(), default=np.inf)
        if weakest < softest / NOTABLE and softest / weakest > stiffest / softest:
            names = (repr(name) for name, stiffness in springs.items() if stiffness < 10 * weakest)
            return (
                f"too large a contrast of stiffness: the elements are {stiffest / weakest:.0e} times as stiff as "
                f"the {listing('spring', names)}, which rounding swamps; stiffen or delete them"
            )
        if stiffest > NOTABLE * softest:
            stiff = self.elements > np.sqrt(stiffest * softest)
            return (
                f"too large a contrast of stiffness: {mesh.name_elements(stiff)} against "
                f"{mesh.name_elements(model.present & ~stiff)} is {stiffest / softest:.0e} to one, so rounding "
                "would spoil the modes; use a rigid link for the stiff part, or a lower modulus or longer elements"
            )
        return (
            "too large a contrast of stiffness between single elements and the whole structure, so rounding "
            "would spoil the modes; use fewer, longer elements, or check the sections and their units"
        )
