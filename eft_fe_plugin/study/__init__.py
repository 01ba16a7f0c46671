"""The study file, and what it builds: the model, the sensors and the scenarios."""
