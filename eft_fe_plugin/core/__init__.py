"""Detectors. Arrays in, arrays out: nothing here knows of finite elements, files or pictures."""
