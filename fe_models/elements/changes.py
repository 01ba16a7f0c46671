"""From scenarios to changes of the intact system. What is no such change is left to be solved in full."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from operator import is_not
from typing import NamedTuple, cast

import numpy as np

from fe_models.arrays import Array
from fe_models.elements.assembly import NodalBlock, batches, mass_blocks, spring_blocks, tie_blocks
from fe_models.elements.restating import Restated
from fe_models.errors import within
from fe_models.linalg.changes import Changes
from fe_models.linalg.system import Block, System
from fe_models.model.damage import MassGain, Removal, SpringLoss
from fe_models.model.scenario import (
    Scenario,
    SpringScaling,
    StiffnessScaling,
    are_same,
    families,
    scale_springs,
)
from fe_models.model.selectors import Selector
from fe_models.model.structure import Model
from fe_models.model.ties import Tie

# The attributes of a model in which `_differences` can find a change.
COMPARED = {
    "sections",
    "section_index",
    "stiffness_factor",
    "mass_factor",
    "hinges",
    "springs",
    "masses",
    "ties",
}
MOST_SEVERITIES = 10  # of a family whose matrices are compared, as all of them are in memory at once
CRACKED = 0.1  # a hinge softens one motion far more than the diagonal shows; the square of this is assumed


class Found(NamedTuple):
    """``scenarios`` holds, for each family of ``changes``, the positions of its severities among those given."""

    changes: Changes | None
    scenarios: list[list[int]]


def find_changes(restated: Restated, system: System, scenarios: Sequence[Scenario]) -> Found:
    """Compare each family of scenarios with the intact model, whose system is given."""
    model, start = restated.source, 0
    patches, gains, of_patches = [], [], []
    others: list[tuple[Changes, list[int]]] = []
    for family in families(scenarios):
        positions = list(range(start, start + len(family)))
        start += len(family)
        if _is_plain(family, StiffnessScaling):
            scaled = [cast(StiffnessScaling, scenario.damage[0]).scaled for scenario in family]
            with within(f"scenario {family[0].name!r}"):
                patches.append(scaled[0][0].elements(model.mesh, model.present))
            gains.append([gain for _, gain in scaled])
            of_patches.append(positions)
        elif _is_plain(family, SpringScaling):
            others += _spring_scaling(restated, system, family, positions)
        elif type(family[0].sole_alteration) is MassGain:
            others.append((_mass_scaling(model, system, family), positions))
        elif type(family[0].sole_alteration) is Removal:
            others += _removal(restated, system, family[0], positions)
        else:
            others += _compared(restated, system, family, positions)
    several = [Changes.of_elements(system, patches, gains)] if patches else []
    several += [changes for changes, _ in others]
    return Found(
        Changes.joined(several) if several else None, of_patches + [positions for _, positions in others]
    )


def _is_plain(family: list[Scenario], kind: type[StiffnessScaling | SpringScaling]) -> bool:
    """Whether the family scales the same parts throughout. A subclass with its own ``apply`` may do anything."""
    only = family[0].sole_alteration
    if not isinstance(only, kind) or type(only).apply is not kind.apply:
        return False
    parts = [cast(StiffnessScaling | SpringScaling, scenario.damage[0]).scaled[:-1] for scenario in family]
    return all(are_same(parts[0], other) for other in parts[1:])


def _spring_scaling(
    restated: Restated, system: System, family: list[Scenario], positions: list[int]
) -> Iterator[tuple[Changes, list[int]]]:
    scaled = [cast(SpringScaling, scenario.damage[0]).scaled for scenario in family]
    name, directions, _ = scaled[0]
    with within(f"scenario {family[0].name!r}"):
        doubled = scale_springs(restated.source, name, directions, 1.0)
    (blocks,), _ = _differences(restated.model, [restated.like(doubled)], system.equations)
    parts = [(np.zeros(len(block.equations), int), block) for block in blocks]
    gains = [gain for _, _, gain in scaled]
    # A spring that goes altogether may set something free, so it is a family of its own. So may it take a joint along.
    has_joint = any(restated.joints.radii.keys() & s.nodes for s in restated.source.springs if s.name == name)
    for is_gone in (False,) if has_joint else (False, True):
        some = [i for i, gain in enumerate(gains) if (gain == -1) == is_gone]
        if some:
            yield Changes.scalings(parts, [[gains[i] for i in some]]), [positions[i] for i in some]


def _mass_scaling(model: Model, system: System, family: list[Scenario]) -> Changes:
    gains = [cast(MassGain, scenario.damage[0]) for scenario in family]
    with within(f"scenario {family[0].name!r}"):
        rows = gains[0].elements.elements(model.mesh, model.present)
    blocks = [
        block._replace(stiffness=np.zeros(block.mass.shape)) for _, block in system.element_matrices(rows)
    ]
    weights = np.array([[[gain.fraction] for gain in gains]])
    return replace(Changes.spanning([blocks], [1.0]), weights=weights, retained=np.ones(weights.shape[:2]))


def _removal(
    restated: Restated, system: System, scenario: Scenario, positions: list[int]
) -> Iterator[tuple[Changes, list[int]]]:
    """Elements go with their matrices, unless a tie or a joint would have to be made again without them."""
    model, target = restated.source, cast(Removal, scenario.damage[0]).target
    damaged = scenario.apply(model)
    if not isinstance(target, Selector):
        if damaged.links is model.links:
            yield from _spring_scaling(
                restated, system, [Scenario(scenario.name, [SpringLoss(target, 1.0)])], positions
            )
        return
    rows = np.flatnonzero(model.present & ~damaged.present)
    at_joints = [
        *restated.joints.radii,
        *(node for each in restated.joints.footprints for node in each.border),
    ]
    if np.isin(model.mesh.nodes_of(rows), at_joints).any() or any(map(is_not, model.ties, damaged.ties)):
        return
    gone = [
        Block(block.equations, -block.stiffness, -block.mass) for _, block in system.element_matrices(rows)
    ]
    yield Changes.spanning([gone], [0.0]), positions


def _compared(
    restated: Restated, system: System, family: list[Scenario], positions: list[int]
) -> Iterator[tuple[Changes, list[int]]]:
    """Any other alteration is applied, and the matrices of what it touched are compared with the intact ones."""
    model = restated.source
    # By whether a tie lets go, which may set something free, and by the nodes that gain a mass.
    alike: dict[tuple[int, ...], dict[int, Model]] = defaultdict(dict)
    for position, scenario in zip(positions, family):
        damaged = scenario.apply(model)
        if _changes_matrices_only(model, damaged):
            loaded = tuple(point.node for point in damaged.masses[len(model.masses) :])
            lets_go = any(
                (new.retained == 0).sum() > (old.retained == 0).sum()
                for old, new in zip(model.ties, damaged.ties)
            )
            alike[lets_go, *loaded][position] = restated.like(damaged)
    for states in alike.values():
        for start in range(0, len(states), MOST_SEVERITIES):
            some = list(states)[start : start + MOST_SEVERITIES]
            differences, retained = _differences(restated.model, [states[i] for i in some], system.equations)
            yield Changes.spanning(differences, retained), some


def _changes_matrices_only(model: Model, damaged: Model) -> bool:
    """Whether `_differences` sees all of the change, and the unknowns stay as they are.

    It goes by a list of what is known to be seen, so a new attribute of models is solved in full.
    """
    others = (field.name for field in fields(model) if field.name not in COMPARED)
    if any(getattr(model, name) is not getattr(damaged, name) for name in others):
        return False
    if len(model.springs) != len(damaged.springs) or damaged.masses[: len(model.masses)] != model.masses:
        return False
    same_springs = all(
        before is after or (before.acts_as(after) and ((before.stiffness > 0) == (after.stiffness > 0)).all())
        for before, after in zip(model.springs, damaged.springs)
    )
    if len(model.ties) != len(damaged.ties) or not all(map(_is_only_weakened, model.ties, damaged.ties)):
        return False
    # A node outside the elements may not be among the unknowns, and an inertia may need a joint.
    added = damaged.masses[len(model.masses) :]
    plain_masses = all(model.node_weights[point.node] and not point.inertia.any() for point in added)
    classes = {type(section) for section in (*model.sections, *damaged.sections)}
    same_elements = all((model.where(kind) == damaged.where(kind)).all() for kind in classes)
    return (
        same_springs and plain_masses and same_elements and bool((model.is_truss == damaged.is_truss).all())
    )


def _is_only_weakened(before: Tie, after: Tie) -> bool:
    names = (field.name for field in fields(before) if field.name != "retained")
    is_same = all(getattr(before, name) is getattr(after, name) for name in names)
    return is_same and bool((after.retained <= before.retained).all())


def _differences(
    intact: Model, states: list[Model], equations: Array
) -> tuple[list[list[Block]], list[float]]:
    """For each state: its matrices less the intact ones, on the parts that any of the states changes; and the
    least ratio of its stiffness diagonal to the intact one."""
    rows = np.unique(np.concatenate([intact.changed_elements(state) for state in states]))
    elements = list(batches(intact, rows))
    springs = [
        i for i, spring in enumerate(intact.springs) if any(spring is not s.springs[i] for s in states)
    ]

    weakened = [
        np.any([s.ties[i].retained != tie.retained for s in states], axis=0)
        for i, tie in enumerate(intact.ties)
    ]

    def blocks(model: Model) -> list[NodalBlock]:
        of_springs = spring_blocks(intact.mesh, [model.springs[i] for i in springs])
        of_ties = (block for tie, among in zip(model.ties, weakened) for block in tie_blocks([tie], among))
        return [*(batch.matrices(model) for batch in elements), *(block for _, block in of_springs), *of_ties]

    before, differences, retained = blocks(intact), [], []
    for state in states:
        changed, least = [], 1.0
        for old, new in zip(before, blocks(state)):
            changed.append(NodalBlock(old.nodes, new.stiffness - old.stiffness, new.mass - old.mass))
            old_diagonal, new_diagonal = (np.einsum("eii->ei", block.stiffness) for block in (old, new))
            least = min(least, float((new_diagonal[old_diagonal > 0] / old_diagonal[old_diagonal > 0]).min()))
        # They have no inertia, so three directions do.
        for added in mass_blocks(state.masses[len(intact.masses) :]):
            changed.append(NodalBlock(added.nodes, added.stiffness[:, :3, :3], added.mass[:, :3, :3]))
        differences.append([block.on(equations) for block in changed])
        retained.append(min(least, CRACKED) ** 2 if state.hinges else least)
    return differences, retained
