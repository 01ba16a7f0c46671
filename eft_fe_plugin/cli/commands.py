"""The commands. Each calls the function of its name in `eft_fe_plugin`."""

import atexit
import gc
import logging
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Exit, Option, Typer

import eft_fe_plugin as jobs
from eft_fe_plugin.cli.console import progress, show, show_table, step_bar

app = Typer(
    help="Will my sensors notice this damage, how often will they cry wolf, and where should they go?",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Study = Annotated[str, Argument(help="A study file, or a built-in name such as spar or frame.")]
Table = Annotated[
    Path, Argument(help="A mode table (CSV), a universal file, or a folder of universal files.")
]
Output = Annotated[Path | None, Option("-o", "--output", help="The folder to write to.")]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Workers = Annotated[int | None, Option(min=1, max=1024, help="Threads; by default one per core.")]
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler to solve on.")]
Positions = Annotated[Path | None, Option(help="A table with the columns sensor, x, y and z.")]


def _numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,6}(\s*[,/]\s*\d{1,6})*", text.strip()):
        raise BadParameter(f"{text!r} should be whole numbers, such as 1,2")
    return [int(number) for number in re.split("[,/]", text)]


def _folder(output: Path | None, study: str, suffix: str) -> Path:
    return output or Path(f"{Path(study).stem}-{suffix}")


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("eft-fe-plugin"))
        raise Exit


