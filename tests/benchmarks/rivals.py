"""The peers of the speed benchmarks, each at the best settings that we found. They return seconds per scenario."""

import time

import numpy as np
import openseespy.opensees as ops
import pypardiso
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from fe_models.elements.assembly import assemble, batches


def opensees(model, weakened, system="BandSPD"):
    """Build and solve once for each patch of element rows, with its modulus halved; also the last frequencies."""
    mesh, start = model.mesh, time.perf_counter()
    for rows in weakened:
        ops.wipe()
        ops.model("basic", "-ndm", 3, "-ndf", 6)
        for node, point in enumerate(mesh.points.tolist(), 1):
            ops.node(node, *point)
        for node in np.flatnonzero(model.fixed.any(1)).tolist():
            ops.fix(node + 1, *model.fixed[node].astype(int).tolist())
        weak = np.isin(np.arange(len(mesh.cells)), rows).tolist()
        if mesh.is_line.all():
            ops.geomTransf("Linear", 1, 0, 0, 1)
            for tag, cell in enumerate((mesh.cells[:, :2] + 1).tolist(), 1):
                shape, material = model.section(tag - 1).profile, model.section(tag - 1).material
                young = material.young / (1 + weak[tag - 1])
                constants = (
                    young,
                    young / 2.6,
                    shape.area,
                    shape.torsion,
                    shape.iz,
                    shape.iy,
                    *[shape.area / 1.2] * 2,
                )
                ops.element(
                    "ElasticTimoshenkoBeam",
                    tag,
                    *cell,
                    *constants,
                    1,
                    "-mass",
                    material.density * shape.area,
                    "-cMass",
                )
        else:
            ply = model.sections[0].plies[0]
            for tag in 1, 2:
                ops.section(
                    "ElasticMembranePlateSection",
                    tag,
                    ply.material.young / tag,
                    ply.material.poisson,
                    ply.thickness,
                    ply.material.density,
                )
            for tag, cell in enumerate((mesh.cells[:, :4] + 1).tolist(), 1):
                ops.element("ShellMITC4", tag, *cell, 1 + weak[tag - 1])
        ops.constraints("Plain")
        ops.numberer("RCM")
        ops.system(system)
        ops.algorithm("Linear")
        ops.integrator("LoadControl", 1.0)
        ops.analysis("Static")
        values = ops.eigen(6)
    return (time.perf_counter() - start) / len(weakened), np.sqrt(values) / (2 * np.pi)


def expert(model, weakened):
    """Update the patch, refactor with PARDISO on the kept ordering, and warm-start ARPACK. Set-up is not timed."""
    mesh, free = model.mesh, np.flatnonzero(~model.fixed.ravel())
    equations = np.arange(6 * len(mesh.points)).reshape(-1, 6)

    def matrices(rows, change=lambda values: values):
        blocks = (batch.matrices(model) for batch in batches(model, rows))
        found = assemble([block._replace(stiffness=change(block.stiffness)) for block in blocks], equations)
        return [sparse.csr_matrix(matrix[free][:, free]) for matrix in found[:2]]

    (stiffness, mass), handle = matrices(every := np.arange(len(mesh.cells))), pypardiso.PyPardisoSolver()
    upper = sparse.triu(matrices(every, np.abs)[0], format="csr").sorted_indices()  # with entries that cancel
    pattern, starts, columns = upper.nonzero(), upper.indptr + 1, upper.indices + 1
    upper.data[:] = intact = np.asarray(stiffness[pattern]).ravel()

    def pardiso(phase, load):
        """The wrapper's own call rebuilds the index arrays, which PARDISO needs to stay where they are."""
        one, kind, step, size, quiet, error = (
            np.array([n], np.int32) for n in (1, 2, phase, len(free), 0, 0)
        )
        load, response = np.ascontiguousarray(load), np.empty(len(free))
        arrays = (
            handle.pt,
            one,
            one,
            kind,
            step,
            size,
            upper.data,
            starts,
            columns,
            handle.perm,
            one,
            handle.iparm,
        )
        arrays += quiet, load, response, error
        handle._mkl_pardiso(*(a.ctypes.data_as(t) for a, t in zip(arrays, handle._mkl_pardiso.argtypes)))
        assert not error[0]
        return response

    pardiso(11, guess := np.ones(len(free)))
    inverse, start = LinearOperator(stiffness.shape, lambda load: pardiso(33, load), dtype=float), None
    for rows in [weakened[0], *weakened]:
        upper.data[:] = intact - np.asarray(matrices(np.asarray(rows))[0][pattern]).ravel() / 2
        pardiso(22, guess)
        values, shapes = eigsh(stiffness, 6, mass, sigma=0, OPinv=inverse, v0=guess, tol=1e-8)
        guess, start = shapes.sum(1), start or time.perf_counter()
    return (time.perf_counter() - start) / len(weakened), np.sqrt(values) / (2 * np.pi)
