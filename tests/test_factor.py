"""The sparse factorisation and its ordering, against dense algebra."""

from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from structures import cantilever_plate, frequencies

from fe_models import InputError, progress
from fe_models.linalg import cholesky, memory
from fe_models.linalg.cholesky import Cholesky, plan
from fe_models.linalg.fronts import multiplications
from fe_models.linalg.ordering import minimum_degree, nested_dissection


def lattice(*counts):
    """The graph of a block of bricks, in which each vertex touches all 26 around it."""
    graph = sparse.eye_array(1)
    for count in counts:
        graph = sparse.kron(graph, sparse.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(count, count)))
    return sparse.csr_array(graph)


def factored(seed, vertices, density):
    """A random matrix, in the order of elimination, on a graph that may fall into pieces."""
    rng = np.random.default_rng(seed)
    graph = sparse.random_array((vertices, vertices), density=density, rng=rng)
    graph, sizes = (
        sparse.csr_array(graph + graph.T + sparse.eye_array(vertices)),
        rng.integers(1, 7, vertices),
    )
    order, fronts = plan(graph, sizes)
    vertex = order.repeat(sizes[order])
    pattern = graph.toarray()[np.ix_(vertex, vertex)] != 0
    matrix = rng.standard_normal(pattern.shape) * pattern
    matrix += matrix.T
    matrix += np.diag(np.abs(matrix).sum(1) + 0.1)
    return matrix, pattern, Cholesky(sparse.csr_array(matrix), fronts), rng


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), vertices=st.integers(1, 120), density=st.sampled_from([0.003, 0.02, 0.2]))
def test_solves_work_and_the_selected_inverse_are_those_of_the_dense_inverse(seed, vertices, density):
    matrix, pattern, factor, rng = factored(seed, vertices, density)
    inverse = np.linalg.inv(matrix)
    for share in 1.0, 0.01:  # few loads take the pruned path
        loads = rng.standard_normal((len(matrix), 3)) * (rng.random((len(matrix), 1)) <= share)
        assert factor.solve(loads.copy()) == pytest.approx(inverse @ loads, abs=1e-12)
        assert factor.congruence(sparse.csr_array(loads)) == pytest.approx(
            loads.T @ inverse @ loads, abs=1e-11
        )
    selected = factor.selected_inverse(sparse.csr_array(np.triu(pattern).astype(float)))
    assert np.abs(selected.toarray() - inverse * np.triu(pattern)).max() < 1e-12


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky(sparse.csr_array([[1.0, 2], [2, 1]]), plan(lattice(2), np.ones(2, int))[1])


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), density=st.sampled_from([0.001, 0.004, 0.05, 1.0]), hub=st.booleans())
def test_both_orderings_take_every_vertex_once(seed, density, hub):
    edges = np.random.default_rng(seed).random((450, 450)) < density
    edges[0] |= hub
    graph = sparse.csr_array(((edges | edges.T) & ~np.eye(450, dtype=bool)).astype(float))
    for ordering in minimum_degree, nested_dissection:
        assert np.array_equal(np.sort(ordering(graph)), np.arange(450))


def test_a_solid_is_dissected_and_its_work_grows_with_the_square_of_its_size(monkeypatch):
    small, large = (multiplications(plan(lattice(n, n, n), np.full(n**3, 3))[1]).sum() for n in (16, 24))
    assert np.log(large / small) / np.log(1.5**3) < 2.2
    monkeypatch.setattr(cholesky, "HEAVY_FACTOR", np.inf)
    assert multiplications(plan(lattice(24, 24, 24), np.full(24**3, 3))[1]).sum() > 1.3 * large


def test_a_factor_that_cannot_fit_is_refused_before_it_is_made(monkeypatch):
    monkeypatch.setattr(memory, "SMALL", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 1e6)
    monkeypatch.setattr("fe_models.linalg.cholesky.factor_columns", lambda *_: pytest.fail("it was factored"))
    with pytest.raises(
        InputError, match=r"its 59,136 unknowns needs 0\.2 GB more memory, but 0\.0 GB are free"
    ):
        frequencies(cantilever_plate())


def test_the_free_memory_is_no_more_than_the_machine_has():
    assert 0 < memory.free_memory() <= psutil.virtual_memory().total + psutil.swap_memory().total


def test_factoring_reports_all_of_its_work():
    steps = []

    @contextmanager
    def display(name, total):
        done = []
        yield done.append
        steps.append((name, sum(done) / total))

    with progress.shown_by(display):
        frequencies(cantilever_plate(10, 6))
    assert steps == [("factoring", pytest.approx(1))]
