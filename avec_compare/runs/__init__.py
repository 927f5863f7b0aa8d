"""Run directories, their formats, the trial log, and the compatibility of runs."""
