"""Rates, maps, localisation and correlation, from arrays and small records. Nothing here reads a study."""
