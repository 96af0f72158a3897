"""Readers of pose and sensor files. Each returns `Detections`, from which `assemble` makes a `Recording`.

To add a format, see `folders.READERS`.
"""
