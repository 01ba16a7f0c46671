"""Beams on a plate against the same parts in shells: python tests/benchmarks/joints.py.

The first case is the one that sets `EDGE_POWER`. The others played no part in it.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from jointed import arm_as_beam, arm_in_shells, lowest, post_as_beam, post_in_shells
from structures import CELLS

from fe_models.model import joints

ARMS = [
    {"thickness": 0.002},
    {},
    {"thickness": 0.005, "width": 0.06, "depth": 0.01},
    {"thickness": 0.001, "width": 0.01, "depth": 0.03, "length": 0.2, "y": 0.1},
]
POSTS = [{}, {"thickness": 0.001, "wall": 0.004, "height": 0.03}, {"radius": 0.05, "thickness": 0.005}]


def calibration():
    chosen, reference = joints.EDGE_POWER, lowest(arm_in_shells(**ARMS[0]))
    for joints.EDGE_POWER in 1.0, 1.25, 1.5, 1.75, 2.0:
        print(
            f"EDGE_POWER {joints.EDGE_POWER}: {lowest(arm_as_beam('quad', 8, **ARMS[0])) / reference - 1:+.1%}"
        )
    joints.EDGE_POWER = chosen


def errors():
    for as_beam, in_shells, cases in (
        (arm_as_beam, arm_in_shells, ARMS),
        (post_as_beam, post_in_shells, POSTS),
    ):
        for case in cases:
            reference = lowest(in_shells(**case))
            print(as_beam.__name__, case, f"{reference:.4g} Hz in shells; with 4, 8, 24 and 72 cells:")
            for cell in CELLS:
                print(
                    f"  {cell:10}",
                    *(f"{lowest(as_beam(cell, n, **case)) / reference - 1:+.1%}" for n in (4, 8, 24, 72)),
                )


if __name__ == "__main__":
    calibration()
    errors()
