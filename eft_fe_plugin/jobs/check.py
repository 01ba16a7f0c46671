"""Verdicts on new measurements."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eft_fe_plugin.core.detector import Detector, Verdicts, ZScores
from eft_fe_plugin.core.monitoring import alarms, false_alarm_probability
from eft_fe_plugin.measured.readers import as_table, read_positions
from eft_fe_plugin.measured.table import ModeTable
from eft_fe_plugin.measured.times import observations_per_year
from eft_fe_plugin.results.detectors import load_detector
from eft_fe_plugin.results.findings import Check, Checked
from eft_fe_plugin.results.folder import PICTURES, Folder, claimed_if_given
from fe_models.arrays import Array
from fe_models.errors import InputError, listing

if TYPE_CHECKING:
    from eft_fe_plugin.workflow.study import Study


def check(
    detector: str | Path | Detector,
    table: str | Path | ModeTable,
    output: str | Path | None = None,
    *,
    rule: tuple[int, int] = (1, 1),
    positions: str | Path | None = None,
    study: str | Path | Study | None = None,
) -> Check:
    """Judge each observation of a table.

    Args:
        detector, table: each a file, or what `load_detector` and `read_table` return.
        output: a folder for check.json, the control chart and the report.
        rule: k and n; an alarm needs k outliers among the last n observations.
        positions: a table of where the sensors are now, if any has moved.
        study: locate the outliers among its places, and draw them on its mesh.
    """
    if not 1 <= rule[0] <= rule[1] <= 1000:
        raise InputError(f"the rule is {rule[0]} in {rule[1]}, but needs 1 <= k <= n <= 1000")
    detector = detector if isinstance(detector, Detector) else load_detector(detector)
    files = (
        "check.json",
        "control_chart.png",
        "report.html",
        *(("verdicts.vtu", *PICTURES) if study else ()),
    )
    with claimed_if_given(output, "check", files) as folder:
        labels = detector.labels
        measured = as_table(table, labels.covariates, labels.sensors)
        measured = measured.at(labels.sensors, "the detector").with_modes_first(labels.modes)
        moved = None if positions is None else read_positions(positions, labels.sensors)
        with measured.naming_faults():
            observed = detector.observe(
                measured.shapes, measured.known_frequencies, measured.covariates(labels.covariates)
            )
            found = _judged(detector, measured, *detector.explain(observed, moved), rule)
            if study is not None:
                from eft_fe_plugin.workflow.measured_modes import Match

                found = Match(study, detector, measured).locate(found, observed)
        if folder is not None:
            _write(folder, found, Path(measured.source).name)
    return found


def _write(folder: Folder, found: Check, title: str) -> None:
    from eft_fe_plugin.views import charts, page, reports

    with folder.staging() as stage:
        (stage / "check.json").write_text(found.as_json(), "utf-8")
        chart = charts.control_chart(found)
        chart.savefig(stage / "control_chart.png", dpi=130)
        page.write_report(
            stage, lambda: reports.check_page(found, title, chart), found.grid if found.has_grid else None
        )


def _judged(
    detector: Detector, table: ModeTable, verdicts: Verdicts, z_scores: ZScores, rule: tuple[int, int]
) -> Check:
    departures, untested = np.abs(z_scores.shapes), np.isnan(verdicts.score)
    times = table.notes["time"].tolist() if "time" in table.notes else [None] * len(untested)
    columns = {
        "observation": table.observations,
        "p_value": np.where(untested, np.array(None), verdicts.p_value).tolist(),
        "outlier": verdicts.outlier.tolist(),
        "alarm": alarms(verdicts.outlier, *rule).tolist(),
        "score": np.where(untested, np.array(None), verdicts.score).tolist(),
        "time": times,
        "modes": _largest(np.maximum(departures.max(2), np.abs(z_scores.frequencies)), detector.labels.modes),
        "sensors": _largest(departures.max(1), detector.labels.sensors),
    }
    chance, given_times = false_alarm_probability(detector.alpha, *rule), [time for time in times if time]
    yearly, notes = observations_per_year(given_times), []
    if yearly is None and len(given_times) > 1:
        notes.append(
            "the times are not plain dates, so there is no yearly figure; write them as 2031-05-24 14:00"
        )
    if untested.any():
        notes.append(
            f"too few values to be tested: {listing('observation', np.array(table.observations)[untested])}"
        )
    return Check(
        observations=[Checked(**dict(zip(columns, row))) for row in zip(*columns.values())],
        alpha=detector.alpha,
        rule=rule,
        false_alarm_probability=chance,
        false_alarms_per_year=None if yearly is None else chance * yearly,
        notes=notes,
    )


def _largest(z_scores: Array, names: Sequence[Any]) -> list[dict[Any, float]]:
    """For each row, up to three names whose values are at least half of its largest."""
    order = np.argsort(-z_scores, axis=1)[:, :3]
    return [
        {names[i]: value for i, value in zip(columns, values) if value >= values[0] / 2}
        for columns, values in zip(order.tolist(), np.take_along_axis(z_scores, order, 1).tolist())
    ]
