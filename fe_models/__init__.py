"""Shell and beam models, their damage, and the solvers that find their modes."""

from fe_models.connections import DOFS
from fe_models.damage import (
    AddedMass,
    Crack,
    Delamination,
    Removal,
    Scenario,
    SpringLoss,
    StiffnessLoss,
    ThicknessLoss,
)
from fe_models.errors import InputError, SolverError
from fe_models.laminates import Ply, ShellSection
from fe_models.materials import Material
from fe_models.mesh import Mesh
from fe_models.model import Model
from fe_models.modes import Baseline, Modes, Probes
from fe_models.sections import BeamSection, Profile, profile
from fe_models.selectors import ALL, Selector

__all__ = [
    "ALL", "DOFS", "AddedMass", "Baseline", "BeamSection", "Crack", "Delamination", "InputError", "Material", "Mesh",
    "Model", "Modes", "Ply", "Probes", "Profile", "Removal", "Scenario", "Selector", "ShellSection",
    "SolverError", "SpringLoss", "StiffnessLoss", "ThicknessLoss", "profile",
]  # fmt: skip
