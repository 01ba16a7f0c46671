"""Choosing where the sensors go."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Unpack

from eft_fe_plugin.core.errors import worded_by
from eft_fe_plugin.core.remarks import Names
from eft_fe_plugin.placement.library import Library
from eft_fe_plugin.placement.modal import plan_from_modes
from eft_fe_plugin.placement.plan import plan
from eft_fe_plugin.results.findings import Placement
from eft_fe_plugin.results.folder import PICTURES, claimed_if_given
from eft_fe_plugin.simulation.runner import Options, Runner
from eft_fe_plugin.views import pictures
from eft_fe_plugin.views.page import Page, write_report
from eft_fe_plugin.workflow.study import Study
from fe_models.formats.registry import holds_modes
from fe_models.threads import one_blas_thread


def place(
    study: str | Path | Study, sensors: int, output: str | Path | None = None, **options: Unpack[Options]
) -> Placement:
    """Find the layout of that many sensors that detects the smallest damage, under the study's [placement].

    A result file alone gets the classical layouts.

    Args:
        output: a folder for sensors.toml, placement.json, layout.vtu, the pictures and the report. It shares the
            solved modes with `run` into the same folder.
        options: the `Options`, such as ``workers``, ``scheduler`` or ``mapdl``.
    """
    files = "sensors.toml", "placement.json", "layout.vtu", "report.html", *PICTURES
    with ExitStack() as stack:
        painter = stack.enter_context(pictures.started(output is not None))
        study = Study.open(study)
        folder = stack.enter_context(claimed_if_given(output, "place", files))
        # Elsewhere, solving what is too large to share beats reading it.
        resumable = study.spec.model.solver == "mapdl"
        runner = Runner.of(
            options, folder.journal if folder and resumable else None, folder.shared if folder else None
        )
        placement = (plan_from_modes if holds_modes(study.model) else _for_detection)(study, sensors, runner)
        if folder is not None:
            with folder.staging() as stage:
                (stage / "sensors.toml").write_text(placement.as_toml(), "utf-8")
                (stage / "placement.json").write_text(placement.as_json(), "utf-8")
                write_report(stage, partial(_page, placement), placement.grid, "layout.vtu", painter)
            runner.tidy()
    return placement


def _page(placement: Placement) -> Page:
    from eft_fe_plugin.views.reports import placement_page  # Matplotlib loads while the pictures are drawn

    return placement_page(placement)


def _for_detection(study: Study, sensors: int, runner: Runner) -> Placement:
    library = Library.of(study, sensors, runner)
    with one_blas_thread(), worded_by(study.source, Names(modes=(library.solved.chosen.modes + 1).tolist())):
        return plan(library, sensors, runner.workers)
