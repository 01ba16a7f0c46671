"""Saved detectors: a NumPy archive of plain arrays, with a JSON header that says how they fit together."""

import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eft_fe_plugin.core import eft, features, normality, process, published, tail
from eft_fe_plugin.core.detector import Detector, Verdicts
from eft_fe_plugin.results.outputs import check_format, check_writable, write_arrays
from eft_fe_plugin.results.packing import pack, unpack
from fe_models.errors import InputError
from fe_models.pairing import Array
from fe_models.text import reading

FORMAT, HEADER = 1, "eft_fe_detector"


@dataclass(frozen=True)
class SavedDetector:
    """A detector with the names of the sensors, the numbers of the modes and the covariates that it expects."""

    detector: Detector
    sensors: tuple[str, ...]
    modes: tuple[int, ...]
    covariates: tuple[str, ...] = ()

    @classmethod
    def of(cls, detector: Detector) -> "SavedDetector":
        """For a detector that was fitted on arrays: its sensors are named s1, s2 and so on."""
        names = tuple(f"s{i + 1}" for i in range(detector.sensors))
        return cls(detector, names, tuple(range(1, detector.modes + 1)))

    def check(self, shapes: ArrayLike, **options: Any) -> Verdicts:
        """See `Detector.check`."""
        return self.detector.check(shapes, **options)


_STORED: tuple[type, ...] = (SavedDetector, eft.EftDetector, features.Features, features.Cluster, tail.Tail)
_STORED += (normality.Normality, process.Process, published.PaperDetector)
_STORED += (published.PointwiseDetector, published.GaussianDetector)


def check_replaceable(path: Path) -> None:
    """Only a detector may be overwritten, and the folder must take a file."""
    check_writable(path)
    if path.exists():
        with suppress(Exception), zipfile.ZipFile(path) as archive:
            if f"{HEADER}.npy" in archive.namelist():
                return
        raise InputError(f"{path} exists and is not a detector; move it, or choose another name")


def save_detector(detector: Detector | SavedDetector, path: str | Path) -> None:
    """Write a detector. Only another detector is ever overwritten."""
    check_replaceable(Path(path))
    arrays: list[Array] = []
    saved = detector if isinstance(detector, SavedDetector) else SavedDetector.of(detector)
    header: dict[str, Any] = {
        HEADER: np.array(json.dumps({"format": FORMAT, "content": pack(saved, arrays)}))
    }
    write_arrays(Path(path), {f"arr_{i}": array for i, array in enumerate(arrays)} | header)


def load_detector(path: str | Path) -> SavedDetector:
    """Read what `save_detector` or ``eft-fe fit`` wrote."""
    with reading(Path(path)), Path(path).open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as arrays:
                header = json.loads(str(arrays[HEADER]))
                check_format(header["format"], FORMAT)
                saved: SavedDetector = unpack(header["content"], arrays, {t.__name__: t for t in _STORED})
            _try_out(saved)
        except InputError:
            raise
        except Exception:  # NumPy, zipfile and our own arithmetic raise a dozen kinds for a damaged file
            raise InputError("this is not a detector, or it is damaged; make one with eft-fe fit") from None
    return saved


def _try_out(saved: SavedDetector) -> None:
    """Judge one made-up observation, so that parts which do not fit together fail here and not in use."""
    detector = saved.detector
    if (len(saved.modes), len(saved.sensors)) != (
        detector.modes,
        detector.sensors,
    ) or not 0 < detector.alpha < 1:
        raise ValueError("the names do not fit the detector")
    covariates = detector.covariate_scale[:1] if isinstance(detector, eft.EftDetector) else None
    shapes = np.random.default_rng(0).standard_normal((1, detector.modes, detector.sensors))
    observed = detector.observe(shapes, 1.0 + np.arange(detector.modes), covariates)
    with np.errstate(all="ignore"):
        results = (
            *detector.judge(observed, None),
            detector.deviations(observed),
            detector.frequency_deviations(observed),
        )
    sizes = [(1,), (1,), shapes.shape, shapes.shape[:2]]
    if [values.shape for values in results] != sizes or any(np.isnan(values).any() for values in results):
        raise ValueError("the detector's arrays do not fit together")
