"""Readers of pose and sensor files. Each gives `Detections`, from which `assemble` makes a `Recording`."""
