"""The papers' results, regenerated."""

from pathlib import Path

from eft_fe_plugin.results.folder import claimed_if_given
from eft_fe_plugin.results.reproduction import Reproduction
from eft_fe_plugin.workflow.papers import reproduction
from fe_models.threads import one_blas_thread


def reproduce(output: str | Path | None = None, *, quick: bool = False) -> Reproduction:
    """Run the papers' experiments again. ``output`` gets reproduction.json, the figures and a report."""
    figures = "false_alarms.png", "states_*.png", "tail.png", "band.png", "distance_*.png"
    with claimed_if_given(output, "reproduce", ("reproduction.json", "report.html", *figures)) as folder:
        with one_blas_thread():
            found = reproduction(1, 10) if quick else reproduction(20, 200)
        if folder is not None:
            from eft_fe_plugin.views import page, papers

            with folder.staging() as stage:
                (stage / "reproduction.json").write_text(found.as_json(), "utf-8")
                made = papers.figures(found)
                for name, (_, _, figure) in made.items():
                    figure.savefig(stage / f"{name}.png", dpi=130)
                page.write_report(stage, lambda: papers.reproduction_page(found, made))
    return found
