"""What an earlier release stored must still open. `stored/` holds one folder for each released format version."""

import json
from pathlib import Path

import pytest

from eft_fe_plugin import Result, Study, check

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("method", ["eft", "paper", "evt", "gaussian"])
def test_a_detector_gives_the_verdicts_that_it_gave(folder, method):
    found = check(folder / f"{method}.eft", folder / "modes.csv").observations
    assert [o.p_value for o in found] == pytest.approx(
        json.loads((folder / "p_values.json").read_text())[method], rel=1e-6
    )


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_study_and_its_result_open_whole(folder):
    result, study = Result.load(folder), Study.from_file(folder / "frame.toml")
    stored = json.loads(
        (folder / "results.json").read_text("utf-8").replace('"centrality"', '"non_centrality"')
    )
    assert result.model_dump(mode="json") == stored | {"format": result.format}
    assert result.grid.eft.scenarios == [scenario.name for scenario in study.listed]
    assert result.grid.eft.scenes.smallest_loss().values[0] == pytest.approx(
        100 * result.detectability.places[0].smallest_detectable_loss
    )
    assert study.sensors == result.sensors
