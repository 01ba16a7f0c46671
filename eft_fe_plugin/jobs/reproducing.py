"""The papers' results, regenerated."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from eft_fe_plugin.results.outputs import Folder
from eft_fe_plugin.results.reproduction import Reproduction
from eft_fe_plugin.study.papers import reproduction


def reproduce(output: str | Path | None = None, *, quick: bool = False) -> Reproduction:
    """Run the papers' experiments again. ``output`` gets reproduction.json, the figures and a report."""
    folder = None if output is None else Folder(output, "reproduce", ("reproduction.json", "report.html"))
    with threadpool_limits(1):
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
