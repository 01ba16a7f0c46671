"""The manual's examples run, in order, in one folder for each page."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from peers import module, need
from test_views import can_render

import eft_fe_plugin as eft

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pyvista.OFF_SCREEN", False)  # as a reader has it
    text, names, printed = page.read_text("utf-8"), {}, ""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if "import gmsh" in text:
        module("gmsh")
    if "screenshot" in text:
        need(can_render(), "OpenGL")
    for kind, code in BLOCK.findall(text):
        if kind == "python":
            exec(code, names)
        elif kind == "toml":
            Path("study.toml").write_text(code)
        for line in code.splitlines() * (kind == "sh"):
            done = subprocess.run(line, shell=True, capture_output=True, text=True, env=os.environ | path)
            assert done.returncode == (3 if " check " in line else 0), done.stderr
            printed += done.stdout
    if page.stem == "study-file":
        eft.init("panel")
        result = eft.run("study.toml")
        assert result.largest_shift(result.scenarios[0]) < 0
    if page.stem == "tutorial":
        assert "mass 13.3" in printed
        assert np.array(re.search(r"patch \d+ at \((.*?)\)", printed)[1].split(","), float) == pytest.approx(
            [0.05, 0.4, 0], abs=0.1
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text("utf-8")):
        assert target.startswith("https:") or (page.parent / target).exists()


def test_the_gallery_script(tmp_path):
    need(can_render(), "OpenGL")
    runpy.run_path(ROOT / "docs/examples/gallery.py")["main"](tmp_path, ["frame"])
    assert (tmp_path / "frame-verdict.png").stat().st_size > 10_000


def test_the_lanl_example():
    module("sdypy.EMA")
    example, rng = runpy.run_path(ROOT / "docs/examples/lanl.py"), np.random.default_rng(0)
    healthy, bumping = (
        [
            example["identify"](*test)
            for test in zip(*example["simulate"](example["STATES"][state], count, rng))
        ]
        for state, count in ((0, 300), (13, 5))
    )
    assert np.median([hertz for _, hertz in healthy], axis=0) == pytest.approx([30.7, 54.2, 70.7], rel=0.01)
    shapes = [np.array([shape for shape, _ in tests]) for tests in (healthy, bumping)]
    false_alarms, detected = example["rates"](shapes[0], shapes[1:], "eft", 100, rng)
    assert false_alarms < 2 < 90 < detected
