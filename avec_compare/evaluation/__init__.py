"""Metrics, intervals, calibration and fusion weights, as functions of arrays."""
