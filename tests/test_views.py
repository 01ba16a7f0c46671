"""What is drawn: the scenes in PyVista, and the report in a browser."""

import json
import shutil
import sys
from functools import cache

import numpy as np
import pytest
import pyvista
from matplotlib.colors import to_rgb
from peers import module, need, shared
from PIL import Image
from structures import ROOT, beam, shaped

from eft_fe_plugin import Result, Study, modes, run
from eft_fe_plugin.views import pictures
from eft_fe_plugin.views.scenes import BLIND, DAMAGE, PLAIN

EVIL = '</script><img src=x onerror="document.title=1"> $a|b$ é'


can_render = cache(pictures.can_render)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    study = Study.builtin("frame")
    sensors = [sensor.model_dump() | {"name": f"{EVIL} {i}"} for i, sensor in enumerate(study.spec.sensors)]
    scenarios = [
        {"name": name, "damage": [{"elements": {"set": "left_1"}, "loss": loss}]}
        for name, loss in ((EVIL, 0.5), ("slight", 0.001))
    ]
    sweep = {"elements": {"y": [0, 0.4]}, "patch": "member"}
    run(
        study.changed(
            sensors=sensors, scenarios=scenarios, sweep=sweep, title=EVIL, measurement={"snr_db": 50}
        ),
        path := tmp_path_factory.mktemp("run"),
    )
    return path


def share_of(image, colour):
    """Of the pixels between the title and the key, those of this hue, however they are shaded."""
    pixels = np.asarray(image)[150:-150, :, :3].reshape(-1, 3) + 1e-9
    return (
        pixels
        / np.linalg.norm(pixels, axis=1, keepdims=True)
        @ to_rgb(colour)
        / np.linalg.norm(to_rgb(colour))
        > 0.9995
    ).mean()


def test_the_main_job_by_command(eft_fe, tmp_path):
    assert "18 of 20 scenarios are detected" in eft_fe("run", "spar", "-o", "out").stdout
    stored = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
    assert (stored["format"], len(stored["scenarios"]), len(stored["frequencies_hz"])) == (2, 20, 3)
    assert stored["false_alarm_rate"] <= 0.015
    assert Result.load(tmp_path / "out").model_dump(mode="json") == stored
    need(can_render(), "OpenGL")
    assert 0.01 < share_of(Image.open(tmp_path / "out" / "verdict.png"), DAMAGE) < 0.1


def test_without_opengl_everything_else_is_written(eft_fe, tmp_path):
    need(sys.platform == "linux", "Linux, where empty files can hide the OpenGL libraries")
    for library in "EGL.so", "EGL.so.1", "OSMesa.so", "OSMesa.so.6", "OSMesa.so.8":
        (tmp_path / f"lib{library}").touch()
    broken = {"LD_LIBRARY_PATH": str(tmp_path), "DISPLAY": ""}
    assert eft_fe("run", "frame", "-o", "out", env=broken).stderr.count("apt install") == 1
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "results.json",
        "verdicts.vtu",
        "report.html",
    }


def test_every_scene_comes_from_the_file_alone(folder):
    need(can_render(), "OpenGL")
    eft = pyvista.read(folder / "verdicts.vtu").eft
    plotter = pyvista.Plotter(off_screen=True, window_size=[1400, 900])
    assert eft.scenarios == [EVIL, "slight"]
    assert eft.verdict(EVIL, plotter) is plotter
    assert "OUTLIER, p < 1e-06" in plotter.actors["title"].input
    damaged = plotter.actors["damage"].mapper.dataset.extract_surface(algorithm=None).cell_centers().points
    assert (damaged[:, 1].max(), np.abs(damaged[:, 0]).max() < 0.08) == (pytest.approx(0.177, abs=0.01), True)
    assert "normal" in eft.verdict("slight").actors["title"].input
    for scene in (
        eft.verdict,
        eft.mode,
        eft.comparison,
        eft.detection,
        eft.smallest_loss,
        eft.localisation,
        eft.layout,
    ):
        image = scene().screenshot()
        drawn = (image[130:-110] < 250).any(-1)
        assert 0.005 < drawn.mean() < 0.5, scene
        assert not drawn[:, [0, -1]].any(), scene


