"""Models of beams, shells and solids, their damage, and the solvers that find their modes."""

from fe_models.errors import InputError, SolverError
from fe_models.model.baseline import Baseline
from fe_models.model.bonding import with_shared_tie, with_tie
from fe_models.model.connections import DOFS
from fe_models.model.damage import (
    AddedMass,
    Crack,
    Delamination,
    MassGain,
    Removal,
    SpringLoss,
    StiffnessLoss,
    ThicknessLoss,
    TieLoss,
)
from fe_models.model.laminates import MembraneSection, Ply, ShellSection
from fe_models.model.materials import Material
from fe_models.model.mesh import Mesh
from fe_models.model.probes import Probes
from fe_models.model.scenario import Scenario
from fe_models.model.sections import BeamSection, Profile, profile
from fe_models.model.selectors import ALL, Selector
from fe_models.model.solids import SolidSection
from fe_models.model.structure import Model
from fe_models.modes import Modes

__all__ = [
    "ALL", "DOFS", "AddedMass", "Baseline", "BeamSection", "Crack", "Delamination", "InputError", "MassGain",
    "Material", "MembraneSection", "Mesh", "Model", "Modes", "Ply", "Probes", "Profile", "Removal", "Scenario",
    "Selector", "ShellSection", "SolidSection", "SolverError", "SpringLoss", "StiffnessLoss", "ThicknessLoss",
    "TieLoss", "profile", "with_shared_tie", "with_tie",
]  # fmt: skip
