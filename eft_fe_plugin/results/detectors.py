"""Saved detectors: a NumPy archive of named arrays and a JSON header. `docs/formats.md` lists them.

The names here are the format's own. They stay as they are when a class or an attribute is renamed.
"""

import json
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eft_fe_plugin.core.detector import Detector, Labels
from eft_fe_plugin.core.eft import EftDetector
from eft_fe_plugin.core.features import Cluster, Features
from eft_fe_plugin.core.normality import Normality
from eft_fe_plugin.core.process import Process
from eft_fe_plugin.core.published.gaussian import GaussianDetector
from eft_fe_plugin.core.published.paper import PaperDetector
from eft_fe_plugin.core.published.pointwise import PointwiseDetector
from eft_fe_plugin.core.remarks import Remark
from eft_fe_plugin.core.tail import Tail
from eft_fe_plugin.results.detectors_1 import from_format_1
from eft_fe_plugin.results.outputs import check_writable, unknown_format, write_arrays
from fe_models.errors import InputError
from fe_models.text import reading

FORMAT, HEADER = 2, "eft_fe_detector"
Arrays = Mapping[str, Any]


def check_replaceable(path: Path) -> None:
    """Only a detector may be overwritten, and the folder must take a file."""
    check_writable(path)
    if path.exists():
        with suppress(Exception), zipfile.ZipFile(path) as archive:
            if f"{HEADER}.npy" in archive.namelist():
                return
        raise InputError(f"{path} exists and is not a detector; move it, or choose another name")


def save_detector(detector: Detector, path: str | Path) -> None:
    """Write a detector. Only another detector is ever overwritten."""
    check_replaceable(Path(path))
    method = next(name for name, layout in LAYOUTS.items() if isinstance(detector, layout.kind))
    notes = [
        {
            "text": remark.text,
            "about": remark.noun,
            "positions": remark.positions,
            "of_baselines": remark.of_baselines,
        }
        for remark in detector.remarks
    ]
    labels = detector.labels
    header = {"format": FORMAT, "method": method, "alpha": detector.alpha, "notes": notes}
    header |= {"sensors": labels.sensors, "modes": labels.modes, "covariates": labels.covariates}
    arrays = {name: value for name, value in LAYOUTS[method].write(detector).items() if value is not None}
    write_arrays(Path(path), {HEADER: np.array(json.dumps(header)), **arrays})


def load_detector(path: str | Path) -> Detector:
    """Read what `save_detector` or ``eft-fe fit`` wrote, in any release."""
    with reading(Path(path)), Path(path).open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            header = json.loads(str(arrays.pop(HEADER)))
            if header["format"] == 1:
                header, arrays = from_format_1(header, arrays)
            if header["format"] == FORMAT:
                return _built(header, arrays)
            newer = int(header["format"])
        except Exception:  # NumPy, zipfile and our own arithmetic raise a dozen kinds for a damaged file
            raise InputError("this is not a detector, or it is damaged; make one with eft-fe fit") from None
        raise unknown_format(newer, FORMAT)


def _built(header: Mapping[str, Any], arrays: Arrays) -> Detector:
    labels = Labels(*(tuple(header[key]) for key in ("sensors", "modes", "covariates")))
    remarks = tuple(
        Remark(n["text"], n["about"], tuple(n["positions"]), n["of_baselines"]) for n in header["notes"]
    )
    layout = LAYOUTS[header["method"]]
    sizes = len(labels.modes), len(labels.sensors)
    detector = layout.kind(header["alpha"], *sizes, remarks, given_labels=labels, **layout.read(arrays))
    _try_out(detector)
    return detector


def _try_out(detector: Detector) -> None:
    """Judge one made-up observation, so that parts which do not fit together fail here and not in use."""
    covariates = detector.covariate_scale[:1] if isinstance(detector, EftDetector) else None
    shapes = np.random.default_rng(0).standard_normal((1, detector.modes, detector.sensors))
    with np.errstate(all="ignore"):
        verdicts, z_scores = detector.explain(
            detector.observe(shapes, 1.0 + np.arange(detector.modes), covariates)
        )
    results, sizes = [verdicts.p_value, *z_scores], [(1,), shapes.shape, shapes.shape[:2]]
    if [values.shape for values in results] != sizes or any(np.isnan(values).any() for values in results):
        raise ValueError("the arrays do not fit together")
    if not 0 < detector.alpha < 1:
        raise ValueError("alpha is no fraction")


