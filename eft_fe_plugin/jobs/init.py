"""Handing out a built-in study."""

from pathlib import Path

from eft_fe_plugin.results.outputs import atomic, check_writable
from eft_fe_plugin.study.definition import builtin_text
from fe_models import InputError
from fe_models.catalog import MESHES
from fe_models.formats.meshio_files import write_mesh


def init(name: str, output: str | Path = ".") -> Path:
    """Write NAME.toml and NAME.vtu into a folder, and return the first. Nothing is overwritten."""
    text, study, mesh = builtin_text(name), Path(output) / f"{name}.toml", Path(output) / f"{name}.vtu"
    check_writable(study)
    for path in study, mesh:
        if path.exists():
            raise InputError(f"{path} exists already; move it, or choose another folder with -o")
    with atomic(study) as first, atomic(mesh) as second:
        first.write_text(text, "utf-8")
        write_mesh(MESHES[name](), second)
    return study
