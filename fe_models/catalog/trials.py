"""Small models on which two solvers can be compared. They use what a deck is likeliest to get wrong."""

from fe_models.catalog.shapes import join, line, plate
from fe_models.model.damage import Crack, StiffnessLoss
from fe_models.model.laminates import Ply, ShellSection
from fe_models.model.materials import Material
from fe_models.model.scenario import Scenario
from fe_models.model.sections import BeamSection, profile
from fe_models.model.selectors import ALL, Selector
from fe_models.model.structure import Model

STEEL, ROOT = Material(2.1e11, 0.3, 7850), Selector(x=0.0)


def beam() -> tuple[Model, Scenario]:
    """A rectangle that runs on as an offset T and an offset angle, with a spring and a mass."""
    model = Model.on(join(line((0, 0, 0), (3, 0, 0), 30)))
    sections = [
        BeamSection(profile("rectangle", 0.03, 0.05), STEEL),
        BeamSection(profile("t", 0.04, 0.05, 0.008), STEEL, (0.0, 0.02)),
        BeamSection(profile("l", 0.04, 0.06, 0.008), STEEL, (0.02, 0.01)),
    ]
    for start, section in enumerate(sections):
        model = model.with_beams(Selector(x=(start, start + 1)), section, (0, 1, 0))
    model = (
        model.with_support(ROOT)
        .with_mass(Selector(x=3.0), 1.0)
        .with_spring("prop", Selector(x=2.0), {"uz": 2e3})
    )
    return model, Scenario("damaged", [Crack((0.25, 0, 0), 0.5), StiffnessLoss(Selector(x=(1.0, 1.3)), 0.4)])


def laminate() -> tuple[Model, Scenario]:
    """A cantilever plate whose layers name their own material."""
    carbon = Material(1.4e11, 0.3, 1550, 9e9, (5e9, 5e9, 3e9))
    section = ShellSection(tuple(Ply(carbon, 0.001, angle) for angle in (30, -45, -45, 30)))
    model = Model.on(join(plate(0.5, 0.3, 40, 24))).with_shells(ALL, section).with_support(ROOT)
    return model, Scenario("damaged", [StiffnessLoss(Selector(x=(0, 0.1), y=(0, 0.15)), 0.5)])


TRIALS = {"beam": beam, "plate": laminate}