def _write_eft(detector: EftDetector) -> Arrays:
    features, normality, tail = detector.features, detector.normality, detector.tail
    arrays = {
        "live_sensors": detector.live,
        "healthy_frequencies": features.frequencies,
        "frequency_contrasts": features.contrasts,
        "untested_modes": np.array(features.unseen, int),
        "covariate_scale": detector.covariate_scale,
        "regression": normality.coefficients,
        "leverage": normality.leverage,
        "whitening": normality.whitening,
        "feature_spread": detector.spread,
        "held_out_scores": detector.held_out,
        "tail_scores": tail.scores,
        "tail_log_p": tail.log_p,
        "rate_interval": np.array(tail.rate_interval),
        "gaussian_weight": np.array(tail.gaussian_weight),
        "positions": detector.positions,
        "signatures": detector.signatures,
    }
    for number, cluster in enumerate(features.clusters):
        arrays |= {f"cluster_{number}_modes": cluster.modes, f"cluster_{number}_basis": cluster.basis}
    return arrays


def _read_eft(arrays: Arrays) -> dict[str, Any]:
    count = sum(name.endswith("_basis") for name in arrays)
    clusters = tuple(
        Cluster(arrays[f"cluster_{n}_modes"], arrays[f"cluster_{n}_basis"]) for n in range(count)
    )
    untested, (low, high) = tuple(arrays["untested_modes"].tolist()), arrays["rate_interval"].tolist()
    return {
        "features": Features(
            clusters, arrays["healthy_frequencies"], arrays["frequency_contrasts"], untested
        ),
        "normality": Normality(arrays["regression"], arrays["leverage"], arrays["whitening"]),
        "tail": Tail(
            arrays["tail_scores"], arrays["tail_log_p"], (low, high), float(arrays["gaussian_weight"])
        ),
        "live": arrays["live_sensors"],
        "held_out": arrays["held_out_scores"],
        "spread": arrays["feature_spread"],
        "covariate_scale": arrays["covariate_scale"],
        "positions": arrays.get("positions"),
        "signatures": arrays.get("signatures"),
    }


def _write_paper(detector: PaperDetector) -> Arrays:
    processes = detector.processes
    return _PAPER.write(detector) | {
        "positions": processes[0][0].positions,
        "process_means": np.array([[process.mean for process in folds] for folds in processes]),
        "process_parameters": np.array(
            [[(p.count, p.signal, p.length, p.noise) for p in folds] for folds in processes]
        ),
    }


def _read_paper(arrays: Arrays) -> dict[str, Any]:
    processes = tuple(
        tuple(
            Process(arrays["positions"], mean, int(count), *sizes) for mean, (count, *sizes) in zip(*of_mode)
        )
        for of_mode in zip(arrays["process_means"], arrays["process_parameters"].tolist())
    )
    return _PAPER.read(arrays) | {"processes": processes}


class _Plain(NamedTuple):
    """Arrays that are attributes as they stand: the attribute for each name in the file."""

    attributes: Mapping[str, str]

    def write(self, detector: Detector) -> dict[str, Any]:
        return {name: getattr(detector, attribute) for name, attribute in self.attributes.items()}

    def read(self, arrays: Arrays) -> dict[str, Any]:
        return {attribute: arrays[name] for name, attribute in self.attributes.items()}


class StoredLayout(NamedTuple):
    """How one method is stored. ``read`` gives the arguments of ``kind`` that are its own."""

    kind: type[Detector]
    write: Callable[[Any], Arrays]
    read: Callable[[Arrays], dict[str, Any]]


_SCALED = {"mean_shapes": "mean", "shape_spread": "spread"}
_PAPER = _Plain(_SCALED | {"gev_laws": "laws", "lowest_log_densities": "tails"})
_EVT = _Plain(_SCALED | {"gev_laws": "laws"})
_GAUSSIAN = _Plain(_SCALED | {"centres": "centres", "whitening": "whitening", "log_density_levels": "levels"})
LAYOUTS = {
    "eft": StoredLayout(EftDetector, _write_eft, _read_eft),
    "paper": StoredLayout(PaperDetector, _write_paper, _read_paper),
    "evt": StoredLayout(PointwiseDetector, _EVT.write, _EVT.read),
    "gaussian": StoredLayout(GaussianDetector, _GAUSSIAN.write, _GAUSSIAN.read),
}
