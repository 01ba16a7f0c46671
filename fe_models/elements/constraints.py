"""A model's supports and links as the constraints of its system, and the rigid motions that they leave free."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fe_models.arrays import Array, rigid_transfer
from fe_models.elements.assembly import Assembled
from fe_models.elements.idle import idle_motions
from fe_models.elements.restating import Restated
from fe_models.errors import InputError
from fe_models.linalg.system import Constraints
from fe_models.model.connections import DOFS, eliminate
from fe_models.model.structure import Model

FREE = 1e-7  # a unit rigid motion that breaks the constraints by less than this is free


def constraints_of(model: Model, assembled: Assembled) -> Constraints:
    """The unknowns are the motions that nothing governs, and that move some stiffness or mass."""
    size, exists = assembled.mass.shape[0], assembled.equations >= 0
    equation_of = np.full(model.fixed.shape, -1)  # by the links' own numbering, which has every direction
    equation_of[:, : exists.shape[1]] = assembled.equations
    solved = eliminate(model.mesh, model.links, model.fixed)
    is_free = ~model.fixed[equation_of >= 0]
    is_free[equation_of.flat[list(solved)]] = False
    terms = [(follower, leader, value) for follower, row in solved.items() for leader, value in row.items()]
    followers, leaders, values = np.reshape(terms, (-1, 3)).T
    places = equation_of.flat[followers.astype(int)], equation_of.flat[leaders.astype(int)]
    expand = sparse.csr_array((values, places), shape=(size, size)) + sparse.diags_array(
        is_free.astype(float)
    )
    expand = sparse.csc_array(expand)
    own = np.flatnonzero(abs(expand).T @ (assembled.stiffness.diagonal() + assembled.mass.diagonal()) > 0)
    if not len(own):
        raise InputError("the supports hold every degree of freedom, so nothing can vibrate")
    return Constraints(expand[:, own], own, idle_motions(model, assembled, expand[:, own], own))


def rigid_motions(restated: Restated, assembled: Assembled, constraints: Constraints) -> Array:
    """(equations, rigid modes): the rigid motions that supports, links and springs leave free."""
    parts = _connected_parts(restated.model, assembled, constraints)
    if not parts:
        raise InputError("a structure with no stiffness where it is free to move, so nothing can vibrate")
    for nodes in parts:
        rigid = _free_motions(restated, assembled, constraints, nodes)
        if rigid.size and len(parts) > 1:
            loose = restated.source.mesh.name_nodes(np.unique(restated.origin[nodes]))
            raise InputError(
                f"a loose part: {loose} not joined to the rest and not fully supported; "
                "merge its nodes with the structure's, tie it, link it or support it"
            )
    return np.asarray(constraints.expand @ rigid)


def _connected_parts(model: Model, assembled: Assembled, constraints: Constraints) -> list[Array]:
    """The nodes of each connected part that has any unknown, smallest first."""
    ties = [(first, other) for link in model.links for first, *rest in link.equations for other in rest]
    ends = np.reshape(ties, (-1, 2)).astype(int).T // len(DOFS)
    joined = assembled.neighbours + sparse.csr_array(
        (np.ones(len(ties)), tuple(ends)), shape=assembled.neighbours.shape
    )
    labels = connected_components(joined, directed=False)[1]
    acting = (
        constraints.own
        if constraints.idle is None
        else constraints.own[constraints.idle.diagonal() < 1 - 1e-9]
    )
    moving = np.unique(labels[assembled.node_and_direction[0][acting]])
    return sorted((np.flatnonzero(labels == label) for label in moving), key=len)


def _free_motions(restated: Restated, assembled: Assembled, constraints: Constraints, nodes: Array) -> Array:
    """(unknowns, n) the rigid motions of these ``nodes`` that break no constraint and stretch no spring."""
    model, mesh = restated.model, restated.model.mesh
    node, direction = assembled.node_and_direction
    scale = np.repeat([1, 1 / mesh.span], 3)  # rotations count by the travel that they cause
    motions = np.zeros((len(mesh.points), 6, 6))  # node, direction, and the six rigid motions
    motions[nodes] = rigid_transfer(mesh.points[nodes] - mesh.points[nodes].mean(0)) * scale
    motions[restated.is_extension] = 0
    unknowns = motions[node, direction][constraints.own]
    allowed = np.zeros(motions.shape)
    allowed[node, direction] = constraints.expand @ unknowns
    in_elements = np.isin(node, mesh.nodes_of(model.present)) & (assembled.stiffness.diagonal() > 0)
    breaches = [((allowed - motions) / scale[:, None])[node, direction][in_elements], np.zeros((6, 6))]
    for spring in model.springs:
        stretch = spring.stretch(mesh) @ allowed[list(spring.nodes)].reshape(-1, 6)
        breaches.append((stretch / scale[:, None])[spring.stiffness > 0])
    _, sizes, axes = np.linalg.svd(np.vstack(breaches), full_matrices=False)
    if constraints.idle is not None:
        unknowns = unknowns - constraints.idle @ unknowns
    own_scale = scale[direction[constraints.own], None]
    basis, sizes, _ = np.linalg.svd(unknowns @ axes[sizes < FREE].T / own_scale, full_matrices=False)
    return np.asarray(basis[:, sizes > FREE] * own_scale)
