"""Models that predict contours: values at each time step of a recording."""
