"""Solving a study's scenarios, choosing its modes, and measuring them with noise."""
