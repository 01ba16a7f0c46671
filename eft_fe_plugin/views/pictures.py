"""PNG pictures of a VTU file. They are rendered in a process of their own, as VTK crashes without OpenGL."""

import json
import logging
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

type Painter = subprocess.Popen[bytes]

INSTALL_GL = "apt install libegl1 libegl-mesa0 libgl1-mesa-dri"
NO_GL = (
    "no pictures were drawn, because OpenGL does not work here. Everything else is written. On Debian or Ubuntu: "
    f"{INSTALL_GL}"
)


def can_render() -> bool:
    """Only a real picture tells whether OpenGL works."""
    draws = "import pyvista; p = pyvista.Plotter(off_screen=True); p.add_mesh(pyvista.Cube()); p.screenshot()"
    return (
        subprocess.run([sys.executable, "-P", "-c", draws], capture_output=True, check=False).returncode == 0
    )


@contextmanager
def started(is_needed: bool = True) -> Iterator[Painter | None]:
    """The process, for the length of a block. It takes a second or two to get ready, so a job starts it early."""
    if not is_needed:
        yield None
        return
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def rendering(vtu: Path, painter: Painter | None = None) -> Iterator[None]:
    """Write the pictures beside the file while the block runs, in a process that has been `started` or a new one."""
    with started(painter is None) as own:
        process = painter or own
        assert process is not None and process.stdin is not None
        with suppress(OSError):  # it has crashed, and its last words say why
            os.write(process.stdin.fileno(), json.dumps(str(vtu.absolute())).encode() + b"\n")
        yield
        said = process.communicate()[1].decode(errors="replace").strip()
    refused = re.search(r"^\w*Error: \[Errno (\d+)\] (.*)\Z", said, re.M)
    if refused:
        raise OSError(int(refused[1]), refused[2])
    if process.returncode:
        failed = "Traceback" in said and "GL" not in said.splitlines()[-1]
        logging.getLogger("eft_fe_plugin").warning(
            f"the pictures failed: {said.splitlines()[-1]}" if failed else NO_GL
        )


def _ready_plotter() -> Any:
    """One that has drawn already, which loads the most of VTK and of OpenGL."""
    import pyvista

    from eft_fe_plugin.views.plotting import WINDOW

    plotter = pyvista.Plotter(off_screen=True, window_size=list(WINDOW))
    plotter.add_mesh(pyvista.Cube().elevation().glyph(orient=False, scale=False))
    plotter.screenshot()
    import_module("eft_fe_plugin.views.accessor")
    return plotter


def render(vtu: Path, plotter: Any) -> None:
    """The first scene of each kind, and the lowest modes."""
    import pyvista

    eft = pyvista.read(vtu).eft
    scenes = {
        scene.name if scene.name.startswith("mode") else scene.name.split("_")[0]: scene
        for scene in eft.scenes.all()[::-1]
    }
    if "detection" in scenes:
        scenes["detection"] = eft.scenes.detection()
    skipped = [name for name in scenes if name.startswith("mode")][:-3]
    for kind, scene in scenes.items():
        if kind not in skipped:
            plotter.clear_actors()
            plotter.scalar_bars.clear()
            eft.draw(scene, plotter).render()
            plotter.screenshot(
                vtu.with_name(f"{kind if kind in ('verdict', 'detection') else scene.name}.png")
            )


if __name__ == "__main__":
    ready = _ready_plotter()
    for line in islice(sys.stdin, 1):  # there is none if the job has ended without a result
        render(Path(json.loads(line)), ready)
    os._exit(0)  # Python and VTK would take a while to tidy up
