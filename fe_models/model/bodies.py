"""The material around a node of an element: a shell's thickness, a beam's section, or for a solid nothing."""

from typing import NamedTuple

import numpy as np

from fe_models.arrays import Array, unit
from fe_models.errors import InputError
from fe_models.model.laminates import ShellSection
from fe_models.model.sections import BeamSection
from fe_models.model.solids import SolidSection
from fe_models.model.structure import Model

ROUNDED = (
    1.2  # a circle's radius over the half side of the square that has its second moment, and a little more
)


class Bodies(NamedTuple):
    """One for each of some elements.

    Attributes:
        centres: (n, 3) from the nodes to the middle of the section.
        spans: (n, 2, 3) from there to the sides of the line or the rectangle that has its second moments.
        moduli: (n,) Young's modulus.
    """

    centres: Array
    spans: Array
    moduli: Array

    @classmethod
    def of(cls, model: Model, rows: Array) -> Bodies:
        centres, spans, moduli = np.zeros((len(rows), 3)), np.zeros((len(rows), 2, 3)), np.zeros(len(rows))
        for index in np.unique(model.section_index[rows]).tolist():
            section, alike = model.sections[index], model.section_index[rows] == index
            if isinstance(section, ShellSection):
                normals = unit(model.mesh.vectors[rows[alike]])
                centres[alike], spans[alike, 0] = section.offset * normals, section.thickness / 2 * normals
                moduli[alike] = section.abd[:2, :2].max() / section.thickness
            elif isinstance(section, BeamSection):
                axes, shape = model.beam_frames(rows[alike])[:, 1:], section.profile
                centres[alike] = np.array(section.offset) @ axes
                spans[alike] = np.sqrt(3 * np.array([[shape.iz], [shape.iy]]) / shape.area) * axes
                moduli[alike] = section.material.young
            elif isinstance(section, SolidSection):
                moduli[alike] = section.material.young
            else:
                raise InputError(
                    f"{model.mesh.name_elements(rows[alike])} cannot be tied, as their section is not known"
                )
        return cls(centres, spans, moduli)

    def where(self, index: Array) -> Bodies:
        return Bodies(*(column[index] for column in self))

    @property
    def gyration(self) -> Array:
        """(n,) the square of the section's polar radius of gyration."""
        return np.asarray((self.spans**2).sum(axis=(1, 2)) / 3)

    @property
    def depths(self) -> Array:
        """(n,) the section's greater size."""
        return np.asarray(2 * np.linalg.norm(self.spans, axis=-1).max(1))

    def beyond(self, gaps: Array) -> Array:
        """What is left of ``gaps`` (n, 3) from the middle of the section, outside its material."""
        for span in self.spans.swapaxes(0, 1):
            reach = ROUNDED * np.linalg.norm(span, axis=1)
            gaps = gaps - np.clip((gaps * unit(span)).sum(1), -reach, reach)[:, None] * unit(span)
        return gaps
