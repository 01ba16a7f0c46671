"""The study file, the virtual measurement, and what it says can be detected."""
