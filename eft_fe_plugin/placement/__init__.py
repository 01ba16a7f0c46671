"""Sensor layouts that are chosen for detecting damage."""
