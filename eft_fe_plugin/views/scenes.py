"""What each picture shows, as plain data that both PyVista and the report's viewer draw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eft_fe_plugin.results.drawing import Legend, Verdict, detection_array
from eft_fe_plugin.results.records import Point, Sensor, p_text, percent
from eft_fe_plugin.views.cutaway import CUT_OPEN, Cutaway
from fe_models.arrays import Array, unit
from fe_models.errors import InputError, unknown
from fe_models.text import file_name

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PLAIN, DAMAGE, BLIND, SENSOR, INK, SUPPORT = "#d3d7dc", "#d55e00", "#cc79a7", "#0072b2", "#1c2530", "#5a6470"
SWING = 0.09  # the largest drawn displacement, as a share of the model's size


@dataclass(frozen=True)
class Scale:
    """A colour bar."""

    title: str
    colours: str
    low: float
    high: float
    log: bool = False

    def position(self, values: Array) -> Array:
        """Values from 0 to 1 along the bar."""
        values, ends = np.clip(values, self.low, self.high), np.array([self.low, self.high])
        values, ends = (np.log(values), np.log(ends)) if self.log else (values, ends)
        return np.asarray((values - ends[0]) / (ends[1] - ends[0]))

    def hex(self, values: Any) -> list[str]:
        from matplotlib import colormaps, colors

        return [colors.to_hex(c) for c in colormaps[self.colours](self.position(np.asarray(values, float)))]


@dataclass(frozen=True)
class Scene:
    """One picture.

    Attributes:
        name: of its file.
        shape, ghost: (nodes, 3) displacements of the surface and of a wire outline beside it.
        values: by cell, on the ``scale``; NaN is plain. Without them, a scale shows the shape's length.
        flags: cells that take a colour of their own, by label.
        z_scores: a value for each sensor, on the ``z_scale``.
        spots: points with a colour, or with a value on the ``scale``.
        key: what colours other than the flags' mean.
        hidden: the cells that are cut away.
    """

    name: str
    title: str
    caption: str
    shape: Array | None = None
    ghost: Array | None = None
    values: Array | None = None
    scale: Scale | None = None
    flags: dict[str, tuple[str, Array]] = field(default_factory=dict)
    sensors: Sequence[Sensor] = ()
    z_scores: Array | None = None
    z_scale: Scale | None = None
    spots: Sequence[tuple[Point, str | float]] = ()
    key: dict[str, str] = field(default_factory=dict)
    alarm: bool = False
    hidden: Array | None = None

    def cut(self, hidden: Array | None) -> Scene:
        return self if hidden is None else replace(self, hidden=hidden, caption=f"{CUT_OPEN} {self.caption}")

    @property
    def spot_colours(self) -> list[str]:
        scale = self.scale
        return [
            str(value) if isinstance(value, str) or scale is None else scale.hex([value])[0]
            for _, value in self.spots
        ]

    @property
    def legend(self) -> dict[str, str]:
        return {label: colour for label, (colour, cells) in self.flags.items() if cells.any()} | self.key


class Scenes:
    """The scenes that a grid holds."""

    def __init__(self, grid: Any) -> None:
        self.grid, self.legend = grid, Legend.of(grid)
        self.used = np.unique(grid.cell_connectivity)
        self.span = float(np.linalg.norm(np.ptp(grid.points[self.used], axis=0)))

    def all(self) -> list[Scene]:
        """The most telling first."""
        verdicts = sorted(self.legend.verdicts, key=lambda verdict: verdict is not self.headline)
        maps = [self.smallest_loss(), *map(self.detection, self.legend.losses)] if self.legend.losses else []
        return [
            *maps[:1],
            *([self.inside()] if maps and self._cutaway.halving() is not None else []),
            *(self.verdict(verdict.name) for verdict in verdicts),
            *maps[1:],
            *(self.localisation(v.name) for v in verdicts if f"{v.key}_localisation" in self.grid.cell_data),
            *([self.comparison()] if verdicts and f"{verdicts[0].key}_shape" in self.grid.point_data else []),
            *([self.layout()] if self.legend.sensors else []),
            *map(self.mode, self.legend.frequencies_hz),
        ]

    @property
    def headline(self) -> Verdict | None:
        """The clearest outlier, by its p-value."""
        return min(self.legend.verdicts, key=lambda verdict: verdict.p_value, default=None)

    @cached_property
    def _cutaway(self) -> Cutaway:
        return Cutaway(self.grid, self.camera()[2])

    def _opened(self, scene: Scene) -> Scene:
        return scene.cut(self._cutaway.showing(scene.flags["damage"][1]))

    def _verdict(self, name: str | None) -> Verdict:
        known = {verdict.name: verdict for verdict in self.legend.verdicts}
        if name is not None and name not in known:
            raise unknown("drawn scenario", name, known)
        verdict = self.headline if name is None else known[name]
        if verdict is None:
            raise InputError("there is no verdict to draw; list [[scenarios]] in the study")
        return verdict

    def _swing(self, shape: Array) -> float:
        return SWING * self.span / max(float(np.linalg.norm(shape[self.used], axis=1).max()), 1e-300)

    def _shape(self, name: str) -> Array:
        shape = np.nan_to_num(self.grid.point_data[name])
        return np.asarray(shape * self._swing(shape))

    def _cells(self, name: str) -> Array:
        if name not in self.grid.cell_data:
            raise InputError(f"there is no array {name!r}; the maps need a [sweep] that includes that loss")
        return np.asarray(self.grid.cell_data[name])

    def _damage(self, verdict: Verdict, shape: Array | None) -> dict[str, Any]:
        cells = self.grid.cell_data.get(f"{verdict.key}_damage", np.zeros(self.grid.n_cells)) > 0
        marks = [
            np.array(mark) + (0 if shape is None else shape[self.nearest(mark)]) for mark in verdict.marks
        ]
        spots = [(mark.tolist(), DAMAGE) for mark in marks]
        return {
            "flags": {"damage": (DAMAGE, cells)},
            "spots": spots,
            "key": {"damage": DAMAGE} if spots else {},
        }

    def nearest(self, point: Point) -> int:
        return int(np.linalg.norm(self.grid.points - np.asarray(point), axis=1).argmin())

    def mode(self, number: int | None = None) -> Scene:
        modes = self.legend.frequencies_hz
        number = number or next(iter(modes))
        if number not in modes:
            raise InputError(f"mode {number} is not stored; there are {', '.join(map(str, modes))}")
        shape = self._shape(f"mode_{number}")
        scale = Scale("displacement, % of the largest", "viridis", 0, 100)
        title = f"Mode {number}: {modes[number]:.5g} Hz"
        return Scene(f"mode_{number}", title, self.legend.title, shape, 0 * shape, scale=scale)

    def verdict(self, name: str | None = None) -> Scene:
        verdict = self._verdict(name)
        own = f"{verdict.key}_shape"
        shape = self._shape(own if own in self.grid.point_data else f"mode_{verdict.mode}")
        z_scores = np.array(verdict.z_scores)
        p = p_text(verdict.p_value)
        rate = (
            ""
            if verdict.detection_rate is None
            else f"Detected {percent(verdict.detection_rate)} of the time. "
        )
        scene = Scene(
            f"verdict_{verdict.key.split('_')[-1]}_{file_name(verdict.name)}",
            f"{verdict.name}: {'OUTLIER' if verdict.outlier else 'normal'}, p {'' if '<' in p else '= '}{p}",
            f"{self.legend.title}. {rate}It departs most in the model's mode {verdict.mode}, drawn here.",
            shape,
            sensors=self.legend.sensors,
            z_scores=z_scores,
            z_scale=Scale(
                "sensor's departure, standard deviations",
                "cividis",
                0,
                4 * max(1, np.ceil(z_scores.max() / 4)),
            ),
            alarm=verdict.outlier,
            **self._damage(verdict, shape),
        )
        return self._opened(scene)

    def comparison(self, name: str | None = None) -> Scene:
        verdict = self._verdict(name)
        intact, damaged = (
            np.nan_to_num(self.grid.point_data[n]) for n in (f"mode_{verdict.mode}", f"{verdict.key}_shape")
        )
        change = damaged * (damaged * intact).sum() / (damaged**2).sum() - intact
        gain = float(f"{max(1.0, 0.4 * self._swing(change) / self._swing(intact)):.1g}")
        shape = (intact + gain * change) * self._swing(intact)
        caption = (
            f"Mode {verdict.mode}; the wire outline is intact, and the change is magnified {gain:g} times."
        )
        title, ghost = f"{verdict.name}: damaged against intact", intact * self._swing(intact)
        return self._opened(
            Scene("damaged_against_intact", title, caption, shape, ghost, **self._damage(verdict, shape))
        )

    def _map(self, name: str, title: str, values: Array, scale: Scale, **more: Any) -> Scene:
        flags = {"not swept": (PLAIN, self._cells("swept") == 0)} | more.pop("flags", {})
        caption = more.pop("caption", f"{self.legend.title}: {self.legend.conditions}")
        return Scene(
            name, title, caption, values=values, scale=scale, flags=flags, sensors=self.legend.sensors, **more
        )

    def smallest_loss(self) -> Scene:
        values, largest = 100 * self._cells("smallest_detectable_loss"), self.legend.losses[-1]
        spots = [(at, BLIND if loss is None else 100 * loss) for at, loss in self.legend.springs]
        low = np.nanmin([*values, *(value for _, value in spots if isinstance(value, float)), 10])
        scale = Scale(
            "smallest detectable loss, %", "viridis_r", 10 ** np.floor(np.log10(low)), 100, log=True
        )
        label = f"undetectable up to {percent(largest)}"
        flags = {label: (BLIND, self._cells("blind_spot") > 0)}
        key = {label: BLIND} if any(value == BLIND for _, value in spots) else {}
        return self._map(
            "smallest_loss",
            "Smallest loss detected 90% of the time",
            values,
            scale,
            flags=flags,
            spots=spots,
            key=key,
        )

    def inside(self) -> Scene:
        """The map of the smallest loss, on a cut through the solids."""
        scene = self.smallest_loss().cut(self._cutaway.halving())
        return replace(scene, name="inside", title=f"{scene.title}, inside")

    def detection(self, loss: float | None = None) -> Scene:
        losses = self.legend.losses or [0.5]
        loss = losses[len(losses) // 2] if loss is None else loss
        values = 100 * self._cells(detection_array(loss))
        scale = Scale("detection probability, %", "viridis", 0, 100)
        return self._map(f"detection_{100 * loss:g}", f"Detection of a {percent(loss)} loss", values, scale)

    def localisation(self, name: str | None = None) -> Scene:
        located = [v.name for v in self.legend.verdicts if f"{v.key}_localisation" in self.grid.cell_data]
        verdict = self._verdict(name or next(iter(located), None))
        if verdict.name not in located:
            raise InputError(
                f"{verdict.name!r} has no localisation: {verdict.location or 'that needs an outlier and a [sweep]'}"
            )
        values = 100 * self._cells(f"{verdict.key}_localisation")
        joints = [(at, 100 * probability) for at, probability in verdict.joints]
        highest = np.nanmax([*values, *(value for _, value in joints), 1])
        scale = Scale("probability of the place, %", "magma_r", 0, 4 * np.ceil(highest / 4))
        true = self._damage(verdict, None)
        cells = true["flags"]["damage"][1]
        centres = self.grid.cell_centers().points[cells]
        spots = true["spots"] or [(centre.tolist(), DAMAGE) for centre in centres[:: 1 + len(centres) // 30]]
        title, key = f"{verdict.name}: where the damage may be", {"true damage": DAMAGE} if spots else {}
        return self._map(
            "localisation",
            title,
            values,
            scale,
            caption=f"Likeliest: {verdict.location}",
            flags={"not swept": (PLAIN, np.isnan(values))},
            spots=[*joints, *spots],
            key=key,
        ).cut(self._cutaway.showing(values == np.nanmax([*values, 0])))

    def layout(self) -> Scene:
        sensors = self.legend.sensors
        return Scene("layout", f"{len(sensors)} sensors", self.legend.title, sensors=sensors)

    def arrows(self, scene: Scene) -> tuple[Array, Array]:
        """(sensors, 3) twice: where each arrow starts, on the displaced node, and its full length."""
        starts = np.reshape([sensor.at for sensor in scene.sensors], (-1, 3))
        if scene.shape is not None:
            starts = starts + scene.shape[[self.nearest(start) for start in starts]]
        length = self.span * (0.085 if len(starts) <= 40 else 0.035)
        return starts, length * np.reshape([sensor.direction for sensor in scene.sensors], (-1, 3))

    def camera(self) -> Array:
        """Rows that point right, up and at the viewer. A planar problem is seen nearly face on."""
        extent, axes = np.ptp(self.grid.points[self.used], axis=0) / self.span, np.eye(3)
        motion = np.max(
            [np.abs(self._shape(f"mode_{n}")).max(0) for n in self.legend.frequencies_hz] or [np.ones(3)],
            axis=0,
        )
        flat = extent + motion / self.span < 1e-4
        if flat.any():
            up = 1 if flat[2] else 2
            right, (side, height) = (1 if flat[0] and not flat[2] else 0), (0.25, 0.15)
        else:
            thin = np.sort(extent)[0] < 0.2 * np.sort(extent)[1]
            up = int(extent.argmin()) if thin else 2
            right = int(np.where(np.arange(3) == up, -1, extent).argmax())
            (side, height) = (0.5 if thin else 0.65, 0.8 if thin else 0.4)
        towards = unit(np.cross(axes[right], axes[up]) + side * axes[right] + height * axes[up])
        across = unit(np.cross(axes[up], towards))
        return np.array([across, np.cross(towards, across), towards])
