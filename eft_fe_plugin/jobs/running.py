"""The main job."""

from pathlib import Path
from typing import Any

from eft_fe_plugin.results.folder import PICTURES, claimed_if_given
from eft_fe_plugin.results.result import Result
from eft_fe_plugin.study.simulation import Simulation
from eft_fe_plugin.study.solving import Runner
from eft_fe_plugin.study.study import Study


def run(
    study: str | Path | Study,
    output: str | Path | None = None,
    *,
    snr_db: float | None = None,
    modes: list[int] | None = None,
    baselines: int | None = None,
    use_frequencies: bool | None = None,
    **options: Any,
) -> Result:
    """Solve a study, measure it with noise, and count what is detected.

    Args:
        study: a study, its file, or a built-in name.
        output: the folder for results.json, verdicts.vtu, the pictures and report.html. It also keeps the
            solved modes, so that a rerun with another ``snr_db``, fewer ``modes`` and so on solves no scenario.
        options: those of `Runner`, such as ``workers``, ``scheduler`` or ``mapdl``.
    """
    study = Study.open(study)
    measurement = {"snr_db": snr_db, "baselines": baselines}
    measurement = {key: value for key, value in measurement.items() if value is not None}
    study = study.changed(
        measurement=measurement | ({} if snr_db is None else {"noise_from": None}),
        detector={} if use_frequencies is None else {"use_frequencies": use_frequencies},
    )
    with claimed_if_given(
        output, "run", ("results.json", "verdicts.vtu", "report.html", *PICTURES)
    ) as folder:
        runner = Runner(journal=folder.journal if folder else None, **options)
        result = Simulation.of(study, runner, assessed=True, numbers=modes).assess(modes)
        if folder is not None:
            from eft_fe_plugin.views.page import write_report
            from eft_fe_plugin.views.reports import run_page

            with folder.staging() as stage:
                (stage / "results.json").write_text(result.as_json(), "utf-8")
                write_report(stage, lambda: run_page(result), result.grid)
            runner.tidy()
    return result