def test_blind_and_unswept_places_look_different():
    need(can_render(), "OpenGL")
    tables = {
        "sweep": {"elements": {"x": [0.2, 1]}, "patch": {"share": 0.1}, "losses": [0.3]},
        "measurement": {"fits": 5},
    }
    sensors = [{"at": [x, 0.3 + 0.7 * x, 0], "direction": "z"} for x in (0.25, 0.5, 0.75, 1)]
    plotter = (
        Study.from_dict(tables | {"sensors": sensors}, shaped("skewed", 12, 6)).run().grid.eft.smallest_loss()
    )
    assert {"not swept", "undetectable up to 30%"} <= set(plotter.actors)
    image = plotter.screenshot()
    assert min(share_of(image, BLIND), share_of(image, PLAIN)) > 0.02


def test_beams_have_their_sections_and_quadratic_shells_their_outline():
    body = modes(
        Study.from_dict({}, beam(4, shape=("l", 0.04, 0.06, 0.005), offset=(0.1, 0)).with_support(ROOT)), 1
    ).grid.eft.body
    assert np.ptp(body.points, axis=0) == pytest.approx([1, 0.04, 0.06])
    assert body.points[:, 1].min() > 0.08
    for cell in "quad8", "triangle6":
        points = modes(Study.from_dict({}, shaped("curved", 2, 3, cell)), 1).grid.eft.body.points
        assert np.hypot(points[:, 1], points[:, 2]) == pytest.approx(0.5, rel=2e-4)


def test_an_animation_moves(folder, tmp_path):
    need(can_render(), "OpenGL")
    Result.load(folder).grid.eft.animate(tmp_path / "mode.gif", frames=4)
    with Image.open(tmp_path / "mode.gif") as gif:
        first = np.array(gif.convert("L"))
        gif.seek(2)
        assert (first != np.array(gif.convert("L"))).mean() > 0.005


def test_findings_are_laid_onto_a_users_mesh_by_node_number(folder):
    grid = pyvista.read(folder / "verdicts.vtu")
    order = np.random.default_rng(0).permutation(grid.n_points)
    own = pyvista.UnstructuredGrid({3: np.argsort(order)[grid.cells_dict[3]][::-1]}, grid.points[order])
    laid = grid.eft.lay_onto(own, grid["node_id"][order])
    assert np.array_equal(laid["mode_1"], grid["mode_1"][order])
    assert np.array_equal(laid["scenario_1_damage"], grid["scenario_1_damage"][::-1])
    assert laid.eft.scenarios == grid.eft.scenarios


def test_pyvista_opens_an_archive():
    grid = pyvista.read(shared("mapdl/cdb_and_decks/class40.cdb"))
    assert (grid.n_cells, grid["BULKHEAD_ALL"].sum()) == (4083, 231)


def test_a_result_shows_as_a_table_in_jupyter(folder):
    html = Result.load(folder)._repr_html_()
    assert html.count("<tr>") == 3
    assert "<img" not in html


def test_the_report_in_a_browser_without_a_network(folder):
    browser, said = need(shutil.which("chromium"), "Chromium"), []
    with module("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_context(offline=True).new_page()
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", said.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:")) or said.append(request.url)
        )
        page.goto((folder / "report.html").as_uri())
        assert page.title() == page.inner_text("h1") == EVIL
        assert "False alarms" in page.inner_text("header")
        assert page.locator("#summary td:first-child").all_inner_texts() == [
            "40 dB",
            "50 dB (study)",
            "60 dB",
        ]

        def drawn():
            return page.evaluate("canvas.toDataURL().length")

        seen = [drawn()]
        for index in 1, 2:
            page.select_option("#view", index=index)
            seen.append(drawn())
        assert min(seen) > 45_000  # an empty canvas takes half of that
        assert len(set(seen)) == 3
        table = page.locator(".sortable").first
        for order in 1, -1:
            table.locator("th", has_text="largest frequency shift").click()
            shifts = [order * float(text[:-1]) for text in table.locator("td:nth-child(5)").all_inner_texts()]
            assert shifts == sorted(shifts)
        assert EVIL in table.locator("td:first-child").all_inner_texts()
        assert page.pdf().startswith(b"%PDF")
    assert not said
