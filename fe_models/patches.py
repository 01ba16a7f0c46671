"""Ways to cut a structure into the patches that a sweep weakens in turn."""

import numpy as np

from fe_models.connections import nodes_in
from fe_models.members import members
from fe_models.model import Model
from fe_models.pairing import Array

DEFAULT_SHARE = 0.02


def by_member(model: Model, rows: Array) -> list[Array]:
    """The runs of beam elements between joints, supports, kinks and changes of section."""
    mesh = model.mesh
    beams = model.present & mesh.is_line
    joints = model.fixed.all(1) | (
        np.bincount(mesh.cells[beams, :2].ravel(), minlength=len(mesh.points)) != 2
    )
    joints[nodes_in(model.springs, model.links)] = True
    joints[mesh.cells[:, :2][model.releases.any(-1)]] = True
    rows = rows[beams[rows]]
    sections = model.section_index[rows]
    runs = [run for index in np.unique(sections) for run in members(mesh, rows[sections == index], joints)]
    return sorted(runs, key=lambda run: int(run.min()))


def by_share(model: Model, rows: Array, share: float = DEFAULT_SHARE, overlap: int = 1) -> list[Array]:
    """Patches of about ``share`` of the shells' area, or of the beams' length but never past a joint.

    With an ``overlap`` of 1 they tile the selection; with more, that many times as many overlap.
    """
    mesh = model.mesh
    patches = []
    length = share * mesh.sizes[model.present & mesh.is_line].sum()
    for run in by_member(model, rows):
        sizes = mesh.sizes[run]
        count = max(1, round(sizes.sum() / length))
        along = (sizes.cumsum() - sizes / 2) / sizes.sum() * count
        starts = np.arange((count - 1) * overlap + 1) / overlap
        patches += [run[(along >= start) & (along < start + 1)] for start in starts]
    if len(surface := rows[~mesh.is_line[rows]]):
        area = share * mesh.sizes[model.present & ~mesh.is_line].sum()
        count = min(len(surface), max(1, round(mesh.sizes[surface].sum() / area)) * overlap)
        tiles = equal_parts(mesh.centroids, mesh.sizes, surface, count)
        patches += tiles if overlap == 1 else [_grown(model, surface, tile, area) for tile in tiles]
    return _distinct(patches)


def by_radius(model: Model, rows: Array, radius: float) -> list[Array]:
    """All elements within ``radius`` of centres that lie about one radius apart, and so overlap."""
    places = model.mesh.centroids[rows]
    open_, patches = np.ones(len(rows), bool), []
    while open_.any():
        inside = np.linalg.norm(places - places[open_.argmax()], axis=1) <= radius
        patches.append(rows[inside])
        open_ &= ~inside
    return patches


def around(model: Model, rows: Array, centre: int, share: float) -> Array:
    """The elements like ``centre`` that lie nearest to it and make up ``share`` of their kind's size."""
    mesh = model.mesh
    alike = model.present & (mesh.is_line == mesh.is_line[centre])
    if mesh.is_line[centre]:
        rows = next(run for run in by_member(model, rows) if centre in run)
    return _grown(model, rows[alike[rows]], np.array([centre]), share * mesh.sizes[alike].sum())


def _grown(model: Model, rows: Array, seed: Array, size: float) -> Array:
    mesh = model.mesh
    centre = np.average(mesh.centroids[seed], axis=0, weights=mesh.sizes[seed])
    nearest = rows[np.argsort(np.linalg.norm(mesh.centroids[rows] - centre, axis=1), kind="stable")]
    return nearest[: 1 + np.abs(mesh.sizes[nearest].cumsum() - size).argmin()]


def equal_parts(places: Array, sizes: Array, rows: Array, count: int) -> list[Array]:
    """``count`` compact parts of equal size, by cutting across the longest extent."""
    if count == 1 or len(rows) == 1:
        return [rows]
    extent = np.ptp(places[rows], axis=0)
    longest, *others = np.argsort(-extent, kind="stable")
    keys = np.round(places[rows] / max(extent.max(), 1e-300), 6)
    rows = rows[np.lexsort(keys.T[[*others[::-1], longest]])]
    cut = 1 + np.abs(sizes[rows].cumsum()[:-1] - sizes[rows].sum() * (count // 2) / count).argmin()
    return equal_parts(places, sizes, rows[:cut], count // 2) + equal_parts(
        places, sizes, rows[cut:], count - count // 2
    )


def _distinct(patches: list[Array]) -> list[Array]:
    return list({np.sort(patch).tobytes(): np.sort(patch) for patch in patches if len(patch)}.values())
