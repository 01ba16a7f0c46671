"""Ansys MAPDL: its archives as models, decks for it, its result files, and the solvers built on them."""
