"""Ansys MAPDL: its archives as models, decks for it, and its result files."""
