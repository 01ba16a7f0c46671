"""Nothing is lost or mixed up in an output folder, and a damaged file gives a short error."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import meshio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structures import cantilever_plate

from eft_fe_plugin import Result, Study, check, fit, load_detector, place, run, sweep
from eft_fe_plugin.results.folder import report_of
from fe_models import InputError
from fe_models.solvers.bundled import BuiltinSolver

STORED = Path(__file__).parent / "stored" / "1"
FRAME = Study.builtin("frame").changed(measurement={"fits": 2})
OTHER = FRAME.changed(scenarios=[{"name": "other", "damage": [{"elements": "all", "loss": 0.1}]}])


@pytest.fixture
def no_solve(monkeypatch):
    return lambda: monkeypatch.setattr(
        BuiltinSolver, "baseline", lambda *_: pytest.fail("the model was solved")
    )


def test_a_second_job_in_a_folder_is_refused(tmp_path, eft_fe):
    def meanwhile(done, total):
        if not done:
            refusals.append(eft_fe("sweep", "spar", "-o", "out", status=2).stderr)
            with pytest.raises(InputError, match="another job"):
                run(FRAME, tmp_path / "out")

    refusals = []
    together = (sweep(FRAME, tmp_path / "out", progress=meanwhile) / "modes.csv").read_text()
    assert "another job is writing to out" in refusals[0]
    assert together == (sweep(FRAME, tmp_path / "alone") / "modes.csv").read_text()
    sweep(OTHER, tmp_path / "out")


def test_the_shapes_of_an_earlier_sweep_are_never_deleted(tmp_path):
    shapes = (sweep(FRAME, tmp_path, shapes=True) / "shapes.h5").read_bytes()
    for _ in range(2):
        assert (sweep(FRAME, tmp_path) / "shapes.h5").read_bytes() == shapes
    assert not (sweep(OTHER, tmp_path) / "shapes.h5").exists()
    assert (tmp_path / "shapes-earlier-1.h5").read_bytes() == shapes


@pytest.mark.parametrize("name", ["modes.csv", "shapes.h5"])
def test_an_edited_file_is_not_overwritten(name, tmp_path, no_solve):
    path = sweep(FRAME, tmp_path, shapes=True) / name
    os.utime(path, (0, 0))  # a copy of the folder is still ours
    sweep(FRAME, tmp_path, shapes=True)
    path.write_bytes(edited := path.read_bytes().replace(b"1", b"2", 1))
    no_solve()
    with pytest.raises(InputError, match=f"{name} has been changed since"):
        sweep(FRAME, tmp_path, shapes=True)
    assert path.read_bytes() == edited


def test_a_folder_of_the_first_format_knows_its_own_files(tmp_path):
    for name in "modes.csv", "scenarios.csv":
        (tmp_path / name).write_text("as written then")
    manifest = tmp_path / ".eft-fe.json"
    manifest.write_text(json.dumps({"format": 1, "files": {"modes.csv": "sweep", "scenarios.csv": "sweep"}}))
    later = manifest.stat().st_mtime + 60
    os.utime(tmp_path / "modes.csv", (later, later))
    with pytest.raises(InputError, match=r"modes\.csv has been changed"):
        sweep(FRAME, tmp_path)
    (tmp_path / "modes.csv").unlink()
    assert (sweep(FRAME, tmp_path) / "scenarios.csv").read_text().startswith("observation")


def test_what_cannot_be_written_is_found_before_the_solve(tmp_path, no_solve, monkeypatch):
    no_solve()
    (tmp_path / "verdict.png").write_text("my own")
    with pytest.raises(InputError, match=r"verdict\.png was written by something else"):
        run(FRAME, tmp_path)
    with pytest.raises(InputError, match="is a file"):
        sweep(FRAME, tmp_path / "verdict.png" / "out")

    def read_only(path, _):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(Path, "write_bytes", read_only)
    for job in lambda: run(FRAME, tmp_path / "out"), lambda: fit(tmp_path / "absent.csv", tmp_path / "a.eft"):
        with pytest.raises(InputError, match="cannot be written"):
            job()


def test_a_refused_job_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="baselines"):
        run(FRAME, tmp_path / "new" / "out", baselines=5)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on a file's size is Linux's")
@pytest.mark.parametrize(
    ("arguments", "room"),
    [(["sweep", "--shapes"], 3000), (["sweep", "--shapes"], 60_000), (["run"], 25_000), (["run"], 45_000)],
)
def test_a_full_disk_is_named_and_publishes_nothing(arguments, room, tmp_path):
    command = [
        "prlimit",
        f"--fsize={room}",
        sys.executable,
        "-B",
        "-m",
        "eft_fe_plugin",
        *arguments,
        "frame",
        "-o",
        "out",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the disk is full" in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.parametrize(
    "damage", [lambda b: bytes(len(b)), lambda b: b[:-30], lambda b: b[:300] + bytes(99) + b[399:]]
)
def test_a_damaged_entry_of_the_journal_is_solved_again(damage, tmp_path):
    before = (sweep(FRAME, tmp_path) / "modes.csv").read_bytes()
    entries = list(tmp_path.glob(".eft-fe-sweep-solved/*.npz"))
    for entry in entries:
        entry.write_bytes(damage(entry.read_bytes()))
    assert entries and (sweep(FRAME, tmp_path) / "modes.csv").read_bytes() == before


@settings(max_examples=300, deadline=None, derandomize=True)
@given(method=st.sampled_from(["eft", "evt", "gaussian"]), seed=st.integers(0, 10**9), repacked=st.booleans())
def test_a_corrupt_detector_is_refused_or_works(method, seed, repacked, tmp_path_factory):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "corrupt.eft"
    content = bytearray((STORED / f"{method}.eft").read_bytes())
    if repacked:  # the archive is sound, but an array in it is not
        arrays = dict(np.load(STORED / f"{method}.eft"))
        name = rng.choice(list(arrays))
        arrays[name] = [arrays[name].ravel()[1:], np.array("text"), np.zeros((2, 2))][rng.integers(3)]
        with path.open("wb") as file:
            np.savez(file, **arrays)
    else:
        for at in rng.integers(len(content), size=3):
            content[at] = rng.integers(256)
        path.write_bytes(content)
    try:
        assert check(load_detector(path), STORED / "modes.csv").observations
    except InputError as error:
        assert "corrupt.eft: " in str(error)


def test_meshio_reads_our_mesh(tmp_path):
    result = run(FRAME.changed(sweep={"patch": "member"}), tmp_path)
    theirs = meshio.read(tmp_path / "verdicts.vtu")
    assert np.array_equal(theirs.point_data["mode_1"], result.grid["mode_1"])
    assert np.concatenate(theirs.cell_data["swept"]).all()
    assert Result.load(tmp_path).grid.eft.scenarios == result.grid.eft.scenarios


@pytest.mark.parametrize("first", ["run", "place"])
def test_run_and_place_share_a_folder_and_its_solves(first, tmp_path, monkeypatch):
    monkeypatch.setattr("eft_fe_plugin.simulation.sharing.MOST_NODES", 30)
    study = Study.from_dict(
        {"measurement": {"fits": 2, "snr_db": 60}, "sweep": {"losses": [0.3, 0.9]}}, cantilever_plate(8, 5)
    )
    chosen = tomllib.loads(place(study, 4).as_toml())["sensors"]
    jobs = {
        "run": lambda out: run(study.changed(sensors=chosen), out),
        "place": lambda out: place(study, 4, out),
    }
    (second,) = jobs.keys() - {first}
    alone = jobs[second](None)
    jobs[first](tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    monkeypatch.setattr(BuiltinSolver, "solve_chunk", lambda *_: pytest.fail("a scenario was solved"))
    assert jobs[second](tmp_path) == alone
    assert {name: (tmp_path / name).read_bytes() for name in before} == before
    assert (report_of(first, tmp_path).name, report_of(second, tmp_path).name) == (
        "report.html",
        f"{second}-report.html",
    )
    assert report_of(second, tmp_path).is_file()
