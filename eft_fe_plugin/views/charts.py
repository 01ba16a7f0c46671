"""Charts, as Matplotlib figures that need no display."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from eft_fe_plugin.results.curves import log_odds, weighted_quantile
from eft_fe_plugin.results.findings import Check, Placement
from eft_fe_plugin.results.records import percent
from eft_fe_plugin.results.result import Band, Detectability, Result, Scores
from eft_fe_plugin.views.scenes import DAMAGE, SENSOR, SUPPORT

COLOURS = (SENSOR, DAMAGE, "#009e73", "#cc79a7", "#e69f00")
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")


def chart(x: str, y: str, columns: int = 1, size: tuple[float, float] = (6.2, 3.8)) -> tuple[Figure, Any]:
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(1, columns, squeeze=False)[0]
    for panel in axes:
        panel.set_xlabel(x)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    axes[0].set_ylabel(y)
    return figure, axes


def tail(scores: Scores, alpha: float) -> Figure:
    figure, (axes,) = chart("score", "share of healthy scores above")
    count = len(scores.healthy)
    axes.step(
        scores.healthy,
        1 - np.arange(count) / count,
        color=SUPPORT,
        label=f"{count} fresh healthy observations",
    )
    if scores.threshold is not None:
        axes.plot(scores.grid, scores.survival, color=SENSOR, label="tail fitted on the baselines")
        axes.axvline(scores.threshold, color=DAMAGE, label=f"threshold for {percent(alpha)}")
    axes.set(yscale="log", ylim=(min(0.5 / count, alpha / 3), 1.3))
    axes.yaxis.set_major_formatter(PLAIN_NUMBERS)
    axes.legend(frameon=False)
    return figure


def bands(found: Sequence[Band]) -> Figure:
    figure, (axes,) = chart("distance along the sensors", "scaled shape")
    for band, colour in zip(found, COLOURS):
        mean, spread = np.array(band.mean), 2 * np.array(band.spread)
        axes.fill_between(band.distance, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
        axes.plot(band.distance, mean, color=colour, label=f"mode {band.mode}")
        axes.plot(band.sensor_distance, band.sensor_mean, "o", color=colour, markersize=4)
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    return figure


def detection_curves(swept: Detectability) -> Figure:
    """At the places a tenth, half and nine tenths of the way from the easiest to the hardest."""
    figure, (axes,) = chart("loss, %", "detected, %")
    ease = np.array(
        [place.smallest_detectable_loss or 2 - place.non_centrality[-1] / 1e4 for place in swept.places]
    )
    weights, knots = np.array([place.weight for place in swept.places]), log_odds(tuple(swept.losses))
    odds = np.linspace(min(knots[0], np.log(ease.min() / 4)), knots[-1], 200)
    for share, colour in zip((0.1, 0.5, 0.9), COLOURS):
        place = swept.places[int(np.argmax(ease == weighted_quantile(ease, weights, share)))]
        logs = np.interp(odds, knots, np.log(np.maximum(place.non_centrality, 1e-20))) + 2 * np.minimum(
            odds - knots[0], 0
        )
        rates, losses = swept.power.rates_at(np.exp(logs)), 100 / (1 + np.exp(-odds))
        axes.fill_between(losses, 100 * rates.low, 100 * rates.high, color=colour, alpha=0.25, linewidth=0)
        label = f"{place.name}, 90/95: {percent(place.loss_90_95, 'none')}"
        axes.plot(losses, 100 * rates.rate, color=colour, label=label.replace("$", r"\$"))
        if place.loss_90_95 is not None:
            axes.plot(100 * place.loss_90_95, 90, "o", color=colour)
    axes.set(xscale="log", ylim=(0, 102))
    axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    figure.legend(frameon=False, loc="outside upper center", ncols=2, fontsize=9)
    return figure


def detection_by_scenario(result: Result) -> Figure:
    figure, (axes,) = chart("scenario, in the table's order", "detected, %")
    rates = 100 * np.array([scenario.by_noise for scenario in result.own_scenarios[:200]])
    for level, column, colour, marker in zip(result.noise_levels, rates.T, COLOURS, "vo^"):
        axes.plot(
            np.arange(len(rates)) + 1,
            column,
            marker,
            color=colour,
            label=f"{level.snr_db:.3g} dB",
            alpha=0.85,
        )
    axes.axhline(90, color=SUPPORT, linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    return figure


def control_chart(check: Check) -> Figure:
    figure, (axes,) = chart("observation", "p-value, cut off at 1e-06", size=(10, 3.8))
    p_values = np.maximum([o.p_value or np.nan for o in check.observations], 1e-6)
    outlier, alarm = (
        np.array([getattr(o, name) for o in check.observations]) for name in ("outlier", "alarm")
    )
    order, many = np.arange(len(p_values)) + 1, len(p_values) > 2000
    axes.plot(order[~outlier], p_values[~outlier], ".", color=SENSOR, label="normal", rasterized=many)
    axes.plot(order[outlier], p_values[outlier], "o", color=DAMAGE, label="outlier", rasterized=many)
    if check.rule != (1, 1):
        label = f"{check.rule[0]} in {check.rule[1]}"
        axes.plot(
            order[alarm],
            p_values[alarm],
            "s",
            color="black",
            fillstyle="none",
            markersize=10,
            label=label,
            rasterized=many,
        )
    axes.axhline(check.alpha, color=DAMAGE, linestyle="--", label=f"alpha = {check.alpha:g}")
    axes.set(yscale="log", ylim=(1.5, min(np.nanmin(p_values), check.alpha) / 5))
    named = order[:: 1 + len(order) // 9]
    axes.set_xticks(named, [check.observations[i - 1].observation[:16] for i in named], parse_math=False)
    figure.legend(frameon=False, loc="outside upper center", ncols=4)
    return figure


def mac_matrix(
    values: Sequence[Sequence[float]], rows: tuple[str, Sequence[int]], columns: tuple[str, Sequence[int]]
) -> Figure:
    figure, (axes,) = chart(columns[0], rows[0])
    figure.colorbar(axes.imshow(values, vmin=0, vmax=1, cmap="viridis", aspect="auto"), label="MAC")
    axes.set_xticks(range(len(columns[1])), columns[1])
    axes.set_yticks(range(len(rows[1])), rows[1])
    axes.grid(visible=False)
    for (row, column), value in np.ndenumerate(np.array(values) if np.size(values) <= 150 else []):
        axes.text(
            column,
            row,
            f"{value:.2f}",
            ha="center",
            va="center",
            fontsize=8,
            color="black" if value > 0.6 else "white",
        )
    return figure


def loss_by_count(placement: Placement) -> Figure:
    figure, (axes,) = chart("number of sensors", f"{placement.objective}, %")
    losses = [np.nan if loss is None else 100 * loss for loss in placement.by_count.values()]
    axes.plot(list(placement.by_count), losses, "o-", color=SENSOR)
    blind = [count for count, loss in placement.by_count.items() if loss is None]
    if blind:
        axes.plot(blind, [100] * len(blind), "x", color=DAMAGE, label="undetectable")
        axes.legend(frameon=False)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
