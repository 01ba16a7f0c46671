"""Detectors of format 1, turned into format 2.

Format 1 held a tree of the names of that release's classes and attributes, whose leaves pointed at arrays by
their position. Those names are only data here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fe_models.arrays import Array

METHODS_OF_CLASSES = {
    "EftDetector": "eft",
    "PaperDetector": "paper",
    "PointwiseDetector": "evt",
    "GaussianDetector": "gaussian",
}
# Where each array of format 2 stood in the tree.
OF_SCALED = {"mean_shapes": "mean", "shape_spread": "spread"}
PLACES = {
    "eft": {
        "live_sensors": "live",
        "healthy_frequencies": "features.frequencies",
        "frequency_contrasts": "features.contrasts",
        "untested_modes": "features.unseen",
        "covariate_scale": "covariate_scale",
        "regression": "normality.coefficients",
        "leverage": "normality.leverage",
        "whitening": "normality.whitening",
        "feature_spread": "spread",
        "held_out_scores": "held_out",
        "tail_scores": "tail.scores",
        "tail_log_p": "tail.log_p",
        "rate_interval": "tail.rate_interval",
        "gaussian_weight": "tail.gaussian_weight",
        "positions": "positions",
        "signatures": "signatures",
    },
    "paper": OF_SCALED | {"gev_laws": "laws", "lowest_log_densities": "tails"},
    "evt": OF_SCALED | {"gev_laws": "laws"},
    "gaussian": OF_SCALED | {"centres": "centres", "whitening": "whitening", "log_density_levels": "levels"},
}


def from_format_1(
    header: Mapping[str, Any], stored: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of format 2."""
    saved = _unpacked(header["content"], stored)
    detector = saved["detector"]
    method, arrays = METHODS_OF_CLASSES[detector["type"]], {}
    for name, place in PLACES[method].items():
        value = detector
        for key in place.split("."):
            value = value[key]
        if value is not None:
            arrays[name] = np.asarray(value)
    if method == "eft":
        for number, cluster in enumerate(detector["features"]["clusters"]):
            arrays |= {
                f"cluster_{number}_modes": cluster["modes"],
                f"cluster_{number}_basis": cluster["basis"],
            }
    if method == "paper":
        processes, keys = detector["processes"], ("count", "signal", "length", "noise")
        arrays["positions"] = processes[0][0]["positions"]
        arrays["process_means"] = np.array([[process["mean"] for process in folds] for folds in processes])
        arrays["process_parameters"] = np.array(
            [[[p[key] for key in keys] for p in folds] for folds in processes]
        )
    notes = [
        {"text": text, "about": "", "positions": [], "of_baselines": False} for text in detector["notes"]
    ]
    labels = {key: saved[key] for key in ("sensors", "modes", "covariates")}
    return {"format": 2, "method": method, "alpha": detector["alpha"], "notes": notes, **labels}, arrays


def _unpacked(tree: Any, stored: Mapping[str, Array]) -> Any:
    """With each object as a dictionary of its attributes and its "type"."""
    if isinstance(tree, list):
        return [_unpacked(item, stored) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return stored[f"arr_{tree['array']}"]
    return {"type": tree["type"]} | {name: _unpacked(part, stored) for name, part in tree["fields"].items()}
