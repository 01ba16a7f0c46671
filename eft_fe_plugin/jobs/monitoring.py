"""Detectors from measured modes, and verdicts on new measurements."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.errors import DataError
from eft_fe_plugin.core.fitting import fit_detector
from eft_fe_plugin.core.monitoring import alarms, false_alarm_probability
from eft_fe_plugin.core.observations import Observations
from eft_fe_plugin.measured.reading import read_positions, read_table
from eft_fe_plugin.measured.table import ModeTable
from eft_fe_plugin.measured.times import observations_per_year
from eft_fe_plugin.results.detectors import SavedDetector, check_replaceable, load_detector, save_detector
from eft_fe_plugin.results.findings import Check, Checked, Fit
from eft_fe_plugin.results.folder import PICTURES, claimed_if_given
from fe_models.errors import InputError, listing
from fe_models.pairing import Array

if TYPE_CHECKING:
    from eft_fe_plugin.study.study import Study


def fit(
    table: str | Path,
    output: str | Path,
    *,
    alpha: float | None = None,
    method: str = "eft",
    positions: str | Path | None = None,
    covariates: Sequence[str] = (),
    use_frequencies: bool = False,
    clusters: Sequence[Sequence[int]] | None = None,
    study: "str | Path | Study | None" = None,
) -> Fit:
    """Fit a detector on a table of healthy measurements, and save it.

    Args:
        positions: a table with the columns sensor, x, y and z.
        covariates: names of columns to regress out.
        clusters: the numbers of repeated modes, such as ``[[1, 2]]``; by default found from the table.
        study: test along its simulated damage signatures, which finds such damage sooner.
    """
    check_replaceable(Path(output))
    healthy = read_table(table, covariates)
    if absent := sorted({mode for group in clusters or () for mode in group} - set(healthy.modes)):
        raise InputError(f"{table} has no {listing('mode', absent)}")
    shapes = healthy.shapes
    options: dict[str, Any] = {
        "positions": healthy.positions if positions is None else read_positions(positions, healthy.sensors),
        "frequencies": healthy.known_frequencies,
        "covariates": healthy.covariates(covariates),
        "groups": healthy.notes.get("group") if method == "eft" else None,
        "clusters": clusters and [[healthy.modes.index(mode) for mode in group] for group in clusters],
    }
    try:
        detector = fit_detector(
            shapes, alpha=alpha, method=method, use_frequencies=use_frequencies, **options
        )
        if study is not None:
            from eft_fe_plugin.study.matching import Match

            signatures = Match(
                study, SavedDetector(detector, healthy.sensors, healthy.modes), healthy
            ).signatures()
            detector = fit_detector(
                shapes, alpha=alpha, use_frequencies=use_frequencies, signatures=signatures, **options
            )
    except DataError as error:
        raise InputError(
            f"{table}: {error.named(healthy.observations, healthy.modes, healthy.sensors)}"
        ) from None
    save_detector(SavedDetector(detector, healthy.sensors, healthy.modes, tuple(covariates)), output)
    notes = [
        DataError(note).named(healthy.observations, healthy.modes, healthy.sensors) for note in detector.notes
    ]
    interval = detector.rate_interval if isinstance(detector, EftDetector) else None
    return Fit(
        baselines=len(shapes),
        modes=healthy.modes,
        sensors=healthy.sensors,
        alpha=detector.alpha,
        rate_interval=interval,
        notes=notes,
    )


def check(
    detector: str | Path | SavedDetector,
    table: str | Path,
    output: str | Path | None = None,
    *,
    rule: tuple[int, int] = (1, 1),
    positions: str | Path | None = None,
    study: "str | Path | Study | None" = None,
) -> Check:
    """Judge each observation of a table.

    Args:
        output: a folder for check.json, the control chart and the report.
        rule: k and n; an alarm needs k outliers among the last n observations.
        positions: a table of where the sensors are now, if any has moved.
        study: locate the outliers among its places, and draw them on its mesh.
    """
    if not 1 <= rule[0] <= rule[1] <= 1000:
        raise InputError(f"the rule is {rule[0]} in {rule[1]}, but needs 1 <= k <= n <= 1000")
    saved = detector if isinstance(detector, SavedDetector) else load_detector(detector)
    files = (
        "check.json",
        "control_chart.png",
        "report.html",
        *(("verdicts.vtu", *PICTURES) if study else ()),
    )
    with claimed_if_given(output, "check", files) as folder:
        found = _check(saved, table, rule, positions, study)
        if folder is not None:
            from eft_fe_plugin.views import charts, page, reports

            with folder.staging() as stage:
                (stage / "check.json").write_text(found.as_json(), "utf-8")
                charts.control_chart(found).savefig(stage / "control_chart.png", dpi=130)
                grid = found.grid if found.has_grid else None
                page.write_report(stage, lambda: reports.check_page(found, Path(table).name), grid)
    return found


def _check(
    saved: SavedDetector,
    table: str | Path,
    rule: tuple[int, int],
    positions: str | Path | None,
    study: "str | Path | Study | None",
) -> Check:
    measured = (
        read_table(table, saved.covariates, saved.sensors)
        .at(saved.sensors, "the detector")
        .with_modes_first(saved.modes)
    )
    moved = None if positions is None else read_positions(positions, saved.sensors)
    try:
        observed = Observations.of(
            measured.shapes, measured.known_frequencies, measured.covariates(saved.covariates)
        )
        found = _judge(saved, measured, observed, rule, moved)
        if study is not None:
            from eft_fe_plugin.study.matching import Match

            found = Match(study, saved, measured).locate(found, observed)
    except DataError as error:
        raise InputError(
            f"{table}: {error.named(measured.observations, measured.modes, measured.sensors)}"
        ) from None
    return found


def _judge(
    saved: SavedDetector, table: ModeTable, observed: Observations, rule: tuple[int, int], moved: Array | None
) -> Check:
    detector = saved.detector
    verdicts = detector.check(
        observed.shapes,
        frequencies=observed.frequencies,
        covariates=observed.covariates,
        positions=moved,
        allow_untested=True,
    )
    strays = np.abs(detector.deviations(observed))
    by_mode = _largest(
        np.maximum(strays.max(2), np.abs(detector.frequency_deviations(observed))), saved.modes
    )
    times = table.notes["time"].tolist() if "time" in table.notes else [None] * len(strays)
    untested = np.isnan(verdicts.score)
    p_values, scores = (
        np.where(untested, np.array(None), values) for values in (verdicts.p_value, verdicts.score)
    )
    columns = p_values, verdicts.outlier, alarms(verdicts.outlier, *rule), scores
    rows = zip(
        table.observations,
        *(column.tolist() for column in columns),
        times,
        by_mode,
        _largest(strays.max(1), saved.sensors),
    )
    chance = false_alarm_probability(detector.alpha, *rule)
    yearly = observations_per_year([time for time in times if time])
    notes = []
    if yearly is None and sum(map(bool, times)) > 1:
        notes.append(
            "the times are not plain dates, so there is no yearly figure; write them as 2031-05-24 14:00"
        )
    if untested.any():
        notes.append(
            f"too few values to be tested: {listing('observation', np.array(table.observations)[untested])}"
        )
    return Check(
        observations=[Checked(**dict(zip(Checked.model_fields, row))) for row in rows],
        alpha=detector.alpha,
        rule=rule,
        false_alarm_probability=chance,
        false_alarms_per_year=None if yearly is None else chance * yearly,
        notes=notes,
    )


def _largest(strays: Array, names: Sequence[Any]) -> list[dict[Any, float]]:
    """For each row, up to three names whose values are at least half of its largest."""
    order = np.argsort(-strays, axis=1)[:, :3]
    return [
        {names[i]: value for i, value in zip(columns, values) if value >= values[0] / 2}
        for columns, values in zip(order.tolist(), np.take_along_axis(strays, order, 1).tolist())
    ]
