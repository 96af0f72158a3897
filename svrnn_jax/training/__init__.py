"""Augmentation, the objective, the update step, checkpoints and the loop."""
