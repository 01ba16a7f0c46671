"""A detector from measured modes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from eft_fe_plugin.core.detector import Labels
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.fitting import fit_detector
from eft_fe_plugin.measured.readers import as_table, read_positions
from eft_fe_plugin.measured.table import ModeTable
from eft_fe_plugin.results.detectors import check_replaceable, save_detector
from eft_fe_plugin.results.findings import Fit
from fe_models.errors import InputError, listing

if TYPE_CHECKING:
    from eft_fe_plugin.workflow.study import Study


def fit(
    table: str | Path | ModeTable,
    output: str | Path,
    *,
    alpha: float | None = None,
    method: str = "eft",
    positions: str | Path | None = None,
    covariates: Sequence[str] = (),
    use_frequencies: bool = False,
    clusters: Sequence[Sequence[int]] | None = None,
    study: str | Path | Study | None = None,
) -> Fit:
    """Fit a detector on a table of healthy measurements, and save it as ``output``.

    Args:
        table: a file, or what `read_table` returns.
        alpha, method, use_frequencies: see `fit_detector`.
        positions: a table with the columns sensor, x, y and z.
        covariates: names of columns to regress out; by default those that `read_table` was given.
        clusters: the numbers of repeated modes, such as ``[[1, 2]]``; by default found from the table.
        study: test along its simulated damage signatures, which finds such damage sooner.
    """
    check_replaceable(Path(output))
    healthy = as_table(table, covariates)
    covariates = covariates or healthy.covariate_names
    absent = sorted({mode for group in clusters or () for mode in group} - set(healthy.modes))
    if absent:
        raise InputError(f"{healthy.source} has no {listing('mode', absent)}")
    fitted = partial(
        fit_detector,
        healthy.shapes,
        healthy.positions if positions is None else read_positions(positions, healthy.sensors),
        alpha,
        method=method,
        frequencies=healthy.known_frequencies,
        use_frequencies=use_frequencies,
        covariates=healthy.covariates(covariates),
        groups=healthy.notes.get("group") if method == "eft" else None,
        clusters=clusters and [[healthy.modes.index(mode) for mode in group] for group in clusters],
    )
    with healthy.naming_faults():
        detector = fitted()
        if study is not None:
            from eft_fe_plugin.workflow.measured_modes import Match

            detector = fitted(signatures=Match(study, detector, healthy).signatures())
    save_detector(
        replace(detector, given_labels=Labels(healthy.sensors, healthy.modes, tuple(covariates))), output
    )
    return Fit(
        baselines=len(healthy.shapes),
        modes=healthy.modes,
        sensors=healthy.sensors,
        alpha=detector.alpha,
        rate_interval=detector.rate_interval if isinstance(detector, EftDetector) else None,
        notes=[remark.worded(healthy.names) for remark in detector.remarks],
    )
