"""What turns a model and its scenarios into modes: the bundled solver, MAPDL, or result files."""
