"""The bundled solver: elements, eigensolution and reanalysis."""

from fe_models.builtin.solver import BuiltinSolver

__all__ = ["BuiltinSolver"]
