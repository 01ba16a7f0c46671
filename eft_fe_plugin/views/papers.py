"""The figures and the report of ``eft-fe reproduce``."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eft_fe_plugin.results.reproduction import Reproduction
from eft_fe_plugin.views.charts import COLOURS, bands, chart
from eft_fe_plugin.views.page import Page, Table


def figures(found: Reproduction) -> dict[str, tuple[str, str, Figure]]:
    """By file name: a title, a note and the figure."""
    note = "The paper's test of mode 1 and the default test of three modes. State 0 is intact."
    made = {"false_alarms": ("False alarms", "The 24 cases of tables A1 to A4.", _false_alarms(found))}
    made |= {
        f"states_{name}": (f"Alarms by state: {name}", note, _states(found, name))
        for name in dict.fromkeys(r.study for r in found.states)
    }
    made["tail"] = (
        "The fitted tail",
        "The lowest tenth of one fold's log densities: spar, mode 1, 40 dB.",
        _tail(found),
    )
    made["band"] = (
        "The Gaussian-process band",
        "The spar at 40 dB; two standard deviations.",
        bands(found.bands),
    )
    for name in found.distances:
        damage = "A crack of 75% depth" if "cantilever" in name else "A 10% loss in one element"
        made[f"distance_{name}"] = (
            f"Cumulative distance: {name}",
            f"{damage}, at 20 places; mode 1.",
            _distances(found, name),
        )
    return made


def reproduction_page(found: Reproduction, made: dict[str, tuple[str, str, Figure]]) -> Page:
    columns = dict.fromkeys(found.table()[0], "percent") | {"study": "text", "dB": "number", "mode": "number"}
    rows = [
        [r.study, r.snr_db, r.mode, r.published_eft, r.paper, r.published_evt, r.evt, r.default]
        for r in found.false_alarms
    ]
    verdicts = [
        [r.mode, r.published, *(f"{n} found, {wrong} false" for n, wrong in (r.three_sigma, r.f1, r.default))]
        for r in found.composite
    ]
    headings = dict.fromkeys(("mode", "published", "three sigma", "F1 threshold", "default"), "text")
    tables = [
        Table("Tables A1 to A4", "False alarms at a nominal 1%, one mode at a time.", columns, rows),
        Table(
            "The composite beam",
            "Two delaminated and 1000 healthy test samples for each mode.",
            headings,
            verdicts,
        ),
    ]
    notes = [
        f"Each rate is averaged over {found.fits[0]} sets of 50 baselines, and the default's over {found.fits[1]}."
    ]
    return Page(
        "The papers, run again",
        found.findings(),
        (),
        ("false_alarms.png",),
        notes,
        tables,
        list(made.values())[1:],
    )


def _false_alarms(found: Reproduction) -> Figure:
    figure, (axes,) = chart("", "false alarms, %")
    names = {
        "published_eft": "EFT,\npublished",
        "paper": "EFT,\nhere",
        "published_evt": "EVT,\npublished",
        "evt": "EVT,\nhere",
        "default": "default",
    }
    for i, name in enumerate(names):
        rates = [100 * getattr(row, name) for row in found.false_alarms]
        axes.plot(i + np.linspace(-0.2, 0.2, len(rates)), rates, "o", color=COLOURS[i // 2], markersize=4)
    axes.axhline(1, color="black", linestyle=":", label="nominal")
    axes.set_xticks(range(len(names)), names.values())
    axes.legend(frameon=False)
    return figure


def _states(found: Reproduction, study: str) -> Figure:
    figure, panels = chart("state", "alarms, %", columns=2)
    for axes, snr_db in zip(panels, (60, 40)):
        rows = [row for row in found.states if (row.study, row.snr_db) == (study, snr_db)]
        for shift, name, colour in zip((-0.2, 0.2), ("paper", "default"), COLOURS[::2]):
            axes.bar(
                np.arange(len(rows)) + shift,
                [100 * getattr(row, name) for row in rows],
                0.4,
                color=colour,
                label=name,
            )
        axes.set(title=f"{snr_db} dB", ylim=(0, 102))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=2)
    return figure


def _tail(found: Reproduction) -> Figure:
    figure, (axes,) = chart("log density", "distribution function within the tail")
    axes.plot(
        found.tail.x, found.tail.y["Hazen"], "o", color=COLOURS[0], markersize=4, label="Hazen positions"
    )
    axes.plot(found.tail.x, found.tail.y["fitted"], color=COLOURS[1], label="fitted GEV")
    axes.legend(frameon=False)
    return figure


def _distances(found: Reproduction, name: str) -> Figure:
    figure, (axes,) = chart("position along the beam, x / L", "1 - cumulative distance")
    for place, distance in found.distances[name].y.items():
        axes.plot(found.distances[name].x, 1 - np.array(distance), color=colormaps["viridis"](float(place)))
    figure.colorbar(ScalarMappable(cmap="viridis"), ax=axes, label="place of the damage, x / L")
    return figure
