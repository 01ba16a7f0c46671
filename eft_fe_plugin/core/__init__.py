"""Detectors and localisation. Arrays in, arrays out: nothing here knows of finite elements, files or pictures."""
