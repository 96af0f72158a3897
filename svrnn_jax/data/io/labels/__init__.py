"""Labels: read from files as `Annotation`s, paired with recordings, and laid onto their frames."""