@app.callback()
def _options(
    context: Context,
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    logging.basicConfig(format="%(message)s", handlers=[logging.NullHandler()])
    logging.getLogger("eft_fe_plugin").handlers = [logging.StreamHandler()]
    from fe_models import processes
    from fe_models.progress import shown_by

    context.with_resource(processes.allowed())
    context.with_resource(shown_by(step_bar))


@app.command()
def run(
    study: Study,
    output: Output = None,
    snr_db: Annotated[float | None, Option(help="Another signal-to-noise ratio.")] = None,
    modes: Annotated[str | None, Option(help="Only some of the study's modes, such as 1,3.")] = None,
    baselines: Annotated[int | None, Option(help="Another number of baselines.")] = None,
    frequencies: Annotated[bool | None, Option(help="Whether frequencies join the test.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Solve, measure, detect and draw: the main job."""
    folder = _folder(output, study, "results")
    with progress() as advance:
        result = jobs.run(
            study,
            folder,
            snr_db=snr_db,
            modes=_numbers(modes) if modes else None,
            baselines=baselines,
            use_frequencies=frequencies,
            workers=workers,
            scheduler=scheduler,
            progress=advance,
        )
    show(result, rows=result.table() if result.own_scenarios else [])
    from eft_fe_plugin.results.folder import report_of

    print(f"Open {report_of('run', folder)}")


@app.command()
def init(
    name: Annotated[str, Argument(help="spar, frame, tower, panel, lanl, composite-beam, beam-pinned, ...")],
    output: Output = None,
) -> None:
    """Write a built-in study as files to edit."""
    print(f"Wrote {jobs.init(name, output or '.')} and its mesh.")


@app.command()
def modes(
    file: Annotated[str, Argument(help="A study, an Ansys archive or a result file.")],
    count: Annotated[int, Option(help="How many flexible modes.")] = 6,
    as_json: Json = False,
) -> None:
    """Summarise a model and list its modes with their effective masses."""
    show(jobs.modes(file, count), as_json)


@app.command()
def sweep(
    study: Study,
    output: Output = None,
    shapes: Annotated[bool, Option("--shapes", help="Also write whole-mesh shapes to shapes.h5.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Solve every scenario, without detection. A rerun resumes."""
    with progress() as advance:
        folder = _folder(output, study, "sweep")
        jobs.sweep(study, folder, shapes=shapes, workers=workers, scheduler=scheduler, progress=advance)
    print(f"Wrote {folder / 'modes.csv'}")


@app.command()
def fit(
    table: Table,
    output: Annotated[Path, Option("-o", "--output", help="The detector file to write.")],
    alpha: Annotated[float | None, Option(help="False alarms per observation; by default 0.01.")] = None,
    method: Annotated[str, Option(help="eft, paper, evt or gaussian.")] = "eft",
    positions: Positions = None,
    covariate: Annotated[list[str] | None, Option(help="A column to regress out; may be repeated.")] = None,
    frequencies: Annotated[bool, Option("--frequencies", help="Test the frequencies too.")] = False,
    cluster: Annotated[list[str] | None, Option(help="Repeated modes, such as 1,2; may be repeated.")] = None,
    study: Annotated[str | None, Option(help="Test along this study's simulated damage.")] = None,
) -> None:
    """Fit a detector on healthy measurements."""
    found = jobs.fit(
        table,
        output,
        alpha=alpha,
        method=method,
        positions=positions,
        covariates=covariate or (),
        use_frequencies=frequencies,
        clusters=[_numbers(text) for text in cluster] if cluster else None,
        study=study,
    )
    show(found)


@app.command()
def check(
    detector: Annotated[Path, Argument(help="A file from eft-fe fit.")],
    table: Table,
    output: Output = None,
    rule: Annotated[str, Option(help="K/N: an alarm needs K outliers among the last N.")] = "1/1",
    positions: Positions = None,
    study: Annotated[str | None, Option(help="Locate outliers on this study's mesh.")] = None,
    as_json: Json = False,
) -> None:
    """Judge new measurements. The exit status is 3 if any is an outlier, or if the rule is met."""
    numbers = _numbers(rule)
    if len(numbers) != 2:
        raise BadParameter("write the rule as K/N, such as 3/5")
    found = jobs.check(
        detector, table, output, rule=(numbers[0], numbers[1]), positions=positions, study=study
    )
    rows = (
        None
        if as_json or len(found.observations) <= 60
        else [r for r in found.table() if r["verdict"] != "normal"]
    )
    show(found, as_json, rows)
    raise Exit(3 if any(observation.alarm for observation in found.observations) else 0)


@app.command()
def correlate(
    study: Study,
    table: Table,
    output: Output = None,
    observation: Annotated[str | None, Option(help="Which one to use; by default the first.")] = None,
    as_json: Json = False,
) -> None:
    """Hold the model against one measured test, or against its own solver's result file."""
    show(jobs.correlate(study, table, output, observation=observation), as_json)


@app.command()
def place(
    study: Study,
    sensors: Annotated[int, Option(help="How many sensors, those that are kept included.")],
    output: Output = None,
    as_json: Json = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Choose where the sensors go, so that they detect the smallest damage."""
    with progress() as advance:
        placement = jobs.place(study, sensors, output, workers=workers, scheduler=scheduler, progress=advance)
    if not as_json:
        print(placement.as_toml())
    show(placement, as_json)


@app.command()
def decks(study: Study, output: Output = None) -> None:
    """Write an MAPDL deck for each scenario, for a cluster queue."""
    folder = _folder(output, study, "decks")
    print(f"Wrote {len(jobs.decks(study, folder))} decks to {folder}; README.txt there says how to run them.")


@app.command()
def doctor() -> None:
    """Report what is installed and, where MAPDL is, compare it with the bundled solver."""
    rows = jobs.doctor()
    show_table(rows)
    raise Exit(int(any(row["state"] == "FAILED" for row in rows)))


@app.command()
def reproduce(
    output: Output = None,
    quick: Annotated[bool, Option("--quick", help="Few trials, for a first look.")] = False,
) -> None:
    """Regenerate the papers' results beside the published figures."""
    folder = output or Path("reproduce-results")
    show(jobs.reproduce(folder, quick=quick))
    print(f"Open {folder / 'report.html'}")


# Between two searches for cycles; Python's own 700 slow the loading of libraries by a tenth.
NEW_OBJECTS = 100_000


def main() -> None:
    """Exit with 2 for bad input and 1 for any other failure, in one line and without a traceback."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(NEW_OBJECTS)
    atexit.register(gc.freeze)  # or the last search would go through every library that was loaded
    try:
        app()
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        from fe_models.errors import InputError

        short_of_memory = "out of memory; use a coarser mesh, or fewer modes or scenarios"
        print(f"error: {short_of_memory if isinstance(error, MemoryError) else error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
