"""Learning from the baselines what the healthy shapes are, and which modes form clusters.

A healthy shape or subspace is the principal one of its measured unit shapes. Those that lie far from it count
less, so that a few gross errors cannot tilt it. Deviations here are sines of angles, as in `features`.
"""

from collections.abc import Sequence

import numpy as np

from eft_fe_plugin.core.errors import DataError, NothingToTest
from eft_fe_plugin.core.features import Cluster, Features
from eft_fe_plugin.core.observations import Observations, median, unit_shapes
from eft_fe_plugin.core.remarks import Remark
from fe_models.arrays import Array
from fe_models.pairing import mac

FEWEST_SIGHTINGS = 5  # baselines in which a mode or a sensor must appear, to be learned at all
LARGEST_CLUSTER = 8
CLUSTER_GAP = 0.08  # modes whose frequencies differ by more than this do not mix freely in any real test
# A median deviation beyond this is noise, which has 0.7 or more: the sensors do not see the mode.
UNSEEN = 0.5
# A median deviation beyond this is more than a usable sensor's noise, so the mode may be mixing.
WANDERING = 0.1
# Wandering modes are a cluster if they keep this many times closer to their subspace than each alone.
TIGHTER = 3.0
AS_TIGHT = 2.0  # two modes are one shape if they lie no more than this many times farther from it than from their own
# A direction belongs to a cluster's subspace if its modes reach this far along it, and this many times the noise.
LEAST_REACH, ABOVE_NOISE = 0.05, 4.0
SAMPLE = 200  # baselines, which are enough to find the clusters


