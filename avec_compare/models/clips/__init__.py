"""Models that predict a class, or values, for each clip."""
