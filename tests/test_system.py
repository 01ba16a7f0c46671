"""A `System` from bare matrices, with no mesh: a chain of springs and masses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse

from fe_models import InputError
from fe_models.linalg.changes import Changes
from fe_models.linalg.factored import Factored
from fe_models.linalg.system import Block, System
from fe_models.reanalysis.sweep import Reanalysis

SPRING = np.array([[1.0, -1.0], [-1.0, 1.0]])
MODES = np.arange(3)


def stiffness_of(springs):
    stretch = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(len(springs), len(springs) + 1))
    return stretch.T @ sparse.diags_array(springs) @ stretch


def chain(springs, masses, free=False):
    ends = np.arange(len(springs))[:, None] + [0, 1]
    elements = Block(ends, springs[:, None, None] * SPRING, np.zeros((len(springs), 2, 2)))
    holding = {"rigid": np.ones(len(masses))} if free else {"held": [0]}
    return System.of_matrices(stiffness_of(springs), sparse.diags_array(masses), elements, **holding)


def solved_densely(springs, masses, free):
    kept = slice(0 if free else 1, None)
    values, vectors = linalg.eigh(stiffness_of(springs).toarray()[kept, kept], np.diag(masses[kept]))
    flexible = MODES + free
    return np.sqrt(values[flexible]) / (2 * np.pi), vectors[:, flexible].T


def assert_as_dense(found, springs, masses, free=False):
    frequencies, shapes = solved_densely(springs, masses, free)
    assert found.frequencies == pytest.approx(frequencies, rel=1e-6)
    ours = found.shapes[:, -shapes.shape[1] :]
    cosines = (ours * shapes).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(shapes, axis=1)
    assert np.abs(cosines) == pytest.approx(1, abs=1e-6)


def test_an_even_chain_has_its_closed_form():
    count = 40
    found = Reanalysis(Factored(chain(np.full(count, 5.0), np.full(count + 1, 2.0)))).lowest(3).values[:3]
    assert found == pytest.approx(
        4 * 5 / 2 * np.sin((2 * MODES + 1) * np.pi / (4 * count + 2)) ** 2, rel=1e-9
    )


@pytest.mark.parametrize("free", [False, True])
@settings(max_examples=8, deadline=None, derandomize=True)
@given(count=st.integers(6, 700), seed=st.integers(0, 10**6))
def test_a_sweep_of_a_chain_is_as_solved_densely(free, count, seed):
    rng = np.random.default_rng(seed)
    springs, masses = rng.uniform(1e4, 3e4, count), rng.uniform(1, 2, count + 1)
    system = chain(springs, masses, free)
    patches, losses = [[0], [count // 2], [2, 3, 4]], np.array([0.1, 0.5])
    changes = Changes.of_elements(system, patches, [-losses] * len(patches))
    reanalysis = Reanalysis(Factored(system))
    for patch, family in zip(patches, reanalysis.sweep(changes, MODES, sparse.eye_array(count + 1))):
        for loss, found in zip(losses, family, strict=True):
            weakened = springs * np.where(np.isin(range(count), patch), 1 - loss, 1)
            assert_as_dense(found, weakened, masses, free)
    assert not reanalysis.solved_by["full"]


def test_a_change_of_stiffness_and_mass_together_is_a_few_weighted_matrices():
    springs, masses, sizes = np.full(60, 1e4), np.ones(61), [0.1, 0.2, 0.3, 0.4]
    differences = [
        [Block(np.array([[20, 21]]), -size * 1e4 * SPRING[None], size**2 * np.eye(2)[None])] for size in sizes
    ]
    changes = Changes.spanning(differences, 1 - np.array(sizes))
    assert changes.weights.shape == (1, 4, 2)
    [family] = Reanalysis(Factored(chain(springs, masses))).sweep(changes, MODES, sparse.eye_array(61))
    for size, found in zip(sizes, family, strict=True):
        weakened = springs * (1 - size * (np.arange(60) == 20))
        assert_as_dense(found, weakened, masses + size**2 * np.isin(range(61), [20, 21]))


def test_bad_input_is_refused():
    system = chain(np.ones(5), np.ones(6))
    with pytest.raises(InputError, match="fraction above -1"):
        Changes.of_elements(system, [[0]], [[-20]])
    with pytest.raises(InputError, match="one row for each"):
        Changes.of_elements(system, [[0], [1]], [[-0.2]])
    with pytest.raises(InputError, match="held"):
        System.of_matrices(system.stiffness, system.mass, held=[0], rigid=np.ones(6))
    with pytest.raises(InputError, match="only 5 flexible modes"):
        Reanalysis(Factored(system)).sweep(
            Changes.of_elements(system, [[0]], [[-0.2]]), np.arange(9), system.mass
        )
