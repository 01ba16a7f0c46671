"""PNG pictures of a VTU file. They are rendered in a process of their own, as VTK crashes without OpenGL."""

import logging
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
def rendering(vtu: Path) -> Iterator[None]:
    """Write the pictures beside the file while the block runs."""
    command = [sys.executable, "-P", "-m", __name__, str(vtu)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            yield
        except BaseException:
            process.kill()
            raise
        said = process.communicate()[1].decode(errors="replace").strip()
    refused = re.search(r"^\w*Error: \[Errno (\d+)\] (.*)\Z", said, re.M)
    if refused:
        raise OSError(int(refused[1]), refused[2])
    if process.returncode:
        failed = "Traceback" in said and "GL" not in said.splitlines()[-1]
        logging.getLogger("eft_fe_plugin").warning(
            f"the pictures failed: {said.splitlines()[-1]}" if failed else NO_GL
        )


def render(vtu: Path) -> None:
    """The first scene of each kind, and the lowest modes."""
    import pyvista

    from eft_fe_plugin.views.plotting import WINDOW

    eft = pyvista.read(vtu).eft
    scenes = {
        scene.name if scene.name.startswith("mode") else scene.name.split("_")[0]: scene
        for scene in eft.scenes.all()[::-1]
    }
    if "detection" in scenes:
        scenes["detection"] = eft.scenes.detection()
    plotter = pyvista.Plotter(off_screen=True, window_size=list(WINDOW))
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
    render(Path(sys.argv[1]))
