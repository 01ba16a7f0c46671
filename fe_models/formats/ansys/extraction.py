"""Run as a program: turn a result file into plain arrays. The reader is compiled and can crash on a bad file."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

PART = "it is one part of a split result; name the file that ends in 0.rst, with the others beside it"
ANALYSES = {0: "static", 1: "buckling", 3: "harmonic", 4: "transient", 7: "substructure", 8: "spectrum"}


def extract(path: str) -> dict[str, Any]:
    from ansys.mapdl.reader import read_binary

    result = read_binary(path)
    header, parts = result._resultheader, getattr(result, "_results", [result])
    if header["nSector"] > 1:
        return {"refusal": "it holds cyclic results; solve the whole ring, as damage breaks its symmetry"}
    if header["kan"] != 2:
        return {
            "refusal": f"it holds {ANALYSES.get(header['kan'], 'other')} results; a modal analysis is needed"
        }
    if len(parts) == 1 and header.get("Glbnnod", 0) > header["nnod"]:
        return {"refusal": PART}
    for part in parts:
        if Path(part.filename).stat().st_size < 4 * int(part._resultheader.get("ptrend", 0)):
            return {"refusal": f"{Path(part.filename).name} is cut short; copy it again"}
    solved = [result.nodal_solution(mode, in_nodal_coord_sys=True) for mode in range(result.nsets)]
    kinds = dict(result.mesh.ekey.tolist())
    components = {name: ["NODE", ids.tolist()] for name, ids in result.mesh.node_components.items()}
    components |= {name: ["ELEM", ids.tolist()] for name, ids in result.mesh.element_components.items()}
    return {
        "frequencies": result.time_values,
        "solved_nodes": solved[0][0],
        "shapes": np.array([shape for _, shape in solved]),
        "labels": result.result_dof(0),
        "node_ids": np.concatenate([part.mesh.nnum for part in parts]),
        "nodes": np.vstack([np.hstack([part.mesh.nodes, part.mesh.node_angles]) for part in parts]),
        "elements": json.dumps(
            [[int(row[8]), kinds[row[1]], *row[10:].tolist()] for row in result.mesh.elem]
        ),
        "components": json.dumps(components),
    }


if __name__ == "__main__":
    np.savez(sys.argv[2], **extract(sys.argv[1]))
