"""Which modes a study measures."""

from dataclasses import dataclass

import numpy as np

from eft_fe_plugin.study.schema import Band
from fe_models import Baseline, InputError
from fe_models.errors import listing
from fe_models.pairing import Array, clusters
from fe_models.solver import MAX_MODES, Solver


@dataclass(frozen=True)
class Chosen:
    """Positions (from 0) among the baseline's flexible modes, and what the user should know of the choice."""

    baseline: Baseline
    modes: Array
    notes: tuple[str, ...] = ()


def choose_modes(solver: Solver, wanted: int | tuple[int, ...] | Band | None) -> Chosen:
    """Solve more modes until the choice is settled. A list is taken as it is; the rest take whole clusters."""
    count = max(wanted) + 2 if isinstance(wanted, tuple) else wanted + 2 if isinstance(wanted, int) else 6
    while True:
        baseline = solver.baseline(count := min(count, MAX_MODES))
        found = len(baseline.frequencies)
        modes, settled = _among(baseline, wanted)
        if not isinstance(wanted, tuple):
            groups = [group for group in clusters(baseline.frequencies) if np.isin(group, modes).any()]
            modes = np.concatenate([modes[:0], *groups])
            settled = settled and found - 1 not in modes
        if settled or found < count or count == MAX_MODES or (wanted is None and count >= 96):
            break
        count *= 2
    if wanted is None and not len(modes):
        return Chosen(baseline, np.arange(min(3, found)), ("every mode found is local; the lowest are used",))
    if not len(modes) or modes.max() >= found:
        lowest, highest = baseline.frequencies[[0, -1]]
        raise InputError(
            f"measurement.modes: no such modes among the {found} from {lowest:.4g} to {highest:.4g} Hz"
        )
    notes = []
    if wanted is None and len(skipped := np.setdiff1d(range(modes.max()), modes)):
        notes.append(
            f"skipped the local {listing('mode', skipped + 1)}; list them in measurement.modes to use them"
        )
    if isinstance(wanted, int | None) and len(modes) > (wanted or 3):
        notes.append(f"{len(modes)} modes are used, so as not to cut a cluster of repeated modes")
    if len(local := modes[baseline.is_local[modes]]):
        notes.append(f"a test may not identify the local {listing('mode', local + 1)}; see eft-fe modes")
    if isinstance(wanted, int) and len(modes) < wanted:
        notes.append(f"there are only {len(modes)} flexible modes")
    return Chosen(baseline, modes, tuple(notes))


def _among(baseline: Baseline, wanted: int | tuple[int, ...] | Band | None) -> tuple[Array, bool]:
    """The wanted ones of these modes, and whether higher modes could not change that."""
    if wanted is None:
        modes = np.flatnonzero(~baseline.is_local)[:3]
        return modes, len(modes) == 3
    if not isinstance(wanted, Band):
        return (np.arange(wanted) if isinstance(wanted, int) else np.unique(wanted) - 1), True
    low, high = wanted.band or (0, np.inf)
    taken = (baseline.frequencies >= low) & (baseline.frequencies <= high)
    settled = baseline.frequencies[-1] > high
    if wanted.effective_mass is not None:
        if baseline.effective_mass is None or baseline.rigid_modes == 6:
            raise InputError(
                "measurement.modes: effective masses need the bundled solver and a supported model"
            )
        shares = baseline.effective_mass[:, :3]
        taken &= shares.max(1) >= wanted.effective_mass
        moving = shares.sum(0) > 1e-6
        settled |= (1 - shares.sum(0)[moving] < wanted.effective_mass).all() or len(shares) >= 96
    elif wanted.band is None:
        raise InputError("measurement.modes: give a band, an effective_mass or both")
    return np.flatnonzero(taken), bool(settled)
