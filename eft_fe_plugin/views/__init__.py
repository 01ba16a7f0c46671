"""Scenes on the mesh, charts and the report. Everything here draws from results alone."""
