"""From recordings as they were read to the arrays that a model takes: joints, units, axes and rate."""
