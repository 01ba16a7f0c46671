"""The Python interface holds no surprise, and the source keeps to its style."""

import ast
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import eft_fe_plugin as eft

ROOT = Path(__file__).parents[1]


@pytest.fixture
def healthy(tmp_path):
    """A file of 50 observations of the frame."""
    simulation = eft.Study.builtin("frame").simulate()
    seen = simulation.instrument().measure(simulation.states[:1], 50, np.random.default_rng(0))
    lines = ["observation,mode,frequency_hz,floor 1,floor 2,floor 3"]
    for test, mode in np.ndindex(50, 3):
        lines.append(
            ",".join(map(str, [test, mode + 1, seen.frequencies[test, mode], *seen.shapes[test, mode]]))
        )
    (tmp_path / "healthy.csv").write_text("\n".join(lines))
    return tmp_path / "healthy.csv"


def test_a_study_runs_with_the_keys_of_the_job():
    study = eft.Study.builtin("frame").changed(measurement={"fits": 4})
    keys = {"snr_db": 50, "modes": np.array([1, 2]), "baselines": 30, "use_frequencies": True}
    result = study.run(**keys)
    assert (result.snr_db, result.modes, result.baselines) == (50, [1, 2], 30)
    assert result.scenarios == eft.run(study, **keys).scenarios


def test_the_jobs_take_what_the_readers_give(healthy, tmp_path):
    table = eft.read_table(healthy)
    eft.fit(table, tmp_path / "a.eft", alpha=0.05)
    eft.fit(healthy, tmp_path / "b.eft", alpha=0.05)
    detector = eft.load_detector(tmp_path / "a.eft")
    assert isinstance(detector, eft.Detector)
    assert detector.alpha == 0.05
    assert detector.labels.sensors == ("floor 1", "floor 2", "floor 3")
    assert eft.check(detector, table).observations == eft.check(tmp_path / "b.eft", healthy).observations
    assert eft.correlate("frame", table).pairs == eft.correlate("frame", healthy).pairs


def test_a_table_keeps_its_covariates(healthy, tmp_path):
    header, *rows = healthy.read_text().splitlines()
    healthy.write_text("\n".join([f"{header},temp", *(f"{row},{i // 3 % 7}" for i, row in enumerate(rows))]))
    eft.fit(eft.read_table(healthy, ["temp"]), tmp_path / "a.eft")
    assert eft.load_detector(tmp_path / "a.eft").labels.covariates == ("temp",)


@pytest.mark.parametrize("method", ["eft", "paper", "evt", "gaussian"])
def test_a_saved_detector_is_the_same_and_takes_one_observation_as_a_list(method, healthy, tmp_path):
    shapes = eft.read_table(healthy).shapes
    detector = eft.fit_detector(shapes, [[0.0], [1], [2]], method=method)
    eft.save_detector(detector, tmp_path / "a.eft")
    loaded = eft.load_detector(tmp_path / "a.eft")
    assert type(loaded) is type(detector)
    assert np.array_equal(loaded.check(shapes).p_value, detector.check(shapes).p_value)
    assert loaded.check(shapes[3].tolist()).p_value == detector.check(shapes[3]).p_value


def test_what_the_jobs_return_can_be_pickled(healthy, tmp_path):
    study = eft.Study.builtin("frame").changed(measurement={"fits": 2})
    fitted = eft.fit(healthy, tmp_path / "a.eft")
    found = [
        eft.modes(study),
        fitted,
        eft.check(tmp_path / "a.eft", healthy),
        eft.correlate(study, healthy),
        study.run(),
    ]
    copies = pickle.loads(pickle.dumps(found))
    assert list(map(str, copies)) == list(map(str, found))
    assert copies[-1].grid.n_points == found[-1].grid.n_points


def test_bad_input_raises_the_exported_error():
    with pytest.raises(eft.InputError, match="absent"):
        eft.run("absent.toml")
    with pytest.raises(eft.InputError):
        eft.fit_detector(np.ones((2, 1, 3)))


def test_type_checkers_see_every_name():
    tree = ast.parse(Path(eft.__file__).read_text("utf-8"))
    (for_checkers,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {alias.asname: line.module for line in for_checkers.body for alias in line.names}
    assert seen == {name: getattr(eft, name).__module__ for name in eft.__all__}


def test_the_api_reference_is_up_to_date():
    made = runpy.run_path(ROOT / "docs/examples/api.py")["reference"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == made, "run python docs/examples/api.py"


def test_no_statement_hides_an_assignment():
    sources = [path for package in ("eft_fe_plugin", "fe_models") for path in (ROOT / package).rglob("*.py")]
    for path in sources:
        assert not any(
            isinstance(node, ast.NamedExpr) for node in ast.walk(ast.parse(path.read_text("utf-8")))
        ), path
