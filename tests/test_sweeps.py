"""Sweeps that survive interruptions, on threads and on a cluster, and outputs that are safe to write."""

import csv
import os
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
from peers import module

from eft_fe_plugin import Study, init, read_table, sweep
from eft_fe_plugin.results import outputs
from fe_models import InputError
from fe_models.solvers.bundled import BuiltinSolver

SWEEP = {"patch": "element", "losses": [0.2, 0.6]}


@pytest.fixture(scope="module")
def tower(tmp_path_factory):
    study = Study.builtin("tower").changed(sweep=SWEEP)
    return study, files(sweep(study, tmp_path_factory.mktemp("tower"), workers=1))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.fixture
def solved(monkeypatch):
    """The number of scenarios in each chunk that is solved in this process."""
    counts, original = [], BuiltinSolver.solve_chunk
    monkeypatch.setattr(
        BuiltinSolver,
        "solve_chunk",
        lambda self, chunk, *a: counts.append(len(chunk)) or original(self, chunk, *a),
    )
    return counts


def test_the_tables_and_the_store_agree(tmp_path):
    evil = "=cmd|' /C calc'!A0, \"x\"\nCON:*?"
    scenarios = [{"name": evil, "damage": [{"elements": {"set": "left_1"}, "loss": 0.5}]}]
    study = Study.builtin("frame").changed(sweep=SWEEP, scenarios=scenarios)
    table = read_table(sweep(study, tmp_path, shapes=True) / "modes.csv")
    assert table.observations[:3] == ("baseline", evil, "element 1, loss 0.2")
    assert table.frequencies[1] == pytest.approx([49.360764, 149.799825, 233.658576], rel=1e-4)
    with (tmp_path / "scenarios.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["observation"][0], rows[2]["loss"]) == (145, "'", "0.6")
    with h5py.File(tmp_path / "shapes.h5") as store:
        nodes = [store["node_id"][:].tolist().index(sensor.node) for sensor in study.sensors]
        assert np.array_equal(store["shapes"][:][:, :, nodes, 0], table.shapes)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_an_interrupted_sweep_resumes_to_the_same_files(tower, tmp_path, solved, fault):
    def progress(done, total):
        if done > 100:
            raise fault

    with pytest.raises((KeyboardInterrupt, OSError)):
        sweep(tower[0], tmp_path, progress=progress, workers=1)
    assert not files(tmp_path)
    solved.clear()
    assert files(sweep(tower[0], tmp_path, workers=3)) == tower[1]
    assert sum(solved) < 452 - 100


def test_a_killed_sweep_resumes_to_the_same_files(tower, tmp_path):
    path = init("tower", tmp_path)
    path.write_text(path.read_text().replace('patch = "member"', 'patch = "element"\nlosses = [0.2, 0.6]'))
    with subprocess.Popen(
        [sys.executable, "-m", "eft_fe_plugin", "sweep", path, "-o", tmp_path / "out"]
    ) as process:
        while not list(tmp_path.glob("out/*/[!.]*.npz")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert files(sweep(path, tmp_path / "out")) == tower[1]


def test_a_changed_model_never_reuses_results(tmp_path, solved):
    path = init("frame", tmp_path)
    first = files(sweep(path, tmp_path / "out"))
    assert (files(sweep(path, tmp_path / "out")), sum(solved)) == (first, 8)
    path.write_text(path.read_text().replace("6.9e10", "6.9000001e10"))
    assert files(sweep(path, tmp_path / "out")) != first
    assert sum(solved) == 16


def test_a_cluster_with_a_killed_worker_gives_the_same_files(tower, tmp_path):
    """Its workers are started by ``spawn``, as on Windows."""
    distributed = module("distributed")
    with (
        module("dask").config.set({"distributed.worker.multiprocessing-method": "spawn"}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims = list(client.run(os.getpid).values())[:1]

        def progress(done, total):
            if done and victims:
                os.kill(victims.pop(), signal.SIGTERM)

        assert files(sweep(tower[0], tmp_path / "client", scheduler=client, progress=progress)) == tower[1]
        assert not victims
        assert files(sweep(tower[0], tmp_path / "address", scheduler=cluster.scheduler_address)) == tower[1]


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    (tmp_path / "modes.csv").write_text("my own")
    with pytest.raises(InputError, match=r"modes\.csv was written by something else"):
        sweep("frame", tmp_path)
    assert (tmp_path / "modes.csv").read_text() == "my own"


def test_a_file_held_open_by_another_program_is_named(tmp_path, monkeypatch):
    before, replace = files(sweep("frame", tmp_path)), os.replace

    def locked(source, target):
        if target.name == "modes.csv":
            raise PermissionError(13, "in use")
        replace(source, target)

    monkeypatch.setattr(outputs.os, "replace", locked)
    with pytest.raises(OSError, match=r"modes\.csv is open in another program"):
        sweep("beam-pinned", tmp_path)
    assert files(tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(
    ("more", "arguments"),
    [
        ("[sweep]\nrandom = 2000000", ["sweep"]),
        ('[[sensors]]\nnodes = "all"\ndirection = "z"\n' * 3, ["run"]),
        ("", ["modes", "--count", "100000"]),
        ("", ["place", "--sensors", "5000"]),
    ],
)
def test_input_past_a_limit_is_refused_within_caps_on_memory_and_time(more, arguments, tmp_path):
    path = init("beam-cantilever", tmp_path)
    path.write_text(f"{path.read_text()}\n{more}")
    command = [
        "prlimit",
        "--data=1500000000",
        "--cpu=20",
        sys.executable,
        "-m",
        "eft_fe_plugin",
        *arguments,
        path,
    ]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr


def test_the_command_on_copies_of_itself_gives_the_same_files(tower, tmp_path, eft_fe):
    study = init("tower", tmp_path)
    study.write_text(study.read_text().replace('patch = "member"', 'patch = "element"\nlosses = [0.2, 0.6]'))
    for workers in 1, 2:
        eft_fe("sweep", study, "-o", f"on {workers}", "--workers", workers)
    assert files(tmp_path / "on 1") == files(tmp_path / "on 2")
    assert files(tmp_path / "on 2").keys() == tower[1].keys()


@pytest.mark.skipif(sys.platform != "linux", reason="copies of the process are made on Linux alone")
def test_copies_work_in_order_and_pass_on_what_they_raise():
    script = """
import os
from eft_fe_plugin.core.errors import NothingToTest
from fe_models import processes

def work(number):
    if number == 50:
        raise NothingToTest("no shape")
    return number, os.getpid()

with processes.allowed():
    numbers, ids = zip(*processes.spread(work, range(20), 2))
    assert numbers == tuple(range(20)) and os.getpid() not in ids
    try:
        list(processes.spread(work, range(60), 2))
    except NothingToTest as error:
        print(error.remark.worded())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "no shape"
