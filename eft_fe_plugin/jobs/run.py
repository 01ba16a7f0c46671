"""The main job."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Unpack

from eft_fe_plugin.results.folder import PICTURES, claimed_if_given
from eft_fe_plugin.results.result import Result
from eft_fe_plugin.simulation.runner import Options
from eft_fe_plugin.views import pictures
from eft_fe_plugin.views.page import Page, write_report
from eft_fe_plugin.workflow.study import Study


def run(
    study: str | Path | Study,
    output: str | Path | None = None,
    *,
    snr_db: float | None = None,
    modes: Sequence[int] | None = None,
    baselines: int | None = None,
    use_frequencies: bool | None = None,
    **options: Unpack[Options],
) -> Result:
    """Solve a study, measure it with noise, and count what is detected.

    Args:
        study: a study, its file, or a built-in name.
        output: the folder for results.json, verdicts.vtu, the pictures and report.html. It also keeps the
            solved modes, so that a rerun with another ``snr_db``, fewer ``modes`` and so on solves no scenario.
            `place` into the same folder uses them too.
        snr_db, modes, baselines, use_frequencies: see `Study.run`.
        options: the `Options`, such as ``workers``, ``scheduler`` or ``mapdl``.
    """
    files = "results.json", "verdicts.vtu", "report.html", *PICTURES
    with ExitStack() as stack:
        painter = stack.enter_context(pictures.started(output is not None))
        study = Study.open(study)
        folder = stack.enter_context(claimed_if_given(output, "run", files))
        result = study.run(
            snr_db=snr_db,
            modes=modes,
            baselines=baselines,
            use_frequencies=use_frequencies,
            journal=folder.journal if folder else None,
            shared=folder.shared if folder else None,
            **options,
        )
        if folder is not None:
            with folder.staging() as stage:
                (stage / "results.json").write_text(result.as_json(), "utf-8")
                write_report(stage, partial(_page, result), result.grid, painter=painter)
    return result


def _page(result: Result) -> Page:
    from eft_fe_plugin.views.reports import run_page  # Matplotlib loads while the pictures are drawn

    return run_page(result)
