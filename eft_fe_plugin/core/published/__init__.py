"""The published detectors, step for step. Each tests one mode at a time, and alarms if any mode does.

Their p-values are nominal: these methods do not keep their stated false-alarm rate.
"""
