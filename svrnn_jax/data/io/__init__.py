"""Recording users' files: poses and sensors, labels, and video."""
