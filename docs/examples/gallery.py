"""Draw the pictures of the manual: python docs/examples/gallery.py [FOLDER]."""

import sys
from pathlib import Path

import pyvista
from PIL import Image

from eft_fe_plugin import Study

PICTURES = {
    "spar": {"verdict": "13 root centre 50%", "comparison": "13 root centre 50%"},
    "frame": {"verdict": "5 storey 2 column 50%"},
    "tower": {"smallest_loss": None, "verdict": "corroded leg"},
    "composite-beam": {"verdict": "delamination at 0.375 L"},
    "panel": {"smallest_loss": None, "detection": 0.2, "localisation": "weak skin", "layout": None},
}


def main(folder=Path(__file__).parents[1] / "gallery", studies=tuple(PICTURES)):
    Path(folder).mkdir(exist_ok=True)
    for name in studies:
        eft = Study.builtin(name).run().grid.eft
        for scene, argument in PICTURES[name].items():
            plotter = pyvista.Plotter(off_screen=True, window_size=[1400, 900])
            getattr(eft, scene)(*[argument] * (argument is not None), plotter=plotter)
            Image.fromarray(plotter.screenshot()).quantize(dither=Image.Dither.NONE).save(
                Path(folder) / f"{name}-{scene}.png"
            )
        if name == "spar":
            eft.animate(Path(folder) / "spar-mode.gif", 3, frames=14)


if __name__ == "__main__":
    main(*sys.argv[1:2])
