"""Labels: `files` reads `Annotation`s, `pairing` gives them to their recordings, and `frames` labels each frame."""
