"""Labels: read from files as `Mark`s, paired with recordings, and laid onto their frames."""
