"""Measured modes, from tables and universal files to verdicts."""

import json

import numpy as np
import pytest
import pyuff
import studies
from hypothesis import given, settings
from hypothesis import strategies as st
from peers import shared
from synthetic import measure, sines
from test_meshes import mangled

from eft_fe_plugin import Study, check, correlate, fit, load_detector, read_table
from eft_fe_plugin.measured.times import observations_per_year
from fe_models import InputError

CLEAN = "observation,mode,frequency_hz,Süd,b\nt1,1,5.25,0.5,-1.5e-3\nt1,2,20.5,1.0,0.25\nt2,1,5.5,0.75,\n"
SHAPES = sines(3, 6)


def write_table(path, shapes, hertz=(10, 40, 90), names=None, **notes):
    names = names or [f"s{i + 1}" for i in range(shapes.shape[-1])]
    lines = [",".join(["observation", "mode", "frequency_hz", *names, *notes])]
    for (row, mode), frequency in np.ndenumerate(np.broadcast_to(hertz, shapes.shape[:2])):
        cells = [
            f"t{row + 1}",
            mode + 1,
            frequency,
            *shapes[row, mode],
            *(values[row] for values in notes.values()),
        ]
        lines.append(",".join(map(str, cells)))
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Bridge 7, north span\n\n" + CLEAN.replace("\n", "\r\n,,,,\r\n"), "utf-8-sig"),
        (
            CLEAN.replace("observation,mode,frequency_hz", ' Observation ,"MODE", Frequency_Hz').replace(
                "\n", ",\n"
            ),
            "utf-8",
        ),
        (
            CLEAN.replace("0.75,", "0.75,#N/A").replace("t1,2,", "t1,2.0,").replace("0.5,-", "0.5+0i,\u2212"),
            "utf-8",
        ),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text, encoding, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "a.csv")
    assert (table.observations, table.modes, table.sensors) == (("t1", "t2"), (1, 2), ("Süd", "b"))
    np.testing.assert_array_equal(
        table.shapes, [[[0.5, -1.5e-3], [1, 0.25]], [[0.75, np.nan], [np.nan, np.nan]]]
    )
    np.testing.assert_array_equal(table.frequencies, [[5.25, 20.5], [5.5, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.25", "high"), "line 3, column 'b': 'high' is not a number"),
        (CLEAN.replace("0.25", '"1,250"'), "line 3, column 'b'.*one decimal mark"),
        (CLEAN.replace("0.25", "0,25"), "line 3 has 6 cells"),
        (CLEAN.replace("t1,2", "t1,1"), "'t1' has mode 1 twice"),
        (CLEAN.replace(",b", ",süd"), "appears twice"),
        (CLEAN.replace("frequency_hz", "frequency"), "name the frequency frequency_hz"),
        (CLEAN.replace("mode", "nr"), "no header row"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_place(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=f"a.csv: .*{cause}"):
        read_table(tmp_path / "a.csv")


@settings(max_examples=400, deadline=None, derandomize=True)
@given(data=st.data())
def test_a_mangled_table_is_read_or_refused(data, tmp_path_factory):
    (path := tmp_path_factory.getbasetemp() / "mangled.csv").write_text(mangled(CLEAN, data), "utf-8")
    try:
        assert not np.isinf(read_table(path).shapes).any()
    except InputError as error:
        assert "mangled.csv" in str(error)


def test_fit_and_check_by_command(eft_fe, tmp_path):
    rng = np.random.default_rng(0)
    write_table(tmp_path / "healthy.csv", measure(SHAPES, rng, 100) * 1j, warmth=rng.random(100))
    new = np.concatenate(
        [
            measure(SHAPES, rng, 3, sigma=5e-4),
            measure(SHAPES + 0.03 * np.outer([0, 1, 0], np.arange(6) == 4), rng, 2),
        ]
    )
    days = [f"2031-05-0{day} 12:00" for day in range(1, 6)]
    names = [f" S{i}" for i in range(6, 0, -1)]
    write_table(
        tmp_path / "new.csv", new[:, ::-1, ::-1], (90, 40, 10), names, time=days, warmth=rng.random(5)
    )
    assert "100 baselines" in eft_fe("fit", "healthy.csv", "-o", "bridge.eft", "--covariate", "Warmth").stdout
    found = json.loads(eft_fe("check", "bridge.eft", "new.csv", "--json", status=3).stdout)
    assert [row["outlier"] for row in found["observations"]] == [False, False, False, True, True]
    assert [next(iter(found["observations"][-1][part])) for part in ("modes", "sensors")] == ["2", "s5"]
    assert found["false_alarms_per_year"] == pytest.approx(3.6525)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bridge.eft", "healthy.csv", "new.csv"]
    eft_fe("check", "bridge.eft", "new.csv", "--rule", "3/4", "-o", "out")
    assert (tmp_path / "out" / "control_chart.png").exists()
    assert "not a detector" in eft_fe("fit", "healthy.csv", "-o", "new.csv", status=2).stderr
    assert "not a detector" in eft_fe("check", "healthy.csv", "new.csv", status=2).stderr
    write_table(tmp_path / "fewer.csv", new[..., :5], warmth=rng.random(5))
    assert "lacks the sensor s6" in eft_fe("check", "bridge.eft", "fewer.csv", status=2).stderr


def test_an_empty_observation_does_not_hide_the_others(tmp_path):
    rng = np.random.default_rng(0)
    fit(write_table(tmp_path / "a.csv", measure(SHAPES, rng, 30)), tmp_path / "a.eft")
    found = check(
        tmp_path / "a.eft",
        write_table(tmp_path / "b.csv", np.array([0 * SHAPES, SHAPES + 0.1])),
        tmp_path / "out",
    )
    assert [observation.verdict for observation in found.observations] == ["untested", "outlier"]
    assert "observation t1" in found.notes[0]


def test_a_detector_holds_a_version_and_no_pickle(tmp_path):
    fit(write_table(tmp_path / "a.csv", measure(SHAPES, np.random.default_rng(0), 30)), tmp_path / "a.eft")
    with np.load(tmp_path / "a.eft", allow_pickle=False) as stored:
        arrays = dict(stored)
    arrays["eft_fe_detector"] = str(arrays["eft_fe_detector"]).replace('"format": 2', '"format": 3')
    np.savez(tmp_path / "newer.npz", **arrays)
    with pytest.raises(InputError, match=r"format is 3.*upgrade"):
        load_detector(tmp_path / "newer.npz")


def test_times_that_could_be_read_two_ways_give_no_yearly_figure():
    assert observations_per_year(["01/02/2031", "01/03/2031", "01/04/2031"]) is None
    assert observations_per_year(["11.02.2031", "12.02.2031", "13.02.2031"]) == pytest.approx(365.25)


@pytest.mark.parametrize(
    ("name", "hertz"),
    [
        ("pyuff/uff55_translation.uff", 10),
        ("pyuff/uff55_translation_rotation.uff", 97.013),
        ("ufffiles/dataset55.unv", 3.9942),
        ("ufffiles/dataset55_bad_format.unv", 37.1094),
    ],
)
def test_real_universal_files(name, hertz):
    table = read_table(shared(f"uff/{name}"))
    assert table.frequencies[0, 0] == pytest.approx(hertz, rel=1e-4)
    assert np.isfinite(table.shapes).all()


def test_local_axes_and_units_of_a_universal_file(tmp_path):
    with pytest.raises(InputError, match="no mode shapes"):
        read_table(geometry := shared("uff/pyuff/TestLab 161 164 18 15 82.uff"))
    path = tmp_path / "test.uff"
    path.write_text(
        geometry.read_text("latin-1").replace("1.00000000000000000E+00", "1.00000000000000000E+03", 1),
        "latin-1",
    )
    header = {
        "model_type": 1,
        "analysis_type": 2,
        "data_ch": 2,
        "spec_data_type": 8,
        "data_type": 2,
        "n_data_per_node": 3,
    }
    mode = pyuff.prepare_55(
        **header,
        r1=np.array([1.0]),
        r2=np.zeros(1),
        r3=np.zeros(1),
        node_nums=np.array([1]),
        load_case=1,
        mode_n=1,
        freq=3.0,
    )
    pyuff.UFF(str(path)).write_datasets(mode, mode="add")
    table, units = read_table(path), pyuff.UFF(str(path)).read_datasets(1)["length"]
    assert table.sensors == ("1X",)
    assert table.shapes.ravel() == pytest.approx([-1])  # that node's x axis points along -X
    assert table.positions[0] == pytest.approx(np.array([-2.4, -0.95, 0]) / units)


@pytest.fixture(scope="module")
def beam():
    study = studies.with_sensors("beam-clamped-pinned", 8).changed(measurement={"fits": 10})
    return (
        study,
        studies.states_at(study, [studies.one_element(0.5, 31)]),
        study.simulate().states.frequencies[0],
    )


def test_check_locates_a_measured_outlier_on_the_mesh(beam, tmp_path):
    (study, (intact, damaged), hertz), rng = beam, np.random.default_rng(0)
    healthy = write_table(tmp_path / "healthy.csv", measure(intact, rng, 60), hertz)
    new = write_table(tmp_path / "new.csv", measure(damaged, rng, 1), hertz)
    for directed in None, study:
        fit(healthy, tmp_path / "a.eft", study=directed)
        found = check(tmp_path / "a.eft", new, study=study)
        best = found.observations[0].location.candidates[0]
        assert (best.centre[0], best.loss) == pytest.approx((0.61, 0.5), abs=0.05)
    assert found.grid["observation_1_localisation"].argmax() == pytest.approx(30, abs=1)


def test_the_noise_is_estimated_from_a_table(beam, tmp_path):
    study, (intact, _), hertz = beam
    table = write_table(
        tmp_path / "a.csv", measure(intact, np.random.default_rng(0), 200, sigma=10**-2.3), hertz
    )
    assert study.changed(measurement={"noise_from": str(table)}).run().snr_db == pytest.approx(46, abs=0.3)


def test_correlate_flags_reversed_and_swapped_channels(beam, tmp_path):
    study, (intact, _), hertz = beam
    shapes = measure(intact, np.random.default_rng(0), 1, sigma=0.03)
    clean = correlate(study, write_table(tmp_path / "a.csv", shapes, hertz / 1.05))
    assert (clean.reversed, clean.swapped) == ([], [])
    assert [(pair.model_mode, round(pair.frequency_error, 6)) for pair in clean.pairs] == [
        (1, 0.05),
        (2, 0.05),
        (3, 0.05),
    ]
    shapes = shapes[..., [0, 5, 2, 3, 4, 1, 6, 7]] * [1, 1, 1, -1, 1, 1, 1, 1]
    found = correlate(study, write_table(tmp_path / "a.csv", shapes, hertz), tmp_path / "out")
    assert (found.reversed, found.swapped) == (["s4"], [("s2", "s6")])
    assert "looks reversed" in (tmp_path / "out" / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="lacks the sensors"):
        correlate(Study.builtin("frame"), tmp_path / "a.csv")
