"""One offline HTML page from the parts that every report shares."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader

from eft_fe_plugin.results.drawing import write_grid
from eft_fe_plugin.views.pictures import Painter, rendering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 130_000


@dataclass(frozen=True)
class Table:
    """Sortable. ``columns`` gives each heading its style: "text", "number", "percent", "change" or "mac"."""

    title: str
    note: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Page:
    """The ``findings``, the ``summary`` table and the first of the ``pictures`` that exists make the first screen."""

    title: str
    findings: Sequence[str]
    summary: Sequence[Mapping[str, str]] = ()
    pictures: Sequence[str] = ()
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[tuple[str, str, Figure]] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)


def write_report(
    folder: Path, make: Any, grid: Any = None, vtu: str = "verdicts.vtu", painter: Painter | None = None
) -> None:
    """Write ``report.html`` from the `Page` that ``make`` returns and, with a grid, the VTU file and its pictures."""
    if grid is None:
        page = make()
        parts = _parts(page, None)
    else:
        write_grid(grid, folder / vtu)
        with rendering(folder / vtu, painter):
            page = make()
            parts = _parts(page, grid)
    found = [folder / name for name in page.pictures if (folder / name).exists()]
    picture = _embedded("png", found[0].read_bytes()) if found else None
    templates = Environment(loader=PackageLoader("eft_fe_plugin.views"), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    html = templates.get_template("report.html").render(page=page, picture=picture, **parts)
    (folder / "report.html").write_text(html, "utf-8")


def _embedded(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _parts(page: Page, grid: Any) -> dict[str, Any]:
    from eft_fe_plugin.views.viewer import viewer_data

    charts = []
    for title, note, figure in page.charts:
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        charts.append((title, note, _embedded("svg+xml", svg.getvalue())))
    tables = [
        {"columns": list(t.columns.items()), "rows": t.rows[:MOST_ROWS], "count": len(t.rows)}
        for t in page.tables
    ]
    return {
        "charts": charts,
        "data": {"tables": tables, "viewer": None if grid is None else viewer_data(grid)},
    }