def learn_features(
    healthy: Observations, named: Sequence[Sequence[int]] | None, use_frequencies: bool
) -> tuple[Features, Observations]:
    """The feature map of a set of baselines, and the baselines with their modes in one order.

    Args:
        named: the positions of the modes of each cluster; by default they are found.
        use_frequencies: test every frequency. Otherwise only the split of each cluster is tested.
    """
    modes, sensors = healthy.shapes.shape[1:]
    if use_frequencies and np.isnan(_median_frequencies(healthy)).any():
        raise DataError("use_frequencies needs the frequency of every mode")
    absent = np.flatnonzero(~unit_shapes(healthy.shapes).any(axis=(0, 2)))
    if len(absent):
        raise DataError(Remark.on("mode", absent[0], "{} is zero or missing in every baseline; leave it out"))
    healthy = _most_typical(healthy).paired(healthy)
    unit, frequencies = _usable_shapes(healthy), _median_frequencies(healthy)
    groups = (
        _find_clusters(unit[:: 1 + len(unit) // SAMPLE], frequencies)
        if named is None
        else _with_the_rest(named, modes)
    )

    seen = []
    for group in groups:
        whole = unit[unit[:, group].any(-1).all(-1)]  # the baselines that hold all its modes
        if len(whole):
            cluster = _reference(unit, whole, group)
            deviation = median(np.linalg.norm(cluster.deviation(whole), axis=-1).ravel())
            if deviation < UNSEEN and len(cluster.basis) < sensors:
                seen.append(cluster)
    if not seen:
        raise NothingToTest(
            "no shape can be tested: scale means nothing, so a mode needs two sensors or more that see it above "
            "the noise, and a cluster of repeated modes needs more sensors than modes"
        )
    known = [cluster.modes for cluster in seen if not np.isnan(frequencies[cluster.modes]).any()]
    splits = np.vstack([np.empty((0, modes)), *(np.diff(np.eye(modes)[group], axis=0) for group in known)])
    unseen = np.setdiff1d(range(modes), np.concatenate([cluster.modes for cluster in seen]))
    return Features(
        tuple(seen), frequencies, np.eye(modes) if use_frequencies else splits, tuple(unseen.tolist())
    ), healthy


def _median_frequencies(healthy: Observations) -> Array:
    """(modes,) NaN for a mode that has none."""
    if healthy.frequencies is None:
        return np.full(healthy.shapes.shape[1], np.nan)
    known = (column[~np.isnan(column)] for column in healthy.frequencies.T)
    return np.array([median(column) if len(column) else np.nan for column in known])


def _usable_shapes(healthy: Observations) -> Array:
    """Unit shapes (baselines, modes, sensors), with zeros for those that would skew a reference."""
    unit = unit_shapes(healthy.shapes)
    is_whole = ~np.isnan(healthy.shapes).any(-1) & unit.any(-1)
    unit[~is_whole & (is_whole.sum(0) >= FEWEST_SIGHTINGS)] = 0  # shapes with gaps, where enough have none
    unit[:, unit.any(-1).sum(0) < FEWEST_SIGHTINGS] = 0  # a mode that was hardly ever identified
    return unit


def _most_typical(healthy: Observations) -> Features:
    """The one of the first baselines that is most like the others, as something to pair them all with."""
    unit = unit_shapes(healthy.shapes[:30])
    by_mode, modes = unit.swapaxes(0, 1), unit.shape[1]
    typical = int(mac(by_mode, by_mode).sum(axis=(0, 2)).argmax())
    clusters = (
        Cluster(np.array([mode]), shape[None]) for mode, shape in enumerate(unit[typical]) if shape.any()
    )
    frequencies = np.full(modes, np.nan) if healthy.frequencies is None else healthy.frequencies[typical]
    return Features(tuple(clusters), frequencies, np.empty((0, modes)))


def _with_the_rest(named: Sequence[Sequence[int]], modes: int) -> list[Array]:
    """The named clusters, and every other mode on its own."""
    listed = [int(mode) for group in named for mode in group]
    if len(set(listed)) < len(listed) or not set(listed) <= set(range(modes)):
        raise DataError(f"each cluster must list different positions among the {modes} modes, counted from 0")
    groups = [np.sort(group) for group in named if len(group)]
    groups += [np.array([mode]) for mode in range(modes) if mode not in listed]
    return sorted(groups, key=lambda group: int(group[0]))


def _principal(unit: Array, modes: Array, rank: int) -> tuple[list[Array], Array]:
    """Each mode's measured shapes as rows, and the principal directions of them all, the strongest first.

    Shapes that lie farther than the median from the first ``rank`` directions are weighted down, twice over.
    """
    rows = [shapes[shapes.any(1)] for shapes in unit[:, modes].swapaxes(0, 1)]
    every = np.vstack(rows)
    axes = np.linalg.eigh(every.T @ every)[1].T[::-1]
    for _ in range(2 if len(every) else 0):
        weights = 1 / (((every @ axes[rank:].T) ** 2).sum(1) + 1e-12)
        weights = np.minimum(weights, median(weights))
        axes = np.linalg.eigh(every.T * weights @ every)[1].T[::-1]
    return rows, axes


def _misfits(unit: Array, modes: Array, rank: int) -> Array:
    """Each mode's median distance from the subspace of them all, per direction that this leaves free."""
    rows, axes = _principal(unit, modes, rank)
    outside = [median(((own @ axes[rank:].T) ** 2).sum(1)) if len(own) else np.nan for own in rows]
    return np.asarray(np.sqrt(np.array(outside) / max(len(axes) - rank, 1)))


def _find_clusters(unit: Array, frequencies: Array) -> list[Array]:
    """All the modes, in runs of neighbours. Their ``frequencies`` (modes,), where known, must be close."""
    modes = unit.shape[1]
    is_far = np.abs(np.diff(np.log(frequencies))) > CLUSTER_GAP
    alone = np.full(modes, np.nan)
    for mode in np.flatnonzero(~(np.append(is_far, True) & np.append(True, is_far))):
        (alone[mode],) = _misfits(unit, np.array([mode]), 1)
    groups, start = [], 0
    while start < modes:
        stop = start + 1
        while stop < min(start + LARGEST_CLUSTER, modes) and not is_far[stop - 1]:
            stop += 1
        groups.append(_first_cluster(unit, np.arange(start, stop), alone))
        start += len(groups[-1])
    return groups


def _first_cluster(unit: Array, candidates: Array, alone: Array) -> Array:
    """The fewest of the first ``candidates`` that form a cluster, or else the first by itself.

    Modes form one if each wanders widely but together they keep to a subspace, or if the sensors see two of
    them as one shape. ``alone`` holds the misfit of each candidate by itself.
    """
    sensors = unit.shape[-1]
    deviations = alone * np.sqrt(sensors - 1)
    for size in range(2, len(candidates) + 1):
        group = candidates[:size]
        are_wandering = size < sensors and deviations[group].min() > WANDERING
        if are_wandering and (TIGHTER * _misfits(unit, group, size) < alone[group]).all():
            return group
        # A mode that the sensors cannot see is noise, which fits any shape as badly as it fits its own.
        are_two_seen = size == 2 and deviations[group].max() < UNSEEN
        if are_two_seen and (_misfits(unit, group, 1) < AS_TIGHT * alone[group]).all():
            return group
        if not are_wandering:
            break
    return candidates[:1]


def _reference(unit: Array, whole: Array, modes: Array) -> Cluster:
    """The cluster's subspace, at the rank that it has on the sensors above the noise.

    Args:
        whole: the unit shapes of the baselines that hold all of these modes.
    """
    rows, axes = _principal(unit, modes, len(modes))
    rank = 1
    if len(modes) > 1:
        reaches = np.array([median(np.abs(own @ axes.T)) for own in rows])
        reaches = np.pad(reaches, ((0, 0), (0, len(modes))))  # there may be fewer sensors than modes
        noise = reaches[:, len(modes), None]  # the first direction that they cannot all fill
        is_above = reaches[:, : len(modes)] > np.maximum(LEAST_REACH, ABOVE_NOISE * noise)
        rank = max(1, int(np.any(is_above, axis=0).sum()))
    # Centred on the median deviation, which undoes what pull the gross errors have left.
    shift = median(Cluster(modes, axes[:rank]).deviation(whole))
    return Cluster(modes, np.linalg.qr((axes[:rank] + np.nan_to_num(shift)).T)[0].T)
